"""Registers the undo feature."""

from yabby.features.feature import Feature
from yabby.features.undo.held_changes import HeldChanges
from yabby.features.undo.service import UNDO_COMMAND, Undo

FEATURE = Feature(chat_commands=[UNDO_COMMAND], requests=[Undo], session_services=[HeldChanges])
