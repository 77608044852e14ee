"""Turns the settings in force into a working agent for one session."""

import os
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from typing import TYPE_CHECKING
from zoneinfo import ZoneInfo

from yabby.app import allowance, directory, senses
from yabby.app.delegating import NOT_FOR_CHILDREN, SessionDelegator
from yabby.app.folder_set import FolderSet
from yabby.app.library import SessionMemory
from yabby.app.past import SessionPast
from yabby.app.planner import SessionPlanner
from yabby.app.post import SessionPost
from yabby.app.settings import AgentTable
from yabby.core.errors import UsageError, YabbyError
from yabby.core.jobs import Planner
from yabby.core.kit import Skills
from yabby.core.limits import Limits
from yabby.core.memory import Memory, Past
from yabby.core.protocols import Clock, Delegator, Post, Rulebook
from yabby.core.secrets import Secrets
from yabby.core.tool import Tool
from yabby.core.values import Label, Permit, Section, Task
from yabby.models import catalog
from yabby.net import Addresses
from yabby.net.search import Search
from yabby.runtime import Agent, Toolbox
from yabby.runtime.history import History
from yabby.runtime.keeper import Keeper
from yabby.sandbox.shell import Shell
from yabby.sandbox.view import View
from yabby.tools import Background
from yabby.tools.http import Vault
from yabby.tools.message import Message
from yabby.tools.web import RecentPages
from yabby.workspace import Approved, Workspace

if TYPE_CHECKING:
    from yabby.app.app import App
    from yabby.app.kit import SessionKit
    from yabby.app.session import Session

# Reference sites on which no stranger can read the log of requests.
REFERENCE_SITES = ("*.wikipedia.org", "*.wiktionary.org", "docs.python.org", "developer.mozilla.org", "arxiv.org")
_CHAT_APPS = 'To send a file to a chat app, use call_tool: {"name": "message", "arguments": {"files": [PATH]}}'


def build_agent(session: "Session", model: str | None, folders: Sequence[str], task: Task | None = None) -> Agent:
    """`model` takes the place of the agent's own, and `folders` come on top of its own."""
    app, name = session.app, session.journal.agent
    now = app.config
    if not (table := now.agents.get(name)):
        raise UsageError(f"The agent {name!r} is no longer in {app.home.config}.")
    public = session.journal.public
    lent = [] if public else _lent(app, [*table.folders, *folders], now.workspaces[name])
    keeper = build_keeper(app, name, session.journal.key, lent)
    workspace, rules = keeper.workspace, app.store.rules(name)
    view = View(workspace.root, (app.home.root, Path.home()), tuple(workspace.roots[1:]))
    vault = Vault(app.store.bindings.all(), now.saved)
    memory = None if public else SessionMemory(app, session.journal, keeper)
    first = model or table.model or catalog.default(now.providers)
    models = list(dict.fromkeys(map(app.resolve_model, [first, *table.fallbacks])))
    planner, kit = SessionPlanner(session, models), None if public else build_kit(app, keeper)
    services = {
        ZoneInfo: now.timezone,
        Planner: planner,
        Delegator: SessionDelegator(session, models),
        Workspace: workspace,
        Approved: keeper.approved,
        Shell: Shell(
            view,
            now.command_environment,
            now.settings.sandbox,
            kit.skills if kit else None,
            now.settings.commands.limits,
            workspace.guard,
        ),
        Skills: kit.skills if kit else None,
        Background: session.background,
        RecentPages: session.pages,
        Clock: app.clock,
        Secrets: now.secrets,
        Addresses: Addresses(now.settings.web.allow_private),
        Search: now.search,
        Vault: vault,
        Rulebook: rules,
        Memory: memory,
        Past: SessionPast(app, session.journal),
        Post: SessionPost(session),
        **({} if public else senses.services(session, workspace)),
    }
    tools = [each for each in _allowed(app.tools, table) if each.public or not public]
    tools = [each for each in tools if not (task and task.role == "child" and each.name in NOT_FOR_CHILDREN)]
    has_chats = Message in tools and any(each.chats_of(name) for each in directory.accounts(now.settings).values())
    return Agent(
        models=models,
        open_model=lambda reference: app.open_model(reference, now.providers),
        workspace=workspace,
        toolbox=Toolbox(tools, services, kit),
        limits=Limits(table.max_steps, table.max_cost, table.max_tokens),
        always_ask={each.lower() for each in now.settings.approvals.always},
        timezone=now.timezone,
        secrets=now.secrets,
        keeper=keeper,
        rules=rules.all,
        grants=lambda: [*(each.permit for each in app.store.grants.all(name)), *(kit.skills.permits() if kit else ())],
        has_background=session.background.running,
        settings=[] if public else _settings(workspace, vault, has_chats),
        public=public,
        project_secrets=session.project_secrets,
        memory=memory,
        real_windows=app.real_windows,
        task=task,
        planner=planner,
        paused_until=lambda: allowance.paused_until(app, name),
        turnstile=app.places("unattended calls", name),
        has_untold_commands=lambda: session.background.untold,
    )


