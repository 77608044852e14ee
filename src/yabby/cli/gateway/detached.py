"""Starts and ends a gateway that runs in the background."""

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

from yabby.app.remote import Remote
from yabby.cli.gateway import system_service
from yabby.config.gateway_endpoint import RUNNING_ALREADY, WaitingForDiskSpaceError, waiting_gateway
from yabby.config.home import Home
from yabby.core.errors import UsageError, YabbyError
from yabby.core.notices import Notice
from yabby.ui.terminal.output import translated, warn

_SLOW_START_SECONDS, _ENDING_SECONDS = 10, 60


def start(home: Home) -> Remote:
    if waiting_gateway(home):
        raise WaitingForDiskSpaceError(home)
    if (installed := system_service.manager(home)).file.exists():
        installed.restart()
        return system_service.await_gateway(home, None)
    with _file_for_errors(home) as errors:
        environment = {**os.environ, "YABBY_HOME": str(home.root), "YABBY_DETACHED": "1"}
        process = subprocess.Popen(
            system_service.COMMAND,
            cwd="/",
            env=environment,
            start_new_session=True,
            stdin=subprocess.DEVNULL,
            stdout=errors,
            stderr=errors,
        )
        warn_at = time.monotonic() + _SLOW_START_SECONDS
        while not (remote := Remote.find(home)):
            if waiting_gateway(home):
                raise WaitingForDiskSpaceError(home)
            if (status := process.poll()) is not None:
                errors.seek(0)
                cause = errors.read().decode(errors="replace").strip() or Notice(
                    "It ended with status {status}.", status=status
                )
                if RUNNING_ALREADY in cause or translated(RUNNING_ALREADY) in cause:  # another `yabby open` was quicker
                    return system_service.await_gateway(home, None)
                raise (UsageError if status == 2 else YabbyError)(cause)
            if time.monotonic() > warn_at:
                warn(Notice("The gateway is starting. It waits for any turn that a terminal is running."))
                warn_at = float("inf")
            time.sleep(0.05)
    return remote


def _file_for_errors(home: Home) -> IO[bytes]:
    try:
        return tempfile.TemporaryFile()
    except FileNotFoundError:  # tempfile passes over every folder whose disk is full
        return tempfile.TemporaryFile(dir=home.root)


def stop(home: Home) -> None:
    if system_service.manager(home).file.exists():
        advice = Notice("Run `yabby service uninstall`, or `yabby stop --all` to halt.")
        raise UsageError(Notice("A service would start it again. {advice}", advice=advice))
    ended = Notice("The gateway has ended. No chat is answered and no job runs until it starts.")
    warn(ended if _end(home) else Notice("None is running."))


def start_unless_running(home: Home) -> None:
    if remote := Remote.find(home):
        warn(Notice("The gateway is running on {url}.", url=remote.url))
    else:
        warn(Notice("The gateway is running on {url}, in the background.", url=start(home).url))
    if home.halted.exists():
        warn(Notice("Halted: nothing runs until `yabby resume`."))


def restart(home: Home) -> None:
    if system_service.manager(home).file.exists():
        system_service.restart(home)
    else:
        _end(home)
        warn(Notice("The gateway is running on {url}, in the background.", url=start(home).url))


def _end(home: Home) -> bool:
    """End the gateway, and return whether one was running."""
    # A process id from another container means nothing here, so each branch checks that the gateway is in this one.
    if remote := Remote.find(home):
        asyncio.run(remote.ask("status"))
        pid = remote.pid
    elif waiting := waiting_gateway(home):
        if not _has_open(pid := waiting, home.gateway_lock):
            raise YabbyError(Notice("The gateway waits for room on the disk, in another container. End it there."))
    else:
        return False
    os.kill(pid, signal.SIGTERM)
    try:
        with FileLock(home.gateway_lock, timeout=_ENDING_SECONDS):
            return True
    except Timeout:
        raise YabbyError(
            Notice("The gateway, process {pid}, has not ended. See {path}/gateway.log.", pid=pid, path=home.root)
        ) from None


def _has_open(pid: int, path: Path) -> bool:
    """Return whether the process has the file open. Outside Linux, which alone has containers, that is assumed."""
    if sys.platform != "linux":
        return True
    for descriptor in Path(f"/proc/{pid}/fd").glob("*"):
        with suppress(OSError):  # the descriptor has just been closed
            if descriptor.samefile(path):
                return True
    return False
