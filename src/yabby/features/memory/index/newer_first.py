"""`NewerFirst`: moves a later line ahead of an earlier one on the same thing, since it probably replaces that one."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from yabby.core.language.memory_cues import ASKS_FOR_THE_LATEST, ASKS_WHEN, FIRST_PERSON
from yabby.features.memory.index.line_table import LineTable
from yabby.features.memory.index.lines import LineFlag
from yabby.features.memory.index.word_match import WordMatch, WordSignals
from yabby.shared.meaning import Floats

_PLACES = 3
"""The first places of a result, which a newer line may take."""
_RIVALS = 20
"""The best lines, among which it is looked for."""
_GAP_IN_DIALOGUE, _GAP_FOR_THE_LATEST = 0.7, 0.5
"""By how much the newer line's score may be the lower."""
_LEAST_SHARE_OF_LIKENESS = 0.6
_NO_FACT = LineFlag.HEADING | LineFlag.ENDS_ASKING


@dataclass(frozen=True)
class NewerFirst:
    """Lines are given as their indexes in the arrays."""

    table: LineTable
    match: WordMatch
    words: WordSignals
    scores: Floats
    likeness: Floats

    def reordered(self, best_first: Sequence[int]) -> list[int]:
        query, ranked = self.match.query, list(best_first[:_RIVALS])
        if self.match.is_about_the_past or ASKS_WHEN.search(query):
            return list(best_first)
        most = max((len(self._key_terms(each)) for each in ranked), default=0)
        for rank in range(min(_PLACES, len(ranked))):
            older = ranked[rank]
            later = [each for each in ranked[rank:] if self._may_replace(each, older)]
            rivals = [each for each in later if self._has_the_same_words(each, older, most)]
            rivals += [each for each in later if not rank and self._means_the_same(each, older, most)]
            if rivals:
                ranked.remove(newest := max(rivals, key=self._recency))
                ranked.insert(rank, newest)
        return [*ranked, *best_first[_RIVALS:]]

    def _recency(self, at: int) -> tuple[int, int]:
        """Return a key that is greater for a later line: the day it was written, and then its row."""
        return int(self.table.written[self.words.places[at]]), int(self.words.places[at])

    def _marks(self, at: int) -> int:
        return int(self.table.marks[self.words.places[at]])

    def _key_terms(self, at: int) -> set[str]:
        return self.match.shared_terms(self.words, at) & self.match.key_terms

    def _numbers(self, at: int) -> set[str]:
        """Return the query's numbers that the line has. Room 8 does not replace room 7."""
        return set(filter(str.isdecimal, self.match.shared_terms(self.words, at)))

    def _tells_change(self, at: int) -> bool:
        return bool(self._marks(at) & LineFlag.TELLS_CHANGE and not self._marks(at) & LineFlag.ASKS)

    def _may_replace(self, at: int, older: int) -> bool:
        """Whether a line is later, states something, and fits the query nearly as well as far as meaning can tell."""
        if self._recency(at) <= self._recency(older) or self._marks(at) & _NO_FACT:
            return False
        if np.isnan(self.likeness[[at, older]]).any():
            return True
        if self._marks(at) & LineFlag.IN_DIALOGUE:
            return bool(self.scores[older] - self.scores[at] < _GAP_IN_DIALOGUE)
        return self.words.confidence > 0.3 or bool(self.likeness[at] > _LEAST_SHARE_OF_LIKENESS * self.likeness[older])

    def _has_the_same_words(self, at: int, older: int, most_key_terms: int) -> bool:
        """Whether it has the older line's words of the query, or a third of them and tells of the owner's change."""
        needed, shared = self._key_terms(older) | self._numbers(older), self.match.shared_terms(self.words, at)
        is_update = self._tells_change(at) and FIRST_PERSON.search(self.match.query)
        is_enough = needed <= shared or bool(is_update and 3 * len(needed & shared) >= len(needed))
        return 0 < len(self._key_terms(older)) == most_key_terms and is_enough

    def _means_the_same(self, at: int, older: int, most_key_terms: int) -> bool:
        """Whether it replaces the best line, which was found by its meaning and may be in another language."""
        if np.isnan(self.likeness[older]) or not self._numbers(older) <= self._numbers(at):
            return False
        if ASKS_FOR_THE_LATEST.search(self.match.query) and self.scores[older] - self.scores[at] < _GAP_FOR_THE_LATEST:
            return True
        is_new_figure = self._tells_change(at) and all(re.search(r"\d", self.words.texts[x]) for x in (at, older))
        return is_new_figure and not self._key_terms(older) and len(self._key_terms(at)) == most_key_terms > 0
