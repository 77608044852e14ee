"""Decides who may make a request. Loopback is never a login: any web page and any local user can reach it."""

import ipaddress
import socket
from collections import deque
from datetime import datetime, timedelta
from hmac import compare_digest

from starlette.datastructures import Headers
from starlette.middleware.cors import CORSMiddleware
from starlette.requests import HTTPConnection
from starlette.types import ASGIApp, Receive, Scope, Send

from yabby.config.loader import SHORTEST_TOKEN
from yabby.config.source import ConfigSource
from yabby.core.notices import Notice
from yabby.core.protocols import Clock
from yabby.core.services import Services
from yabby.gateway.gateway import Gateway
from yabby.ui.web.http import Refusal, error_response
from yabby.ui.web.logins import Logins

PER_MINUTE = {"requests": 6_000, "webhooks": 300, "wrong tokens": 30}
_CHALLENGE = {"WWW-Authenticate": "Bearer"}


class AccessControl:
    def __init__(self, app: ASGIApp, services: Services) -> None:
        self._inner, self._config, self._clock = app, services[ConfigSource], services[Clock]
        self._logins, self._terminal_key = services[Logins], services[Gateway].key
        self._recent: dict[str, deque[datetime]] = {kind: deque() for kind in PER_MINUTE}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["path"].startswith("/channels/"):  # the adapter checks its service's signature
            await self._inner(scope, receive, send)
            return
        headers = Headers(scope=scope)
        allowed = [each for each in self._config.current.settings.gateway.allow_origins if each != "*"]
        try:
            self._check_site(headers, allowed, scope["path"])
        except Refusal as error:
            await error_response(error, self._config.current.secrets)(scope, receive, send)
            return
        inner: ASGIApp = self._with_token
        if "origin" in headers:
            inner = CORSMiddleware(inner, allowed, ["GET", "POST"], ["*"])
        await inner(scope, receive, send)

    def _check_site(self, headers: Headers, allowed: list[str], path: str) -> None:
        """Refuse unknown host names and origins. Another site can point its own name at this computer."""
        host, origin = headers.get("host", "").lower(), headers.get("origin")
        names = {"localhost", socket.gethostname().lower(), self._config.current.settings.gateway.host.lower()}
        names |= {_name_in(each.partition("://")[2]) for each in allowed}
        if _name_in(host) not in names and not _is_address(_name_in(host)) and (origin or path != "/health"):
            raise Refusal(
                403, Notice("The gateway is not known by that name. Add its address to gateway.allow_origins.")
            )
        if origin is not None and origin.lower() not in (f"http://{host}", *allowed):
            raise Refusal(403, Notice("Requests from that site's pages are refused. See gateway.allow_origins."))

    async def _with_token(self, scope: Scope, receive: Receive, send: Send) -> None:
        answer = self._inner
        try:
            if _is_a_browser(scope):
                scope = self._as_logged_in(scope)
            elif scope["path"] != "/health":
                self._check_token(Headers(scope=scope), scope["path"])
        except Refusal as error:
            answer = error_response(error, self._config.current.secrets)
        await answer(scope, receive, send)

    def _as_logged_in(self, scope: Scope) -> Scope:
        """Check a browser's login, which opens only the web app. Without one, every page is the login page."""
        request, logins = HTTPConnection(scope), self._logins
        if scope["path"] == "/login" or scope["path"].startswith("/static/"):
            return scope
        is_reading = scope["method"] in ("GET", "HEAD")
        if logins.key_of(request) if is_reading else logins.has_cookie(request):
            logins.check(request)
            self._count("requests")
            return scope
        if not is_reading:
            raise Refusal(401, Notice("You are not logged in. Run `yabby open`."), _CHALLENGE)
        return {**scope, "path": "/login", "query_string": b""}

    def _check_token(self, headers: Headers, path: str) -> None:
        scheme, _, token = headers.get("authorization", "").partition(" ")
        given = (token if scheme.lower() == "bearer" else headers.get("x-openclaw-token", "")).strip().encode("latin-1")
        config, is_hook = self._config.current, path.startswith("/hooks/")
        if compare_digest(given, self._terminal_key.encode()):
            return  # a terminal, whose stop must get through whatever else is going on
        valid = filter(None, [config.gateway_token, config.settings.gateway.hook_token if is_hook else None])
        if not any(compare_digest(given, each.encode()) for each in valid):
            self._count("wrong tokens")
            raise Refusal(401, Notice("Send the gateway's token as Authorization: Bearer TOKEN."), _CHALLENGE)
        # A short token could be guessed; a long one is always let in, so nobody can lock it out.
        if len(given) < SHORTEST_TOKEN:
            self._count("wrong tokens", adds=False)
        self._count("webhooks" if is_hook else "requests")

    def _count(self, kind: str, adds: bool = True) -> None:
        now, recent = self._clock.now(), self._recent[kind]
        while recent and abs(now - recent[0]) >= timedelta(minutes=1):
            recent.popleft()
        if len(recent) >= PER_MINUTE[kind]:
            raise Refusal(
                429,
                Notice("The limit is {limit} {kind} a minute.", limit=f"{PER_MINUTE[kind]:,}", kind=kind),
                {"Retry-After": "30"},
            )
        if adds:
            recent.append(now)


def _is_a_browser(scope: Scope) -> bool:
    """Whether the request is for the web app, and brings no token."""
    headers = Headers(scope=scope)
    has_token = headers.get("authorization", "").lower().startswith("bearer") or "x-openclaw-token" in headers
    return not has_token and not f"{scope['path']}/".startswith(("/v1/", "/hooks/", "/api/", "/health/"))


def _name_in(host: str) -> str:
    return host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]


def _is_address(name: str) -> bool:
    try:
        ipaddress.ip_address(name)
    except ValueError:
        return False
    return True
