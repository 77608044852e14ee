"""What the loop needs from the world."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Protocol, runtime_checkable

from yabby.core.events import Abort, Deferred
from yabby.core.messages import FileKind
from yabby.core.request import Request
from yabby.core.rules import Rule
from yabby.core.tool import Conversation
from yabby.core.values import Address, Fault, Part, Usage


class Clock(Protocol):
    def now(self) -> datetime:
        """The time, with a time zone."""

    async def sleep(self, seconds: float) -> None: ...


@dataclass(frozen=True)
class Reply:
    parts: tuple[Part, ...]
    usage: Usage = field(default_factory=Usage)
    cut: bool = False


class ModelError(Exception):
    """One attempt failed. The message is the cause, as the owner should read it."""

    def __init__(
        self, fault: Fault | Abort, cause: str, retry_after: float | None = None, usage: Usage | None = None
    ) -> None:
        super().__init__(cause)
        self.fault = fault
        self.retry_after = retry_after
        self.usage = usage or Usage()


class Listener(Protocol):
    """Where a model reports while it works."""

    def text(self, delta: str, /) -> None:
        """More of the reply's words."""

    def notice(self, text: str, /) -> None:
        """Something that the owner should know, such as the size of a download."""

    def progress(self, task: str, done: int, total: int, /) -> None: ...


@dataclass(frozen=True)
class Pace:
    """The slowest that a working server may be."""

    reading_seconds: float
    """For the prompt, on top of the first silence."""
    quiet_seconds: float
    tokens_a_second: float


@runtime_checkable
class Supervisor(Protocol):
    """A listener with this ends a reply that stalls or passes a limit, if the model reports to it."""

    def began(self, estimate: Callable[[int], Usage], pace: Pace, /) -> None:
        """The request goes out now. `estimate` gives its usage if the reply has so many tokens."""

    def wrote(self, delta: str, /) -> None:
        """More words, reasoning or arguments. Raises `ModelError` to end the reply."""

    def pauses(self, seconds: float, /) -> None:
        """The server may now be silent for this long."""

    def assumes(self, price: str, /) -> None:
        """The model has no listed price, so its cost is worked out from this one."""


class Model(Protocol):
    context_window: int

    def fit(self, request: Request) -> Request:
        """The request as this model is to get it. Only a model too small for the usual prompt changes it."""

    async def complete(self, request: Request, listener: Listener) -> Reply:
        """Try once. Raise `ModelError` if that gives no reply."""

    async def close(self) -> None: ...


class Rulebook(Protocol):
    """One agent's rules, as far as the agent may touch them."""

    def add(self, text: str, reason: str) -> Rule: ...


class Delegator(Protocol):
    def delegate(self, key: str, task: str, model: str | None, timeout: float, conversation: Conversation) -> Deferred:
        """The event that starts a sub-agent, with the rights of the calling turn. Raises `ToolError`."""


class Post(Protocol):
    """The chats that one agent can write to. Both methods raise `ToolError`."""

    def find(self, to: str | None) -> Address:
        """The chat that `to` names, by default the owner's."""

    async def send(self, key: str, chat: Address, text: str, files: Sequence[tuple[str, FileKind, bytes]]) -> str:
        """Once for each `key`. A file is a name, a kind and its content. Returns how far it has got."""
