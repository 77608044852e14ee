"""What the loop needs from the world."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Protocol

from yabby.core.events import Deferred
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

    def __init__(self, fault: Fault, cause: str, retry_after: float | None = None) -> None:
        super().__init__(cause)
        self.fault = fault
        self.retry_after = retry_after


class Listener(Protocol):
    """Where a model reports while it works."""

    def text(self, delta: str, /) -> None:
        """More of the reply's words."""

    def notice(self, text: str, /) -> None:
        """Something that the owner should know, such as the size of a download."""

    def progress(self, task: str, done: int, total: int, /) -> None: ...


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
