"""What wakes a session: a time that has come, sub-agents that are all done, or a command that has ended."""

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
"""By commands that end, since the last message. Other wakes continue their turn, and so fall under its limits."""

_SMALLEST_ANSWER = 100
_PROMISES = {
    "check": "You said that you would look again now. Do that, and say what you find. Your words were:",
    "reminder": "It is time for the reminder that you promised. Give it now.",
    "command": "You had left background commands running. Look at what has become of them.",
}


@dataclass(frozen=True)
class SubagentResult:
    """What a sub-agent came to."""

    outcome: Outcome
    text: str
    label: Label
    usage: Usage
    notices: tuple[Notice, ...] = ()
    links: tuple[str, ...] = ()


def format_local_time(time: datetime) -> str:
    return f"{time:%a %Y-%m-%d %H:%M %z}"


def finished_batches(now: SessionState, finished: Mapping[str, object]) -> list[Deferred]:
    """The sub-agents of each reply whose sub-agents are all among `finished`, by their ids."""
    calls = [(id(x.reply), x.deferred) for x in now.open_calls.values() if x.deferred and x.deferred.reason == "child"]
    unfinished = {reply for reply, each in calls if each.id not in finished}
    return [each for reply, each in calls if reply not in unfinished]


def timers_due(now: SessionState, time: datetime, is_capped: bool) -> list[Deferred]:
    events = [each.event for each in now.waits.values()]
    return [x for x in events if x.until and (x.until <= time or (x.reason == "cap" and not is_capped))]


def wake_events(
    now: SessionState,
    time: datetime,
    timers: Sequence[Deferred],
    finished: Mapping[str, SubagentResult],
    commands: Sequence[str],
    tokens: int,
) -> list[Event]:
    """`time` is local. `commands` has a report of each that has ended. The sub-agents' answers share `tokens`."""
    children = finished_batches(now, finished)
    if now.turn.status is not None and (due := [*children, *timers]):  # each turn goes on with its own rights
        turn = now.waits[due[0].id].turn
        children, timers = ([x for x in some if now.waits[x.id].turn is turn] for some in (children, timers))
    # A wait that was made for these sub-agents, or for a command of this turn, has served its purpose.
    served = {id(now.open_calls[each.id].reply) for each in children}
    if commands and now.turn.status is Status.WAITING and any(each.action.lingers for each in now.successful_calls()):
        served.add(id(now.last_reply))
    waits = [x.deferred for x in now.open_calls.values() if x.deferred and x.deferred.until and id(x.reply) in served]
    waits += [each.event for each in now.waits.values() if commands and each.event.reason == "command"]
    ended = {each.id: each for each in (*children, *timers, *waits)}
    if not (ended or commands):
        return []
    promises = [x for x in ended.values() if x.reason in _PROMISES and not (commands and x.reason == "command")]
    news = [f"{_PROMISES[x.reason]}{_lateness(x, time)}\n{quote(x.what)}\n" for x in promises]
    news += [
        f"A background command has ended. If that is not worth a word, answer NO_REPLY.\n{quote(x)}\n" for x in commands
    ]
    news += ["Work that was paused at the daily cap can go on. If it is done already, answer NO_REPLY."] * (
        DAILY_CAP_WAIT in ended
    )
    usage = sum((finished[each.id].usage for each in children), Usage())
    label = Label.UNTRUSTED if commands else Label.OWNER
    share = max(_SMALLEST_ANSWER, tokens // max(1, len(children)))
    notices = dict.fromkeys(text for each in children for text in finished[each.id].notices)
    return [
        Woke(ids=tuple(ended), local_time=format_local_time(time), text="".join(news), usage=usage, label=label),
        *(_answer(each, finished[each.id], share) for each in children),
        *(_wait_over(each, time) for each in ended.values() if each.reason == "wait"),
        *([NoticeGiven(text=Notice.lines(notices))] if notices else []),
    ]


def _lateness(event: Deferred, time: datetime) -> str:
    late = timedelta(seconds=time.timestamp() - (event.until or time).timestamp())
    return f" This comes {format_duration(late)} late, because yabby was not running." if late > LATE_AFTER else ""


def _wait_over(wait: Deferred, time: datetime) -> ToolFinished:
    is_early = wait.until and wait.until.timestamp() > time.timestamp()
    how = "has ended early, because what you had started is done" if is_early else "is over"
    text = f"It is now {time:%a %Y-%m-%d %H:%M:%S %z}, and the wait {how}.{_lateness(wait, time)} Go on."
    text += f" Your note: {wait.what}" * bool(wait.what)
    return ToolFinished(call_id=wait.id, outcome=Outcome.OK, text=text, label=wait.label)


def _answer(child: Deferred, finished: SubagentResult, tokens: int) -> ToolFinished:
    head, left_out, tail = cut_middle(finished.text, tokens)
    gap = f"\n[{left_out:,} characters are left out. sessions_history has them in session {child.child}.]\n"
    text = f"{head}{gap}{tail}" if left_out else head
    return ToolFinished(
        call_id=child.id, outcome=finished.outcome, text=text, label=finished.label, links=finished.links
    )
