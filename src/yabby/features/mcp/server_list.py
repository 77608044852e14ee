"""Reads the `mcpServers` JSON that servers' pages offer for other programs, as tables of yabby's own settings."""

import re
from typing import Any

import json5

from yabby.config.schema import McpTable, is_secret_name
from yabby.config.toml_file import variables_in
from yabby.core.errors import UsageError
from yabby.core.language.keys.forms import keys_in
from yabby.core.language.keys.randomness import is_placeholder
from yabby.core.notices import Notice

MAX_CHARACTERS = 100_000

_WRAPPERS = ("mcpservers", "servers", "mcp", "context_servers")
_OTHER_NAMES = {"serverUrl": "url", "httpUrl": "url", "baseUrl": "url", "environment": "env", "envs": "env"}
_KEPT = McpTable.model_fields.keys() - {"timeout"}
"""`timeout` is in milliseconds for some programs. Their lists of tools to approve unasked are left out too."""


def parse_server_list(text: str) -> Any:
    """Parse JSON as it is pasted: with comments, in a code fence, with curly quotes, or without its outer braces."""
    if len(text) > MAX_CHARACTERS:
        raise UsageError(Notice("A list of servers may have {limit} characters.", limit=f"{MAX_CHARACTERS:,}"))
    text = re.sub(r"^```\w*|```$", "", text.strip().lstrip("\ufeff")).strip()
    text = text if '"' in text else re.sub("[“”]", '"', text)
    try:
        return json5.loads(f"{{{text}\n}}" if text.startswith('"') else text)
    except (ValueError, RecursionError) as error:
        raise UsageError(Notice("That is not valid JSON: {why}", why=error)) from None


def is_wrapped(value: object) -> bool:
    return isinstance(value, dict) and any(key.lower() in _WRAPPERS and _holds_tables(x) for key, x in value.items())


def servers_in(value: object, name: str = "") -> dict[str, dict[str, Any]]:
    """Return each server's table by its name. `name` is given to a lone server."""
    while isinstance(value, dict) and is_wrapped(value):
        value = next(each for key, each in value.items() if key.lower() in _WRAPPERS and _holds_tables(each))
    if isinstance(value, dict) and name and any(each in value for each in ("command", "url", *_OTHER_NAMES)):
        value = {name: value}
    if not (isinstance(value, dict) and _holds_tables(value)):
        example = '{"mcpServers": {"time": {"command": "uvx", "args": ["mcp-server-time"]}}}'
        raise UsageError(Notice("That names no server. It should look like {example}", example=example))
    tables = {_table_name(name if name and len(value) == 1 else key): _table(key, each) for key, each in value.items()}
    if len(tables) < len(value):
        raise UsageError(Notice("Two of those servers would get the same name. Rename one."))
    return tables


def without_secrets(name: str, table: dict[str, Any], secrets: dict[str, str]) -> dict[str, Any]:
    """Return a server's table for config.toml. Each key in it is put in `secrets`, and its variable takes its place."""

    def variable_for(label: str, value: str) -> str:
        secrets[variable := re.sub(r"\W", "_", f"MCP_{name}_{label}".upper(), flags=re.A)] = value
        return f"${{{variable}}}"

    def pair(key: str, value: Any) -> Any:
        if not (isinstance(value, str) and is_secret_name(key)) or variables_in(value):
            return word(value)
        scheme = "Bearer " if value.startswith("Bearer ") else ""
        if is_placeholder(value.removeprefix(scheme)):
            raise UsageError(
                Notice("{key} still has the example's {value}. Put your own key there.", key=key, value=value)
            )
        return scheme + variable_for(key, value.removeprefix(scheme))

    def word(value: Any) -> Any:
        for key in keys_in(value) if isinstance(value, str) else ():
            value = value.replace(key.value, variable_for(f"{len(secrets) + 1}_{key.kind}", key.value))
        return value

    def field(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: pair(key, each) for key, each in value.items()}
        return list(map(word, value)) if isinstance(value, list) else value

    return {key: word(each) if key == "url" else field(each) for key, each in table.items()}


def _holds_tables(value: object) -> bool:
    return isinstance(value, dict) and bool(value) and all(isinstance(each, dict) and each for each in value.values())


def _table_name(name: str) -> str:
    return re.sub(r"[^\w-]+|_{2,}", "-", name.lower()).strip("-_")[:64] or "server"


def _table(name: str, server: dict[str, Any]) -> dict[str, Any]:
    renamed = {_OTHER_NAMES.get(key, key): _with_own_variables(each) for key, each in server.items()}
    table = {key: each for key, each in renamed.items() if key in _KEPT and each not in (None, "", [], {})}
    if isinstance(line := table.get("command"), list):
        table["command"], *table["args"] = line
    if server.get("disabled") is True:
        table["enabled"] = False
    return table


def _with_own_variables(value: Any) -> Any:
    """Spell ${env:NAME}, which editors use, as ${NAME}."""
    if isinstance(value, dict):
        return {key: _with_own_variables(each) for key, each in value.items() if each is not None}
    if isinstance(value, list):
        return [_with_own_variables(each) for each in value if each is not None]
    return re.sub(r"\$\{env:(\w+)\}", r"${\1}", value) if isinstance(value, str) else value
