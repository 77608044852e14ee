"""`yabby doctor`: checks the home, the models, the channels and the gateway, and names a fix for each fault."""

import ipaddress
import os
import shutil
import socket
import sys
from collections.abc import AsyncIterator, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Literal

from yabby.app import App
from yabby.app.remote import Remote
from yabby.channels.specs import CHANNEL_SPECS
from yabby.cli.gateway import system_service
from yabby.cli.gateway.control import HOW_TO_OPEN, gateway_status, how_to_link
from yabby.config import loader
from yabby.config.home import Home
from yabby.config.loader import Config
from yabby.config.source import ConfigSource
from yabby.config.warnings import ConfigWarnings
from yabby.core.errors import UsageError, YabbyError
from yabby.core.notices import Notice
from yabby.core.text_file import EncodingError, decode
from yabby.features.memory.service import MemoryService
from yabby.features.providers.channel_check import try_channel
from yabby.features.providers.model_check import try_model
from yabby.models.providers import LOCAL
from yabby.sandbox.detection import detect, passed_over
from yabby.sandbox.launch import SandboxKind
from yabby.shared.model_registry import ModelRegistry
from yabby.store.database import damage_in
from yabby.store.store import Store
from yabby.ui.terminal.command import Json, command, option
from yabby.ui.terminal.output import out, print_json
from yabby.workspace import SELF_FILES, spellings
from yabby.workspace.disk import read_file
from yabby.workspace.prompt_files import MAX_MEGABYTES

LITTLE_SPACE = 500_000_000

_Level = Literal["ok", "warning", "problem"]
_MARKS = {"ok": "✓", "warning": "!", "problem": "✗"}


@dataclass(frozen=True)
class Finding:
    level: _Level
    text: str
    fix: str | None = None


@command("doctor", opens_home=False)
async def run(
    home: Home,
    offline: Annotated[bool, option("--offline", help="Do not try the models and the channels.")] = False,
    as_json: Json = False,
) -> int:
    findings = []
    async for each in _findings(home, offline):
        findings.append(each)
        if not as_json:
            out(Notice.sentences(_MARKS[each.level], each.text))
            if each.fix:
                out(Notice.sentences("   ", Notice("Fix: {fix}", fix=each.fix)))
    if as_json:
        print_json(list(map(vars, findings)))
    else:
        out(Notice.lines(["", HOW_TO_OPEN]))
    return int(any(each.level == "problem" for each in findings))


async def _findings(home: Home, offline: bool) -> AsyncIterator[Finding]:
    home.create()
    basics = [*_storage(home), _settings(home)]
    for each in basics:
        yield each
    if any(each.level == "problem" for each in basics):
        return
    app = App()
    try:
        config, warnings, call = app.config, app.services[ConfigWarnings].all(), app.services.call
        for warning in warnings:
            yield Finding("warning", warning, Notice("Edit that file. A running gateway follows within a second."))
        for each in (_sandbox(config.current), *call(_workspace_files, config.current)):
            yield each
        for source in (call(_models, offline), call(_channels, offline), call(_gateway, config.current, warnings)):
            async for each in source:
                yield replace(each, text=config.current.secrets.mask(each.text))
    finally:
        await app.close()


