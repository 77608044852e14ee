"""The `sessions_spawn` tool."""

from typing import ClassVar

from pydantic import Field

from yabby.core.tool import CallKey, Conversation, Output, Tool
from yabby.core.values import Action, Effect, Recovery, Text
from yabby.features.subagents.delegation import Delegator

DEFAULT_TIMEOUT = 1800
MAX_TIMEOUT = 24 * 3600


class SessionsSpawn(Tool):
    """Give a task to a sub-agent, which sees none of this chat, and get its final answer. Calls in one reply run side
    by side."""

    name: ClassVar[str] = "sessions_spawn"
    for_subagents: ClassVar[bool] = False
    for_scripts: ClassVar[bool] = False
    recovery: ClassVar[Recovery] = Recovery.REPEAT  # the sub-agent starts only once the call is journalled as deferred
    listed: ClassVar[bool] = True
    changes_files: ClassVar[bool] = False

    task: Text = Field(min_length=1, max_length=100_000)
    model: str | None = None
    timeout: float | None = Field(default=None, gt=0, description=f"Seconds, default {DEFAULT_TIMEOUT}")

    def action(self) -> Action:
        return Action(effect=Effect.UNDOABLE, verb="delegate", target=self.task)

    async def run(self, delegator: Delegator, key: CallKey, conversation: Conversation) -> Output:
        seconds = min(self.timeout or DEFAULT_TIMEOUT, MAX_TIMEOUT)
        return Output("", deferred=delegator.delegate(key, self.task, self.model, seconds, conversation))
