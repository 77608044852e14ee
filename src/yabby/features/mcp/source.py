"""`McpSource`: shows the model the tools of its MCP servers."""

import asyncio
from functools import partial

from yabby.config.loader import Config
from yabby.core.text import compact_json
from yabby.core.tool import Tool
from yabby.core.values import ToolSpec
from yabby.features.extensions.source import SERVER_SEPARATOR, ExtensionEntry, ExtensionSource
from yabby.features.mcp.service import ConfiguredServer, McpServers
from yabby.features.mcp.tool import McpTool
from yabby.store.journal import Journal


class McpSource(ExtensionSource):
    def __init__(self, servers: McpServers, config: Config, journal: Journal) -> None:
        self._all, self._agent_name, self._agent = servers, journal.agent, config.agents[journal.agent]

    @property
    def _servers(self) -> list[ConfiguredServer]:
        """The servers as the settings have them now, so that a turn can use one that it has just added."""
        return self._all.configured(self._agent_name)

    def entries(self) -> list[ExtensionEntry]:
        entries = []
        for server in self._servers:
            table, summary = server.table, partial(self._summary, server)
            line = f"- The tools of {server.name}{f': {table.description}' if table.description else ''}"
            about = " ".join([table.description, *table.account])
            entries.append(ExtensionEntry(server.name, about, line, str, server_summary=summary))
            for tool in self._tools_of(server):
                name, details = f"{server.name} {tool.name}", partial(_schema, server, tool)
                about = tool.description[:500]
                entries.append(ExtensionEntry(name, about, line, details, True, server.name_of(tool), summary))
        return entries

    async def prepare_search(self) -> list[ExtensionEntry]:
        await asyncio.gather(*(each.connection.discover_tools() for each in self._servers))
        return []

    async def tool(self, name: str) -> type[Tool] | None:
        wanted = name.casefold()
        for server in self._servers:
            if wanted.startswith(f"{server.name}{SERVER_SEPARATOR}") and self._agent.allows(wanted):
                for fresh in (False, True):
                    for spec in await server.connection.tools(fresh):
                        if server.name_of(spec) == wanted:
                            return McpTool.of(server, spec)
        return None

    def _tools_of(self, server: ConfiguredServer) -> list[ToolSpec]:
        return [each for each in server.connection.known or () if self._agent.allows(server.name_of(each))]

    def _summary(self, server: ConfiguredServer) -> str:
        if server.connection.known is None:
            return server.connection.problem
        return f"All tools of {server.name}: {', '.join(map(server.name_of, self._tools_of(server)))}"[:4_000]


def _schema(server: ConfiguredServer, tool: ToolSpec) -> str:
    return compact_json(McpTool.of(server, tool).spec().model_dump())
