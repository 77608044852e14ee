"""Picks the descriptions that fit a text by their words. `by_meaning` does better, once an embedding model is ready."""

import re
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from yabby.core.language.terms import is_distinctive, rarity, terms

LONGEST_QUERY = 2_000


class Entry(NamedTuple):
    name: str
    description: str
    instructions: str = ""


def words_of(text: str) -> list[str]:
    """Return the text's terms, splitting names such as getUser."""
    return terms(re.sub(r"(?<=[a-z])(?=[A-Z][a-z])", " ", text))


@lru_cache(maxsize=20_000)
def _weights(entry: Entry) -> dict[str, float]:
    described = Counter([*words_of(entry.description), *terms(entry.description)])
    damping = 1.2 * (0.6 + 0.4 * described.total() / 40)
    weights = {term: count / (count + damping) for term, count in described.items()}
    return weights | {term: weights.get(term, 0) + 0.7 for term in {*words_of(entry.name), *terms(entry.name)}}


def by_words(query: str, entries: Sequence[Entry], is_asked: bool = False) -> list[int]:
    """Return the indexes of the matches, best first. Everyday words count only if the query `is_asked` as a search."""
    weights, query = list(map(_weights, entries)), query[:LONGEST_QUERY]
    scores, matches = Counter[int](), set[int]()
    for term in {*words_of(query), *terms(query)}:
        having = [at for at, each in enumerate(weights) if term in each]
        weight = rarity(len(having), len(entries))
        share = 1 if is_distinctive(term) else 0.3
        scores.update({at: share * weight * weights[at][term] for at in having})
        matches.update(having if is_asked or (share == 1 and len(having) <= max(5, len(entries) / 5)) else ())
    ranked = sorted(matches, key=lambda at: (-scores[at], at))
    return [at for at in ranked if scores[at] >= 0.4 * scores[ranked[0]]]
