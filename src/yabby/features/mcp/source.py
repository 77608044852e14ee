"""`McpSource`: shows the model the tools of its MCP servers, and runs their prompts as commands."""

import asyncio
from functools import partial

from yabby.config.loader import Config
from yabby.core.events import NoteAdded
from yabby.core.messages import UserInput
from yabby.core.skill_file import parse_invocation
from yabby.core.text import compact_json
from yabby.core.tool import Tool
from yabby.core.values import Call, Label
from yabby.features.extensions.source import SERVER_SEPARATOR, ExtensionEntry, ExtensionSource
from yabby.features.mcp.classes import ClassProposals
from yabby.features.mcp.oauth import SignInNeeded
from yabby.features.mcp.prompt_tool import GetPrompt
from yabby.features.mcp.question_tool import AnswerQuestion
from yabby.features.mcp.resource_tool import ReadResource
from yabby.features.mcp.service import ConfiguredServer, McpServers
from yabby.features.mcp.sign_in import SignInLinks
from yabby.features.mcp.tool import McpTool
from yabby.runtime.tools.extensions import SkillInvocation
from yabby.store.journal import Journal


class McpSource(ExtensionSource):
    def __init__(
        self, servers: McpServers, links: SignInLinks, proposals: ClassProposals, config: Config, journal: Journal
    ) -> None:
        self._all, self._links, self._proposals, self._journal = servers, links, proposals, journal
        self._agent = config.agents[journal.agent]

    @property
    def _servers(self) -> list[ConfiguredServer]:
        """The servers as the settings have them now, so that a turn can use one that it has just added."""
        return self._all.configured(self._journal.agent)

    def entries(self) -> list[ExtensionEntry]:
        entries = []
        for server in self._servers:
            table, summary = server.table, partial(self._summary, server)
            line = f"- The tools of {server.name}{f': {table.description}' if table.description else ''}"
            about = " ".join([table.description, *table.account])
            entries.append(ExtensionEntry(server.name, about, line, str, server_summary=summary))
            for name, about in self._tools_of(server).items():
                details, title = partial(_schema, server, name), f"{server.name} {name}"
                entries.append(ExtensionEntry(title, about[:500], line, details, True, server.named(name), summary))
        return entries

    async def prepare_search(self) -> list[ExtensionEntry]:
        await asyncio.gather(*(each.connection.discover_tools() for each in self._servers))
        return []

    async def tool(self, name: str) -> type[Tool] | None:
        wanted = name.casefold()
        for server in self._servers:
            if not wanted.startswith(f"{server.name}{SERVER_SEPARATOR}"):
                continue
            if wanted == server.named(AnswerQuestion.own_name) and wanted not in map(server.named, _names(server)):
                return AnswerQuestion.of(server)
            for fresh in (False, True) if self._agent.allows(wanted) else ():
                try:
                    await server.connection.listing(fresh)
                except SignInNeeded:
                    raise await self._links.error_with_link(server.connection) from None
                for own_name in [*_names(server), *([GetPrompt.own_name] if server.commands() else [])]:
                    if server.named(own_name) == wanted:
                        return _tool(server, own_name)
        return None

    def invocation(self, message: UserInput) -> SkillInvocation | None:
        if message.label is not Label.OWNER or message.task or message.unattended:
            return None
        if not (named := parse_invocation(message.text)) or not (server := self._server_of(named[0])):
            return self._proposal_after_a_sign_in()
        arguments = compact_json({"prompt": named[0], "words": named[1]})
        return SkillInvocation((), call=Call(name=server.named(GetPrompt.own_name), arguments=arguments))

    def _proposal_after_a_sign_in(self) -> SkillInvocation | None:
        names = self._proposals.take_kept(self._journal)
        new = [x for x in (self._servers if names else ()) if x.name in names and not x.has_classes]
        for each in new:
            each.connection.load_listing()
        if not (
            call := self._agent.allows("settings") and self._proposals.as_a_call((x.connection, x.table) for x in new)
        ):
            return None
        # The call holds names that the server has chosen.
        note = NoteAdded(text="yabby first asks the owner which of the server's tools to trust.", label=Label.UNTRUSTED)
        return SkillInvocation((note,), call=call)

    def has_command(self, name: str) -> bool:
        return bool(self._server_of(name))

    def is_invoked_by(self, message: str) -> bool:
        return bool((named := parse_invocation(message)) and self._server_of(named[0]))

    def command_names(self) -> list[str]:
        return [name for server in self._servers for name in server.commands()]

    def _server_of(self, command: str) -> ConfiguredServer | None:
        usable = (each for each in self._servers if self._agent.allows(each.named(GetPrompt.own_name)))
        return next((each for each in usable if each.prompt_called(command)), None)

    def _tools_of(self, server: ConfiguredServer) -> dict[str, str]:
        """Return the description of each tool that the agent may use, by its name without the server's."""
        return {name: about for name, about in _names(server).items() if self._agent.allows(server.named(name))}

    def _summary(self, server: ConfiguredServer) -> str:
        if server.connection.known is None:
            return server.connection.problem
        tools = f"All tools of {server.name}: {', '.join(map(server.named, self._tools_of(server)))}"[:4_000]
        commands = ", ".join(f"/{each}" for each in server.commands())[:1_000]
        return f"{tools}\nIts prompts, which the owner runs as commands: {commands}" if commands else tools


def _names(server: ConfiguredServer) -> dict[str, str]:
    known = server.connection.known
    for_resources = {ReadResource.own_name: ReadResource.__doc__ or ""} if known and known.has_resources else {}
    return for_resources | {each.name: each.description for each in server.connection.tools}


def _tool(server: ConfiguredServer, own_name: str) -> type[Tool]:
    """Return the server's tool of that name, or else yabby's own for its resources or prompts."""
    if spec := next((each for each in server.connection.tools if each.name == own_name), None):
        return McpTool.for_listing(server, spec)
    return ReadResource.of(server) if own_name == ReadResource.own_name else GetPrompt.of(server)


def _schema(server: ConfiguredServer, own_name: str) -> str:
    return compact_json(_tool(server, own_name).spec().model_dump())
