"""Registers the history feature."""

from yabby.features.feature import Feature
from yabby.features.history.deletion import DeleteConversation
from yabby.features.history.tools import SessionHistory, SessionsHistory, SessionsList

FEATURE = Feature(tools=[SessionsList, SessionsHistory], requests=[DeleteConversation], turn_services=[SessionHistory])
