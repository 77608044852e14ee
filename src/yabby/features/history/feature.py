"""Registers the history feature."""

from yabby.features.feature import Feature
from yabby.features.history.service import SessionHistory
from yabby.features.history.tools import SessionsHistory, SessionsList

FEATURE = Feature(tools=[SessionsList, SessionsHistory], turn_services=[SessionHistory])
