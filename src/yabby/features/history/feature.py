"""Registers the history feature."""

from yabby.features.feature import Feature
from yabby.features.history.tools import SessionHistory, SessionsHistory, SessionsList

FEATURE = Feature(tools=[SessionsList, SessionsHistory], turn_services=[SessionHistory])
