"""`Agent`: the models, tools, workspace and limits that the loop uses for one turn."""

from collections.abc import Callable, Collection, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from datetime import datetime, tzinfo
from typing import Protocol

from yabby.core.journal.follow_ups import ReminderJobs
from yabby.core.journal.limits import Limits
from yabby.core.memory import Memory
from yabby.core.policy.rules import Predicate, Rule
from yabby.core.prompt.context_budget import MAX_WINDOW
from yabby.core.prompt.render import Renderer
from yabby.core.protocols import Model
from yabby.core.secrets import Secrets
from yabby.core.services import Services
from yabby.core.values import Permit, Section, Task
from yabby.runtime.changes.tracker import ChangeTracker
from yabby.runtime.reply_files import ReplyFiles
from yabby.runtime.streaming_replies import StreamingReplies
from yabby.runtime.tools.toolbox import Toolbox
from yabby.sandbox.process import CommandProcess
from yabby.workspace import Workspace
from yabby.workspace.project_secrets import ProjectSecrets


class BackgroundWork(Protocol):
    """A session's background commands, as far as the loop needs to know of them."""

    def has_run(self) -> bool: ...

    def is_running(self) -> bool: ...

    def will_wake(self) -> bool:
        """Whether the end of a command is still to wake the session."""


class WorkHold(Protocol):
    """What keeps a session's work waiting while a message from its owner has not been read."""

    def holds_calls(self) -> bool:
        """Whether a call with an effect must not start now."""

    async def until_released(self) -> None: ...

    def include(self, process: CommandProcess) -> None:
        """Have a command suspended whenever the work is on hold."""

    def answer(self, goes_on: bool) -> None:
        """Act on the owner's answer to the question whether the work shall go on."""


@dataclass(frozen=True)
class Agent:
    models: Sequence[str]
    """References such as "anthropic/claude-sonnet-5-5": the model of choice, then its fallbacks."""
    open_model: Callable[[str], Model]
    workspace: Workspace
    toolbox: Toolbox
    limits: Limits
    always_ask: Collection[str]
    timezone: tzinfo
    secrets: Secrets
    tracker: ChangeTracker
    rules: Callable[[], Sequence[Rule]]
    add_rule: Callable[[str, Predicate | None], Rule]
    """A function that pins a sentence of the owner's as a rule. It raises `UsageError`."""
    grants: Callable[[], Collection[Permit]]
    background: BackgroundWork
    hold: WorkHold
    next_card_number: Callable[[], int]
    services: Services
    """The turn's services, which tools and requests are given."""
    settings: Sequence[Section]
    """What the model needs to know of the owner's settings, such as lent folders."""
    public: bool
    """Whether the agent answers a group or a guest. A public agent sees only the files that say who it is."""
    project_secrets: ProjectSecrets
    memory: Memory | None
    """The agent's memory, or None for a public agent."""
    real_windows: dict[str, int]
    """The real context windows of models that have refused a request which should have fitted. Shared by all agents."""
    renderer: Renderer
    streaming: StreamingReplies
    task: Task | None
    reminder_jobs: ReminderJobs
    reply_files: ReplyFiles
    paused_until: Callable[[], datetime | None]
    """A function that returns when unattended work can go on, if that work has reached the daily cap."""
    unattended_limit: AbstractAsyncContextManager[object]
    """The limit on concurrent model calls, held during each call of unattended work."""

    @property
    def model(self) -> Model:
        """Return the first model, whose window sizes the prompt and the tools' results."""
        return self.open_model(self.models[0])

    def window(self, model: str | None = None) -> int:
        stated = self.open_model(model := model or self.models[0]).context_window
        return min(stated, self.real_windows.get(model, stated))

    def usable_window(self, model: str | None = None) -> int:
        return min(self.window(model), MAX_WINDOW)
