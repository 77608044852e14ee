"""Keeps a conversation within the model's window: chooses the tool results to cut and the messages to keep."""

from collections.abc import Callable, Iterable, Sequence
from itertools import pairwise

from yabby.core.events import Compacted, Event, OutputsPruned, TurnEnded
from yabby.core.journal.state import SessionState
from yabby.core.prompt.render import TRIMMED_TOKENS, message_starts, render
from yabby.core.prompt.request import AssistantMessage, Message, Request, ToolMessage, UserMessage
from yabby.core.values import Call

MAX_WINDOW = 200_000
"""The most tokens that are used of any window, since each request is billed for all that it holds."""
MAX_MESSAGES = 400
"""The most messages in a request, however short they are, so that a turn's cost has a ceiling."""
WHOLE_TURNS = 2
FRESH_MESSAGES = 8
"""A tool's result is stale once this many of the messages that the session has received came after it."""

_PLACEHOLDER_TOKENS = 50
_TRIMMED_SIZE = TRIMMED_TOKENS + _PLACEHOLDER_TOKENS


def max_request_tokens(window: int) -> int:
    """Return what a request may take. The rest is for the reply, and for what the estimate misses."""
    return window - min(20_000, window // 4)


def summary_tokens(window: int) -> int:
    return min(3_000, window // 16)


def instruction_tokens(window: int) -> int:
    return min(2_000, window // 16)


def outputs_to_prune(request: Request, window: int) -> OutputsPruned | None:
    """Choose tool results to cut, if that frees a tenth of the window. Each cut breaks the provider's cache."""
    if (before := request.size) < window / 2:
        return None
    replied = max((at for at, each in enumerate(request.messages) if isinstance(each, AssistantMessage)), default=0)
    results = [(at, x.call.id, x.size) for at, x in enumerate(request.messages) if isinstance(x, ToolMessage)]
    sizes, recent, spared = {call: size for _, call, size in results}, 0, set()
    for at, call, size in reversed(results):
        if (recent := recent + size) <= window / 6 or at > replied:
            spared.add(call)
    old, remaining = [call for call in sizes if call not in spared], before

    def cut(calls: Iterable[str], to: int, until: float) -> list[str]:
        nonlocal remaining
        chosen = []
        for call in calls:
            if remaining > until and sizes[call] > 1.5 * to:
                chosen.append(call)
                remaining, sizes[call] = remaining - sizes[call] + to, to
        return chosen

    trimmed = cut(old, _TRIMMED_SIZE, 0)
    cleared = cut(old, _PLACEHOLDER_TOKENS, window / 3) if remaining > window / 2 else []
    # The newest results are cut only if they alone leave no room, since a summary of the rest could not help then.
    excess = sum(sizes[call] for call in spared) - max_request_tokens(window) / 2
    if excess > 0 and remaining > max_request_tokens(window):
        newest = [call for call in sizes if call in spared]
        trimmed += cut(newest, _TRIMMED_SIZE, remaining - excess)
    if before - remaining < (window / 10 if before <= max_request_tokens(window) else window / 40):
        return None
    return OutputsPruned(trimmed=tuple(each for each in trimmed if each not in cleared), cleared=tuple(cleared))


def stale_outputs(request: Request, is_guidance: Callable[[Call], bool]) -> OutputsPruned | None:
    """Choose long results that the conversation has moved on from, if cutting them frees a fifth of the request.

    A chat goes on for days, and after each pause the provider bills all of it at the full price. So a cut of that size
    pays for the broken cache within a few pauses. It is made only at a turn's start, so no task loses what it works on.
    """
    received = [at for at, each in enumerate(request.messages) if _is_received_message(each)]
    if len(received) < FRESH_MESSAGES or received[-1] != len(request.messages) - 1:
        return None
    results = [each for each in request.messages[: received[-FRESH_MESSAGES]] if isinstance(each, ToolMessage)]
    sizes = {x.call.id: x.size for x in results if x.size > 1.5 * _TRIMMED_SIZE and not is_guidance(x.call)}
    if sum(size - _TRIMMED_SIZE for size in sizes.values()) < request.size / 5:
        return None
    return OutputsPruned(trimmed=tuple(sizes), cleared=())


def is_full(request: Request, window: int, measured: int) -> bool:
    """Whether to compact. `measured` is the provider's count of the last request, or 0 if that is out of date."""
    return max(request.size, measured) > max_request_tokens(window) or len(request.messages) > MAX_MESSAGES


def messages_to_keep(request: Request, window: int, sparingly: bool = False) -> set[int]:
    """Return the indexes of the messages that compaction keeps. No call is parted from its result."""
    messages = request.messages
    sizes, kept = [each.size for each in messages], set[int]()
    base = request.size - sum(sizes)
    fixed = base + summary_tokens(window) + instruction_tokens(window)

    def keep(indexes: Iterable[int], budget: float) -> bool:
        together = kept.union(indexes)
        if fits := sum(sizes[at] for at in together) <= budget and len(together) <= MAX_MESSAGES // 2:
            kept.update(together)
        return fits

    turn_starts = [at for at, each in enumerate(messages) if _is_received_message(each)]
    first = int(bool(messages) and is_summary(messages[0]))
    *earlier, current = [range(*each) for each in pairwise([*(turn_starts or [first]), len(messages)])]
    is_over = bool(messages) and _is_closing(messages[-1])
    last_turns = [*earlier, current][-WHOLE_TURNS - (not is_over) :][::-1]
    replies = [at for at in current if isinstance(messages[at], AssistantMessage)]
    step_starts = [at - 1 if isinstance(messages[at - 1], UserMessage) else at for at in replies]
    steps = [range(*each) for each in pairwise([*step_starts, len(messages)])][::-1]
    kept.update(current[:1], *steps[:1])
    for turn in last_turns:  # their words first, and then their calls and results
        keep([turn[0], *[at for at in turn if _is_closing(messages[at])][-1:]] if turn else [], 0.9 * window - base)
    if all(keep(turn, 0.7 * max_request_tokens(window) - fixed) for turn in last_turns):
        all(not sparingly and keep(turn, window / 5) for turn in reversed(earlier))
    else:
        all(keep(step, 0.6 * max_request_tokens(window) - fixed) for step in steps)
    return kept


def is_summary(message: Message) -> bool:
    return isinstance(message, UserMessage) and message.pieces[0].kind == "summary"


def _is_received_message(message: Message) -> bool:
    return isinstance(message, UserMessage) and any(each.kind == "message" for each in message.pieces)


def _is_closing(message: Message) -> bool:
    return isinstance(message, AssistantMessage) and not any(isinstance(each, Call) for each in message.parts)


def with_reach(compacted: Compacted, events: Sequence[Event], state: SessionState) -> Compacted:
    """Record how many earlier events are still needed: by the kept messages, the turn, and any open call."""
    made_at = message_starts(events)
    needed = [state.turn.began_at, *(made_at[-back] for back in compacted.kept)]
    needed += [each.asked_at for each in state.open_calls.values()]
    waits = state.waits.values()
    messages = {id(state.message), *(id(x.message) for x in state.open_calls.values()), *(id(x.message) for x in waits)}
    needed += [each.turn.began_at for each in waits]
    needed += [at for at, event in enumerate(events) if id(event) in messages]
    start = next((at for at in range(max(0, min(needed)), 0, -1) if isinstance(events[at - 1], TurnEnded)), 0)
    is_same = render([*events[start:], compacted]).messages == render([*events, compacted]).messages
    return compacted.model_copy(update={"reach": len(events) - (start if is_same else 0)})
