"""`Ranking`: finds the indexed lines for a query, and puts them in order."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import date

import numpy as np

from yabby.core.memory import Embedding, MemoryHit, SearchWeights
from yabby.core.values import Label
from yabby.features.memory.index.citations import Citations, FoundLine
from yabby.features.memory.index.line_table import LineTable
from yabby.features.memory.index.lines import LineFlag
from yabby.features.memory.index.newer_first import NewerFirst
from yabby.features.memory.index.relevance import Relevance
from yabby.features.memory.index.scores import SHORTLIST, HybridScorer, LineScores
from yabby.features.memory.index.sources import is_conversation
from yabby.features.memory.index.vectors import VectorIndex
from yabby.features.memory.index.word_match import WordMatch, WordSignals
from yabby.shared.meaning import QueryMeaning

CANDIDATES = 400


class Ranking:
    def __init__(
        self, table: LineTable, query: str, today: date, vectors: VectorIndex | None, embedding: Embedding | None
    ) -> None:
        """Only words count unless there are both the lines' `vectors` and the query's `embedding`."""
        self._table, self._match, self._vectors = table, WordMatch(table, query, today), vectors
        self._citations = Citations(table)
        self._meaning = QueryMeaning(query, embedding, self._match.rarity_of) if embedding else None
        self._direction = vectors.direction(self._meaning.vector) if vectors and self._meaning else None

    def hits(self, limit: int, weights: SearchWeights, spoken: bool) -> list[MemoryHit]:
        table = self._table
        allowed = (table.ids > 0) & (spoken | (table.marks & LineFlag.SPOKEN == 0))
        places = self._match.candidates(allowed, max(CANDIDATES, 2 * limit))
        if self._vectors and self._direction is not None:
            places = np.union1d(places, table.places(self._vectors.nearest(self._direction)))
        if not len(places := places[allowed[places]]):
            return []
        words = self._match.signals(places, self._meaning.rare_words() if self._meaning else set())
        parts = self._scores(words, weights, max(SHORTLIST, limit))
        by_words = weights.lexical or (1 if self._direction is None else 0)  # with no vector, only words can count
        scores = by_words * parts.lexical + weights.semantic * parts.semantic
        relevance = Relevance(table, self._match, words, parts.likeness)
        is_related = relevance.related(scores, by_words > 0)
        best_then_newest = np.lexsort((places, -table.written[places], -scores)).tolist()
        order = [at for at in best_then_newest if is_related[at] and words.texts[at]]
        ranked = NewerFirst(table, self._match, words, scores, parts.likeness).reordered(order)

        hits: dict[int, MemoryHit] = {}
        for at, score in zip(ranked, scores[order].tolist(), strict=True):  # a moved line takes the score of its rank
            for line in self._lines_for(FoundLine(int(places[at]), words.texts[at])):
                known = hits.get(line.place)  # a line can be found both by itself and through pages
                if known and line.replaced_on and not known.replaced_on:
                    history = self._hit(line, score, parts, at, False).history
                    hits[line.place] = replace(known, replaced_on=line.replaced_on, history=[*known.history, *history])
                elif known and known.is_successor and not line.is_successor:
                    hits[line.place] = replace(known, is_successor=False)
                elif not known and len(hits) < limit:
                    hits[line.place] = self._hit(line, score, parts, at, relevance.is_worth_recalling(at))
        return list(hits.values())

    def _scores(self, words: WordSignals, weights: SearchWeights, count: int) -> LineScores:
        if not (self._vectors and self._meaning and self._direction is not None):
            return LineScores.by_words_alone(words)
        by_vector = self._vectors.likeness(self._direction, self._table.ids[words.places])
        confidence = words.confidence if weights.lexical else 0
        return HybridScorer(self._table, words, confidence, self._meaning, *by_vector).scores(count)

    def _lines_for(self, line: FoundLine) -> Iterator[FoundLine]:
        """Yield the line or, for an entry of a subject's page, the line that it cites, after the one that holds now."""
        table = self._table
        if table.marks[line.place] & LineFlag.CITES:
            current = None if self._match.is_about_the_past else self._citations.current(line.place)
            yield from filter(None, (current, self._citations.cited(line.place)))
        elif not table.marks[line.place] & LineFlag.LABELS_ENTRIES:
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
            is_successor=line.is_successor,
            history=[self._hit(FoundLine(each, ""), score, parts, at, False) for each in line.history],
        )
