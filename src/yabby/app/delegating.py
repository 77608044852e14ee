"""What a turn may hand on to a sub-agent or a job: never more than it has."""

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

from yabby.core.errors import UsageError
from yabby.core.events import Deferred
from yabby.core.links import links_in
from yabby.core.tool import Conversation, ToolError
from yabby.core.values import Label, Task

if TYPE_CHECKING:
    from yabby.app.app import App
    from yabby.app.session import Session

MAX_CHILDREN = 200
NOT_FOR_CHILDREN = ("sessions_spawn", "wait", "cron", "message", "add_rule", "process")


def allowed_model(app: "App", agent: str, own: Sequence[str], wanted: str) -> str:
    """Only from a provider that sees this agent's conversations anyway. Raises `UsageError`."""
    table = app.config.agents[agent]
    known = list(
        dict.fromkeys([*own, *map(app.resolve_model, filter(None, (table.child_model, table.heartbeat_model)))])
    )
    providers = [each.partition("/")[0] for each in known]
    model = app.resolve_model(wanted if "/" in wanted or wanted.lower() in providers else f"{providers[0]}/{wanted}")
    is_plain = re.fullmatch(r"(?!local/)[\w./:@+-]{1,100}", model, re.A)
    if model not in known and not (is_plain and model.partition("/")[0] in providers):
        raise UsageError(f"Leave model out, or name one from the provider of {' or '.join(known)}.")
    return model


class SessionDelegator:
    def __init__(self, session: "Session", models: Sequence[str]) -> None:
        self._session, self._models = session, models

    def delegate(self, key: str, task: str, model: str | None, timeout: float, conversation: Conversation) -> Deferred:
        app, journal, now = self._session.app, self._session.journal, self._session.standing
        if len(now.children) >= MAX_CHILDREN:
            raise ToolError(f"{MAX_CHILDREN} sub-agents are under way already. Let them finish first.", Label.OWNER)
        try:
            usual = app.config.agents[journal.agent].child_model or self._models[0]
            model = allowed_model(app, journal.agent, self._models, model) if model else app.resolve_model(usual)
        except UsageError as error:
            raise ToolError(f"Not started. {error}", Label.OWNER) from None
        own = now.task or Task(role="child")
        rights = Task(
            role="child",
            job=own.job,
            name=own.name,
            parent=journal.key,
            purse=journal.purse,
            permits=(*own.permits, *now.turn.permits),
            links=tuple(sorted(links_in(task).intersection(conversation.links))),
            timeout=timeout,
        )
        return Deferred(id=key, reason="child", what=task, task=rights, model=model, label=conversation.label)
