"""Opens the SDK's client on a server: through its standard streams, streamable HTTP, or the older SSE."""

from contextlib import AsyncExitStack
from typing import IO, TYPE_CHECKING, Any
from urllib.parse import urlsplit

from yabby import __version__
from yabby.features.mcp.address import McpAddress
from yabby.features.mcp.oauth import McpOAuth
from yabby.net.http_clients import service_client

if TYPE_CHECKING:
    import httpx2
    from mcp import Client
    from mcp.client.session import ElicitationFnT

_NOT_THIS_TRANSPORT = {400, 404, 405}


async def open_client(
    stack: AsyncExitStack, address: McpAddress, oauth: McpOAuth, log: IO[str], ask: "ElicitationFnT"
) -> "Client":
    """`log` gets what the server writes to stderr, or the statuses with which it refuses."""
    from mcp import Client, StdioServerParameters, stdio_client
    from mcp.client.sse import sse_client
    from mcp.client.streamable_http import streamable_http_client
    from mcp.types import Implementation

    def client_on(transport: Any, **options: Any) -> Client:
        about = Implementation(name="yabby", version=__version__)
        # A result that does not fit the tool's own output schema is still worth reading: the call has been made.
        return Client(
            transport, client_info=about, cache=None, elicitation_callback=ask, validate_tool_results=False, **options
        )

    if not address.url:
        program, *arguments = address.command
        variables = dict(address.environment)
        parameters = StdioServerParameters(command=program, args=arguments, env=variables, cwd=address.folder)
        return await stack.enter_async_context(client_on(stdio_client(parameters, log)))  # type: ignore[arg-type]
    refusals: list[int] = []

    def http_client(**_: Any) -> "httpx2.AsyncClient":
        return _http_client(address, oauth, log, refusals)

    async with AsyncExitStack() as attempt:
        try:
            http = await attempt.enter_async_context(http_client())
            client = await attempt.enter_async_context(client_on(streamable_http_client(address.url, http_client=http)))
        except Exception as error:
            if not _NOT_THIS_TRANSPORT.intersection(refusals[-1:]):
                raise
            first_error = error
        else:
            stack.push_async_exit(attempt.pop_all())
            return client
    # The specification's way to find an older server: it has refused the POST, and answers a GET with a stream.
    try:
        sse = sse_client(address.url, httpx_client_factory=http_client)  # type: ignore[arg-type]
        return await stack.enter_async_context(client_on(sse, mode="legacy"))
    except Exception:
        if refusals[-1] in _NOT_THIS_TRANSPORT and not urlsplit(address.url).path.endswith("sse"):
            raise first_error from None
        raise


def _http_client(address: McpAddress, oauth: McpOAuth, log: IO[str], refusals: list[int]) -> "httpx2.AsyncClient":
    import httpx2

    async def note_a_refusal(reply: httpx2.Response) -> None:  # the SDK's error leaves the status out
        if reply.is_error:
            refusals[:] = [reply.status_code]
        if reply.status_code >= 401 and reply.request.method == "POST":
            print(f"It answered {reply.status_code} {reply.reason_phrase}.", file=log)

    return service_client(
        address.url,
        headers=dict(address.headers),
        timeout=httpx2.Timeout(30, read=None),
        auth=oauth.auth() if address.may_sign_in else None,
        event_hooks={"response": [note_a_refusal]},
    )
