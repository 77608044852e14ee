"""Chooses the model to ask next, given what has failed. Adapters try once, so every attempt is in the journal."""

from collections.abc import Collection, Sequence

from yabby.core.events import ModelFailed
from yabby.core.values import Fault

# How many faults of each kind one model gets for one reply. The first IMAGE fault drops new pictures, the second all.
_RETRIES: dict[Fault, int] = {Fault.PASSING: 4, Fault.EMPTY: 2, Fault.IMAGE: 2, Fault.REASONING: 1}
_RETRIES_BEFORE_FALLBACK = 2
_MAX_WAIT = 60.0
_MAX_WAIT_BEFORE_FALLBACK = 10.0
_COOLDOWN_SECONDS = {Fault.PASSING: 60.0, Fault.STALLED: 600.0, Fault.ACCOUNT: 1800.0}
_MAX_FAILING_BEFORE_FALLBACK = 60.0
MAX_FAILING_SECONDS = 240.0
"""How long a model's failed attempts at one reply may take in all, before it is given up."""
MAX_COOLDOWN_SECONDS = 24 * 3600.0


def next_attempt(
    models: Sequence[str], in_cooldown: Collection[str], failures: Sequence[ModelFailed]
) -> tuple[str, float] | None:
    """Return the model to ask and the seconds to wait first, or None once all have been given up.

    A model in cooldown goes last but is still tried, since its owner may have topped up the account.
    """
    if failures and failures[-1].fault is Fault.LIMIT:
        return None
    failed = {each.model for each in failures}
    untried = sorted((model for model in models if model not in failed), key=lambda model: model in in_cooldown)
    if failures and failures[-1].model in models:
        wait = _retry_delay([each for each in failures if each.model == failures[-1].model], has_fallback=bool(untried))
        if wait is not None:
            return failures[-1].model, wait
    return (untried[0], 0.0) if untried else None


def _retry_delay(failures: Sequence[ModelFailed], has_fallback: bool) -> float | None:
    last = failures[-1]
    count = sum(each.fault is last.fault for each in failures)
    if count > _RETRIES.get(last.fault, 0):
        return None
    if last.fault is not Fault.PASSING:
        return 0.0
    if sum(each.seconds for each in failures) > (_MAX_FAILING_BEFORE_FALLBACK if has_fallback else MAX_FAILING_SECONDS):
        return None
    wait = last.retry_after if last.retry_after is not None else 0.5 * 3 ** (count - 1)
    if has_fallback and (count > _RETRIES_BEFORE_FALLBACK or wait > _MAX_WAIT_BEFORE_FALLBACK):
        return None
    return wait if wait <= _MAX_WAIT else None


def cooldown_seconds(failure: ModelFailed, earlier: Sequence[ModelFailed]) -> float:
    """Return how long to prefer other models after `failure`. A fault that a retry can mend causes no cooldown."""
    own = [each for each in (*earlier, failure) if each.model == failure.model]
    if failure.fault not in _COOLDOWN_SECONDS or _retry_delay(own, has_fallback=True) is not None:
        return 0.0
    return min(failure.retry_after or _COOLDOWN_SECONDS[failure.fault], MAX_COOLDOWN_SECONDS)
