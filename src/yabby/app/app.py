"""Wires settings, store, models and tools together."""

import asyncio
import os
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime
from pathlib import Path

from yabby.app import config
from yabby.app.home import MAIN, Home
from yabby.app.lock import HomeLock
from yabby.app.session import Session
from yabby.core.errors import UsageError, YabbyError
from yabby.core.events import ApprovalRequested
from yabby.core.limits import Limits
from yabby.core.protocols import Clock, Model
from yabby.core.secrets import Secrets
from yabby.core.tool import Tool
from yabby.models import Catalog, catalog
from yabby.runtime import Agent, Toolbox
from yabby.sandbox import Shell
from yabby.store import Journal, Store
from yabby.tools import BUILT_IN, Background
from yabby.workspace import Workspace

MAX_KEY_LENGTH = 500


class SystemClock:
    def now(self) -> datetime:
        return datetime.now(UTC)

    async def sleep(self, seconds: float) -> None:
        await asyncio.sleep(seconds)


class App:
    def __init__(
        self,
        environment: Mapping[str, str] = os.environ,
        *,
        clock: Clock | None = None,
        models: Mapping[str, Model] | None = None,
        tools: Iterable[type[Tool]] = (),
    ) -> None:
        """`models` stand in for the references that they are keyed by. `tools` come on top of the built-in ones."""
        self.home = Home.of(environment)
        self.clock = clock or SystemClock()
        self._environment, self._models, self._tools = environment, models or {}, (*BUILT_IN, *tools)
        try:
            self.home.create()
        except OSError as error:
            raise YabbyError(f"{self.home.root} cannot be yabby's home: {error.strerror}. Set YABBY_HOME.") from None
        self.config = config.load(self.home, environment)
        self.store = Store(self.home.database)
        self.lock = HomeLock(self.home.root / "lock")
        self._catalog = Catalog(self.home.cache / "models")
        self._sessions: dict[tuple[str, str], Session] = {}
        self._warned: list[str] = []

    async def close(self) -> None:
        for session in self._sessions.values():
            await session.background.end_all()
        await self._catalog.close()
        self.store.close()

    def reload(self) -> list[str]:
        """Read the settings again, and return the warnings that are new. A broken edit keeps the last good ones."""
        try:
            self.config = config.load(self.home, self._environment)
            warnings = [*self.config.warnings, *self._unknown_tools()]
        except UsageError as error:
            warnings = [*self.config.warnings, f"{error} The last good settings stay in use."]
        new, self._warned = [each for each in warnings if each not in self._warned], warnings
        return new

    def _unknown_tools(self) -> list[str]:
        known = ["*", *Toolbox(self._tools, {}).tools]
        return [
            f"{self.home.config}: approvals.always names {each!r}, which is not one of {', '.join(known)}."
            for each in self.config.settings.approvals.always
            if each.lower() not in known
        ]

    def session(self, key: str = MAIN, agent: str = MAIN) -> Session:
        agent = agent.lower()
        if agent not in self.config.agents:
            known = ", ".join(self.config.agents)
            raise UsageError(f"There is no agent {agent!r}, only {known}. Add [agents.{agent}] to {self.home.config}.")
        if not 0 < len(key) <= MAX_KEY_LENGTH or not key.isprintable():
            raise UsageError(f"A session key is 1 to {MAX_KEY_LENGTH} printable characters.")
        if (agent, key) not in self._sessions:
            self._sessions[agent, key] = Session(self, self.store.journal(agent, key))
        return self._sessions[agent, key]

    def approvals(self) -> list[tuple[Journal, ApprovalRequested]]:
        """The open approvals of all sessions."""
        return [(each, asked) for each in self.store.journals_that_asked() for asked in each.standing.approvals]

    def resolve_model(self, reference: str) -> str:
        return catalog.resolve(reference, self.config.providers)

    def agent(self, name: str, model: str | None, background: Background) -> Agent:
        """The agent under the settings in force now. `model` takes the place of its own."""
        now = self.config
        if not (table := now.agents.get(name)):
            raise UsageError(f"The agent {name!r} is no longer in {self.home.config}.")
        first = model or table.model or catalog.default(now.providers)
        workspace = self._workspace(now.workspaces[name])
        shell = Shell(workspace.root, (self.home.root, Path.home()), now.command_environment, now.settings.sandbox)
        services = {Workspace: workspace, Shell: shell, Background: background, Clock: self.clock, Secrets: now.secrets}
        return Agent(
            models=list(dict.fromkeys(map(self.resolve_model, [first, *table.fallbacks]))),
            open_model=lambda reference: self._models.get(reference) or self._catalog.open(reference, now.providers),
            workspace=workspace,
            toolbox=Toolbox(self._tools, services),
            limits=Limits(table.max_steps, table.max_cost, table.max_tokens),
            always_ask={each.lower() for each in now.settings.approvals.always},
            timezone=now.timezone,
            secrets=now.secrets,
        )

    def _workspace(self, path: Path) -> Workspace:
        """Templates are written once, so a file that the owner deletes stays deleted."""
        workspace, seeded = Workspace(path), f"seeded {os.path.relpath(path, self.home.root)}"
        if not workspace.root.is_dir() or not self.store.was_done(seeded):
            try:
                workspace.seed()
            except OSError as error:
                raise YabbyError(f"{path} cannot be a workspace: {error.strerror}.") from None
            self.store.mark_done(seeded)
        return workspace
