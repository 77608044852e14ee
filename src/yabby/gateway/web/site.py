"""The web app as one application: its routes, logging in and out, and the headers that every answer gets."""

from dataclasses import dataclass
from typing import Any

from starlette.datastructures import MutableHeaders
from starlette.responses import RedirectResponse, Response
from starlette.routing import Router
from starlette.types import Message, Receive, Scope, Send

from yabby.features import feature_modules
from yabby.features.push.sender import PushSender
from yabby.gateway.web import chat, linking, sending, settings, stream
from yabby.ui.web import assets
from yabby.ui.web.logins import KEY_LENGTH, LOGIN_LASTS, Logins, with_key
from yabby.ui.web.view import View, get, post

HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src "
        "'self'; media-src 'self'; connect-src 'self'; "
        "manifest-src 'self'; frame-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Service-Worker-Allowed": "/",
    "X-DNS-Prefetch-Control": "off",
    "Referrer-Policy": "same-origin",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
}


async def _log_in(view: View) -> Response:
    """Log in with a one-time code, or show the login page.

    The login page also replaces a page whose address lacks the key, which the page's script then adds. An app on a
    phone's home screen has no address bar, so the page has a field for the whole link.
    """
    logins, code = view.services[Logins], view.query.get("code", "").strip().rpartition("code=")[2]
    if not (secrets := logins.log_in(code) if view.request.method == "GET" else None):
        return view.redirect("/") if view.key else view.page("login", 401, is_used=bool(code))
    cookie, proof = secrets
    response = RedirectResponse(with_key(f"/#proof={proof}", proof[:KEY_LENGTH]), 303)  # no server gets a fragment
    is_secure = view.request.headers.get("x-forwarded-proto") == "https"
    response.set_cookie(logins.cookie, cookie, int(LOGIN_LASTS.total_seconds()), secure=is_secure, httponly=True)
    return response


@dataclass
class _LogOut:
    everywhere: bool = False


async def _log_out(view: View, push: PushSender) -> dict[str, Any]:
    view.services[Logins].log_out(view.request, (await view.body(_LogOut)).everywhere)
    push.current()  # drops the subscriptions of the logins that have ended
    return {"go": "/"}


_PAGES = (chat, linking, sending, settings, stream, *feature_modules("page"))
ROUTER = Router(
    [
        get("/login", _log_in),
        post("/logout", _log_out),
        *assets.ROUTES,
        *(route for each in _PAGES for route in each.ROUTES),
    ]
)


async def site(scope: Scope, receive: Receive, send: Send) -> None:
    caching = assets.cache_control(scope["path"])

    async def with_headers(message: Message) -> None:
        if message["type"] == "http.response.start":
            headers = MutableHeaders(scope=message)
            for name, value in {**HEADERS, "Cache-Control": caching}.items():
                headers.setdefault(name, value)
        await send(message)

    await ROUTER(scope, receive, with_headers)
