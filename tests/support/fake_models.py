"""Scripted models that can pause a reply, and helpers that read the requests they received."""

import asyncio

from yabby.core.prompt.request import ToolMessage, UserMessage
from yabby.core.protocols import Reply
from yabby.core.values import Words
from yabby.testing import ScriptedModel


def newest_message(request):
    pieces = [piece for each in request.messages if isinstance(each, UserMessage) for piece in each.pieces]
    return next((each.text for each in reversed(pieces) if each.kind == "message"), "")


def text_of(request):
    said = [each.text for each in request.messages if isinstance(each, UserMessage | ToolMessage)]
    return "\n".join([request.system_text, *said])


class HeldReply:
    """A scripted model step that streams `start`, waits for `release`, and then returns or raises `then`."""

    def __init__(self, then, start=""):
        self.then, self.start = then, start
        self.reached, self.release = asyncio.Event(), asyncio.Event()


class HoldableModel(ScriptedModel):
    """A scripted model that accepts `HeldReply` steps.

    For concurrent sessions, `on(cue, ...)` scripts the requests whose newest message contains the cue.
    """

    def __init__(self, *window):
        super().__init__(*window)
        self._cues = {}

    def on(self, cue, *steps):
        self._cues.setdefault(cue, []).extend(steps)

    def seen(self, cue):
        return [each for each in self.requests if cue in newest_message(each)]

    async def complete(self, request, listener):
        if request.look:
            return await self._look(request, listener)
        if cued := next((steps for cue, steps in self._cues.items() if steps and cue in newest_message(request)), None):
            self._steps.insert(0, cued.pop(0))
        if not (self._steps and isinstance(self._steps[0], HeldReply)):
            return await super().complete(request, listener)
        held = self._steps.pop(0)
        self.requests.append(request)
        listener.text(held.start)
        held.reached.set()
        await held.release.wait()
        if not isinstance(held.then, Reply):
            raise held.then
        words = "".join(each.text for each in held.then.parts if isinstance(each, Words))
        listener.text(words.removeprefix(held.start))
        return held.then

    async def _look(self, request, listener):
        steps = self._look_steps.get(request.look)
        if steps and isinstance(steps[0], HeldReply):
            held = steps.pop(0)
            held.reached.set()
            await held.release.wait()
            steps.insert(0, held.then)
        return await super().complete(request, listener)
