"""The `sessions_spawn` tool. A sub-agent never gets more rights than the turn that starts it."""

from typing import ClassVar

from pydantic import Field

from yabby.config.source import ConfigSource
from yabby.core.errors import UsageError
from yabby.core.events import Deferred
from yabby.core.links import links_in
from yabby.core.tool import CallKey, Conversation, Output, Tool, ToolError
from yabby.core.values import Action, Effect, Label, Recovery, Task, Text
from yabby.sessions.agent_factory import TurnModels
from yabby.shared.model_registry import ModelRegistry
from yabby.store.journal import Journal

MAX_CHILDREN = 200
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

    async def run(
        self,
        key: CallKey,
        conversation: Conversation,
        journal: Journal,
        config: ConfigSource,
        models: ModelRegistry,
        turn_models: TurnModels,
    ) -> Output:
        if len(journal.state.children) >= MAX_CHILDREN:
            raise ToolError(f"{MAX_CHILDREN} sub-agents are under way already. Let them finish first.", Label.OWNER)
        usual = config.current.agents[journal.agent].child_model or turn_models[0]
        try:
            model = models.allowed_for(journal.agent, turn_models, self.model) if self.model else models.resolve(usual)
        except UsageError as error:
            raise ToolError(f"Not started. {error}", Label.OWNER) from None
        own = journal.state.task or Task(role="child")
        rights = Task(
            role="child",
            job=own.job,
            name=own.name,
            parent=journal.key,
            budget_id=journal.budget_id,
            permits=(*own.permits, *journal.state.turn.permits),
            links=tuple(sorted(links_in(self.task).intersection(conversation.links))),
            timeout=min(self.timeout or DEFAULT_TIMEOUT, MAX_TIMEOUT),
        )
        child = Deferred(id=key, reason="child", what=self.task, task=rights, model=model, label=conversation.label)
        return Output("", deferred=child)
