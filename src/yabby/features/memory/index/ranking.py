"""`Ranking`: scores the indexed lines against a query.

The lexical score is BM25 over single lines, each counted with its neighbours, plus the signals below. A rough pass over
all lines picks a few hundred, and only those are scored in full.
"""

import math
import re
from collections import Counter
from datetime import date
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from yabby.core.language.dates import Period, periods
from yabby.core.language.memory_cues import ASKS_ABOUT_THE_PAST, ASKS_WHEN, FIRST_PERSON, GENERAL_REQUEST, QUESTION
from yabby.core.language.terms import has_content, is_cjk, is_distinctive, terms
from yabby.core.memory import MemoryHit, SearchWeights
from yabby.core.values import Label
from yabby.features.memory.index.line_table import CONTEXT_LINES, LineTable
from yabby.features.memory.index.sources import LineFlag, is_conversation
from yabby.features.memory.index.vectors import Floats, VectorIndex

Places = NDArray[np.intp]

MAX_TERMS = 120
CANDIDATES = 400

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

_HEADWORD_OF = re.compile(r"[-*+ ]*([^:：]{1,30})[:：]")


class _Term(NamedTuple):
    text: str
    places: Places
    """The row of each occurrence of the term."""
    lines: int
    weight: float


class Ranking:
    def __init__(self, table: LineTable, query: str, today: date) -> None:
        self._table, self._query = table, query
        self._periods, rest = periods(query, today)
        asked = list(dict.fromkeys(terms(rest)))
        if len(asked) > MAX_TERMS:
            asked = [each for each in asked if is_distinctive(each)][:MAX_TERMS]
        self._asked, self._is_personal = set(asked), bool(FIRST_PERSON.search(query))
        found = [term for term in map(self._term, asked) if term.lines]
        # In a large index the commonest terms cost most of the time, and tell least.
        self._terms = [each for each in found if each.lines < max(5_000, table.count / 8)] or found[:3]

    def _term(self, text: str) -> _Term:
        places = self._table.places_of(text)
        lines = int(np.count_nonzero(np.diff(places))) + bool(len(places))
        return _Term(text, places, lines, _rarity(lines, self._table.count))

    def hits(
        self, limit: int, weights: SearchWeights, vector_index: VectorIndex | None, vector: bytes | None, spoken: bool
    ) -> list[MemoryHit]:
        table = self._table
        direction = vector_index.direction(vector) if vector_index and vector else None
        allowed = (table.ids > 0) & (spoken | (table.marks & LineFlag.SPOKEN == 0))
        by_date, in_period = self._by_date()
        around = _SAME_FILE * _scaled(self._by_source())[table.source_at] + by_date
        word_forms = self._word_forms()
        places = self._candidates(around, word_forms, allowed, max(CANDIDATES, 2 * limit))
        if vector_index and direction is not None:
            places = np.union1d(places, table.places(vector_index.nearest(direction)))
        if not len(places := places[allowed[places]]):
            return []

        texts = table.index.texts(table.ids[places].tolist())
        lines = [texts.get(each, "") for each in table.ids[places].tolist()]
        counts = self._counts(places)
        lexical, has_words = self._lexical(places, counts, lines, around[places], word_forms[places])
        cosines = z_scores = np.full(len(places), np.nan)
        if vector_index and direction is not None:
            cosines, z_scores = vector_index.likeness(direction, table.ids[places])
        semantic = np.nan_to_num(z_scores) / 4
        by_words = weights.lexical if direction is not None else weights.lexical or 1  # no vector, so only words count
        scores = by_words * lexical + weights.semantic * semantic
        is_found = ((has_words | in_period[places]) & (by_words > 0)) | (cosines > 0.3)
        best_then_newest = np.lexsort((places, -table.written[places], -scores))
        order = [at for at in best_then_newest.tolist() if is_found[at] and lines[at]]

        has = [
            {term.text for term, count in zip(self._terms, counts[:, at, CONTEXT_LINES], strict=True) if count}
            for at in order[: max(limit, 20)]
        ]
        ranked = self._newer_first(list(zip(order, has, strict=False)), places)
        hits = []
        for (at, shared), score in zip(ranked, scores[order], strict=False):
            place = places[at]
            name, number, day = table.names[table.source_at[place]], int(table.numbers[place]), int(table.days[place])
            hits.append(
                MemoryHit(
                    path=name.rpartition("\n")[0] if is_conversation(name) else name,
                    line=number,
                    text=lines[at],
                    score=float(score),
                    lexical=float(lexical[at]),
                    semantic=float(semantic[at]),
                    day=date.fromordinal(day) if day else None,
                    is_relevant=not table.marks[place] & LineFlag.HEADING
                    and self._is_relevant(shared, word_forms[place] > 0, cosines[at], in_period[place]),
                    label=Label.OWNER if table.marks[place] & LineFlag.OWNERS else Label.UNTRUSTED,
                    digest=table.sources[name].digest,
                )
            )
        return hits[:limit]

    def _by_source(self) -> Floats:
        table = self._table
        scores, usual = np.zeros(len(table.source_lengths)), _usual(table.source_lengths)
        for term in self._terms:
            counts = np.bincount(table.source_at[term.places], minlength=len(scores))
            rarity = _rarity(int(np.count_nonzero(counts)), len(scores))
            scores += rarity * _saturated(counts, table.source_lengths / usual, 0.75)
        return scores

    def _by_date(self) -> tuple[Floats, NDArray[np.bool_]]:
        days, dated = self._table.days, self._table.days > 0
        if not self._periods or not dated.any():
            return np.zeros(len(days)), np.zeros(len(days), bool)
        every = np.arange(first := int(days[dated].min()), days.max() + 1)
        bonus, inside = np.zeros(len(every)), np.zeros(len(every))
        for period in self._periods[:8]:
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
        lines = {each.text: each.lines for each in self._terms}
        for word in [each for each in sorted(self._asked) if each.isascii() and each.isalpha() and len(each) > 3][:12]:
            starts = (word[:size] for size in range(4, len(word)))
            for other in {*table.index.terms_starting(word[:5] if len(word) > 5 else word, 8), *starts} - self._asked:
                if (term := self._term(other)).lines:
                    scores[term.places] += _rarity(term.lines + lines.get(word, 0), table.count)
        return scores

    def _candidates(self, around: Floats, word_forms: Floats, allowed: NDArray[np.bool_], count: int) -> Places:
        own = _WORD_FORM * word_forms
        for term in self._terms:
            own[term.places] += term.weight
        rough = (_scaled(np.correlate(own, _CONTEXT, "same") * allowed) + around) * allowed if len(own) > 8 else own
        rough += 1e-9 * self._table.days * (rough > 0) / 1e3  # of lines that are alike, the newest
        best = np.argpartition(-rough, min(count, len(rough) - 1))[:count]
        return np.sort(best[rough[best] > 0])

    def _counts(self, places: Places) -> Floats:
        """Return the term counts by term, by candidate, and by the lines around the candidate."""
        wanted, windows = np.unique(places[:, None] + np.arange(-CONTEXT_LINES, CONTEXT_LINES + 1), return_inverse=True)
        slots = np.full(len(self._table.ids), len(wanted))
        slots[wanted] = np.arange(len(wanted))
        counts = np.zeros((len(self._terms), len(wanted) + 1), np.float32)
        for row, term in zip(counts, self._terms, strict=True):
            row += np.bincount(slots[term.places], minlength=len(row))
        return counts[:, windows.reshape(len(places), -1)]

    def _lexical(
        self, places: Places, counts: Floats, lines: list[str], around: Floats, word_forms: Floats
    ) -> tuple[Floats, NDArray[np.bool_]]:
        """Return the lexical scores, and which lines have a word of the query in them or near them."""
        table, weights = self._table, np.array([each.weight for each in self._terms])
        lengths = table.lengths[places[:, None] + np.arange(-CONTEXT_LINES, CONTEXT_LINES + 1)]
        usual = _usual(table.lengths)
        usual_context = _usual(np.correlate(table.lengths, _CONTEXT, "same") * (table.ids > 0))
        words = weights @ _saturated(counts @ _CONTEXT, lengths @ _CONTEXT / usual_context, 0.9)
        before = weights @ _saturated(counts[:, :, CONTEXT_LINES - 1], lengths[:, CONTEXT_LINES - 1] / usual, 0.75)
        own = weights @ _saturated(counts[:, :, CONTEXT_LINES], lengths[:, CONTEXT_LINES] / usual, 0.75)
        best = words.max() or _WORD_FORM * word_forms.max() or 1

        def marked(mark: LineFlag, back: int = 0) -> NDArray[np.bool_]:
            return np.asarray(table.marks[places - back] & mark > 0)

        headwords = np.array(list(map(self._names_headword, lines)))
        scores = (words + _WORD_FORM * word_forms) / best + around + _HEADWORD * headwords
        scores += _LIKE_THE_BEST * self._similarity_to_best([lines[at] for at in np.argsort(-scores)[:5]], places)
        answers = _ANSWERS * marked(LineFlag.ASKS, 1) * before / (own.max() or 1)
        scores += answers + _ONLY_ASKS * marked(LineFlag.ENDS_ASKING)
        scores += (_TELLS_TIME + (_TELLS_WHEN if ASKS_WHEN.search(self._query) else 0)) * marked(LineFlag.TELLS_TIME)
        scores += _HEADING * marked(LineFlag.HEADING) + _LONG * np.minimum(lengths[:, CONTEXT_LINES] / usual, 4)
        # A line that is found only by its neighbour comes after that neighbour, unless it answers it.
        has_own, beside = (own > 0) | (word_forms > 0), np.full(len(table.ids), np.inf)
        for step in (-1, 1):
            leads = has_own & ~(marked(LineFlag.ASKS | LineFlag.HEADING) & (step == 1))
            beside[places[leads] + step] = np.minimum(beside[places[leads] + step], scores[leads] - 0.01)
        return np.where(has_own, scores, np.minimum(scores, beside[places])), (words > 0) | (word_forms > 0)

    def _names_headword(self, line: str) -> float:
        head = _headword_terms(found[1]) if (found := _HEADWORD_OF.match(line)) else frozenset()
        return len(head & self._asked) / len(head) if head else 0

    def _similarity_to_best(self, best: list[str], places: Places) -> Floats:
        shares: Counter[str] = Counter()
        for rank, line in enumerate(best):
            for text in filter(is_distinctive, sorted(set(terms(line[:300])) - self._asked)):
                shares[text] += 60 // (rank + 2)
        others = [(self._term(text), share) for text, share in shares.most_common(60)]
        rare = [(share * x.weight, x) for x, share in others if 1 < x.lines < min(self._table.count / 20, 2_000)]
        scores = np.zeros(len(self._table.ids))
        for weight, term in sorted(rare, key=lambda each: -each[0])[:20]:
            scores[term.places] += weight
        found = scores[places]
        return np.minimum(found / (np.sort(found)[-6:][0] or found.max() or 1), 1)

    def _newer_first(self, ranked: list[tuple[int, set[str]]], places: Places) -> list[tuple[int, set[str]]]:
        """Move a later line ahead of an earlier one with the same query words, since it probably replaces that one."""
        if self._periods or ASKS_WHEN.search(self._query) or ASKS_ABOUT_THE_PAST.search(self._query):
            return ranked
        table = self._table
        is_informative = is_distinctive if any(is_distinctive(each.text) for each in self._terms) else has_content
        most = max((sum(map(is_informative, shared)) for _, shared in ranked[:20]), default=0)

        def age(at: int) -> tuple[int, int]:
            return int(table.written[places[at]]), int(places[at])

        def rivals(at: int, shared: set[str], needed: set[str]) -> bool:
            marks = table.marks[places[at]]
            tells_change = marks & LineFlag.TELLS_CHANGE and not marks & LineFlag.ASKS
            is_update = tells_change and 3 * len(needed & shared) >= len(needed)
            return not marks & _NO_FACT and (needed <= shared or bool(is_update and self._is_personal))

        for rank in range(min(3, len(ranked))):
            at, shared = ranked[rank]
            if (needed := set(filter(is_informative, shared))) and len(needed) == most:
                needed |= set(filter(str.isdecimal, shared))  # room 8 does not replace room 7
                newer = [each for each in ranked[rank:20] if age(each[0]) > age(at) and rivals(*each, needed)]
                if newer:
                    ranked.remove(newest := max(newer, key=lambda each: age(each[0])))
                    ranked.insert(rank, newest)
        return ranked

    def _is_relevant(self, shared: set[str], has_word_form: bool, cosine: float, is_in_period: bool) -> bool:
        """Whether a line is worth showing unasked. Any query has a best line, so the rank cannot tell."""
        is_question = bool(QUESTION.search(self._query))
        distinctive = list(filter(is_distinctive, self._asked))
        matched = [each for each in self._terms if each.text in shared and is_distinctive(each.text)]
        if cosine > 0.5 or (is_in_period and (matched or (is_question and not distinctive))):
            return True
        if distinctive and len(matched) >= 0.6 * len(distinctive):
            return True
        # About two in five pairs of characters are words.
        size, few = sum(0.4 if is_cjk(each) else 1 for each in distinctive), max(3, self._table.count / 50)
        if self._is_personal and is_question and size <= 1:  # "Where do I work?", "我住哪？"
            found = [each for each in self._terms if each.text in shared]
            return has_word_form or any(has_content(each.text) and each.lines <= few for each in found)
        rare = [each for each in matched if each.lines <= few]
        words = len(matched) - sum(x.text[1] == y.text[0] for x in matched for y in matched if is_cjk(x.text)) / 2
        if not rare or cosine < 0.1:
            return False
        if words >= min(3, max(1.5, size / 4)):
            return True
        if GENERAL_REQUEST.search(self._query) and not self._is_personal:
            return False
        return size <= (2 if min(each.lines for each in rare) > 3 else 12 if self._is_personal else 6)


_NO_FACT = LineFlag.HEADING | LineFlag.ENDS_ASKING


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


def _rarity(having: int, among: int) -> float:
    return math.log(1 + (max(among - having, 0) + 0.5) / (having + 0.5))


def _saturated(counts: NDArray[np.number], relative_lengths: Floats, by_length: float) -> Floats:
    return np.asarray(counts * 2.2 / (counts + 1.2 * (1 - by_length + by_length * relative_lengths)))


def _scaled(scores: Floats) -> Floats:
    return np.asarray(scores / (scores.max() or 1))


def _usual(lengths: NDArray[np.number]) -> float:
    return float(lengths.sum() / max(np.count_nonzero(lengths), 1)) or 1
