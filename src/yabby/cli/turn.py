"""Commands that run one turn and exit."""

import asyncio
import signal
from collections.abc import Awaitable, Callable

from yabby.app import App, Session, TurnResult
from yabby.cli.display import Display
from yabby.cli.output import out, print_json, warn
from yabby.cli.saying import EXIT, show_result, tell_how_to_answer, text_of
from yabby.core.errors import UsageError, YabbyError
from yabby.core.events import Answer, Status

__all__ = [
    "EXIT",
    "NEEDS_GATEWAY",
    "answer",
    "finish",
    "list_approvals",
    "say",
    "stoppable",
    "take",
    "tell_what_is_left",
]

NEEDS_GATEWAY = "It goes on by itself only while `yabby gateway` runs, or this session's chat is open."


async def stoppable(session: Session, turn: Awaitable[TurnResult]) -> TurnResult:
    """Await `turn`, with Ctrl-C stopping it."""
    loop, task = asyncio.get_running_loop(), asyncio.ensure_future(turn)
    loop.add_signal_handler(signal.SIGINT, lambda: session.interrupt() or task.cancel())
    try:
        await asyncio.wait([task])
    finally:
        loop.remove_signal_handler(signal.SIGINT)
    if task.cancelled():  # it was still waiting for the lock
        raise YabbyError("Stopped.")
    return task.result()


async def say(session: Session, message: str, model: str | None, folders: list[str], as_json: bool) -> int:
    return await take(session, text_of(message), model, folders, as_json)


async def take(session: Session, text: str, model: str | None, folders: list[str], as_json: bool) -> int:
    return await finish(session, lambda display: session.say(text, display, model, folders), as_json)


async def answer(app: App, approval: str, given: str, as_json: bool) -> int:
    card = next((each for each in app.approvals() if each.id == approval.lower()), None)
    if card is None:
        raise UsageError(f"No approval with the id {approval!r} is open. It was answered already, or has expired.")
    session = app.session(card.session, card.agent)
    if (task := session.standing.task) and task.parent and session.standing.approvals:  # its parent's turn goes on too
        parent = app.session(task.parent, card.agent)
        session = parent if card in parent.approvals() else session
    return await finish(session, lambda display: session.answer(card.id, Answer(given), display), as_json)


async def finish(session: Session, start: Callable[[Display], Awaitable[TurnResult]], as_json: bool) -> int:
    with Display(stderr=True, replies=False) as display:
        result = await stoppable(session, start(display))
    await tell_what_is_left(session, result)
    return show_result({**vars(result), "usage": result.usage.model_dump()}, as_json)


async def tell_what_is_left(session: Session, result: TurnResult) -> None:
    if notice := await session.end_background():
        result.notices.append(f"{notice} (they last only as long as yabby runs)")
        warn(result.notices[-1])
    if result.status is Status.WAITING and not session.app.gateway():
        result.notices.append(NEEDS_GATEWAY)
        warn(NEEDS_GATEWAY)
    for card in session.approvals() if result.status is Status.NEEDS_APPROVAL else []:
        tell_how_to_answer(card.id, bool(card.grant))


def list_approvals(app: App, as_json: bool) -> None:
    cards = app.approvals()
    if as_json:
        zone = app.config.timezone
        print_json(
            [{**vars(x), "expires": x.expires and x.expires.astimezone(zone).isoformat("T", "seconds")} for x in cards]
        )
    else:
        out("\n\n".join(map(str, cards)) or "Nothing waits for an approval.")
