"""Reads the lines of the daily notes, with their labels, for the subjects' pages to cite."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from itertools import islice

from yabby.core.changes import digest
from yabby.core.language.terms import mentions
from yabby.core.text_file import EncodingError
from yabby.features.memory.index.lines import LineFlag
from yabby.features.memory.index.sources import Sources, day_in_name
from yabby.features.memory.subject_page import PageEntry, excerpt, is_page
from yabby.workspace import is_note
from yabby.workspace.approved import Approved


@dataclass(frozen=True)
class DatedNote:
    name: str
    day: date
    owners: Sequence[PageEntry]
    untrusted: Sequence[PageEntry]

    @property
    def version(self) -> str:
        """A short text that changes when the owner's lines do."""
        return digest("\n".join([self.name, *(each.text for each in self.owners)]).encode())[:20]


def dated_notes(sources: Sources, approved: Approved) -> Iterator[DatedNote]:
    """Yield the notes that have a date in their name."""
    for name in sources.stamps():
        if is_note(name) and not is_page(name) and (day := day_in_name(name)):
            with suppress(OSError, EncodingError):  # a search names such a file
                content, trusted = sources.note(name), approved.note_lines(sources.workspace / name) or ()
                lines = [each.text for each in content.lines() if not each.marks & LineFlag.HEADING]
                owners, untrusted = list[PageEntry](), list[PageEntry]()
                for line in dict.fromkeys(lines):
                    (owners if line in trusted else untrusted).append(PageEntry(excerpt(line), day, name))
                yield DatedNote(name, day, owners, untrusted)


def newest_that_mention(names: Sequence[str], entries: Sequence[PageEntry], count: int) -> list[PageEntry]:
    """Return the last of the `entries`, which are in the order of their days, that have one of the names."""
    has_a_name = mentions(names)
    return list(islice((each for each in reversed(entries) if has_a_name(each.folded)), count))
