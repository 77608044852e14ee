"""Scores lines by their words and their meaning together.

The weights began as a softmax regression on the public sets that docs/reference/figures.md names and on the tuning
sets in benchmarks/recall, and were then adjusted by their results on those.
"""

from dataclasses import dataclass

import numpy as np

from yabby.features.memory.index.line_table import CONTEXT_LINES, LineTable, Places, with_context
from yabby.features.memory.index.lines import LineFlag
from yabby.features.memory.index.word_match import Bools, WordSignals
from yabby.shared.meaning import Floats, QueryMeaning, z_scores

SHORTLIST = 100
"""The best candidates, which are also compared token by token."""

# Beside meaning, these signals of the words count more than they do alone.
_DATE = 1.95
_HEADWORD = 0.55
_TELLS_WHEN = 0.41
_ANSWERS = 0.51
_WORDS_BEFORE = -0.28
_LIKE_THE_BEST = 0.22
_COVERAGE_OF_NOTE = 1.0
_LONG = -0.36  # for the logarithm of a line's length, since the reader has a budget
_SHORT_LINE, _LONG_LINE = 50, 300  # in characters; a length counts only between these

# The weights of meaning are for z-scores.
_VECTOR = 0.1
_TOKENS_NEARBY = 0.85
_NEARBY = np.array([0.6, 0.6, 0.8, 0.85, 1, 0.7, 0.6, 0.5, 0.5])  # how much a token counts in the lines around
# Where the words say little, a line of dialogue is still read with its neighbours, but a note stands alone.
_TOKENS_NEARBY_IN_DIALOGUE = 1.55
_VECTOR_OF_NOTE = 0.75
_TOKENS_OF_NOTE = 2
_STRICTER_FOR_NOTES = 2.5  # the power of the confidence: in short notes a shared word is more often by chance

# A line's likeness is that of its tokens, and a part of its vector's.
_VECTOR_IN_LIKENESS = 0.4
_MOST_LIKENESS_BY_CHANCE = 0.3


@dataclass(frozen=True)
class LineScores:
    lexical: Floats
    semantic: Floats
    """Minus infinity for a line that has not made the shortlist."""
    likeness: Floats
    """How like the query a line is, whatever the other lines are. NaN if it has no vector."""

    @classmethod
    def by_words_alone(cls, words: WordSignals) -> "LineScores":
        return cls(words.score, np.zeros(len(words.score)), np.full(len(words.score), np.nan))


@dataclass(frozen=True)
class HybridScorer:
    table: LineTable
    words: WordSignals
    confidence: float
    """How far the words can be trusted, from 0 to 1. Meaning counts the more, the lower it is."""
    meaning: QueryMeaning
    cosines: Floats
    """Those of the lines' vectors with the query's, or NaN."""
    vector_scores: Floats
    """The same as z-scores."""

    def scores(self, count: int) -> LineScores:
        """Score the best `count` lines."""
        words, is_embedded = self.words, ~np.isnan(self.cosines)
        in_dialogue = self.table.marks[words.places] & LineFlag.IN_DIALOGUE > 0
        # A line that has no vector yet is judged by its words alone, which also stand in for its meaning.
        confidence = np.where(is_embedded, self.confidence ** np.where(in_dialogue, 1, _STRICTER_FOR_NOTES), 1)
        by_vector = np.where(is_embedded, self.vector_scores, 2 * words.bm25)
        by_words = confidence * (words.score - words.date)
        best = np.argsort(-(by_words + words.date + (0.2 - 0.1 * confidence) * by_vector), kind="stable")[:count]

        lexical = self._lexical(by_words, confidence, in_dialogue)

        own, nearby, likeness = by_vector.copy(), by_vector.copy(), np.full(len(lexical), np.nan)
        if len(compared := best[is_embedded[best]]):
            own[compared], nearby[compared], likeness[compared] = self._by_tokens(words.places[compared])
        alone = _VECTOR_OF_NOTE * by_vector + _TOKENS_OF_NOTE * own
        without_words = np.where(in_dialogue, _TOKENS_NEARBY_IN_DIALOGUE * nearby, alone)
        by_meaning = _VECTOR * by_vector + confidence * _TOKENS_NEARBY * nearby + (1 - confidence) * without_words
        if len(compared):
            highest = by_meaning[compared].max()
            by_meaning = np.where(is_embedded, by_meaning, highest * words.bm25)
            is_long = np.array([len(each) > _LONG_LINE for each in words.texts])  # its end may not be embedded
            by_meaning = np.where(is_long, np.maximum(by_meaning, highest * words.coverage**2), by_meaning)
        semantic = np.full(len(lexical), -np.inf)
        semantic[best] = by_meaning[best]
        of_tokens = likeness if self.meaning.has_tokens else self.cosines
        return LineScores(lexical, semantic, of_tokens + _VECTOR_IN_LIKENESS * self.cosines)

    def _lexical(self, by_words: Floats, confidence: Floats, in_dialogue: Bools) -> Floats:
        """Add to the words' score those of its signals that count more beside meaning."""
        words = self.words
        lengths = np.clip(list(map(len, words.texts)), _SHORT_LINE, _LONG_LINE) / _SHORT_LINE
        lexical = by_words + confidence * _LIKE_THE_BEST * words.like_the_best + _DATE * words.date
        lexical += _HEADWORD * words.headword + _TELLS_WHEN * words.tells_when + _ANSWERS * words.answers
        for_length = _LONG * np.log(lengths) * np.where(in_dialogue, 1, 1 - words.coverage**2)
        lexical += np.where(in_dialogue, 1, confidence) * (_WORDS_BEFORE * words.bm25_before + for_length)
        lexical += np.where(in_dialogue, 0, confidence) * _COVERAGE_OF_NOTE * words.coverage
        return lexical

    def _by_tokens(self, places: Places) -> tuple[Floats, Floats, Floats]:
        """Return the lines' z-scores alone and with their neighbours, and how like the query's their tokens are."""
        around = self.table.ids[with_context(places)]
        ids, windows = np.unique(around, return_inverse=True)
        stored = self.table.index.token_signs(ids.tolist())
        matches = self.meaning.matches([stored.get(x, b"") for x in ids.tolist()])[:, windows.reshape(around.shape)]
        own = self.meaning.soft_minimum(matches[:, :, CONTEXT_LINES])
        nearby = self.meaning.mean((matches * _NEARBY).max(axis=2))
        likeness = self.meaning.mean(matches[:, :, CONTEXT_LINES])
        if len(places) >= SHORTLIST / 2:  # with some models, even unrelated tokens are much alike
            likeness -= max(0, float(np.median(likeness)) - _MOST_LIKENESS_BY_CHANCE)
        return z_scores(own, own[:SHORTLIST]), z_scores(nearby, nearby[:SHORTLIST]), likeness
