"""`yabby gateway`, `status`, `stop` and `resume`. With a gateway running, the last three need no settings."""

import asyncio
import gc
import logging
import os
import resource
import signal
from contextlib import suppress
from typing import Any

from yabby.app import App, Home, config
from yabby.app.app import SystemClock
from yabby.app.endpoint import WaitingForRoomError, waiting_gateway
from yabby.app.remote import Remote
from yabby.app.status import status as home_status
from yabby.cli import runner
from yabby.cli.output import out, print_json, warn
from yabby.core.errors import UsageError, YabbyError
from yabby.store.disk_space import has_room, is_disk_full

PATIENCE = 20

log = logging.getLogger(__name__)


def run_gateway(port: int | None) -> None:
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError, OSError):  # each running turn needs two sockets
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, 10_000 if hard < 0 else min(hard, 10_000)), hard))
    asyncio.run(_until_signalled(port))


async def _until_signalled(port: int | None) -> None:
    task = asyncio.create_task(_serve_when_there_is_room(port))
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, lambda: task.cancelling() or task.cancel())
    with suppress(asyncio.CancelledError):
        await task
    log.info("The gateway has ended")


async def _serve_when_there_is_room(port: int | None) -> None:
    from yabby.gateway.full_disk import FullDisk

    home, full_disk, task = Home.of(os.environ), FullDisk(os.environ, SystemClock()), asyncio.current_task()
    assert task
    while True:
        try:
            if has_room(home.root):
                await runner.with_app(lambda app: _serve(app, port), resident=True)
        except (YabbyError, OSError) as error:
            if task.cancelling() or not is_disk_full(error):
                raise
        with suppress(OSError):  # stderr may be a file on that disk
            warn(str(WaitingForRoomError(home)))
        await full_disk.wait()


async def _serve(app: App, port: int | None) -> int:
    from yabby.gateway import Gateway

    async with (gateway := Gateway(app, port)).running() as remote:
        log.info("The gateway is listening on %s%s", remote.url, ", and is halted" * app.is_halted)
        await gateway.dispatcher.is_open.wait()
        gc.collect()
        gc.freeze()  # or a full collection walks the libraries too, and holds up some turn for a fifth of a second
        await asyncio.Event().wait()
    return 0


async def ask(remote: Remote, path: str, body: object = None) -> Any:
    try:
        async with asyncio.timeout(PATIENCE):
            return await remote.ask(path, body)
    except TimeoutError:
        raise YabbyError(f"The gateway does not answer. `kill -9 {remote.pid}` ends it and all its commands.") from None


async def facts_from(remote: Remote) -> dict[str, Any]:
    return {"running": True, "url": remote.url, "pid": remote.pid, **await ask(remote, "status")}


def status(as_json: bool) -> None:
    async def without_gateway(app: App) -> int:
        app.refresh()
        _show({"running": False, "url": None, "pid": None, "since": None, **home_status(app)}, as_json)
        return 0

    with runner.plain_errors(as_json):
        if remote := Remote.find(home := Home.of(os.environ)):
            return _show(asyncio.run(facts_from(remote)), as_json)
        if waiting_gateway(home):
            raise WaitingForRoomError(home)
    return runner.run(without_gateway, as_json)


def _show(facts: dict[str, Any], as_json: bool) -> None:
    if as_json:
        print_json(facts)
        return
    if facts["running"]:
        out(f"Gateway: running on {facts['url']} since {_short(facts['since'])}, as process {facts['pid']}")
    else:
        out("Gateway: not running. Start it with `yabby gateway`, or for good with `yabby service install`.")
    if facts["halted"]:
        out("Halted: nothing runs until `yabby resume`.")
    for name, model in facts["agents"].items():
        out(f"Agent {name}: {model}")
    for each in facts["channels"]:
        fault = each["fault"] and (
            f": {each['fault']}" if each["state"] == "failing" else f" (earlier: {each['fault']})"
        )
        since = f" since {_short(each['since'])}" if each["since"] else ""
        out(f"Channel {each['name']}: {each['state']}{since}{fault or ''}")
        if each["state"] == "linking":
            out(f"  {how_to_link(each['name'])}")
    for each in facts["working"]:
        out(f"Working: {each['agent']}, in session {each['session']}")
    facts = {**facts, "unfinished": facts["unfinished"] - len(facts["working"])}
    counts = {
        "unfinished": "Other unfinished turns: {}",
        "inbox": "Messages not yet answered: {}",
        "outbox": "Messages not yet delivered: {}",
        "approvals": "Open approvals: {}. See `yabby approvals list`.",
        "jobs": "Scheduled jobs: {}. See `yabby cron list`.",
        "waiting": "Sessions that go on later: {}",
        "pairing": "People who ask to be let in: {}. See `yabby pairing list`.",
    }
    for name, line in counts.items():
        if facts.get(name, 0) > 0:  # the gateway may be an older yabby
            out(line.format(facts[name]))
    for name in facts.get("capped", ()):
        out(f"Unattended work of {name} is paused at today's cap. See `yabby usage`.")
    for each in facts["undelivered"]:
        out(f"Not delivered to {each['chat']} ({_short(each['at'])}): {each['cause']}")
    for warning in facts["warnings"]:
        out(f"Warning: {warning}")


def how_to_link(name: str) -> str:
    kind, _, account = name.partition(".")
    option = f" --account {account}" * (account != "default")
    return f"Scan the code that `yabby channels add {kind}{option}` shows, or the one in the web app's settings."


def _short(time: str) -> str:
    return time[:16].replace("T", " ")


def stop(halt: bool, session: str | None, agent: str, as_json: bool) -> None:
    home = Home.of(os.environ)

    def show(stopped: dict[str, list[str]]) -> int:
        if as_json:
            print_json({"stopped": stopped, "halted": home.halted.exists()})
            return 0
        for name, notices in stopped.items():
            out(f"{name}: {' '.join(notices)}")
        if halt or not stopped:
            out("Every agent is halted until `yabby resume`." if halt else "Nothing is running.")
        return 0

    async def with_app(app: App) -> int:
        if session is None:
            return show(await app.brake.stop())
        if (found := app.session(session, agent)).journal.is_new:
            raise UsageError(f"There is no session {session!r}. `yabby sessions list` shows them.")
        return show({f"{agent}/{session}": (await found.say("/stop")).notices})

    with runner.plain_errors(as_json):
        if halt:  # first, so that it holds even if the gateway hangs
            home.create()
            home.halted.touch(0o600)
        if session is None and (remote := Remote.find(home)):
            show(asyncio.run(ask(remote, "stop", {"halt": halt})))
            return
        if halt and not has_room(home.root):  # the database may not open, and any turn sees the halt by itself
            show({})
            return
        if halt:
            try:
                config.load(home, os.environ)
            except UsageError as error:  # any turn sees the halt by itself
                warn(str(error))
                show({})
                return
    runner.run(with_app, as_json)


def resume(as_json: bool) -> None:
    home = Home.of(os.environ)
    with runner.plain_errors(as_json):
        was_halted = home.halted.exists()
        if remote := Remote.find(home):
            asyncio.run(ask(remote, "resume"))
        home.halted.unlink(missing_ok=True)
        if as_json:
            print_json({"halted": False})
        else:
            warn("The agents can run again." if was_halted else "Nothing was halted.")
