"""`next_step`: decides what the loop does next. The loop performs the step and appends what happened."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from datetime import datetime

from yabby.core.events import (
    ApprovalRequested,
    CalledOff,
    CallRefused,
    Deferred,
    Event,
    ModelReplied,
    NoteAdded,
    NoticeGiven,
    Outcome,
    Status,
    ToolFinished,
    TurnEnded,
)
from yabby.core.journal.follow_ups import reminder_notice
from yabby.core.journal.limits import MAX_REFUSALS, Limits, limit_notice
from yabby.core.journal.retries import next_attempt
from yabby.core.journal.second_looks import ReadMessages, look_at_the_end, look_before_call
from yabby.core.journal.state import DAILY_CAP_WAIT, CallState, SessionState, TurnState
from yabby.core.journal.unsaved_memories import UnsavedMemories, unsaved_memories
from yabby.core.notices import Notice
from yabby.core.second_look.replies import ReadReplies
from yabby.core.text import one_line
from yabby.core.values import Action, Call, Effect, Fault, Label, Recovery, Usage

MAX_CRASHES = 3
MAX_OVERFLOWS = 4
MAX_CALLS_PER_REPLY = 200

_SUPERSEDED = "Not run: it waited behind another call, and there has been news since. Call it again if still wanted."
_DROPPED = "The turn was stopped here. Do not act on what was asked above unless it is asked again."
_WAIT_NAMES = {
    "wait": Notice("the wait"),
    "check": Notice("the check"),
    "reminder": Notice("the reminder"),
    "command": Notice("the wait for a command"),
    "cap": Notice("going on tomorrow"),
}
_WITHDRAWN = "Your provider declined the turn above, so its content is left out. Calls shown there may have run."
_DECLINED = Notice(
    "That turn is left out of the conversation, so you can go on. If the next is declined too, /new starts afresh."
)


@dataclass(frozen=True)
class StepContext:
    """What `next_step` needs to know besides the journal."""

    models: Sequence[str]
    """The agent's model, then its fallbacks."""
    in_cooldown: Collection[str] = ()
    limits: Limits = field(default_factory=Limits)
    has_memory: bool = False
    spent: Usage | None = None
    """What a sub-agent's parent turn and all of that turn's sub-agents have spent."""
    paused_until: datetime | None = None
    """When an unattended turn may go on, if the daily cap is reached."""


@dataclass(frozen=True)
class AskModel:
    model: str
    wait: float = 0.0
    notice: Notice | None = None


@dataclass(frozen=True)
class RunTool:
    call: Call
    context: Label
    """The label of the prompt that led to this call."""
    approved: Action | None = None


@dataclass(frozen=True)
class AttachFiles:
    """A step that sends the files which a reply names in `MEDIA:` lines."""

    reply: ModelReplied


@dataclass(frozen=True)
class AppendEvents:
    """A step that appends these events in one transaction."""

    events: tuple[Event, ...]


@dataclass(frozen=True)
class ShrinkContext:
    """A step that shortens the conversation, which the model has refused as too long."""

    model: str


@dataclass(frozen=True)
class Conclude:
    """A step that schedules whatever the reply promised for later, and ends the turn."""

    notices: tuple[Event, ...]
    status: Status


Step = (
    AskModel
    | RunTool
    | AttachFiles
    | AppendEvents
    | ShrinkContext
    | ReadMessages
    | ReadReplies
    | UnsavedMemories
    | Conclude
)


def next_step(state: SessionState, context: StepContext) -> Step | None:
    """Return the conversation's next step, or None if there is nothing to do until the owner speaks."""
    step = _step(state, context)
    if isinstance(step, RunTool) and context.has_memory:
        return look_before_call(state, step.call, step.context) or step
    if not (isinstance(step, AppendEvents) and isinstance(ended := step.events[-1], TurnEnded)):
        return step
    events = (*_undelivered_reminders(state), *step.events)
    if state.task and state.task.role in ("child", "script"):
        return AppendEvents(events)
    if look := look_at_the_end(state, ended.status, context.has_memory):
        return look
    unsaved = unsaved_memories(state) if context.has_memory else None
    return unsaved or Conclude(events[:-1], ended.status)


def _undelivered_reminders(state: SessionState) -> list[Event]:
    """Return a notice for each reminder that the turn woke for and the model has not given."""
    return [reminder_notice(each) for each in state.turn.reminders]