def _storage(home: Home) -> Iterator[Finding]:
    if (free := shutil.disk_usage(home.root).free) < LITTLE_SPACE:
        level: _Level = "problem" if free < LITTLE_SPACE // 100 else "warning"
        yield Finding(
            level,
            Notice("The disk has {free} MB left.", free=free // 1000000),
            Notice("Free some space, or lower undo_megabytes."),
        )
    if home.root.stat().st_mode & 0o077:
        yield Finding(
            "warning",
            Notice("Other users can look into {path}.", path=home.root),
            Notice("Run: chmod 700 {path}", path=home.root),
        )
    for path in filter(os.path.exists, (home.database, home.snapshots)):
        if damage := damage_in(path):
            yield Finding(
                "problem",
                Notice("{path} is damaged: {damage}", path=path, damage=damage),
                Notice("Run `yabby restore` with your latest backup."),
            )
        else:
            yield Finding("ok", Notice("{name} is sound.", name=path.name))


def _settings(home: Home) -> Finding:
    try:
        loader.load(home, os.environ)
    except UsageError as error:
        last_good = home.last_good_config
        earlier = (
            Notice("The last settings that worked are in {last_good}.", last_good=last_good)
            if last_good.exists()
            else ""
        )
        return Finding("problem", Notice.of(error), Notice.sentences(Notice("Mend it, and run this again."), earlier))
    return Finding("ok", Notice("The settings can be read."))


def _sandbox(config: Config) -> Finding:
    unused = passed_over(wanted := config.settings.sandbox).items()
    faults = [Notice("The sandbox {kind} is not used: {why}.", kind=kind, why=fault) for kind, fault in unused]
    if (kind := detect(wanted)) is not SandboxKind.NONE:
        in_use = Notice("Commands run in a sandbox ({kind}).", kind=kind)
        return Finding(
            "ok", Notice.sentences(in_use, Notice("Probes could not read, write or connect outside it."), *faults)
        )
    on_linux = Notice('Install bubblewrap, and set sandbox = "auto".')
    elsewhere = Notice('Set sandbox = "auto", and start yabby outside any other sandbox.')
    text = Notice.sentences(Notice("There is no sandbox, so every command asks first."), *faults)
    return Finding("warning", text, on_linux if sys.platform == "linux" else elsewhere)


def _workspace_files(config: Config, memory: MemoryService) -> Iterator[Finding]:
    """Check that each agent's instruction files and notes can be read."""
    for agent, root in config.workspaces.items():
        self_files = [path for name in SELF_FILES for path in spellings(root, name)]
        notes = [root / name for name in memory.sources(agent).stamps()]
        for path in dict.fromkeys([*self_files, *notes]):
            try:
                file = decode(read_file(Path(os.path.realpath(path)), MAX_MEGABYTES))
            except (OSError, EncodingError) as error:
                cause = getattr(error, "strerror", None) or error
                yield Finding(
                    "problem",
                    Notice("The agent cannot use {path}. {why}.", path=path, why=cause),
                    Notice("Save it as a UTF-8 text file."),
                )
            else:
                if not file.is_utf8:
                    yield Finding("ok", Notice("{path} is read as {encoding}.", path=path, encoding=file.encoding))


async def _models(offline: bool, source: ConfigSource, models: ModelRegistry, home: Home) -> AsyncIterator[Finding]:
    providers, fix = source.current.providers, Notice("Run `yabby setup`, or mend the key in {path}.", path=home.env)
    named = [x for name, agent in source.current.agents.items() for x in (models.model_of(name), *agent.fallbacks)]
    for reference in dict.fromkeys(map(models.resolve, named)):
        provider = providers[reference.partition("/")[0]]
        if provider.name == LOCAL:
            yield Finding(
                "warning",
                Notice("{reference} is a small model, for trying yabby out.", reference=reference),
                Notice("Run `yabby setup`."),
            )
        elif provider.needs_key and not provider.api_key:
            yield Finding(
                "problem",
                Notice("{reference} has no key.", reference=reference),
                Notice("Add {key}=... to {path}.", key=provider.key_names[0], path=home.env),
            )
        elif lack := provider.what_it_lacks:
            yield Finding("problem", Notice("{model} failed: {cause}", model=reference, cause=lack))
        elif not offline:
            try:
                await try_model(home, reference, providers)
                yield Finding("ok", Notice("{reference} answers.", reference=reference))
            except YabbyError as error:
                yield Finding("problem", Notice.of(error), fix)


async def _channels(offline: bool, source: ConfigSource, home: Home) -> AsyncIterator[Finding]:
    for name, account in source.current.accounts.items():
        if not account.table.owners:
            fix = Notice("Write to it, then run `yabby pairing approve CODE --owner` with the code that it answers.")
            if account.kind in CHANNEL_SPECS and CHANNEL_SPECS[account.kind].how_to_scan:
                template = "Run: yabby channels add {kind} --account {name}"
                fix = Notice(template, kind=account.kind, name=name.partition(".")[2])
            yield Finding("problem", Notice("{name} has no owner.", name=name), fix)
        if not offline:
            try:
                bot = await try_channel(account.kind, account.credentials_in(home))
                yield Finding("ok", Notice("{name} is {bot}.", name=name, bot=bot))
            except YabbyError as error:
                yield Finding(
                    "problem",
                    Notice("{name}: {why}", name=name, why=error),
                    Notice("Check [channels.{name}] and the network.", name=name),
                )


async def _gateway(config: Config, known_warnings: list[str], home: Home, store: Store) -> AsyncIterator[Finding]:
    settings, remote, installed = config.settings.gateway, Remote.find(home), system_service.manager(home).file
    for each in filter(None, (config.gateway_token, settings.hook_token)):
        if len(each) < loader.SHORTEST_TOKEN:
            yield Finding(
                "warning",
                Notice("A token of the gateway is short enough to guess."),
                Notice("Use 16 characters or more."),
            )
    if not _is_loopback(settings.host):
        fix = Notice('Set gateway.host = "127.0.0.1", and reach it through a VPN or a proxy with TLS.')
        yield Finding("warning", Notice("The gateway listens on {host}, without encryption.", host=settings.host), fix)
    if home.halted.exists():
        yield Finding("warning", Notice("Every agent is halted."), Notice("Run `yabby resume`."))
    if installed.exists() and (unseen := system_service.unseen_by_a_service(home, config)):
        yield Finding(
            "warning",
            Notice("The service does not see your shell's {unseen}.", unseen=unseen),
            Notice("Put them in {path}.", path=home.env),
        )
    for failure in store.outbox.failures()[:3]:
        fix = Notice("Have them write to the bot or unblock it, or take the chat out of the settings.")
        yield Finding(
            "warning", Notice("A message to {chat} was not delivered. {why}", chat=failure.chat, why=failure.cause), fix
        )
    if not remote:
        yield _not_running(config, home, installed.exists())
        return
    try:
        status = await gateway_status(remote)
    except YabbyError as error:
        yield Finding(
            "problem", Notice.of(error), Notice("Run: kill -9 {pid}. Nothing is lost by that.", pid=remote.pid)
        )
        return
    yield Finding("ok", Notice("The gateway is running on {url}.", url=remote.url))
    for each in [x for x in status["channels"] if x["state"] == "failing"]:
        yield Finding(
            "problem",
            Notice("{name} is failing. {fault}", name=each["name"], fault=each["fault"]),
            Notice("Remove that cause. It keeps trying."),
        )
    for each in [x for x in status["channels"] if x["state"] == "linking"]:
        yield Finding(
            "problem", Notice("{name} is not linked to a phone.", name=each["name"]), how_to_link(each["name"])
        )
    for warning in [each for each in status["warnings"] if each not in known_warnings]:
        yield Finding("warning", warning, Notice("See {path}/gateway.log.", path=home.root))


def _not_running(config: Config, home: Home, is_installed: bool) -> Finding:
    settings = config.settings.gateway
    try:
        family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
        socket.create_server((settings.host, settings.port), family=family).close()
    except OSError as error:
        text = Notice(
            "The gateway is not running, and cannot listen on {host}:{port}: {why}.",
            host=settings.host,
            port=settings.port,
            why=error.strerror,
        )
        return Finding("problem", text, Notice("Run `yabby config set gateway.port N` with a free port."))
    if is_installed:
        fix = Notice("Read the end of {path}/gateway.log, then run `yabby service restart`.", path=home.root)
        return Finding("problem", Notice("The service is installed, and the gateway is not running."), fix)
    level: _Level = "problem" if config.settings.channels else "warning"
    return Finding(
        level, Notice("The gateway is not running."), Notice("Run `yabby start`, or for good `yabby service install`.")
    )


def _is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return ipaddress.ip_address(host).is_loopback
    return host.lower() == "localhost"
