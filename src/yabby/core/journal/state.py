"""The state of a session, computed from its events. A restart computes it the same way."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from yabby.core.events import (
    Answer,
    ApprovalAnswered,
    ApprovalRequested,
    CalledOff,
    CallRefused,
    ChatJoined,
    Compacted,
    CompactionFailed,
    Deferred,
    Event,
    FilesAttached,
    FilesChanged,
    HoldEnded,
    MessageReceived,
    MessagesRead,
    ModelAsked,
    ModelChosen,
    ModelConsulted,
    ModelFailed,
    ModelReplied,
    NoteAdded,
    Outcome,
    OutputsPruned,
    PromisesKept,
    PromptFrozen,
    RepliesRead,
    RequestRead,
    Retried,
    Status,
    ToolFinished,
    ToolStarted,
    TurnEnded,
    Unreadable,
    Woke,
    WorkHeld,
)
from yabby.core.language.reminder_requests import asks_for_a_reminder
from yabby.core.links import links_in
from yabby.core.second_look.owner_messages import UnreadMessage
from yabby.core.text import one_line
from yabby.core.values import Action, Address, Call, Fault, Label, Permit, Task, Usage

DAILY_CAP_WAIT = "pause"
"""The id of the deferral at the daily cap. It is dropped if its turn asks the model after all."""

_MAX_UNREAD_AFTER_A_STOP = 3


@dataclass
class CallState:
    call: Call
    reply: ModelReplied
    position: int
    asked_at: int
    """The journal position of the request that led to the call."""
    message: MessageReceived | None
    approval: ApprovalRequested | None = None
    approved: bool | None = None
    started: ToolStarted | None = None
    starts: int = 0
    may_have_started: bool = False
    """Whether a damaged event may have been this call's start."""
    result: ToolFinished | None = None
    chat: Address | None = None
    """The chat in which the owner was asked to approve it."""
    deferred: Deferred | None = None
    is_behind_a_wait: bool = False
    listed_as: Action | None = None
    """Its action, if the card of an earlier call lists it too. It runs only after a yes to that card."""

    @property
    def awaits_approval(self) -> bool:
        return self.approval is not None and self.approved is None


@dataclass(frozen=True)
class PendingWait:
    """Something that will wake the session, and the turn that it came from."""

    event: Deferred
    message: MessageReceived | None
    chat: Address | None
    unattended: bool
    turn: "TurnState"

    @property
    def reminder(self) -> str:
        """The reminder that this wait stands for, if any. The model may also give one by a plain wait or a check."""
        event, message = self.event, self.message
        if event.reason == "reminder":
            return event.what
        if event.reason in ("wait", "check") and message and message.by_owner and asks_for_a_reminder(message.text):
            return " → ".join(filter(None, [one_line(message.text, 300), event.what]))
        return ""


@dataclass
class TurnState:
    """The turn under way or, between turns, the last one."""

    status: Status | None = Status.DONE
    """How the turn ended, or None while it is running."""
    rounds: list[list[CallState]] = field(default_factory=list)
    """The calls of each of this turn's replies."""
    reply: ModelReplied | None = None
    reply_with_files: ModelReplied | None = None
    """The last reply, while its `MEDIA:` lines have not been dealt with."""
    was_asked_about_files: bool = False
    """Whether the model has been asked again because a file needs approval. That happens once in a turn."""
    usage: Usage = field(default_factory=Usage)
    model: str | None = None
    """The model that was asked last."""
    failures: list[ModelFailed] = field(default_factory=list)
    """The failed attempts since the last reply or message."""
    crashes: int = 0
    """Requests in a row that ended in neither a reply nor a failure."""
    began_at: int = 0
    """The turn's position in the conversation."""
    refusals: int = 0
    """The refused calls since the owner's last message."""
    permits: set[Permit] = field(default_factory=set)
    """What the owner has allowed for this task."""
    chat: Address | None = None
    unchecked_messages: list[str] = field(default_factory=list)
    """The owner's messages that have not been checked for a request to remember."""
    unchecked_replies: list[str] = field(default_factory=list)
    """The model's replies that have not been checked for a promise to remember."""
    messages_read: list[MessagesRead] = field(default_factory=list)
    """What second looks have found in the owner's messages, until it has been saved."""
    replies_read: RepliesRead | None = None
    """What the second look has found in `recent_replies`."""
    requests_read: set[str] = field(default_factory=set)
    """The questions about the owner's latest message that a second look has been asked."""
    requested: tuple[Permit, ...] = ()
    """What that message allows without a card."""
    self_files_written: dict[str, str] = field(default_factory=dict)
    """The self files that a second look has changed for that message, each with its changed lines."""
    was_told_to_stop: bool = False
    """Whether the turn answers a message with which the owner has stopped some work."""
    overflows: int = 0
    """The requests refused as too long since the last reply."""
    must_shrink: bool = False
    compaction_failed: bool = False
    unattended: bool = False
    recent_replies: list[ModelReplied] = field(default_factory=list)
    """The replies since the turn began or last woke."""
    finished_calls: dict[str, ToolStarted] = field(default_factory=dict)
    """The calls that have ended well in that time, by id."""
    reminders: list[str] = field(default_factory=list)
    """The reminders that are due. A closing reply clears a single one, but may have given only one of several."""
    reminded_at: int = -1
    woken_for_reminders: list[str] = field(default_factory=list)
    """Every reminder that the turn woke for, given or not."""

    @property
    def calls(self) -> list[CallState]:
        """The calls of all the turn's replies, in order."""
        return [each for calls in self.rounds for each in calls]


