"""`LineTable`: holds every indexed line in reading order, as arrays, and keeps the index in step with its sources."""

from array import array
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from secrets import token_hex

import numpy as np
from numpy.typing import NDArray

from yabby.core.language.terms import terms
from yabby.core.notices import Notice
from yabby.core.text_file import EncodingError
from yabby.features.memory.index.database import CHUNK_BITS, IndexDatabase, StoredSource
from yabby.features.memory.index.lines import LineFlag, SourceLine
from yabby.features.memory.index.sources import SourceContent, Sources, is_conversation

Ints = NDArray[np.int32]
Places = NDArray[np.intp]

CONTEXT_LINES = 4
"""The lines on either side that count as a line's context. As many empty rows separate two sources."""
_FIELDS = 6
_GAP = bytes(4 * _FIELDS * CONTEXT_LINES)
_CHARACTERS_PER_COMMIT = 1_000_000


def with_context(places: Places) -> Places:
    """Return the rows around each of these rows, with the row itself in the middle."""
    return places[:, None] + np.arange(-CONTEXT_LINES, CONTEXT_LINES + 1)


class LineTable:
    def __init__(self, index: IndexDatabase) -> None:
        self.index = index
        self.sources: dict[str, StoredSource] = {}
        self.problems: dict[str, str] = {}
        """The notes that are left out, and why."""
        self.lines_indexed = 0
        """The number of lines that this process has indexed."""
        self._version: str | None = None
        self._lay_out()

    def catch_up(self, sources: Sources, conversations: bool) -> None:
        self._load()
        stamps = sources.stamps() | (sources.segments() if conversations else {})
        gone = [x for x in self.sources.keys() - stamps.keys() if conversations or not is_conversation(x)]
        known = {name: each.stamp for name, each in self.sources.items()}
        stale = [name for name, stamp in stamps.items() if not stamp or known.get(name) != stamp]
        self.problems = {name: cause for name, cause in self.problems.items() if name in stamps}
        batch: dict[str, SourceContent | None] = dict.fromkeys(gone)
        size = 0
        for name in sorted(stale, key=lambda each: (not is_conversation(each), each), reverse=True):  # newest first
            batch[name] = content = self._read(name, sources.conversation if is_conversation(name) else sources.note)
            old = self.sources.get(name)
            if name in self.problems:
                stamps[name] = ""
            if old and (old.stamp, old.digest) == (stamps[name], content.digest):
                del batch[name]
            elif (size := size + content.size) > _CHARACTERS_PER_COMMIT:
                self._write(batch, stamps)
                batch, size = {}, 0
        self._write(batch, stamps)

    def purge(self, sources: Sources) -> None:
        """Remove every trace of erased text. Conversations are indexed again, since no stamp shows such a change."""
        self._load()
        stamps = sources.segments()
        names = filter(is_conversation, self.names)
        self._write({name: sources.conversation(name) if name in stamps else None for name in names}, stamps)
        self.catch_up(sources, conversations=True)
        self.index.vacuum()

    def _read(self, name: str, read: Callable[[str], SourceContent]) -> SourceContent:
        self.problems.pop(name, None)
        try:
            return read(name)
        except (OSError, EncodingError) as error:
            self.problems[name] = getattr(error, "strerror", None) or Notice("{why}: save it as UTF-8", why=error)
            return SourceContent()

    def _load(self) -> None:
        """Reload the table if another process has written to the index."""
        if (version := self.index.fact("version")) != self._version:
            self.sources, self._version = self.index.sources(), version
            self._lay_out()

    def _write(self, batch: Mapping[str, SourceContent | None], stamps: Mapping[str, str]) -> None:
        if not batch:
            return
        with self.index.transaction():
            self._load()
            self._version = None  # so that a rollback is followed by a fresh load
            edit = _Edit(self.index)
            for name, content in batch.items():
                old = self.sources.pop(name, None)
                if old and content and content.digest and content.digest == old.digest:
                    self.sources[name] = replace(old, stamp=stamps[name])
                else:
                    rows, blocks = edit.replace(old, content or SourceContent())
                    if content:
                        self.sources[name] = StoredSource(stamps[name], content.digest, content.day, rows, blocks)
                self.index.set_source(name, self.sources.get(name))
            edit.finish()
            self.index.set_fact("version", version := token_hex(8))
        self._version, self.lines_indexed = version, self.lines_indexed + edit.added
        self._lay_out()

    def _lay_out(self) -> None:
        self.names = sorted(self.sources)
        blocks = [self.sources[name].rows for name in self.names]
        columns = np.frombuffer(_GAP + _GAP.join([*blocks, b""]), np.int32).reshape(-1, _FIELDS).T.copy()
        self.ids, self.numbers, self.lengths, self.days, self.marks, self.written = columns
        sizes = [len(each) // (4 * _FIELDS) + CONTEXT_LINES for each in blocks]
        self.source_at = np.concatenate([np.zeros(CONTEXT_LINES, np.intp), np.repeat(np.arange(len(sizes)), sizes)])
        self.source_lengths = np.bincount(self.source_at, self.lengths)
        self.count = int(np.count_nonzero(self.ids))
        self.note_count = self.count - int(np.count_nonzero(self.marks & LineFlag.SPOKEN))
        self._places = np.zeros(self.ids.max() + 2, np.intp)
        self._places[self.ids] = np.arange(len(self.ids))
        self._places[0] = 0

    def places(self, ids: Ints) -> NDArray[np.intp]:
        """Return the rows of these lines. A line that is missing, or newer than this table, gets the empty row 0."""
        return self._places.take(ids, mode="clip")

    def places_of(self, term: str) -> NDArray[np.intp]:
        return self.places(np.frombuffer(self.index.postings(term), np.int32))


class _Edit:
    """One edit of the index. A line whose text is unchanged keeps its id, and so its postings and its vector."""

    def __init__(self, index: IndexDatabase) -> None:
        self._index, self.added = index, 0
        self._more: dict[tuple[str, int], array[int]] = defaultdict(lambda: array("i"))
        self._less: dict[tuple[str, int], set[int]] = defaultdict(set)

    def replace(self, old: StoredSource | None, content: SourceContent) -> tuple[bytes, bytes]:
        """Return the source's new rows and blocks. A block that is unchanged keeps its rows, and is not parsed."""
        old_rows = np.frombuffer(old.rows if old else b"", np.int32).reshape(-1, _FIELDS)
        old_blocks: dict[int, list[tuple[int, slice]]] = defaultdict(list)
        end = 0
        for key, first_number, count in np.frombuffer(old.blocks if old else b"", np.int64).reshape(-1, 3).tolist():
            old_blocks[key].append((first_number, slice(end, end := end + count)))
        blocks, kept, is_left = list(content.blocks()), dict[int, Ints](), np.ones(len(old_rows), bool)
        for at, block in enumerate(blocks):
            if block.key and old_blocks.get(block.key):
                first_number, span = old_blocks[block.key].pop()
                kept[at], is_left[span] = old_rows[span].copy(), False
                kept[at][:, 1] += block.first_number - first_number
        changed = [each.lines() for at, each in enumerate(blocks) if at not in kept]
        parsed = iter(self._replace_lines(old_rows[is_left].tolist(), changed, content.day))
        rows = [kept[at].tobytes() if at in kept else next(parsed) for at in range(len(blocks))]
        sizes = [(x.key, x.first_number, len(own) // (4 * _FIELDS)) for x, own in zip(blocks, rows, strict=True)]
        return b"".join(rows), np.array(sizes, np.int64).tobytes()

    def _replace_lines(self, old: list[list[int]], blocks: Sequence[Sequence[SourceLine]], written: int) -> list[bytes]:
        texts = self._index.texts(row[0] for row in old) if old else {}
        spare: dict[str, list[tuple[int, int, int]]] = defaultdict(list)
        for line, _, length, *_, first_seen in reversed(old):
            spare[texts[line]].append((line, length, first_seen))
        found = []
        for lines in blocks:
            rows = array("i")
            for text, number, day, marks in lines:
                line, length, first_seen = spare[text].pop() if spare.get(text) else (*self._add(text), written)
                rows.extend((line, number, length, day, marks, day if 0 < day <= first_seen else first_seen))
            found.append(rows.tobytes())
        if gone := {line: text for text, lines in spare.items() for line, *_ in lines}:
            self._index.remove_lines(gone)
        for line, text in gone.items():
            for term in terms(text):
                self._less[term, line >> CHUNK_BITS].add(line)
        return found

    def _add(self, text: str) -> tuple[int, int]:
        line, found = self._index.add_line(text), terms(text)
        for term in found:
            self._more[term, line >> CHUNK_BITS].append(line)
        self.added += 1
        return line, len(found)

    def finish(self) -> None:
        for key, gone in self._less.items():
            kept = array("i", (each for each in array("i", self._index.take_postings(*key)) if each not in gone))
            self._more[key] = kept + self._more[key]
        self._index.extend_postings({key: ids.tobytes() for key, ids in self._more.items() if ids})
