"""One request of the web app: who asks, in which language, and how the answer is made."""

import re
from collections.abc import Awaitable, Callable
from datetime import date, datetime, timedelta
from functools import cache
from typing import Any, TypeVar
from urllib.parse import parse_qsl, urlencode

from jinja2 import Environment, PackageLoader, StrictUndefined
from pydantic import TypeAdapter
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, RedirectResponse, Response
from starlette.routing import Route

from yabby.app.home import MAIN
from yabby.core.errors import UsageError, YabbyError
from yabby.core.text import harmless, mend, one_line
from yabby.gateway.http.exchange import Refusal, error_of, gateway_of, parsed
from yabby.gateway.web import names
from yabby.gateway.web.diffs import diff_lines
from yabby.gateway.web.language import LANGUAGES, language, preferred
from yabby.gateway.web.logins import with_key
from yabby.store.chronicle import END, Name

T = TypeVar("T")

THEMES = ("light", "dark")
IN_THE_SIDEBAR = 30

# A text's own quotation marks are escaped, so this finds only real attributes.
_OWN_ADDRESS = re.compile(r'(?:(?<= href=")|(?<= src="))/(?!static/)(?:[a-z][^"]*)?(?=")')
_shape: Callable[[Any], TypeAdapter[Any]] = cache(TypeAdapter[Any])


def url(path: str, name: Name | None = None, /, **query: object) -> str:
    """Names go into the query, where no spelling of one can change the path."""
    named = {"agent": name[0], "session": name[1]} if name else {}
    given = {key: each for key, each in (named | query).items() if each is not None and (key, each) != ("agent", MAIN)}
    return f"{path}?{urlencode(given, safe='/:', errors='surrogateescape')}".removesuffix("?")


def compact(number: float) -> str:
    size, unit = next(((x, y) for x, y in ((1e9, "B"), (1e6, "M"), (1e3, "k")) if number >= x * 0.9995), (1, ""))
    return f"{number / size:.3g}{unit}"


def dollars(cost: float | None) -> str:
    return "–" if cost is None else f"${cost:,.{4 if 0 < cost < 0.01 else 2}f}"


def file_size(size: int) -> str:
    return f"{size} B" if size < 1000 else f"{compact(size)[:-1]} {compact(size)[-1].replace('B', 'G')}B"


