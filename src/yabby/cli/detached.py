"""Starts and ends a gateway in the background."""

import asyncio
import os
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import IO

from filelock import FileLock, Timeout

from yabby.app.endpoint import WaitingForRoomError, waiting_gateway
from yabby.app.home import Home
from yabby.app.remote import Remote
from yabby.cli import service
from yabby.cli.output import warn
from yabby.core.errors import UsageError, YabbyError

_SAYING_SO_AFTER, _ENDING_PATIENCE = 10, 60


def start(home: Home) -> Remote:
    if waiting_gateway(home):
        raise WaitingForRoomError(home)
    if (installed := service.manager(home)).file.exists():
        installed.restart()
        return service.await_gateway(home, None)
    with _file_for_errors(home) as errors:
        environment = {**os.environ, "YABBY_HOME": str(home.root), "YABBY_DETACHED": "1"}
        process = subprocess.Popen(
            service.COMMAND,
            cwd="/",
            env=environment,
            start_new_session=True,
            stdin=subprocess.DEVNULL,
            stdout=errors,
            stderr=errors,
        )
        saying_so = time.monotonic() + _SAYING_SO_AFTER
        while not (remote := Remote.find(home)):
            if waiting_gateway(home):
                raise WaitingForRoomError(home)
            if (status := process.poll()) is not None:
                errors.seek(0)
                cause = errors.read().decode(errors="replace").strip() or f"It ended with status {status}."
                if "running in this home already" in cause:  # another `yabby open` was quicker
                    return service.await_gateway(home, None)
                raise (UsageError if status == 2 else YabbyError)(cause)
            if time.monotonic() > saying_so:
                warn("The gateway is starting. It waits for any turn that a terminal is running.")
                saying_so = float("inf")
            time.sleep(0.05)
    return remote


def _file_for_errors(home: Home) -> IO[bytes]:
    try:
        return tempfile.TemporaryFile()
    except FileNotFoundError:  # tempfile passes over every folder whose disk is full
        return tempfile.TemporaryFile(dir=home.root)


def stop() -> None:
    home = Home.of(os.environ)
    if service.manager(home).file.exists():
        raise UsageError(
            "A service would start it again. Run `yabby service uninstall`, or `yabby stop --all` to halt."
        )
    warn(
        "The gateway has ended. No chat is answered and no job runs until it starts."
        if _end(home)
        else "None is running."
    )


def restart() -> None:
    if service.manager(home := Home.of(os.environ)).file.exists():
        service.restart()
    else:
        _end(home)
        warn(f"The gateway is running on {start(home).url}, in the background.")


def _end(home: Home) -> bool:
    """Returns whether one was running."""
    # In another container its id means another process, so each branch first checks that it is in this one.
    if remote := Remote.find(home):
        asyncio.run(remote.ask("status"))
        pid = remote.pid
    elif waiting := waiting_gateway(home):
        if not _has_open(pid := waiting, home.gateway_lock):
            raise YabbyError("The gateway waits for room on the disk, in another container. End it there.")
    else:
        return False
    os.kill(pid, signal.SIGTERM)
    try:
        with FileLock(home.gateway_lock, timeout=_ENDING_PATIENCE):
            return True
    except Timeout:
        raise YabbyError(f"The gateway, process {pid}, has not ended. See {home.root}/gateway.log.") from None


def _has_open(pid: int, path: Path) -> bool:
    """Only Linux has containers, and only Linux is asked."""
    if sys.platform != "linux":
        return True
    for descriptor in Path(f"/proc/{pid}/fd").glob("*"):
        with suppress(OSError):  # it was closed meanwhile
            if descriptor.samefile(path):
                return True
    return False