@dataclass
class SessionState:
    turn: TurnState = field(default_factory=TurnState)
    open_calls: dict[str, CallState] = field(default_factory=dict)
    """The calls without a result, oldest first. One that waits for an approval outlives its turn."""
    waits: dict[str, PendingWait] = field(default_factory=dict)
    commands: list[MessageReceived | ToolFinished] = field(default_factory=list)
    """The commands and results that have brought a call which is still to be made, oldest first."""
    wake_count: int = 0
    """How often the session has woken since the last message."""
    follow_ups: int = 0
    """How many promises the runtime has scheduled since the last message."""
    unread: list[UnreadMessage] = field(default_factory=list)
    """The owner's messages that have had no second look: this turn's, and those of a turn that was just stopped."""
    held: WorkHeld | None = None
    """The question whether the work shall go on, while the owner has not answered it."""
    is_told_to_stop: bool = False
    """Whether the messages that the model gets next have stopped some work."""
    chosen_model: str | None = None
    last_reply: ModelReplied | None = None
    message: MessageReceived | None = None
    """The message being worked on: the newest, or the one behind a call that has just been approved."""
    links: set[str] = field(default_factory=set)
    """The found links: exact URLs from the owner's text or from a network response."""
    usage: Usage = field(default_factory=Usage)
    measured_tokens: int = 0
    """The provider's count of the last request, while the conversation has only grown since."""
    owner_text: str = ""
    previous_owner_text: str = ""
    """The owner's message before the last one."""
    reply_before_owner_text: ModelReplied | None = None
    """The reply that came before the owner's last message."""
    length: int = 0
    # Positions in the journal: of the newest message, message or result, request, and request that got a reply.
    message_at: int = -1
    input_at: int = -1
    asked_at: int = -1
    answered_at: int = -1
    news_at: int = -1
    """The position of the newest message, wake with text, or end of a wait or sub-agent from an earlier reply."""

    @property
    def task(self) -> Task | None:
        return self.message.task if self.message else None

    @property
    def children(self) -> list[Deferred]:
        return [each.event for each in self.waits.values() if each.event.reason == "child"]

    @property
    def is_paused(self) -> bool:
        """Whether the current turn has reached the daily cap."""
        return DAILY_CAP_WAIT in self.waits and self.waits[DAILY_CAP_WAIT].turn is self.turn

    @property
    def is_over(self) -> bool:
        """Whether nothing more will happen until someone speaks."""
        return self.turn.status is not None and not self.open_calls and not self.waits

    @property
    def can_retry(self) -> bool:
        """Whether the last turn failed for want of a model's answer. A turn that was declined has left the prompt."""
        is_hopeless = any(each.fault in (Fault.DECLINED, Fault.LIMIT) for each in self.turn.failures)
        return self.turn.status is Status.FAILED and bool(self.turn.failures) and not (is_hopeless or self.task)

    @property
    def chats(self) -> list[Address | None]:
        """The chat that the turn answers in, and the chat of each pending wait."""
        return [self.turn.chat, *(each.chat for each in self.waits.values())]

    @property
    def approvals(self) -> list[ApprovalRequested]:
        return [each.approval for each in self.open_calls.values() if each.approval and each.awaits_approval]

    def apply(self, event: Event) -> None:
        position, self.length = self.length, self.length + 1
        status_before = self.turn.status
        wait = self.waits.get(event.ids[0]) if isinstance(event, Woke) and event.ids else None
        if wait and status_before is not None:
            self.turn, wait.turn.status = wait.turn, None  # whatever turns came in between
        elif (type(event), status_before) in ((ApprovalAnswered, Status.NEEDS_APPROVAL), (Woke, Status.WAITING)):
            self.turn.status = None  # the same turn goes on, and so does the count toward its limits
        elif isinstance(event, MessageReceived | ApprovalAnswered | Woke) and status_before is not None:
            self.turn = TurnState(status=None, began_at=position)
            self.unread = self.unread[-_MAX_UNREAD_AFTER_A_STOP:] if status_before is Status.STOPPED else []
        turn = self.turn
        if isinstance(event, ModelReplied | ModelFailed | ModelConsulted | Woke):
            turn.usage, self.usage = turn.usage + event.usage, self.usage + event.usage
        match event:
            case MessageReceived():
                self.message, self.message_at, self.input_at, self.news_at = event, position, position, position
                turn.failures, turn.crashes, turn.refusals, turn.unattended = [], 0, 0, event.unattended
                self.wake_count = self.follow_ups = 0
                self.commands += [event] if event.call else []
                self.links.update(event.task.links if event.task else ())
                if event.label is Label.OWNER:
                    self.links |= links_in(event.text)
                if event.by_owner:
                    self.owner_text, self.previous_owner_text = event.text, self.owner_text
                    self.reply_before_owner_text = self.last_reply
                    turn.unchecked_messages.append(event.text)
                    self.unread.append(UnreadMessage(event.text))
                turn.requests_read, turn.requested, turn.self_files_written = set(), (), {}
                turn.was_told_to_stop = self.is_told_to_stop
            case MessagesRead():
                self.unread = self.unread[len(self.unread) - event.later :] if event.later else []
                turn.messages_read.append(event)
            case RepliesRead():
                turn.replies_read = event
            case RequestRead():
                turn.requests_read.add(event.question)
                turn.requested += event.permits
                turn.self_files_written.update(event.written)
            case WorkHeld():
                self.held = event
            case HoldEnded():
                self.held, self.is_told_to_stop = None, event.wants == "stop"
            case PromisesKept():
                turn.messages_read = []
                turn.unchecked_messages, turn.unchecked_replies = turn.unchecked_messages[event.messages :], []
            case OutputsPruned() | Compacted():
                turn.failures = [each for each in turn.failures if each.fault is not Fault.OVERFLOW]
                turn.must_shrink, self.measured_tokens = False, 0
                if isinstance(event, Compacted):
                    self.chosen_model, self.usage = event.chosen_model, event.usage
                    self.links.update(event.links)
            case CompactionFailed():
                turn.must_shrink, turn.compaction_failed = False, True
            case PromptFrozen() | FilesChanged():
                self.links.update(*(links_in(each.text) for each in event.sections if each.label is Label.OWNER))
            case NoteAdded():
                self.links.update(event.links)
            case Retried():
                turn.status, turn.chat, turn.failures, turn.crashes, turn.overflows = None, None, [], 0, 0
            case ChatJoined():
                turn.chat = event.chat
            case CallRefused():
                turn.refusals += 1
            case ModelChosen():
                self.chosen_model = event.model
            case ModelAsked():
                self.asked_at, turn.model, self.is_told_to_stop = position, event.model, False
                turn.crashes += 1
                if self.is_paused:
                    del self.waits[DAILY_CAP_WAIT]
            case ModelFailed() if event.fault is not Fault.INTERRUPTED:
                turn.failures.append(event)
                turn.must_shrink = event.fault is Fault.OVERFLOW
                turn.overflows += turn.must_shrink
                turn.crashes = 0
            case ModelReplied():
                is_a_skills_own_call = not event.model and not (self.task and self.task.role == "script")
                self.answered_at = position if is_a_skills_own_call else self.asked_at
                self.commands = [each for each in self.commands if each.call not in event.calls]
                self.last_reply = turn.reply = event
                calls = [CallState(call, event, n, self.asked_at, self.message) for n, call in enumerate(event.calls)]
                turn.rounds.append(calls)
                self.open_calls |= {each.call.id: each for each in turn.rounds[-1]}
                turn.failures, turn.crashes, turn.overflows, turn.must_shrink = [], 0, 0, False
                turn.unchecked_replies.append(event.text)
                turn.recent_replies.append(event)
                turn.replies_read = None
                is_delivered = not self.task or (self.task.role != "child" and not event.calls)
                turn.reply_with_files = event if is_delivered and event.media_paths else None
                is_closing = event.visible_text and not event.calls
                if is_closing and len(turn.reminders) == 1 and self.asked_at > turn.reminded_at:
                    turn.reminders = []
                self.measured_tokens = event.usage.input_tokens
            case FilesAttached():
                turn.reply_with_files = None
                if event.asks_model:
                    self.input_at, turn.was_asked_about_files = position, True
            case ApprovalRequested() if call_state := self.open_calls.get(event.call_id):
                call_state.approval, call_state.approved, call_state.chat = event, None, turn.chat
                call_state.started, call_state.starts = None, 0  # one that met a file without a copy is to start again
                for other in event.others:
                    if listed := self.open_calls.get(other.call_id):
                        listed.listed_as = other.action
            case ApprovalAnswered() if call_state := self.open_calls.get(event.call_id):
                call_state.approved, self.message = event.answer is not Answer.NO, call_state.message
                turn.chat = turn.chat or call_state.chat
                if event.answer is Answer.TASK and call_state.approval:
                    turn.permits.update(call_state.approval.permits)
                turn.was_told_to_stop &= event.answer is Answer.NO
            case ToolStarted() if call_state := self.open_calls.get(event.call_id):
                call_state.started = event
                call_state.starts += 1
            case ToolFinished() if call_state := self.open_calls.pop(event.call_id, None):
                self.commands += [event] if event.call else []
                call_state.result = event
                if call_state.started and event.outcome is Outcome.OK:
                    turn.finished_calls[event.call_id] = call_state.started
                self.input_at = position
                self.links.update(event.links)
                self.waits.pop(event.call_id, None)
                if call_state.deferred and call_state.reply is not self.last_reply:
                    self.news_at = position
            case Deferred():
                call_state = self.open_calls.get(event.id)
                message = call_state.message if call_state else self.message
                self.waits[event.id] = PendingWait(event, message, turn.chat, turn.unattended, turn)
                self.follow_ups += event.reason in ("check", "reminder", "command")
                if call_state:
                    call_state.deferred = event
                    for each in self.open_calls.values() if event.until else ():
                        each.is_behind_a_wait |= each.reply is call_state.reply and not each.started
            case CalledOff():
                self.waits = {key: each for key, each in self.waits.items() if key not in event.ids}
            case Woke():
                self._wake(event, position, is_joining=status_before is None)
            case TurnEnded():
                turn.status, turn.reminders, turn.woken_for_reminders, turn.recent_replies = event.status, [], [], []
                turn.replies_read, turn.finished_calls, turn.reply_with_files = None, {}, None
                if event.status is Status.STOPPED:
                    self.waits, self.held = {}, None
                self.commands = []
            case Unreadable():
                self.commands = []  # it may have been the call of one
                turn.reply_with_files = None  # or the sending of these files
                for call_state in self.open_calls.values():
                    call_state.may_have_started = True

    def _wake(self, event: Woke, position: int, is_joining: bool) -> None:
        turn, ended = self.turn, [each for key in event.ids if (each := self.waits.pop(key, None))]
        self.wake_count += 1
        reminders = [each.reminder for each in ended if each.reminder]
        turn.reminders, turn.woken_for_reminders = turn.reminders + reminders, turn.woken_for_reminders + reminders
        if reminders:
            turn.reminded_at = position
        if event.text:
            self.input_at = self.news_at = turn.reminded_at = position
        if not is_joining:
            turn.failures, turn.crashes = [], 0
            # What sub-agents bring is an answer to whoever asked, and was paid for from that turn's budget.
            turn.unattended = not any(each.event.reason == "child" and not each.unattended for each in ended)
            if ended:
                self.message, turn.chat = ended[0].message, ended[0].chat

    def successful_calls(self) -> list[ToolStarted]:
        """Return the calls of this turn that ended well."""
        return [x.started for x in self.turn.calls if x.started and x.result and x.result.outcome is Outcome.OK]


def state_of(events: Iterable[Event]) -> SessionState:
    state = SessionState()
    for event in events:
        state.apply(event)
    return state
