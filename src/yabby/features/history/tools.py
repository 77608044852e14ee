"""The `sessions_list` and `sessions_history` tools, and the service that reads past conversations for them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import tzinfo
from typing import ClassVar

from pydantic import Field

from yabby.config.source import ConfigSource
from yabby.core.events import SUBAGENT_PREFIX, MessageReceived, ModelReplied, ToolFinished
from yabby.core.language.dates import periods
from yabby.core.language.times import span_of_days
from yabby.core.memory import TranscriptEntry
from yabby.core.notices import Notice
from yabby.core.text import counted, one_line
from yabby.core.tool import Output, OutputBudget, Tool, ToolError
from yabby.core.values import Action, Effect, Label, Recovery, weakest
from yabby.features.jobs.job_kind import JobKinds
from yabby.store.journal import Journal, SessionInfo
from yabby.store.store import Store

MAX_SESSIONS = 50

_DAY = Field(default=None, description="A date, today, yesterday, last week or the like")
_OWNER_ONLY = Field(default=False, description="Only the owner's own words, which you may act on without asking")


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
        return [each for each in during if (each.session == key if key else not self._kinds.is_routine(each))]

    def result_of(self, key: str | None, call: str) -> ToolFinished | None:
        return self._transcripts.result_of(key or self._journal.key, call)


class SessionsList(Tool):
    """List your conversations, newest first."""

    name: ClassVar[str] = "sessions_list"
    recovery: ClassVar[Recovery] = Recovery.REPEAT

    day: str | None = _DAY

    def action(self) -> Action:
        return Action(effect=Effect.LOOK, verb="list", target=Notice("sessions"))

    async def run(self, history: SessionHistory) -> Output:
        found, lines, label = history.sessions(self.day), [], Label.OWNER
        for each in found[:MAX_SESSIONS]:
            updated = each.updated.astimezone(history.zone)
            lines.append(f"{each.key}: {counted(each.messages, 'message')}, last active {updated:%Y-%m-%d %H:%M}")
            if each.key.startswith("hook:"):  # a webhook can choose its key
                label = Label.UNTRUSTED
        if len(found) > MAX_SESSIONS:
            lines.append(f"[{len(found) - MAX_SESSIONS:,} more. Name a day.]")
        return Output("\n".join(lines) or "There are none.", label)


class SessionsHistory(Tool):
    """Read what was said in past conversations, or the full output of an earlier tool call that has been cut."""

    name: ClassVar[str] = "sessions_history"
    reports_live_state: ClassVar[bool] = False
    recovery: ClassVar[Recovery] = Recovery.REPEAT

    session: str | None = Field(default=None, description="A key; default: this one or, with a day, all")
    day: str | None = _DAY
    owner_only: bool = _OWNER_ONLY
    line: int | None = Field(default=None, ge=0, description="Start here, as memory_search cites it")
    call: str | None = Field(default=None, description="The id of a tool call")
    offset: int = Field(default=0, ge=0, description="Characters to skip")

    def action(self) -> Action:
        target = self.call or self.session or self.day or Notice("this session")
        return Action(effect=Effect.LOOK, verb="look back at", target=target)

    async def run(self, history: SessionHistory, budget: OutputBudget) -> Output:
        key = self.session and self.session.removeprefix("sessions/")
        if self.call:
            if not (result := history.result_of(key, self.call)):
                raise ToolError("That session has no finished call with that id.", Label.OWNER)
            return Output(self._page(result.text, budget), result.label, result.images)
        entries = [each for each in history.entries(key, self.day) if each.seq >= (self.line or 0)]
        if self.owner_only:
            entries = [x for x in entries if isinstance(x.event, MessageReceived) and x.event.by_owner]
        text = "\n".join(_lines(entries, history.zone, with_keys=not self.owner_only))
        return Output(self._page(text, budget) or "Nothing was said.", weakest([each.event.label for each in entries]))

    def _page(self, text: str, budget: int) -> str:
        page = text[self.offset : self.offset + budget].encode()[:budget].decode(errors="ignore")
        end = self.offset + len(page)
        more = f"\n[For the other {len(text) - end:,} characters, call again with offset={end}.]"
        return page + more if end < len(text) else page


def _lines(entries: Sequence[TranscriptEntry], zone: tzinfo, with_keys: bool) -> Iterator[str]:
    session = None
    for each in entries:
        if session != (session := each.session):  # a webhook can choose its session's key
            yield f"## {session if with_keys else 'A conversation'}"
        when = f"{each.seq}. [{each.at.astimezone(zone):%Y-%m-%d %H:%M}]"
        match each.event:
            case MessageReceived() as message:
                who = "Task" if message.task else "Owner" if message.by_owner else "Someone else"
                yield f"{when} {who}: {' '.join(message.text.split())}"
            case ModelReplied() as reply:
                calls = (f"[call {call.id}: {call.name} {one_line(call.arguments, 100)}]" for call in reply.calls)
                yield f"{when} You: {' '.join([*reply.text.split(), *calls])}"
