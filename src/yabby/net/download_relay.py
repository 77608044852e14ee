"""Passes a command's requests on to a package index, such that the command can download and cannot send.

Each request is written anew from its method, its path and a few headers. So whatever token an install script brings,
it cannot publish the workspace as a package.
"""

from collections.abc import Callable
from contextlib import suppress

import h11

from yabby import __version__
from yabby.net import NetError, Stream
from yabby.net.http_peer import HttpPeer
from yabby.net.package_indexes import is_package_path

# The command's User-Agent is not among these: PyPI publishes what it says, in its download statistics.
_PASSED_ON = {b"accept", b"accept-encoding", b"cache-control", b"range", b"if-range"}
_PASSED_ON |= {b"if-none-match", b"if-modified-since"}
_USER_AGENT = f"yabby/{__version__}"
_CREDENTIALS = {b"authorization", b"cookie"}
_DROPPED_FROM_REPLY = {b"set-cookie", b"alt-svc", b"keep-alive"}


async def relay(client: Stream, upstream: Stream, site: str, received: bytes, report: Callable[[str], None]) -> None:
    """Pass on downloads until either side closes. Raises `NetError` at the first request that is not a download.

    `received` is the part of the first request that has already been read. `report` is told of a download that may
    have failed because its credentials were removed.
    """
    command, server = HttpPeer.to_command(client, received), HttpPeer.to_site(upstream)
    with suppress(h11.ProtocolError):
        while isinstance(request := await command.receive(), h11.Request):
            await _require_download(request, command, site)
            kept = [(name, value) for name, value in request.headers if name in _PASSED_ON]
            headers = [(b"host", site.encode()), (b"user-agent", _USER_AGENT.encode()), *kept]
            await server.send(h11.Request(method=request.method, target=request.target, headers=headers))
            await server.send(h11.EndOfMessage())
            if not (reply := await server.receive_reply()):
                return
            if reply.status_code in (401, 403, 404) and _CREDENTIALS.intersection(dict(request.headers)):
                report(f"{site} was not sent the command's credentials.")
            await _pass_reply(reply, server, command)
            if command.http.our_state is not h11.DONE or server.http.our_state is not h11.DONE:
                return
            command.http.start_next_cycle()
            server.http.start_next_cycle()


async def _require_download(request: h11.Request, command: HttpPeer, site: str) -> None:
    # A body is read to its end, since a client that is cut off while it sends does not see the refusal, and retries.
    has_body = command.http.they_are_waiting_for_100_continue
    if not has_body:
        while isinstance(await command.receive(), h11.Data):
            has_body = True
    method, target = request.method.decode(), request.target.decode("latin-1")
    if method not in ("GET", "HEAD"):
        raise NetError(f"A {method[:20]} request to {site} was refused.")
    if has_body:
        raise NetError(f"A request with a body to {site} was refused.")
    if not is_package_path(site, target):
        raise NetError(f"A request for {site}{target[:100]} was refused, since that is not the address of a package.")


async def _pass_reply(reply: h11.Response, server: HttpPeer, command: HttpPeer) -> None:
    headers = [(name, value) for name, value in reply.headers if name not in _DROPPED_FROM_REPLY]
    await command.send(h11.Response(status_code=reply.status_code, reason=reply.reason, headers=headers))
    while isinstance(event := await server.receive(), h11.Data):
        await command.send(event)
    await command.send(h11.EndOfMessage())
