"""`Ranking`: finds the indexed lines for a query, and puts them in order."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import date

import numpy as np

from yabby.core.language.memory_cues import ASKS_ABOUT_THE_PAST, ASKS_FOR_THE_LATEST, ASKS_WHEN, FIRST_PERSON
from yabby.core.memory import Embedding, MemoryHit, SearchWeights
from yabby.core.values import Label
from yabby.features.memory.index.citations import Citations, FoundLine
from yabby.features.memory.index.line_table import LineTable
from yabby.features.memory.index.lines import LineFlag
from yabby.features.memory.index.relevance import Relevance
from yabby.features.memory.index.scores import SHORTLIST, HybridScorer, LineScores
from yabby.features.memory.index.sources import is_conversation
from yabby.features.memory.index.vectors import VectorIndex
from yabby.features.memory.index.word_match import WordMatch, WordSignals
from yabby.features.memory.subject_page import is_page
from yabby.shared.meaning import Floats, QueryMeaning, vector_of

CANDIDATES = 400

_RIVALS = 20
"""The best lines, among which a newer one may take an older one's place."""
_NEARLY_AS_FITTING, _AS_FITTING = 0.7, 0.5
_NO_FACT = LineFlag.HEADING | LineFlag.ENDS_ASKING


class Ranking:
    def __init__(
        self, table: LineTable, query: str, today: date, vectors: VectorIndex | None, embedding: Embedding | None
    ) -> None:
        """Only words count unless there are both the lines' `vectors` and the query's `embedding`."""
        self._table, self._match, self._vectors = table, WordMatch(table, query, today), vectors
        self._citations = Citations(table)
        self._direction = vectors.direction(vector_of(embedding)) if vectors and embedding else None
        self._meaning = QueryMeaning(query, embedding, self._match.rarity_of) if embedding else None
        self._is_about_the_past = bool(self._match.periods or ASKS_ABOUT_THE_PAST.search(query))

    def hits(self, limit: int, weights: SearchWeights, spoken: bool) -> list[MemoryHit]:
        table = self._table
        allowed = (table.ids > 0) & (spoken | (table.marks & LineFlag.SPOKEN == 0))
        places = self._match.candidates(allowed, max(CANDIDATES, 2 * limit))
        if self._vectors and self._direction is not None:
            places = np.union1d(places, table.places(self._vectors.nearest(self._direction)))
        if not len(places := places[allowed[places]]):
            return []
        words = self._match.signals(places)
        parts = self._scores(words, weights, max(SHORTLIST, limit))
        by_words = weights.lexical or (1 if self._direction is None else 0)  # with no vector, only words can count
        scores = by_words * parts.lexical + weights.semantic * parts.semantic
        relevance = Relevance(table, self._match, words, parts.likeness)
        is_related = relevance.related(scores, by_words > 0)
        best_then_newest = np.lexsort((places, -table.written[places], -scores)).tolist()
        order = [at for at in best_then_newest if is_related[at] and words.texts[at]]
        ranked = [*self._newer_first(order[:_RIVALS], words, scores), *order[_RIVALS:]]

        hits: dict[int, MemoryHit] = {}
        for at, score in zip(ranked, scores[order].tolist(), strict=True):  # a moved line takes the score of its rank
            for line in self._lines_for(FoundLine(int(places[at]), words.texts[at])):
                if (known := hits.get(line.place)) and line.replaced_on:
                    hits[line.place] = replace(known, replaced_on=line.replaced_on)
                elif not known and len(hits) < limit:
                    hits[line.place] = self._hit(line, score, parts, at, relevance.is_worth_recalling(at))
        return list(hits.values())

    def _scores(self, words: WordSignals, weights: SearchWeights, count: int) -> LineScores:
        if not (self._vectors and self._meaning and self._direction is not None):
            return LineScores.by_words_alone(words)
        by_vector = self._vectors.likeness(self._direction, self._table.ids[words.places])
        confidence = self._match.confidence(words) if weights.lexical else 0
        return HybridScorer(self._table, words, confidence, self._meaning, *by_vector).scores(count)

    def _lines_for(self, line: FoundLine) -> Iterator[FoundLine]:
        """Yield the line or, for an entry of a subject's page, the line that it cites, after the one that holds now."""
        table = self._table
        if table.marks[line.place] & LineFlag.CITES:
            current = None if self._is_about_the_past else self._citations.current(line.place)
            yield from filter(None, (current, self._citations.cited(line.place)))
        elif not (table.marks[line.place] & LineFlag.HEADING and is_page(table.names[table.source_at[line.place]])):
            yield line

    def _hit(self, line: FoundLine, score: float, parts: LineScores, at: int, is_relevant: bool) -> MemoryHit:
        table, place = self._table, line.place
        name, day = table.names[table.source_at[place]], int(table.days[place])
        return MemoryHit(
            path=name.rpartition("\n")[0] if is_conversation(name) else name,
            line=int(table.numbers[place]),
            text=line.text,
            score=score,
            lexical=float(parts.lexical[at]),
            semantic=float(parts.semantic[at]),
            day=date.fromordinal(day) if day else None,
            is_relevant=is_relevant,
            label=Label.OWNER if table.marks[place] & LineFlag.OWNERS else Label.UNTRUSTED,
            digest=table.sources[name].digest,
            replaced_on=line.replaced_on,
        )

    def _newer_first(self, ranked: list[int], words: WordSignals, scores: Floats) -> list[int]:
        """Move a later line ahead of an earlier one on the same thing, since it probably replaces that one.

        Two lines are on the same thing if they have the same words of the query. If the query asks how things are now,
        it is enough that they fit it equally well.
        """
        table, match, has_meaning = self._table, self._match, self._direction is not None
        if self._is_about_the_past or ASKS_WHEN.search(match.query):
            return ranked
        is_personal, wants_latest = FIRST_PERSON.search(match.query), ASKS_FOR_THE_LATEST.search(match.query)
        is_confident = match.confidence(words) > 0.3
        shared = {at: match.shared_terms(words, at) for at in ranked}
        most = max((len(each & match.key_terms) for each in shared.values()), default=0)

        def age(at: int) -> tuple[int, int]:
            return int(table.written[words.places[at]]), int(words.places[at])

        def replaces(at: int, older: int) -> bool:
            marks, behind = table.marks[words.places[at]], scores[older] - scores[at]
            words_decide = not has_meaning or (is_confident and not marks & LineFlag.IN_DIALOGUE)
            if age(at) <= age(older) or marks & _NO_FACT or not (words_decide or behind < _NEARLY_AS_FITTING):
                return False
            numbers = set(filter(str.isdecimal, shared[older]))  # room 8 does not replace room 7
            if has_meaning and wants_latest and behind < _AS_FITTING and numbers <= shared[at] and older == ranked[0]:
                return True
            needed = (words_of_older := shared[older] & match.key_terms) | numbers
            tells_change = marks & LineFlag.TELLS_CHANGE and not marks & LineFlag.ASKS
            is_update = bool(tells_change and is_personal and 3 * len(needed & shared[at]) >= len(needed))
            return 0 < len(words_of_older) == most and (needed <= shared[at] or is_update)

        for rank in range(min(3, len(ranked))):
            if newer := [each for each in ranked[rank:] if replaces(each, ranked[rank])]:
                ranked.remove(newest := max(newer, key=age))
                ranked.insert(rank, newest)
        return ranked
