"""`yabby status`, `stop` and `resume`. If a gateway is running, they work even with broken settings."""

import asyncio
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import Annotated, Any

from yabby.app.remote import Remote
from yabby.config import loader
from yabby.config.gateway_endpoint import WaitingForDiskSpaceError, waiting_gateway
from yabby.config.home import Home
from yabby.core.errors import UsageError, YabbyError
from yabby.core.notices import Notice
from yabby.features.status.report import HomeStatus
from yabby.features.stop.controller import StopController
from yabby.sessions.registry import Sessions
from yabby.store.disk_space import has_free_space
from yabby.ui.terminal.command import AgentId, Json, command, option
from yabby.ui.terminal.output import print_json, print_result, warn

HOW_TO_OPEN = Notice("Chat here with `yabby chat`, or in the web app with `yabby open`.")

_ANSWER_SECONDS = 20
_COUNTS: dict[str, Callable[[int], str]] = {
    "unfinished": lambda n: Notice("Other unfinished turns: {n}", n=n),
    "inbox": lambda n: Notice("Messages not yet answered: {n}", n=n),
    "outbox": lambda n: Notice("Messages not yet delivered: {n}", n=n),
    "approvals": lambda n: Notice("Open approvals: {n}. See `yabby approvals list`.", n=n),
    "jobs": lambda n: Notice("Scheduled jobs: {n}. See `yabby cron list`.", n=n),
    "waiting": lambda n: Notice("Sessions that go on later: {n}", n=n),
    "pairing": lambda n: Notice("People who ask to be let in: {n}. See `yabby pairing list`.", n=n),
}


async def ask_gateway(remote: Remote, path: str, body: object = None) -> Any:
    try:
        return await asyncio.wait_for(remote.ask(path, body), _ANSWER_SECONDS)
    except TimeoutError:
        raise YabbyError(
            Notice("The gateway does not answer. `kill -9 {pid}` ends it and all its commands.", pid=remote.pid)
        ) from None


async def gateway_status(remote: Remote) -> dict[str, Any]:
    return {"running": True, "url": remote.url, "pid": remote.pid, **await ask_gateway(remote, "status")}


@command("status", opens_home=False)
async def status(home: Home, as_json: Json = False) -> Callable[..., object] | None:
    def show(report: dict[str, Any]) -> None:
        print_result(as_json, report, Notice.lines(_status_lines(report)))

    async def without_gateway(home_status: HomeStatus) -> None:
        show({"running": False, "url": None, "pid": None, "since": None, **home_status.report()})

    if remote := Remote.find(home):
        show(await gateway_status(remote))
    elif waiting_gateway(home):
        raise WaitingForDiskSpaceError(home)
    return None if remote else without_gateway


def _status_lines(report: dict[str, Any]) -> Iterator[str]:
    if report["running"]:
        yield Notice(
            "Gateway: running on {url} since {since}, as process {pid}",
            url=report["url"],
            since=_short(report["since"]),
            pid=report["pid"],
        )
    else:
        yield Notice("Gateway: not running. Start it with `yabby start`, or for good with `yabby service install`.")
    if report["halted"]:
        yield Notice("Halted: nothing runs until `yabby resume`.")
    yield from (Notice("Agent {name}: {model}", name=name, model=model) for name, model in report["agents"].items())
    for each in report["channels"]:
        state = Notice.in_context("state", each["state"])
        state = Notice("{state} since {time}", state=state, time=_short(each["since"])) if each["since"] else state
        if each["fault"]:
            template = "{state}: {fault}" if each["state"] == "failing" else "{state} (earlier: {fault})"
            state = Notice(template, state=state, fault=each["fault"])
        yield Notice("Channel {name}: {state}", name=each["name"], state=state)
        if each["state"] == "linking":
            yield Notice("  {how}", how=how_to_link(each["name"]))
    yield from (
        Notice("Working: {agent}, in session {session}", agent=each["agent"], session=each["session"])
        for each in report["working"]
    )
    counts = {**report, "unfinished": report["unfinished"] - len(report["working"])}  # an older gateway lacks some
    yield from (line(counts[name]) for name, line in _COUNTS.items() if counts.get(name, 0) > 0)
    for name in report.get("capped", ()):
        yield Notice("Unattended work of {name} is paused at today's cap. See `yabby usage`.", name=name)
    yield from (
        Notice("Not delivered to {chat} ({at}): {cause}", chat=x["chat"], at=_short(x["at"]), cause=x["cause"])
        for x in report["undelivered"]
    )
    yield from (Notice("Warning: {warning}", warning=each) for each in report["warnings"])
    yield HOW_TO_OPEN


def how_to_link(name: str) -> str:
    kind, _, account = name.partition(".")
    option = "" if account == "default" else f" --account {account}"
    return Notice(
        "Scan the code that `yabby channels add {kind}{option}` shows, or the one in the web app's settings.",
        kind=kind,
        option=option,
    )


def _short(time: str) -> str:
    return time[:16].replace("T", " ")


async def _stop_session(key: str, agent: str, as_json: bool, sessions: Sessions, home: Home) -> None:
    if (session := sessions.get(key, agent)).journal.is_new:
        raise UsageError(Notice("There is no session {key}. `yabby sessions list` shows them.", key=repr(key)))
    _show_stopped({f"{agent}/{key}": (await session.say("/stop")).notices}, False, as_json, home)


@command("stop", opens_home=False)
async def stop(
    home: Home,
    halt: Annotated[bool, option("--all", help="Also start nothing new until `yabby resume`.")] = False,
    session: Annotated[str | None, option("--session", "KEY", "Only this session.")] = None,
    agent: AgentId = "main",
    as_json: Json = False,
) -> Callable[..., object] | None:
    async def without_gateway(controller: StopController) -> None:
        _show_stopped(await controller.stop(), halt, as_json, home)

    if session is not None and halt:
        raise UsageError(Notice("Give --all or --session, not both."))
    if session is not None:
        return partial(_stop_session, session, agent, as_json)
    if agent != "main":
        raise UsageError(Notice("--agent needs --session."))
    if halt:  # this comes first, so that the halt holds even if the gateway hangs
        home.create()
        home.halted.touch(0o600)
    if not (remote := Remote.find(home)) and (not halt or _can_open(home)):
        return without_gateway
    # If the home cannot be opened, any running turn still sees the halt by itself.
    _show_stopped(await ask_gateway(remote, "stop", {"halt": halt}) if remote else {}, halt, as_json, home)
    return None


def _can_open(home: Home) -> bool:
    try:
        return has_free_space(home.root) and bool(loader.load(home, os.environ))
    except UsageError as error:
        warn(Notice.of(error))
        return False


def _show_stopped(stopped: Mapping[str, Sequence[str]], halt: bool, as_json: bool, home: Home) -> None:
    lines = [
        Notice("{name}: {notices}", name=name, notices=Notice.sentences(*notices)) for name, notices in stopped.items()
    ]
    if halt:
        lines.append(Notice("Every agent is halted until `yabby resume`."))
    text = Notice.lines(lines) or Notice("Nothing is running.")
    print_result(as_json, {"stopped": stopped, "halted": home.halted.exists()}, text)


@command("resume", opens_home=False)
async def resume(home: Home, as_json: Json = False) -> None:
    text = Notice("The agents can run again.") if home.halted.exists() else Notice("Nothing was halted.")
    if remote := Remote.find(home):
        await ask_gateway(remote, "resume")
    home.halted.unlink(missing_ok=True)
    print_json({"halted": False}) if as_json else warn(text)