_TEMPLATES = Environment(
    loader=PackageLoader(__package__),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_TEMPLATES.globals |= {"url": url, "plain": names.plain, "LANGUAGES": LANGUAGES}
_TEMPLATES.filters |= {x.__name__: x for x in (compact, diff_lines, dollars, file_size, harmless, one_line)}
_TEMPLATES.filters |= {"number": "{:,}".format, "percent": "{:.0%}".format, "share": "{:.3%}".format}


class View:
    def __init__(self, request: Request) -> None:
        self.request, self.query, self.gateway = request, request.query_params, gateway_of(request)
        self.app, self.chronicle = self.gateway.app, self.gateway.app.store.chronicle
        self.app.refresh()
        self.key = self.gateway.logins.key_of(request)
        cookies = request.cookies
        self.language = language(preferred(cookies.get("yabby-language"), request.headers.get("accept-language", "")))
        self.theme = theme if (theme := cookies.get("yabby-theme")) in THEMES else ""

    @property
    def agent(self) -> str:
        return self.app.agent_named(self.query.get("agent") or MAIN)

    @property
    def session(self) -> Name:
        """Its agent need not be in the settings any more."""
        return (self.query.get("agent") or MAIN).lower(), self.query.get("session") or MAIN

    @property
    def path(self) -> str:
        """A file's name need not be UTF-8."""
        return dict(parse_qsl(self.request.url.query, errors="surrogateescape")).get("path", "")

    def number(self, name: str, default: int = 0) -> int:
        if not (given := self.query.get(name)):
            return default
        if not (given.isascii() and given.isdecimal() and len(given) < 20):
            raise UsageError(f"{name} must be a whole number.")
        return min(int(given), END)

    def choice(self, name: str, *choices: str) -> str:
        """The first is the default."""
        return given if (given := self.query.get(name)) in choices else choices[0]

    async def body(self, shape: type[T]) -> T:
        found: T = await parsed(self.request, _shape(shape))
        return found

    def title(self, name: Name) -> names.Title:
        return names.title(self.app, self.language, name)

    def sessions(self, limit: int = IN_THE_SIDEBAR, offset: int = 0, children: bool = False) -> list[names.Listed]:
        return names.listed(self.app, self.language, self.chronicle.sessions(limit, offset, children))

    def day(self, moment: date, nearby: bool = True) -> str:
        _, today = self.language, self.app.library.today()
        day = moment.astimezone(self.app.config.timezone).date() if isinstance(moment, datetime) else moment
        if nearby and (word := {-1: _("Yesterday"), 0: _("Today"), 1: _("Tomorrow")}.get((day - today).days)):
            return word
        parts = {"day": str(day.day), "month": str(day.month), "name": f"{day:%b}", "year": str(day.year)}
        return _("{day} {name}", **parts) if day.year == today.year else _("{day} {name} {year}", **parts)

    def clock(self, moment: datetime) -> str:
        return f"{moment.astimezone(self.app.config.timezone):%H:%M}"

    def when(self, moment: datetime) -> str:
        is_today = moment.astimezone(self.app.config.timezone).date() == self.app.library.today()
        return self.clock(moment) if is_today else f"{self.day(moment)} {self.clock(moment)}"

    def span(self, length: timedelta) -> str:
        """In the largest unit that it is a whole number of."""
        _, seconds = self.language, round(length.total_seconds())
        if seconds % 60:
            return _("{n} second|{n} seconds", n=seconds)
        if seconds % 3600:
            return _("{n} minute|{n} minutes", n=seconds // 60)
        return (
            _("{n} hour|{n} hours", n=seconds // 3600)
            if seconds % 86_400
            else _("{n} day|{n} days", n=seconds // 86_400)
        )

    def html(self, template: str, **facts: object) -> str:
        words = {"_": self.language, "told": self.language.told, "verb": self.language.verb}
        html = mend(_TEMPLATES.get_template(f"{template}.html").render(view=self, app=self.app, **words, **facts))
        return _OWN_ADDRESS.sub(lambda found: with_key(found[0], self.key, "&amp;"), html)

    def redirect(self, address: str) -> Response:
        return RedirectResponse(with_key(address, self.key), 303)

    def page(self, template: str, status: int = 200, **facts: object) -> Response:
        return HTMLResponse(self.html(template, **facts), status)


def get(path: str, handler: Callable[[View], Awaitable[Response]]) -> Route:
    async def endpoint(request: Request) -> Response:
        view = View(request)
        try:
            return await handler(view)
        except (Refusal, YabbyError, OSError) as error:
            status, body = error_of(error, view.app.config.secrets)
            return view.page("error", status, cause=body["error"]["message"])

    return Route(path, endpoint)


def post(path: str, handler: Callable[[View], Awaitable[dict[str, Any] | str | None]]) -> Route:
    """`handler` returns what to tell the owner, or the answer's fields."""

    async def endpoint(request: Request) -> Response:
        view = View(request)
        try:
            answer = await handler(view)
        except (Refusal, YabbyError, OSError) as error:
            status, body = error_of(error, view.app.config.secrets)
            body["error"]["message"] = view.language.told(body["error"]["message"])
            return JSONResponse(body, status)
        finally:
            view.gateway.feed.stir()
        fields = answer if isinstance(answer, dict) else {"told": answer}
        return JSONResponse({"ok": True, **fields, "told": view.language.told(mend(fields.get("told") or ""))})

    return Route(path, endpoint, methods=["POST"])
