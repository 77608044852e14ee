"""The gateway's end of the pipe to the device."""

import asyncio
import itertools
import json
import os
import sys
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Any

from yabby.channels import ChannelError, OutcomeUnknown, Rejected, RetryLater
from yabby.core.notices import Notice

LONGEST_LINE = 200_000_000
LONGEST_HANDOVER = 3
"""Seconds that the device has to disconnect and to write down what it has received."""
DISK_IS_FULL = Notice("The disk is full. WhatsApp keeps new messages until there is room.")

Hold = Callable[[dict[str, str]], None]


class DeviceProcess:
    def __init__(self, child: asyncio.subprocess.Process, log: Path, hold: Hold) -> None:
        """`hold` gets the messages that the device has not written down."""
        self._child, self._log, self._hold = child, log, hold
        self._requests = itertools.count()
        self._waiting: dict[int, asyncio.Future[dict[str, Any]]] = {}

    async def event(self) -> dict[str, Any]:
        """Requests are answered only while somebody waits here."""
        assert self._child.stdout
        while (line := await self._child.stdout.readline()).endswith(b"\n"):
            self._hold((told := json.loads(line)).get("arrived", {}))
            if "request" not in told:
                return dict(told)
            if (waiting := self._waiting.get(told["request"])) and not waiting.done():
                waiting.set_result(told)
        said = self._log.read_text(errors="replace").strip().splitlines() or ["it gave no reason"]
        if "libmagic" in said[-1]:
            raise RetryLater("It needs libmagic. To install it, the owner runs: yabby install whatsapp", 30)
        cause = next((each for each in said if each.startswith(("panic:", "fatal error:"))), said[-1])
        raise ChannelError(f"The linked device's process ended: {cause[:300]}")

    async def ask(self, do: str, patience: float, **details: object) -> Any:
        assert self._child.stdin
        self._waiting[request := next(self._requests)] = answer = asyncio.get_running_loop().create_future()
        self._child.stdin.write(json.dumps({"request": request, "do": do, **details}).encode() + b"\n")
        try:
            told = await asyncio.wait_for(answer, patience)
        except TimeoutError:
            raise OutcomeUnknown("WhatsApp gave no answer in time.") from None
        finally:
            del self._waiting[request]
        if told.get("error") == "RetryLater":
            raise RetryLater(told["cause"], told["seconds"])
        if "error" in told:
            raise (Rejected if told["error"] == "Rejected" else OutcomeUnknown)(told["cause"])
        return told["result"]

    async def end(self) -> None:
        assert self._child.stdin
        for each in [each for each in self._waiting.values() if not each.done()]:
            each.set_result({"error": "OutcomeUnknown", "cause": "The connection to WhatsApp ended meanwhile."})
        self._child.stdin.close()
        try:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._hold_the_rest(), LONGEST_HANDOVER)
        finally:
            with suppress(ProcessLookupError):
                self._child.kill()
        await self._hold_the_rest()

    async def _hold_the_rest(self) -> None:
        assert self._child.stdout
        while (line := await self._child.stdout.readline()).endswith(b"\n"):
            self._hold(json.loads(line).get("arrived", {}))
        await self._child.wait()


@asynccontextmanager
async def running(folder: Path, settings: Mapping[str, object], hold: Hold) -> AsyncIterator[DeviceProcess]:
    folder.mkdir(0o700, parents=True, exist_ok=True)
    with (log := folder / "device.log").open("wb") as stderr:
        child = await asyncio.create_subprocess_exec(
            *(sys.executable, "-P", "-m", "yabby.channels.whatsapp.device", json.dumps(settings)),
            cwd=folder,
            env={**os.environ, "NEONIZE_BOT_TAG": "off"},
            stdin=asyncio.subprocess.PIPE,
            stdout=asyncio.subprocess.PIPE,
            stderr=stderr,
            start_new_session=True,
            limit=LONGEST_LINE,
        )
    try:
        yield (process := DeviceProcess(child, log, hold))
    finally:
        await process.end()
