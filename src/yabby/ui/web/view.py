"""`View`: gives a web page's handler its parameters, services and rendering. `get` and `post` declare routes."""

import re
from collections.abc import Awaitable, Callable
from datetime import date, datetime
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import parse_qsl

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, RedirectResponse, Response
from starlette.routing import Route

from yabby.config.home import MAIN
from yabby.config.loader import Config
from yabby.config.owner_language import OwnerLanguage
from yabby.config.source import ConfigSource
from yabby.core.cards import Card
from yabby.core.errors import HaltedError, UsageError, YabbyError
from yabby.core.notices import Notice
from yabby.core.protocols import Clock
from yabby.core.text import SHORT_MONTHS, escape_controls, fix_surrogates, one_line
from yabby.sessions.registry import Sessions
from yabby.sessions.session import Session
from yabby.shared.agents import Agents
from yabby.shared.halt import HaltSwitch
from yabby.shared.open_approvals import OpenApprovals
from yabby.shared.push_subscriptions import PushSubscriptions
from yabby.store.event_reader import END, SessionName
from yabby.store.store import Store
from yabby.translations import LANGUAGES, Language
from yabby.ui.web.assets import VERSIONED
from yabby.ui.web.diffs import diff_lines, shown_and_folded
from yabby.ui.web.feed import Feed
from yabby.ui.web.files import WorkspaceFiles, name_of
from yabby.ui.web.http import Refusal, error_of, parsed, services_of
from yabby.ui.web.logins import Logins, with_key
from yabby.ui.web.notifications import Notifications, card_key
from yabby.ui.web.session_list import SessionList
from yabby.ui.web.session_titles import SessionTitles, plain
from yabby.ui.web.urls import microseconds, moment_of, url

T = TypeVar("T")

THEMES = ("light", "dark")

# A text's own quotation marks are escaped, so this finds only real attributes.
_OWN_ADDRESS = re.compile(r'(?:(?<= href=")|(?<= src="))/(?!static/)(?:[a-z][^"]*)?(?=")')


def compact(number: float) -> str:
    size, unit = next(((x, y) for x, y in ((1e9, "B"), (1e6, "M"), (1e3, "k")) if number >= x * 0.9995), (1, ""))
    return f"{number / size:.3g}{unit}"


def dollars(cost: float | None) -> str:
    return "–" if cost is None else f"${cost:,.{4 if 0 < cost < 0.01 else 2}f}"


def file_size(size: int) -> str:
    return f"{size} B" if size < 1000 else f"{compact(size)[:-1]} {compact(size)[-1].replace('B', 'G')}B"


