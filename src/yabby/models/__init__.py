"""Model adapters. Importing this package loads no model library: each is loaded by its first request."""
