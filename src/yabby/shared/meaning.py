"""`QueryMeaning`: compares a query with texts token by token. Memory search and the choice of skills both rank by it.

One vector for a whole text blurs its details. Here each token of the query finds its closest token in the text, so
"dog vaccinated" prefers a line with something like both words to one that is all about dogs. A stored token keeps only
the signs of its vector, which is 48 bytes with the default model.
"""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from yabby.core.language.terms import has_content, is_cjk, is_distinctive, placed_terms
from yabby.core.memory import Embedding

Floats = NDArray[np.floating]

MAX_QUERY_TOKENS = 48
_TOKENS_AT_ONCE = 1_024  # unpacked, a token takes 32 times its stored size


def unit(vectors: Floats) -> Floats:
    """Scale each vector to the length 1."""
    return np.asarray(vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-9))


def z_scores(values: Floats, usual: Floats) -> Floats:
    """Return by how many standard deviations each value exceeds the `usual` ones."""
    return np.asarray((values - usual.mean()) / max(float(usual.std()), 0.02))


def vector_of(embedding: Embedding) -> Floats:
    return unit(np.nan_to_num(np.frombuffer(embedding.vector, np.float32)))


def _token_vectors(embedding: Embedding) -> Floats:
    """Return a row for each token. A provider gives one vector for the text, which then is its only token."""
    rows = np.frombuffer(embedding.token_vectors if embedding.spans else embedding.vector, np.float32)
    return unit(np.nan_to_num(rows).reshape(len(embedding.spans) or 1, -1))


def token_signs(embedding: Embedding) -> bytes:
    """Return what is stored of a text's tokens."""
    return np.packbits(_token_vectors(embedding) > 0, axis=1).tobytes()


class QueryMeaning:
    def __init__(self, query: str, embedding: Embedding, rarity_of: Callable[[str], float]) -> None:
        """`rarity_of` gives a term's inverse document frequency among the texts, by which its tokens are weighted."""
        self.vector, self.has_tokens = vector_of(embedding), bool(embedding.spans)
        vectors, spans = _token_vectors(embedding), embedding.spans or [(0, len(query))]
        self._query, self._spans = query, spans
        weights = np.array(list(_token_weights(query, spans, rarity_of))) + 1e-3
        weights += 0.3 * weights.mean()  # in its context even a stop word says something
        heaviest = np.argsort(-weights, kind="stable")[:MAX_QUERY_TOKENS]
        self._tokens, self._weights = vectors[heaviest], weights[heaviest] / weights[heaviest].sum()

    def rare_words(self) -> set[str]:
        """Return the terms whose stems take several tokens. The model has a token for each common word."""
        cuts = [end for _, end in self._spans]
        stems = [(start, term) for start, _, term in placed_terms(self._query) if term.isascii()]
        return {term for start, term in stems if any(start < each < start + len(term) - 1 for each in cuts)}

    def matches(self, texts: Sequence[bytes]) -> Floats:
        """Return the cosine of each query token with its closest token in each text, given as `token_signs`.

        The result has a row for each query token, and a column for each text. An empty text gets zeros.
        """
        width = self._tokens.shape[1]
        rows = np.frombuffer(b"".join(texts), np.uint8).reshape(-1, row_bytes := (width + 7) // 8)
        cosines = np.empty((len(self._tokens), len(rows)), np.float32)
        for at in range(0, len(rows), _TOKENS_AT_ONCE):
            bits = np.unpackbits(rows[at : at + _TOKENS_AT_ONCE], axis=1, count=width).astype(np.float32)
            cosines[:, at : at + _TOKENS_AT_ONCE] = self._tokens @ bits.T
        sizes = np.array([len(each) // row_bytes for each in texts], np.intp)
        best = np.zeros((len(self._tokens), len(texts)), np.float32)
        if len(rows):
            largest = np.maximum.reduceat(cosines, (np.cumsum(sizes) - sizes)[sizes > 0], axis=1)
            best[:, sizes > 0] = (2 * largest - self._tokens.sum(axis=1, keepdims=True)) / width**0.5  # bits to ±1
        return best

    def mean(self, matches: Floats) -> Floats:
        """Return how well each text matches the query's tokens, on their weighted mean."""
        return np.asarray(self._weights @ matches)

    def soft_minimum(self, matches: Floats) -> Floats:
        """Like `mean`, but the worst tokens count most, so that one shared word is not enough."""
        return np.asarray(-np.log(self._weights @ np.exp(-4 * matches)) / 4)


def _token_weights(query: str, spans: Sequence[Sequence[int]], rarity_of: Callable[[str], float]) -> Iterator[float]:
    def weight(term: str) -> float:
        share = 1 if is_distinctive(term) else 0.5 if has_content(term) else 0.1
        return rarity_of(term) * share * (0.5 if is_cjk(term) and len(term) == 1 else 1)

    placed = [(start, end, weight(term)) for start, end, term in placed_terms(query[: spans[-1][1]])]
    for first, last in spans:
        within = [value for start, end, value in placed if first <= start and end <= last]
        yield max(within or [value for start, end, value in placed if start < last and first < end], default=0)
