"""`NoteLines`: the lines of the daily notes that a subject's page can cite, by their label."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import date
from itertools import islice

from yabby.core.language.terms import mentions
from yabby.core.text_file import EncodingError
from yabby.features.memory.index.lines import LineFlag, SourceLine
from yabby.features.memory.index.sources import Sources, day_in_name
from yabby.features.memory.subject_page import LONGEST_ENTRY, PageEntry, entry_text, is_page
from yabby.workspace import is_note
from yabby.workspace.approved import Approved, lines_of
from yabby.workspace.disk import read_file


class NoteLines:
    def __init__(self, sources: Sources, approved: Approved) -> None:
        self.paths = sorted(filter(is_note, sources.stamps()))
        self.trusted: list[PageEntry] = []
        self.untrusted: list[PageEntry] = []
        """Both are in the order of their days."""
        self._unread: set[str] = set()
        for day, path in sorted((day, x) for x in self.paths if not is_page(x) and (day := day_in_name(x))):
            try:
                lines, as_written = sources.note(path).lines(), lines_of(read_file(sources.workspace / path, 100))
            except (OSError, EncodingError):  # a search names such a file
                self._unread.add(path.casefold())
            else:
                # A line that was cut, or has had a comment or a secret taken out, cannot be given its label.
                whole = [each for each in lines if each.text in as_written]
                self._add(whole, day, path, approved.note_lines(sources.workspace / path) or frozenset())
        self._sources = {each.source for each in (*self.trusted, *self.untrusted)}

    def _add(self, lines: Sequence[SourceLine], day: date, path: str, trusted: frozenset[str]) -> None:
        heading = ""
        for line in lines:
            entry = PageEntry(entry_text(line.text), day, path)
            if line.marks & LineFlag.HEADING:
                heading = line.text.lstrip("# ") if line.text in trusted else ""
            # A line is copied whole or not at all, so that forgetting a phrase finds it in the copy too.
            elif len(entry.text) <= LONGEST_ENTRY and "~~" not in entry.text:
                (self.trusted if line.text in trusted else self.untrusted).append(replace(entry, heading=heading))

    def lacks(self, entry: PageEntry) -> bool:
        """Whether the note that the entry cites is known not to have its line."""
        return entry.source not in self._sources and entry.note.casefold() not in self._unread


def newest_that_mention(names: Sequence[str], entries: Sequence[PageEntry], count: int) -> list[PageEntry]:
    """Return the last of the `entries` that have one of the names."""
    has_a_name = mentions(names)
    return list(islice((each for each in reversed(entries) if has_a_name(each.folded)), count))
