"""`ServerTool`: the base of every tool that makes a request to an MCP server."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, ClassVar, Self, cast
from urllib.parse import urlsplit

from yabby.core.notices import Notice
from yabby.core.secrets import Secrets
from yabby.core.text import compact_json, one_line
from yabby.core.tool import Output, OutputBudget, Tool
from yabby.core.values import Call
from yabby.features.mcp.oauth import SignInNeeded
from yabby.features.mcp.results import ResultReader
from yabby.features.mcp.running_call import RunningCall, ServerQuestion
from yabby.features.mcp.service import ConfiguredServer
from yabby.features.mcp.sign_in import SignInLinks
from yabby.runtime.changes.tracker import ChangeTracker
from yabby.store.journal import Journal

if TYPE_CHECKING:
    from mcp import Client

ANSWER_TOOL = "answer_question"

_ASKS = "The server has stopped to ask the owner: {message}\nThe form's fields: {fields}\n"
_FILL_IT_IN = (
    "The owner has been shown the question. Take the values from what they have said, or ask them. Then call {tool} "
    'with {{"question": "{id}", "values": {{...}}}}, or with "decline": true. Never make a value up.'
)


def session_of(journal: Journal) -> str:
    """Return the name under which a connection keeps this session's running calls and answers."""
    return f"{journal.agent} {journal.key}"


@dataclass
class ServerRequests:
    """Makes one turn's requests, and deals with whatever a server wants from the owner first."""

    _tracker: ChangeTracker
    _secrets: Secrets
    _journal: Journal
    _links: SignInLinks

    async def make(
        self,
        server: ConfiguredServer,
        description: str,
        request: Callable[["Client", RunningCall], Awaitable[Any]],
        budget: OutputBudget,
    ) -> Output:
        call = server.connection.begin(session_of(self._journal), description, server.table.timeout, request)
        return await self.follow(server, call, budget)

    async def follow(self, server: ConfiguredServer, call: RunningCall, budget: OutputBudget) -> Output:
        try:
            result = await call.outcome()
        except SignInNeeded:
            raise await self._links.error_with_link(server.connection) from None
        reader = ResultReader(self._tracker, self._journal, self._secrets, budget)
        try:
            return await self._read(server, result, reader)
        finally:
            server.connection.offered_resources.update(reader.linked)

    async def _read(self, server: ConfiguredServer, result: Any, reader: ResultReader) -> Output:
        from mcp.types import CallToolResult, GetPromptResult, ReadResourceResult

        match result:
            case ServerQuestion():
                return _question(server, result, reader)
            case CallToolResult():
                return await reader.tool_result(result)
            case ReadResourceResult():
                return await reader.contents(result.contents)
            case GetPromptResult():
                heading = "This is the server's prompt. If the owner has run it as a command, they want it carried out."
                return await reader.contents((each.content for each in result.messages), heading)
        return reader.output(result)


def _question(server: ConfiguredServer, question: ServerQuestion, reader: ResultReader) -> Output:
    """A question that a yes can answer gets its card at once. Otherwise the model first gathers the values."""
    asks, tool = _ASKS.format(message=question.message, fields=compact_json(question.fields)), server.named(ANSWER_TOOL)
    filled = question.filled_in({})
    if set(question.required) <= filled.keys() and (filled or not question.fields):
        call = Call(name=tool, arguments=compact_json({"question": question.id}))
        return replace(reader.output([asks]), next_call=call)
    wanted = [one_line(str(question.fields[x].get("title") or x), 60) for x in question.required or question.fields]
    template = "The MCP server {name} asks: “{question}” It wants: {fields}. Nothing is sent to it without a card."
    notice = Notice(template, name=server.name, question=one_line(question.message, 600), fields=", ".join(wanted[:20]))
    return replace(reader.output([_FILL_IT_IN.format(tool=tool, id=question.id), asks]), notice=notice)


class ServerTool(Tool):
    is_foreign: ClassVar[bool] = True
    server: ClassVar[ConfiguredServer]
    own_name: ClassVar[str]
    """Its name without the server's."""

    @classmethod
    def of(cls, server: ConfiguredServer, own_name: str = "") -> type[Self]:
        class One(cls):  # type: ignore[valid-type, misc]
            __doc__ = cls.__doc__

        One.server, One.own_name = server, own_name or cls.own_name
        One.name = server.named(One.own_name)
        return cast(type[Self], One)

    @property
    def account_and_sites(self) -> dict[str, Any]:
        """The fields of an action that say where it goes."""
        address = self.server.connection.address
        sites = (urlsplit(address.url).netloc.rpartition("@")[2],) if address.url else ()
        return {"account": f"mcp:{address.name}", "sites": sites}
