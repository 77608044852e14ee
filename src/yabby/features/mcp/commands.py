"""`yabby mcp`: adds, tries and removes MCP servers, signs in to them, and classes their tools."""

import asyncio
import json
import os
import sys
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Annotated, Any

from yabby.config import loader
from yabby.config.env_file import read_text, save_env, write_text
from yabby.config.setting_keys import KeyPath
from yabby.config.source import ConfigSource
from yabby.config.toml_edits import edited, remove_table, save_table
from yabby.config.warnings import ConfigWarnings
from yabby.core.errors import UsageError, YabbyError
from yabby.core.notices import Notice
from yabby.core.text import one_line
from yabby.core.tool import ToolError
from yabby.features.mcp.classes import CLASSES, ClassProposals, proposed_classes, with_proposal
from yabby.features.mcp.oauth import SignInNeeded
from yabby.features.mcp.server_list import parse_server_list, servers_in, without_secrets
from yabby.features.mcp.service import ConfiguredServer, McpServers, absolute_if_path
from yabby.net.redirect_listener import LAST_PAGE
from yabby.store.store import Store
from yabby.ui.terminal import piped_input
from yabby.ui.terminal.command import Json, argument, command, option
from yabby.ui.terminal.output import print_result, table, translated, warn
from yabby.ui.terminal.prompts import confirm
from yabby.ui.terminal.sign_in import terminal_sign_in

ServerName = Annotated[str, argument("SERVER", "The server's name in the settings.")]
_NO_SUCH_SERVER = "There is no MCP server {name}. `yabby mcp list` shows them."
_MEANINGS = {
    "look": Notice("Its tools that only read"),
    "undoable": Notice("Its tools whose changes you can put back"),
    "reach_out": Notice("Its tools that send something"),
}


@command("mcp list")
async def list_servers(
    servers: McpServers, config: ConfigSource, warnings: ConfigWarnings, as_json: Json = False
) -> int:
    """Start each server, and list its tools with their classes."""
    for warning in warnings.new():
        warn(warning)
    reports = await asyncio.gather(*(_try_server(each, config) for each in servers.configured()))
    if as_json or reports:
        print_result(as_json, reports, Notice.lines(map(_as_text, reports)))
    if not reports:
        warn(Notice("There are no MCP servers. `yabby mcp add NAME -- COMMAND` adds one."))
    return int(not all(each["ready"] for each in reports))


@command("mcp add")
async def add_server(
    servers: McpServers,
    config: ConfigSource,
    proposals: ClassProposals,
    name: Annotated[str, argument("SERVER", "A name for it. Or `mcpServers` JSON: as text, a file, or - for stdin.")],
    line: Annotated[
        list[str] | None, argument("[URL | -- COMMAND...]", "Its address, or the command that starts it.")
    ] = None,
    env: Annotated[
        list[str] | None, option("--env -e", "NAME=VALUE", "A variable for it. NAME alone passes on your own.")
    ] = None,
    headers: Annotated[list[str] | None, option("--header", "'NAME: VALUE'", "Sent with each request.")] = None,
    yes: Annotated[bool, option("--yes -y", None, "Take the classes that its annotations suggest, unasked.")] = False,
    as_json: Json = False,
) -> None:
    """Try a server, or each of a list, and add it to the settings."""
    more = {"env": _pairs(env or [], "="), "headers": _pairs(headers or [], ":")}
    secrets: dict[str, str] = {}
    edits: dict[KeyPath, object] = {}
    for each, fields in (tables := _tables(name, line or [])).items():
        if each in config.current.settings.mcp:
            raise UsageError(
                Notice("There is a server {name} already. Change it in {path}.", name=each, path=config.home.config)
            )
        fields |= {key: {**fields.get(key, {}), **pairs} for key, pairs in more.items() if pairs}
        edits |= {("mcp", each, key): x for key, x in without_secrets(each, fields, secrets).items() if x or x is False}
    text = edited(config.home.config, edits)
    config.current = loader.load(config.home, {**config.environment, **secrets}, text)  # not saved yet
    added = [each for each in servers.configured() if each.name in tables]
    reports = [await _try_server(each, config, may_sign_in=True) for each in added]
    if failed := [each["reason"] for each in reports if not each["ready"]]:
        raise YabbyError(Notice("Nothing was saved. {reason}", reason=Notice.lines(failed)))
    for variable, value in secrets.items():
        save_env(config.home.env, variable, value)
    config.check(text := edited(config.home.config, edits))
    write_text(config.home.config, text)
    config.refresh()
    for server in added:
        _propose_classes(server, config, proposals, yes, may_ask=name != "-" and not as_json)
    reports = [_report(_named(each.name, servers)) for each in added]
    print_result(as_json, reports[0] if line and reports else reports, Notice.lines(map(_as_text, reports)))
    template = (
        "Added. A tool that has no class asks before each call. Give it one as in: yabby mcp class {name} look TOOL"
    )
    warn(Notice(template, name=next(iter(tables))))


