"""The gateway's end of the pipe to the WhatsApp device's process."""

import asyncio
import itertools
import json
import re
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Any

from yabby.channels import ChannelError, OutcomeUnknown, Rejected, RetryLater
from yabby.channels.faults import Faults
from yabby.channels.whatsapp.spool import Spool
from yabby.core.notices import Notice
from yabby.extras import how_to_install
from yabby.net.http_clients import proxy_for
from yabby.processes import ChildProcess, python_module

FAULTS = Faults("WhatsApp")
SHUTDOWN_SECONDS = 3
"""The time that the device has to disconnect and to save what it has received."""
DISK_IS_FULL = Notice("The disk is full. WhatsApp keeps new messages until there is room.")


class DeviceProcess:
    def __init__(self, child: ChildProcess, log: Path, spool: Spool) -> None:
        self._child, self._log, self._spool = child, log, spool
        self._requests = itertools.count()
        self._waiting: dict[int, asyncio.Future[dict[str, Any]]] = {}

    async def event(self) -> dict[str, Any]:
        """Return the device's next event. Calls to `ask` are answered only while a task waits here."""
        while message := await self._child.receive():
            self._spool.hold(message.get("arrived", {}))
            if "request" not in message:
                return message
            if (waiting := self._waiting.get(message["request"])) and not waiting.done():
                waiting.set_result(message)
        logged = self._log.read_text(errors="replace").strip().splitlines() or [Notice("it gave no reason")]
        if "libmagic" in logged[-1]:
            raise RetryLater(Notice.sentences(Notice("It needs libmagic."), how_to_install("whatsapp")), 30)
        cause = next((each for each in logged if each.startswith(("panic:", "fatal error:"))), logged[-1])
        raise ChannelError(Notice("The linked device's process ended: {why}", why=cause[:300]))

    async def ask(self, method: str, timeout: float, **arguments: object) -> Any:
        """Call a method of `Device` in the other process, and return its result."""
        self._waiting[request := next(self._requests)] = future = asyncio.get_running_loop().create_future()
        self._child.send({"request": request, "method": method, **arguments})
        try:
            answer = await asyncio.wait_for(future, timeout)
        except TimeoutError:
            raise FAULTS.no_clear_answer() from None
        finally:
            del self._waiting[request]
        if answer.get("error") == "RetryLater":
            raise RetryLater(answer["cause"], answer["seconds"])
        if "error" in answer:
            raise (Rejected if answer["error"] == "Rejected" else OutcomeUnknown)(answer["cause"])
        return answer["result"]

    async def end(self) -> None:
        for each in [each for each in self._waiting.values() if not each.done()]:
            each.set_result({"error": "OutcomeUnknown", "cause": FAULTS.connection_lost()})
        self._child.close_input()
        try:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._hold_the_rest(), SHUTDOWN_SECONDS)
        finally:
            self._child.kill()
        await self._hold_the_rest()

    async def _hold_the_rest(self) -> None:
        while message := await self._child.receive():
            self._spool.hold(message.get("arrived", {}))
        await self._child.wait()


@asynccontextmanager
async def running(folder: Path, settings: Mapping[str, object], spool: Spool) -> AsyncIterator[DeviceProcess]:
    folder.mkdir(0o700, parents=True, exist_ok=True)
    command = python_module("yabby.channels.whatsapp.device", json.dumps(settings))
    with (log := folder / "device.log").open("wb") as stderr:
        child = await ChildProcess.start(command, {"NEONIZE_BOT_TAG": "off", **_proxy_variables()}, folder, stderr)
    try:
        yield (process := DeviceProcess(child, log, spool))
    finally:
        await process.end()


def _proxy_variables() -> dict[str, str]:
    """Name the proxy as the Go library reads it. Go ignores ALL_PROXY, and lets a socks5:// proxy resolve names."""
    proxy = re.sub(r"^socks5h?:", "socks5:", proxy_for("https://web.whatsapp.com") or "", flags=re.I)
    return {"HTTPS_PROXY": proxy, "https_proxy": proxy}
