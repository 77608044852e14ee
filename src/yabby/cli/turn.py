"""Commands that run one turn and exit."""

import asyncio
import json
import os
import signal
import sys
from collections.abc import Awaitable, Callable

from yabby.app import App, Session, TurnResult
from yabby.app.commands import approval_card
from yabby.app.session import MAX_MESSAGE_CHARACTERS
from yabby.cli.display import Display
from yabby.cli.output import out, print_json, warn
from yabby.core.errors import UsageError, YabbyError
from yabby.core.events import Status

_EXIT = {Status.DONE: 0, Status.FAILED: 1, Status.STOPPED: 1, Status.NEEDS_APPROVAL: 3}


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


async def say(session: Session, message: str, model: str | None, as_json: bool) -> int:
    data = sys.stdin.buffer.read(4 * MAX_MESSAGE_CHARACTERS + 4) if message == "-" else os.fsencode(message)
    try:
        message = data.decode("utf-8-sig").strip()
    except UnicodeError:
        raise UsageError("The message is not UTF-8 text.") from None
    return await _finish(session, lambda display: session.say(message, display, model), as_json)


async def answer(app: App, approval: str, approved: bool, as_json: bool) -> int:
    call_id = approval.lower()
    journal = next((journal for journal, asked in app.approvals() if asked.call_id == call_id), None)
    if journal is None:
        raise UsageError(f"No approval with the id {approval!r} is open. `yabby approvals list` shows those that are.")
    session = app.session(journal.key, journal.agent)
    return await _finish(session, lambda display: session.answer(call_id, approved, display), as_json)


async def _finish(session: Session, start: Callable[[Display], Awaitable[TurnResult]], as_json: bool) -> int:
    with Display(stderr=True, replies=False) as display:
        result = await stoppable(session, start(display))
    if notice := await session.end_background():
        result.notices.append(f"{notice} (they last only as long as yabby runs)")
        warn(result.notices[-1])
    if result.status is Status.NEEDS_APPROVAL:
        waiting = session.standing.approvals[-1].call_id
        warn(f"Answer with: yabby approvals approve {waiting}   or: yabby approvals deny {waiting}")
    if as_json:
        print_json({**vars(result), "usage": result.usage.model_dump()})
    elif result.reply:
        out(result.reply)
    return _EXIT[result.status]


def list_approvals(app: App, as_json: bool) -> None:
    waiting = app.approvals()
    if as_json:
        print_json(
            [
                {
                    "id": asked.call_id,
                    "tool": asked.tool,
                    "arguments": json.loads(asked.arguments),
                    "reason": asked.reason,
                    "agent": journal.agent,
                    "session": journal.key,
                }
                for journal, asked in waiting
            ]
        )
    else:
        out("\n\n".join(approval_card(asked) for _, asked in waiting) or "Nothing waits for an approval.")
