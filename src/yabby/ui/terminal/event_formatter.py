"""`EventFormatter`: turns the events of a journal into what a terminal shows."""

from collections.abc import Callable, Iterator

from yabby.core.cards import call_card, held_work_card
from yabby.core.events import (
    ApprovalRequested,
    CallRefused,
    Event,
    FilesAttached,
    ModelAsked,
    ModelFailed,
    ModelReplied,
    NoticeGiven,
    Outcome,
    ToolFinished,
    ToolStarted,
    WorkHeld,
)
from yabby.core.messages import file_notice
from yabby.core.notices import Notice
from yabby.core.values import Fault
from yabby.ui.terminal.plain_screen import DisplayEvent


class EventFormatter:
    def __init__(self, translate: Callable[[str], str]) -> None:
        self._translate = translate
        self._calls: dict[str, str] = {}
        self._refusals: dict[str, str] = {}

    def display_events(self, event: Event) -> Iterator[DisplayEvent]:
        """Yield what to show for an event, in the owner's language."""
        return (tuple(map(self._translate, each)) for each in self._in_english(event))

    def _in_english(self, event: Event) -> Iterator[tuple[str, ...]]:
        match event:
            case ModelAsked():
                yield "doing", Notice("thinking")
            case ModelReplied():
                self._calls |= {call.id: call.name for call in event.calls}
                yield "replied", event.visible_text
            case FilesAttached():
                yield from (("notice", file_notice(each)) for each in event.files)
            case ModelFailed():
                yield ("void",)
                if event.fault in (Fault.PASSING, Fault.EMPTY):
                    yield "done", Notice("↻ {model}: {cause}", model=event.model, cause=event.cause)
            case CallRefused():
                self._refusals[event.call_id] = event.reason
                self._calls[event.call_id] = str(event.action)
            case ToolStarted():
                self._calls[event.call_id] = str(event.action)
                yield "doing", str(event.action)
            case ToolFinished(outcome=Outcome.OK, is_put_back=False):
                if event.call_id in self._calls:  # a wait or a sub-agent from an earlier turn is not
                    yield "done", Notice("✓ {call}", call=self._calls[event.call_id])
            case ToolFinished():
                call = self._calls.get(event.call_id, Notice("a call"))
                yield "failed", call, self._why_failed(event)
            case NoticeGiven():
                yield "notice", event.text
            case ApprovalRequested():
                yield "notice", call_card(event).notice
            case WorkHeld():
                yield "notice", held_work_card(event).notice

    def _why_failed(self, event: ToolFinished) -> str:
        """Return the reason for the owner. The result of a refused or stopped call is worded for the model."""
        if reason := self._refusals.pop(event.call_id, None):
            return reason
        if event.is_put_back:
            return Notice.in_context("state", "put back")
        if event.outcome in (Outcome.STOPPED, Outcome.INTERRUPTED):
            return Notice.in_context("state", event.outcome)
        return event.text.strip().rpartition("\n")[2]