def _propose_classes(
    server: ConfiguredServer, config: ConfigSource, proposals: ClassProposals, yes: bool, may_ask: bool
) -> None:
    if not (server.connection.known and (proposal := proposed_classes(server.connection.known, server.table))):
        return
    lines = [Notice("  {title}: {new}", title=_MEANINGS[x], new=", ".join(names)) for x, names in proposal.items()]
    said = Notice("{name} says this of its tools:", name=server.name)
    question = Notice.lines([said, *lines, Notice("Do you trust that, so that they ask less or not at all?")])
    answer = yes or (confirm(question) if may_ask and sys.stdin.isatty() else None)
    if answer is not None:
        proposals.mark_asked(server.connection.address)
    if answer:
        save_table(config.home.config, ("mcp", server.name), with_proposal(server.table, proposal), config.check)
        config.refresh()


@command("mcp login")
async def sign_in(servers: McpServers, config: ConfigSource, name: ServerName, as_json: Json = False) -> None:
    """Sign in to a server again, as after its sign-in has ended."""
    server = _named(name, servers)
    if not server.connection.address.may_sign_in:
        raise UsageError(Notice("{name} takes no sign-in: it has a command, or a key of its own.", name=server.name))
    await _try_server(server, config)  # the refusal says what the server wants to be allowed
    await _sign_in(server)
    report = await _try_server(server, config)
    print_result(as_json, report, _as_text(report))


async def _sign_in(server: ConfiguredServer) -> None:
    with terminal_sign_in(warn) as show:  # with --json, stdout is for the result alone
        warn(await server.connection.oauth.sign_in(show, translated(LAST_PAGE)))


def _tables(name: str, line: list[str]) -> dict[str, dict[str, Any]]:
    """Return the tables of the servers that the arguments of `mcp add` name."""
    if not line:
        if not (name == "-" or "{" in name or os.path.isfile(name)):
            raise UsageError(Notice("Give the server's address, or after -- the command that starts it."))
        text = (
            piped_input.text(sys.stdin.buffer.read()) if name == "-" else name if "{" in name else read_text(Path(name))
        )
        return servers_in(parse_server_list(text))
    if len(line) == 1 and line[0].lstrip().startswith("{"):
        return servers_in(parse_server_list(line[0]), name)
    is_url = len(line) == 1 and line[0].lower().startswith(("http://", "https://"))
    command, *arguments = map(absolute_if_path, line)
    return {name.lower(): {"url": line[0]} if is_url else {"command": command, "args": arguments}}


def _pairs(given: list[str], separator: str) -> dict[str, str]:
    parts = (map(str.strip, each.partition(separator)) for each in given)
    return {key: value if has_value else f"${{{key}}}" for key, has_value, value in parts}


