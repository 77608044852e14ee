"""What a session is doing right now, for its chat to show."""

from collections.abc import Callable
from datetime import datetime, timedelta

from yabby.app import Session
from yabby.core.events import Event, ModelAsked, ModelFailed, ModelReplied, ToolStarted, TurnEnded
from yabby.core.text import one_line
from yabby.runtime import Watcher

STREAM_AFTER = timedelta(seconds=1)  # a reply that is whole by then comes as one message
PROGRESS_AFTER = timedelta(seconds=8)
_MOST_KEPT = 20_000


class Live(Watcher):
    def __init__(self, session: Session, on_change: Callable[["Live"], None]) -> None:
        self.session, self._clock, self._on_change = session, session.app.clock, on_change
        self._words = self._doing = ""
        self._began: datetime | None = None
        self._words_began = self._clock.now()

    @property
    def is_working(self) -> bool:
        """A job's run and a sub-agent show nothing until they are done."""
        session = self.session
        return not session.standing.task and (session.is_running or session.app.crew.is_working(session))

    def event(self, event: Event) -> None:
        match event:
            case ModelAsked():
                self._words, self._doing, self._began = "", "thinking", self._began or self._clock.now()
            case ModelReplied() | ModelFailed():
                self._words = ""
            case ToolStarted():
                self._doing, self._began = one_line(str(event.action), 120), self._began or self._clock.now()
            case TurnEnded():
                self._words, self._began = "", self._began if self.session.standing.children else None
        if not self.session.standing.task:
            self._on_change(self)

    def text(self, delta: str) -> None:
        if not self._words:
            self._words_began = self._clock.now()
        if len(self._words) < _MOST_KEPT:
            self._words += delta

    def progress(self, task: str, done: int, total: int) -> None:
        self._doing = f"{task} {done * 20 // total * 5}%"

    def words(self) -> str:
        return self._words.strip() if self._clock.now() - self._words_began >= STREAM_AFTER else ""

    def progress_line(self) -> str:
        if not self._began or (spent := self._clock.now() - self._began) < PROGRESS_AFTER:
            return ""
        if not self.session.is_running:
            return f"⏳ {self.session.app.crew.progress(self.session)}\n/stop ends it"
        steps, minutes = len(self.session.standing.done_so_far()), spent // timedelta(minutes=1)
        facts = [steps and f"{steps} step{'s' * (steps > 1)} done", minutes and f"{minutes} min", "/stop ends it"]
        return f"⏳ {self._doing}\n{' · '.join(str(each) for each in facts if each)}"
