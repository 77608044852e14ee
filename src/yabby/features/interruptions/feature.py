"""Registers the interruptions feature."""

from yabby.features.feature import Feature
from yabby.features.interruptions.chat_commands import CONTINUE_COMMAND
from yabby.features.interruptions.hold import SessionHold
from yabby.features.interruptions.other_terminals import OtherTerminals

FEATURE = Feature(chat_commands=[CONTINUE_COMMAND], session_services=[SessionHold, OtherTerminals])
