"""`RunSummary`: reads the outcome of a job's run from its events."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from yabby.core.cards import NOBODY_ANSWERED
from yabby.core.events import (
    Event,
    FilesAttached,
    MessageReceived,
    ModelReplied,
    NoticeGiven,
    Outcome,
    RepliesRead,
    Status,
    ToolFinished,
    ToolStarted,
    TurnEnded,
)
from yabby.core.language.control_words import reportable_text, visible_text
from yabby.core.notices import Notice
from yabby.core.text import one_line
from yabby.core.tool import NO_OUTPUT
from yabby.core.values import Label, ReplyFile, Task
from yabby.features.jobs.model import RunStatus
from yabby.runtime.tools.toolbox import unwrapped


@dataclass
class RunSummary:
    """The outcome of a run so far. `words`, `files` and `notices` hold each with the sequence number of its event."""

    task: Task | None = None
    """The run's newest task. A script that wakes the model has two."""
    status: RunStatus = "ok"
    cause: str = ""
    output: str = ""
    """The script's output."""
    words: list[tuple[int, str]] = field(default_factory=list)
    files: list[tuple[int, ReplyFile]] = field(default_factory=list)
    sent: list[str] = field(default_factory=list)
    """The texts that the run has sent with the `message` tool."""
    unsent: dict[str, str] = field(default_factory=dict)
    """The text of each `message` call that has not ended well, by the call's id."""
    last_reply_seq: int = 0
    notices: list[tuple[int, Notice]] = field(default_factory=list)
    job_changes: set[str] = field(default_factory=set)
    """The notices that say what the run has scheduled or changed."""
    did: list[str] = field(default_factory=list)
    last_problem: Literal["crash", "unanswered"] | None = None
    """The problem that `cause` is about, if a later event may replace it."""
    label: Label = Label.OWNER
    links: set[str] = field(default_factory=set)
    """The links that count as found in the run."""


def summarize_run(run: int, entries: Sequence[tuple[int, Event]]) -> RunSummary:
    """Summarise a run. The owner's messages in a job's session, and the answers, are no part of it."""
    summary, task = RunSummary(), None
    for seq, event in entries:
        if isinstance(event, MessageReceived):
            task = event.task if event.task and event.task.run == run else None
            summary.task = task or summary.task
        if task:
            summary.label = Label.UNTRUSTED if event.label is Label.UNTRUSTED else summary.label
            summary.links.update(event.links if isinstance(event, ToolFinished) else task.links)
            _apply(summary, seq, event, is_script=task.role == "script")
    return summary


def messages_in(reply: ModelReplied) -> dict[str, str]:
    """Return the texts that a reply would send with the `message` tool, by the ids of its calls."""
    calls = {each.id: unwrapped(each) for each in reply.calls}
    return {key: str(given["text"]) for key, (name, given) in calls.items() if name == "message" and given.get("text")}


def _apply(summary: RunSummary, seq: int, event: Event, is_script: bool) -> None:
    match event:
        case ToolFinished(outcome=Outcome.OK) if is_script:
            summary.output = "" if event.text == NO_OUTPUT else visible_text(event.text)
        case ToolFinished() if is_script:
            summary.status, summary.cause = "failed", Notice.of(event.text)
            summary.last_problem = "crash" if event.outcome is Outcome.INTERRUPTED else None
        case NoticeGiven() if is_script and summary.last_problem == "crash":
            summary.cause, summary.last_problem = event.text, None  # the same crash, in words for the owner
        case ToolStarted() if not is_script:
            summary.did.append(one_line(str(event.action), 100))
        case ToolFinished(outcome=Outcome.OK) if event.call_id in summary.unsent:
            summary.sent.append(summary.unsent.pop(event.call_id))
        case ModelReplied() if event.calls:
            summary.unsent |= messages_in(event)
        case ModelReplied():
            summary.last_reply_seq = seq
            if words := reportable_text(event.text_without_media):
                summary.words.append((seq, words))
            elif event.visible_text:
                summary.did.append(Notice("noted: {text}", text=one_line(event.visible_text, 200)))
        case FilesAttached():
            summary.files += [(seq, each) for each in event.files]
        case RepliesRead(is_all_clear=True) if summary.words and summary.words[-1][0] == summary.last_reply_seq:
            summary.did.append(Notice("noted: {text}", text=one_line(summary.words.pop()[1], 200)))
        case NoticeGiven() if not event.approval:
            summary.notices.append((seq, event.text))
            if event.public:
                summary.job_changes.add(event.text)
        case TurnEnded(status=Status.FAILED | Status.STOPPED):
            summary.status = "failed" if event.status is Status.FAILED else "stopped"
            if summary.notices and summary.notices[-1][0] == seq - 1:
                summary.cause, summary.last_problem = summary.notices.pop()[1], None
        case TurnEnded(status=Status.NEEDS_APPROVAL):
            summary.status, summary.cause = "failed", NOBODY_ANSWERED
            summary.last_problem = "unanswered"
        case TurnEnded() if not is_script or summary.last_problem == "unanswered":
            summary.status, summary.cause = "ok", ""
