"""`SessionTitles`: gives each session a title that a person can read."""

import re
from dataclasses import dataclass, replace

from rich.cells import cell_len

from yabby.channels.markdown import styled
from yabby.channels.specs import app_title
from yabby.config.home import MAIN
from yabby.config.source import ConfigSource
from yabby.core.events import SUBAGENT_PREFIX, MessageReceived, NoteAdded
from yabby.core.messages import NO_WORDS
from yabby.core.text import escape_controls, one_line
from yabby.sessions.registry import Sessions
from yabby.store.event_reader import SessionName
from yabby.store.store import Store
from yabby.translations import Language
from yabby.ui.job_titles import JobTitles
from yabby.ui.web.attachment_notes import attached_path
from yabby.ui.web.files import name_of

WEB = "web:"
"""The prefix of the key of a chat that was begun in the web app."""

_TITLE_WIDTH = 60
"""In columns, of which a Chinese character takes two."""
_CHANNEL_KEY = re.compile(r"([a-z]+)\.([\w-]+):(?:(group|guest):)?([^:]+)(?::(.+))?")
_MADE_UP_KEY = re.compile(r"[0-9a-f]{8}|\d{6}|^(?:web|api):", re.I)


@dataclass(frozen=True)
class SessionTitle:
    text: str
    source: str
    """The place of the conversation, such as the web or a job."""
    icon: str
    app: str = ""
    """The chat app, if the conversation is in one."""


@dataclass
class SessionTitles:
    _language: Language
    _config: ConfigSource
    _store: Store
    _sessions: Sessions
    _job_titles: JobTitles

    def is_working(self, name: SessionName) -> bool:
        session = self._sessions.loaded(*name)
        return bool(session and session.is_working)

    def first_message(self, name: SessionName) -> MessageReceived | None:
        found = [each.event for each in self._store.event_reader.after(name, 0, 1, [MessageReceived])]
        return next((each for each in found if isinstance(each, MessageReceived)), None)

    def parent_or_self(self, name: SessionName) -> SessionName:
        """Return the chat that shows a session's cards. For a sub-agent, that is the chat that gave it its task."""
        message = self.first_message(name) if name[1].startswith(SUBAGENT_PREFIX) else None
        return (name[0], message.task.parent) if message and message.task and message.task.parent else name

    def is_unattended(self, name: SessionName) -> bool:
        """Whether the session is a job's or a webhook's."""
        return name[1].startswith(("cron:", "hook:")) or bool(self._job_titles.title_of(name[1]))

    def title(self, name: SessionName) -> SessionTitle:
        usual, given = self._usual_title(name), self._store.conversations.title(name)
        return replace(usual, text=escape_controls(given)) if given else usual

    def _opening(self, name: SessionName, message: MessageReceived | None) -> str:
        """Return the first message's words or, if it has none, the name of its file."""
        if not message or message.text != NO_WORDS:
            return _shortened(plain(message.text, _TITLE_WIDTH + 1) or message.text) if message else ""
        notes = [each.event for each in self._store.event_reader.after(name, 0, 5, [NoteAdded])]
        path = next(filter(None, (attached_path(x.text) for x in notes if isinstance(x, NoteAdded))), "")
        return _shortened(name_of(path))

    def _usual_title(self, name: SessionName) -> SessionTitle:
        _, key, message = self._language, name[1], self.first_message(name)
        opening = self._opening(name, message)
        # The sender is stored as the model was told it, with any name in quotation marks.
        sender = next(iter(re.findall("“(.*?)”", message.sender if message else "")), "")
        if key == MAIN:
            return SessionTitle(_("Main chat"), _("Web and terminal"), "chat")
        if (job := self.job_title(key)) or key.startswith("cron:"):
            return SessionTitle(job or sender or _("A removed job"), _("Job"), "clock")
        if key.startswith(SUBAGENT_PREFIX):
            return SessionTitle(opening or _("Sub-agent"), _("Sub-agent"), "branch")
        if key.startswith("hook:"):
            return SessionTitle(sender or opening or _("Webhook"), _("Webhook"), "bolt")
        if found := _CHANNEL_KEY.fullmatch(key):
            return self._in_an_app(found, sender, opening)
        source = _("Web") if key.startswith(WEB) else _("API") if key.startswith("api:") else _("Terminal or API")
        if not _MADE_UP_KEY.search(key):
            return SessionTitle(key, source, "chat")
        was_deleted = not message and self._store.conversations.was_deleted(name)
        return SessionTitle(opening or (_("A deleted chat") if was_deleted else _("New chat")), source, "chat")

    def _in_an_app(self, key: re.Match[str], sender: str, opening: str) -> SessionTitle:
        """Return a chat's title. The names of groups and topics are not stored, so those go by their first words."""
        _, (kind, account, audience, chat, thread) = self._language, key.groups()
        name = _.translate(app_title(kind))
        source = name if account == "default" else f"{name} ({account})"
        if audience == "group":
            return SessionTitle(opening or _("{app} group", app=name), _("{app} group", app=source), "people", name)
        if audience == "guest":
            return SessionTitle(
                sender or opening or _("{app} guest", app=name), _("{app} guest", app=source), "people", name
            )
        known = self._config.current.accounts.get(f"{kind}.{account}")
        is_first = not known or known.table.owners[:1] == [chat]
        own = _("You on {app}", app=name) if is_first else _("Another owner on {app}", app=name)
        return SessionTitle(opening if opening and (thread or not is_first) else own, source, "phone", name)

    def job_title(self, key: str) -> str:
        return self._language.translate(self._job_titles.title_of(key) or "")


def _shortened(text: str) -> str:
    start = one_line(text, _TITLE_WIDTH + 1)
    length = next(n for n in range(min(len(start), _TITLE_WIDTH), -1, -1) if cell_len(start[:n]) <= _TITLE_WIDTH)
    return escape_controls(one_line(start, max(1, length)))


def plain(markdown: str, width: int) -> str:
    """Return the prose that the markdown begins with, on one line."""
    prose = re.split(r"\n\s*(?:\||```)", markdown.strip()[: 4 * width])[0]
    return one_line(styled(prose).text, width)
