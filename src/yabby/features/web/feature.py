"""Registers the web feature."""

from yabby.features.feature import Feature
from yabby.features.web.http import Http
from yabby.features.web.section import SearchSettings
from yabby.features.web.tools import RecentPages, WebFetch, WebSearch
from yabby.features.web.vault import open_vault, secrets_section

FEATURE = Feature(
    tools=[WebSearch, WebFetch, Http],
    session_services=[RecentPages],
    turn_services=[open_vault, secrets_section],
    private_turn_services=[SearchSettings],
)
