"""`WordMatch`: scores the indexed lines by the words and dates of a query.

The score is BM25 over single lines, each counted with its neighbours, plus the signals below. A rough pass over all
lines picks a few hundred, and only those are scored in full.
"""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from yabby.core.language.dates import Period, periods
from yabby.core.language.memory_cues import ASKS_ABOUT_THE_PAST, ASKS_WHEN, capitalised_terms, exact_terms
from yabby.core.language.terms import has_content, is_cjk, is_distinctive, rarity, terms
from yabby.features.memory.index.line_table import CONTEXT_LINES, LineTable, Places, with_context
from yabby.features.memory.index.lines import LineFlag, headword_of
from yabby.shared.meaning import Floats

Bools = NDArray[np.bool_]

MAX_TERMS = 120
_CJK_SHARE = 0.4  # a Chinese word gives a term for each character and each pair

_CONTEXT = np.array([0.1, 0.1, 0.3, 0.5, 1, 0.3, 0.2, 0.1, 0.1])  # what comes before a line says more about it
# The weight of each signal is a share of the best line's BM25.
_SAME_FILE = 0.35  # the rest of the line's file is about the query
_IN_PERIOD, _NARROW_PERIOD, _NEAR_PERIOD, _SOON_AFTER = 0.75, 0.4, 0.75, 0.25  # "last week" is written afterwards
_HEADWORD = 0.5  # the query names what stands before the line's colon, as in "Plumber: ..." or "Anna: ..."
_WORD_FORM = 0.5  # the line has a longer or shorter form of a query word
_LIKE_THE_BEST = 0.2  # the line shares rare words with the best lines
_ANSWERS, _ONLY_ASKS, _HEADING = 0.2, -0.1, -0.5
_TELLS_TIME, _TELLS_WHEN = 0.1, 0.35
_LONG = -0.05  # for each usual line's length, since the reader has a budget


class QueryTerm(NamedTuple):
    text: str
    places: Places
    """The row of each occurrence of the term."""
    lines: int
    weight: float


@dataclass(frozen=True)
class WordSignals:
    """What the query's words say about some lines. Each array has an entry for each line."""

    places: Places
    texts: list[str]
    score: Floats
    """The sum of all signals, in which the best line's BM25 counts 1. The next six are among its parts."""
    date: Floats
    headword: Floats
    tells_when: Floats
    answers: Floats
    like_the_best: Floats
    bm25_before: Floats
    """That of the line before, alone."""
    bm25: Floats
    """That of the line alone, where the best is 1."""
    has_term: Bools
    """Whether the line has each of the query's terms, with a row for each term."""
    has_word_form: Bools
    has_key_term: Bools
    belongs_to_a_match: Bools
    """Whether a line with a key term is its question or its heading, or in the same list item or paragraph."""
    is_in_period: Bools
    coverage: Floats
    """The share of the query that the line has, by the weights of its terms."""
    confidence: float
    """How far words can be trusted for this query, from 0 to 1."""


