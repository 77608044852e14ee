"""What to do now. The loop performs the step and appends what happened; it decides nothing itself."""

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
from yabby.core.journal.state import DAILY_CAP_WAIT, CallState, SessionState, TurnState
from yabby.core.journal.unsaved_memories import UnsavedMemories, unsaved_memories
from yabby.core.notices import Notice
from yabby.core.text import one_line
from yabby.core.values import Action, Call, Effect, Fault, Label, Recovery, Usage

MAX_CRASHES = 3
MAX_OVERFLOWS = 4
MAX_CALLS_PER_REPLY = 200

_OVERTAKEN = "Not run: it waited behind another call, and there has been news since. Call it again if still wanted."
_DROPPED = "The turn was stopped here. Do not act on what was asked above unless it is asked again."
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
    """For a sub-agent: by its parent's turn and all of that turn's sub-agents."""
    paused_until: datetime | None = None
    """The turn is unattended, and the day's cap is reached."""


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
class AppendEvents:
    """Append these events, in one transaction."""

    events: tuple[Event, ...]


@dataclass(frozen=True)
class ShrinkContext:
    """The model has refused the request as too long."""

    model: str


@dataclass(frozen=True)
class Conclude:
    """Schedule what the reply has promised for later, if anything, and end the turn."""

    notices: tuple[Event, ...]
    status: Status


Step = AskModel | RunTool | AppendEvents | ShrinkContext | UnsavedMemories | Conclude


def next_step(now: SessionState, plan: StepContext) -> Step | None:
    """The next step of the conversation, or None if nothing is to be done until the owner speaks."""
    step = _step(now, plan)
    if not (isinstance(step, AppendEvents) and isinstance(ended := step.events[-1], TurnEnded)):
        return step
    role = now.task and now.task.role
    if plan.has_memory and role not in ("child", "script") and (unsaved := unsaved_memories(now)):
        return unsaved
    events = (*_undelivered_reminders(now), *step.events)
    if role not in ("child", "script"):
        return Conclude(events[:-1], ended.status)
    return AppendEvents(events)


def _undelivered_reminders(now: SessionState) -> list[Event]:
    """Those that the turn woke for, and the model has not given."""
    return [reminder_notice(each) for each in now.turn.reminders]


def _step(now: SessionState, plan: StepContext) -> Step | None:
    if now.turn.status is not None:
        return None
    # The calls of one reply run in order, so one that waits holds up those after it. Only a sub-agent does not.
    held: set[int] = set()
    for state in now.open_calls.values():
        if now.turn.refusals >= MAX_REFUSALS and not state.approval and not state.started:
            return _settle(state, Outcome.STOPPED, "Not run: the turn was ended.")
        if state.deferred:
            held.update([] if state.deferred.reason == "child" else [id(state.reply)])
        elif state.asking and not state.in_doubt:
            held.add(id(state.reply))
        elif state.approval and state.approved is False:
            return AppendEvents(refusal_events(now, _refusal(state.approval, Notice("the owner said no"))))
        elif state.is_behind_a_wait and not (state.started or state.approval) and now.message_at > state.asked_at:
            return _settle(state, Outcome.STOPPED, _OVERTAKEN)
        elif id(state.reply) not in held:
            return _continue_call(state)
        elif now.news_at > state.asked_at and not state.is_behind_a_wait:
            return _settle(state, Outcome.STOPPED, _OVERTAKEN)
    if now.commands and (command := now.commands[0]).call:
        return AppendEvents((ModelReplied(model="", parts=(command.call,), label=command.label),))
    pending = [each for each in now.open_calls.values() if each.reply is now.last_reply]
    if pending and now.news_at < now.answered_at:
        return _end(Status.NEEDS_APPROVAL if any(each.asking for each in pending) else Status.WAITING)
    if now.task and now.task.role == "script":
        return _end(Status.DONE)
    if now.input_at > now.answered_at:
        return _ask(now, plan)
    if now.turn.reply and now.turn.reply.cut:
        return _end(Status.DONE, Notice("The reply was cut off by the model's output limit."))
    return _end(Status.DONE)


