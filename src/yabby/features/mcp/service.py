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
from yabby.core.skill_file import normalize_name
from yabby.core.text import matches_any
from yabby.core.values import Effect
from yabby.features.extensions.source import SERVER_SEPARATOR
from yabby.features.mcp.address import McpAddress, OAuthClient
from yabby.features.mcp.classes import CLASSES, class_in
from yabby.features.mcp.connections import McpConnection
from yabby.features.mcp.listing import McpPrompt
from yabby.features.mcp.running_call import RunningCall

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

    @property
    def has_classes(self) -> bool:
        return any(getattr(self.table, each.value) for each in CLASSES)

    def effect_of(self, tool: str) -> Effect | None:
        return class_in(self.table, tool)

    def named(self, own_name: str) -> str:
        """Return the name by which the agent knows one of the server's tools, or the owner one of its prompts."""
        return re.sub(r"[^\w.-]", "_", f"{self.name}{SERVER_SEPARATOR}{own_name}", flags=re.A).lower()[:200]

    def commands(self) -> dict[str, McpPrompt]:
        return {self.named(each.name): each for each in self.connection.known.prompts} if self.connection.known else {}

    def prompt_called(self, command: str) -> McpPrompt | None:
        wanted = normalize_name(command)
        return next((each for name, each in self.commands().items() if normalize_name(name) == wanted), None)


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

    def calls_of(self, session: str) -> list[RunningCall]:
        return [call for connection in self._opened for call in connection.calls_of(session)]

    def temporary_connection(self, name: str, config: Config) -> McpConnection:
        """Return a connection for settings that need not be in force yet. Its server ends after each use."""
        self._opened.append(connection := self._new_connection(self.address_of(name, config)))
        connection.retire()
        return connection

    def _new_connection(self, address: McpAddress) -> McpConnection:
        listing = self._listings / f"mcp-{address.name}-{address.fingerprint}.json"
        return McpConnection(address, listing, self._config.home.sign_ins)

    def _connection_to(self, name: str) -> McpConnection:
        if not (connection := self._by_name.get(name)):
            self._by_name[name] = connection = self._new_connection(self.address_of(name, self._config.current))
            self._opened.append(connection)
        return connection

    def address_of(self, name: str, config: Config) -> McpAddress:
        """Return a server's address. Its folder is not the workspace, where npx would run the agent's files."""
        if (table := config.settings.mcp[name]).url:
            client = OAuthClient(table.oauth_client_id or "", table.oauth_client_secret or "", table.oauth_issuer or "")
            return McpAddress(name, url=table.url, headers=table.headers, oauth_client=client)
        variables = config.command_environment
        usual = {key: value for key, value in variables.items() if matches_any(key.lower(), _PASSED_ON)}
        command = table.command or ""
        words = [command] if table.args or os.path.exists(os.path.expanduser(command)) else shlex.split(command)
        line = tuple(map(os.path.expanduser, [*words, *table.args]))
        return McpAddress(name, line, str(self._config.home.root / os.path.expanduser(table.cwd)), usual | table.env)
