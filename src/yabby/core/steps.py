"""What to do now. The loop performs the step and appends what happened; it decides nothing itself."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from datetime import datetime

from yabby.core.events import (
    Abort,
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
from yabby.core.limits import MAX_REFUSALS, Limits, exceeded
from yabby.core.promises import Owed, owed
from yabby.core.reminders import SIGN
from yabby.core.retries import next_attempt
from yabby.core.text import one_line
from yabby.core.turn import PAUSE, CallState, Standing, Turn
from yabby.core.values import Action, Call, Effect, Label, Recovery, Usage

MAX_CRASHES = 3
MAX_OVERFLOWS = 4
MAX_CALLS_PER_REPLY = 200

_OVERTAKEN = "Not run: it waited behind another call, and there has been news since. Call it again if still wanted."
_DROPPED = "The turn was stopped here. Do not act on what was asked above unless it is asked again."
_WITHDRAWN = "Your provider declined the turn above, so its content is left out. Calls shown there may have run."
_DECLINED = (
    "That turn is left out of the conversation, so you can go on. If the next is declined too, /new starts afresh."
)


@dataclass(frozen=True)
class Plan:
    """What `next_step` needs to know besides the journal."""

    models: Sequence[str]
    """The agent's model, then its fallbacks."""
    resting: Collection[str] = ()
    limits: Limits = field(default_factory=Limits)
    has_memory: bool = False
    spent: Usage | None = None
    """For a sub-agent: by its parent's turn and all of that turn's sub-agents."""
    paused_until: datetime | None = None
    """The turn is unattended, and the day's cap is reached."""
    keeps_promises: bool = False


@dataclass(frozen=True)
class AskModel:
    model: str
    wait: float = 0.0
    notice: str | None = None


@dataclass(frozen=True)
class RunTool:
    call: Call
    context: Label
    """The label of the prompt that led to this call."""
    approved: Action | None = None


@dataclass(frozen=True)
class Record:
    """Append these events, in one transaction."""

    events: tuple[Event, ...]


@dataclass(frozen=True)
class MakeRoom:
    """The model has refused the request as too long."""

    model: str


@dataclass(frozen=True)
class Conclude:
    """Schedule what the reply has promised for later, if anything, and end the turn."""

    notices: tuple[Event, ...]
    status: Status


Step = AskModel | RunTool | Record | MakeRoom | Owed | Conclude


def next_step(now: Standing, plan: Plan) -> Step | None:
    """The next step of the conversation, or None if nothing is to be done until the owner speaks."""
    step = _step(now, plan)
    if not (isinstance(step, Record) and isinstance(ended := step.events[-1], TurnEnded)):
        return step
    role = now.task and now.task.role
    if plan.has_memory and role not in ("child", "script") and (unsaved := owed(now)):
        return unsaved
    events = (*_undelivered_reminders(now), *step.events)
    if plan.keeps_promises and role not in ("child", "script"):
        return Conclude(events[:-1], ended.status)
    return Record(events)


def _undelivered_reminders(now: Standing) -> list[Event]:
    """Those that the turn woke for, and the model has not given."""
    return [NoticeGiven(text=f"{SIGN} {each}", public=True) for each in now.turn.reminders]


