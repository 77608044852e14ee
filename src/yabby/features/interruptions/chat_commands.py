"""The chat command /continue."""

from yabby.core.notices import Notice
from yabby.features.interruptions.hold import SessionHold
from yabby.sessions.chat_commands import ChatCommand
from yabby.sessions.turn import Turn


async def _continue(turn: Turn, argument: str, hold: SessionHold) -> None:
    """Let work that is on hold go on."""
    was_on_hold = hold.go_on() or hold.has_dealt_with(turn.source.rows)
    turn.tell(Notice("The work goes on.") if was_on_hold else Notice("Nothing is on hold."))


CONTINUE_COMMAND = ChatCommand("continue", _continue, scans_files=False, is_repeatable=True)
