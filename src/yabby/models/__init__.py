"""Model adapters. Importing this package loads no model library: each is loaded by its first request."""

from yabby.models.catalog import Catalog
from yabby.models.providers import Api, Provider
