"""`FirstConnection`: connects a new chat app account, links it to a phone if need be, and finds its owner."""

import asyncio
import signal
import sys
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from secrets import randbelow
from typing import Any, TypeVar

from yabby.app.remote import Remote
from yabby.channels import Channel, ChannelError, Inbound
from yabby.channels.listening import listen_until_it_fails
from yabby.cli.gateway.control import gateway_status
from yabby.core.errors import YabbyError
from yabby.core.notices import Notice
from yabby.ui.terminal.output import translated
from yabby.ui.terminal.prompts import ask, tell

T = TypeVar("T")

WAIT_MINUTES = 15


def _print_qr_code(code: str) -> None:
    import segno

    if code.startswith("https://"):
        tell(Notice("If the picture below is garbled, open this in a browser: {link}", link=code))
    tell(Notice("Scan this with the phone. A new code appears when it expires."))
    rows = [[*row] for row in segno.make_qr(code).matrix_iter(border=2)]
    for upper, lower in zip(rows[::2], [*rows[1::2], [0] * len(rows)], strict=False):
        line = "".join(" ▀▄█"[above + 2 * below] for above, below in zip(upper, lower, strict=True))
        print(f"\x1b[30;107m{line}\x1b[0m" if sys.stdout.isatty() else line, flush=True)  # dark on light, in any theme


def _ask_for_number(was_wrong: bool) -> str:
    if was_wrong:
        tell(Notice("That was not the number."))
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)  # asyncio's own would not end the prompt
    try:
        return ask(Notice("The number that the phone shows:"))
    finally:
        signal.signal(signal.SIGINT, handler)


class FirstConnection:
    """The adapter's `Host` while no gateway runs. The owner is whoever sends the code, not whoever writes first."""

    commands: Mapping[str, str] = {}
    people = groups = ()

    def __init__(self, channel: Channel, on_linked: Callable[[str], None]) -> None:
        self._on_linked = on_linked
        self.code = f"{randbelow(10**8):08}"
        loop = asyncio.get_running_loop()
        self._found: asyncio.Future[Inbound] = loop.create_future()
        self._connected: asyncio.Future[None] = loop.create_future()
        self.listening = asyncio.create_task(listen_until_it_fails(channel, self))

    async def wait_until_connected(self) -> None:
        await self._wait(
            self._connected, Notice("It was not connected within {minutes} minutes.", minutes=WAIT_MINUTES)
        )

    async def message_with_the_code(self) -> Inbound:
        return await self._wait(
            self._found, Notice("The number did not arrive within {minutes} minutes.", minutes=WAIT_MINUTES)
        )

    async def _wait(self, outcome: asyncio.Future[T], otherwise: str) -> T:
        either: list[asyncio.Future[Any]] = [self.listening, outcome]
        await asyncio.wait(either, timeout=60 * WAIT_MINUTES, return_when="FIRST_COMPLETED")
        if outcome.done():
            return outcome.result()
        error = self.listening.exception() if self.listening.done() else None
        raise error or YabbyError(otherwise)

    def accept(self, messages: Sequence[Inbound]) -> None:
        for each in messages:
            if each.text.replace(" ", "") == self.code and not each.in_group and not self._found.done():
                self._found.set_result(each)

    def connected(self) -> None:
        if not self._connected.done():
            self._connected.set_result(None)

    def failed(self, error: BaseException) -> None:
        tell(Notice("{why} Trying again.", why=error))

    def may_have_missed(self) -> None:
        """Do nothing: a new account has had no messages."""

    async def ask_for_number(self, was_wrong: bool) -> str:
        return _ask_for_number(was_wrong)

    def offer(self, code: str) -> None:
        _print_qr_code(code)

    def linked_by(self, person: str) -> None:
        self._on_linked(person)

    def moved(self, old: str, new: str) -> None:
        """Do nothing: a new account has no group that could move."""

    def translate(self, text: str, chat: str = "") -> str:
        return translated(text)

    def report(self, text: str) -> None:
        tell(text)


@asynccontextmanager
async def connected_to(
    channel: Channel, on_linked: Callable[[str], None] = lambda _: None
) -> AsyncIterator[FirstConnection]:
    connection = FirstConnection(channel, on_linked)
    try:
        await connection.wait_until_connected()
        yield connection
    finally:
        connection.listening.cancel()
        with suppress(asyncio.CancelledError, ChannelError):
            await connection.listening


async def link_through_gateway(remote: Remote, name: str) -> None:
    """Show the QR codes that the gateway gets, since only one process at a time can run a linked device."""
    shown: tuple[str | None, str | None] = None, None
    for _ in range(2 * 60 * WAIT_MINUTES):
        status = {each["name"]: each for each in (await gateway_status(remote))["channels"]}.get(name, {})
        if status.get("state") == "connected":
            return
        if asked := status.get("number_asked"):
            await remote.ask("link", {"account": name, "number": _ask_for_number(asked["was_wrong"])})
        elif (now := (status.get("code"), status["fault"] if status.get("state") == "failing" else None)) != shown:
            code, fault = shown = now
            if code:
                _print_qr_code(code)
            elif fault:
                tell(Notice("{why} Trying again.", why=fault))
        await asyncio.sleep(0.5)
    raise YabbyError(Notice("It was not linked within {minutes} minutes.", minutes=WAIT_MINUTES))
