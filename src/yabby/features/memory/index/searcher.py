"""`MemorySearcher`: runs one agent's searches in a thread, and fills in vectors in the background."""

import asyncio
import logging
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from contextlib import suppress
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from yabby.core.errors import YabbyError
from yabby.core.memory import Embedder, Embedding, MemoryHit, SearchWeights
from yabby.core.notices import Notice
from yabby.features.memory.index.database import IndexDatabase
from yabby.features.memory.index.sources import Sources, is_conversation
from yabby.shared.tasks import Tasks
from yabby.store.database import delete_database
from yabby.store.disk_space import DiskFullError

if TYPE_CHECKING:
    from yabby.features.memory.index.line_table import LineTable
    from yabby.features.memory.index.vectors import VectorIndex

T = TypeVar("T")

MAX_QUERY = 2_000
MIN_LINES_FOR_DOWNLOAD = 50
"""The lines of notes from which the embedding model is downloaded. For fewer it is not worth the download."""
FILL_AFTER_SECONDS = 5.0
PAUSE_SECONDS = 3600

log = logging.getLogger(__name__)


class MemorySearcher:
    def __init__(self, path: Path, thread: Executor) -> None:
        """`thread` must run one thing at a time."""
        self._path, self._thread = path, thread
        self._table: LineTable | None = None
        self._vector_index: VectorIndex | None = None
        self._tasks = Tasks()
        self._filling: asyncio.Task[None] | None = None
        self._paused_until = 0.0
        self.fault: str | None = None
        """The reason why the embedder last failed."""

    async def close(self) -> None:
        await self._tasks.close()
        await asyncio.get_running_loop().run_in_executor(self._thread, self._unload)

    def _unload(self) -> None:
        if self._table:
            self._table.index.close()
        self._table = self._vector_index = None

    async def _do(self, work: Callable[["LineTable"], T]) -> T:
        def run() -> T:
            from yabby.features.memory.index.line_table import LineTable

            if not self._path.exists():
                self._unload()
            self._table = self._table or LineTable(IndexDatabase(self._path))
            return work(self._table)

        def run_or_rebuild() -> T:
            try:
                return run()
            except (YabbyError, ValueError, KeyError) as error:
                if _is_temporary(error):
                    raise
                log.warning("%s is damaged, and is made again: %s", self._path, error)
                self._unload()
                delete_database(self._path)
                return run()

        return await asyncio.get_running_loop().run_in_executor(self._thread, run_or_rebuild)

    async def catch_up(self, sources: Sources) -> dict[str, Any]:
        """Bring the index up to date, and return counts of what it holds."""

        def work(table: "LineTable") -> dict[str, Any]:
            before = table.lines_indexed
            table.catch_up(sources, conversations=True)
            return {
                "files": sum(not is_conversation(each) for each in table.names),
                "lines": table.count,
                "note_lines": table.note_count,
                "indexed": table.lines_indexed - before,
                "left_out": dict(table.problems),
            }

        return await self._do(work)

    async def left_out(self) -> dict[str, str]:
        """Return the notes that the last search could not read, each with the reason."""
        return await self._do(lambda table: dict(table.problems))

    async def search(
        self,
        sources: Sources,
        query: str,
        today: date,
        limit: int,
        weights: SearchWeights,
        *,
        embedder: Embedder | None,
        timeout: float | None,
        conversations: bool,
    ) -> list[MemoryHit]:
        """Return the best hits. Only words count if the query's vector takes longer than `timeout` seconds."""
        query = query if len(query) <= MAX_QUERY else f"{query[: MAX_QUERY // 2]} {query[-MAX_QUERY // 2 :]}"
        embedding = await self._query_embedding(query, embedder, timeout) if embedder and weights.semantic else None

        def work(table: "LineTable") -> list[MemoryHit]:
            from yabby.features.memory.index.ranking import Ranking

            table.catch_up(sources, conversations)
            return Ranking(table, query, today, self._vector_index, embedding).hits(limit, weights, conversations)

        return await self._do(work)

    def _vector_index_for(self, table: "LineTable", embedder: Embedder) -> "VectorIndex":
        from yabby.features.memory.index.vectors import VectorIndex

        if not self._vector_index or self._vector_index.model != embedder.name:
            self._vector_index = VectorIndex(table.index, embedder.name)
        return self._vector_index

    async def _query_embedding(self, query: str, embedder: Embedder, timeout: float | None) -> Embedding | None:
        """Return the query's vector if it comes in time. A late one goes on, so the model is ready next time."""
        if self._is_paused or embedder.needs_download:
            return None
        if not await self._do(lambda table: self._vector_index_for(table, embedder).load()):
            return None
        task = self._tasks.start(self._embed(embedder, [query]))
        await asyncio.wait([task], timeout=None if timeout is None else timeout + embedder.seconds_to_start)
        return vectors[0] if task.done() and not task.cancelled() and (vectors := task.result()) else None

    async def _embed(self, embedder: Embedder, texts: Sequence[str]) -> list[Embedding] | None:
        try:
            vectors, self.fault = await embedder.embed(texts), None
        except (YabbyError, OSError) as error:
            log.warning("%s Search goes by words alone for now.", error)
            self.fault, self._paused_until = Notice.of(error), time.monotonic() + PAUSE_SECONDS
            return None
        return vectors

    @property
    def _is_paused(self) -> bool:
        return time.monotonic() < self._paused_until

    async def backlog(self, embedder: Embedder) -> int:
        def work(table: "LineTable") -> int:
            self._vector_index_for(table, embedder).claim()
            return table.index.backlog()

        return await self._do(work)

    async def fill(self, embedder: Embedder, progress: Callable[[int, int], None] = lambda *_: None) -> None:
        """Give each line its vector, or stop with a `fault`."""
        done, total = 0, await self.backlog(embedder)
        while lines := await self._do(lambda table: table.index.unembedded(max(16, embedder.batch_size))):
            texts, embeddings = [each.lstrip("-*+# ") or each for each in lines.values()], []
            for at in range(0, len(texts), embedder.batch_size):
                if not (more := await self._embed(embedder, texts[at : at + embedder.batch_size])):
                    return
                embeddings += more
            await self._store(embedder, dict(zip(lines, embeddings, strict=True)))
            progress(done := done + len(lines), max(done, total))

    async def _store(self, embedder: Embedder, embeddings: dict[int, Embedding]) -> None:
        await self._do(lambda table: self._vector_index_for(table, embedder).store(embeddings))

    def fill_later(self, sources: Callable[[], Sources], embedder: Embedder) -> None:
        """Fill in vectors after a delay, so that a command which ends within seconds never starts the model."""

        async def fill_after_delay() -> None:
            await asyncio.sleep(FILL_AFTER_SECONDS)
            with suppress(YabbyError):  # the next search reports the error
                counts = await self.catch_up(sources())
                if counts["note_lines"] >= (MIN_LINES_FOR_DOWNLOAD if embedder.needs_download else 1):
                    await self.fill(embedder)

        if not self._is_paused and not (self._filling and not self._filling.done()):
            self._filling = self._tasks.start(fill_after_delay())

    async def purge(self, sources: Sources) -> None:
        await self._do(lambda table: table.purge(sources))


def _is_temporary(error: Exception) -> bool:
    """Whether the error comes from a full disk or another process's lock, and not from a damaged index."""
    code = getattr(error.__cause__, "sqlite_errorname", "")
    return isinstance(error, DiskFullError) or code.startswith(("SQLITE_BUSY", "SQLITE_LOCKED", "SQLITE_IOERR"))
