"""`VectorIndex`: compares a query's vector with those of the lines.

Vectors stay on disk; in memory a line has one bit per dimension.
"""

from collections.abc import Iterable, Mapping

import numpy as np
from numpy.typing import NDArray

from yabby.core.memory import Embedding
from yabby.features.memory.index.database import IndexDatabase
from yabby.features.memory.index.line_table import Ints
from yabby.shared.meaning import Floats, token_signs, unit, vector_of

NEAREST = 150
_SAMPLE = 256
_FEW = 20  # the mean of fewer lines says more about them than about the owner's way of writing


class VectorIndex:
    """The lines' vectors, centred on their mean to take out what all of one person's notes have in common."""

    def __init__(self, index: IndexDatabase, model: str) -> None:
        self._index, self.model = index, model
        self._ids: Ints = np.zeros(0, np.int32)
        self._codes: NDArray[np.uint64] = np.zeros((0, 0), np.uint64)
        self._mean: Floats = np.zeros(0)
        self._sample: Floats = np.zeros((0, 0))
        self._centred_at = 0

    def claim(self) -> None:
        """Drop the vectors of any other model, which mean nothing to this one."""
        if self._index.fact("model") != self.model:
            with self._index.transaction():
                self._index.drop_vectors()
                self._index.set_fact("model", self.model)
            self._ids, self._centred_at = self._ids[:0], 0

    def store(self, embeddings: Mapping[int, Embedding]) -> None:
        self.claim()
        rows = np.array(list(map(vector_of, embeddings.values())))
        small = np.rint(127 * rows / np.maximum(np.abs(rows).max(axis=1, keepdims=True), 1e-9)).astype(np.int8)
        vectors = {line: row.tobytes() for line, row in zip(embeddings, small, strict=True)}
        signs = {line: token_signs(each) for line, each in embeddings.items()}
        with self._index.transaction():
            if self._index.fact("model") == self.model:
                self._index.add_vectors(vectors, signs)

    def load(self) -> bool:
        """Load new vectors, and return whether there are any at all."""
        if self._index.fact("model") != self.model:
            return False
        self._extend()
        if len(self._ids) > 2 * self._centred_at:
            sample = _decoded(self._index.vectors(self._ids[:: len(self._ids) // 2048 + 1].tolist()).values())
            self._mean = sample.sum(axis=0) / (len(sample) + _FEW)
            self._sample = self._centred(sample[:: len(sample) // _SAMPLE + 1])
            self._ids, self._centred_at = self._ids[:0], len(self._ids)
            self._extend()
        return bool(len(self._ids))

    def _extend(self) -> None:
        for rows in self._index.vectors_after(int(self._ids[-1]) if len(self._ids) else 0):
            vectors = _decoded(data for _, data in rows)
            codes = _signs(vectors - self._mean if self._centred_at else vectors)
            self._codes = np.concatenate([self._codes, codes], axis=1) if len(self._ids) else codes
            self._ids = np.concatenate([self._ids, np.array([line for line, _ in rows], np.int32)])

    def direction(self, vector: Floats) -> Floats | None:
        return self._centred(vector) if len(vector) == len(self._mean) else None

    def nearest(self, direction: Floats) -> Ints:
        distances = np.bitwise_count(self._codes ^ _signs(direction[None])).sum(axis=0, dtype=np.uint16)
        return self._ids[np.argpartition(distances, min(NEAREST, len(distances) - 1))[:NEAREST]]

    def likeness(self, direction: Floats, ids: Ints) -> tuple[Floats, Floats]:
        """Return the cosines, and their z-scores. Both are NaN for a line that has no vector yet."""
        stored, cosines = self._index.vectors(ids.tolist()), np.full(len(ids), np.nan)
        if known := [at for at, line in enumerate(ids.tolist()) if line in stored]:
            cosines[known] = self._centred(_decoded(stored[int(ids[at])] for at in known)) @ direction
        usual = self._sample @ direction
        return cosines, (cosines - usual.sum() / (len(usual) + _FEW)) / max(float(usual.std()), 0.1)

    def _centred(self, vectors: Floats) -> Floats:
        return unit(vectors - self._mean)


def _decoded(rows: Iterable[bytes]) -> Floats:
    blobs = list(rows)
    return unit(np.frombuffer(b"".join(blobs), np.int8).reshape(len(blobs), -1).astype(np.float32))


def _signs(vectors: Floats) -> NDArray[np.uint64]:
    """Return the signs as packed bits, with one column for each vector."""
    bits = np.packbits(np.pad(vectors > 0, ((0, 0), (0, -vectors.shape[1] % 64))), axis=1)
    return np.ascontiguousarray(bits.view(np.uint64).T)
