"""Groups a journal's events, one at a time, into the messages and tool calls that the web app's chat shows."""

import json
import re
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal

from yabby.core.events import (
    ApprovalAnswered,
    ApprovalRequested,
    CallRefused,
    Compacted,
    ConversationStarted,
    Deferred,
    Event,
    FilesAttached,
    Forgot,
    MessageReceived,
    ModelConsulted,
    ModelFailed,
    ModelReplied,
    NoteAdded,
    NotesRecalled,
    NoticeCopied,
    NoticeGiven,
    ToolFinished,
    ToolStarted,
    TurnEnded,
    Unreadable,
)
from yabby.core.values import Action, Call, Label, Thought
from yabby.runtime.tools.toolbox import CALL_TOOL
from yabby.store.event_reader import END, EventReader, SessionName
from yabby.store.journal import JournalEntry
from yabby.ui.web.attachment_notes import attached_path

PAGE = 50
"""The events on one page. The browser asks for more as the owner scrolls up."""
ABOUT_A_CALL = (ApprovalRequested, ApprovalAnswered, CallRefused, ToolStarted, Deferred, ToolFinished)

_FURTHEST_BACK = 400
# These read notes that were written for the model, not notices. Old journals have the notes only as this text.
_QUOTED = re.compile(r"The next message replies to this:\n(.*)", re.S)
_REPORT = re.compile(r"(?:Your job “(.*?)”|(Your heartbeat)|You).*? sent this here at [^\n]*:\n(>.*)", re.S)

Kind = Literal[
    "message",
    "attachment",
    "quote",
    "reply",
    "partial",
    "files",
    "work",
    "written",
    "notice",
    "report",
    "aside",
    "summary",
    "fresh",
    "gap",
]


@dataclass
class CallRow:
    call: Call
    seq: int
    """The sequence number of the reply that made the call."""
    state: str = "queued"
    action: Action | None = None
    reason: str = ""
    has_started: bool = False
    deferred: Deferred | None = None
    result: ToolFinished | None = None
    result_seq: int = 0
    finished_at: datetime | None = None

    @property
    def tool(self) -> tuple[str, dict[str, Any] | None]:
        """Return the tool's name and arguments, out of any `call_tool`. The arguments are None if not a JSON object."""
        with suppress(ValueError, RecursionError):
            if isinstance(given := json.loads(self.call.arguments or "{}", strict=False), dict):
                if self.call.name == CALL_TOOL.name and isinstance(inner := given.get("arguments"), dict):
                    return str(given.get("name")), inner
                return self.call.name, given
        return self.call.name, None

    @property
    def sent(self) -> list[str]:
        """Return the paths of the files that the call has sent to a chat app."""
        if self.state != "ok" or not (self.action and self.action.verb in ("message", "send to")):
            return []
        paths = (self.tool[1] or {}).get("files") or []
        return [paths] if isinstance(paths, str) else [each for each in paths if isinstance(each, str)]

    def apply(self, entry: JournalEntry) -> None:
        match event := entry.event:
            case ApprovalRequested() | CallRefused() | ToolStarted():
                self.action, self.reason = event.action, event.reason
                self.has_started |= isinstance(event, ToolStarted)
                self.state = "asking" if isinstance(event, ApprovalRequested) else "running"
            case ApprovalAnswered():
                self.state = "queued"
            case Deferred():
                self.deferred, self.state = event, "waiting" if event.until else "running"
            case ToolFinished():
                self.result, self.result_seq, self.state = event, entry.seq, event.shown_outcome
                self.finished_at = entry.at


@dataclass(eq=False)
class ChatBlock:
    kind: Kind
    seq: int
    at: datetime
    event: Event
    text: str = ""
    source: str = ""
    steps: list[CallRow] = field(default_factory=list)
    is_replaced: bool = False
    """For the text of a reply that broke off, whether a later attempt has given another."""

    @property
    def id(self) -> str:
        return f"{self.kind}-{self.seq}"