class WordMatch:
    def __init__(self, table: LineTable, query: str, today: date) -> None:
        self._table, self.query = table, query
        self.periods, rest = periods(query, today)
        self.is_about_the_past = bool(self.periods or ASKS_ABOUT_THE_PAST.search(query))
        asked = list(dict.fromkeys(terms(rest)))
        if len(asked) > MAX_TERMS:
            asked = [each for each in asked if is_distinctive(each)][:MAX_TERMS]
        self.asked = {each: self._term(each) for each in asked}
        found = [each for each in self.asked.values() if each.lines]
        # In a large index the commonest terms cost most of the time, and tell least.
        self.terms = [each for each in found if each.lines < max(5_000, table.count / 8)] or found[:3]
        self.key_terms = {each.text for each in self.terms if is_distinctive(each.text)}
        self.key_terms = self.key_terms or {each.text for each in self.terms if has_content(each.text)}
        """The terms that show a line to be about the query: its distinctive ones, if the index has any."""
        self.exact_terms = exact_terms(query) & self.asked.keys()
        self._date_bonus, self._in_period = self._by_date()
        self._around = _SAME_FILE * _scaled(self._by_source())[table.source_at] + self._date_bonus
        self._form_scores = self._word_forms()

    def _term(self, text: str) -> QueryTerm:
        places = self._table.places_of(text)
        lines = int(np.count_nonzero(np.diff(places))) + bool(len(places))
        return QueryTerm(text, places, lines, rarity(lines, self._table.count))

    def rarity_of(self, term: str) -> float:
        """Return the weight of a term of the query. Those of a date have none, since dates are matched as dates."""
        return self.asked[term].weight if term in self.asked else 0

    def shared_terms(self, signals: WordSignals, at: int) -> set[str]:
        return {term.text for term, has in zip(self.terms, signals.has_term[:, at], strict=True) if has}

    def _coverage(self, has_term: Bools, texts: Sequence[str], rare_words: set[str]) -> tuple[Floats, float]:
        """Return each line's share of the query, and the confidence in words.

        That is full if a line has the whole query, two rare words, or one rare name or number. Without it, one stray
        word would make its line the best, since scores are shares of the best line's.
        """
        weights = {text: term.weight * (_CJK_SHARE if is_cjk(text) else 1) for text, term in self.asked.items()}
        if not (total := sum(weights.values())):
            return np.zeros(len(texts)), 1
        names = set(self.exact_terms)
        for term, has in zip(self.terms, has_term, strict=True):  # the owner may type a name in lower case
            lines = [texts[at] for at in np.flatnonzero(has)[:3]]
            if any(term.text in (capitalised_terms if term.text in rare_words else exact_terms)(x) for x in lines):
                names.add(term.text)
        of_terms = np.array([weights[each.text] for each in self.terms])
        matched = (of_terms * [2 if each.text in names else 1 for each in self.terms]) @ has_term
        enough = min(total, 2 * rarity(1, self._table.count))
        return of_terms @ has_term / total, min(1, float(matched.max()) / enough) ** 2.5

    def _by_source(self) -> Floats:
        table = self._table
        scores, usual = np.zeros(len(table.source_lengths)), _usual(table.source_lengths)
        for term in self.terms:
            counts = np.bincount(table.source_at[term.places], minlength=len(scores))
            weight = rarity(int(np.count_nonzero(counts)), len(scores))
            scores += weight * _saturated(counts, table.source_lengths / usual, 0.75)
        return scores

    def _by_date(self) -> tuple[Floats, Bools]:
        days, dated = self._table.days, self._table.days > 0
        if not self.periods or not dated.any():
            return np.zeros(len(days)), np.zeros(len(days), bool)
        every = np.arange(first := int(days[dated].min()), days.max() + 1)
        bonus, inside = np.zeros(len(every)), np.zeros(len(every))
        for period in self.periods[:8]:
            for years_back, (start, end) in enumerate(_spans(period, first)):
                late, distance = every > end, np.maximum(start - every, every - end).clip(0)
                near = _NEAR_PERIOD * np.exp(-distance / 3) + _SOON_AFTER * late * np.exp(-distance / 7)
                fading = max(0.5, 0.97**years_back)
                bonus = np.maximum(bonus, fading * np.where(distance, near, _IN_PERIOD))
                inside = np.maximum(inside, fading * (distance == 0))
        at = (days - first).clip(0)
        share = inside[at] * dated
        narrowness = 1 - math.log(np.count_nonzero(share) + 1) / math.log(self._table.count + 1)
        return bonus[at] * dated + _NARROW_PERIOD * narrowness * share, share > 0

    def _word_forms(self) -> Floats:
        """Score other forms of the query's words. The stemmer does not join "photo" and "photography"."""
        scores, table = np.zeros(len(self._table.ids)), self._table
        lines = {each.text: each.lines for each in self.terms}
        for word in [each for each in sorted(self.asked) if each.isascii() and each.isalpha() and len(each) > 3][:12]:
            starts = (word[:size] for size in range(4, len(word)))
            for other in {*table.index.terms_starting(word[:5], 8), *starts} - self.asked.keys():
                if (term := self._term(other)).lines:
                    scores[term.places] += rarity(term.lines + lines.get(word, 0), table.count)
        return scores

    def candidates(self, allowed: Bools, count: int) -> Places:
        own, around = _WORD_FORM * self._form_scores, self._around
        for term in self.terms:
            own[term.places] += term.weight
        rough = (_scaled(np.correlate(own, _CONTEXT, "same") * allowed) + around) * allowed if len(own) > 8 else own
        rough += 1e-9 * self._table.days * (rough > 0) / 1e3  # of lines that are alike, the newest
        best = np.argpartition(-rough, min(count, len(rough) - 1))[:count]
        return np.sort(best[rough[best] > 0])

    def _counts(self, places: Places) -> Floats:
        """Return the term counts by term, by candidate, and by the lines around the candidate."""
        wanted, windows = np.unique(with_context(places), return_inverse=True)
        slots = np.full(len(self._table.ids), len(wanted))
        slots[wanted] = np.arange(len(wanted))
        counts = np.zeros((len(self.terms), len(wanted) + 1), np.float32)
        for row, term in zip(counts, self.terms, strict=True):
            row += np.bincount(slots[term.places], minlength=len(row))
        return counts[:, windows.reshape(len(places), -1)]

    def signals(self, places: Places, rare_words: set[str]) -> WordSignals:
        """`rare_words` are the query's terms that are rare in the language, and not only in the notes."""
        table, weights = self._table, np.array([each.weight for each in self.terms])
        stored = table.index.texts(table.ids[places].tolist())
        texts = [stored.get(each, "") for each in table.ids[places].tolist()]
        counts, word_forms = self._counts(places), self._form_scores[places]
        lengths = table.lengths[with_context(places)]
        usual = _usual(table.lengths)
        usual_context = _usual(np.correlate(table.lengths, _CONTEXT, "same") * (table.ids > 0))
        words = weights @ _saturated(counts @ _CONTEXT, lengths @ _CONTEXT / usual_context, 0.9)
        before = weights @ _saturated(counts[:, :, CONTEXT_LINES - 1], lengths[:, CONTEXT_LINES - 1] / usual, 0.75)
        own = weights @ _saturated(counts[:, :, CONTEXT_LINES], lengths[:, CONTEXT_LINES] / usual, 0.75)
        best = words.max() or _WORD_FORM * word_forms.max() or 1

        def marked(mark: LineFlag, back: int = 0) -> Bools:
            return np.asarray(table.marks[places - back] & mark > 0)

        headwords = np.array(list(map(self._names_headword, texts)))
        scores = (words + _WORD_FORM * word_forms) / best + self._around[places] + _HEADWORD * headwords
        like_the_best = self._similarity_to_best([texts[at] for at in np.argsort(-scores)[:5]], places)
        before, own = before / (own.max() or 1), _scaled(own)
        answers = marked(LineFlag.ASKS, 1) * before
        tells_when = marked(LineFlag.TELLS_TIME) * float(bool(ASKS_WHEN.search(self.query)))
        scores += _LIKE_THE_BEST * like_the_best + _ANSWERS * answers + _ONLY_ASKS * marked(LineFlag.ENDS_ASKING)
        scores += _TELLS_TIME * marked(LineFlag.TELLS_TIME) + _TELLS_WHEN * tells_when
        scores += _HEADING * marked(LineFlag.HEADING) + _LONG * np.minimum(lengths[:, CONTEXT_LINES] / usual, 4)
        # A line that is found only by its neighbour comes after that neighbour, unless it answers it.
        has_own, beside = (own > 0) | (word_forms > 0), np.full(len(table.ids), np.inf)
        for step in (-1, 1):
            leads = has_own & ~(marked(LineFlag.ASKS | LineFlag.HEADING) & (step == 1))
            beside[places[leads] + step] = np.minimum(beside[places[leads] + step], scores[leads] - 0.01)
        with_key_term = counts[[each.text in self.key_terms for each in self.terms]].sum(axis=0) > 0
        coverage, confidence = self._coverage(has_term := counts[:, :, CONTEXT_LINES] > 0, texts, rare_words)
        return WordSignals(
            places=places,
            texts=texts,
            score=np.where(has_own, scores, np.minimum(scores, beside[places])),
            date=self._date_bonus[places],
            headword=headwords,
            tells_when=tells_when,
            answers=answers,
            like_the_best=like_the_best,
            bm25_before=before,
            bm25=own,
            has_term=has_term,
            has_word_form=word_forms > 0,
            has_key_term=with_key_term[:, CONTEXT_LINES],
            belongs_to_a_match=self._belongs_to_a_match(places, with_key_term),
            is_in_period=self._in_period[places],
            coverage=coverage,
            confidence=confidence,
        )

    def _belongs_to_a_match(self, places: Places, with_key_term: Bools) -> Bools:
        marks = self._table.marks[with_context(places)]
        continues, above = marks & LineFlag.CONTINUES > 0, CONTEXT_LINES - 1
        belongs = with_key_term[:, above] & (marks[:, above] & (LineFlag.ASKS | LineFlag.SPOKEN) > 0)
        for at in range(2 * CONTEXT_LINES + 1):
            first, last = sorted((at, CONTEXT_LINES))
            is_heading_above = (marks[:, at] & LineFlag.HEADING > 0) & (at < CONTEXT_LINES)
            is_nearest = ~(marks[:, first + 1 : last + 1] & LineFlag.HEADING).any(axis=1)
            belongs |= with_key_term[:, at] & (
                is_heading_above & is_nearest | continues[:, first + 1 : last + 1].all(1)
            )
        return np.asarray(belongs)

    def _names_headword(self, line: str) -> float:
        head = _headword_terms(headword_of(line))
        return len(head & self.asked.keys()) / len(head) if head else 0

    def _similarity_to_best(self, best: list[str], places: Places) -> Floats:
        shares: Counter[str] = Counter()
        for rank, line in enumerate(best):
            for text in filter(is_distinctive, sorted(set(terms(line[:300])) - self.asked.keys())):
                shares[text] += 60 // (rank + 2)
        others = [(self._term(text), share) for text, share in shares.most_common(60)]
        rare = [(share * x.weight, x) for x, share in others if 1 < x.lines < min(self._table.count / 20, 2_000)]
        scores = np.zeros(len(self._table.ids))
        for weight, term in sorted(rare, key=lambda each: -each[0])[:20]:
            scores[term.places] += weight
        found = scores[places]
        return np.minimum(found / (np.sort(found)[-6:][0] or found.max() or 1), 1)


@lru_cache(maxsize=4096)
def _headword_terms(text: str) -> frozenset[str]:
    return frozenset(terms(text))


def _spans(period: Period, first_day: int) -> list[tuple[int, int]]:
    """Return the period and, if it has no year, the same days of the years before it."""
    start, end = period.first.toordinal(), period.last.toordinal()
    years = range(min(100, period.last.year - date.fromordinal(first_day).year + 1) if period.any_year else 1)
    month = period.first.replace(day=1)
    shifts = [(month - month.replace(year=month.year - back)).days for back in years]
    return [(start - shift, end - shift) for shift in shifts]


def _saturated(counts: NDArray[np.number], relative_lengths: Floats, by_length: float) -> Floats:
    return np.asarray(counts * 2.2 / (counts + 1.2 * (1 - by_length + by_length * relative_lengths)))


def _scaled(scores: Floats) -> Floats:
    return np.asarray(scores / (scores.max() or 1))


def _usual(lengths: NDArray[np.number]) -> float:
    return float(lengths.sum() / max(np.count_nonzero(lengths), 1)) or 1
