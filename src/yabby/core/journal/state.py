"""Where a conversation stands, worked out from its events. A restart works it out the same way."""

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
    FilesChanged,
    MessageReceived,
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
    Status,
    ToolFinished,
    ToolStarted,
    TurnEnded,
    Unreadable,
    Woke,
)
from yabby.core.language.reminder_requests import asks_for_a_reminder
from yabby.core.links import links_in
from yabby.core.text import one_line
from yabby.core.values import Address, Call, Fault, Label, Permit, Task, Usage

DAILY_CAP_WAIT = "pause"
"""The id of a deferral at the daily cap. It is void once its turn has asked the model after all."""


@dataclass
class CallState:
    call: Call
    reply: ModelReplied
    position: int
    asked_at: int
    """Where in the journal the request that led to it stands."""
    message: MessageReceived | None
    approval: ApprovalRequested | None = None
    approved: bool | None = None
    started: ToolStarted | None = None
    starts: int = 0
    in_doubt: bool = False
    """A damaged event may have been this call's start."""
    result: ToolFinished | None = None
    chat: Address | None = None
    """Where the owner was asked about it."""
    deferred: Deferred | None = None
    is_behind_a_wait: bool = False

    @property
    def asking(self) -> bool:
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
        """What to remind the owner of, if that is its purpose. The model may have used a wait for that, or have
        promised it in other words."""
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
    """None while the turn is under way."""
    rounds: list[list[CallState]] = field(default_factory=list)
    """The calls of each of this turn's replies."""
    reply: ModelReplied | None = None
    usage: Usage = field(default_factory=Usage)
    model: str | None = None
    """The model that was asked last."""
    failures: list[ModelFailed] = field(default_factory=list)
    """Since the last reply or message."""
    crashes: int = 0
    """Requests in a row that ended in neither a reply nor a failure."""
    began_at: int = 0
    """Its position in the conversation."""
    refusals: int = 0
    """Since the owner's last message."""
    permits: set[Permit] = field(default_factory=set)
    """What the owner has allowed for this task."""
    chat: Address | None = None
    unsaved: list[str] = field(default_factory=list)
    words: list[str] = field(default_factory=list)
    """The owner's messages and the model's words that have not been checked for something to remember."""
    overflows: int = 0
    """Since the last reply."""
    needs_room: bool = False
    compaction_failed: bool = False
    unattended: bool = False
    fresh_replies: list[ModelReplied] = field(default_factory=list)
    """Since it began or last woke."""
    reminders: list[str] = field(default_factory=list)
    """Those that it woke for, until the model has closed with words. Of several, it may have given only one."""
    reminded_at: int = -1
    woke_to_remind: list[str] = field(default_factory=list)
    """The same, until it ends."""

    @property
    def calls(self) -> list[CallState]:
        """Of all its replies, in order."""
        return [each for calls in self.rounds for each in calls]


