"""An agent as the loop sees it: settings already turned into working parts."""

from collections.abc import Callable, Collection, Sequence
from contextlib import AbstractAsyncContextManager, nullcontext
from dataclasses import dataclass, field
from datetime import datetime, tzinfo

from yabby.core.jobs import Planner
from yabby.core.limits import Limits
from yabby.core.memory import Memory
from yabby.core.protocols import Model
from yabby.core.room import LARGEST_WINDOW
from yabby.core.rules import Rule
from yabby.core.secrets import Secrets
from yabby.core.values import Permit, Section, Task
from yabby.runtime.keeper import Keeper
from yabby.runtime.toolbox import Toolbox
from yabby.workspace import Workspace
from yabby.workspace.project_secrets import ProjectSecrets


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
    keeper: Keeper
    rules: Callable[[], Sequence[Rule]]
    grants: Callable[[], Collection[Permit]]
    has_background: Callable[[], object]
    """Whether the session has a background command running."""
    settings: Sequence[Section] = ()
    """What the model needs to know of the owner's settings, such as lent folders."""
    public: bool = False
    """It answers a group or a guest, and so is shown no file but those that say who it is."""
    project_secrets: ProjectSecrets = field(default_factory=ProjectSecrets)
    memory: Memory | None = None
    """A public agent has none."""
    real_windows: dict[str, int] = field(default_factory=dict)
    """Of the models that have refused a request which the settings say would fit. All agents of a process share it."""
    task: Task | None = None
    planner: Planner | None = None
    paused_until: Callable[[], datetime | None] = lambda: None
    """When unattended work can go on, if it has reached the day's cap."""
    turnstile: AbstractAsyncContextManager[object] = field(default_factory=nullcontext)
    """Held for each model call of unattended work."""
    has_untold_commands: Callable[[], object] = lambda: False
    """Whether a background command's end is still to wake the session."""

    @property
    def model(self) -> Model:
        """The model of choice, whose window sizes the prompt and the tools' results."""
        return self.open_model(self.models[0])

    def window(self, model: str | None = None) -> int:
        stated = self.open_model(model := model or self.models[0]).context_window
        return min(stated, self.real_windows.get(model, stated))

    def usable_window(self, model: str | None = None) -> int:
        return min(self.window(model), LARGEST_WINDOW)
