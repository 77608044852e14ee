"""MCP servers. None is started, and their tools stay unclassed, so each call asks."""

import re
from dataclasses import replace
from typing import Any

from yabby.importers.config_draft import ConfigDraft, Secret, table_name, variable_name
from yabby.importers.openclaw.credentials import SecretFinder
from yabby.importers.openclaw.json_node import JsonNode, first
from yabby.importers.openclaw.source_home import OLD_HOME, SourceHome


def import_servers(source: SourceHome, credentials: SecretFinder, draft: ConfigDraft) -> dict[str, list[str]]:
    """Returns the tools that each hides."""
    hidden, report = {}, source.report
    for key, server in source.config["mcp"]["servers"].items():
        name = table_name(key)
        with report.trying(f"The MCP server {key}"):
            fields = _Server(source, credentials, name, server).fields()
            if why := _obstacle(server):
                fields["enabled"] = False
                report.left(
                    f"Turning on the MCP server {name}", why, f"If that is fine, set mcp.{name}.enabled = true."
                )
            report.did("MCP server", name, draft.table(("mcp", name), fields))
            report.notes.append("Each call to an MCP server asks until you class its tool. See `yabby mcp list`.")
        if draft.has(("mcp", name)):
            hidden[name] = [each.lower() for each in server["toolFilter"]["exclude"].texts()]
    return hidden


def _obstacle(server: JsonNode) -> str | None:
    if only := server["toolFilter"]["include"].texts():
        return f"Only {', '.join(only)} could be used, and yabby would offer all its tools, asking before each call"
    if first(server["transport"], server["type"]).text() == "sse":
        return "It uses SSE, and yabby speaks only streamable HTTP, which it may have at another address"
    if server["auth"].text() == "oauth":
        return "It logs in with OAuth, and yabby can only send a token in `headers`"
    return None


class _Server:
    def __init__(self, source: SourceHome, credentials: SecretFinder, name: str, node: JsonNode) -> None:
        self._source, self._credentials, self._name, self._node = source, credentials, name, node

    def fields(self) -> dict[str, Any]:
        node, arguments = self._node, self._node["args"].each()
        seconds = (node["requestTimeoutMs"].number() or 0) / 1000 or node["timeout"].number()
        labels = [_flag(str(y.value), str(x.value)) for x, y in zip([JsonNode(), *arguments], arguments, strict=False)]
        return {
            "command": self._value(node["command"], "command"),
            "args": [self._value(x, f"arg{at}", labels[at - 1]) or "" for at, x in enumerate(arguments, 1)],
            "cwd": self._value(first(node["cwd"], node["workingDirectory"]), "cwd"),
            "url": self._value(node["url"], "url"),
            **{
                part: {key: self._value(x, key, key, doubt=True) or "" for key, x in node[part].items()}
                for part in ("env", "headers")
            },
            "description": node["description"].text(),
            "timeout": seconds,
            "enabled": False if node["enabled"].flag() is False or node["disabled"].flag() else None,
        }

    def _value(self, node: JsonNode, part: str, label: str = "", doubt: bool = False) -> str | Secret | None:
        if not node:
            return None
        # It runs outside the sandbox, so it must not be pointed at the new workspace, where the agent can write.
        if isinstance(node.value, str) and (
            found := re.fullmatch(rf"(--[\w-]+=)?(\S*/{OLD_HOME}(?:/.*)?)", node.value)
        ):
            path = self._source.path(node.expand(found[2]))
            self._source.report.notes.append(f"The MCP server {self._name} still uses {path}. Keep that, or move it.")
            node = replace(node, value=f"{found[1] or ''}{path}")
        return self._credentials.setting(node, variable_name("mcp", self._name, part), label, doubt)


def _flag(argument: str, before: str) -> str:
    """What an argument is the value of, as in `--token X`, `--token=X` or `Authorization: X`."""
    if found := re.match(r"([\w-]+)(?:=|: ?(?!//))", argument):
        return found[1].lstrip("-")
    return before.lstrip("-") if re.fullmatch(r"-[\w-]+", before) and not argument.startswith("-") else ""
