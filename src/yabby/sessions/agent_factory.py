"""`AgentFactory`: builds the `Agent` for one turn from the settings in force."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from zoneinfo import ZoneInfo

from yabby.config import routing
from yabby.config.loader import Config
from yabby.config.schema import AgentTable
from yabby.config.source import ConfigSource
from yabby.core.errors import UsageError
from yabby.core.journal.follow_ups import ReminderJobs
from yabby.core.journal.limits import Limits
from yabby.core.memory import Memory
from yabby.core.notices import Notice
from yabby.core.prompt.render import Renderer
from yabby.core.secrets import Secrets
from yabby.core.services import Factory, Services
from yabby.core.skill_profile import SkillAccess
from yabby.core.text import matches_any
from yabby.core.tool import SetupTool, Tool
from yabby.core.values import Section, Task
from yabby.net import Addresses
from yabby.runtime.agent import Agent, BackgroundWork, WorkHold
from yabby.runtime.changes.tracker import ChangeTracker
from yabby.runtime.reply_files import ReplyFiles
from yabby.runtime.streaming_replies import StreamingReplies
from yabby.runtime.tools.catalog import ToolCatalog
from yabby.runtime.tools.extensions import Extensions
from yabby.runtime.tools.toolbox import Toolbox
from yabby.shared.agents import Agents
from yabby.shared.daily_budget import DailyBudget
from yabby.shared.model_registry import ModelRegistry
from yabby.shared.open_approvals import OpenApprovals
from yabby.shared.workspaces import Workspaces
from yabby.store.journal import Journal
from yabby.store.store import Store
from yabby.workspace import Workspace
from yabby.workspace.approved import Approved
from yabby.workspace.project_secrets import ProjectSecrets

_SAID_IN_A_CHAT = Notice("the owner said it in a chat")


@dataclass(frozen=True)
class TurnOptions:
    model: str | None = None
    """Takes the place of the agent's own model."""
    folders: tuple[str, ...] = ()
    """Lent on top of the agent's own folders."""
    task: Task | None = None


class TurnModels(list[str]):
    """A turn's model, then its fallbacks."""


class PrivateServices(list[Factory]):
    """The turn services that a group or a guest does not get."""


@dataclass
class AgentFactory:
    _journal: Journal
    _services: Services
    _config: ConfigSource
    _store: Store
    _agents: Agents
    _models: ModelRegistry
    _workspaces: Workspaces
    _tools: ToolCatalog
    _budget: DailyBudget
    _private: PrivateServices
    _approvals: OpenApprovals

    def chosen_model(self) -> str | None:
        """Return the owner's choice of model for this conversation, if its provider is still in the settings."""
        with suppress(UsageError):  # a bad choice must not block /model and /new, which can mend it
            return self._journal.state.chosen_model and self._models.resolve(self._journal.state.chosen_model)
        return None

    def build(self, options: TurnOptions) -> Agent:
        config, name, public = self._config.current, self._journal.agent, self._journal.public
        if not (table := config.agents.get(name)):
            raise UsageError(
                Notice("The agent {name} is no longer in {path}.", name=repr(name), path=self._config.home.config)
            )
        tracker = self._workspaces.tracker_of(self._open_workspace(options), name, self._journal.key)
        first = options.model or self.chosen_model() or self._models.model_of(name)
        models = TurnModels(dict.fromkeys(map(self._models.resolve, [first, *table.fallbacks])))
        services = self._open_turn_scope(config, tracker, models)
        services[Toolbox] = toolbox = Toolbox(self._allowed_tools(table, options.task), services.find(Extensions))
        skills, grants = services.find(SkillAccess), self._store.grants
        return Agent(
            models=models,
            open_model=lambda reference: self._models.open(reference, config.providers),
            workspace=tracker.workspace,
            toolbox=toolbox,
            limits=Limits(table.max_steps, table.max_cost, table.max_tokens),
            always_ask={each.lower() for each in config.settings.approvals.always},
            timezone=config.timezone,
            secrets=config.secrets,
            tracker=tracker,
            rules=self._store.rules(name).all,
            add_rule=lambda text, predicate: self._store.rules(name).add(text, _SAID_IN_A_CHAT, predicate),
            grants=lambda: [*(each.permit for each in grants.all(name)), *(skills.permits() if skills else ())],
            background=services[BackgroundWork],
            hold=services[WorkHold],
            next_card_number=self._approvals.next_number,
            services=services,
            settings=[] if public else services.all(Section),
            public=public,
            project_secrets=services[ProjectSecrets],
            memory=services.find(Memory),
            real_windows=self._models.real_windows(),
            renderer=services[Renderer],
            streaming=services[StreamingReplies],
            task=options.task,
            reminder_jobs=services[ReminderJobs],
            reply_files=services[ReplyFiles],
            paused_until=lambda: self._budget.paused_until(name),
            unattended_limit=self._agents.concurrency_limit("unattended calls", name),
        )

    def _open_workspace(self, options: TurnOptions) -> Workspace:
        agent, task = self._journal.agent, options.task or self._journal.state.task
        if self._journal.public:
            return self._workspaces.open(agent)
        conversation = (
            task.parent if task and task.parent else self._journal.key
        )  # a sub-agent shares its parent's /tmp
        return self._workspaces.open(agent, self._workspaces.lent_to(agent, options.folders), conversation)

    def _open_turn_scope(self, config: Config, tracker: ChangeTracker, models: TurnModels) -> Services:
        values: dict[type, object] = {
            Config: config,
            Secrets: config.secrets,
            ZoneInfo: config.timezone,
            Addresses: Addresses(config.settings.web.allow_private),
            ChangeTracker: tracker,
            Workspace: tracker.workspace,
            Approved: tracker.approved,
            TurnModels: models,
        }
        return self._services.open_scope(values, without=self._private if self._journal.public else ())

    def _allowed_tools(self, table: AgentTable, task: Task | None) -> Iterator[type[Tool]]:
        journal = self._journal
        is_subagent, is_job = task and task.role == "child", task and task.role != "child"
        may_set_up = routing.belongs_to_main_owner(self._config.current.settings, journal.agent, journal.key)
        for tool in _permitted(self._tools.tools, tuple(table.allow), tuple(table.deny), may_set_up):
            suits = (tool.public or not journal.public) and (tool.for_subagents or not is_subagent)
            if suits and (tool.for_jobs or not is_job):
                yield tool


@lru_cache(maxsize=64)
def _permitted(
    tools: tuple[type[Tool], ...], allow: tuple[str, ...], deny: tuple[str, ...], may_set_up: bool
) -> tuple[type[Tool], ...]:
    """Return the tools that an agent's `allow` and `deny` settings leave."""

    def is_permitted(tool: type[Tool]) -> bool:
        is_denied = any(matches_any(name, deny) for name in (tool.name, tool.policy_alias) if name)
        is_denied |= issubclass(tool, SetupTool) and not (may_set_up or tool.name in map(str.lower, allow))
        return matches_any(tool.name, allow) and not is_denied

    return tuple(filter(is_permitted, tools))


def lent_folders_section(workspace: Workspace) -> Section | None:
    folders, read_only = (", ".join(map(str, each)) for each in (workspace.roots[1:], workspace.read_only))
    lines = [f"The owner lends you these folders to work in. Use their full paths: {folders}"] if folders else []
    lines += [f"You can read these folders of the owner's, by their full paths: {read_only}"] if read_only else []
    return Section.setting("lent folders", "\n".join(lines)) if lines else None
