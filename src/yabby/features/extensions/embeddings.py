"""`ExtensionEmbeddings`: embeds the extensions in the background, and keeps that as long as the process lasts."""

import asyncio
import logging
from collections.abc import Sequence
from typing import TYPE_CHECKING

from yabby.core.errors import YabbyError
from yabby.core.memory import Embedder, Embedding
from yabby.features.extensions.matching import LONGEST_QUERY, Entry
from yabby.shared.tasks import Tasks

if TYPE_CHECKING:
    from yabby.features.extensions.by_meaning import EmbeddedEntry, ToolNeed

PAUSE_SECONDS = 600

log = logging.getLogger(__name__)


class ExtensionEmbeddings:
    def __init__(self) -> None:
        self._entries: dict[tuple[str, Entry], EmbeddedEntry] = {}
        self._needs: dict[str, ToolNeed] = {}
        self._tasks = Tasks()
        self._filling: asyncio.Task[None] | None = None

    async def close(self) -> None:
        await self._tasks.close()

    @property
    def is_filling(self) -> bool:
        return bool(self._filling and not self._filling.done())

    def has(self, entry: Entry, embedder: Embedder) -> bool:
        return (embedder.name, entry) in self._entries

    async def ranked(
        self, query: str, entries: Sequence[Entry], embedder: Embedder, timeout: float, is_asked: bool
    ) -> list[int] | None:
        """Return the indexes of the embedded entries that fit, best first, or None if the model is not ready.

        Unless the query `is_asked` as a search, nothing fits a message that needs no tool.
        """
        from yabby.features.extensions import by_meaning

        known = {at: found for at, x in enumerate(entries) if (found := self._entries.get((embedder.name, x)))}
        if len(known) < len(entries) and not self.is_filling:
            missing = [each for at, each in enumerate(entries) if at not in known]
            self._filling = self._tasks.start(self._fill(missing, embedder))
        if not known:
            return None
        task = self._tasks.start(_embed_or_warn(embedder, [query := query[:LONGEST_QUERY]]))
        await asyncio.wait([task], timeout=timeout + embedder.seconds_to_start)
        if not (task.done() and (embeddings := task.result())):
            return None
        need, places = self._needs[embedder.name], list(known)
        found_at = await asyncio.to_thread(by_meaning.ranked, query, embeddings[0], [*known.values()], need, is_asked)
        return [places[at] for at in found_at]

    async def _fill(self, entries: Sequence[Entry], embedder: Embedder) -> None:
        if not await self._try_to_fill(entries, embedder):
            await asyncio.sleep(PAUSE_SECONDS)  # this counts as filling, so the model is not tried at every message

    async def _try_to_fill(self, entries: Sequence[Entry], embedder: Embedder) -> bool:
        from yabby.core.language.hints.tool_need import EXAMPLES
        from yabby.features.extensions.by_meaning import EmbeddedEntry, ToolNeed, texts_of
        from yabby.shared.meaning import Floats, vector_of

        if embedder.name not in self._needs:
            examples, vectors = list(EXAMPLES), list[Floats]()
            for at in range(0, len(examples), embedder.batch_size):
                if not (embeddings := await _embed_or_warn(embedder, examples[at : at + embedder.batch_size])):
                    return False
                vectors += map(vector_of, embeddings)
            self._needs[embedder.name] = await asyncio.to_thread(ToolNeed, vectors, list(EXAMPLES.values()))
        size = max(1, embedder.batch_size // 2)
        for batch in (entries[at : at + size] for at in range(0, len(entries), size)):
            texts = list(map(texts_of, batch))
            if not (embeddings := await _embed_or_warn(embedder, [text for each in texts for text in each])):
                return False
            for entry, own in zip(batch, texts, strict=True):
                made = await asyncio.to_thread(EmbeddedEntry.of, entry, embeddings[: len(own)])
                self._entries[embedder.name, entry], embeddings = made, embeddings[len(own) :]
        return True


async def _embed_or_warn(embedder: Embedder, texts: Sequence[str]) -> list[Embedding] | None:
    try:
        return await embedder.embed(texts)
    except (YabbyError, OSError) as error:
        log.warning("%s Skills are matched by words alone for now.", error)
        return None