def refusal_events(now: SessionState, refused: CallRefused) -> tuple[Event, ...]:
    """The calls after it in the same reply may count on it, as a deletion counts on a backup. They go too."""
    state = now.open_calls[refused.call_id]
    later = [
        each
        for each in now.open_calls.values()
        if each.reply is state.reply and each is not state and not each.deferred
    ]
    skipped = [_finished(each, Outcome.STOPPED, "Not run, because an earlier call was not.") for each in later]
    text = f"Not run: {refused.reason}. Do not try it another way."
    return (refused, _finished(state, Outcome.DENIED, text), *skipped)


def expiry_events(now: SessionState, time: datetime) -> tuple[Event, ...]:
    """The events that refuse the approvals which nobody answered in time. They start no turn."""
    events: list[Event] = []
    for asked in now.approvals:
        if asked.expires <= time:
            events += refusal_events(now, _refusal(asked, Notice("the owner did not answer in time")))
            events.append(
                NoticeGiven(text=Notice("Nobody answered in time, so this was not done: {what}", what=asked.action))
            )
    return tuple(events)


def _refusal(asked: ApprovalRequested, reason: str) -> CallRefused:
    return CallRefused(call_id=asked.call_id, tool=asked.tool, action=asked.action, reason=reason)


def _continue_call(state: CallState) -> Step:
    if state.in_doubt or (state.started and state.started.recovery is Recovery.NEVER):
        return _settle(
            state,
            Outcome.INTERRUPTED,
            "Interrupted: yabby went down during this call, so its outcome is unknown. It was not run again. "
            "Check what it did before you repeat it.",
            Notice(
                "yabby went down during “{state}”. Its outcome is unknown, and it was not run again.",
                state=_name(state),
            ),
        )
    if state.starts >= MAX_CRASHES:
        return _settle(
            state,
            Outcome.INTERRUPTED,
            f"Interrupted: yabby went down during this call {MAX_CRASHES} times. Do not call it again.",
            Notice(
                "yabby went down {max_crashes} times during “{state}”, so that step was parked.",
                max_crashes=MAX_CRASHES,
                state=_name(state),
            ),
        )
    if state.reply.cut and state.reply.parts[-1] is state.call:
        return _settle(
            state,
            Outcome.ERROR,
            "Not run: your reply was cut off, and this call's arguments with it. Send less in one call.",
        )
    if state.position >= MAX_CALLS_PER_REPLY:
        return _settle(state, Outcome.ERROR, f"Not run: one reply may hold {MAX_CALLS_PER_REPLY} calls at most.")
    return RunTool(state.call, state.reply.label, state.approval.action if state.approval else None)


def _ask(now: SessionState, plan: StepContext) -> Step:
    turn = now.turn
    if turn.crashes >= MAX_CRASHES:
        return _end(
            Status.FAILED,
            Notice(
                "yabby went down {max_crashes} times while it asked the model: the turn is parked.",
                max_crashes=MAX_CRASHES,
            ),
        )
    if notice := limit_notice(turn, plan.limits, plan.spent):
        return _end(Status.FAILED, notice)
    if plan.paused_until and not turn.reminders:
        pause = Deferred(id=DAILY_CAP_WAIT, reason="cap", until=plan.paused_until, label=Label.OWNER)
        return AppendEvents((pause, TurnEnded(status=Status.WAITING)))
    if turn.needs_room and turn.overflows <= MAX_OVERFLOWS and turn.model:
        return ShrinkContext(turn.model)
    attempt = next_attempt(plan.models, plan.in_cooldown, turn.failures)
    if attempt is None:
        return _failed(turn)
    model, wait = attempt
    before = turn.model or plan.models[0]
    if model in (before, plan.models[0]):
        return AskModel(model, wait)
    cause = _causes(turn).get(before, "it failed a short while ago")
    return AskModel(
        model, wait, Notice("Using {model} in place of {other}: {cause}", model=model, other=before, cause=cause)
    )


def _failed(turn: TurnState) -> AppendEvents:
    causes = "\n".join(f"{model} failed: {cause}" for model, cause in _causes(turn).items())
    if not any(each.fault is Fault.DECLINED for each in turn.failures):
        return _end(Status.FAILED, Notice.of(causes))
    withdrawal = NoteAdded(text=_WITHDRAWN, withdraws=True, label=Label.OWNER)
    return AppendEvents((withdrawal, *_end(Status.FAILED, Notice.lines([causes, _DECLINED])).events))


