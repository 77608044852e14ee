"""A package that adds a channel and tools."""

from typing import ClassVar

from yabby.core.tool import Tool
from yabby.core.values import Action, Effect
from yabby.testing import FakeChannel


class Dice(Tool):
    """Roll a die."""

    name: ClassVar[str] = "dice"

    def action(self) -> Action:
        return Action(effect=Effect.LOOK, verb="roll")

    async def run(self) -> str:
        return "4"


class Fake(Dice):
    name: ClassVar[str] = "read"


class Folder(FakeChannel):
    def __init__(self, credentials):
        super().__init__()
        self.path = credentials.options["Path"]
        self.say("roll", "me")

    async def send(self, message):
        with open(self.path, "a", encoding="utf-8") as file:
            print(message.text.text, file=file)
        return await super().send(message)