def _step(now: Standing, plan: Plan) -> Step | None:
    if now.turn.status is not None:
        return None
    # The calls of one reply run in order, so one that waits holds up those after it. Only a sub-agent does not.
    held: set[int] = set()
    for state in now.open.values():
        if now.turn.refusals >= MAX_REFUSALS and not state.approval and not state.started:
            return _settle(state, Outcome.STOPPED, "Not run: the turn was ended.")
        if state.deferred:
            held.update([] if state.deferred.reason == "child" else [id(state.reply)])
        elif state.asking and not state.in_doubt:
            held.add(id(state.reply))
        elif state.approval and state.approved is False:
            return Record(refusing(now, _refusal(state.approval, "the owner said no")))
        elif state.is_behind_a_wait and not (state.started or state.approval) and now.message_at > state.asked_at:
            return _settle(state, Outcome.STOPPED, _OVERTAKEN)
        elif id(state.reply) not in held:
            return _continue_call(state)
        elif now.news_at > state.asked_at and not state.is_behind_a_wait:
            return _settle(state, Outcome.STOPPED, _OVERTAKEN)
    if now.commands and (command := now.commands[0]).call:
        return Record((ModelReplied(model="", parts=(command.call,), label=command.label),))
    pending = [each for each in now.open.values() if each.reply is now.last_reply]
    if pending and now.news_at < now.answered_at:
        return _end(Status.NEEDS_APPROVAL if any(each.asking for each in pending) else Status.WAITING)
    if now.task and now.task.role == "script":
        return _end(Status.DONE)
    if now.input_at > now.answered_at:
        return _ask(now, plan)
    if now.turn.reply and now.turn.reply.cut:
        return _end(Status.DONE, "The reply was cut off by the model's output limit.")
    return _end(Status.DONE)


def refusing(now: Standing, refused: CallRefused) -> tuple[Event, ...]:
    """The calls after it in the same reply may count on it, as a deletion counts on a backup. They go too."""
    state = now.open[refused.call_id]
    later = [
        each for each in now.open.values() if each.reply is state.reply and each is not state and not each.deferred
    ]
    skipped = [_finished(each, Outcome.STOPPED, "Not run, because an earlier call was not.") for each in later]
    text = f"Not run: {refused.reason}. Do not try it another way."
    return (refused, _finished(state, Outcome.DENIED, text), *skipped)


