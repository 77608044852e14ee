"""`OtherTerminals`: with no gateway, passes the owner's message to the terminal that is running the session's turn."""

import asyncio
import json
import os
from contextlib import suppress
from dataclasses import dataclass

from yabby.config.home import Home
from yabby.core.messages import InputSource
from yabby.features.interruptions.hold import SessionHold
from yabby.runtime.loop import Loop
from yabby.runtime.observer import TurnObserver
from yabby.sessions.hooks import SessionHooks
from yabby.sessions.session import Session
from yabby.shared.host_process import HostProcess

_POLL_SECONDS = 0.2


@dataclass
class OtherTerminals(SessionHooks):
    """The second terminal must wait for the home's lock. It leaves its message in a file, which the first one polls."""

    _session: Session
    _hold: SessionHold
    _home: Home
    _process: HostProcess
    _polling: asyncio.Task[None] | None = None

    def __post_init__(self) -> None:
        self._file = self._home.root / f"message-{self._session.journal.digest[:16]}"

    async def before_owner_message(self, text: str, source: InputSource, observer: TurnObserver) -> None:
        session = self._session
        if self._process.is_gateway or session.is_working:
            return
        session.journal.refresh()
        if session.state.turn.status is None or session.state.children:
            with (
                suppress(OSError),
                open(self._file, "a", opener=lambda path, flags: os.open(path, flags, 0o600)) as file,
            ):
                file.write(f"{json.dumps(text)}\n")

    async def before_request(self, loop: Loop) -> None:
        if self._process.is_gateway or self._polling:
            return
        self._file.unlink(missing_ok=True)  # this process has the lock now, so no other's work is left to hold
        self._polling = self._process.tasks.start(self._poll())

    async def _poll(self) -> None:
        try:
            while self._session.lock.is_busy or self._session.is_working:
                await asyncio.sleep(_POLL_SECONDS)
                with suppress(OSError, ValueError):
                    lines = self._file.read_text().splitlines()
                    messages = [json.loads(each) for each in lines]
                    self._file.unlink()
                    for text in messages:
                        self._hold.arrive(object(), text, None, can_ask=False)
        finally:
            self._polling = None