def _causes(turn: TurnState) -> dict[str, str]:
    return {each.model: each.cause for each in turn.failures}


def stop_events(now: SessionState) -> tuple[Event, ...]:
    """The events that end the turn and every open call for good; none if nothing is under way."""
    if now.is_over:
        return ()
    closed = _undelivered_reminders(now)
    lines = [Notice("Stopped.")]
    if done := [] if now.turn.status is Status.DONE else actions_taken(now):
        lines.append(Notice("Already done: {what}.", what="; ".join(done)))
    if called_off := [_what(each.event) for each in now.waits.values() if each.event.reason != "child"]:
        lines.append(Notice("Called off: {what}.", what="; ".join(called_off)))
    if children := len(now.children):
        lines.append(Notice("Sub-agents that were ended: {children}.", children=children))
    for state in now.open_calls.values():
        if state.started and not state.deferred:
            lines.append(Notice("Cut short: {what}.", what=_name(state)))
        text = "Stopped by the owner part-way: it may have had effects." if state.started else "Not run: stopped."
        closed.append(_finished(state, Outcome.STOPPED, text))
    if now.news_at > now.answered_at or now.waits.keys() - now.open_calls.keys():
        closed.append(NoteAdded(text=_DROPPED, label=Label.OWNER))
    return (*closed, *_end(Status.STOPPED, Notice.sentences(*lines, *_commands_not_run(now))).events)


def _commands_not_run(now: SessionState) -> list[Notice]:
    return [Notice("Not run: {command}", command=one_line(each.text, 80)) for each in now.commands]


def cancel_events(now: SessionState, ids: Collection[str], goes_on_as_a_job: bool = False) -> tuple[Event, ...]:
    """The events that end just these deferrals, with the calls that are queued behind them. They start no turn."""
    why = "A job will send this reminder, so do nothing more." if goes_on_as_a_job else "The owner has called this off."
    replies = {id(now.open_calls[each].reply) for each in ids if each in now.open_calls}
    calls = [x for x in now.open_calls.values() if x.call.id in ids or (id(x.reply) in replies and x.is_behind_a_wait)]
    return CalledOff(ids=tuple(ids)), *(_finished(each, Outcome.STOPPED, why) for each in calls)


def actions_taken(now: SessionState) -> list[str]:
    """What the turn has done, other than look and wait."""
    done = [each for each in now.successful_calls() if each.action.effect is not Effect.LOOK and each.tool != "wait"]
    return [one_line(str(each.action), 80) for each in done]


def _what(event: Deferred) -> str:
    name = {"cap": "going on tomorrow", "command": "the wait for a command"}.get(event.reason, f"the {event.reason}")
    return f"{name} “{one_line(event.what, 80)}”" if event.what else name


def failure_events(now: SessionState, why: NoticeGiven, status: Status = Status.FAILED) -> tuple[Event, ...]:
    """The events that end a turn which cannot go on."""
    text = "The turn failed here. If this had begun, its outcome is unknown."
    return (
        *(_finished(each, Outcome.INTERRUPTED, text) for each in now.open_calls.values()),
        *(NoticeGiven(text=each) for each in _commands_not_run(now)),
        *_undelivered_reminders(now),
        why,
        TurnEnded(status=status),
    )


def _name(state: CallState) -> str:
    return one_line(str(state.started.action) if state.started else state.call.name, 80)


def _finished(state: CallState, outcome: Outcome, text: str) -> ToolFinished:
    return ToolFinished(call_id=state.call.id, outcome=outcome, text=text, label=Label.OWNER)


def _settle(state: CallState, outcome: Outcome, text: str, notice: Notice | None = None) -> AppendEvents:
    finished = _finished(state, outcome, text)
    return AppendEvents((finished, NoticeGiven(text=notice)) if notice else (finished,))


def _end(status: Status, notice: Notice | None = None) -> AppendEvents:
    ended = TurnEnded(status=status)
    return AppendEvents((NoticeGiven(text=notice), ended) if notice else (ended,))
