"""A model with a small context window, and a helper that fills the window to force compaction."""

from support.fake_models import HeldReply, HoldableModel
from yabby.core.prompt.request import AssistantMessage, ToolMessage
from yabby.core.values import Fault
from yabby.testing import fails, says

FILLER = "The harbour was calm and the boats went out early. " * 60
BLAND_SUMMARY = says("We talked about a few things.")


class SmallWindowModel(HoldableModel):
    """A model that refuses requests larger than `real_window`, and answers tool-less calls with `aside`."""

    def __init__(self, window, real_window=None):
        super().__init__(window)
        self.real_window, self.aside, self.asides, self.refused = real_window or window, BLAND_SUMMARY, [], 0

    async def complete(self, request, listener):
        if request.look:
            return await super().complete(request, listener)
        if request.size > self.real_window:
            self.refused += 1
            raise fails(Fault.OVERFLOW)
        if request.tools:
            asked = [
                x.id
                for each in request.messages
                if isinstance(each, AssistantMessage)
                for x in each.parts
                if x.kind == "call"
            ]
            assert asked == [each.call.id for each in request.messages if isinstance(each, ToolMessage)]
            return await super().complete(request, listener)
        self.asides.append(request.messages[0].text)
        if isinstance(self.aside, HeldReply):
            self.aside.reached.set()
            await self.aside.release.wait()
            return BLAND_SUMMARY
        if isinstance(self.aside, Exception):
            raise self.aside
        return self.aside


async def fill_window(home, turns, start=0):
    for number in range(start, start + turns):
        turn = await home.say(f"Log entry {number}. {FILLER}")
        assert turn.status == "done", turn
