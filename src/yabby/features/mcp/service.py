"""`McpServers`: the MCP servers that the settings give to each agent."""

import asyncio
import os
import re
import shlex
from dataclasses import dataclass
from pathlib import Path

from yabby.config.loader import Config
from yabby.config.schema import McpTable
from yabby.config.source import ConfigSource
from yabby.core.text import matches_any
from yabby.core.values import Effect, ToolSpec
from yabby.features.extensions.source import SERVER_SEPARATOR
from yabby.features.mcp.connections import McpAddress, McpConnection

CLASSES = (Effect.LOOK, Effect.UNDOABLE, Effect.REACH_OUT, Effect.IRREVERSIBLE)
# The variables that a server inherits. The SDK adds a few more, such as the user's name.
_BASIC_VARIABLES = ("path", "home", "lang", "tz")
_PASSED_ON = (*_BASIC_VARIABLES, "*_proxy", "ssl_cert_*", "node_extra_ca_certs", "npm_config_*", "uv_*", "pip_*")


@dataclass(frozen=True)
class ConfiguredServer:
    connection: McpConnection
    table: McpTable

    @property
    def name(self) -> str:
        return self.connection.address.name

    def effect_of(self, tool: str) -> Effect | None:
        """Return the effect that the owner has set for a tool. An exact name wins, and then the most severe effect."""
        patterns = {each: getattr(self.table, each.value) for each in reversed(CLASSES)}
        exact = [effect for effect, names in patterns.items() if tool.lower() in map(str.lower, names)]
        loose = [effect for effect, names in patterns.items() if matches_any(tool.lower(), names)]
        return next(iter(exact or loose), None)

    def name_of(self, listing: ToolSpec) -> str:
        return re.sub(r"[^\w.-]", "_", f"{self.name}{SERVER_SEPARATOR}{listing.name}", flags=re.A).lower()[:200]


def absolute_if_path(word: str) -> str:
    """Make a command's word absolute if it is a path relative to the owner's current folder."""
    return os.path.abspath(word) if ("." in word or "/" in word) and os.path.exists(word) else word


class McpServers:
    def __init__(self, config: ConfigSource) -> None:
        self._config, self._listings = config, Path(os.path.realpath(config.home.index))
        self._by_name: dict[str, McpConnection] = {}
        self._opened: list[McpConnection] = []

    async def close(self) -> None:
        await asyncio.gather(*(each.close() for each in self._opened))

    def follow_settings(self) -> None:
        """End the servers that have been removed, turned off or changed. Each may hold a key, or a folder."""
        config = self._config.current
        for name, connection in list(self._by_name.items()):
            table = config.settings.mcp.get(name)
            if not (table and table.enabled and connection.address == self.address_of(name, config)):
                self._by_name.pop(name).retire()

    def configured(self, agent: str | None = None) -> list[ConfiguredServer]:
        self.follow_settings()
        return [
            ConfiguredServer(self._connection_to(name), table)
            for name, table in self._config.current.settings.mcp.items()
            if table.serves(agent)
        ]

    async def try_server(self, name: str, config: Config) -> list[ToolSpec]:
        """Start a server of settings that need not be in force yet, and return its tools. Raises `ToolError`."""
        connection = self._new_connection(self.address_of(name, config))
        try:
            return await connection.tools(fresh=True)
        finally:
            await connection.close()

    def _new_connection(self, address: McpAddress) -> McpConnection:
        return McpConnection(address, self._listings / f"mcp-{address.name}-{address.fingerprint}.json")

    def _connection_to(self, name: str) -> McpConnection:
        if not (connection := self._by_name.get(name)):
            self._by_name[name] = connection = self._new_connection(self.address_of(name, self._config.current))
            self._opened.append(connection)
        return connection

    def address_of(self, name: str, config: Config) -> McpAddress:
        """Return a server's address. Its folder is not the workspace, where npx would run the agent's files."""
        if (table := config.settings.mcp[name]).url:
            return McpAddress(name, url=table.url, headers=table.headers)
        variables = config.command_environment
        usual = {key: value for key, value in variables.items() if matches_any(key.lower(), _PASSED_ON)}
        command = table.command or ""
        words = [command] if table.args or os.path.exists(os.path.expanduser(command)) else shlex.split(command)
        line = tuple(map(os.path.expanduser, [*words, *table.args]))
        return McpAddress(name, line, str(self._config.home.root / os.path.expanduser(table.cwd)), usual | table.env)
