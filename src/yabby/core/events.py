"""The facts that a session's journal is made of.

Events are stored for good. To change one, give new fields a default, or raise its `version` and add an upgrade
to `yabby.store.codec`. A new kind or version also needs a new step in `yabby.store.migrations`, if only an empty
one, so that an older yabby refuses the database and does not take the event for damage.
"""

from datetime import datetime
from enum import StrEnum
from typing import ClassVar, Literal

from yabby.core.language.control_words import visible_text
from yabby.core.language.media_lines import split_media_lines
from yabby.core.language.openclaw_markers import without_markers
from yabby.core.notices import Notice, Translatable
from yabby.core.values import (
    Action,
    Address,
    Call,
    Fault,
    Image,
    Instruction,
    Label,
    ListedCall,
    Part,
    Permit,
    Recovery,
    ReplyFile,
    Section,
    SpokenPromise,
    Task,
    Text,
    ToolSpec,
    Usage,
    Value,
    Words,
)

SUBAGENT_PREFIX = "child:"
"""The start of a sub-agent's session key."""
REFLECTION_PURPOSES = ("reflection", "subjects", "skill_draft")
"""The purposes of the model calls that the reflection makes. They count as its job's unattended work."""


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
    CONTINUE = "continue"
    STOP = "stop"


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
    """Whose text the event holds. There is no default wherever text from outside can enter the prompt."""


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
    """Whether no person has just asked for it, so that its turn counts toward the daily cap."""
    call: Call | None = None
    """The call that a skill's command makes directly, without the model."""

    @property
    def by_owner(self) -> bool:
        """Whether the owner wrote it. A task can have the owner's label without being their words."""
        return self.label is Label.OWNER and not self.task


class ChatJoined(_Bookkeeping):
    """The turn's replies and notices go to this chat from here on."""

    kind = "chat_joined"
    chat: Address


class NoteAdded(Event):
    """The runtime tells the model something."""

    kind = "note_added"
    text: Text
    images: tuple[Image, ...] = ()
    report: bool = False
    """Whether it is what a job sent to this chat. Only the last few reports between two turns are shown."""
    links: tuple[Text, ...] = ()
    """The links in a report that were found links in the session that wrote it."""
    withdraws: bool = False
    """Whether a provider has declined the turn, so that what was said and read in it leaves the prompt."""


class NoticeGiven(_Bookkeeping):
    """The runtime tells the owner something. The model never sees it."""

    kind = "notice_given"
    text: Notice
    approval: str | None = None
    """The id of the held change that it asks about."""
    public: bool = False
    """Whether a group may read it too, because it is only about the chat's own reminders."""
    reminder: bool = False
    """Whether it is a reminder that the model failed to give. The owner is told if it cannot be delivered."""


class NoticeCopied(_Bookkeeping):
    """The owner was sent this notice from outside the session, such as of a job's failure. The chat shows it too."""

    kind = "notice_copied"
    text: Notice


class ModelChosen(_Bookkeeping):
    """The owner chose a model for this conversation; None goes back to the agent's own."""

    kind = "model_chosen"
    model: str | None


class ModelAsked(_Bookkeeping):
    """A request was sent. Its content is `render` of every event up to here."""

    kind = "model_asked"
    model: str


class ModelReplied(Event):
    kind = "model_replied"
    model: str
    parts: tuple[Part, ...]
    usage: Usage = Usage()
    cut: bool = False
    """Whether the reply hit the model's output limit."""
    assumed_price: Translatable = ""
    """The price that the cost was estimated from, if the model has no listed price."""

    @property
    def text(self) -> str:
        return "\n\n".join(part.text.strip() for part in self.parts if isinstance(part, Words) and part.text.strip())

    @property
    def visible_text(self) -> str:
        """The text that people get to read: `text` without `MEDIA:` lines, and control words such as NO_REPLY."""
        return visible_text(self.text_without_media)

    @property
    def text_without_media(self) -> str:
        return split_media_lines(without_markers(self.text))[0]

    @property
    def media_paths(self) -> list[str]:
        """The files that its `MEDIA:` lines name."""
        return split_media_lines(without_markers(self.text))[1]

    @property
    def calls(self) -> list[Call]:
        return [part for part in self.parts if isinstance(part, Call)]


class FilesAttached(Event):
    """The `MEDIA:` lines of the last reply have been dealt with. The `files` go wherever that reply goes."""

    kind = "files_attached"
    files: tuple[ReplyFile, ...] = ()
    asks_model: bool = False
    """Whether the model is asked again, so that it can request the owner's approval for other files."""


class ModelFailed(_Bookkeeping):
    kind = "model_failed"
    model: str
    fault: Fault
    cause: Translatable
    usage: Usage = Usage()
    retry_after: float | None = None
    rest_seconds: float = 0
    """The model's cooldown, during which every session tries its other models first."""
    seconds: float = 0
    """How long the attempt took."""
    partial_text: Text = ""
    """What the owner had been shown of the reply. It stays in the web app's chat, and never enters a prompt."""
    assumed_price: Translatable = ""
    """The price that the cost was estimated from, if the model has no listed price."""


class Retried(_Bookkeeping):
    """The owner has asked for another try at a turn that ended because no model answered."""

    kind = "retried"


class _Judged(_Bookkeeping):
    """The gate has judged a call."""

    call_id: str
    tool: str
    action: Action
    reason: Translatable


class CallRefused(_Judged):
    """A call was refused by a rule, by the owner, or because nobody answered."""

    kind = "call_refused"


