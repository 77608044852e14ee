"""The interfaces of the clock and of models, which the loop is given."""

from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime
from typing import Protocol

from yabby.core.notices import Notice
from yabby.core.prompt.request import Request
from yabby.core.values import Fault, Part, Usage


class Clock(Protocol):
    def now(self) -> datetime:
        """Return the time, with a time zone."""

    async def sleep(self, seconds: float) -> None: ...


@dataclass(frozen=True)
class Reply:
    parts: tuple[Part, ...]
    usage: Usage = field(default_factory=Usage)
    cut: bool = False


class ModelError(Exception):
    """One attempt failed. The message is the cause, as the owner should read it."""

    def __init__(self, fault: Fault, cause: str, retry_after: float | None = None, usage: Usage | None = None) -> None:
        super().__init__(cause)
        self.fault, self.retry_after, self.usage = fault, retry_after, usage or Usage()


class ModelListener(Protocol):
    """Where a model reports while it works."""

    def text(self, delta: str, /) -> None:
        """Receive more of the reply's words."""

    def notice(self, text: Notice, /) -> None:
        """Receive something that the owner should know, such as the size of a download."""

    def progress(self, task: str, done: int, total: int, /) -> None: ...


@dataclass(frozen=True)
class Pace:
    """The slowest that a working server may be."""

    reading_seconds: float
    """The time allowed for reading the prompt, on top of the first silence."""
    quiet_seconds: float
    tokens_per_second: float


class StreamMonitor(ModelListener, Protocol):
    """A listener that also ends a reply which stalls or passes a limit."""

    def on_request(self, estimate: Callable[[int], Usage], pace: Pace, /) -> None:
        """Note that the request is being sent. `estimate` gives its usage for a reply of so many tokens."""

    def on_output(self, delta: str, /) -> None:
        """Receive more words, reasoning or arguments. Raises `ModelError` to end the reply."""

    def allow_silence(self, seconds: float, /) -> None:
        """Let the server be silent for this long."""

    def on_assumed_price(self, price: str, /) -> None:
        """Note the price that the cost is estimated from, since the model has no listed price."""


class Model(Protocol):
    context_window: int

    def fit(self, request: Request) -> Request:
        """Return the request as this model gets it. Only a model too small for the usual prompt changes it."""

    async def complete(self, request: Request, listener: StreamMonitor) -> Reply:
        """Try once. Raise `ModelError` if that gives no reply."""

    async def close(self) -> None: ...
