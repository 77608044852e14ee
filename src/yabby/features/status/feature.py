"""Registers the status feature."""

from yabby.features.feature import Feature
from yabby.features.status.chat_commands import HELP_COMMAND, STATUS_COMMAND
from yabby.features.status.report import HomeStatus

FEATURE = Feature(chat_commands=[STATUS_COMMAND, HELP_COMMAND], services=[HomeStatus])
