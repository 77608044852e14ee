"""`Agents`: looks up the configured agents, and limits how much each one does at once."""

import asyncio
from dataclasses import dataclass, field

from yabby.config.source import ConfigSource
from yabby.core.errors import UsageError
from yabby.core.notices import Notice
from yabby.core.values import Permit
from yabby.store.store import Store

# Reference sites on which no stranger can read the log of requests.
REFERENCE_SITES = ("*.wikipedia.org", "*.wiktionary.org", "docs.python.org", "developer.mozilla.org", "arxiv.org")


@dataclass
class Agents:
    _config: ConfigSource
    _store: Store
    _limits: dict[tuple[str, str, int], asyncio.Semaphore] = field(default_factory=dict)

    def named(self, name: str) -> str:
        """Return the agent's id as the settings spell it. Raises `UsageError` if there is no such agent."""
        agent, known = name.lower(), self._config.current.agents
        if agent not in known:
            advice = Notice("Add [agents.{agent}] to {path}.", agent=agent, path=self._config.home.config)
            raise UsageError(
                Notice(
                    "There is no agent {agent}, only {names}. {advice}",
                    agent=repr(agent),
                    names=Notice.joined(", ", known),
                    advice=advice,
                )
            )
        self._give_first_grants(agent)
        return agent

    def concurrency_limit(self, purpose: str, agent: str) -> asyncio.Semaphore:
        """Return a semaphore of the size of the agent's `max_children`. Each purpose has its own."""
        table = self._config.current.agents.get(agent)
        most = table.max_children if table else 1
        return self._limits.setdefault((purpose, agent, most), asyncio.Semaphore(most))

    def _give_first_grants(self, agent: str) -> None:
        """Give a new agent its default grants. This happens once, so that a revoked grant stays revoked."""
        if not self._store.was_done(done := f"gave {agent} its first grants"):
            with self._store.transaction():
                for site in REFERENCE_SITES:
                    self._store.grants.add(agent, Permit(verb="fetch", target=site), None)
                self._store.mark_done(done)
