"""`Delegator`: makes the event that starts a sub-agent, which never gets more rights than the turn that starts it."""

from dataclasses import dataclass

from yabby.config.source import ConfigSource
from yabby.core.errors import UsageError
from yabby.core.events import Deferred
from yabby.core.links import links_in
from yabby.core.tool import Conversation, ToolError
from yabby.core.values import Label, Task
from yabby.sessions.agent_factory import TurnModels
from yabby.shared.model_registry import ModelRegistry
from yabby.store.journal import Journal

MAX_CHILDREN = 200


@dataclass
class Delegator:
    _config: ConfigSource
    _models: ModelRegistry
    _journal: Journal
    _turn_models: TurnModels

    def delegate(self, key: str, task: str, model: str | None, timeout: float, conversation: Conversation) -> Deferred:
        journal, now = self._journal, self._journal.state
        if len(now.children) >= MAX_CHILDREN:
            raise ToolError(f"{MAX_CHILDREN} sub-agents are under way already. Let them finish first.", Label.OWNER)
        try:
            usual = self._config.current.agents[journal.agent].child_model or self._turn_models[0]
            model = (
                self._models.allowed_for(journal.agent, self._turn_models, model)
                if model
                else self._models.resolve(usual)
            )
        except UsageError as error:
            raise ToolError(f"Not started. {error}", Label.OWNER) from None
        own = now.task or Task(role="child")
        rights = Task(
            role="child",
            job=own.job,
            name=own.name,
            parent=journal.key,
            budget_id=journal.budget_id,
            permits=(*own.permits, *now.turn.permits),
            links=tuple(sorted(links_in(task).intersection(conversation.links))),
            timeout=timeout,
        )
        return Deferred(id=key, reason="child", what=task, task=rights, model=model, label=conversation.label)
