"""An agent's past conversations, as its tools see them."""

from datetime import date, datetime, time, timedelta, tzinfo
from typing import TYPE_CHECKING

from yabby.core.events import CHILD, MessageReceived, ModelReplied, ToolFinished
from yabby.core.jobs import is_jobs
from yabby.core.memory import Spoken
from yabby.core.silence import worth_reporting
from yabby.core.tool import ToolError
from yabby.core.values import Label
from yabby.memory.dates import periods

if TYPE_CHECKING:
    from yabby.app.app import App
    from yabby.store import Journal


def between(first: date, last: date, zone: tzinfo) -> tuple[datetime, datetime]:
    return datetime.combine(first, time(), zone), datetime.combine(last + timedelta(1), time(), zone)


def is_routine(spoken: Spoken) -> bool:
    """In a job's or a sub-agent's session, all but the owner's own words and what a job had to tell them."""
    event, key = spoken.event, spoken.session
    if not (is_jobs(key) or key.startswith(CHILD)) or (isinstance(event, MessageReceived) and not event.task):
        return False
    return not (is_jobs(key) and isinstance(event, ModelReplied) and not event.calls and worth_reporting(event.text))


class SessionPast:
    def __init__(self, app: "App", journal: "Journal") -> None:
        self._app, self._journal, self._transcripts = app, journal, app.store.transcripts(journal.agent)
        self.zone = app.config.timezone

    def sessions(self, day: str | None) -> list[tuple[str, str, Label]]:
        active = {each.session for each in self.spoken(None, day)} if day else None
        return [
            (
                each.key,
                f"{each.messages:,} messages, last active {each.updated.astimezone(self.zone):%Y-%m-%d %H:%M}",
                Label.UNTRUSTED if each.key.startswith("hook:") else Label.OWNER,  # a webhook can choose its key
            )
            for each in self._app.store.sessions()
            if each.agent == self._journal.agent
            and each.messages
            and (active is None or each.key in active)
            and not each.key.startswith(CHILD)
        ]

    def spoken(self, key: str | None, day: str | None) -> list[Spoken]:
        lengths = self._transcripts.lengths()
        if key and key not in lengths:
            raise ToolError("There is no such session. sessions_list shows them.", Label.OWNER)
        if not day:
            return self._transcripts.stretch(key := key or self._journal.key, 1, lengths[key])
        if not (found := periods(day, self._app.library.today())[0]):
            raise ToolError("Give the day like 2027-03-01, today or yesterday.", Label.OWNER)
        during = self._transcripts.during(*between(found[0].first, found[0].last, self.zone))
        return [each for each in during if (each.session == key if key else not is_routine(each))]

    def result_of(self, key: str | None, call: str) -> ToolFinished | None:
        return self._transcripts.result_of(key or self._journal.key, call)
