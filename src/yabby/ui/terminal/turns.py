"""Runs a turn from a terminal: shows its progress, lets Ctrl-C stop it, and says what it has left open."""

import asyncio
import signal
from collections.abc import Awaitable, Callable

from yabby.core.errors import YabbyError
from yabby.core.events import Status
from yabby.core.notices import Notice
from yabby.sessions.registry import Sessions
from yabby.sessions.requests import SessionRequest
from yabby.sessions.results import TurnResult
from yabby.sessions.session import GatewayFinder, Session
from yabby.ui.hearing import hear_the_owner
from yabby.ui.terminal.display import Display
from yabby.ui.terminal.output import warn
from yabby.ui.terminal.turn_result import show_result, tell_how_to_answer

NEEDS_GATEWAY = Notice("It goes on by itself only while `yabby gateway` runs, or this session's chat is open.")

TurnStarter = SessionRequest[None] | Callable[[Display], Awaitable[TurnResult]]
"""A request to the session, or a function that runs the turn and reports to the display."""


async def run_turn(session: Session, starter: TurnStarter, is_chat: bool = False) -> TurnResult:
    async def run() -> TurnResult:
        return await starter(display) if callable(starter) else (await session.run(starter, display))[0]

    with Display(is_chat) as display:
        loop, task = asyncio.get_running_loop(), asyncio.create_task(run())
        loop.add_signal_handler(signal.SIGINT, lambda: session.interrupt() or task.cancel())
        try:
            await asyncio.wait([task])
        finally:
            loop.remove_signal_handler(signal.SIGINT)
    if task.cancelled():  # the turn was still waiting for the lock
        raise YabbyError(Notice("Stopped."))
    return task.result()


async def run_turn_and_report(session: Session, starter: TurnStarter, as_json: bool) -> int:
    """Run a command's only turn, print its result, and return the exit status."""
    await tell_what_is_left(session, result := await run_turn(session, starter))
    return show_result({**vars(result), "usage": result.usage.model_dump()}, as_json)


async def say_once(
    text: str, key: str, agent: str, model: str | None, folders: list[str], as_json: bool, sessions: Sessions
) -> int:
    session = sessions.get(key, agent)
    hear_the_owner(session, text)
    return await run_turn_and_report(session, lambda display: session.say(text, display, model, folders), as_json)


async def tell_what_is_left(session: Session, result: TurnResult) -> None:
    """End the session's background commands, and warn of what cannot go on once this process has exited."""
    if notice := await session.end_processes():
        result.notices.append(Notice("{notice} (they last only as long as yabby runs)", notice=notice))
        warn(result.notices[-1])
    if result.status is Status.WAITING and not session.services[GatewayFinder]():
        result.notices.append(NEEDS_GATEWAY)
        warn(NEEDS_GATEWAY)
    for card in session.approvals() if result.status is Status.NEEDS_APPROVAL else []:
        tell_how_to_answer(card.id, bool(card.grant), card.is_for_held_work)
