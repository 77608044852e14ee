"""`TurnResult`, the reply and notices that a caller gets from a turn, and the observer that collects it."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from yabby.core.cards import call_card, held_work_card
from yabby.core.events import (
    ApprovalRequested,
    Deferred,
    Event,
    FilesAttached,
    MessageReceived,
    ModelAsked,
    ModelConsulted,
    ModelFailed,
    ModelReplied,
    NoticeGiven,
    Status,
    TurnEnded,
    Woke,
    WorkHeld,
)
from yabby.core.messages import file_notice
from yabby.core.notices import Translatable
from yabby.core.values import Usage
from yabby.runtime.observer import TurnObserver


@dataclass
class TurnResult:
    session: str
    reply: str = ""
    """The model's closing words alone."""
    notices: list[Translatable] = field(default_factory=list)
    status: Status = Status.DONE
    usage: Usage = field(default_factory=Usage)


class ObserverGroup(TurnObserver):
    """Passes everything on to several observers. `followers` may change while the group is in use."""

    def __init__(self, own: Sequence[TurnObserver], followers: Sequence[TurnObserver]) -> None:
        self._own, self._followers = own, followers

    def _all(self) -> list[TurnObserver]:
        return [*self._own, *(each for each in self._followers if each not in self._own)]

    def event(self, event: Event) -> None:
        for each in self._all():
            each.event(event)

    def text(self, delta: str) -> None:
        for each in self._all():
            each.text(delta)

    def progress(self, task: str, done: int, total: int) -> None:
        for each in self._all():
            each.progress(task, done, total)


class ResultCollector(TurnObserver):
    """Builds the result of a turn, and passes everything on.

    When several messages share a turn, each gets the first closing words that were written with it in view.
    """

    def __init__(self, result: TurnResult, observer: TurnObserver) -> None:
        self.result, self._observer = result, observer
        self.has_ended = self.has_children = False
        self._is_unseen = self._is_answered = False
        self._answers: list[str] = []
        self._last_words = ""

    @property
    def is_connected(self) -> bool:
        return self._observer.is_connected

    def event(self, event: Event) -> None:
        match event:
            case MessageReceived():
                self._is_unseen = True
            case ModelAsked():
                self._is_unseen = False
            case ModelReplied():
                self.result.usage += event.usage
                self._last_words = event.visible_text
                if not (self._is_unseen or self._is_answered or event.calls):
                    self._answers.append(event.visible_text)
                    self.result.reply, self._is_answered = "\n\n".join(filter(None, self._answers)), True
            case Deferred():
                self.has_children |= event.reason == "child"
            case Woke():
                self.result.usage, self._is_answered = self.result.usage + event.usage, False
            case ModelFailed() | ModelConsulted():
                self.result.usage += event.usage
            case FilesAttached():
                self.result.notices += map(file_notice, event.files)
            case NoticeGiven():
                self.result.notices.append(event.text)
            case ApprovalRequested():
                self.result.notices.append(call_card(event).notice)
            case WorkHeld():
                self.result.notices.append(held_work_card(event).notice)
            case TurnEnded():
                self.result.status, self.has_ended = event.status, True
                if event.status is Status.WAITING and not self._answers:  # what it said as it began to wait
                    self.result.reply = self._last_words
        self._observer.event(event)

    def show_hold(self, held: WorkHeld) -> None:
        """End the result with the question whether the work shall go on."""
        if held_work_card(held).notice not in self.result.notices:
            self.event(held)
        self.result.status = Status.NEEDS_APPROVAL

    def text(self, delta: str) -> None:
        if not self._is_unseen:
            self._observer.text(delta)

    def progress(self, task: str, done: int, total: int) -> None:
        self._observer.progress(task, done, total)
