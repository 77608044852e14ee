"""The interfaces through which the loop has the files of a reply's `MEDIA:` lines sent."""

from collections.abc import Callable
from typing import Protocol

from yabby.core.events import Event, ModelReplied
from yabby.core.policy.gate import Verdict
from yabby.core.values import Action, Address, Task

Judge = Callable[[str, Action], Verdict]
"""A function that gives the gate's verdict on an action of the named tool."""


class ReplyFiles(Protocol):
    async def attach(self, reply: ModelReplied, judge: Judge) -> list[Event]:
        """Return the events that send the reply's files, or say why not. One of them is `FilesAttached`."""


class ReportChats(Protocol):
    def chat_of(self, task: Task) -> Address | None:
        """Return the chat that gets the replies of a job's run, if any does."""

    def session_of(self, task: Task) -> str:
        """Return the session in which the job was made, or "" if it was made in a chat app or by a command."""
