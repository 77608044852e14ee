"""Registers the web feature."""

from yabby.features.feature import Feature
from yabby.features.web.http import Http, open_vault, secrets_section
from yabby.features.web.tools import RecentPages, WebFetch, WebSearch

FEATURE = Feature(
    tools=[WebSearch, WebFetch, Http], session_services=[RecentPages], turn_services=[open_vault, secrets_section]
)
