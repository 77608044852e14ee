"""`Relevance`: tells which lines have to do with a query at all. Any query has a best line, so the rank cannot tell."""

import numpy as np

from yabby.core.language.memory_cues import FIRST_PERSON, GENERAL_REQUEST, QUESTION
from yabby.core.language.terms import has_content, is_cjk, is_distinctive
from yabby.features.memory.index.line_table import LineTable
from yabby.features.memory.index.lines import LineFlag
from yabby.features.memory.index.word_match import Bools, WordMatch, WordSignals
from yabby.shared.meaning import Floats

# A line's likeness to the query is about 0.15 by chance, 0.55 for a paraphrase, and 0.8 if it has the very words.
_LIKE = 0.38
_FAINTLY_LIKE = 0.25  # enough for the leading lines
_LIKE_WITHOUT_THE_NAME = 0.6  # needed if no line has the query's name or number, since all names are somewhat alike
_SHARE_OF_BEST = 0.5
_SHARE_OF_EXACT = 0.75  # needed if some line has every word of the query
_FAR_BEHIND = 2.5  # the gap between a line's score and the best
_RECALLED_IF_PERSONAL, _RECALLED_FOR_A_QUESTION, _RECALLED_FOR_ANYTHING = 0.42, 0.5, 0.58


class Relevance:
    def __init__(self, table: LineTable, match: WordMatch, words: WordSignals, likeness: Floats) -> None:
        """`likeness` is that of each line's meaning to the query's, or NaN if the line has no vector."""
        self._table, self._match, self._words, self._likeness = table, match, words, likeness
        self._best = float(np.nanmax(self._likeness, initial=0))
        self._is_question = bool(QUESTION.search(match.query))
        self._is_personal = bool(FIRST_PERSON.search(match.query))
        self._is_general = bool(GENERAL_REQUEST.search(match.query))
        self._distinctive = list(filter(is_distinctive, match.asked))

    def related(self, scores: Floats, by_words: bool) -> Bools:
        """Return which lines belong in a result."""
        words, likeness = self._words, self._likeness
        is_found = words.has_key_term | words.has_word_form | words.is_in_period | words.belongs_to_a_match
        # For a line without a vector, an everyday word of the query is enough: its meaning cannot rule it out.
        is_found |= np.isnan(likeness) & words.has_term[[has_content(each.text) for each in self._match.terms]].any(0)
        is_exact = len(self._match.terms) == len(self._match.asked) > 0 and words.has_term.all(axis=0).any()
        is_leading = scores >= np.sort(scores)[-(5 if self._best > _LIKE else 2) :][0]
        is_like = (likeness > _LIKE) | ((likeness > _FAINTLY_LIKE) & is_leading)
        is_like &= likeness > self._best * (_SHARE_OF_EXACT if is_exact else _SHARE_OF_BEST)
        if self._match.exact_terms and not any(self._match.asked[each].lines for each in self._match.exact_terms):
            is_like &= likeness > _LIKE_WITHOUT_THE_NAME
        is_related = (is_found & by_words | is_like) & np.isfinite(scores)
        if words.confidence < 0.5:  # a shared word is then likely to be chance
            is_related &= (scores > scores.max() - _FAR_BEHIND) | words.is_in_period | (words.bm25 == 1)
        return np.asarray(is_related)

    def is_worth_recalling(self, at: int) -> bool:
        """Whether a line is worth showing unasked."""
        table, words, distinctive = self._table, self._words, self._distinctive
        if table.marks[words.places[at]] & LineFlag.HEADING:
            return False
        likeness = self._likeness[at]
        shared = [each for each, has in zip(self._match.terms, words.has_term[:, at], strict=True) if has]
        is_question, is_personal, is_general = self._is_question, self._is_personal, self._is_general
        matched = [each for each in shared if is_distinctive(each.text)]
        least = _RECALLED_FOR_A_QUESTION if is_question and not is_general else _RECALLED_FOR_ANYTHING
        if likeness > max(_RECALLED_IF_PERSONAL if is_personal else least, _SHARE_OF_EXACT * self._best):
            return True
        if words.is_in_period[at] and (matched or (is_question and not distinctive)):
            return True
        if distinctive and len(matched) >= 0.6 * len(distinctive):
            return True
        # About two in five pairs of characters are words.
        size, few = sum(0.4 if is_cjk(each) else 1 for each in distinctive), max(3, table.count / 50)
        if is_personal and is_question and size <= 1:  # "Where do I work?", "我住哪？"
            return bool(words.has_word_form[at]) or any(has_content(x.text) and x.lines <= few for x in shared)
        rare = [each for each in matched if each.lines <= few]
        count = len(matched) - sum(x.text[1] == y.text[0] for x in matched for y in matched if is_cjk(x.text)) / 2
        if not rare or likeness < _FAINTLY_LIKE:
            return False
        if count >= min(3, max(1.5, size / 4)):
            return True
        if is_general and not is_personal:
            return False
        return size <= (2 if min(each.lines for each in rare) > 3 else 12 if is_personal else 6)
