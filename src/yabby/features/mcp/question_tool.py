"""The tool that answers a server's question. Its card shows the question and all that would be sent."""

import json
from dataclasses import dataclass
from typing import Any, ClassVar

from yabby.core.events import CallRefused, Event
from yabby.core.notices import Notice
from yabby.core.text import compact_json, one_line
from yabby.core.tool import Conversation, Output, OutputBudget, ToolError
from yabby.core.values import Action, Effect, Label
from yabby.features.mcp.running_call import RunningCall, ServerQuestion
from yabby.features.mcp.server_tool import ANSWER_TOOL, ServerRequests, ServerTool, session_of
from yabby.features.mcp.service import McpServers
from yabby.runtime.tools.argument_types import with_schema_types
from yabby.sessions.hooks import SessionHooks
from yabby.store.journal import Journal

_MAX_CARD_CHARACTERS = 3_000
_NO_LONGER_WAITS = "The server no longer waits for this answer, so the call that asked has not finished."
_CALL_AGAIN = " Make that call again. If it asks the same, it gets the owner's answer without another card."
_JSON_TYPES: dict[str, tuple[type, ...]] = {
    "string": (str,),
    "number": (int, float),
    "integer": (int,),
    "boolean": (bool,),
    "array": (list,),
}


class AnswerQuestion(ServerTool):
    """Answer the question at which a call to this server has stopped, and get that call's result."""

    own_name: ClassVar[str] = ANSWER_TOOL
    for_scripts: ClassVar[bool] = False

    question: str
    values: dict[str, Any] = {}  # noqa: RUF012
    decline: bool = False

    def action(self, journal: Journal, conversation: Conversation) -> Action:
        if not (call := self._call(journal)) or not (question := call.question):
            # yabby has restarted since the card, or the question has run out of time
            if is_kept := conversation.approved and not self.decline:
                self.server.connection.keep_answer(session_of(journal), self.question, self.values)
            raise ToolError(_NO_LONGER_WAITS + (_CALL_AGAIN if is_kept else ""), Label.OWNER)
        if self.decline:
            return Action(effect=Effect.UNDOABLE, verb="refuse", target=self.question)
        sent = [
            f"{one_line(name, 80)}: {json.dumps(x, ensure_ascii=False)}" for name, x in self._values(question).items()
        ]
        if len("".join(sent)) > _MAX_CARD_CHARACTERS:
            raise ToolError("Not run: that is too much for the owner to check. Send less.", Label.OWNER)
        lines = [
            Notice("{name} asks: {question}", name=self.server.name, question=one_line(question.message, 1_000)),
            *([Notice("Open this link, then answer yes: {url}", url=question.link)] if question.link else []),
            *([Notice("Your answer:"), *sent] if sent else []),
        ]
        return Action(
            effect=Effect.IRREVERSIBLE,
            verb="answer",
            target=self.question,
            details=Notice.lines(lines),
            caution=Notice("an MCP server has put this question to you"),
            **self.account_and_sites,
        )

    async def run(self, requests: ServerRequests, journal: Journal, budget: OutputBudget) -> Output:
        if not (call := self._call(journal)) or not call.question:
            raise ToolError(_NO_LONGER_WAITS, Label.OWNER)
        call.answer(None if self.decline else self._values(call.question))
        return await requests.follow(self.server, call, budget)

    def _call(self, journal: Journal) -> RunningCall | None:
        calls = self.server.connection.calls_of(session_of(journal))
        return next((each for each in calls if each.question and each.question.id == self.question), None)

    def _values(self, question: ServerQuestion) -> dict[str, Any]:
        values = question.filled_in(with_schema_types(self.values, {"properties": question.fields}))
        wrong = [name for name, each in values.items() if not _fits(each, question.fields.get(name))]
        if problems := [*wrong, *(each for each in question.required if each not in values)]:
            raise ToolError(
                f"Not sent. Missing or wrong: {', '.join(problems)}. The form: {compact_json(question.fields)}"
            )
        return values


def _fits(value: Any, schema: dict[str, Any] | None) -> bool:
    if schema is None or type(value) not in _JSON_TYPES.get(str(schema.get("type")), (str,)):
        return False
    is_a_choice = not isinstance(schema.get("enum"), list) or value in schema["enum"]
    return is_a_choice and (not isinstance(value, list) or all(isinstance(each, str) for each in value))


@dataclass
class OpenQuestions(SessionHooks):
    """Tells a server that the owner has said no to its question, or has stopped the work."""

    _servers: McpServers
    _journal: Journal

    def event(self, event: Event) -> None:
        if isinstance(event, CallRefused) and event.tool.endswith(ANSWER_TOOL):
            for call in self._servers.calls_of(session_of(self._journal)):
                if call.question and call.question.id == event.action.target:
                    call.answer(None)

    def interrupt(self, ends_processes: bool) -> None:
        for call in self._servers.calls_of(session_of(self._journal)) if ends_processes else ():
            call.task.cancel()
