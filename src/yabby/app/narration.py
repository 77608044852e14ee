"""From a turn's events to the cues that a terminal shows."""

from collections.abc import Iterator

from yabby.core.cards import call_card
from yabby.core.cues import Cue
from yabby.core.events import (
    ApprovalRequested,
    CallRefused,
    Event,
    ModelAsked,
    ModelFailed,
    ModelReplied,
    NoticeGiven,
    Outcome,
    ToolFinished,
    ToolStarted,
)
from yabby.core.values import Fault


class Narrator:
    def __init__(self) -> None:
        self._calls: dict[str, str] = {}

    def cues(self, event: Event) -> Iterator[Cue]:
        match event:
            case ModelAsked():
                yield "doing", "thinking"
            case ModelReplied():
                self._calls |= {call.id: call.name for call in event.calls}
                yield "replied", event.spoken
            case ModelFailed():
                yield ("void",)
                if event.fault in (Fault.PASSING, Fault.EMPTY):
                    yield "done", f"↻ {event.model}: {event.cause}"
            case CallRefused():
                self._calls[event.call_id] = str(event.action)
            case ToolStarted():
                self._calls[event.call_id] = str(event.action)
                yield "doing", str(event.action)
            case ToolFinished(outcome=Outcome.OK):
                if event.call_id in self._calls:  # else it is a wait or a sub-agent from before
                    yield "done", f"✓ {self._calls[event.call_id]}"
            case ToolFinished():
                yield "failed", self._calls.get(event.call_id, "call"), event.text.strip().rpartition("\n")[2]
            case NoticeGiven():
                yield "notice", event.text
            case ApprovalRequested():
                yield "notice", str(call_card(event))
