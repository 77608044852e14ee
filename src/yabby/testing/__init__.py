"""Fakes for testing tools and channels: a scripted model, a chat app in memory, and a clock."""

import asyncio
import json
from collections.abc import Callable, Sequence
from datetime import UTC, datetime, timedelta
from itertools import count
from typing import Any

from yabby.channels import ChannelError, Host, Inbound, Outbound, Rejected, Rich
from yabby.core.messages import Attachment
from yabby.core.prompt.request import Request
from yabby.core.protocols import ModelError, ModelListener, Reply
from yabby.core.values import Address, Call, Fault, Words

Step = Reply | ModelError | Callable[[Request], Reply]


def says(text: str) -> Reply:
    return Reply((Words(text=text),))


def call(tool: str, /, **arguments: object) -> Call:
    return Call(name=tool, arguments=json.dumps(arguments, ensure_ascii=False))


def calls(tool: str, /, **arguments: object) -> Reply:
    """Return a reply with one call. For several, write `Reply((call(...), call(...)))`."""
    return Reply((call(tool, **arguments),))


def fails(fault: Fault, cause: str = "it was told to fail", retry_after: float | None = None) -> ModelError:
    return ModelError(fault, cause, retry_after)


class ScriptedModel:
    """A model that says what the test tells it to, however unwise."""

    def __init__(self, context_window: int = 128_000) -> None:
        self.context_window = context_window
        self.requests: list[Request] = []
        self.otherwise: Step = says("OK.")
        """The step that is taken once the script has run out."""
        self.looks: list[Request] = []
        """The second looks, which are not among `requests` and take no step of the script."""
        self._steps: list[Step] = []
        self._look_steps: dict[str, list[Step]] = {}

    def script(self, *steps: Step) -> None:
        """Add steps. Each request takes the next: a reply, an error to raise, or a function of the request."""
        self._steps += steps

    def script_look(self, question: str, *steps: Step | dict[str, Any]) -> None:
        """Add steps for the second looks of one kind, such as "read_reply". A dictionary is answered as JSON.

        With no step left, an interruption is read as "continue", and any other look gets an answer of no use.
        """
        given = [says(json.dumps(each)) if isinstance(each, dict) else each for each in steps]
        self._look_steps.setdefault(question, []).extend(given)

    def forget(self) -> None:
        """Drop what is left of the script."""
        self._steps, self._look_steps = [], {}

    def fit(self, request: Request) -> Request:
        return request

    async def complete(self, request: Request, listener: ModelListener) -> Reply:
        step = self._next_step(request)
        if isinstance(step, ModelError):
            raise step
        reply = step if isinstance(step, Reply) else step(request)
        parts = []
        for part in reply.parts:
            if isinstance(part, Words):
                listener.text(part.text)
            # Each use of a scripted call is a new call.
            parts.append(Call(**part.model_dump(exclude={"id"})) if isinstance(part, Call) else part)
        return Reply(tuple(parts), reply.usage, reply.cut)

    def _next_step(self, request: Request) -> Step:
        (self.looks if request.look else self.requests).append(request)
        if steps := self._look_steps.get(request.look) if request.look else self._steps:
            return steps.pop(0)
        if request.look:
            return says('{"wants": "continue"}' if request.look == "read_interruption" else "I cannot tell.")
        return self.otherwise

    async def close(self) -> None:
        pass


class FakeChannel:
    """A chat app in memory. Give it to a gateway as `adapters={"fake": lambda credentials: channel}`.

    It outlasts that gateway, so a test can restart yabby around it.
    """

    max_file_bytes = 1_000_000
    has_buttons = True
    personal = False

    def __init__(self, max_chars: int = 1_000) -> None:
        self.max_chars = max_chars
        self.messages: dict[str, Outbound] = {}
        """The messages that its chats show now, by id."""
        self.faults: list[ChannelError | None] = []
        """The outcomes of the next sends, in order. None is a success."""
        self.files: dict[str, bytes] = {}
        """The files that can be downloaded, by handle."""
        self.unconfirmed: list[Inbound] = []
        self.deleted: list[Inbound] = []
        """The senders' messages that yabby has deleted."""
        self._ids = count(1)
        self._has_new = asyncio.Event()

    def say(self, text: str, sender: str = "owner", **fields: Any) -> Inbound:
        """Deliver a message. `fields` are further fields of `Inbound`."""
        message = Inbound(**{"id": f"in{next(self._ids)}", "chat": sender, **fields}, sender=sender, text=text)
        self.deliver([message])
        return message

    def deliver(self, messages: Sequence[Inbound]) -> None:
        self.unconfirmed += messages
        self._has_new.set()

    def shown(self, chat: str = "owner") -> list[str]:
        return [each.text.text for each in list(self.messages.values()) if each.to.chat == chat]

    def fits(self, text: Rich) -> bool:
        return len(text.plain().text) <= self.max_chars

    async def check(self) -> str:
        return "fake"

    async def listen(self, host: Host) -> None:
        while True:
            self._has_new.clear()
            host.accept(self.unconfirmed)
            self.unconfirmed = []
            host.connected()
            await self._has_new.wait()

    async def send(self, message: Outbound) -> str:
        if self.faults and (fault := self.faults.pop(0)):
            raise fault
        await self.edit(sent := f"out{next(self._ids)}", message)
        return sent

    async def edit(self, sent: str, message: Outbound) -> None:
        if len(message.text.text) > self.max_chars or not (message.text.text.strip() or message.file):
            raise Rejected("It is empty or too long.")
        self.messages[sent] = message

    async def delete(self, chat: Address, sent: str) -> None:
        self.messages.pop(sent, None)

    async def delete_inbound(self, message: Inbound) -> None:
        self.deleted.append(message)

    async def download(self, attachment: Attachment) -> bytes:
        if attachment.handle not in self.files:
            raise Rejected("There is no such file.")
        return self.files[attachment.handle]

    async def close(self) -> None:
        pass


class FakeClock:
    """A clock that moves only when told to. `sleep` returns at once, with the time moved on."""

    def __init__(self, start: datetime = datetime(2027, 3, 1, 9, 0, tzinfo=UTC)) -> None:
        self._now = start
        self.slept: list[float] = []

    def now(self) -> datetime:
        return self._now

    def advance(self, seconds: float) -> None:
        self._now += timedelta(seconds=seconds)

    async def sleep(self, seconds: float) -> None:
        if seconds:
            self.slept.append(seconds)
            self.advance(seconds)
        await asyncio.sleep(0)
