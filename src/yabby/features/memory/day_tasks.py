"""Sorts a day's events into tasks, each with its calls and what became of them."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field

from yabby.core.events import (
    Answer,
    ApprovalAnswered,
    ApprovalRequested,
    CallRefused,
    Event,
    MessageReceived,
    ModelFailed,
    ModelReplied,
    Outcome,
    Status,
    ToolFinished,
    ToolStarted,
    TurnEnded,
)
from yabby.core.memory import TranscriptEntry
from yabby.core.values import Label
from yabby.runtime.tools.toolbox import unwrapped

_CALL_EVENTS = (ToolStarted, ToolFinished, CallRefused, ApprovalRequested, ApprovalAnswered)
TASK_KINDS = tuple(each.kind for each in (MessageReceived, ModelReplied, ModelFailed, TurnEnded, *_CALL_EVENTS))
"""The kinds of event that `tasks_in` reads."""

_LAST_REMARK = re.compile(r"(?m)^\[(?:Exit code (-?[0-9]{1,3})\.|(Ended after) )")
_HTTP_STATUS = re.compile(r"HTTP ([1-5][0-9][0-9])\b")


@dataclass
class DayCall:
    tool: str
    """The name as the model or an MCP server has chosen it, so it is untrusted."""
    arguments: dict[str, object] | None = None
    """None if a script made the call."""
    label: Label = Label.UNTRUSTED
    """The label of the reply that made the call."""
    has_started: bool = False
    was_asked: bool = False
    answer: Answer | None = None
    is_refused: bool = False
    result: ToolFinished | None = None

    @property
    def failure(self) -> str:
        """How the call failed, if it did. Nothing but digits is taken from what it printed."""
        if self.is_refused and self.answer is Answer.NO:
            return "the owner refused it"
        if self.is_refused:
            return "the owner did not answer its card" if self.was_asked and not self.answer else "it was not allowed"
        if not self.result or self.result.outcome is Outcome.OK:
            return ""
        if self.result.outcome is not Outcome.ERROR:
            return f"it was {self.result.outcome}"
        if not self.has_started:
            return "it was not run, since the call was faulty"
        if remarks := _LAST_REMARK.findall(self.result.text):
            return "it timed out" if remarks[-1][1] else f"exit status {remarks[-1][0]}"
        return f"HTTP status {found[1]}" if (found := _HTTP_STATUS.match(self.result.text)) else "it gave an error"


@dataclass(eq=False)
class DayTask:
    """The work for a message, also what goes on after a card or a wait while other messages have come between."""

    session: str
    entries: list[TranscriptEntry] = field(default_factory=list)
    calls: list[DayCall] = field(default_factory=list)
    status: Status | None = None

    @property
    def events(self) -> list[Event]:
        return [each.event for each in self.entries]

    @property
    def owners_words(self) -> list[str]:
        return [each.text for each in self.events if isinstance(each, MessageReceived) and each.by_owner]

    @property
    def is_owners(self) -> bool:
        return bool(self.owners_words)

    @property
    def job(self) -> str:
        """The id of the job that it is a run of, if any."""
        first = self.entries[0].event
        return first.task.job if isinstance(first, MessageReceived) and first.task and not self.is_owners else ""

    @property
    def steps(self) -> int:
        """The number of calls that the model has made."""
        return sum(each.arguments is not None for each in self.calls)


def tasks_in(entries: Iterable[TranscriptEntry]) -> list[DayTask]:
    """Return the tasks of entries that are in order of their sessions. Groups and guests are left out."""
    tasks, calls, task = list[DayTask](), dict[str, DayCall](), DayTask("")
    task_of_call: dict[str, DayTask] = {}
    for entry in (each for each in entries if not each.public):
        event = entry.event
        if task.session != entry.session or (task.status and isinstance(event, MessageReceived)):
            tasks.append(task := DayTask(entry.session))
        elif task.status and isinstance(event, ToolStarted | ToolFinished):
            task = task_of_call.get(event.call_id, task)
        task.entries.append(entry)
        if isinstance(event, TurnEnded):
            task.status = event.status
        elif isinstance(event, ModelReplied):
            task.status = None
            calls |= {each.id: DayCall(*unwrapped(each), event.label) for each in event.calls}
            task.calls += (calls[each.id] for each in event.calls)
            task_of_call |= {each.id: task for each in event.calls}
        elif isinstance(event, ToolStarted | CallRefused) and event.call_id not in calls:
            calls[event.call_id] = DayCall(event.tool)
            task.calls.append(calls[event.call_id])
        if isinstance(event, _CALL_EVENTS) and (call := calls.get(event.call_id)):
            _apply(call, event)
    return tasks


def _apply(call: DayCall, event: Event) -> None:
    match event:
        case ToolStarted():
            call.tool, call.has_started = event.tool, True
        case CallRefused():
            call.tool, call.is_refused = event.tool, True
        case ApprovalRequested():
            call.was_asked = True
        case ApprovalAnswered():
            call.answer = event.answer
        case ToolFinished():
            call.result = event
