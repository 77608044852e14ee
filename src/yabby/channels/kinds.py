"""Finds the adapter for a kind of channel. Each is imported only when an account of its kind is set up."""

from collections.abc import Callable
from importlib.metadata import EntryPoint, entry_points

from yabby import extras
from yabby.channels import Channel, Credentials
from yabby.channels.specs import CHANNEL_SPECS
from yabby.core.errors import UsageError
from yabby.core.notices import Notice

AdapterFactory = Callable[[Credentials], Channel]

GROUP = "yabby.channels"
_BUILT_IN = {kind: EntryPoint(kind, f"yabby.channels.{each.adapter}", GROUP) for kind, each in CHANNEL_SPECS.items()}


def extra_of(kind: str) -> str | None:
    return CHANNEL_SPECS[kind].extra if kind in CHANNEL_SPECS else None


def adapter(kind: str) -> AdapterFactory:
    """Return the adapter for a kind. Raises `UsageError`, or `MissingError` if its extra is not installed.

    An adapter from another package takes the place of a built-in one, except Telegram's.
    """
    known = _BUILT_IN if kind == "telegram" else _BUILT_IN | {each.name: each for each in entry_points(group=GROUP)}
    if kind not in known:
        names = [*sorted(known.keys() - CHANNEL_SPECS.keys()), *CHANNEL_SPECS]
        raise UsageError(
            Notice(
                "There is no kind of channel named {kind}, only {names}.",
                kind=repr(kind),
                names=Notice.joined(", ", names),
            )
        )
    if known[kind] is _BUILT_IN.get(kind) and (extra := extra_of(kind)):
        extras.require(extra)
    try:
        factory: AdapterFactory = known[kind].load()
    except Exception as error:  # another package's code
        raise UsageError(
            Notice(
                "The {kind} channel cannot be loaded: {other}: {why}", kind=kind, other=type(error).__name__, why=error
            )
        ) from error
    return factory