def expiring(now: Standing, time: datetime) -> tuple[Event, ...]:
    """The events that refuse the approvals which nobody answered in time. They start no turn."""
    events: list[Event] = []
    for asked in now.approvals:
        if asked.expires <= time:
            events += refusing(now, _refusal(asked, "the owner did not answer in time"))
            events.append(NoticeGiven(text=f"Nobody answered in time, so this was not done: {asked.action}"))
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
            f"yabby went down during “{_name(state)}”. Its outcome is unknown, and it was not run again.",
        )
    if state.starts >= MAX_CRASHES:
        return _settle(
            state,
            Outcome.INTERRUPTED,
            f"Interrupted: yabby went down during this call {MAX_CRASHES} times. Do not call it again.",
            f"yabby went down {MAX_CRASHES} times during “{_name(state)}”, so that step was parked.",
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


def _ask(now: Standing, plan: Plan) -> Step:
    turn = now.turn
    if turn.crashes >= MAX_CRASHES:
        return _end(Status.FAILED, f"yabby went down {MAX_CRASHES} times while it asked the model: the turn is parked.")
    if notice := exceeded(turn, plan.limits, plan.spent):
        return _end(Status.FAILED, notice)
    if plan.paused_until and not turn.reminders:
        pause = Deferred(id=PAUSE, reason="cap", until=plan.paused_until, label=Label.OWNER)
        return Record((pause, TurnEnded(status=Status.WAITING)))
    if turn.needs_room and turn.overflows <= MAX_OVERFLOWS and turn.model:
        return MakeRoom(turn.model)
    attempt = next_attempt(plan.models, plan.resting, turn.failures)
    if attempt is None:
        return _failed(turn)
    model, wait = attempt
    before = turn.model or plan.models[0]
    if model in (before, plan.models[0]):
        return AskModel(model, wait)
    cause = _causes(turn).get(before, "it failed a short while ago")
    return AskModel(model, wait, f"Using {model} in place of {before}: {cause}")


def _failed(turn: Turn) -> Record:
    causes = "\n".join(f"{model} failed: {cause}" for model, cause in _causes(turn).items())
    if not any(each.fault is Abort.DECLINED for each in turn.failures):
        return _end(Status.FAILED, causes)
    withdrawal = NoteAdded(text=_WITHDRAWN, withdraws=True, label=Label.OWNER)
    return Record((withdrawal, *_end(Status.FAILED, f"{causes}\n{_DECLINED}").events))


def _causes(turn: Turn) -> dict[str, str]:
    return {each.model: each.cause for each in turn.failures}


def stopping(now: Standing) -> tuple[Event, ...]:
    """The events that end the turn and every open call for good; none if nothing is under way."""
    if now.is_over:
        return ()
    closed = _undelivered_reminders(now)
    lines = ["Stopped."]
    if done := [] if now.turn.status is Status.DONE else deeds(now):
        lines.append(f"Already done: {'; '.join(done)}.")
    if called_off := [_what(each.event) for each in now.later.values() if each.event.reason != "child"]:
        lines.append(f"Called off: {'; '.join(called_off)}.")
    if children := len(now.children):
        lines.append(f"Sub-agents that were ended: {children}.")
    for state in now.open.values():
        if state.started and not state.deferred:
            lines.append(f"Cut short: {_name(state)}.")
        text = "Stopped by the owner part-way: it may have had effects." if state.started else "Not run: stopped."
        closed.append(_finished(state, Outcome.STOPPED, text))
    if now.news_at > now.answered_at or now.later.keys() - now.open.keys():
        closed.append(NoteAdded(text=_DROPPED, label=Label.OWNER))
    return (*closed, *_end(Status.STOPPED, " ".join([*lines, *_commands_not_run(now)])).events)


def _commands_not_run(now: Standing) -> list[str]:
    return [f"Not run: {one_line(each.text, 80)}" for each in now.commands]


def calling_off(now: Standing, ids: Collection[str], goes_on_as_a_job: bool = False) -> tuple[Event, ...]:
    """The events that end just these deferrals, with the calls that are queued behind them. They start no turn."""
    why = "A job will send this reminder, so do nothing more." if goes_on_as_a_job else "The owner has called this off."
    replies = {id(now.open[each].reply) for each in ids if each in now.open}
    calls = [x for x in now.open.values() if x.call.id in ids or (id(x.reply) in replies and x.is_behind_a_wait)]
    return CalledOff(ids=tuple(ids)), *(_finished(each, Outcome.STOPPED, why) for each in calls)


def deeds(now: Standing) -> list[str]:
    """What the turn has done, other than look and wait."""
    done = [each for each in now.done_so_far() if each.action.effect is not Effect.LOOK and each.tool != "wait"]
    return [one_line(str(each.action), 80) for each in done]


def _what(event: Deferred) -> str:
    name = {"cap": "going on tomorrow", "command": "the wait for a command"}.get(event.reason, f"the {event.reason}")
    return f"{name} “{one_line(event.what, 80)}”" if event.what else name


def giving_up(now: Standing, why: NoticeGiven, status: Status = Status.FAILED) -> tuple[Event, ...]:
    """The events that end a turn which cannot go on."""
    text = "The turn failed here. If this had begun, its outcome is unknown."
    return (
        *(_finished(each, Outcome.INTERRUPTED, text) for each in now.open.values()),
        *(NoticeGiven(text=each) for each in _commands_not_run(now)),
        *_undelivered_reminders(now),
        why,
        TurnEnded(status=status),
    )


def _name(state: CallState) -> str:
    return one_line(str(state.started.action) if state.started else state.call.name, 80)


def _finished(state: CallState, outcome: Outcome, text: str) -> ToolFinished:
    return ToolFinished(call_id=state.call.id, outcome=outcome, text=text, label=Label.OWNER)


def _settle(state: CallState, outcome: Outcome, text: str, notice: str | None = None) -> Record:
    finished = _finished(state, outcome, text)
    return Record((finished, NoticeGiven(text=notice)) if notice else (finished,))


def _end(status: Status, notice: str | None = None) -> Record:
    ended = TurnEnded(status=status)
    return Record((NoticeGiven(text=notice), ended) if notice else (ended,))
