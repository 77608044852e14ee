"""Ranks extensions for a message by meaning, and tells whether the message needs any.

The ranking is that of memory search: a text's vector, its tokens and its words together. A skill is described by its
instructions too, since they say what it is for in more of the words that owners use.
"""

import re
import sys
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from yabby.core.language.terms import is_distinctive, rarity, terms
from yabby.core.memory import Embedding
from yabby.features.extensions.matching import Entry, words_of
from yabby.shared.meaning import Floats, QueryMeaning, token_signs, vector_of

SHORTLIST = 60
_LONGEST_OPENING, _LONGEST_INSTRUCTIONS = 600, 12_000
# The weights are rounded from a fit on benchmarks/recall/sets/skills-tuning.json. "Best" is the better of two texts:
# the description, and the opening of the instructions.
_VECTOR, _BEST_VECTOR = 6, 2
_TOKENS, _BEST_TOKENS = 9, 15
_NAME, _WORDS = 1.7, 7.5
_LIKE_ANY_MESSAGE = -14  # a vague description is somewhat like every message
_TOOL_NEED = 14
# These three are scores, not weights.
_LEAST_TO_OFFER = 7.7  # for the best entry's score and the weighted need of a tool together
_MOST_BEHIND = 4.5  # how far an entry that is offered may lie behind the best
_MOST_BY_CHANCE = 10  # the highest median of the shortlist that is not put down to the model
_NO_PROSE = re.compile(r"```.*?(?:```|\Z)|`[^`\n]*`|https?://\S+|^#[^\n]*", re.S | re.M)


def texts_of(entry: Entry) -> list[str]:
    """Return what is embedded of an entry: its description and, if it has any, the first prose of its instructions."""
    prose = _NO_PROSE.sub("", entry.instructions[:_LONGEST_INSTRUCTIONS]).splitlines()
    opening = " ".join(each.strip('-*|: "') for each in prose if len(terms(each)) > 1)[:_LONGEST_OPENING]
    return [f"{entry.name}: {entry.description}", *([opening] if opening else [])]


@dataclass(frozen=True)
class EmbeddedEntry:
    vectors: Floats
    signs: tuple[bytes, bytes]
    """Both are those of the description and of the opening. Without an opening, the description stands for it."""
    name_terms: frozenset[str]
    term_counts: Counter[str]
    length: int

    @classmethod
    def of(cls, entry: Entry, embeddings: Sequence[Embedding]) -> "EmbeddedEntry":
        signs = list(map(token_signs, embeddings))
        every = [*words_of(f"{entry.name} {entry.description}"), *terms(entry.instructions[:_LONGEST_INSTRUCTIONS])]
        vectors = np.array([vector_of(embeddings[0]), vector_of(embeddings[-1])])
        counts = Counter(map(sys.intern, every))
        return cls(vectors, (signs[0], signs[-1]), frozenset(terms(entry.name)), counts, len(every))


class ToolNeed:
    """Tells a message that needs a tool from one that a model answers by itself, by kernel ridge regression."""

    def __init__(self, vectors: Sequence[Floats], needs_a_tool: Sequence[bool]) -> None:
        """Learn from example messages: the vector of each, and whether it needs a tool."""
        self._vectors = np.array(vectors)
        self.usual_vector = self._vectors.mean(axis=0)
        kernel = self._likeness(self._vectors) + 0.3 * np.eye(len(vectors), dtype=np.float32)
        self._weights = np.linalg.solve(kernel, np.where(needs_a_tool, 1, -1).astype(np.float32))

    def _likeness(self, vectors: Floats) -> Floats:
        return np.asarray(np.exp(2 * (vectors @ self._vectors.T - 1)))

    def of(self, message: Floats) -> float:
        """Return about 1 for the vector of a message that needs a tool, and about -1 for one that does not."""
        return float(self._likeness(message) @ self._weights)


def ranked(
    query: str, embedding: Embedding, entries: Sequence[EmbeddedEntry], need: ToolNeed, is_asked: bool
) -> list[int]:
    """Return the indexes of the entries that fit, best first. A query that `is_asked` as a search needs a tool."""
    counts = {term: np.array([x.term_counts[term] for x in entries]) for term in {*terms(query), *words_of(query)}}
    rarities = {term: rarity(int(np.count_nonzero(each)), len(entries)) for term, each in counts.items()}
    meaning, rare = QueryMeaning(query, embedding, lambda term: rarities.get(term, 0)), rarity(1, len(entries))
    vectors = np.array([each.vectors for each in entries])
    cosines, with_any_message = vectors @ meaning.vector, (vectors @ need.usual_vector).max(axis=1)
    scores = _VECTOR * cosines[:, 0] + _BEST_VECTOR * cosines.max(axis=1) + _LIKE_ANY_MESSAGE * with_any_message
    damping = 0.6 + np.array([each.length for each in entries]) / 300
    for term in (distinctive := list(filter(is_distinctive, counts))):
        in_name = np.array([term in each.name_terms for each in entries])
        in_text = counts[term] / (counts[term] + damping) / len(distinctive) ** 0.5
        scores += rarities[term] / rare * (_NAME * in_name + _WORDS * in_text)
    best = np.argsort(-scores, kind="stable")[:SHORTLIST]
    matches = meaning.matches([signs for at in best for signs in entries[at].signs]).reshape(-1, len(best), 2)
    scores = scores[best] + _TOKENS * meaning.mean(matches[:, :, 0]) + _BEST_TOKENS * meaning.mean(matches.max(axis=2))
    fit = scores.max() - max(0, float(np.median(scores)) - _MOST_BY_CHANCE)  # some models find all texts much alike
    if not is_asked and fit + _TOOL_NEED * need.of(meaning.vector) < _LEAST_TO_OFFER:
        return []
    return [int(best[at]) for at in np.argsort(-scores, kind="stable") if scores[at] > scores.max() - _MOST_BEHIND]
