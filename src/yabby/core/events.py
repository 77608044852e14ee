"""The facts that a session's journal is made of.

Events are stored for good. To change one, give new fields a default, or raise its `version` and add an upgrade
to `yabby.store.codec`. A new kind or version also needs a new step in `yabby.store.migrations`, if only an empty
one, so that an older yabby refuses the database and does not take the event for damage.
"""

from datetime import datetime
from enum import StrEnum
from typing import ClassVar, Literal

from yabby.core.language.control_words import visible_text
from yabby.core.notices import Notice, Translatable
from yabby.core.values import (
    Action,
    Address,
    Call,
    Fault,
    Image,
    Instruction,
    Label,
    Part,
    Recovery,
    Section,
    Task,
    Text,
    ToolSpec,
    Usage,
    Value,
    Words,
)

SUBAGENT_PREFIX = "child:"
"""What the key of a sub-agent's session begins with."""


class Status(StrEnum):
    DONE = "done"
    WAITING = "waiting"
    NEEDS_APPROVAL = "needs_approval"
    STOPPED = "stopped"
    FAILED = "failed"


class Answer(StrEnum):
    ONCE = "once"
    TASK = "task"
    ALWAYS = "always"
    NO = "no"


class Outcome(StrEnum):
    OK = "ok"
    ERROR = "error"
    DENIED = "denied"
    STOPPED = "stopped"
    INTERRUPTED = "interrupted"


class Event(Value):
    kind: ClassVar[str]
    version: ClassVar[int] = 1

    label: Label
    """Whose text the event holds. It has no default wherever text from outside can enter the prompt."""


class _Bookkeeping(Event):
    """An event that brings no outside text into the prompt."""

    label: Label = Label.OWNER


class ConversationStarted(_Bookkeeping):
    """The owner said /new. Earlier events stay in the journal and leave the prompt."""

    kind = "conversation_started"


class PromptFrozen(Event):
    """The system prompt and the tool list, which stay byte for byte the same from here on."""

    kind = "prompt_frozen"
    sections: tuple[Section, ...]
    tools: tuple[ToolSpec, ...]


class FilesChanged(Event):
    """Workspace files differ from what the model has seen. `text` tells it how, without touching the prefix."""

    kind = "files_changed"
    sections: tuple[Section, ...]
    removed: tuple[str, ...]
    text: Text


class MessageReceived(Event):
    kind = "message_received"
    text: Text
    local_time: str
    model: str | None = None
    """A model for this turn alone."""
    folders: tuple[str, ...] = ()
    """Folders that the owner lends for this turn."""
    sender: Translatable = ""
    """Who wrote it, unless that is plainly the owner."""
    task: Task | None = None
    unattended: bool = False
    """No person has just asked for it, so its turn counts toward the daily cap."""
    call: Call | None = None
    """It is a skill's command that makes this call, without the model."""

    @property
    def by_owner(self) -> bool:
        """A task can have the owner's label, and is still not something that they said."""
        return self.label is Label.OWNER and not self.task


class ChatJoined(_Bookkeeping):
    """From here on the turn's replies and notices go to this chat."""

    kind = "chat_joined"
    chat: Address


class NoteAdded(Event):
    """The runtime tells the model something."""

    kind = "note_added"
    text: Text
    images: tuple[Image, ...] = ()
    report: bool = False
    """It is what a job sent to this chat. Of those that pile up between two turns, only the last few are shown."""
    links: tuple[Text, ...] = ()
    """Those in a report that were found links where it was written."""
    withdraws: bool = False
    """A provider has declined the turn, so what was said and read in it leaves the prompt."""


class NoticeGiven(_Bookkeeping):
    """The runtime tells the owner something. The model never sees it."""

    kind = "notice_given"
    text: Notice
    approval: str | None = None
    """The id of the held change that it asks about."""
    public: bool = False
    """It tells of nothing but the chat's own reminders, so a group may read it too."""
    reminder: bool = False
    """Whether it is a reminder that the model failed to give. The owner is told if it cannot be delivered."""


class ModelChosen(_Bookkeeping):
    """The owner chose a model for this conversation; None goes back to the agent's own."""

    kind = "model_chosen"
    model: str | None


class ModelAsked(_Bookkeeping):
    """The request is `render` of everything up to here."""

    kind = "model_asked"
    model: str


class ModelReplied(Event):
    kind = "model_replied"
    model: str
    parts: tuple[Part, ...]
    usage: Usage = Usage()
    cut: bool = False
    """The reply hit the model's output limit."""
    assumed_price: str = ""
    """What the cost was worked out from, if the model has no listed price."""

    @property
    def text(self) -> str:
        return "\n\n".join(part.text.strip() for part in self.parts if isinstance(part, Words) and part.text.strip())

    @property
    def visible_text(self) -> str:
        """What people get to read: `text` without the words that mean "say nothing"."""
        return visible_text(self.text)

    @property
    def calls(self) -> list[Call]:
        return [part for part in self.parts if isinstance(part, Call)]


