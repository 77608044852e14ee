"""A model that says what the test tells it to, however unwise."""

import json
from collections.abc import Callable

from yabby.core.protocols import Listener, ModelError, Reply
from yabby.core.request import Request
from yabby.core.values import Call, Fault, Words

Step = Reply | ModelError | Callable[[Request], Reply]


def says(text: str) -> Reply:
    return Reply((Words(text=text),))


def call(tool: str, /, **arguments: object) -> Call:
    return Call(name=tool, arguments=json.dumps(arguments, ensure_ascii=False))


def calls(tool: str, /, **arguments: object) -> Reply:
    """A reply with one call. For several, write `Reply((call(...), call(...)))`."""
    return Reply((call(tool, **arguments),))


def fails(fault: Fault, cause: str = "it was told to fail", retry_after: float | None = None) -> ModelError:
    return ModelError(fault, cause, retry_after)


class ScriptedModel:
    def __init__(self, context_window: int = 128_000) -> None:
        self.context_window = context_window
        self.requests: list[Request] = []
        self.otherwise: Step = says("OK.")
        """What it does once the script has run out."""
        self._steps: list[Step] = []

    def script(self, *steps: Step) -> None:
        """Each request takes the next step: a reply, an error to raise, or a function of the request."""
        self._steps += steps

    def forget(self) -> None:
        """Drop what is left of the script."""
        self._steps = []

    def fit(self, request: Request) -> Request:
        return request

    async def complete(self, request: Request, listener: Listener) -> Reply:
        self.requests.append(request)
        step = self._steps.pop(0) if self._steps else self.otherwise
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

    async def close(self) -> None:
        pass
