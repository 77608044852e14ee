"""Decides when a turn must end although the model wants to go on."""

import json
from collections import Counter
from dataclasses import dataclass
from functools import lru_cache

from yabby.core.journal.state import CallState, TurnState
from yabby.core.notices import Notice
from yabby.core.values import Usage

MAX_REPEATS = 4
MAX_REFUSALS = 3


@dataclass(frozen=True)
class Limits:
    """The limits of one turn. Tokens are limited as well as dollars, because some models cost nothing."""

    steps: int = 100
    cost: float = 5.0
    tokens: int = 2_000_000


def limit_notice(turn: TurnState, limits: Limits, spent: Usage | None = None) -> Notice | None:
    """Return the notice that ends a turn which has gone too far. `spent` is the total of a shared budget."""
    if turn.refusals >= MAX_REFUSALS:
        return Notice("The turn was ended after {max_refusals} of its calls were refused.", max_refusals=MAX_REFUSALS)
    if _repeats(turn.rounds) >= MAX_REPEATS:
        names = ", ".join(dict.fromkeys(each.call.name for each in turn.rounds[-1]))
        template = "The turn was ended: the model kept repeating the same call ({names}) and getting the same result."
        return Notice(template, names=names)
    steps = Notice.plural("{n} step (max_steps)", "{n} steps (max_steps)", limits.steps)
    step_limit = steps if len(turn.rounds) >= limits.steps else None
    if not (limit := step_limit or spending_limit_reached(spent or turn.usage, limits)):
        return None
    ended = Notice("The turn was ended at its limit of {limit}.", limit=limit)
    return ended if spent else Notice.sentences(ended, Notice('Say "continue" to go on.'))


def spending_limit_reached(usage: Usage, limits: Limits) -> str | None:
    """Return a description of the spending limit that `usage` has reached, if any."""
    if (usage.cost or 0) >= limits.cost:
        return f"${limits.cost:.2f} (max_cost)"
    if usage.uncached_tokens >= limits.tokens:
        return Notice("{n} uncached tokens (max_tokens)", n=f"{limits.tokens:,}")
    return None


def _repeats(rounds: list[list[CallState]]) -> int:
    """Count how often one step has recurred since the turn last did or saw anything new.

    This catches a cycle of any length, and lets a poll go on for as long as its output changes.
    """
    seen: set[frozenset[tuple[str, str, str]]] = set()
    again: Counter[frozenset[tuple[str, str, str]]] = Counter()
    for calls in filter(None, rounds):
        step = frozenset(
            (each.call.name, _canonical(each.call.arguments), each.result.text if each.result else each.call.id)
            for each in calls
        )
        if step in seen:
            again[step] += 1
        else:
            seen.add(step)
            again.clear()
    return max(again.values(), default=0)


@lru_cache(maxsize=128)  # each step looks at all of its turn's calls again
def _canonical(arguments: str) -> str:
    try:
        return json.dumps(json.loads(arguments), sort_keys=True)
    except (ValueError, RecursionError):
        return arguments
