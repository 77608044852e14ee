"""`Greet`: the opening words of an agent that has no name yet. They cost no model call."""

from dataclasses import dataclass

from yabby.core.events import NoteAdded
from yabby.core.notices import Notice, Translatable
from yabby.core.values import Label
from yabby.sessions.requests import SessionRequest
from yabby.sessions.turn import Turn

GREETING = Notice(
    "Hello! I'm new here and have no name yet. What would you like to call me, and what should I call you?"
)
_GREETED = (
    "The owner has just been asked for your name and theirs. "
    "If they give them, write yours to IDENTITY.md and theirs to USER.md."
)


@dataclass(frozen=True)
class Greet(SessionRequest[str | None]):
    wire_name, returns = "greet", Translatable | None

    async def run(self, turn: Turn) -> str | None:
        request, _ = turn.loop.preview()
        unnamed = any(each.kind == "template" and each.name == "IDENTITY.md" for each in request.files)
        if turn.journal.events or not unnamed:
            return None
        turn.loop.append(NoteAdded(text=_GREETED, label=Label.OWNER))
        return GREETING
