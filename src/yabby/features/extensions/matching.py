"""Picks the descriptions that fit a text: by words and, if an embedding model is at hand, by meaning."""

import asyncio
import logging
import math
import re
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from typing import TYPE_CHECKING

from yabby.core.errors import YabbyError
from yabby.core.language.terms import is_distinctive, terms
from yabby.core.memory import Embedder
from yabby.shared.tasks import Tasks

if TYPE_CHECKING:
    import numpy as np

LEAST_COSINE = 0.27
"""A low threshold, since a line that does not fit costs little, and a skill that is missed costs the task."""
_LONGEST_QUERY = 2_000

log = logging.getLogger(__name__)

Entry = tuple[str, str]
"""A name and a description."""


def words_of(text: str) -> list[str]:
    """Return the text's terms, splitting names such as getUser."""
    return terms(re.sub(r"(?<=[a-z])(?=[A-Z][a-z])", " ", text))


@lru_cache(maxsize=20_000)
def _weights(entry: Entry) -> dict[str, float]:
    described = Counter([*words_of(entry[1]), *terms(entry[1])])
    damping = 1.2 * (0.6 + 0.4 * described.total() / 40)
    weights = {term: count / (count + damping) for term, count in described.items()}
    return weights | {term: weights.get(term, 0) + 0.7 for term in {*words_of(entry[0]), *terms(entry[0])}}


def by_words(query: str, entries: Sequence[Entry], is_asked: bool = False) -> list[int]:
    """Return the indexes of the matches, best first. Everyday words count only if the query `is_asked` as a search."""
    weights, query = list(map(_weights, entries)), query[:_LONGEST_QUERY]
    scores, matches = Counter[int](), set[int]()
    for term in {*words_of(query), *terms(query)}:
        having = [at for at, each in enumerate(weights) if term in each]
        rarity = math.log(1 + (len(entries) - len(having) + 0.5) / (len(having) + 0.5))
        share = 1 if is_distinctive(term) else 0.3
        scores.update({at: share * rarity * weights[at][term] for at in having})
        matches.update(having if is_asked or (share == 1 and len(having) <= max(5, len(entries) / 5)) else ())
    ranked = sorted(matches, key=lambda at: (-scores[at], at))
    return [at for at in ranked if scores[at] >= 0.4 * scores[ranked[0]]]


class DescriptionEmbeddings:
    """The vectors of descriptions. They are made in the background, and kept as long as the process lasts."""

    def __init__(self) -> None:
        self._vectors: dict[tuple[str, Entry], np.ndarray] = {}
        self._tasks = Tasks()
        self._filling: asyncio.Task[None] | None = None

    async def close(self) -> None:
        await self._tasks.close()

    @property
    def is_filling(self) -> bool:
        return bool(self._filling and not self._filling.done())

    async def nearest(self, query: str, entries: Sequence[Entry], embedder: Embedder, timeout: float) -> list[int]:
        import numpy as np

        known = {at: self._vectors[key] for at, x in enumerate(entries) if (key := (embedder.name, x)) in self._vectors}
        if len(known) < len(entries) and not self.is_filling:
            missing = [each for at, each in enumerate(entries) if at not in known]
            self._filling = self._tasks.start(self._fill(missing, embedder))
        if not known:
            return []
        task = self._tasks.start(_embed(embedder, [query[:_LONGEST_QUERY]]))
        await asyncio.wait([task], timeout=timeout)  # a late answer has still started the model for the next query
        if not (task.done() and (vectors := task.result())):
            return []
        cosines = dict(zip(known, (np.stack(list(known.values())) @ _unit(vectors[0])).tolist(), strict=True))
        return sorted((at for at in known if cosines[at] >= LEAST_COSINE), key=lambda at: -cosines[at])

    async def _fill(self, entries: Sequence[Entry], embedder: Embedder) -> None:
        for start in range(0, len(entries), embedder.batch_size):
            batch = entries[start : start + embedder.batch_size]
            if not (vectors := await _embed(embedder, [f"{name}: {description}" for name, description in batch])):
                await asyncio.sleep(600)  # this counts as filling, so the model is not tried at every message
                return
            self._vectors |= {(embedder.name, x): _unit(y) for x, y in zip(batch, vectors, strict=True)}


async def _embed(embedder: Embedder, texts: Sequence[str]) -> list[bytes] | None:
    try:
        return [each.vector for each in await embedder.embed(texts)]
    except (YabbyError, OSError) as error:
        log.warning("%s Skills are matched by words alone for now.", error)
        return None


def _unit(data: bytes) -> "np.ndarray":
    import numpy as np

    vector = np.frombuffer(data, np.float32)
    unit: np.ndarray = vector / (np.linalg.norm(vector) or 1)
    return unit
