"""`yabby doctor`. Each finding comes with its fix, and none is fixed unasked."""

import asyncio
import ipaddress
import os
import shutil
import socket
import sys
from collections.abc import AsyncIterator, Iterator
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Literal

from yabby.app import App, Home, config, directory
from yabby.app.remote import Remote
from yabby.app.trials import try_channel, try_model
from yabby.cli import service
from yabby.cli.output import out, print_json
from yabby.cli.running import facts_from, how_to_link
from yabby.core.errors import UsageError, YabbyError
from yabby.core.text_file import EncodingError, decode
from yabby.models import catalog
from yabby.models.providers import LOCAL
from yabby.sandbox.shell import Kind, detect
from yabby.store.database import damage_in
from yabby.workspace.disk import read_file
from yabby.workspace.folder import SELF_FILES, spellings
from yabby.workspace.prompt_files import MAX_MEGABYTES

LITTLE_SPACE = 500_000_000

_MARKS = {"ok": "✓", "warning": "!", "problem": "✗"}


@dataclass(frozen=True)
class Finding:
    level: Literal["ok", "warning", "problem"]
    text: str
    fix: str | None = None


def run(offline: bool, as_json: bool) -> None:
    async def collect() -> list[Finding]:
        findings = []
        async for each in _findings(Home.of(os.environ), offline):
            findings.append(each)
            if not as_json:
                out(f"{_MARKS[each.level]} {each.text}" + (f"\n    Fix: {each.fix}" if each.fix else ""))
        return findings

    findings = asyncio.run(collect())
    if as_json:
        print_json(list(map(asdict, findings)))
    sys.exit(int(any(each.level == "problem" for each in findings)))


async def _findings(home: Home, offline: bool) -> AsyncIterator[Finding]:
    home.create()
    basics = [*_storage(home), _settings(home)]
    for each in basics:
        yield each
    if any(each.level == "problem" for each in basics):
        return
    app = App()
    try:
        app.refresh()
        for warning in app.warnings:
            yield Finding("warning", warning, "Edit that file. A running gateway follows within a second.")
        yield _sandbox(app)
        for finding in _workspace_files(app):
            yield finding
        for source in (_models(app, offline), _channels(app, offline), _gateway(app)):
            async for each in source:
                yield replace(each, text=app.config.secrets.mask(each.text))
    finally:
        await app.close()


def _storage(home: Home) -> Iterator[Finding]:
    if (free := shutil.disk_usage(home.root).free) < LITTLE_SPACE:
        level: Literal["problem", "warning"] = "problem" if free < LITTLE_SPACE // 100 else "warning"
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
        config.load(home, os.environ)
    except UsageError as error:
        earlier = f" The last settings that worked are in {home.last_good_config}." * home.last_good_config.exists()
        return Finding("problem", str(error), f"Mend it, and run this again.{earlier}")
    return Finding("ok", "The settings can be read.")


def _sandbox(app: App) -> Finding:
    if (kind := detect(app.config.settings.sandbox)) is not Kind.NONE:
        return Finding("ok", f"Commands run in a sandbox ({kind}).")
    fix = 'Install bubblewrap, and set sandbox = "auto".' if sys.platform == "linux" else "Run yabby on Linux or WSL2."
    return Finding("warning", "There is no sandbox, so every command asks first.", fix)


def _workspace_files(app: App) -> Iterator[Finding]:
    """Those that instruct the agent, and its notes."""
    for agent, root in app.config.workspaces.items():
        self_files = [path for name in SELF_FILES for path in spellings(root, name)]
        notes = [root / name for name in app.library.shelf(agent).stamps()]
        for path in dict.fromkeys([*self_files, *notes]):
            try:
                file = decode(read_file(Path(os.path.realpath(path)), MAX_MEGABYTES))
            except (OSError, EncodingError) as error:
                cause = getattr(error, "strerror", None) or error
                yield Finding("problem", f"The agent cannot use {path}. {cause}.", "Save it as a UTF-8 text file.")
            else:
                if not file.is_utf8:
                    yield Finding("ok", f"{path} is read as {file.encoding}.")


