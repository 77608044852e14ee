"""One process's hold on a home: its settings, stores, models and sessions."""

import asyncio
import os
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from functools import cached_property
from weakref import WeakValueDictionary

from yabby.app import config, wiring
from yabby.app.crew import Crew
from yabby.app.doubts import Doubts
from yabby.app.env_file import read_text
from yabby.app.home import MAIN, Home
from yabby.app.jobs import JobBook
from yabby.app.lending import Loans
from yabby.app.library import Library
from yabby.app.lock import HomeLock
from yabby.app.remote import Remote
from yabby.app.runs import Runs
from yabby.app.session import Session
from yabby.app.stopping import Brake
from yabby.app.tasks import Tasks
from yabby.app.unasked import Host
from yabby.app.waker import Waker
from yabby.core.cards import Card, call_card
from yabby.core.errors import UsageError, YabbyError
from yabby.core.protocols import Clock, Model, ModelError
from yabby.core.tool import Tool
from yabby.memory.matching import Meanings
from yabby.models import Catalog, Provider, catalog
from yabby.models.remote import RemoteModel
from yabby.models.speech import Speech
from yabby.runtime import Watcher
from yabby.runtime.clerk import Clerk
from yabby.store import Store
from yabby.store.old_imports import correct_old_imports
from yabby.store.snapshots import Snapshots
from yabby.tools import BUILT_IN
from yabby.tools.browser import Browsers
from yabby.tools.mcp_servers import Servers
from yabby.tools.saving import reserved_names

MAX_KEY_LENGTH = 500


class SystemClock:
    def now(self) -> datetime:
        return datetime.now(UTC)

    async def sleep(self, seconds: float) -> None:
        await asyncio.sleep(seconds)


def first_settings(home: Home, environment: Mapping[str, str], may_use_last_good: bool) -> tuple[str, config.Config]:
    """A broken edit must not keep a gateway down after a restart, nor shut the owner out of a running one."""
    try:
        return (text := read_text(home.config)), config.load(home, environment, text)
    except UsageError:
        if (may_use_last_good or Remote.find(home)) and home.last_good_config.exists():
            with suppress(UsageError):
                return (text := read_text(home.last_good_config)), config.load(home, environment, text)
        raise