class ApprovalRequested(_Judged):
    kind = "approval_requested"
    arguments: Text
    grantable: bool
    expires: datetime
    number: int = 0
    """A number to answer by, which no other open card has."""
    others: tuple[ListedCall, ...] = ()
    """The calls that follow in the same reply and need approval too. One answer holds for them all."""

    @property
    def permits(self) -> list[Permit]:
        actions = [self.action, *(each.action for each in self.others)]
        return list(dict.fromkeys(permit for each in actions for permit in each.permits))


class ApprovalAnswered(_Bookkeeping):
    kind = "approval_answered"
    call_id: str
    answer: Answer


class WorkHeld(_Bookkeeping):
    """The owner wrote during some work, and no model could tell whether it shall go on. They are asked."""

    kind = "work_held"
    id: str
    message: Text
    number: int = 0
    """A number to answer by, which no other open card has."""


class HoldEnded(_Bookkeeping):
    """Work that was on hold has gone on, or has been ended."""

    kind = "hold_ended"
    wants: Literal["continue", "change", "stop"] | None = None
    """What the owner's message wants, if that is known."""


class ToolStarted(_Judged):
    """A tool is about to act. This is committed first, so a crash always leaves a trace."""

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
    """A mark of what the model knows from this call: a version of a file, or that it has a script already."""
    is_put_back: bool = False
    """Whether changes that the call made to files were not allowed, and so were reverted."""
    call: Call | None = None
    """A call that is to follow, without the model being asked."""

    @property
    def shown_outcome(self) -> str:
        """The outcome as the owner is told it."""
        return "put back" if self.is_put_back and self.outcome is Outcome.OK else self.outcome.value


class Deferred(Event):
    """The session will continue later. A wait or a sub-agent has the `id` of its call, which stays open."""

    kind = "deferred"
    id: str
    reason: Literal["wait", "child", "check", "reminder", "command", "cap"]
    """Why the session continues.

    "check" and "reminder" are promises that the runtime scheduled. "command" keeps a job's run open for a background
    command. "cap" is the daily cap on unattended work.
    """
    what: Text = ""
    until: datetime | None = None
    task: Task | None = None
    model: str | None = None
    """A sub-agent's model. A sub-agent has a `task` and a model in place of `until`."""

    @property
    def child(self) -> str:
        """The key of the sub-agent's session."""
        return SUBAGENT_PREFIX + self.id


class CalledOff(_Bookkeeping):
    """Deferrals were cancelled, by the owner or because a job took their place, and will not wake the session."""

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
    """What the finished sub-agents used."""


class NotesRecalled(Event):
    """Old notes that bear on the owner's message."""

    kind = "notes_recalled"
    text: Text


class MessagesRead(_Bookkeeping):
    """The owner's messages have had their second look. Each text here is their own, word for word."""

    kind = "messages_read"
    later: int = 0
    """How many newer messages came during the look, and are still to be read."""
    is_late: bool = False
    """Whether the look came long after the messages, just before a compaction."""
    answered_for: tuple[Text, ...] = ()
    """The sentences that the look was shown. There are none if it gave no answer, and patterns have decided."""
    instructions: tuple[Text, ...] = ()
    """The standing instructions, which compaction keeps."""
    preferences: tuple[Text, ...] = ()
    """Those of the instructions that are meant for good, and that the gate cannot enforce."""
    to_remember: tuple[Text, ...] = ()
    facts: tuple[Text, ...] = ()
    """The lasting facts that the owner has stated without asking to have them saved."""


class RepliesRead(_Bookkeeping):
    """The turn's latest replies have had their second look."""

    kind = "replies_read"
    is_answered: bool = True
    """Whether the look gave an answer. If not, patterns decide."""
    promises: tuple[SpokenPromise, ...] = ()
    claims_to_remember: bool = False
    is_all_clear: bool = False
    """Whether a heartbeat's or a job's closing reply says only that all is well."""


class RequestRead(_Bookkeeping):
    """A second look has said what the owner's message asks for. It holds until their next message."""

    kind = "request_read"
    question: Literal["permits", "self_files"]
    permits: tuple[Permit, ...] = ()
    written: tuple[tuple[Text, Text], ...] = ()
    """The self files that the look has changed, each with its changed lines."""


class PromisesKept(_Bookkeeping):
    """Whatever was to be remembered from the owner's first `messages` messages of the turn has been saved."""

    kind = "promises_kept"
    messages: int


class ModelConsulted(_Bookkeeping):
    """A model was called outside the conversation, such as for a summary."""

    kind = "model_consulted"
    purpose: str
    model: str
    usage: Usage
    instructions: str = ""
    asked: Text = ""
    answer: Text = ""
    """The reply. Like `instructions` and `asked`, it is for the owner to inspect, and never enters a prompt."""
    fault: Fault | None = None
    """Why the call gave no answer, if it gave none."""
    assumed_price: Translatable = ""
    """The price that the cost was estimated from, if the model has no listed price."""


class OutputsPruned(_Bookkeeping):
    """These calls' results are shortened to their start and end, or hidden, from here on."""

    kind = "outputs_pruned"
    trimmed: tuple[str, ...]
    cleared: tuple[str, ...]


class Compacted(Event):
    """A summary replaces the conversation so far, except for the `kept` messages. A fresh `PromptFrozen` follows.

    The event carries all else that a restart needs, so only the `reach` events before it are ever loaded again.
    """

    kind = "compacted"
    summary: Text
    instructions: tuple[Instruction, ...]
    kept: tuple[int, ...]
    """The indexes of the messages that stay, counted back from the end."""
    reach: int = 0
    links: tuple[Text, ...]
    chosen_model: str | None
    usage: Usage
    """What the whole conversation has used."""


class CompactionFailed(_Bookkeeping):
    kind = "compaction_failed"
    cause: Translatable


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
    """A placeholder for a damaged event, so that the rest of the journal still loads."""

    kind = "unreadable"
    label: Label = Label.UNTRUSTED
    was: str
