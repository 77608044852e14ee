"""Commands that run one turn and exit."""

import asyncio
import os
import signal
import sys
from collections.abc import Awaitable, Callable

from yabby.app import App, Session, TurnResult
from yabby.app.session import MAX_MESSAGE_CHARACTERS
from yabby.cli.display import Display
from yabby.cli.output import out, print_json, warn
from yabby.core.errors import UsageError, YabbyError
from yabby.core.events import Answer, Status

EXIT = {Status.DONE: 0, Status.WAITING: 0, Status.FAILED: 1, Status.STOPPED: 1, Status.NEEDS_APPROVAL: 3}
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
    data = sys.stdin.buffer.read(4 * MAX_MESSAGE_CHARACTERS + 4) if message == "-" else os.fsencode(message)
    try:
        message = data.decode("utf-8-sig").strip()
    except UnicodeError:
        raise UsageError("The message is not UTF-8 text.") from None
    return await finish(session, lambda display: session.say(message, display, model, folders), as_json)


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
    if as_json:
        print_json({**vars(result), "usage": result.usage.model_dump()})
    elif result.reply:
        out(result.reply)
    return EXIT[result.status]


async def tell_what_is_left(session: Session, result: TurnResult) -> None:
    if notice := await session.end_background():
        result.notices.append(f"{notice} (they last only as long as yabby runs)")
        warn(result.notices[-1])
    if result.status is Status.WAITING and not session.app.gateway():
        result.notices.append(NEEDS_GATEWAY)
        warn(NEEDS_GATEWAY)
    for card in session.approvals() if result.status is Status.NEEDS_APPROVAL else []:
        wider = " [--task | --always]" if card.grant else ""
        warn(f"Answer with: yabby approvals approve {card.id}{wider}   or: yabby approvals deny {card.id}")


def list_approvals(app: App, as_json: bool) -> None:
    cards = app.approvals()
    if as_json:
        zone = app.config.timezone
        print_json(
            [{**vars(x), "expires": x.expires and x.expires.astimezone(zone).isoformat("T", "seconds")} for x in cards]
        )
    else:
        out("\n\n".join(map(str, cards)) or "Nothing waits for an approval.")