class ModelFailed(_Bookkeeping):
    kind = "model_failed"
    model: str
    fault: Fault
    cause: Text
    usage: Usage = Usage()
    retry_after: float | None = None
    rest_seconds: float = 0
    """For this long, every session tries its other models first."""
    seconds: float = 0
    """How long the attempt took."""
    assumed_price: str = ""
    """What the cost was worked out from, if the model has no listed price."""


class _Judged(_Bookkeeping):
    """The gate has judged a call."""

    call_id: str
    tool: str
    action: Action
    reason: Translatable


class CallRefused(_Judged):
    """By a rule, by the owner, or because nobody answered."""

    kind = "call_refused"


class ApprovalRequested(_Judged):
    kind = "approval_requested"
    arguments: Text
    grantable: bool
    expires: datetime


class ApprovalAnswered(_Bookkeeping):
    kind = "approval_answered"
    call_id: str
    answer: Answer


class ToolStarted(_Judged):
    """Committed before the tool acts, so a crash always leaves a trace."""

    kind = "tool_started"
    recovery: Recovery


class ToolFinished(Event):
    kind = "tool_finished"
    call_id: str
    outcome: Outcome
    text: Text
    images: tuple[Image, ...] = ()
    links: tuple[Text, ...] = ()
    """Canonical URLs that the runtime took from a network response."""
    seen: str = ""
    """Marks what the model knows from this call: a version of a file, or that it has a script already."""


class Deferred(Event):
    """The session is to go on later. For a wait or a sub-agent, `id` is that of the call, which stays open."""

    kind = "deferred"
    id: str
    reason: Literal["wait", "child", "check", "reminder", "command", "cap"]
    """A check and a reminder are promises that the runtime has scheduled. For a command, a job's run stays open. The
    cap is that on unattended work."""
    what: Text = ""
    until: datetime | None = None
    task: Task | None = None
    model: str | None = None
    """A sub-agent has these two in place of `until`."""

    @property
    def child(self) -> str:
        """The key of the sub-agent's session."""
        return SUBAGENT_PREFIX + self.id


class CalledOff(_Bookkeeping):
    """These deferrals will not wake the session. The owner has ended them, or a job has taken their place."""

    kind = "called_off"
    ids: tuple[str, ...]


class Woke(Event):
    """A turn starts, or goes on, without a message. The results of the calls among `ids` follow."""

    kind = "woke"
    ids: tuple[str, ...]
    local_time: str
    text: Text = ""
    """News that is no call's result."""
    usage: Usage = Usage()
    """The sub-agents'."""


class NotesRecalled(Event):
    """Old notes that bear on the owner's message."""

    kind = "notes_recalled"
    text: Text


class PromisesKept(_Bookkeeping):
    """What was to be remembered of the turn's first so many `messages` of the owner's has been saved."""

    kind = "promises_kept"
    messages: int


class ModelConsulted(_Bookkeeping):
    """A call beside the conversation, such as for a summary."""

    kind = "model_consulted"
    purpose: str
    model: str
    usage: Usage
    instructions: str = ""
    asked: Text = ""
    answer: Text = ""
    """These three are for the owner to look at, and never enter a prompt."""
    fault: Fault | None = None
    """Set if it gave no answer."""
    assumed_price: str = ""
    """What the cost was worked out from, if the model has no listed price."""


class OutputsPruned(_Bookkeeping):
    """From here on these calls' results are shown by their start and end, or not at all."""

    kind = "outputs_pruned"
    trimmed: tuple[str, ...]
    cleared: tuple[str, ...]


class Compacted(Event):
    """A summary takes the place of the conversation so far, but for some messages. It carries all that a restart
    needs of the rest, so only the `reach` events before it are ever loaded again. A fresh `PromptFrozen` follows."""

    kind = "compacted"
    summary: Text
    instructions: tuple[Instruction, ...]
    kept: tuple[int, ...]
    """The places of the messages that stay, counted back from the end."""
    reach: int = 0
    links: tuple[Text, ...]
    chosen_model: str | None
    usage: Usage
    """Of the whole conversation."""


class CompactionFailed(_Bookkeeping):
    kind = "compaction_failed"
    cause: Text


class InstructionDropped(_Bookkeeping):
    kind = "instruction_dropped"
    text: Text


class Forgot(_Bookkeeping):
    """Earlier events were rewritten to erase something, so whoever holds them in memory must load them again."""

    kind = "forgot"


class TurnEnded(_Bookkeeping):
    kind = "turn_ended"
    status: Status


class Unreadable(Event):
    """Stands in for a stored event that is damaged, so that the rest of the journal still loads."""

    kind = "unreadable"
    label: Label = Label.UNTRUSTED
    was: str
