"""`SessionHistory`: reads an agent's past conversations for its tools."""

from dataclasses import dataclass

from yabby.config.source import ConfigSource
from yabby.core.events import SUBAGENT_PREFIX, MessageReceived, ModelReplied, ToolFinished
from yabby.core.language.control_words import reportable_text
from yabby.core.language.dates import periods
from yabby.core.language.times import span_of_days
from yabby.core.memory import TranscriptEntry
from yabby.core.tool import ToolError
from yabby.core.values import Label
from yabby.features.jobs.job_kind import JobKinds
from yabby.store.journal import Journal, SessionInfo
from yabby.store.store import Store


def is_routine(entry: TranscriptEntry, kinds: JobKinds) -> bool:
    """Whether the entry is a job's or a sub-agent's routine, not the owner's words or a job's report to them."""
    event, is_job = entry.event, kinds.is_job_session(entry.session)
    if not (is_job or entry.session.startswith(SUBAGENT_PREFIX)):
        return False
    if isinstance(event, MessageReceived):
        return bool(event.task)
    return not (is_job and isinstance(event, ModelReplied) and not event.calls and reportable_text(event.text))


@dataclass
class SessionHistory:
    _config: ConfigSource
    _store: Store
    _journal: Journal
    _kinds: JobKinds

    def __post_init__(self) -> None:
        self._transcripts, self.zone = self._store.transcripts(self._journal.agent), self._config.current.timezone

    def sessions(self, day: str | None) -> list[SessionInfo]:
        active = {each.session for each in self.entries(None, day)} if day else None
        own = [each for each in self._store.sessions() if each.agent == self._journal.agent and each.messages]
        return [x for x in own if (active is None or x.key in active) and not x.key.startswith(SUBAGENT_PREFIX)]

    def entries(self, key: str | None, day: str | None) -> list[TranscriptEntry]:
        lengths = self._transcripts.lengths()
        if key and key not in lengths:
            raise ToolError("There is no such session. sessions_list shows them.", Label.OWNER)
        if not day:
            return self._transcripts.between(key := key or self._journal.key, 1, lengths[key])
        if not (found := periods(day, self._config.today())[0]):
            raise ToolError("Give the day like 2027-03-01, today or yesterday.", Label.OWNER)
        during = self._transcripts.during(*span_of_days(found[0].first, found[0].last, self.zone))
        return [each for each in during if (each.session == key if key else not is_routine(each, self._kinds))]

    def result_of(self, key: str | None, call: str) -> ToolFinished | None:
        return self._transcripts.result_of(key or self._journal.key, call)
