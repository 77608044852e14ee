"""Leads from a hit on a subject's page to the note's line that it cites.

A page helps to find a line, by the subject's names and the topic. The hit is then the note's own line, with its own
label, so a page that is out of date or has been tampered with cannot put words into a result.
"""

from collections.abc import Iterator, Sequence
from datetime import date
from typing import NamedTuple

import numpy as np

from yabby.features.memory.index.line_table import LineTable
from yabby.features.memory.index.lines import ENTRY_START, LineFlag
from yabby.features.memory.subject_page import entry_text


class FoundLine(NamedTuple):
    place: int
    text: str
    replaced_on: date | None = None
    is_successor: bool = False
    """Whether it was found only because it has replaced another line."""
    history: Sequence[int] = ()
    """The rows of the entries that say which line has replaced which."""


class Citations:
    def __init__(self, table: LineTable) -> None:
        self._table = table
        self._by_day: dict[int, dict[str, FoundLine]] = {}

    def cited(self, place: int) -> FoundLine | None:
        """Return the line that the entry in this row cites, unless its note no longer has it."""
        table, line = self._table, self._source_of(place)
        if not (line and table.marks[place] & LineFlag.REPLACED):
            return line
        newer = next((each for each in self._newer_entries(place) if table.days[each] > table.days[place]), None)
        if newer is None:
            return line
        return line._replace(replaced_on=date.fromordinal(int(table.days[newer])), history=(place, newer))

    def current(self, place: int) -> FoundLine | None:
        """Return the line that now holds in place of the entry in this row, if that has been replaced."""
        marks = self._table.marks
        for newer in self._newer_entries(place) if marks[place] & LineFlag.REPLACED else ():
            if not marks[newer] & LineFlag.REPLACED and (line := self._source_of(newer)):
                return line._replace(is_successor=True, history=(place, newer))
        return None

    def _source_of(self, place: int) -> FoundLine | None:
        table = self._table
        entry = table.index.texts([int(table.ids[place])]).get(int(table.ids[place]), "")
        return self._lines_of(int(table.days[place])).get(entry.partition(ENTRY_START)[2])

    def _newer_entries(self, place: int) -> Iterator[int]:
        """Yield the entries above this one under its topic, which are the newer ones."""
        while self._table.marks[place := place - 1] & LineFlag.CITES:
            yield place

    def _lines_of(self, day: int) -> dict[str, FoundLine]:
        if day not in self._by_day:
            table = self._table
            places = np.flatnonzero((table.days == day) & (table.marks & (LineFlag.CITES | LineFlag.SPOKEN) == 0))
            texts = table.index.texts(ids := table.ids[places].tolist())
            lines = (FoundLine(place, texts.get(line, "")) for place, line in zip(places.tolist(), ids, strict=True))
            self._by_day[day] = {entry_text(each.text): each for each in lines}
        return self._by_day[day]
