"""`MemoryService`: each agent's search over its notes and its past conversations."""

import os
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

from yabby.config.loader import Config
from yabby.config.source import ConfigSource
from yabby.config.warnings import ConfigCheck
from yabby.core.memory import MemoryHit, SearchWeights
from yabby.core.notices import Notice
from yabby.features.memory.index.searcher import MemorySearcher
from yabby.features.memory.index.sources import Sources
from yabby.shared.embedders import Embedders
from yabby.store.store import Store

EMBEDDING_TIMEOUT = 0.15
"""The seconds that a turn gives a model which is already running to embed a query."""


@dataclass
class MemoryService(ConfigCheck):
    _config: ConfigSource
    _store: Store
    _embedders: Embedders
    _thread: ThreadPoolExecutor = field(default_factory=lambda: ThreadPoolExecutor(1, "index"))
    _searchers: dict[str, MemorySearcher] = field(default_factory=dict)

    async def close(self) -> None:
        for each in self._searchers.values():
            await each.close()
        self._thread.shutdown()

    def config_problems(self, config: Config) -> Iterable[str]:
        return (problem for agent in config.agents_with_memory_folders for _, problem in self.folders(agent) if problem)

    def path(self, agent: str) -> Path:
        return self._config.home.index / f"{agent}-1.db"  # the number changes with the way that text is split

    def searcher(self, agent: str) -> MemorySearcher:
        return self._searchers.setdefault(agent, MemorySearcher(self.path(agent), self._thread))

    def sources(self, agent: str) -> Sources:
        config = self._config.current
        workspace = Path(os.path.realpath(config.workspaces.get(agent) or self._config.home.workspace(agent)))
        folders = [each for each, problem in self.folders(agent) if not problem]
        return Sources(workspace, folders, self._store.transcripts(agent), config.timezone, config.secrets)

    def folders(self, agent: str) -> list[tuple[Path, str | None]]:
        """Return the agent's memory folders, each with its problem, if any.

        A folder in the workspace is taken as it is spelled, since a command could make it a link to anywhere.
        """
        config, found = self._config.current, list[tuple[Path, str | None]]()
        for name in config.agents[agent].memory_folders if agent in config.agents else ():
            workspace = Path(os.path.realpath(config.workspaces[agent]))
            spelled = Path(os.path.abspath(workspace / os.path.expanduser(name)))
            path = spelled if spelled.is_relative_to(workspace) else Path(os.path.realpath(spelled))
            problem = (
                None if path.is_dir() else Notice("{path} cannot be searched: there is no such folder.", path=path)
            )
            if not path.is_relative_to(workspace) and path.is_relative_to(self._config.home.root):
                problem = Notice(
                    "{path} cannot be searched: it is in yabby's home, and is not this agent's.", path=path
                )
            found.append((path, problem))
        return found

    async def search(
        self, agent: str, query: str, limit: int, timeout: float | None, conversations: bool = True
    ) -> list[MemoryHit]:
        table, embedder = self._config.current.settings.memory, self._embedders.current()
        searcher, sources = self.searcher(agent), self.sources(agent)
        weights = SearchWeights(table.lexical_weight, table.semantic_weight)
        today = self._config.today()
        hits = await searcher.search(
            sources, query, today, limit, weights, embedder=embedder, timeout=timeout, conversations=conversations
        )
        if timeout is not None:
            self.embed_later(agent)
        return hits

    def embed_later(self, agent: str) -> None:
        if embedder := self._embedders.current():
            self.searcher(agent).fill_later(lambda: self.sources(agent), embedder)
