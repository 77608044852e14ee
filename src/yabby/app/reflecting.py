"""The reflection on one day, whether the owner or the night asks for it."""

from datetime import date
from typing import TYPE_CHECKING

from yabby.app.past import between, is_routine
from yabby.core.events import MessageReceived
from yabby.core.memory import Spoken
from yabby.runtime import Loop, reflection
from yabby.runtime.consulting import Consultant
from yabby.runtime.notes import Notes

if TYPE_CHECKING:
    from yabby.app.app import App
    from yabby.app.turn import Turn

ROUTINE = ("Reflected on", "Wrote the diary", "To take that back")
"""How the lines begin that every reflection has."""


def _material(app: "App", agent: str, day: date) -> tuple[list[Spoken], str | None]:
    """What happened, and the mark that says that it was reflected on. There is none if the owner said nothing."""
    during = app.store.transcripts(agent).during(*between(day, day, app.config.timezone), reflection.KINDS)
    spoken = [each for each in during if not each.public and not is_routine(each)]
    said = sum(isinstance(each.event, MessageReceived) and each.event.by_owner for each in spoken)
    return spoken, f"{agent} reflected on {day} after {said} messages" if said else None


def has_news(app: "App", agent: str, day: date) -> bool:
    return bool((done := _material(app, agent, day)[1]) and not app.store.was_done(done))


async def reflect(turn: "Turn", day: date) -> list[str]:
    """Returns what to tell, which is nothing if it was stopped. Raises `YabbyError`."""
    app, agent, lines = turn.app, turn.session.journal.agent, list[str]()
    spoken, done = _material(app, agent, day)
    if not done or app.store.was_done(done):
        return [f"There is nothing{' new' * bool(done)} to reflect on for {day}."]

    async def chore(loop: Loop) -> None:
        notes = Notes(turn.agent.keeper, turn.agent.rules, app.library.today)
        work = reflection.Reflection(turn.agent, notes, Consultant(turn.agent, app.clock, loop.append), day, done)
        notices = await work.run(spoken)
        app.store.mark_done(done)
        made = [x.id for x in app.snapshots.change_sets(agent)[:1] if app.snapshots.key_of(x.id) == done]
        lines.extend([f"Reflected on {day}.", *notices, *(f"To take that back: /undo {x}" for x in made)])

    await turn.do(chore)
    return lines