class App:
    def __init__(
        self,
        environment: Mapping[str, str] = os.environ,
        *,
        clock: Clock | None = None,
        models: Mapping[str, Model] | None = None,
        tools: Iterable[type[Tool]] = (),
        resident: bool = False,
    ) -> None:
        """`models` stand in for the references that they are keyed by. `tools` come on top of the built-in ones.

        Only the gateway's app is `resident`.
        """
        self.home, self.environment, self.resident = Home.of(environment), environment, resident
        self.clock = clock or SystemClock()
        self._more_tools, self._models = tuple(tools), models or {}
        try:
            self.home.create()
        except OSError as error:
            raise YabbyError(f"{self.home.root} cannot be yabby's home: {error.strerror}. Set YABBY_HOME.") from None
        self.config_text, self.config = first_settings(self.home, environment, may_use_last_good=resident)
        self.warnings: list[str] = []
        """What is wrong with the settings, as of the last `refresh`."""
        self.store = Store(self.home.database, self.clock)
        try:
            correct_old_imports(self.store, self.home.database, self.home.index, self.clock)
            self.snapshots = Snapshots(self.home.snapshots, self.store.approved_files)
        except BaseException:
            self.store.close()
            raise
        self.clerk, self.brake, self.loans = Clerk(self.snapshots.use_shared_trees), Brake(self), Loans(self)
        self.library, self.meanings, self.mcp = Library(self), Meanings(), Servers(self.home.index)
        self.browsers, self.speech = Browsers(self.home.browsers, self.clock), Speech(self.home.cache / "speech")
        self.host, self.tasks = Host(), Tasks()
        """The tasks are the work that nobody has just asked for: runs, sub-agents and wakes."""
        self.jobs, self.runs, self.crew, self.waker = JobBook(self), Runs(self), Crew(self), Waker(self)
        self.lock = HomeLock(self.home.root / "lock")
        self.onlooker: Callable[[Session], Watcher] = lambda session: Watcher()
        """Makes the watcher that sees all of a session's turns, whoever starts them."""
        self.viewer = self.onlooker
        """Makes a second one, for the web app."""
        self.is_closing = False
        self.real_windows: dict[str, int] = {}
        self._catalog = Catalog(self.home.cache / "models")
        self._sessions: WeakValueDictionary[tuple[str, str], Session] = WeakValueDictionary()
        self._kept: dict[Session, datetime] = {}
        self._places: dict[tuple[str, str, int], asyncio.Semaphore] = {}
        self._loaded_from: object = None
        self._doubts: Doubts | None = None
        self._warned: list[str] = []

    @cached_property
    def _plugins(self) -> tuple[list[type[Tool]], list[str]]:
        from yabby.app.plugins import installed_tools

        return installed_tools([*reserved_names(), *(each.name for each in self._more_tools)])

    @cached_property
    def tools(self) -> tuple[type[Tool], ...]:
        return tuple({each.name: each for each in (*BUILT_IN, *self._more_tools, *self._plugins[0])}.values())

    async def close(self) -> None:
        self.is_closing = True
        try:
            await self.tasks.close()
            for session in self.open_sessions():
                await session.close()
        finally:
            await asyncio.gather(self.mcp.close(), self.meanings.close(), self.browsers.close(), self.speech.close())
            await self.library.close()
            await self._catalog.close()
            self.clerk.close()
            self.snapshots.close()
            self.store.close()

    def gateway(self) -> Remote | None:
        """The other process that runs this home's turns, if there is one."""
        return None if self.resident else Remote.find(self.home)

    def refresh(self) -> None:
        """Read the settings again. A broken edit keeps the last good ones."""
        try:
            sources = (read_text(self.home.config), read_text(self.home.env), dict(self.environment))
            if sources != self._loaded_from:
                self.config = config.load(self.home, self.environment, sources[0])
                self.config_text, self._loaded_from = sources[0], sources
                self.real_windows.clear()
            if not self._doubts or self._doubts.config is not self.config:
                self._doubts = Doubts(self)
            doubts = [f"{self.home.config}: {each}" for each in self._doubts]
        except UsageError as error:
            doubts = [f"{error} The last good settings stay in use."]
        self.warnings = list(map(self.config.secrets.mask, [*self.config.warnings, *doubts, *self._plugins[1]]))

    def reload(self) -> list[str]:
        """`refresh`, and return the warnings that are new."""
        self.refresh()
        new, self._warned = [each for each in self.warnings if each not in self._warned], self.warnings
        return new

    def agent_named(self, agent: str) -> str:
        agent = agent.lower()
        if agent not in self.config.agents:
            known = ", ".join(self.config.agents)
            raise UsageError(f"There is no agent {agent!r}, only {known}. Add [agents.{agent}] to {self.home.config}.")
        wiring.give_first_grants(self, agent)
        return agent

    def session(self, key: str = MAIN, agent: str = MAIN, keep: bool = True) -> Session:
        """One that is not to `keep` leaves memory as soon as nothing uses it."""
        agent = self.agent_named(agent)
        if not 0 < len(key) <= MAX_KEY_LENGTH or not key.isprintable():
            raise UsageError(f"A session key is 1 to {MAX_KEY_LENGTH} printable characters.")
        if not (session := self._sessions.get((agent, key))):
            self._sessions[agent, key] = session = Session(self, self.store.journal(agent, key))
        if keep:
            self._kept[session] = self.clock.now()
        return session

    def places(self, purpose: str, agent: str) -> asyncio.Semaphore:
        """As many as the agent's `max_children`."""
        most = self.config.agents[agent].max_children if agent in self.config.agents else 1
        return self._places.setdefault((purpose, agent, most), asyncio.Semaphore(most))

    def after_turn(self, session: Session) -> None:
        """Whatever waited for that turn's end goes on: its run, its parent, or the session itself."""
        self.runs.look(session)
        self.waker.look(session)
        if (task := session.standing.task) and task.parent:
            self.waker.look(parent := self.session(task.parent, session.journal.agent))
            parent.announce_change()
        self.host.nudge()

    def open_session(self, agent: str, key: str) -> Session | None:
        return self._sessions.get((agent, key))

    def open_sessions(self) -> list[Session]:
        return list(self._sessions.values())

    def release_sessions(self, unused_since: datetime) -> None:
        """Let idle sessions leave memory. Their journals are loaded again when they are next needed."""
        self._kept = {
            x: at
            for x, at in self._kept.items()
            if at > unused_since or x.is_busy or x.background.running() or x.window.tabs
        }

    @property
    def keeps_sessions(self) -> bool:
        return bool(self._kept)

    @property
    def is_halted(self) -> bool:
        """Whether the owner has said that no turn may run."""
        return self.home.halted.exists()

    def halt(self, halted: bool = True) -> None:
        if halted != self.is_halted:
            self.home.halted.touch(0o600) if halted else self.home.halted.unlink(missing_ok=True)
            with suppress(YabbyError):  # a full disk must not get in the way of this
                self.store.audit.note("", "halt every agent" if halted else "let the agents go on")
            self.host.nudge()

    def approvals(self, only: tuple[str, str] | None = None) -> list[Card]:
        """What waits for the owner: calls, then held changes to files. `only` is one session's agent and key."""
        journals = [self.store.journal(*each) for each in self.store.sessions_that_asked() if only in (None, each)]
        holds = [each for each in self.snapshots.holds() if only in (None, (each.agent, each.session))]
        cards = [call_card(asked, each.agent, each.key) for each in journals for asked in each.standing.approvals]
        cards += [wiring.build_keeper(self, each.agent, each.session).card(each) for each in holds]
        mask = self.config.secrets.mask
        return [replace(x, details=mask(x.details)) for x in cards if not x.expires or x.expires > self.clock.now()]

    def asker(self, approval: str) -> tuple[str, str] | None:
        """The agent and key of the session that waits for this approval."""
        return next(
            ((x.agent, x.session) for x in self.approvals() if x.id == approval and x.agent in self.config.agents), None
        )

    def resolve_model(self, reference: str) -> str:
        return catalog.resolve(reference, self.config.providers)

    async def warm_up(self) -> None:
        """Load the libraries of the agents' hosted models now, which takes seconds. No request is made."""
        providers = self.config.providers
        for reference in {each.model or catalog.default(providers) for each in self.config.agents.values()}:
            if isinstance(model := self.open_model(self.resolve_model(reference), providers), RemoteModel):
                with suppress(ModelError):  # its first turn will say so
                    await model.prepare()

    def open_model(self, reference: str, providers: Mapping[str, Provider]) -> Model:
        return self._models.get(reference) or self._catalog.open(reference, providers)
