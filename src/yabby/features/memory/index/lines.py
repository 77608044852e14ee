"""Splits a note's text into the lines that are indexed, each with its day and its flags.

A long note is cut into blocks at lines that depend on their content alone. An edit then changes one block or two, and
only those are parsed and indexed again.
"""

import re
import zlib
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from datetime import date
from enum import IntFlag
from functools import partial
from itertools import pairwise
from typing import NamedTuple

from yabby.core.changes import digest
from yabby.core.language.dates import date_in
from yabby.core.language.memory_cues import MENTIONS_CHANGE, MENTIONS_TIME
from yabby.features.memory.subject_page import PageEntry, PageSection, SubjectPage

LONGEST_PIECE = 1_000
ENTRY_START = ": "

_USUAL_BLOCK, _LONGEST_WHOLE_NOTE = 128, 500  # in lines
_HEADING = re.compile(r"\s*#{1,6}(\s|$)")
_HEADWORD = re.compile(r"[-*+ ]{0,20}([^:：]{1,30})[:：]")
_PIECE = re.compile(rf".{{1,{LONGEST_PIECE}}}$|.{{{LONGEST_PIECE // 2},{LONGEST_PIECE}}}[\s。]|.{{{LONGEST_PIECE}}}")


class LineFlag(IntFlag):
    HEADING = 1
    ASKS = 2
    ENDS_ASKING = 4
    TELLS_TIME = 8
    SPOKEN = 16
    OWNERS = 32
    """A line of a conversation that is labelled as the owner's. A note's line has its file's label."""
    TELLS_CHANGE = 64
    CONTINUES = 128
    """A line that belongs to the one above: it is indented, or goes on with its paragraph, or follows its colon."""
    CITES = 256
    """An entry of a subject's page. Its text is the subject's names, the topic, `ENTRY_START`, and the entry."""
    REPLACED = 512
    IN_DIALOGUE = 1024
    """A line of a conversation, or of a note in which its headword recurs, as a speaker's name does."""
    LABELS_ENTRIES = 2048
    """A heading of a subject's page that has entries under it. They have its words, so it is no hit itself."""


class SourceLine(NamedTuple):
    text: str
    number: int
    day: int
    """The day that the line is about, as an ordinal, or 0 if that is not known."""
    marks: int


class LineBlock(NamedTuple):
    key: int
    """A hash of all that its lines depend on, except for their numbers. It is 0 if they must always be parsed."""
    first_number: int
    lines: Callable[[], Sequence[SourceLine]]


def note_blocks(text: str, named_day: date | None) -> Iterator[LineBlock]:
    """Yield the blocks of a note. Without a day in the note's name, a line's is that in it or in its heading."""
    lines, day = text.split("\n"), named_day
    candidates = enumerate(lines) if len(lines) > _LONGEST_WHOLE_NOTE else ()
    starts = [at for at, line in candidates if at and zlib.crc32(line.encode()) % _USUAL_BLOCK == 1]
    for start, end in pairwise([0, *starts, len(lines)]):
        block, above = lines[start:end], lines[start - 1] if start else ""
        key = int(digest((joined := "\n".join([str(day), above, *block])).encode())[:15], 16)
        yield LineBlock(key, start + 1, partial(_note_lines, block, start + 1, above, named_day, day))
        if not named_day and "#" in joined:
            day = next((date_in(each) for each in reversed(block) if _HEADING.match(each)), day)


def _note_lines(
    block: Sequence[str], first_number: int, above_first: str, named_day: date | None, heading_day: date | None
) -> list[SourceLine]:
    headwords, found = Counter(filter(None, map(headword_of, block))), list[SourceLine]()
    for number, (above, line) in enumerate(pairwise([above_first, *block]), first_number):
        if is_heading := bool(_HEADING.match(line)):
            heading_day = date_in(line)
        if re.search(r"[^\W\d_]" if is_heading else r"[^\W_]", line):
            day = named_day or date_in(line) or heading_day
            marks = LineFlag.HEADING if is_heading else LineFlag.CONTINUES if _continues(above, line) else 0
            in_dialogue = LineFlag.IN_DIALOGUE if headwords[headword_of(line)] > 1 else 0
            found += pieces(line.strip(), number, day.toordinal() if day else 0, marks | in_dialogue)
    return found


def page_lines(text: str) -> list[SourceLine]:
    """Return the lines of a subject's page. An entry is indexed with the subject's names and its topic."""
    subject, topic, found = ", ".join(SubjectPage(text).names), "", list[SourceLine]()
    for number, (above, line) in enumerate(pairwise(["", *text.split("\n")]), 1):
        if entry := PageEntry.parse(line):
            marks = LineFlag.CITES | (LineFlag.REPLACED if entry.is_replaced else 0)
            found += pieces(f"{subject}; {topic}{ENTRY_START}{entry.text}", number, entry.day.toordinal(), marks)
        else:
            topic = PageSection(line).topic or topic
            found += _note_lines([line], number, above, None, None)
    has_entries = any(each.marks & LineFlag.CITES for each in found)
    for at, (heading, below) in enumerate(pairwise(found)):
        if heading.marks & LineFlag.HEADING and (below.marks & LineFlag.CITES or (has_entries and not at)):
            found[at] = heading._replace(marks=heading.marks | LineFlag.LABELS_ENTRIES)
    return found


def headword_of(line: str) -> str:
    """Return what stands before the colon in a line such as "Plumber: …" or "Anna: …"."""
    return found[1] if (found := _HEADWORD.match(line)) else ""


def _continues(above: str, line: str) -> bool:
    is_item = re.match(r"[-*+] |\d+[.)] ", line)
    return above.rstrip().endswith((":", "：")) or bool(above.strip() and not is_item)


def pieces(text: str, number: int, day: int, marks: int) -> Iterator[SourceLine]:
    """Yield a line with the flags that its wording gives it. A very long one is cut into several."""
    for piece in [text] if len(text) <= LONGEST_PIECE else map(str.strip, _PIECE.findall(text)):
        signs = {
            LineFlag.ASKS: "?" in piece or "？" in piece,
            LineFlag.ENDS_ASKING: piece.endswith(("?", "？")),
            LineFlag.TELLS_TIME: bool(MENTIONS_TIME.search(piece)),
            LineFlag.TELLS_CHANGE: bool(MENTIONS_CHANGE.search(piece)),
        }
        yield SourceLine(piece, number, day, int(marks) + sum(int(mark) for mark, holds in signs.items() if holds))
