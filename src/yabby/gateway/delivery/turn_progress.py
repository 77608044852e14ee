"""`TurnProgress`: tracks what a session is doing right now, for its chat to show."""

from collections.abc import Iterable
from datetime import datetime, timedelta

from yabby.core.events import Event, ModelAsked, ModelFailed, ModelReplied, ToolStarted, TurnEnded
from yabby.core.notices import Notice
from yabby.core.protocols import Clock
from yabby.core.text import one_line
from yabby.features.subagents.supervisor import SubagentSupervisor
from yabby.sessions.hooks import SessionHooks
from yabby.sessions.session import Session

STREAM_AFTER = timedelta(seconds=1)  # a reply that is whole by then comes as one message
PROGRESS_AFTER = timedelta(seconds=8)
_MAX_KEPT = 20_000
_A_MINUTE = timedelta(minutes=1)


class ProgressFollower:
    def follow(self, progress: "TurnProgress") -> None:
        """Take note of a turn that may be shown in a chat. This is called at each of its events."""


class TurnProgress(SessionHooks):
    def __init__(
        self, session: Session, subagents: SubagentSupervisor, followers: Iterable[ProgressFollower], clock: Clock
    ) -> None:
        self.session, self._subagents, self._followers, self._clock = session, subagents, followers, clock
        self._words = self._doing = ""
        self._began: datetime | None = None
        self._words_began = clock.now()

    @property
    def is_shown(self) -> bool:
        """Whether a chat shows this turn. A job's run and a sub-agent show nothing until they are done."""
        return not self.session.state.task and self.session.is_working

    def event(self, event: Event) -> None:
        match event:
            case ModelAsked():
                self._words, self._doing, self._began = "", Notice("thinking"), self._began or self._clock.now()
            case ModelReplied() | ModelFailed():
                self._words = ""
            case ToolStarted():
                self._doing, self._began = (
                    Notice.of(event.action).map(lambda text: one_line(text, 120)),
                    self._began or self._clock.now(),
                )
            case TurnEnded():
                self._words, self._began = "", self._began if self.session.state.children else None
        for follower in () if self.session.state.task else self._followers:
            follower.follow(self)

    def text(self, delta: str) -> None:
        if not self._words:
            self._words_began = self._clock.now()
        if len(self._words) < _MAX_KEPT:
            self._words += delta

    def progress(self, task: str, done: int, total: int) -> None:
        self._doing = Notice("{task} {percent}%", task=task, percent=done * 20 // total * 5)

    def words(self) -> str:
        return self._words.strip() if self._clock.now() - self._words_began >= STREAM_AFTER else ""

    def progress_line(self) -> str:
        if not self._began or (spent := self._clock.now() - self._began) < PROGRESS_AFTER:
            return ""
        doing, facts = self._subagents.progress_line(), []
        if self.session.lock.is_running:
            doing, steps, minutes = self._doing, len(self.session.state.successful_calls()), spent // _A_MINUTE
            facts += [Notice.plural("{n} step done", "{n} steps done", steps)] if steps else []
            facts += [Notice("{n} min", n=minutes)] if minutes else []
        facts_line = Notice.joined(" · ", [*facts, Notice("/stop ends it")])
        return Notice("⏳ {doing}\n{facts}", doing=doing, facts=facts_line)
