"""Finds the adapter for a kind of channel. Each is imported only when an account of its kind is set up."""

from collections.abc import Callable
from importlib.metadata import EntryPoint, entry_points

from yabby.channels.protocol import Channel, Credentials
from yabby.core.errors import UsageError

Factory = Callable[[Credentials], Channel]

GROUP = "yabby.channels"
_BUILT_IN = {"telegram": EntryPoint("telegram", "yabby.channels.telegram:Telegram", GROUP)}


def adapter(kind: str) -> Factory:
    known = _BUILT_IN if kind in _BUILT_IN else {each.name: each for each in entry_points(group=GROUP)} | _BUILT_IN
    if kind not in known:
        raise UsageError(f"There is no kind of channel named {kind!r}, only {', '.join(sorted(known))}.")
    try:
        factory: Factory = known[kind].load()
    except Exception as error:  # another package's code
        raise UsageError(f"The {kind} channel cannot be loaded: {type(error).__name__}: {error}") from error
    return factory
