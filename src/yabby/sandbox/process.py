"""`CommandProcess`: one of the agent's running commands, with a bounded record of what it prints.

It does not use `yabby.processes`, whose children are yabby's own. A command may print without end, outlive its turn or
leave a daemon holding its pipe, and must be ended with SIGTERM first, so that its sandbox ends the whole tree.
"""

import asyncio
import codecs
import os
import re
import signal
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import cast

from yabby.sandbox.blocked import BlockedChange, BlockedLog
from yabby.sandbox.listeners import listeners_of
from yabby.sandbox.monitor import ResourceMonitor
from yabby.sandbox.screen import Screen
from yabby.sandbox.suspension import resume_tree, suspend_tree

_KEPT_BYTES = 64_000  # at each end
_SHORTEST_WAIT = 0.01
_REFUSED_ALLOCATION = re.compile(r"(?:\] |: )Disk quota exceeded$", re.M)
_DRAWN_OVER = r"lines that it drew over are left out. `| tr '\r' '\n'` shows them."
_PART_OF_A_WORD = re.compile(r"\A[!-~]{1,256}")


class CommandProcess(asyncio.SubprocessProtocol):
    def __init__(self) -> None:
        self._transport: asyncio.SubprocessTransport
        self._screen = Screen()
        self._head = bytearray()
        self._tail = bytearray()
        self._printed = 0
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")  # a character can straddle two polls
        self._at_exit: list[Callable[[], None]] = []
        self._blocked: BlockedLog | None = None
        self._monitor: ResourceMonitor | None = None
        self._note: str | None = None  # names a limit that the command reached
        self._exited = asyncio.Event()
        self._drained = asyncio.Event()
        self._suspended: list[int] | None = None
        self._suspended_at = self._seconds_suspended = 0.0

    @classmethod
    async def start(
        cls, line: list[str], folder: Path, environment: dict[str, str], takes_input: bool, pass_fds: list[int]
    ) -> "CommandProcess":
        _, process = await asyncio.get_running_loop().subprocess_exec(
            cls,
            *line,
            cwd=folder,
            env=environment,
            stdin=asyncio.subprocess.PIPE if takes_input else asyncio.subprocess.DEVNULL,
            stderr=asyncio.subprocess.STDOUT,
            pass_fds=pass_fds,
            start_new_session=True,  # no terminal to type into, and Ctrl-C is yabby's to handle
        )
        return process

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.SubprocessTransport, transport)

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        self._keep(self._screen.feed(data))

    def _keep(self, data: bytes) -> None:
        self._printed += len(data)
        self._head += data[: _KEPT_BYTES - len(self._head)]
        self._tail += data
        del self._tail[:-_KEPT_BYTES]

    def pipe_connection_lost(self, fd: int, exc: Exception | None) -> None:
        if fd == 1:
            self._drained.set()

    def process_exited(self) -> None:
        self._exited.set()
        for callback in self._at_exit:
            callback()

    def at_exit(self, callback: Callable[[], None]) -> None:
        if self._exited.is_set():
            callback()
        else:
            self._at_exit.append(callback)

    def attach(self, monitor: ResourceMonitor, blocked: BlockedLog | None) -> None:
        """Start the monitor. It and `blocked` are closed when the command exits."""

        def stop_monitor() -> None:
            self._note = monitor.stop()

        self._monitor, self._blocked = monitor, blocked
        if self.exit_code is None:
            monitor.start(self._transport.get_pid())
        self.at_exit(stop_monitor)
        if blocked:
            self.at_exit(blocked.close)

    def blocked(self) -> list[BlockedChange]:
        """Return the changes to protected files that were refused so far, each once."""
        return self._blocked.read() if self._blocked else []

    @property
    def exit_code(self) -> int | None:
        return self._transport.get_returncode()

    async def listeners(self) -> dict[int, str]:
        """Return the ports on which it listens, each with an address that reaches it in the command's network."""
        return await asyncio.to_thread(listeners_of, self._transport.get_pid()) if self.exit_code is None else {}

    async def wait(self, seconds: float) -> bool:
        """Wait for the command to end, and return whether it did in time. Time in suspension does not count."""
        deadline = self._running_time() + seconds
        while not await _within(max(deadline - self._running_time(), _SHORTEST_WAIT), self._exited):
            if self._running_time() >= deadline:
                return False
        await _within(1, self._drained)  # not for ever: on macOS a daemon can keep the pipe open
        self._transport.close()
        return True

    def suspend(self) -> None:
        """Freeze all of the command's processes where they are."""
        if self._suspended is None and self.exit_code is None:
            self._suspended, self._suspended_at = suspend_tree(self._transport.get_pid()), time.monotonic()

    def resume(self) -> None:
        if (suspended := self._end_suspension()) and self.exit_code is None:
            resume_tree(suspended)

    def _end_suspension(self) -> list[int] | None:
        suspended, self._suspended = self._suspended, None
        if suspended is not None:
            self._seconds_suspended += time.monotonic() - self._suspended_at
        return suspended

    def _running_time(self) -> float:
        """Return the reading of a clock that stands still while the command is suspended."""
        return (time.monotonic() if self._suspended is None else self._suspended_at) - self._seconds_suspended

    def terminate(self, number: int = signal.SIGTERM) -> None:
        self._end_suspension()  # its processes stay frozen until they are killed
        if self.exit_code is None:
            with suppress(ProcessLookupError):
                os.kill(self._transport.get_pid(), number)

    async def kill(self) -> None:
        """End the command and all that it started."""
        for number in (signal.SIGTERM, signal.SIGKILL):  # the first makes bubblewrap or the supervisor end the tree
            self.terminate(number)
            if await self.wait(2):
                return

    def write(self, text: str) -> bool:
        """Send input, and return whether the command's input was still open."""
        pipe = cast(asyncio.WriteTransport | None, self._transport.get_pipe_transport(0))
        if pipe is None or pipe.is_closing():
            return False
        pipe.write(text.encode(errors="replace"))
        return True

    def close_input(self) -> None:
        if pipe := self._transport.get_pipe_transport(0):
            pipe.close()

    def take_output(self, budget: int) -> str:
        """Return what the command has printed since the last call, followed by any limit that it has reached."""
        self._keep(self._screen.take())
        output, note, self._note = self._take_printed(budget), self._note, None
        if redraws := self._screen.redraws:
            output = f"{output.rstrip()}\n[{redraws:,} {_DRAWN_OVER}]".lstrip("\n")
            self._screen.redraws = 0
        if not note and self._monitor and _REFUSED_ALLOCATION.search(output):
            note = self._monitor.refused_allocation()
        return f"{output.rstrip()}\n{note}".lstrip("\n") if note else output

    def _take_printed(self, budget: int) -> str:
        """Return and clear the output. If it has more than `budget` bytes, only its start and its end are kept."""
        head, tail, printed = bytes(self._head), bytes(self._tail), self._printed
        self._head, self._tail, self._printed = bytearray(), bytearray(), 0
        if printed <= _KEPT_BYTES:
            head = tail = _printable(self._decoder.decode(head, final=self.exit_code is not None)).encode()
            if len(head) <= budget:
                return head.decode()
        self._decoder.reset()
        # Cut between words, so that no half of a secret gets past the mask.
        start = _PART_OF_A_WORD.sub("", _fitted(head, slice(budget // 3))[::-1])[::-1]
        end = _PART_OF_A_WORD.sub("", _fitted(tail, slice(-(budget * 2 // 3), None)))
        gap = f"[Of {printed:,} bytes, the middle is left out. To see all, send it to a file and read that.]"
        return f"{start.rstrip()}\n{gap}\n{end.lstrip()}"


def _printable(text: str) -> str:
    return text.replace("\0", "\ufffd")


def _fitted(data: bytes, part: slice) -> str:
    return _printable(data.decode(errors="replace")).encode()[part].decode(errors="ignore")


async def _within(seconds: float, event: asyncio.Event) -> bool:
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await event.wait()
    return event.is_set()