class Transcript:
    def __init__(self, after: int) -> None:
        self.seq = after
        self.changed: dict[ChatBlock, None] = {}
        """The blocks that have changed, in the order in which they began, unless the caller has emptied this."""
        self.calls: dict[str, tuple[ChatBlock, CallRow]] = {}
        """The calls that have not finished, each with its block."""
        self._work: ChatBlock | None = None
        self._partial: ChatBlock | None = None

    @property
    def resume_after(self) -> int:
        """Return the event after which a new transcript must start to give the same blocks for later events."""
        blocks = [*(block for block, _ in self.calls.values()), *filter(None, [self._work, self._partial])]
        return min((each.seq - 1 for each in blocks), default=self.seq)

    def apply(self, entry: JournalEntry) -> None:
        self.seq = entry.seq
        match event := entry.event:
            case MessageReceived():
                self._add("message", entry, event.text)
                self._partial = None
            case ModelReplied():
                self._replace_partial(None)
                self._reply(entry, event)
            case ModelFailed() if event.partial_text:
                self._replace_partial(self._add("partial", entry, event.partial_text))
            case TurnEnded():  # the template leaves this block out if the turn has written no file
                self.changed[ChatBlock("written", entry.seq, entry.at, event)] = None
            case NoticeCopied():
                self._add("notice", entry, event.text, "copied")
            case FilesAttached() if event.files:
                self._add("files", entry)
            case NoticeGiven():
                self._add("aside" if event.approval else "notice", entry, event.text, "card")
            case NotesRecalled():
                self._add("aside", entry, _unquoted(event.text), "recall")
            case NoteAdded():
                self._note(entry, event)
            case ModelConsulted(purpose="reflection"):
                self._add("aside", entry, event.answer, "reflection")
            case Compacted():
                self._add("summary", entry, event.summary)
            case ConversationStarted() if entry.seq > 1:
                self._partial = None
                self._add("fresh", entry)
            case Unreadable():
                self._add("gap", entry)
            case _ if isinstance(event, ABOUT_A_CALL):
                call = event.id if isinstance(event, Deferred) else event.call_id
                if found := self.calls.pop(call, None) if isinstance(event, ToolFinished) else self.calls.get(call):
                    found[1].apply(entry)
                    self.changed[found[0]] = None

    def _add(self, kind: Kind, entry: JournalEntry, text: str = "", source: str = "") -> ChatBlock:
        block = ChatBlock(kind, entry.seq, entry.at, entry.event, text, source)
        self.changed[block], self._work = None, block if kind == "work" else None
        return block

    def _replace_partial(self, by: ChatBlock | None) -> None:
        if self._partial:
            self._partial.is_replaced = True
            self.changed[self._partial] = None
        self._partial = by

    def _reply(self, entry: JournalEntry, reply: ModelReplied) -> None:
        thought = "\n\n".join(x.text.strip() for x in reply.parts if isinstance(x, Thought) and x.text.strip())
        if thought and reply.visible_text:  # any other thought would separate two calls, and is left to the X-ray page
            self._add("aside", entry, thought, "thought")
        if reply.visible_text or not (reply.calls or reply.media_paths):
            self._add("reply", entry, reply.visible_text)
        for call in reply.calls:
            work = self._work or self._add("work", entry)
            work.steps.append(step := CallRow(call, entry.seq))
            self.calls[call.id], self.changed[work] = (work, step), None

    def _note(self, entry: JournalEntry, note: NoteAdded) -> None:
        """Add a block for a note. yabby's own reminders to the model are left to the X-ray page."""
        if note.report and (found := _REPORT.match(note.text)):
            self._add("report", entry, _unquoted(found[3]), found[1] or ("heartbeat" if found[2] else ""))
        elif (path := attached_path(note.text)) is not None:
            self._add("attachment", entry, path)
        elif found := _QUOTED.match(note.text):
            self._add("quote", entry, _unquoted(found[1]))
        elif note.label is Label.UNTRUSTED or "\n>" in note.text:
            self._add("aside", entry, note.text.strip(), "note")


def _unquoted(text: str) -> str:
    return re.sub(r"(?m)^> ?", "", text).strip()


def page(event_reader: EventReader, name: SessionName, before: int = END) -> tuple[Transcript, int]:
    """Return the last events before `before`, from a turn's start if one is near, and the first one's number."""
    entries = event_reader.before(name, before, PAGE)
    for kind in (MessageReceived, ModelReplied) if len(entries) == PAGE else ():
        first = entries[0].seq
        if (found := event_reader.before(name, first + 1, 1, [kind])) and first - found[0].seq <= _FURTHEST_BACK:
            entries[:0] = event_reader.before(name, first, first - found[0].seq) if found[0].seq < first else []
            break
    transcript = Transcript(0)
    for entry in entries:
        transcript.apply(entry)
    if [type(each.event) for each in entries[:2]] == [Forgot, ConversationStarted]:  # all that a deletion leaves
        transcript.changed = {block: None for block in transcript.changed if block.seq > entries[1].seq}
    for _, step in transcript.calls.values() if before < END else ():
        for entry in event_reader.about_call(name, step.call.id, transcript.seq, ABOUT_A_CALL):
            step.apply(entry)
    return transcript, entries[0].seq if len(entries) >= PAGE else 0
