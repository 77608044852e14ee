"""A name for each session that a person can read."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from yabby.app import App, directory
from yabby.app.home import MAIN
from yabby.channels.markdown import styled
from yabby.core.events import CHILD, MessageReceived
from yabby.core.text import harmless, one_line
from yabby.gateway.web.language import Language
from yabby.store.chronicle import Heading, Name

WEB = "web:"
"""What the key of a chat that was begun here starts with."""

_APPS = {"whatsapp": "WhatsApp", "line": "LINE"}
_CHANNEL_KEY = re.compile(r"([a-z]+)\.([\w-]+):(?:(group|guest):)?([^:]+)(?::(.+))?")
_MADE_UP_KEY = re.compile(r"[0-9a-f]{8}|\d{6}|^(?:web|api):", re.I)


@dataclass(frozen=True)
class Title:
    text: str
    source: str
    """Where it is held."""
    icon: str
    app: str = ""
    """The chat app, if it is in one."""


@dataclass(frozen=True)
class Listed:
    name: Name
    title: Title
    updated: datetime
    is_working: bool


def listed(app: App, _: Language, headings: Sequence[Heading]) -> list[Listed]:
    return [Listed(name := (x.agent, x.key), title(app, _, name), x.updated, is_working(app, name)) for x in headings]


def is_working(app: App, name: Name) -> bool:
    session = app.open_session(*name)
    return bool(session and (session.is_running or app.crew.is_working(session)))


def first_message(app: App, name: Name) -> MessageReceived | None:
    found = [each.event for each in app.store.chronicle.after(name, 0, 1, [MessageReceived])]
    return next((each for each in found if isinstance(each, MessageReceived)), None)


def title(app: App, _: Language, name: Name) -> Title:
    key, message = name[1], first_message(app, name)
    opening = harmless(plain(message.text, 60)) if message else ""
    sender = next(iter(re.findall("“(.*?)”", message.sender if message else "")), "")
    if key == MAIN:
        return Title(_("Main chat"), _("Web and terminal"), "chat")
    if key in ("heartbeat", "reflection"):
        return Title(built_in_name(_, key), _("Job"), "clock")
    if key.startswith("cron:"):
        job = app.store.jobs.get(key.removeprefix("cron:"))
        return Title(job.job.name if job else sender or key, _("Job"), "clock")
    if key.startswith(CHILD):
        return Title(opening or key, _("Sub-agent"), "branch")
    if key.startswith("hook:"):
        return Title(sender or opening or key, _("Webhook"), "bolt")
    if found := _CHANNEL_KEY.fullmatch(key):
        return _in_an_app(app, _, found, sender, opening)
    source = _("Web") if key.startswith(WEB) else _("API") if key.startswith("api:") else _("Terminal or API")
    return Title((opening or _("New chat")) if _MADE_UP_KEY.search(key) else key, source, "chat")


def _in_an_app(app: App, _: Language, key: re.Match[str], sender: str, opening: str) -> Title:
    """No app's name for a group or a topic is stored, so those go by their first words."""
    kind, account, audience, chat, thread = key.groups()
    name = _APPS.get(kind, kind.capitalize())
    source = name + f" ({account})" * (account != "default")
    if audience == "group":
        return Title(opening or chat, _("{app} group", app=source), "people", name)
    if audience == "guest":
        return Title(sender or chat, _("{app} guest", app=source), "people", name)
    known = directory.accounts(app.config.settings).get(f"{kind}.{account}")
    is_first = not known or known.table.owners[:1] == [chat]
    own = _("You on {app}", app=name) if is_first else _("{who} on {app}", who=chat, app=name)
    return Title(opening if thread and opening else own, source, "phone", name)


def built_in_name(_: Language, name: str) -> str:
    return {"heartbeat": _("Heartbeat"), "reflection": _("Nightly reflection")}.get(name, name)


def plain(markdown: str, width: int) -> str:
    """The prose that it begins with, on one line."""
    prose = re.split(r"\n\s*(?:\||```)", markdown.strip()[: 4 * width])[0]
    return one_line(styled(prose).text, width)