def _step(state: SessionState, context: StepContext) -> Step | None:
    if state.turn.status is not None:
        return None
    if state.turn.reply_with_files:
        return AttachFiles(state.turn.reply_with_files)
    # The calls of one reply run in order, so one that waits holds up those after it. Only a sub-agent does not.
    blocked_replies: set[int] = set()
    for call_state in state.open_calls.values():
        is_untouched = not (call_state.started or call_state.approval)
        if state.turn.refusals >= MAX_REFUSALS and is_untouched:
            return _close_call(call_state, Outcome.STOPPED, "Not run: the turn was ended.")
        if call_state.deferred:
            blocked_replies.update([] if call_state.deferred.reason == "child" else [id(call_state.reply)])
        elif call_state.awaits_approval and not call_state.may_have_started:
            blocked_replies.add(id(call_state.reply))
        elif call_state.approval and call_state.approved is False:
            return AppendEvents(refusal_events(state, _refusal(call_state.approval, Notice("the owner said no"))))
        elif call_state.is_behind_a_wait and is_untouched and state.message_at > call_state.asked_at:
            return _close_call(call_state, Outcome.STOPPED, _SUPERSEDED)
        elif id(call_state.reply) not in blocked_replies:
            return _continue_call(call_state)
        elif state.news_at > call_state.asked_at and not (call_state.is_behind_a_wait or call_state.listed_as):
            return _close_call(call_state, Outcome.STOPPED, _SUPERSEDED)
    if state.commands and (command := state.commands[0]).call:
        return AppendEvents((ModelReplied(model="", parts=(command.call,), label=command.label),))
    pending = [each for each in state.open_calls.values() if each.reply is state.last_reply]
    if pending and state.news_at < state.answered_at:
        return _end(Status.NEEDS_APPROVAL if any(each.awaits_approval for each in pending) else Status.WAITING)
    if state.task and state.task.role == "script":
        return _end(Status.DONE)
    if state.input_at > state.answered_at:
        return _ask(state, context)
    if state.turn.reply and state.turn.reply.cut:
        return _end(Status.DONE, Notice("The reply was cut off by the model's output limit."))
    return _end(Status.DONE)


def refusal_events(state: SessionState, refused: CallRefused) -> tuple[Event, ...]:
    """Return the events that refuse a call and skip the rest of its reply, which may depend on it."""
    call_state = state.open_calls[refused.call_id]
    same_reply = [each for each in state.open_calls.values() if each.reply is call_state.reply]
    following = [each for each in same_reply if each is not call_state and not each.deferred]
    skipped = [_finished(each, Outcome.STOPPED, "Not run, because an earlier call was not.") for each in following]
    text = f"Not run: {refused.reason}. Do not try it another way."
    return (refused, _finished(call_state, Outcome.DENIED, text), *skipped)


def expiry_events(state: SessionState, now: datetime) -> tuple[Event, ...]:
    """Return the events that refuse the approvals which nobody answered in time. They start no turn."""
    events: list[Event] = []
    for request in state.approvals:
        if request.expires <= now:
            events += refusal_events(state, _refusal(request, Notice("the owner did not answer in time")))
            notice = Notice("Nobody answered in time, so this was not done: {what}", what=request.action)
            events.append(NoticeGiven(text=notice))
    return tuple(events)


def _refusal(request: ApprovalRequested, reason: str) -> CallRefused:
    return CallRefused(call_id=request.call_id, tool=request.tool, action=request.action, reason=reason)


def _continue_call(call_state: CallState) -> Step:
    if call_state.may_have_started or (call_state.started and call_state.started.recovery is Recovery.NEVER):
        text = "Interrupted: yabby went down during this call, so its outcome is unknown. It was not run again. "
        text += "Check what it did before you repeat it."
        template = "yabby went down during “{state}”. Its outcome is unknown, and it was not run again."
        return _close_call(call_state, Outcome.INTERRUPTED, text, Notice(template, state=_describe_call(call_state)))
    if call_state.starts >= MAX_CRASHES:
        text = f"Interrupted: yabby went down during this call {MAX_CRASHES} times. Do not call it again."
        template = "yabby went down {max_crashes} times during “{state}”, so that step was parked."
        notice = Notice(template, max_crashes=MAX_CRASHES, state=_describe_call(call_state))
        return _close_call(call_state, Outcome.INTERRUPTED, text, notice)
    if call_state.reply.cut and call_state.reply.parts[-1] is call_state.call:
        text = "Not run: your reply was cut off, and this call's arguments with it. Send less in one call."
        return _close_call(call_state, Outcome.ERROR, text)
    if call_state.position >= MAX_CALLS_PER_REPLY:
        text = f"Not run: one reply may hold {MAX_CALLS_PER_REPLY} calls at most."
        return _close_call(call_state, Outcome.ERROR, text)
    approved = call_state.approval.action if call_state.approval else call_state.listed_as
    return RunTool(call_state.call, call_state.reply.label, approved)


def _ask(state: SessionState, context: StepContext) -> Step:
    turn = state.turn
    if turn.crashes >= MAX_CRASHES:
        template = "yabby went down {max_crashes} times while it asked the model: the turn is parked."
        return _end(Status.FAILED, Notice(template, max_crashes=MAX_CRASHES))
    if notice := limit_notice(turn, context.limits, context.spent):
        return _end(Status.FAILED, notice)
    if context.paused_until and not turn.reminders:
        pause = Deferred(id=DAILY_CAP_WAIT, reason="cap", until=context.paused_until, label=Label.OWNER)
        return AppendEvents((pause, TurnEnded(status=Status.WAITING)))
    if turn.must_shrink and turn.overflows <= MAX_OVERFLOWS and turn.model:
        return ShrinkContext(turn.model)
    if not (attempt := next_attempt(context.models, context.in_cooldown, turn.failures)):
        return _failed(turn)
    model, wait = attempt
    previous = turn.model or context.models[0]
    if model in (previous, context.models[0]):
        return AskModel(model, wait)
    cause = _causes(turn).get(previous, Notice("it failed a short while ago"))
    notice = Notice("Using {model} in place of {other}: {cause}", model=model, other=previous, cause=cause)
    return AskModel(model, wait, notice)


