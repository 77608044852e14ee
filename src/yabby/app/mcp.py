"""From the settings to the MCP servers that an agent has."""

import os
import shlex
from dataclasses import dataclass
from typing import TYPE_CHECKING

from yabby.app import wiring
from yabby.app.settings import McpTable
from yabby.core.values import Effect, ToolSpec
from yabby.tools.mcp_servers import Route, Server
from yabby.tools.mcp_tool import Classing, McpTool, full_name

if TYPE_CHECKING:
    from yabby.app.app import App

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
class Link:
    server: Server
    table: McpTable

    @property
    def name(self) -> str:
        return self.server.route.name

    @property
    def classing(self) -> Classing:
        table = self.table
        return Classing(
            {x: getattr(table, x.value) for x in CLASSES}, [x.lower() for x in table.account], table.timeout
        )

    def name_of(self, listing: ToolSpec) -> str:
        return full_name(self.name, listing.name)

    def tool(self, listing: ToolSpec) -> type[McpTool]:
        return McpTool.of(self.server, listing, self.classing)


def links(app: "App", agent: str | None = None) -> list[Link]:
    tables = {
        x: y for x, y in app.config.settings.mcp.items() if y.enabled and (not agent or wiring.matches(agent, y.agents))
    }
    return [Link(app.mcp.at(_route(app, name, table)), table) for name, table in tables.items()]


def from_anywhere(word: str) -> str:
    """A relative path in a command means the folder that the owner is in now."""
    return os.path.abspath(word) if ("." in word or "/" in word) and os.path.exists(word) else word


def _route(app: "App", name: str, table: McpTable) -> Route:
    """Its folder is not the workspace: npx and python would run what the agent has put there."""
    if table.url:
        return Route(name, url=table.url, headers=table.headers)
    usual = {x: y for x, y in app.config.command_environment.items() if wiring.matches(x.lower(), _PASSED_ON)}
    command = table.command or ""
    words = [command] if table.args or os.path.exists(os.path.expanduser(command)) else shlex.split(command)
    line = tuple(map(os.path.expanduser, [*words, *table.args]))
    return Route(name, line, str(app.home.root / os.path.expanduser(table.cwd)), usual | table.env)
