"""Builds the events that wake a session when a wait is over, its sub-agents are done or a command has ended."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from yabby.core.events import Deferred, Event, NoticeGiven, Outcome, Status, ToolFinished, Woke
from yabby.core.journal.state import DAILY_CAP_WAIT, SessionState
from yabby.core.notices import Notice
from yabby.core.text import cut_middle, format_duration, quote
from yabby.core.values import Label, Usage

LATE_AFTER = timedelta(minutes=1)
MAX_WAKES = 20
"""The limit on wakes by ended commands since the last message. Other wakes fall under their turn's limits."""

_MIN_ANSWER_TOKENS = 100
_COMMAND_ENDED = "A background command has ended. If that is not worth a word, answer NO_REPLY."
_PROMISES = {
    "check": "You said that you would look again now. Do that, and say what you find. Your words were:",
    "reminder": "It is time for the reminder that you promised. Give it now.",
    "command": "You had left background commands running. Look at what has become of them.",
}


@dataclass(frozen=True)
class SubagentResult:
    outcome: Outcome
    text: str
    label: Label
    usage: Usage
    notices: tuple[Notice, ...] = ()
    links: tuple[str, ...] = ()


def format_local_time(now: datetime) -> str:
    return f"{now:%a %Y-%m-%d %H:%M %z}"


def finished_batches(state: SessionState, finished: Mapping[str, object]) -> list[Deferred]:
    """Return the sub-agents of each reply whose sub-agents are all in `finished`, which is keyed by id."""
    open_calls = state.open_calls.values()
    calls = [(id(x.reply), x.deferred) for x in open_calls if x.deferred and x.deferred.reason == "child"]
    unfinished = {reply for reply, each in calls if each.id not in finished}
    return [each for reply, each in calls if reply not in unfinished]


def timers_due(state: SessionState, now: datetime, is_capped: bool) -> list[Deferred]:
    events = [each.event for each in state.waits.values()]
    return [x for x in events if x.until and (x.until <= now or (x.reason == "cap" and not is_capped))]


def wake_events(
    state: SessionState,
    now: datetime,
    timers: Sequence[Deferred],
    finished: Mapping[str, SubagentResult],
    commands: Sequence[str],
    tokens: int,
) -> list[Event]:
    """Return the events of a wake at the local time `now`.

    `commands` has a report of each background command that has ended. The sub-agents' answers share `tokens`.
    """
    children = finished_batches(state, finished)
    if state.turn.status is not None and (due := [*children, *timers]):  # each turn goes on with its own rights
        turn = state.waits[due[0].id].turn
        children, timers = ([x for x in group if state.waits[x.id].turn is turn] for group in (children, timers))
    # A wait that was made for these sub-agents, or for a command of this turn, has served its purpose.
    served = {id(state.open_calls[each.id].reply) for each in children}
    has_started_one = any(each.action.lingers for each in state.successful_calls())
    if commands and has_started_one and state.turn.status is Status.WAITING:
        served.add(id(state.last_reply))
    waits = [x.deferred for x in state.open_calls.values() if x.deferred and x.deferred.until and id(x.reply) in served]
    waits += [each.event for each in state.waits.values() if commands and each.event.reason == "command"]
    ended = {each.id: each for each in (*children, *timers, *waits)}
    if not (ended or commands):
        return []
    promises = [x for x in ended.values() if x.reason in _PROMISES and not (commands and x.reason == "command")]
    news = [f"{_PROMISES[x.reason]}{_lateness(x, now)}\n{quote(x.what)}\n" for x in promises]
    news += [f"{_COMMAND_ENDED}\n{quote(each)}\n" for each in commands]
    if DAILY_CAP_WAIT in ended:
        news.append("Work that was paused at the daily cap can go on. If it is done already, answer NO_REPLY.")
    usage = sum((finished[each.id].usage for each in children), Usage())
    label = Label.UNTRUSTED if commands else Label.OWNER
    share = max(_MIN_ANSWER_TOKENS, tokens // max(1, len(children)))
    notices = dict.fromkeys(text for each in children for text in finished[each.id].notices)
    return [
        Woke(ids=tuple(ended), local_time=format_local_time(now), text="".join(news), usage=usage, label=label),
        *(_answer(each, finished[each.id], share) for each in children),
        *(_wait_over(each, now) for each in ended.values() if each.reason == "wait"),
        *([NoticeGiven(text=Notice.lines(notices))] if notices else []),
    ]


def _lateness(event: Deferred, now: datetime) -> str:
    late = timedelta(seconds=now.timestamp() - (event.until or now).timestamp())
    return f" This comes {format_duration(late)} late, because yabby was not running." if late > LATE_AFTER else ""


def _wait_over(wait: Deferred, now: datetime) -> ToolFinished:
    is_early = wait.until and wait.until.timestamp() > now.timestamp()
    how = "has ended early, because what you had started is done" if is_early else "is over"
    text = f"It is now {now:%a %Y-%m-%d %H:%M:%S %z}, and the wait {how}.{_lateness(wait, now)} Go on."
    if wait.what:
        text += f" Your note: {wait.what}"
    return ToolFinished(call_id=wait.id, outcome=Outcome.OK, text=text, label=wait.label)


def _answer(child: Deferred, result: SubagentResult, tokens: int) -> ToolFinished:
    head, left_out, tail = cut_middle(result.text, tokens)
    gap = f"\n[{left_out:,} characters are left out. sessions_history has them in session {child.child}.]\n"
    text = f"{head}{gap}{tail}" if left_out else head
    return ToolFinished(call_id=child.id, outcome=result.outcome, text=text, label=result.label, links=result.links)
