"""What a turn came to, for the one who asked for it."""

from dataclasses import dataclass, field

from yabby.core.cards import call_card
from yabby.core.events import (
    ApprovalRequested,
    Event,
    MessageReceived,
    ModelAsked,
    ModelConsulted,
    ModelFailed,
    ModelReplied,
    NoticeGiven,
    Status,
    TurnEnded,
)
from yabby.core.values import Usage
from yabby.runtime import Watcher


@dataclass
class TurnResult:
    session: str
    reply: str = ""
    """The model's closing words alone."""
    notices: list[str] = field(default_factory=list)
    status: Status = Status.DONE
    usage: Usage = field(default_factory=Usage)


class Collector(Watcher):
    """Builds the result of a turn, and passes everything on.

    When several messages share a turn, each gets the first closing words that were written with it in view.
    """

    def __init__(self, result: TurnResult, watcher: Watcher) -> None:
        self.result, self._watcher = result, watcher
        self.has_ended = False
        self._is_unseen = self._is_answered = False

    def event(self, event: Event) -> None:
        match event:
            case MessageReceived():
                self._is_unseen = True
            case ModelAsked():
                self._is_unseen = False
            case ModelReplied():
                self.result.usage += event.usage
                if not (self._is_unseen or self._is_answered or event.calls):
                    self.result.reply, self._is_answered = event.text, True
            case ModelFailed() | ModelConsulted():
                self.result.usage += event.usage
            case NoticeGiven():
                self.result.notices.append(event.text)
            case ApprovalRequested():
                self.result.notices.append(str(call_card(event)))
            case TurnEnded():
                self.result.status, self.has_ended = event.status, True
        self._watcher.event(event)

    def text(self, delta: str) -> None:
        if not self._is_unseen:
            self._watcher.text(delta)

    def progress(self, task: str, done: int, total: int) -> None:
        self._watcher.progress(task, done, total)