def _failed(turn: TurnState) -> AppendEvents:
    causes = Notice.lines(Notice("{model} failed: {cause}", model=x, cause=y) for x, y in _causes(turn).items())
    if not any(each.fault is Fault.DECLINED for each in turn.failures):
        return _end(Status.FAILED, Notice.of(causes))
    withdrawal = NoteAdded(text=_WITHDRAWN, withdraws=True, label=Label.OWNER)
    return AppendEvents((withdrawal, *_end(Status.FAILED, Notice.lines([causes, _DECLINED])).events))


def _causes(turn: TurnState) -> dict[str, str]:
    return {each.model: each.cause for each in turn.failures}


def stop_events(state: SessionState) -> tuple[Event, ...]:
    """Return the events that end the turn and every open call for good, if anything is under way."""
    if state.is_over:
        return ()
    closed = _undelivered_reminders(state)
    lines = [Notice("Stopped.")]
    if done := [] if state.turn.status is Status.DONE else actions_taken(state):
        lines.append(Notice("Already done: {what}.", what=Notice.joined("; ", done)))
    if called_off := [_describe_wait(each.event) for each in state.waits.values() if each.event.reason != "child"]:
        lines.append(Notice("Called off: {what}.", what=Notice.joined("; ", called_off)))
    if children := len(state.children):
        lines.append(Notice("Sub-agents that were ended: {children}.", children=children))
    for call_state in state.open_calls.values():
        if call_state.started and not call_state.deferred:
            lines.append(Notice("Cut short: {what}.", what=_describe_call(call_state)))
        text = "Stopped by the owner part-way: it may have had effects." if call_state.started else "Not run: stopped."
        closed.append(_finished(call_state, Outcome.STOPPED, text))
    if state.news_at > state.answered_at or state.waits.keys() - state.open_calls.keys():
        closed.append(NoteAdded(text=_DROPPED, label=Label.OWNER))
    return (*closed, *_end(Status.STOPPED, Notice.sentences(*lines, *_commands_not_run(state))).events)


def _commands_not_run(state: SessionState) -> list[Notice]:
    return [Notice("Not run: {command}", command=one_line(each.text, 80)) for each in state.commands]


def cancel_events(state: SessionState, ids: Collection[str], goes_on_as_a_job: bool = False) -> tuple[Event, ...]:
    """Return the events that cancel these deferrals and the calls queued behind them. They start no turn."""
    why = "A job will send this reminder, so do nothing more." if goes_on_as_a_job else "The owner has called this off."
    replies = {id(state.open_calls[each].reply) for each in ids if each in state.open_calls}
    calls = [x for key, x in state.open_calls.items() if key in ids or (id(x.reply) in replies and x.is_behind_a_wait)]
    return CalledOff(ids=tuple(ids)), *(_finished(each, Outcome.STOPPED, why) for each in calls)


def actions_taken(state: SessionState) -> list[str]:
    """Describe what the turn has done, other than look and wait."""
    done = [each for each in state.successful_calls() if each.action.effect is not Effect.LOOK and each.tool != "wait"]
    return [one_line(str(each.action), 80) for each in done]


def _describe_wait(event: Deferred) -> str:
    name = _WAIT_NAMES[event.reason]
    return (
        Notice.in_context("wait", "{name} “{what}”", name=name, what=one_line(event.what, 80)) if event.what else name
    )


def failure_events(state: SessionState, why: NoticeGiven, status: Status = Status.FAILED) -> tuple[Event, ...]:
    """Return the events that end a turn which cannot go on."""
    text = "The turn failed here. If this had begun, its outcome is unknown."
    return (
        *(_finished(each, Outcome.INTERRUPTED, text) for each in state.open_calls.values()),
        *(NoticeGiven(text=each) for each in _commands_not_run(state)),
        *_undelivered_reminders(state),
        why,
        TurnEnded(status=status),
    )


def _describe_call(call_state: CallState) -> str:
    return one_line(str(call_state.started.action) if call_state.started else call_state.call.name, 80)


def _finished(call_state: CallState, outcome: Outcome, text: str) -> ToolFinished:
    return ToolFinished(call_id=call_state.call.id, outcome=outcome, text=text, label=Label.OWNER)


def _close_call(call_state: CallState, outcome: Outcome, text: str, notice: Notice | None = None) -> AppendEvents:
    finished = _finished(call_state, outcome, text)
    return AppendEvents((finished, NoticeGiven(text=notice)) if notice else (finished,))


def _end(status: Status, notice: Notice | None = None) -> AppendEvents:
    ended = TurnEnded(status=status)
    return AppendEvents((NoticeGiven(text=notice), ended) if notice else (ended,))
