"""`TurnProgress`: tracks what a session is doing right now, for its chat to show."""

from collections.abc import Iterable
from datetime import datetime, timedelta

from yabby.core.events import Event, ModelAsked, ModelFailed, ModelReplied, ToolStarted, TurnEnded
from yabby.core.protocols import Clock
from yabby.core.text import one_line
from yabby.features.subagents.supervisor import SubagentSupervisor
from yabby.sessions.hooks import SessionHooks
from yabby.sessions.session import Session

STREAM_AFTER = timedelta(seconds=1)  # a reply that is whole by then comes as one message
PROGRESS_AFTER = timedelta(seconds=8)
_MAX_KEPT = 20_000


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
                self._words, self._doing, self._began = "", "thinking", self._began or self._clock.now()
            case ModelReplied() | ModelFailed():
                self._words = ""
            case ToolStarted():
                self._doing, self._began = one_line(str(event.action), 120), self._began or self._clock.now()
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
        self._doing = f"{task} {done * 20 // total * 5}%"

    def words(self) -> str:
        return self._words.strip() if self._clock.now() - self._words_began >= STREAM_AFTER else ""

    def progress_line(self) -> str:
        if not self._began or (spent := self._clock.now() - self._began) < PROGRESS_AFTER:
            return ""
        if not self.session.lock.is_running:
            return f"⏳ {self._subagents.progress_line()}\n/stop ends it"
        steps, minutes = len(self.session.state.successful_calls()), spent // timedelta(minutes=1)
        done = "1 step done" if steps == 1 else f"{steps} steps done"
        facts = [steps and done, minutes and f"{minutes} min", "/stop ends it"]
        return f"⏳ {self._doing}\n{' · '.join(str(each) for each in facts if each)}"
