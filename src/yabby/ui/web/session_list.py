"""`SessionList`: sorts the sessions into the groups that the sidebar and the Conversations page show."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from yabby.config.home import MAIN
from yabby.store.event_reader import SessionHeading, SessionName
from yabby.store.store import Store
from yabby.ui.web.notifications import Notifications
from yabby.ui.web.session_titles import SessionTitle, SessionTitles

Group = Literal["chats", "jobs", "archived"]

MAIN_CHAT = (MAIN, MAIN)
CHATS_IN_THE_SIDEBAR, JOBS_IN_THE_SIDEBAR = 30, 15


@dataclass(frozen=True)
class SessionRow:
    name: SessionName
    title: SessionTitle
    updated: datetime | None
    """None for a chat in which nothing has been said."""
    is_working: bool
    is_pinned: bool
    is_archived: bool
    waiting: int
    """Its unread messages and open cards."""


class SessionList:
    def __init__(self, titles: SessionTitles, notifications: Notifications, store: Store) -> None:
        self._titles, self._waiting = titles, notifications.by_chat
        self._headings = {each.name: each for each in store.event_reader.sessions()}
        self._groups: dict[Group, list[SessionName]] = {"chats": [MAIN_CHAT], "jobs": [], "archived": []}
        pinned = [each.name for each in self._headings.values() if each.is_pinned]
        not_begun = [name for name in self._waiting if name[1] and name not in self._headings]
        for name in dict.fromkeys([*pinned, *not_begun, *self._headings]):
            if name != MAIN_CHAT:
                self._groups[self._group_of(name, self._headings.get(name))].append(name)

    def _group_of(self, name: SessionName, heading: SessionHeading | None) -> Group:
        if heading and heading.is_archived and not self._waiting[name]:
            return "archived"
        return "jobs" if self._titles.is_unattended(name) and not (heading and heading.is_pinned) else "chats"

    def count(self, group: Group) -> int:
        return len(self._groups[group])

    def page(self, group: Group, offset: int, limit: int) -> list[SessionRow]:
        return list(map(self.row, self._groups[group][offset : offset + limit]))

    def in_the_sidebar(self, group: Group) -> list[SessionRow]:
        """Return the group's first sessions, and any other that is pinned or has something waiting."""
        limit = JOBS_IN_THE_SIDEBAR if group == "jobs" else CHATS_IN_THE_SIDEBAR
        names = self._groups[group]
        return [self.row(x) for at, x in enumerate(names) if at < limit or self._waiting[x] or self._is_pinned(x)]

    def row(self, name: SessionName) -> SessionRow:
        heading = self._headings.get(name)
        return SessionRow(
            name,
            self._titles.title(name),
            heading.updated if heading else None,
            self._titles.is_working(name),
            self._is_pinned(name),
            bool(heading and heading.is_archived),
            self._waiting[name],
        )

    def _is_pinned(self, name: SessionName) -> bool:
        return name in self._headings and self._headings[name].is_pinned