def build_keeper(app: "App", agent: str, session: str, lent: Iterable[Path] = ()) -> Keeper:
    path = app.config.workspaces.get(agent) or app.home.workspace(agent)
    history = History(app.snapshots, app.home.root, int(app.config.settings.undo_megabytes * 1e6))
    return Keeper(history, app.clerk, _workspace(app, path, lent), app.clock, agent, session)


def build_kit(app: "App", keeper: Keeper) -> "SessionKit":
    from yabby.app.kit import SessionKit
    from yabby.app.skills_in_use import SkillsInUse

    return SessionKit(app, keeper, SkillsInUse(app, keeper.agent, keeper.workspace, keeper.approved))


def lent_folders(app: "App", agent: str) -> list[Path]:
    return _lent(app, app.config.agents[agent].folders, app.config.workspaces[agent])


def give_first_grants(app: "App", agent: str) -> None:
    """Once, so that one which the owner revokes stays revoked."""
    if not app.store.was_done(done := f"gave {agent} its first grants"):
        with app.store.transaction():
            for site in REFERENCE_SITES:
                app.store.grants.add(agent, Permit(verb="fetch", target=site), None)
            app.store.mark_done(done)


def real_folder(app: "App", path: str) -> Path:
    return Path(os.path.realpath(app.home.root / os.path.expanduser(path)))


def _lent(app: "App", names: Sequence[str], workspace: Path) -> list[Path]:
    """A name inside a folder that the agent can write is passed over: a command could make it a link to anywhere."""
    spelled = [Path(os.path.abspath(app.home.root / os.path.expanduser(each))) for each in names]
    writable = {*spelled, *(real_folder(app, each) for each in names), workspace}
    folders = [real_folder(app, str(each)) for each in spelled if writable.isdisjoint(each.parents)]
    return [each for each in folders if not lending_problem(app, each)]


def lending_problem(app: "App", real: Path, workspaces: FolderSet | None = None) -> str | None:
    """A caller with many folders can locate the `workspaces` once."""
    if not os.path.isdir(real):
        return f"{real} cannot be lent: there is no such folder."
    if FolderSet([app.home.root]).overlaps(real) or (workspaces or app.config.locate_workspaces()).overlaps(real):
        return f"{real} cannot be lent: it overlaps yabby's home or a workspace. Lend a folder beside them."
    return None


def matches(name: str, patterns: Iterable[str]) -> bool:
    return any(fnmatchcase(name, each.lower()) for each in patterns)


def _allowed(tools: Iterable[type[Tool]], table: AgentTable) -> list[type[Tool]]:
    allowed = [each for each in tools if matches(each.name, table.allow) and not matches(each.name, table.deny)]
    return [each for each in allowed if not (each.kin and matches(each.kin, table.deny))]


def _workspace(app: "App", path: Path, lent: Iterable[Path]) -> Workspace:
    """Templates are written once, so a file that the owner deletes stays deleted."""
    workspace, seeded = Workspace(path, lent, app.home.root), f"seeded {os.path.relpath(path, app.home.root)}"
    app.config.used_workspaces.add(workspace.root)
    if not workspace.root.is_dir() or not app.store.was_done(seeded):
        try:
            workspace.seed()
        except OSError as error:
            raise YabbyError(f"{path} cannot be a workspace: {error.strerror}.") from None
        app.store.mark_done(seeded)
    return workspace


def _settings(workspace: Workspace, vault: Vault, has_chats: bool) -> list[Section]:
    folders = ", ".join(map(str, workspace.roots[1:]))
    secrets = ", ".join(f"{name} (for {', '.join(each.sites)})" for name, each in vault.bindings.items())
    texts = {
        "lent folders": folders and f"The owner lends you these folders to work in. Use their full paths: {folders}",
        "secrets": secrets and f"The http tool can use these secrets by name: {secrets}",
        "chat apps": _CHAT_APPS * has_chats,
    }
    return [Section(kind="setting", name=name, text=text, label=Label.OWNER) for name, text in texts.items() if text]
