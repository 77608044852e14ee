"""Registers the history feature."""

from yabby.features.feature import Feature
from yabby.features.history.deletion import DeleteConversation
from yabby.features.history.marks import ConversationMarks
from yabby.features.history.tools import SessionHistory, SessionsHistory, SessionsList

FEATURE = Feature(
    tools=[SessionsList, SessionsHistory],
    requests=[DeleteConversation],
    session_services=[ConversationMarks],
    turn_services=[SessionHistory],
)