_TEMPLATES = Environment(
    loader=FileSystemLoader(sorted(Path(__file__).parents[2].glob("*/*/templates"))),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_TEMPLATES.globals |= {"url": url, "plain": plain, "card_key": card_key, "LANGUAGES": LANGUAGES, "STATIC": VERSIONED}
_TEMPLATES.filters |= {x.__name__: x for x in (compact, diff_lines, dollars, file_size, escape_controls, one_line)}
_TEMPLATES.filters |= {x.__name__: x for x in (microseconds, name_of, shown_and_folded)}
_TEMPLATES.filters |= {"number": "{:,}".format, "percent": "{:.0%}".format, "share": "{:.3%}".format}


class View:
    def __init__(self, request: Request) -> None:
        self.request, self.query, self.services = request, request.query_params, services_of(request)
        (source := self.services[ConfigSource]).refresh()
        self._source, self.home, self.today = source, source.home, source.today
        self.store, self.now = self.services[Store], self.services[Clock].now
        self.event_reader = self.store.event_reader
        self.key, cookies = self.services[Logins].key_of(request), request.cookies
        self.login = self.services[Logins].id_of(request)
        self.theme = theme if (theme := cookies.get("yabby-theme")) in THEMES else ""
        self.titles = self.services.call(SessionTitles, self.language)

    @cached_property
    def language(self) -> Language:
        """The language of the page, which is one throughout."""
        return self.language_now()

    def language_now(self) -> Language:
        return self.services[OwnerLanguage].current(self.request.headers.get("accept-language", ""))

    def translate(self, text: str) -> str:
        """Translate an answer to the request, which may itself have changed the owner's language."""
        return self.language_now().translate(text)

    @property
    def config(self) -> Config:
        return self._source.current

    @property
    def is_halted(self) -> bool:
        return self.services[HaltSwitch].is_on

    def approvals(self) -> list[Card]:
        return self.services[OpenApprovals].all()

    def notifications(self) -> Notifications:
        return self.services.call(Notifications, self.language, self.titles)

    def session_list(self, notifications: Notifications) -> SessionList:
        return self.services.call(SessionList, self.titles, notifications)

    @property
    def has_push(self) -> bool:
        return bool(self.services[PushSubscriptions].of_login(self.login))

    def files(self, agent: str, folder: str = "", as_of: datetime | None = None) -> WorkspaceFiles:
        return self.services.call(WorkspaceFiles, agent, folder, as_of)

    def open_session(self, name: SessionName, keep: bool = True) -> Session:
        return self.services[Sessions].get(name[1], name[0], keep)

    @property
    def agent(self) -> str:
        return self.services[Agents].named(self.query.get("agent") or MAIN)

    @property
    def session(self) -> SessionName:
        """Return the session that the query names. Its agent need not be in the settings any more."""
        return (self.query.get("agent") or MAIN).lower(), self.query.get("session") or MAIN

    @property
    def path(self) -> str:
        """Return the query's `path`, which need not be UTF-8."""
        return dict(parse_qsl(self.request.url.query, errors="surrogateescape")).get("path", "")

    def number(self, name: str, default: int = 0) -> int:
        if not (given := self.query.get(name)):
            return default
        if not (given.isascii() and given.isdecimal() and len(given) < 20):
            raise UsageError(Notice("{name} must be a whole number.", name=name))
        return min(int(given), END)

    def moment(self, name: str) -> datetime | None:
        return moment_of(number) if (number := self.number(name)) else None

    def choice(self, name: str, *choices: str) -> str:
        """Return the query's value if it is one of `choices`, or else the first choice."""
        return given if (given := self.query.get(name)) in choices else choices[0]

    async def body(self, shape: type[T]) -> T:
        return await parsed(self.request, shape)

    def day(self, moment: date, nearby: bool = True) -> str:
        _, today = self.language, self.today()
        day = moment.astimezone(self.config.timezone).date() if isinstance(moment, datetime) else moment
        if nearby and (word := {-1: _("Yesterday"), 0: _("Today"), 1: _("Tomorrow")}.get((day - today).days)):
            return word
        month = SHORT_MONTHS[day.month - 1]
        if day.year == today.year:
            return _.translate(Notice.in_context("date", "{day} {month}", day=day.day, month=month))
        return _.translate(Notice.in_context("date", "{day} {month} {year}", day=day.day, month=month, year=day.year))

    def clock(self, moment: datetime) -> str:
        return f"{moment.astimezone(self.config.timezone):%H:%M}"

    def when(self, moment: datetime) -> str:
        is_today = moment.astimezone(self.config.timezone).date() == self.today()
        return self.clock(moment) if is_today else f"{self.day(moment)} {self.clock(moment)}"

    def html(self, template: str, **facts: object) -> str:
        words = {"_": self.language, "translate": self.language.translate, "verb": self.language.verb}
        html = _TEMPLATES.get_template(f"{template}.html").render(view=self, config=self.config, **words, **facts)
        return _OWN_ADDRESS.sub(lambda found: with_key(found[0], self.key, "&amp;"), fix_surrogates(html))

    def redirect(self, address: str) -> Response:
        return RedirectResponse(with_key(address, self.key), 303)

    def page(self, template: str, status: int = 200, **facts: object) -> Response:
        return HTMLResponse(self.html(template, **facts), status)


def get(path: str, handler: Callable[..., Awaitable[Response]]) -> Route:
    async def endpoint(request: Request) -> Response:
        view = View(request)
        try:
            return await view.services.call(handler, view)
        except (Refusal, YabbyError, OSError) as error:
            status, body = error_of(error, view.config.secrets)
            return view.page("error", status, cause=body["error"]["message"])

    return Route(path, endpoint)


def post(path: str, handler: Callable[..., Awaitable[dict[str, Any] | str | None]]) -> Route:
    """Make a POST route. `handler` returns what to tell the owner, or the answer's fields."""

    async def endpoint(request: Request) -> Response:
        view = View(request)
        try:
            answer = await view.services.call(handler, view)
        except (Refusal, YabbyError, OSError) as error:
            status, body = error_of(error, view.config.secrets)
            body["error"]["message"] = view.translate(body["error"]["message"])
            body["error"]["is_halt"] = isinstance(error, HaltedError)  # the page removes it when the halt ends
            return JSONResponse(body, status)
        finally:
            view.services[Feed].notify()
        fields = answer if isinstance(answer, dict) else {"told": answer}
        told = fix_surrogates(view.translate(fields.get("told") or ""))
        return JSONResponse({"ok": True, **fields, "told": told})

    return Route(path, endpoint, methods=["POST"])
