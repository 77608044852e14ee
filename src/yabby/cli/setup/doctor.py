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
from yabby.cli.gateway import system_service
from yabby.cli.gateway.control import gateway_status, how_to_link
from yabby.config import loader
from yabby.config.home import Home
from yabby.config.loader import Config
from yabby.config.source import ConfigSource
from yabby.config.warnings import ConfigWarnings
from yabby.core.errors import UsageError, YabbyError
from yabby.core.text_file import EncodingError, decode
from yabby.features.memory.service import MemoryService
from yabby.features.providers.channel_check import try_channel
from yabby.features.providers.model_check import try_model
from yabby.models.providers import LOCAL
from yabby.sandbox.launch import SandboxKind
from yabby.sandbox.shell import detect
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
            out(f"{_MARKS[each.level]} {each.text}" + (f"\n    Fix: {each.fix}" if each.fix else ""))
    if as_json:
        print_json(list(map(vars, findings)))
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
            yield Finding("warning", warning, "Edit that file. A running gateway follows within a second.")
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
        yield Finding(level, f"The disk has {free // 1_000_000} MB left.", "Free some space, or lower undo_megabytes.")
    if home.root.stat().st_mode & 0o077:
        yield Finding("warning", f"Other users can look into {home.root}.", f"Run: chmod 700 {home.root}")
    for path in filter(os.path.exists, (home.database, home.snapshots)):
        if damage := damage_in(path):
            yield Finding("problem", f"{path} is damaged: {damage}", "Run `yabby restore` with your latest backup.")
        else:
            yield Finding("ok", f"{path.name} is sound.")


def _settings(home: Home) -> Finding:
    try:
        loader.load(home, os.environ)
    except UsageError as error:
        last_good = home.last_good_config
        earlier = f" The last settings that worked are in {last_good}." if last_good.exists() else ""
        return Finding("problem", str(error), f"Mend it, and run this again.{earlier}")
    return Finding("ok", "The settings can be read.")


def _sandbox(config: Config) -> Finding:
    if (kind := detect(config.settings.sandbox)) is not SandboxKind.NONE:
        return Finding("ok", f"Commands run in a sandbox ({kind}).")
    fix = 'Install bubblewrap, and set sandbox = "auto".' if sys.platform == "linux" else "Run yabby on Linux or WSL2."
    return Finding("warning", "There is no sandbox, so every command asks first.", fix)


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
                yield Finding("problem", f"The agent cannot use {path}. {cause}.", "Save it as a UTF-8 text file.")
            else:
                if not file.is_utf8:
                    yield Finding("ok", f"{path} is read as {file.encoding}.")


async def _models(offline: bool, source: ConfigSource, models: ModelRegistry, home: Home) -> AsyncIterator[Finding]:
    providers, fix = source.current.providers, f"Run `yabby setup`, or mend the key in {home.env}."
    named = [x for name, agent in source.current.agents.items() for x in (models.model_of(name), *agent.fallbacks)]
    for reference in dict.fromkeys(map(models.resolve, named)):
        provider = providers[reference.partition("/")[0]]
        if provider.name == LOCAL:
            yield Finding("warning", f"{reference} is a small model, for trying yabby out.", "Run `yabby setup`.")
        elif provider.key_names and not provider.api_key:
            yield Finding("problem", f"{reference} has no key.", f"Add {provider.key_names[0]}=... to {home.env}.")
        elif not offline:
            try:
                await try_model(home, reference, providers)
                yield Finding("ok", f"{reference} answers.")
            except YabbyError as error:
                yield Finding("problem", str(error), fix)


async def _channels(offline: bool, source: ConfigSource, home: Home) -> AsyncIterator[Finding]:
    for name, account in source.current.accounts.items():
        if not account.table.owners:
            fix = "Write to it, then run `yabby pairing approve CODE --owner` with the code that it answers."
            if account.kind == "whatsapp":
                fix = f"Run: yabby channels add whatsapp --account {name.partition('.')[2]}"
            yield Finding("problem", f"{name} has no owner.", fix)
        if not offline:
            try:
                yield Finding("ok", f"{name} is {await try_channel(account.kind, account.credentials_in(home))}.")
            except YabbyError as error:
                yield Finding("problem", f"{name}: {error}", f"Check [channels.{name}] and the network.")


async def _gateway(config: Config, known_warnings: list[str], home: Home, store: Store) -> AsyncIterator[Finding]:
    settings, remote, installed = config.settings.gateway, Remote.find(home), system_service.manager(home).file
    for each in filter(None, (config.gateway_token, settings.hook_token)):
        if len(each) < loader.SHORTEST_TOKEN:
            yield Finding("warning", "A token of the gateway is short enough to guess.", "Use 16 characters or more.")
    if not _is_loopback(settings.host):
        fix = 'Set gateway.host = "127.0.0.1", and reach it through a VPN or a proxy with TLS.'
        yield Finding("warning", f"The gateway listens on {settings.host}, without encryption.", fix)
    if home.halted.exists():
        yield Finding("warning", "Every agent is halted.", "Run `yabby resume`.")
    if installed.exists() and (unseen := system_service.unseen_by_a_service(home, config)):
        yield Finding("warning", f"The service does not see your shell's {unseen}.", f"Put them in {home.env}.")
    for failure in store.outbox.failures()[:3]:
        fix = "Have them write to the bot or unblock it, or take the chat out of the settings."
        yield Finding("warning", f"A message to {failure.chat} was not delivered. {failure.cause}", fix)
    if not remote:
        yield _not_running(config, home, installed.exists())
        return
    try:
        status = await gateway_status(remote)
    except YabbyError as error:
        yield Finding("problem", str(error), f"Run: kill -9 {remote.pid}. Nothing is lost by that.")
        return
    yield Finding("ok", f"The gateway is running on {remote.url}.")
    for each in [x for x in status["channels"] if x["state"] == "failing"]:
        yield Finding("problem", f"{each['name']} is failing. {each['fault']}", "Remove that cause. It keeps trying.")
    for each in [x for x in status["channels"] if x["state"] == "linking"]:
        yield Finding("problem", f"{each['name']} is not linked to a phone.", how_to_link(each["name"]))
    for warning in [each for each in status["warnings"] if each not in known_warnings]:
        yield Finding("warning", warning, f"See {home.root}/gateway.log.")


def _not_running(config: Config, home: Home, is_installed: bool) -> Finding:
    settings = config.settings.gateway
    try:
        family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
        socket.create_server((settings.host, settings.port), family=family).close()
    except OSError as error:
        text = f"The gateway is not running, and cannot listen on {settings.host}:{settings.port}: {error.strerror}."
        return Finding("problem", text, "Run `yabby config set gateway.port N` with a free port.")
    if is_installed:
        fix = f"Read the end of {home.root}/gateway.log, then run `yabby service restart`."
        return Finding("problem", "The service is installed, and the gateway is not running.", fix)
    level: _Level = "problem" if config.settings.channels else "warning"
    return Finding(level, "The gateway is not running.", "Run `yabby service install`, or `yabby gateway`.")


def _is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return ipaddress.ip_address(host).is_loopback
    return host.lower() == "localhost"
