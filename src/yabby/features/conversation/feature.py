"""Registers the conversation feature."""

from yabby.features.conversation.chat_commands import COMPACT_COMMAND, NEW_COMMAND
from yabby.features.conversation.greeting import Greet
from yabby.features.feature import Feature

FEATURE = Feature(chat_commands=[NEW_COMMAND, COMPACT_COMMAND], requests=[Greet])
