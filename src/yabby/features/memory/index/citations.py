"""Leads from a hit on a subject's page to the note's line that it cites.

A page helps to find a line, by the subject's names and the topic. The hit is then the note's own line, with its own
label, so a page that is out of date or has been tampered with cannot put words into a result.
"""

from collections.abc import Iterator
from datetime import date
from typing import NamedTuple

import numpy as np

from yabby.features.memory.index.line_table import LineTable
from yabby.features.memory.index.lines import CITATION_START, LineFlag
from yabby.features.memory.subject_page import excerpt


class FoundLine(NamedTuple):
    place: int
    text: str
    replaced_on: date | None = None


class Citations:
    def __init__(self, table: LineTable) -> None:
        self._table = table
        self._by_day: dict[int, dict[str, FoundLine]] = {}

    def cited(self, place: int) -> FoundLine | None:
        """Return the line that the entry in this row cites, unless its note no longer has it."""
        table = self._table
        entry = table.index.texts([int(table.ids[place])]).get(int(table.ids[place]), "")
        line = self._lines_of(int(table.days[place])).get(entry.partition(CITATION_START)[2])
        if line and table.marks[place] & LineFlag.REPLACED:
            newer = next((x for x in self._earlier_rows(place) if table.days[x] > table.days[place]), None)
            return line._replace(replaced_on=date.fromordinal(int(table.days[newer]))) if newer else line
        return line

    def current(self, place: int) -> FoundLine | None:
        """Return the line that now holds in place of the entry in this row, if that has been replaced."""
        if not self._table.marks[place] & LineFlag.REPLACED:
            return None
        standing = (x for x in self._earlier_rows(place) if not self._table.marks[x] & LineFlag.REPLACED)
        return next(filter(None, map(self.cited, standing)), None)

    def _earlier_rows(self, place: int) -> Iterator[int]:
        """Yield the entries above this one under its topic, which are the newer ones."""
        while self._table.marks[place := place - 1] & LineFlag.CITES:
            yield place

    def _lines_of(self, day: int) -> dict[str, FoundLine]:
        if day not in self._by_day:
            table = self._table
            places = np.flatnonzero((table.days == day) & (table.marks & (LineFlag.CITES | LineFlag.SPOKEN) == 0))
            texts = table.index.texts(ids := table.ids[places].tolist())
            lines = (FoundLine(place, texts.get(line, "")) for place, line in zip(places.tolist(), ids, strict=True))
            self._by_day[day] = {excerpt(each.text): each for each in lines}
        return self._by_day[day]
