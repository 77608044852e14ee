"""Opens the gateway's socket, and serves all routes on it."""

import asyncio
import errno
import socket
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from typing import Any

import uvicorn
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route
from starlette.types import Receive, Scope, Send

from yabby.config.owner_language import OwnerLanguage
from yabby.config.source import ConfigSource
from yabby.core.errors import YabbyError
from yabby.core.notices import Notice
from yabby.core.services import Services
from yabby.gateway.http.access import AccessControl
from yabby.gateway.http.chat_apps import ChatAppRoutes
from yabby.gateway.http.completions import CompletionRoutes
from yabby.gateway.http.terminal import TerminalRoutes
from yabby.gateway.http.webhooks import WebhookRoutes
from yabby.ui.web.http import error_response, services_of

_APIS: tuple[Any, ...] = (ChatAppRoutes, CompletionRoutes, WebhookRoutes, TerminalRoutes)
_BACKLOG = 2048
_IDLE_SECONDS = 150  # clients and proxies must give a connection up first, or a request sent as it closes is lost


def bind(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family, backlog=_BACKLOG)
    except OSError as error:
        cause = Notice("another program has that port") if error.errno == errno.EADDRINUSE else error.strerror
        message = Notice(
            "The gateway cannot listen on {host}:{port}: {why}. Set gateway.port, or use --port.",
            host=host,
            port=port,
            why=cause,
        )
        raise YabbyError(message) from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # asyncio does not, for a socket that it is given
    return listener


def reachable_at(listener: socket.socket) -> tuple[str, int]:
    host, port, *_ = listener.getsockname()
    return {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host), port


class _Server(uvicorn.Server):
    """A uvicorn server that neither takes the signals nor wakes ten times a second."""

    ended: asyncio.Event

    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield

    async def main_loop(self) -> None:
        await self.ended.wait()


@asynccontextmanager
async def serving(services: Services, listener: socket.socket) -> AsyncIterator[None]:
    application = Starlette(
        routes=[Route("/health", _health), *(route for each in _APIS for route in services.call(each).routes())],
        middleware=[Middleware(AccessControl, services)],
        exception_handlers=dict.fromkeys((HTTPException, YabbyError, OSError, Exception), _refuse),
    )
    application.state.services, application.router.default = services, _web_app
    settings = uvicorn.Config(
        application,
        lifespan="off",
        ws="none",
        log_config=None,
        access_log=False,
        proxy_headers=False,
        date_header=False,
        backlog=_BACKLOG,
        timeout_keep_alive=_IDLE_SECONDS,
        timeout_graceful_shutdown=1,
    )
    server = _Server(settings)
    server.ended = asyncio.Event()
    task = asyncio.create_task(server.serve([listener]))
    try:
        yield
    finally:
        server.ended.set()
        await task


async def _refuse(request: Request, error: Exception) -> Response:
    services, is_for_a_terminal = services_of(request), request.url.path.startswith("/api/")
    owners = services[OwnerLanguage].current() if is_for_a_terminal else None
    return error_response(error, services[ConfigSource].current.secrets, owners)


async def _web_app(scope: Scope, receive: Receive, send: Send) -> None:
    from yabby.gateway.web.site import site  # a gateway whose pages nobody opens never loads them

    await site(scope, receive, send)


async def _health(request: Request) -> Response:
    return JSONResponse({"ok": True})
