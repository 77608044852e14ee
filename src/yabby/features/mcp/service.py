"""`McpServers`: the MCP servers that the settings give to each agent."""

import os
import shlex
from dataclasses import dataclass

from yabby.config.schema import McpTable
from yabby.config.source import ConfigSource
from yabby.core.text import matches_any
from yabby.core.values import Effect, ToolSpec
from yabby.features.mcp.connections import McpAddress, McpConnection, McpConnections
from yabby.features.mcp.tool import McpTool, ToolClasses, full_name

CLASSES = (Effect.LOOK, Effect.UNDOABLE, Effect.REACH_OUT, Effect.IRREVERSIBLE)
# The SDK adds a few more, such as the user's name.
_PASSED_ON = (
    "path",
    "home",
    "lang",
    "tz",
    "*_proxy",
    "ssl_cert_*",
    "node_extra_ca_certs",
    "npm_config_*",
    "uv_*",
    "pip_*",
)


@dataclass(frozen=True)
class ConfiguredServer:
    connection: McpConnection
    table: McpTable

    @property
    def name(self) -> str:
        return self.connection.route.name

    @property
    def classes(self) -> ToolClasses:
        table = self.table
        return ToolClasses(
            {x: getattr(table, x.value) for x in CLASSES}, [x.lower() for x in table.account], table.timeout
        )

    def name_of(self, listing: ToolSpec) -> str:
        return full_name(self.name, listing.name)

    def tool(self, listing: ToolSpec) -> type[McpTool]:
        return McpTool.of(self.connection, listing, self.classes)


def absolute_if_path(word: str) -> str:
    """A relative path in a command means the folder that the owner is in now."""
    return os.path.abspath(word) if ("." in word or "/" in word) and os.path.exists(word) else word


class McpServers:
    def __init__(self, config: ConfigSource) -> None:
        self._config, self._connections = config, McpConnections(config.home.index)

    async def close(self) -> None:
        await self._connections.close()

    def configured(self, agent: str | None = None) -> list[ConfiguredServer]:
        tables = {
            x: y
            for x, y in self._config.current.settings.mcp.items()
            if y.enabled and (not agent or matches_any(agent, y.agents))
        }
        return [
            ConfiguredServer(self._connections.at(self._route(name, table)), table) for name, table in tables.items()
        ]

    def _route(self, name: str, table: McpTable) -> McpAddress:
        """Its folder is not the workspace: npx and python would run what the agent has put there."""
        if table.url:
            return McpAddress(name, url=table.url, headers=table.headers)
        usual = {
            x: y for x, y in self._config.current.command_environment.items() if matches_any(x.lower(), _PASSED_ON)
        }
        command = table.command or ""
        words = [command] if table.args or os.path.exists(os.path.expanduser(command)) else shlex.split(command)
        line = tuple(map(os.path.expanduser, [*words, *table.args]))
        return McpAddress(name, line, str(self._config.home.root / os.path.expanduser(table.cwd)), usual | table.env)
