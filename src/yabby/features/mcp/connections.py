"""Connections to MCP servers. Each starts when it is first needed, again if it has died, and ends when it is idle."""

import asyncio
import importlib
import json
import tempfile
from collections.abc import AsyncIterator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

from pydantic import TypeAdapter

from yabby import __version__
from yabby.core.changes import digest
from yabby.core.notices import Notice
from yabby.core.text import fix_surrogates, one_line
from yabby.core.tool import ToolError
from yabby.core.values import ToolSpec
from yabby.net.http_clients import service_client
from yabby.workspace.disk import replace_file

if TYPE_CHECKING:
    from mcp import Client
    from mcp.types import CallToolResult

START_SECONDS = 120
"""The time that a server has to start. The first start through npx or uvx downloads it."""
ANSWER_SECONDS = 10
SEARCH_SECONDS, RETRY_SECONDS = 20, 300
IDLE_SECONDS = 600
MAX_TOOLS = 1_000
MAX_SPEC_BYTES = 30_000

_SPECS = TypeAdapter(list[ToolSpec])


@dataclass(frozen=True)
class McpAddress:
    """The way to reach a server: by its command, or at its URL."""

    name: str
    command: tuple[str, ...] = ()
    folder: str = ""
    environment: Mapping[str, str] = field(default_factory=dict, repr=False)
    url: str = ""
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)

    @property
    def fingerprint(self) -> str:
        """A digest of the address. It leaves out PATH, which differs between a terminal and a service."""
        own = {name: each for name, each in self.environment.items() if name != "PATH"}
        return digest(json.dumps(asdict(self) | {"environment": own}, sort_keys=True).encode())[:16]


class McpConnection:
    def __init__(self, address: McpAddress, listing: Path) -> None:
        """The file `listing` keeps the server's tools between processes, so that a search need not start the server."""
        self.address, self._listing = address, listing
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
        self.known: list[ToolSpec] | None = None
        with suppress(OSError, ValueError):
            self.known = _SPECS.validate_json(listing.read_bytes())

    async def close(self) -> None:
        if self._discovery:
            self._discovery.cancel()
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
        if self.known is not None:
            return
        now = asyncio.get_running_loop().time()
        if not self._discovery or (self._discovery.done() and now > self._discovery_began + RETRY_SECONDS):
            self._discovery, self._discovery_began = asyncio.create_task(self._discover()), now
        await asyncio.wait([self._discovery], timeout=max(0, self._discovery_began + SEARCH_SECONDS - now))

    async def _discover(self) -> None:
        self.problem = Notice("The MCP server {name} is still starting.", name=self.address.name)
        try:
            await self.tools()
        except ToolError as error:
            self.problem = Notice.of(error)

    async def tools(self, fresh: bool = False) -> list[ToolSpec]:
        if fresh or self.known is None:
            async with self._connected():
                pass
        return self.known or []

    async def call(self, name: str, arguments: dict[str, Any], seconds: float) -> "CallToolResult":
        async with self._connected() as client:
            from mcp import MCPError
            from mcp.types import CONNECTION_CLOSED

            unknown = "so the outcome of this call is unknown. Check what it did before you repeat it"
            try:
                async with asyncio.timeout(seconds):
                    return await client.call_tool(name, arguments)
            except TimeoutError:
                raise ToolError(f"The MCP server {self.address.name} took over {seconds:g} s, {unknown}.") from None
            except Exception as error:
                if isinstance(error, MCPError) and error.code != CONNECTION_CLOSED:
                    raise ToolError(f"The MCP server {self.address.name} refused: {_cause(error)}") from None
                raise ToolError(f"The MCP server {self.address.name} failed ({_cause(error)}), {unknown}.") from None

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
            async with asyncio.timeout(ANSWER_SECONDS):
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
                    client = await self._enter(stack, error_log)
                    await self._list(client)
                    ready.set_result(client)
                    await disconnect.wait()
            except Exception as error:
                if not ready.done():
                    error_log.seek(0)
                    last = "\n".join({x[:300]: 0 for x in error_log.read(1_000_000).strip().splitlines()[-5:]})
                    problem = Notice(
                        "The MCP server {name} cannot be used: {why}", name=self.address.name, why=_cause(error)
                    )
                    ready.set_exception(ToolError(Notice.lines(filter(None, [problem, last.rstrip()]))))

    async def _enter(self, stack: AsyncExitStack, error_log: IO[str]) -> "Client":
        import httpx2
        from mcp import Client, StdioServerParameters, stdio_client
        from mcp.client.streamable_http import streamable_http_client
        from mcp.types import Implementation

        address = self.address
        if address.url:
            http = service_client(address.url, headers=dict(address.headers), timeout=httpx2.Timeout(30, read=None))

            async def note_a_refusal(reply: httpx2.Response) -> None:  # the SDK's error leaves the status out
                if reply.status_code >= 401 and reply.request.method == "POST":
                    print(f"It answered {reply.status_code} {reply.reason_phrase}.", file=error_log)

            http.event_hooks["response"].append(note_a_refusal)
            transport = streamable_http_client(address.url, http_client=await stack.enter_async_context(http))
        else:
            program, *arguments = address.command
            variables = dict(address.environment)
            parameters = StdioServerParameters(command=program, args=arguments, env=variables, cwd=address.folder)
            transport = stdio_client(parameters, error_log)  # type: ignore[arg-type]
        about = Implementation(name="yabby", version=__version__)
        return await stack.enter_async_context(Client(transport, client_info=about, cache=None))

    async def _list(self, client: "Client") -> None:
        specs, cursor = list[ToolSpec](), None
        for _ in range(MAX_TOOLS):
            page = await client.list_tools(cursor=cursor)
            for each in page.tools:
                schema = fix_surrogates(json.dumps(each.input_schema, ensure_ascii=False))
                parameters = json.loads(schema) if len(schema) <= MAX_SPEC_BYTES else {"type": "object"}
                description = fix_surrogates(one_line(each.description or each.title or "", 2_000))
                specs.append(ToolSpec(name=fix_surrogates(each.name), description=description, parameters=parameters))
            if not (cursor := page.next_cursor) or len(specs) >= MAX_TOOLS:
                break
        if specs[:MAX_TOOLS] != self.known:
            self.known = specs[:MAX_TOOLS]
            with suppress(OSError):
                replace_file(self._listing, _SPECS.dump_json(self.known), 0o600, durable=False)


def _cause(error: BaseException) -> str:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return one_line(str(error) or type(error).__name__, 500)
