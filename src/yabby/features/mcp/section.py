"""`McpSettings`: takes `mcpServers` JSON for the `settings` tool, and starts a server before it is saved."""

import os
from dataclasses import dataclass, field
from difflib import get_close_matches
from pathlib import Path

from yabby.config.home import Home
from yabby.config.schema import McpTable
from yabby.config.sections import SettingEdits, SettingsDraft, SettingsSection
from yabby.config.setting_keys import KeyPath
from yabby.core.errors import YabbyError
from yabby.core.notices import Notice
from yabby.core.text import matches_any
from yabby.core.tool import ToolError
from yabby.core.values import Call
from yabby.features.extensions.source import SERVER_SEPARATOR
from yabby.features.mcp.classes import CLASSES, ClassProposals
from yabby.features.mcp.connections import McpConnection
from yabby.features.mcp.oauth import SignInNeeded
from yabby.features.mcp.prompt_tool import GetPrompt
from yabby.features.mcp.resource_tool import ReadResource
from yabby.features.mcp.server_list import is_wrapped, parse_server_list, servers_in
from yabby.features.mcp.service import ConfiguredServer, McpServers
from yabby.features.mcp.sign_in import SignInLinks
from yabby.workspace.folder_set import FolderSet


@dataclass
class McpSettings(SettingsSection):
    _servers: McpServers
    _proposals: ClassProposals
    _links: SignInLinks
    _home: Home
    _tried: dict[str, McpConnection] = field(default_factory=dict, init=False)

    def rewrite(self, path: KeyPath, value: object) -> tuple[KeyPath, object]:
        is_for_servers = len(path) in (1, 2) and path[0].lower() in ("mcp", "mcpservers")
        if not (is_for_servers or (not path and is_wrapped(value) and len(_keys_of(value)) == 1)):
            return path, value
        if isinstance(value, str) and path[1:] and value.lower().startswith(("http://", "https://")):
            value = {"url": value}
        value = parse_server_list(value) if isinstance(value, str) else value
        tables = [value] if path[1:] else list(value.values()) if isinstance(value, dict) else [value]
        if not is_wrapped(value) and all(
            isinstance(x, dict) and x.keys() <= McpTable.model_fields.keys() for x in tables
        ):
            return ("mcp", *path[1:]), value
        return ("mcp",), servers_in(value, "".join(path[1:]))

    def complete(self, edits: SettingEdits) -> None:
        """A class lists a tool's own name, and the model knows the tool with its server's name in front."""
        for path, names in edits.items():
            if path[0] == "mcp" and path[2:] and path[2] in CLASSES and isinstance(names, list):
                edits[path] = [*dict.fromkeys(str(x).removeprefix(f"{path[1]}{SERVER_SEPARATOR}") for x in names)]

    async def check(self, draft: SettingsDraft) -> list[Notice]:
        for server in self._servers.configured():
            if table := draft.after.settings.mcp.get(server.name):
                _require_known_tools(server, table)
        return self._writable_programs(draft)

    def _writable_programs(self, draft: SettingsDraft) -> list[Notice]:
        """Warn if the agent can write what the server would run, since it would then have the owner's rights."""
        config, home = draft.after, self._home
        lent = map(home.real_path, config.lent)
        writable = FolderSet([*config.real_workspaces, *lent, home.command_homes, home.commands])
        warnings = []
        for name in self._to_try(draft):
            address = self._servers.address_of(name, config)
            words = [each.rpartition("=")[2] for each in (*address.command, *address.environment.values())]
            files = [x for each in words if os.path.isfile(x := Path(os.path.realpath(Path(address.folder, each))))]
            folder = [Path(os.path.realpath(address.folder))] if address.command else []
            if path := next(
                (each for each in (*folder, *files) if writable.overlaps(each) and each != home.root), None
            ):
                warnings.append(Notice("the agent can change {path}, and so what that program does", path=path))
        return warnings

    async def try_out(self, draft: SettingsDraft) -> list[Notice]:
        lines = []
        for name in self._to_try(draft):
            self._tried[name] = connection = self._servers.temporary_connection(name, draft.after)
            try:
                count = len((await connection.listing(fresh=True)).tools)
                lines.append(Notice.plural("✓ {name} has {n} tool.", "✓ {name} has {n} tools.", count, name=name))
            except SignInNeeded:
                lines.append(await self._links.notice_with_link(connection))
            except ToolError as error:
                raise YabbyError(Notice.of(error)) from None
            finally:
                await connection.close()
        for name in draft.before.settings.mcp.keys() - draft.after.settings.mcp.keys():
            await self._servers.temporary_connection(name, draft.before).oauth.sign_out()
        return lines

    def next_call(self, draft: SettingsDraft) -> Call | None:
        """Propose classes for the new servers' tools, all on one card."""
        new = [
            name for name in self._tried if name in draft.after.settings.mcp.keys() - draft.before.settings.mcp.keys()
        ]
        for name in new:
            self._proposals.forget(name)
        return self._proposals.as_a_call([(self._tried[name], draft.after.settings.mcp[name]) for name in new])

    def after_saving(self, draft: SettingsDraft) -> str:
        if not (new := sorted(draft.after.settings.mcp.keys() - draft.before.settings.mcp.keys())):
            return ""
        return (
            f"find_tools with {' or '.join(new)} shows the new tools. Each call to one asks the owner, until its "
            f"name is in a list such as mcp.{new[0]}.look, for those that only read."
        )

    def _to_try(self, draft: SettingsDraft) -> list[str]:
        """Return the servers that are new, turned on, or reached in another way."""
        before, after = (
            {name: self._servers.address_of(name, config) for name, x in config.settings.mcp.items() if x.enabled}
            for config in (draft.before, draft.after)
        )
        return [name for name, address in after.items() if address != before.get(name)]


def _require_known_tools(server: ConfiguredServer, table: McpTable) -> None:
    """Refuse to class a tool that the server did not have when it last ran."""
    known = [each.name.lower() for each in server.connection.tools]
    known += [ReadResource.own_name, GetPrompt.own_name] if known else []
    added = [x for each in CLASSES for x in getattr(table, each.value) if x not in getattr(server.table, each.value)]
    for pattern in (x for x in added if known and not any(matches_any(each, [x]) for each in known)):
        near = Notice.joined(", ", get_close_matches(pattern.lower(), known, 3, 0))
        template = "{name} has no tool {pattern}. The nearest are {names}."
        raise YabbyError(Notice(template, name=server.name, pattern=repr(pattern), names=near))


def _keys_of(value: object) -> list[str]:
    return list(value) if isinstance(value, dict) else []
