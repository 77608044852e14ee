"""Connections to MCP servers. Each starts when it is first needed, again if it has died, and ends when it is idle."""

import asyncio
import importlib
import tempfile
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import TYPE_CHECKING, Any

from yabby.core.notices import Notice
from yabby.core.text import one_line
from yabby.core.tool import ToolError
from yabby.core.values import ToolSpec
from yabby.features.mcp.address import McpAddress
from yabby.features.mcp.listing import McpListing, fetch_listing
from yabby.features.mcp.oauth import McpOAuth, SignInNeeded
from yabby.features.mcp.running_call import RunningCall, ServerQuestion, answer_of
from yabby.features.mcp.transports import open_client
from yabby.workspace.disk import replace_file

if TYPE_CHECKING:
    from mcp import Client
    from mcp.types import ElicitRequestParams, ElicitResult, ErrorData

START_SECONDS = 120
"""The time that a server has to start. The first start through npx or uvx downloads it."""
ALIVE_CHECK_SECONDS = 10
SEARCH_SECONDS, RETRY_SECONDS = 20, 300
IDLE_SECONDS = 600
KEPT_ANSWER_SECONDS = 600

_current_call: ContextVar[RunningCall | None] = ContextVar("current_call", default=None)


class McpConnection:
    def __init__(self, address: McpAddress, listing_file: Path, sign_ins: Path) -> None:
        """`listing_file` keeps what the server offers between processes, so that a search need not start the server."""
        self.address, self._listing_file, self.oauth = address, listing_file, McpOAuth(address, sign_ins)
        self.offered_resources: set[str] = set()
        """The resources that the server itself has named."""
        self._calls: dict[RunningCall, str] = {}
        """The session of each request that is under way."""
        self._kept_answers: dict[tuple[str, str], tuple[float, dict[str, Any]]] = {}
        self._client: Client | None = None
        self._holder: asyncio.Task[None] | None = None
        self._disconnect, self._starting = asyncio.Event(), asyncio.Lock()
        self._users = 0
        self._is_retired = False
        self._idle: asyncio.TimerHandle | None = None
        self._discovery: asyncio.Task[None] | None = None
        self._discovery_began = 0.0
        self.problem = ""
        """The reason why the server's tools are not `known`."""
        self.known: McpListing | None = None
        self.load_listing()

    def load_listing(self) -> None:
        """Read the listing from its file, which another connection may have written after a sign-in."""
        with suppress(OSError, ValueError):
            self.known = McpListing.model_validate_json(self._listing_file.read_bytes())

    @property
    def tools(self) -> tuple[ToolSpec, ...]:
        return self.known.tools if self.known else ()

    async def close(self) -> None:
        for task in filter(None, [self._discovery, *(each.task for each in self._calls)]):
            task.cancel()
        await self._end()

    def retire(self) -> None:
        """End the server as soon as no call uses it, since the settings no longer have it."""
        self._is_retired = True
        if self._discovery:
            self._discovery.cancel()
        if not self._users:
            self._disconnect_idle()

    async def _end(self) -> None:
        holder, self._holder, self._client = self._holder, None, None
        if holder:
            if not holder.cancelling():  # a second time would cut short the SDK's killing of the process
                holder.cancel()
            await asyncio.wait([holder])

    async def discover_tools(self) -> None:
        """Start the server if its tools are unknown. A slow or broken one holds up a search only once in a while."""
        if self.known is None:
            self.load_listing()
        if self.known is not None:
            return
        now = asyncio.get_running_loop().time()
        if not self._discovery or (self._discovery.done() and now > self._discovery_began + RETRY_SECONDS):
            self._discovery, self._discovery_began = asyncio.create_task(self._discover()), now
        await asyncio.wait([self._discovery], timeout=max(0, self._discovery_began + SEARCH_SECONDS - now))

    async def _discover(self) -> None:
        self.problem = Notice("The MCP server {name} is still starting.", name=self.address.name)
        try:
            await self.listing()
        except ToolError as error:
            self.problem = Notice.of(error)

    async def listing(self, fresh: bool = False) -> McpListing:
        if fresh or self.known is None:
            async with self._connected():
                pass
        assert self.known
        return self.known

    def begin(
        self, session: str, description: str, seconds: float, request: Callable[["Client", RunningCall], Awaitable[Any]]
    ) -> RunningCall:
        """Start a request. It is a task of its own, so that it can outlast the tool call while a question is open."""
        call = RunningCall(description, seconds)
        call.task, self._calls[call] = asyncio.create_task(self._request(call, request)), session

        def end(task: "asyncio.Task[Any]") -> None:
            del self._calls[call]
            if not task.cancelled():
                task.exception()  # after a declined question nobody reads the outcome, and asyncio would log that

        call.task.add_done_callback(end)
        return call

    def calls_of(self, session: str) -> list[RunningCall]:
        return [call for call, owner in self._calls.items() if owner == session]

    def keep_answer(self, session: str, question: str, values: dict[str, Any]) -> None:
        """Keep an answer that the owner approved too late, for the next time that the session gets this question."""
        self._kept_answers[session, question] = time.monotonic() + KEPT_ANSWER_SECONDS, values

    async def _request(self, call: RunningCall, request: Callable[["Client", RunningCall], Awaitable[Any]]) -> Any:
        async with self._connected() as client:
            from mcp import MCPError
            from mcp.types import CONNECTION_CLOSED

            _current_call.set(call)
            name, unknown = (
                self.address.name,
                "so the outcome of this call is unknown. Check what it did before you repeat it",
            )
            try:
                return await call.within_its_time(lambda running: request(client, running))
            except TimeoutError:
                raise ToolError(f"The MCP server {name} took over {call.seconds:g} s, {unknown}.") from None
            except Exception as error:
                if needed := self._sign_in_needed(error):
                    raise needed from None
                if isinstance(error, MCPError) and error.code != CONNECTION_CLOSED:
                    raise ToolError(f"The MCP server {name} refused: {_cause(error)}") from None
                raise ToolError(f"The MCP server {name} failed ({_cause(error)}), {unknown}.") from None

    async def _ask_the_owner(self, context: Any, params: "ElicitRequestParams") -> "ElicitResult | ErrorData":
        from mcp.types import INVALID_REQUEST, ErrorData

        # In the older protocol a question does not say which request it is for, so there must be only one.
        call, working = _current_call.get(), [each for each in self._calls if not each.question]
        if call not in self._calls:
            call = working[0] if len(working) == 1 else None
        if not call:
            return ErrorData(code=INVALID_REQUEST, message="The question does not belong to exactly one request.")
        question = ServerQuestion.of(call.description, params)
        kept_until, values = self._kept_answers.pop((self._calls[call], question.id), (0, {}))
        if time.monotonic() < kept_until:
            return answer_of(question, question.filled_in(values))
        return await call.ask(question)

    def _sign_in_needed(self, error: BaseException) -> SignInNeeded | None:
        from mcp.client.oauth import AuthorizationRequiredError

        if not isinstance(refusal := _innermost(error), AuthorizationRequiredError):
            return None
        self.oauth.challenge = refusal.challenge
        return SignInNeeded(self.address.name)

    @asynccontextmanager
    async def _connected(self) -> AsyncIterator["Client"]:
        self._users += 1
        if self._idle:
            self._idle.cancel()
        try:
            async with self._starting:
                if not (client := self._client) or not await self._is_alive(client):
                    await self._end()
                    client = await self._start()
            yield client
        finally:
            self._users -= 1
            if not self._users:
                seconds = 0 if self._is_retired else IDLE_SECONDS
                self._idle = asyncio.get_running_loop().call_later(seconds, self._disconnect_idle)

    def _disconnect_idle(self) -> None:
        self._client = None
        self._disconnect.set()

    async def _is_alive(self, client: "Client") -> bool:
        """Whether the server is alive. A call to a dead server would look like one that had killed it."""
        try:
            async with asyncio.timeout(ALIVE_CHECK_SECONDS):
                await self._list(client)
        except TimeoutError:
            return self._users > 1  # it may be busy with another call
        except Exception:
            return False
        return True

    async def _start(self) -> "Client":
        await asyncio.to_thread(importlib.import_module, "mcp")  # this import takes over a second
        ready: asyncio.Future[Client] = asyncio.get_running_loop().create_future()
        self._disconnect = asyncio.Event()
        self._holder = holder = asyncio.create_task(self._hold(ready, self._disconnect))
        try:
            async with asyncio.timeout(START_SECONDS):
                self._client = await ready
                return self._client
        except TimeoutError:
            raise ToolError(f"The MCP server {self.address.name} did not start within {START_SECONDS} s.") from None
        finally:
            if not (self._client or holder.cancelling()):
                holder.cancel()

    async def _hold(self, ready: "asyncio.Future[Client]", disconnect: asyncio.Event) -> None:
        """Keep the client open until `disconnect` is set. It must be closed in the task that opened it."""
        with tempfile.TemporaryFile("a+", errors="replace") as error_log:
            try:
                async with AsyncExitStack() as stack:
                    client = await open_client(stack, self.address, self.oauth, error_log, self._ask_the_owner)
                    await self._list(client)
                    ready.set_result(client)
                    await disconnect.wait()
            except Exception as error:
                if not ready.done() and (needed := self._sign_in_needed(error)):
                    ready.set_exception(needed)
                elif not ready.done():
                    error_log.seek(0)
                    last = "\n".join({x[:300]: 0 for x in error_log.read(1_000_000).strip().splitlines()[-5:]})
                    problem = Notice(
                        "The MCP server {name} cannot be used: {why}", name=self.address.name, why=_cause(error)
                    )
                    ready.set_exception(ToolError(Notice.lines(filter(None, [problem, last.rstrip()]))))

    async def _list(self, client: "Client") -> None:
        if (listing := await fetch_listing(client)) != self.known:
            self.known = listing
            with suppress(OSError):
                replace_file(self._listing_file, listing.model_dump_json().encode(), 0o600, durable=False)


def _innermost(error: BaseException) -> BaseException:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return error


def _cause(error: BaseException) -> str:
    return one_line(str(inner := _innermost(error)) or type(inner).__name__, 500)
