"""`yabby gateway`, `start` and `restart`: run the gateway in this process or in the background, or end it."""

import asyncio
import gc
import logging
import os
import resource
import signal
from contextlib import suppress
from functools import partial
from typing import Annotated, Literal

from yabby.app import App
from yabby.cli.app_runner import run_in_app
from yabby.cli.gateway import detached
from yabby.config.gateway_endpoint import WaitingForDiskSpaceError
from yabby.config.home import Home
from yabby.config.system_clock import SystemClock
from yabby.core.errors import UsageError, YabbyError
from yabby.core.notices import Notice
from yabby.gateway.full_disk import FullDisk
from yabby.gateway.gateway import Gateway
from yabby.gateway.run import run_gateway
from yabby.shared.halt import HaltSwitch
from yabby.store.disk_space import has_free_space, is_disk_full
from yabby.ui.terminal.command import argument, command, option
from yabby.ui.terminal.output import warn

log = logging.getLogger(__name__)


@command("gateway", opens_home=False)
def run(
    home: Home,
    port: Annotated[int | None, option("--port", "N", "In place of gateway.port.", min=0, max=65535)] = None,
    action: Annotated[
        Literal["start", "stop", "restart"] | None,
        argument("[start|stop|restart]", "Start it in the background, end it, or do both."),
    ] = None,
) -> None:
    if action is None:
        asyncio.run(_run(port, home))
    elif port is not None:
        raise UsageError(Notice("--port does not go with {action}. Set gateway.port.", action=action))
    else:
        {"start": start, "stop": detached.stop, "restart": restart}[action](home)


@command("start", opens_home=False)
def start(home: Home) -> None:
    detached.start_unless_running(home)
    warn(Notice("`yabby open` opens the web app, and `yabby gateway stop` ends the gateway."))


@command("restart", opens_home=False)
def restart(home: Home) -> None:
    detached.restart(home)


async def _run(port: int | None, home: Home) -> None:
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError, OSError):  # each running turn needs two sockets
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, 10_000 if hard < 0 else min(hard, 10_000)), hard))
    task = asyncio.create_task(_serve_when_the_disk_has_room(port, home))
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, lambda: task.cancelling() or task.cancel())
    with suppress(asyncio.CancelledError):
        await task
    log.info("The gateway has ended")


async def _serve_when_the_disk_has_room(port: int | None, home: Home) -> None:
    full_disk, task = FullDisk(os.environ, SystemClock()), asyncio.current_task()
    assert task
    while True:
        try:
            if has_free_space(home.root):
                await run_in_app(partial(_serve, port), is_gateway=True)
        except (YabbyError, OSError) as error:
            if task.cancelling() or not is_disk_full(error):
                raise
        with suppress(OSError):  # stderr may be a file on the full disk
            warn(Notice.of(WaitingForDiskSpaceError(home)))
        await full_disk.wait()


async def _serve(port: int | None, app: App, gateway: Gateway, halt: HaltSwitch) -> None:
    async with run_gateway(app.services, port) as endpoint:
        log.info("The gateway is listening on %s%s", endpoint.url, ", and is halted" if halt.is_on else "")
        await gateway.dispatcher.is_open.wait()
        gc.collect()
        gc.freeze()  # a full collection that walked the libraries would hold up a turn for a fifth of a second
        await asyncio.Event().wait()
