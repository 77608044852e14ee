"""`yabby tools`: lists an agent's tools, and says why any cannot be used."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from yabby.config.source import ConfigSource
from yabby.core.errors import YabbyError
from yabby.core.notices import Notice
from yabby.core.services import Services
from yabby.core.text import one_line
from yabby.core.tool import Tool
from yabby.features.mcp.service import McpServers
from yabby.features.scripts.source import ScriptSource
from yabby.runtime.tools.catalog import ToolCatalog
from yabby.runtime.tools.toolbox import FindTools
from yabby.shared.agents import Agents
from yabby.shared.workspaces import Workspaces
from yabby.store.store import Store
from yabby.ui.terminal.command import AgentId, Json, command
from yabby.ui.terminal.command_services import CommandServices
from yabby.ui.terminal.output import print_result, table, timestamp, warn


@dataclass
class ToolLister(CommandServices):
    agents: Agents
    _catalog: ToolCatalog
    _servers: McpServers
    _workspaces: Workspaces
    _config: ConfigSource
    _store: Store
    _services: Services

    def tools_of(self, agent: str) -> Iterator[dict[str, Any]]:
        """Yield each tool's JSON fields. No MCP server is started, so one that has never run adds no tools."""
        config, uses = self._config.current, self._store.audit.tool_use_counts(agent)

        def fields(
            name: str, kind: str, about: str, problem: str = "", alias: str = "", path: str = ""
        ) -> dict[str, Any]:
            count, last_used = uses.get(name, (0, None))
            is_allowed = config.agents[agent].allows(name, alias) or name == FindTools.name
            reason = problem or (None if is_allowed else Notice("The settings deny it."))
            tool = {"name": name, "kind": kind, "description": config.secrets.mask(about), "path": path or None}
            usage = {"uses": count, "last_used": timestamp(last_used, config.timezone)}
            return {**tool, "ready": not reason, "reason": reason, **usage}

        (tracker := self._workspaces.tracker(agent)).catch_up(quietly=True)
        for script in ScriptSource(tracker, self._catalog, config).scripts():
            yield fields(script.name, "own", script.file.description, script.file.problem, "exec", script.path)
        built_in: list[type[Tool]] = [*self._catalog.tools, FindTools]
        for tool in built_in:
            yield fields(tool.name, "built in", tool.spec().description, self._setup_problem(tool), tool.policy_alias)
        for server in self._servers.configured(agent):
            yield from (fields(server.named(each.name), "mcp", each.description) for each in server.connection.tools)
            if server.connection.known is None:
                warn(
                    Notice(
                        "The MCP server {name} has not been started yet. `yabby mcp list` shows its tools.",
                        name=server.name,
                    )
                )

    def _setup_problem(self, tool: type[Tool]) -> str:
        try:
            self._services.call(tool.check_setup)
        except YabbyError as error:
            return Notice.of(error)
        return ""


@command("tools list")
def list_tools(lister: ToolLister, as_json: Json = False, agent: AgentId = "main") -> None:
    """List the built-in tools, the agent's own and those of MCP servers, and how often each was used."""
    tools, rows = list(lister.tools_of(lister.agents.named(agent))), []
    for each in tools:
        about = each["reason"] or one_line(each["description"], 70)
        rows.append(
            [
                each["name"],
                Notice.in_context("place", each["kind"]),
                str(each["uses"]),
                (each["last_used"] or "")[:10],
                about,
            ]
        )
    print_result(
        as_json,
        tools,
        table(
            [
                Notice.in_context("column", "name"),
                Notice.in_context("column", "kind"),
                Notice.in_context("column", "uses"),
                Notice.in_context("column", "last"),
                "",
            ],
            rows,
            right=[2],
        ),
    )
