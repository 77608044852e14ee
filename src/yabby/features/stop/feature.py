"""Registers the stop feature."""

from yabby.features.feature import Feature
from yabby.features.stop.chat_commands import RESUME_COMMAND, STOP_COMMAND
from yabby.features.stop.controller import StopController

FEATURE = Feature(chat_commands=[STOP_COMMAND, RESUME_COMMAND], services=[StopController])
