"""One process's hold on a home: its settings, stores, models and sessions."""

import asyncio
import os
from collections.abc import Iterable, Mapping
from dataclasses import replace
from datetime import UTC, datetime

from yabby.app import config, wiring
from yabby.app.home import MAIN, Home
from yabby.app.lock import HomeLock
from yabby.app.session import Session
from yabby.core.cards import Card, call_card
from yabby.core.errors import UsageError, YabbyError
from yabby.core.protocols import Clock, Model
from yabby.core.tool import Tool
from yabby.models import Catalog, Provider, catalog
from yabby.runtime import Toolbox
from yabby.store import Store
from yabby.store.snapshots import Snapshots
from yabby.tools import BUILT_IN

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
        self.tools = (*BUILT_IN, *tools)
        self._environment, self._models = environment, models or {}
        try:
            self.home.create()
        except OSError as error:
            raise YabbyError(f"{self.home.root} cannot be yabby's home: {error.strerror}. Set YABBY_HOME.") from None
        self.config = config.load(self.home, environment)
        self.store = Store(self.home.database, self.clock)
        self.snapshots = Snapshots(self.home.root / "snapshots.db")
        self.lock = HomeLock(self.home.root / "lock")
        self._catalog = Catalog(self.home.cache / "models")
        self._sessions: dict[tuple[str, str], Session] = {}
        self._warned: list[str] = []

    async def close(self) -> None:
        try:
            for session in self._sessions.values():
                await session.close()
        finally:
            await self._catalog.close()
            self.snapshots.close()
            self.store.close()

    def reload(self) -> list[str]:
        """Read the settings again, and return the warnings that are new. A broken edit keeps the last good ones."""
        try:
            self.config = config.load(self.home, self._environment)
            warnings = [*self.config.warnings, *(f"{self.home.config}: {each}" for each in self._doubts())]
        except UsageError as error:
            warnings = [*self.config.warnings, f"{error} The last good settings stay in use."]
        new, self._warned = [each for each in warnings if each not in self._warned], warnings
        return new

    def _doubts(self) -> Iterable[str]:
        known = list(Toolbox(self.tools, {}).tools)
        named = {"approvals.always": self.config.settings.approvals.always}
        for name, agent in self.config.agents.items():
            named |= {f"agents.{name}.allow": agent.allow, f"agents.{name}.deny": agent.deny}
            yield from filter(None, (wiring.lending_problem(self, wiring.real_folder(self, x)) for x in agent.folders))
        for key, patterns in named.items():
            for each in patterns:
                if not any(wiring.matches(tool, [each]) for tool in known):
                    yield f"{key} names {each!r}, which is not one of {', '.join(known)}."

    def agent_named(self, agent: str) -> str:
        agent = agent.lower()
        if agent not in self.config.agents:
            known = ", ".join(self.config.agents)
            raise UsageError(f"There is no agent {agent!r}, only {known}. Add [agents.{agent}] to {self.home.config}.")
        wiring.give_first_grants(self, agent)
        return agent

    def session(self, key: str = MAIN, agent: str = MAIN) -> Session:
        agent = self.agent_named(agent)
        if not 0 < len(key) <= MAX_KEY_LENGTH or not key.isprintable():
            raise UsageError(f"A session key is 1 to {MAX_KEY_LENGTH} printable characters.")
        if (agent, key) not in self._sessions:
            self._sessions[agent, key] = Session(self, self.store.journal(agent, key))
        return self._sessions[agent, key]

    def approvals(self, only: tuple[str, str] | None = None) -> list[Card]:
        """What waits for the owner: calls, then held changes to files. `only` is one session's agent and key."""
        journals = [self.store.journal(*each) for each in self.store.sessions_that_asked() if only in (None, each)]
        holds = [each for each in self.snapshots.holds() if only in (None, (each.agent, each.session))]
        cards = [call_card(asked, each.agent, each.key) for each in journals for asked in each.standing.approvals]
        cards += [wiring.build_keeper(self, each.agent, each.session).card(each) for each in holds]
        mask = self.config.secrets.mask
        return [replace(x, details=mask(x.details)) for x in cards if not x.expires or x.expires > self.clock.now()]

    def resolve_model(self, reference: str) -> str:
        return catalog.resolve(reference, self.config.providers)

    def open_model(self, reference: str, providers: Mapping[str, Provider]) -> Model:
        return self._models.get(reference) or self._catalog.open(reference, providers)
