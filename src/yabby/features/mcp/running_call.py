"""`RunningCall`: one request to a server, which may report progress, and may stop to ask the owner a question."""

import asyncio
import json
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from yabby.core.changes import digest
from yabby.core.text import fix_surrogates

if TYPE_CHECKING:
    from mcp.types import ElicitRequestParams, ElicitResult

LONGEST_SECONDS = 3600.0
"""The time beyond which progress no longer extends a call, unless the server's `timeout` is longer."""
ANSWER_SECONDS = 1800.0


@dataclass(frozen=True)
class ServerQuestion:
    """An elicitation: a form to fill in, or a link to open."""

    id: str
    """The same whenever the same request leads to the same question."""
    message: str
    fields: dict[str, dict[str, Any]]
    required: tuple[str, ...]
    link: str

    @classmethod
    def of(cls, request: str, asked: "ElicitRequestParams") -> "ServerQuestion":
        given = json.loads(fix_surrogates(json.dumps(asked.model_dump(), ensure_ascii=False)))
        schema, link = given.get("requested_schema") or {}, given.get("url") or ""
        fields = {name: each for name, each in (schema.get("properties") or {}).items() if isinstance(each, dict)}
        key = digest(json.dumps([request, given["message"], schema, link], sort_keys=True).encode())[:12]
        return cls(key, given["message"], fields, tuple(x for x in schema.get("required") or () if x in fields), link)

    def filled_in(self, values: dict[str, Any]) -> dict[str, Any]:
        """Add the form's defaults to `values`. If it only wants a yes or a no, the card's answer is that."""
        defaults = {name: each["default"] for name, each in self.fields.items() if "default" in each}
        if len(self.fields) == 1 and (name := next(iter(self.fields))) and self.fields[name].get("type") == "boolean":
            defaults = {name: True}
        return defaults | values


class RunningCall:
    def __init__(self, description: str, seconds: float) -> None:
        """`description` tells this request from others. `seconds` is how long the server may be silent."""
        self.description, self.seconds = description, seconds
        self.question: ServerQuestion | None = None
        self._loop = asyncio.get_running_loop()
        self._latest = self._loop.time() + max(seconds, LONGEST_SECONDS)
        self._timeout: asyncio.Timeout | None = None
        self._asked, self._one_question = asyncio.Event(), asyncio.Lock()
        self._answer: asyncio.Future[ElicitResult] = self._loop.create_future()
        self.task: asyncio.Task[Any]

    async def within_its_time(self, request: Callable[["RunningCall"], Awaitable[Any]]) -> Any:
        try:
            async with asyncio.timeout(self.seconds) as self._timeout:
                return await request(self)
        finally:
            self._timeout = None

    async def on_progress(self, *_: Any, **__: Any) -> None:
        if not self.question:
            self._allow(min(self.seconds, self._latest - self._loop.time()))

    def _allow(self, seconds: float | None) -> None:
        if self._timeout and not self._timeout.expired():
            self._timeout.reschedule(None if seconds is None else self._loop.time() + seconds)

    async def ask(self, question: ServerQuestion) -> "ElicitResult":
        """Wait for the owner's answer. That time is not the server's, so the call cannot time out meanwhile."""
        from mcp.types import ElicitResult

        async with self._one_question:
            self.question, self._answer = question, self._loop.create_future()
            self._allow(None)
            self._asked.set()
            try:
                async with asyncio.timeout(ANSWER_SECONDS):
                    return await self._answer
            except TimeoutError:
                return ElicitResult(action="cancel")
            finally:
                self._forget_the_question()
                self._allow(self.seconds)

    def answer(self, values: dict[str, Any] | None) -> None:
        """Answer the open question with these values. None declines it."""
        if self.question and not self._answer.done():
            self._answer.set_result(answer_of(self.question, values))
            self._forget_the_question()

    def _forget_the_question(self) -> None:
        self.question = None
        self._asked.clear()

    async def outcome(self) -> Any:
        """Return the request's result, or the `ServerQuestion` at which it has stopped. A stop cancels the request."""
        asked = asyncio.create_task(self._asked.wait())
        try:
            await asyncio.wait([self.task, asked], return_when=asyncio.FIRST_COMPLETED)
        except asyncio.CancelledError:
            self.task.cancel()
            raise
        finally:
            asked.cancel()
        return self.question if self.question and not self.task.done() else await self.task


def answer_of(question: ServerQuestion, values: dict[str, Any] | None) -> "ElicitResult":
    from mcp.types import ElicitResult

    if values is None:
        return ElicitResult(action="decline")
    return ElicitResult(action="accept", content=None if question.link else values)