@dataclass
class SessionState:
    turn: TurnState = field(default_factory=TurnState)
    open_calls: dict[str, CallState] = field(default_factory=dict)
    """Calls without a result, oldest first. One that waits for an approval outlives its turn."""
    waits: dict[str, PendingWait] = field(default_factory=dict)
    commands: list[MessageReceived] = field(default_factory=list)
    """Skills' commands whose call is still to be made, oldest first."""
    wake_count: int = 0
    follow_ups: int = 0
    """Since the last message: how often it has woken, and how many promises the runtime has scheduled."""
    chosen_model: str | None = None
    last_reply: ModelReplied | None = None
    message: MessageReceived | None = None
    """The one being worked on: the newest, or that of a call which has just been answered."""
    links: set[str] = field(default_factory=set)
    """The found links: exact URLs from the owner's text or from a network response."""
    usage: Usage = field(default_factory=Usage)
    measured_tokens: int = 0
    """The provider's count of the last request, while the conversation has only grown since."""
    said: str = ""
    said_before: str = ""
    """The owner's last two messages."""
    answered_before: ModelReplied | None = None
    length: int = 0
    # Positions in the journal: of the newest message, message or result, request, and request that got a reply.
    message_at: int = -1
    input_at: int = -1
    asked_at: int = -1
    answered_at: int = -1
    news_at: int = -1
    """Of the newest message, wake with news of its own, or end of a wait or sub-agent from before the last reply."""

    @property
    def task(self) -> Task | None:
        return self.message.task if self.message else None

    @property
    def children(self) -> list[Deferred]:
        return [each.event for each in self.waits.values() if each.event.reason == "child"]

    @property
    def is_paused(self) -> bool:
        """This very turn has met the daily cap."""
        return DAILY_CAP_WAIT in self.waits and self.waits[DAILY_CAP_WAIT].turn is self.turn

    @property
    def is_over(self) -> bool:
        """Nothing more will happen until someone speaks."""
        return self.turn.status is not None and not self.open_calls and not self.waits

    @property
    def chats(self) -> list[Address | None]:
        """Where the turn answers, and where those that are still to come will."""
        return [self.turn.chat, *(each.chat for each in self.waits.values())]

    @property
    def approvals(self) -> list[ApprovalRequested]:
        return [each.approval for each in self.open_calls.values() if each.approval and each.asking]

    def apply(self, event: Event) -> None:
        at, self.length = self.length, self.length + 1
        was = self.turn.status
        if isinstance(event, Woke) and was is not None and (later := self.waits.get(event.ids[0] if event.ids else "")):
            self.turn, later.turn.status = later.turn, None  # whatever turns came in between
        elif (type(event), was) in ((ApprovalAnswered, Status.NEEDS_APPROVAL), (Woke, Status.WAITING)):
            self.turn.status = None  # the same turn goes on, and so does the count toward its limits
        elif isinstance(event, MessageReceived | ApprovalAnswered | Woke) and was is not None:
            self.turn = TurnState(status=None, began_at=at)
        turn = self.turn
        if isinstance(event, ModelReplied | ModelFailed | ModelConsulted | Woke):
            turn.usage, self.usage = turn.usage + event.usage, self.usage + event.usage
        match event:
            case MessageReceived():
                self.message, self.message_at, self.input_at, self.news_at = event, at, at, at
                turn.failures, turn.crashes, turn.refusals, turn.unattended = [], 0, 0, event.unattended
                self.wake_count = self.follow_ups = 0
                self.commands += [event] if event.call else []
                self.links.update(event.task.links if event.task else ())
                if event.label is Label.OWNER:
                    self.links |= links_in(event.text)
                if event.by_owner:
                    self.said, self.said_before = event.text, self.said
                    self.answered_before = self.last_reply
                    turn.unsaved.append(event.text)
            case PromisesKept():
                turn.unsaved, turn.words = turn.unsaved[event.messages :], []
            case OutputsPruned() | Compacted():
                turn.failures = [each for each in turn.failures if each.fault is not Fault.OVERFLOW]
                turn.needs_room, self.measured_tokens = False, 0
                if isinstance(event, Compacted):
                    self.chosen_model, self.usage = event.chosen_model, event.usage
                    self.links.update(event.links)
            case CompactionFailed():
                turn.needs_room, turn.compaction_failed = False, True
            case PromptFrozen() | FilesChanged():
                self.links.update(*(links_in(each.text) for each in event.sections if each.label is Label.OWNER))
            case NoteAdded():
                self.links.update(event.links)
            case ChatJoined():
                turn.chat = event.chat
            case CallRefused():
                turn.refusals += 1
            case ModelChosen():
                self.chosen_model = event.model
            case ModelAsked():
                self.asked_at, turn.model = at, event.model
                turn.crashes += 1
                if self.is_paused:
                    del self.waits[DAILY_CAP_WAIT]
            case ModelFailed() if event.fault is not Fault.INTERRUPTED:
                turn.failures.append(event)
                turn.needs_room = event.fault is Fault.OVERFLOW
                turn.overflows += turn.needs_room
                turn.crashes = 0
            case ModelReplied():
                is_a_skills_own_call = not event.model and not (self.task and self.task.role == "script")
                self.answered_at = at if is_a_skills_own_call else self.asked_at
                self.commands = [each for each in self.commands if each.call not in event.calls]
                self.last_reply = turn.reply = event
                turn.rounds.append(
                    [CallState(call, event, n, self.asked_at, self.message) for n, call in enumerate(event.calls)]
                )
                self.open_calls |= {each.call.id: each for each in turn.rounds[-1]}
                turn.failures, turn.crashes, turn.overflows, turn.needs_room = [], 0, 0, False
                turn.words.append(event.text)
                turn.fresh_replies.append(event)
                if (
                    len(turn.reminders) == 1
                    and self.asked_at > turn.reminded_at
                    and event.visible_text
                    and not event.calls
                ):
                    turn.reminders = []
                self.measured_tokens = event.usage.input_tokens
            case ApprovalRequested() if state := self.open_calls.get(event.call_id):
                state.approval, state.approved, state.chat = event, None, turn.chat
                state.started, state.starts = None, 0  # one that met a file without a copy is to start again
            case ApprovalAnswered() if state := self.open_calls.get(event.call_id):
                state.approved, self.message = event.answer is not Answer.NO, state.message
                turn.chat = turn.chat or state.chat
                if event.answer is Answer.TASK and state.approval:
                    turn.permits.update(state.approval.action.permits)
            case ToolStarted() if state := self.open_calls.get(event.call_id):
                state.started = event
                state.starts += 1
            case ToolFinished() if state := self.open_calls.pop(event.call_id, None):
                state.result = event
                self.input_at = at
                self.links.update(event.links)
                self.waits.pop(event.call_id, None)
                self.news_at = at if state.deferred and state.reply is not self.last_reply else self.news_at
            case Deferred():
                state = self.open_calls.get(event.id)
                self.waits[event.id] = PendingWait(
                    event, state.message if state else self.message, turn.chat, turn.unattended, turn
                )
                self.follow_ups += event.reason in ("check", "reminder", "command")
                if state:
                    state.deferred = event
                    for each in self.open_calls.values() if event.until else ():
                        each.is_behind_a_wait |= each.reply is state.reply and not each.started
            case CalledOff():
                self.waits = {key: each for key, each in self.waits.items() if key not in event.ids}
            case Woke():
                self._wake(event, at, is_joining=was is None)
            case TurnEnded():
                turn.status, turn.reminders, turn.woke_to_remind, turn.fresh_replies = event.status, [], [], []
                self.waits = {} if event.status is Status.STOPPED else self.waits
                self.commands = []
            case Unreadable():
                self.commands = []  # it may have been the call of one
                for state in self.open_calls.values():
                    state.in_doubt = True

    def _wake(self, event: Woke, at: int, is_joining: bool) -> None:
        turn, ended = self.turn, [each for key in event.ids if (each := self.waits.pop(key, None))]
        self.wake_count += 1
        reminders = [each.reminder for each in ended if each.reminder]
        turn.reminders, turn.woke_to_remind = turn.reminders + reminders, turn.woke_to_remind + reminders
        if reminders:
            turn.reminded_at = at
        if event.text:
            self.input_at = self.news_at = turn.reminded_at = at
        if not is_joining:
            turn.failures, turn.crashes = [], 0
            # What sub-agents bring is an answer to whoever asked, and was paid for from that turn's budget.
            turn.unattended = not any(each.event.reason == "child" and not each.unattended for each in ended)
            if ended:
                self.message, turn.chat = ended[0].message, ended[0].chat

    def successful_calls(self) -> list[ToolStarted]:
        """The calls of this turn that ran to a good end."""
        return [x.started for x in self.turn.calls if x.started and x.result and x.result.outcome is Outcome.OK]


def state_of(events: Iterable[Event]) -> SessionState:
    now = SessionState()
    for event in events:
        now.apply(event)
    return now
