"""Imports MCP servers. None is started, and their tools stay unclassed, so each call asks."""

import re
from dataclasses import replace
from itertools import pairwise
from typing import Any

from yabby.core.notices import Notice
from yabby.importers.config_draft import ConfigDraft, Secret, table_name, variable_name
from yabby.importers.openclaw.credentials import SecretFinder
from yabby.importers.openclaw.json_node import JsonNode, first
from yabby.importers.openclaw.source_home import OLD_HOME, SourceHome


def import_servers(source: SourceHome, credentials: SecretFinder, draft: ConfigDraft) -> dict[str, list[str]]:
    """Import every server, and return the tools that each one hides."""
    hidden, report = {}, source.report
    for key, server in source.config["mcp"]["servers"].items():
        name = table_name(key)
        with report.catching(Notice("The MCP server {key}", key=key)):
            fields = _fields(source, credentials, name, server)
            if why := _reason_to_disable(server):
                fields["enabled"] = False
                advice = Notice("If that is fine, set mcp.{name}.enabled = true.", name=name)
                report.skip(Notice("Turning on the MCP server {name}", name=name), why, advice)
            report.add("MCP server", name, draft.table(("mcp", name), fields))
            report.notes.append(
                Notice("Each call to an MCP server asks until you class its tool. See `yabby mcp list`.")
            )
        if draft.has(("mcp", name)):
            hidden[name] = [each.lower() for each in server["toolFilter"]["exclude"].texts()]
    return hidden


def _reason_to_disable(server: JsonNode) -> str | None:
    if only := server["toolFilter"]["include"].texts():
        return Notice(
            "Only {names} could be used, and yabby would offer all its tools, asking before each call",
            names=Notice.joined(", ", only),
        )
    for name in ("transport", "type", "auth"):  # yabby finds out by itself whether it has to use SSE, or sign in
        server[name].mark_read()
    return None


def _fields(source: SourceHome, credentials: SecretFinder, name: str, server: JsonNode) -> dict[str, Any]:
    def value(node: JsonNode, part: str, label: str = "", assume_secret: bool = False) -> str | Secret | None:
        if not node:
            return None
        # A server runs outside the sandbox, so it must not use the new workspace, where the agent can write.
        found = isinstance(node.value, str) and re.fullmatch(rf"(--[\w-]+=)?(\S*/{OLD_HOME}(?:/.*)?)", node.value)
        if found:
            path = source.path(node.expand(found[2]))
            source.report.notes.append(
                Notice("The MCP server {name} still uses {path}. Keep that, or move it.", name=name, path=path)
            )
            node = replace(node, value=f"{found[1] or ''}{path}")
        return credentials.setting(node, variable_name("mcp", name, part), label, assume_secret)

    arguments = server["args"].each()
    seconds = (server["requestTimeoutMs"].number() or 0) / 1000 or server["timeout"].number()
    labels = [_flag(str(each.value), str(before.value)) for before, each in pairwise([JsonNode(), *arguments])]
    return {
        "command": value(server["command"], "command"),
        "args": [value(x, f"arg{at}", labels[at - 1]) or "" for at, x in enumerate(arguments, 1)],
        "cwd": value(first(server["cwd"], server["workingDirectory"]), "cwd"),
        "url": value(server["url"], "url"),
        "env": {key: value(x, key, key, assume_secret=True) or "" for key, x in server["env"].items()},
        "headers": {key: value(x, key, key, assume_secret=True) or "" for key, x in server["headers"].items()},
        "description": server["description"].text(),
        "timeout": seconds,
        "enabled": False if server["enabled"].flag() is False or server["disabled"].flag() else None,
    }


def _flag(argument: str, before: str) -> str:
    """Return the option that an argument is the value of, as in `--token X`, `--token=X` or `Authorization: X`."""
    if found := re.match(r"([\w-]+)(?:=|: ?(?!//))", argument):
        return found[1].lstrip("-")
    return before.lstrip("-") if re.fullmatch(r"-[\w-]+", before) and not argument.startswith("-") else ""
