"""`TraceRemover`: after text has been erased from the journals, removes what is left of it in memory and on disk."""

from collections.abc import Iterable
from dataclasses import dataclass

from yabby.config.source import ConfigSource
from yabby.core.events import Event, Forgot
from yabby.core.protocols import Clock
from yabby.features.memory.service import MemoryService
from yabby.sessions.registry import Sessions
from yabby.store.event_reader import SessionName
from yabby.store.store import Store


@dataclass
class TraceRemover:
    _config: ConfigSource
    _store: Store
    _clock: Clock
    _sessions: Sessions
    _memory: MemoryService

    def reload(self, sessions: Iterable[SessionName], *then: Event) -> None:
        """Make every process and every open tab read these journals afresh. The events in `then` are appended too."""
        for agent, key in sessions:
            session = self._sessions.loaded(agent, key)
            journal = session.journal if session else self._store.journal(agent, key)
            journal.refresh()
            journal.append(self._clock.now(), Forgot(), *then)

    async def purge(self) -> None:
        """Rewrite state.db and the search indexes, whose free pages and rows still hold the text."""
        self._store.database.vacuum()
        for agent in self._config.current.agents:
            if self._memory.path(agent).exists():
                await self._memory.searcher(agent).purge(self._memory.sources(agent))
        wanted = tuple(self._memory.path(agent).name for agent in self._config.current.agents)
        for path in [each for each in self._config.home.index.glob("*.db*") if not each.name.startswith(wanted)]:
            path.unlink()