async def _models(app: App, offline: bool) -> AsyncIterator[Finding]:
    providers, fix = app.config.providers, f"Run `yabby setup`, or mend the key in {app.home.env}."
    named = [
        x for each in app.config.agents.values() for x in (each.model or catalog.default(providers), *each.fallbacks)
    ]
    for reference in dict.fromkeys(map(app.resolve_model, named)):
        provider = providers[reference.partition("/")[0]]
        if provider.name == LOCAL:
            yield Finding("warning", f"{reference} is a small model, for trying yabby out.", "Run `yabby setup`.")
        elif provider.key_names and not provider.api_key:
            yield Finding("problem", f"{reference} has no key.", f"Add {provider.key_names[0]}=... to {app.home.env}.")
        elif not offline:
            try:
                await try_model(app.home, reference, providers)
                yield Finding("ok", f"{reference} answers.")
            except YabbyError as error:
                yield Finding("problem", str(error), fix)


async def _channels(app: App, offline: bool) -> AsyncIterator[Finding]:
    for name, account in directory.accounts(app.config.settings).items():
        table = account.table
        if not table.owners:
            fix = "Write to it, then run `yabby pairing approve CODE --owner` with the code that it answers."
            if account.kind == "whatsapp":
                fix = f"Run: yabby channels add whatsapp --account {name.partition('.')[2]}"
            yield Finding("problem", f"{name} has no owner.", fix)
        if not offline:
            try:
                yield Finding("ok", f"{name} is {await try_channel(account.kind, account.credentials_in(app.home))}.")
            except YabbyError as error:
                yield Finding("problem", f"{name}: {error}", f"Check [channels.{name}] and the network.")


async def _gateway(app: App) -> AsyncIterator[Finding]:
    settings, remote, installed = app.config.settings.gateway, Remote.find(app.home), service.manager(app.home).file
    for each in filter(None, (app.config.gateway_token, settings.hook_token)):
        if len(each) < config.SHORTEST_TOKEN:
            yield Finding("warning", "A token of the gateway is short enough to guess.", "Use 16 characters or more.")
    if not _is_loopback(settings.host):
        fix = 'Set gateway.host = "127.0.0.1", and reach it through a VPN or a proxy with TLS.'
        yield Finding("warning", f"The gateway listens on {settings.host}, without encryption.", fix)
    if app.is_halted:
        yield Finding("warning", "Every agent is halted.", "Run `yabby resume`.")
    if installed.exists() and (unseen := service.unseen_by_a_service(app.home, app.config)):
        yield Finding("warning", f"The service does not see your shell's {unseen}.", f"Put them in {app.home.env}.")
    for failure in app.store.outbox.failures()[:3]:
        fix = "Have them write to the bot or unblock it, or take the chat out of the settings."
        yield Finding("warning", f"A message to {failure.chat} was not delivered. {failure.cause}", fix)
    if not remote:
        yield _not_running(app, installed.exists())
        return
    try:
        facts = await facts_from(remote)
    except YabbyError as error:
        yield Finding("problem", str(error), f"Run: kill -9 {remote.pid}. Nothing is lost by that.")
        return
    yield Finding("ok", f"The gateway is running on {remote.url}.")
    for each in [x for x in facts["channels"] if x["state"] == "failing"]:
        yield Finding("problem", f"{each['name']} is failing. {each['fault']}", "Remove that cause. It keeps trying.")
    for each in [x for x in facts["channels"] if x["state"] == "linking"]:
        yield Finding("problem", f"{each['name']} is not linked to a phone.", how_to_link(each["name"]))
    for warning in [each for each in facts["warnings"] if each not in app.warnings]:
        yield Finding("warning", warning, f"See {app.home.root}/gateway.log.")


def _not_running(app: App, is_installed: bool) -> Finding:
    settings = app.config.settings.gateway
    try:
        family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
        socket.create_server((settings.host, settings.port), family=family).close()
    except OSError as error:
        text = f"The gateway is not running, and cannot listen on {settings.host}:{settings.port}: {error.strerror}."
        return Finding("problem", text, "Run `yabby config set gateway.port N` with a free port.")
    if is_installed:
        fix = f"Read the end of {app.home.root}/gateway.log, then run `yabby service restart`."
        return Finding("problem", "The service is installed, and the gateway is not running.", fix)
    level: Literal["problem", "warning"] = "problem" if app.config.settings.channels else "warning"
    return Finding(level, "The gateway is not running.", "Run `yabby service install`, or `yabby gateway`.")


def _is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return ipaddress.ip_address(host).is_loopback
    return host.lower() == "localhost"