@command("mcp class")
async def classify_tools(
    servers: McpServers,
    config: ConfigSource,
    store: Store,
    name: ServerName,
    effect: Annotated[str, argument("CLASS", "look, undoable, reach_out, irreversible or ask.")],
    patterns: Annotated[list[str], argument("TOOL...", "Names, or patterns such as 'list_*'.")],
    as_json: Json = False,
) -> None:
    """Say what some of a server's tools do. Until then each call asks."""
    server = _named(name, servers)
    if (effect := effect.lower().replace("-", "_")) not in (*CLASSES, "ask"):
        raise UsageError(Notice("A class is one of {names}, or ask for none.", names=Notice.joined(", ", CLASSES)))
    try:
        specs = (await server.connection.listing(fresh=True)).tools
    except ToolError as error:
        raise YabbyError(config.current.secrets.mask(Notice.of(error))) from None
    chosen = []
    for pattern in map(str.lower, patterns):
        found = [x.name for x in specs if fnmatchcase(x.name.lower(), pattern) or server.named(x.name) == pattern]
        if not found:
            raise UsageError(
                Notice(
                    "{name} has no tool {pattern}, only: {tools}",
                    name=server.name,
                    pattern=repr(pattern),
                    tools=json.dumps([x.name for x in specs]),
                )
            )
        chosen += found  # names are saved, not patterns, so that a tool which the server adds later still asks
    fields = {x.value: [each for each in getattr(server.table, x.value) if each not in chosen] for x in CLASSES}
    if effect in fields:
        fields[effect] += dict.fromkeys(chosen)
    changed = {key: each for key, each in fields.items() if each != getattr(server.table, key)}
    save_table(config.home.config, ("mcp", server.name), changed, config.check)
    store.audit.record(
        "",
        Notice(
            "class {names} of {name} as {effect}", names=Notice.joined(", ", chosen), name=server.name, effect=effect
        ),
    )
    config.refresh()
    report = await _try_server(_named(name, servers), config)
    print_result(as_json, report, _as_text(report))


@command("mcp remove", "rm")
async def remove_server(servers: McpServers, config: ConfigSource, name: ServerName, as_json: Json = False) -> None:
    """Take a server out of the settings, and sign out of it."""
    if (name := name.lower()) not in config.current.settings.mcp:
        raise UsageError(Notice(_NO_SUCH_SERVER, name=repr(name)))
    await servers.temporary_connection(name, config.current).oauth.sign_out()
    remove_table(config.home.config, "mcp", name)
    print_result(
        as_json,
        {"name": name},
        Notice("Removed {name}. Any secrets of its are still in {path}.", name=name, path=config.home.env),
    )


def _named(name: str, servers: McpServers) -> ConfiguredServer:
    if not (server := next((each for each in servers.configured() if each.name == name.lower()), None)):
        raise UsageError(Notice(_NO_SUCH_SERVER, name=repr(name)))
    return server


async def _try_server(server: ConfiguredServer, config: ConfigSource, may_sign_in: bool = False) -> dict[str, Any]:
    """Start the server, and return its JSON fields: what it offers, or why that is not known."""
    try:
        await server.connection.listing(fresh=True)
    except SignInNeeded:
        if not may_sign_in:
            return _report(server, Notice("It needs you to sign in: yabby mcp login {name}", name=server.name))
        try:
            await _sign_in(server)
        except YabbyError as error:
            return _report(server, Notice.of(error))
        return await _try_server(server, config)
    except ToolError as error:
        return _report(server, config.current.secrets.mask(Notice.of(error)))
    return _report(server)


def _report(server: ConfiguredServer, problem: str | None = None) -> dict[str, Any]:
    specs, commands = ((), []) if problem else (server.connection.tools, list(server.commands()))
    tools = [{"name": x.name, "class": server.effect_of(x.name), "description": x.description} for x in specs]
    return {"name": server.name, "ready": not problem, "reason": problem, "tools": tools, "commands": commands}


def _as_text(report: dict[str, Any]) -> str:
    tools = report["tools"]
    about = report["reason"] or Notice.plural("{n} tool", "{n} tools", len(tools))
    heading = translated(Notice("{name}: {about}", name=report["name"], about=about))
    rows = [
        [f"  {one_line(x['name'], 80)}", x["class"] or Notice("asks"), one_line(x["description"], 70)] for x in tools
    ]
    commands = Notice("  Its prompts, as chat commands: {names}", names=" ".join(f"/{x}" for x in report["commands"]))
    return "\n".join(
        [heading, *([table([], rows)] if rows else []), *([translated(commands)] if report["commands"] else [])]
    )
