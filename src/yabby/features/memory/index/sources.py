"""`Sources`: reads what there is to index, note files and segments of conversation, as numbered lines."""

import os
import re
import stat
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, tzinfo
from enum import IntFlag
from pathlib import Path
from typing import NamedTuple

from yabby.core.changes import digest
from yabby.core.events import MessageReceived, ModelReplied
from yabby.core.language.dates import date_in
from yabby.core.language.memory_cues import MENTIONS_CHANGE, MENTIONS_TIME
from yabby.core.secrets import Secrets
from yabby.core.text import fix_surrogates
from yabby.core.text_file import file_text
from yabby.core.values import Label
from yabby.store.transcripts import Transcripts
from yabby.workspace import NOTES_FOLDER, spellings
from yabby.workspace.disk import read_file

SESSIONS = "sessions/"
MAX_MEGABYTES = 20
MAX_DEPTH = 20
LONGEST_PIECE = 1_000
EVENTS_PER_SEGMENT = 500

ENDINGS = (".md", ".markdown", ".txt")
_RECENT_NS = 2_000_000_000
_COMMENT = re.compile(r"<!--(?:(?!<!--).)*?-->", re.S)
_PIECE = re.compile(rf".{{1,{LONGEST_PIECE}}}$|.{{{LONGEST_PIECE // 2},{LONGEST_PIECE}}}[\s。]|.{{{LONGEST_PIECE}}}")


class LineFlag(IntFlag):
    HEADING = 1
    ASKS = 2
    ENDS_ASKING = 4
    TELLS_TIME = 8
    SPOKEN = 16
    TELLS_CHANGE = 64
    OWNERS = 32
    """A line of a conversation that is labelled as the owner's. A note's line has its file's label."""


class SourceLine(NamedTuple):
    text: str
    number: int
    day: int
    """The day that the line is about, as an ordinal, or 0 if that is not known."""
    marks: int


class SourceContent(NamedTuple):
    lines: list[SourceLine]
    digest: str = ""
    day: int = 0


@dataclass(frozen=True)
class Sources:
    workspace: Path
    folders: Sequence[Path]
    transcripts: Transcripts
    zone: tzinfo
    secrets: Secrets

    def stamps(self) -> dict[str, str]:
        """Return each note's stamp by its path, which is relative in the workspace. No link leads out of that.

        While its stamp stays the same, a note is not read again. An empty stamp is never the same.
        """
        found: dict[str, str] = {}
        recent = time.time_ns() - _RECENT_NS

        def visit(folder: Path, names: Sequence[str] | None, depth: int) -> None:
            prefix = f"{folder.relative_to(self.workspace) if folder.is_relative_to(self.workspace) else folder}/"
            prefix = prefix.removeprefix("./")
            try:
                descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
            except OSError:
                return
            try:
                for name in os.listdir(descriptor) if names is None else names:
                    try:
                        status = os.lstat(name, dir_fd=descriptor)
                    except OSError:
                        continue
                    if name[0] == "." or not (name.isascii() or name == fix_surrogates(name)):
                        continue
                    if stat.S_ISREG(status.st_mode) and name.lower().endswith(ENDINGS):
                        changed = status.st_ctime_ns
                        found[prefix + name] = "" if changed > recent else f"{changed} {status.st_size}"
                    elif stat.S_ISDIR(status.st_mode) and depth < MAX_DEPTH:
                        visit(folder / name, None, depth + 1)
            finally:
                os.close(descriptor)

        for name in ("MEMORY.md", NOTES_FOLDER):
            for real in map(Path, map(os.path.realpath, spellings(self.workspace, name))):
                if self.workspace in real.parents:
                    visit(real.parent, [real.name], 0)
        for folder in self.folders:
            visit(folder, None, 0)
        return found

    def note(self, name: str) -> SourceContent:
        """Read a note. Raises `OSError` or `EncodingError`."""
        data = read_file(path := self.workspace / name, MAX_MEGABYTES)
        text = _COMMENT.sub(lambda found: "\n" * found[0].count("\n"), self.secrets.mask(file_text(data)))
        named, lines = date_in(name.rpartition("/")[2]) or date_in(name), list[SourceLine]()
        heading = named
        for number, line in enumerate(text.split("\n"), 1):
            if is_heading := bool(re.match(r"\s*#{1,6}(\s|$)", line)):
                heading = named or date_in(line)
            day = named or date_in(line) or heading
            if re.search(r"[^\W\d_]" if is_heading else r"[^\W_]", line):
                marks = LineFlag.HEADING if is_heading else 0
                lines += _pieces(line.strip(), number, day.toordinal() if day else 0, marks)
        written = named or datetime.fromtimestamp(path.lstat().st_mtime, self.zone).date()
        return SourceContent(lines, digest(data), written.toordinal())

    def segments(self) -> dict[str, str]:
        """Return the stamp of each segment of conversation. Only a session's last segment ever changes."""
        return {
            f"{SESSIONS}{key}\n{first}": str(min(length, first + EVENTS_PER_SEGMENT - 1))
            for key, length in self.transcripts.lengths().items()
            for first in range(1, length + 1, EVENTS_PER_SEGMENT)
        }

    def conversation(self, name: str) -> SourceContent:
        """Read a segment of conversation. A line's number is its event's place in the journal."""
        key, _, first = name.removeprefix(SESSIONS).rpartition("\n")
        lines: list[SourceLine] = []
        for each in self.transcripts.between(key, int(first), int(first) + EVENTS_PER_SEGMENT - 1):
            if isinstance(event := each.event, MessageReceived | ModelReplied) and _is_worth_indexing(event):
                is_owners = event.label is Label.OWNER
                who = "Agent" if isinstance(event, ModelReplied) else "Owner" if is_owners else "Someone"
                marks = LineFlag.SPOKEN | LineFlag.OWNERS if is_owners else LineFlag.SPOKEN
                day = each.at.astimezone(self.zone).toordinal()
                pieces = _pieces(" ".join(event.text.split()), each.seq, day, marks)
                lines += [piece._replace(text=f"{who}: {piece.text}") for piece in pieces]
        return SourceContent(lines, day=lines[-1].day if lines else 0)


def _is_worth_indexing(event: MessageReceived | ModelReplied) -> bool:
    """Whether to index the event. A job's task and a heartbeat's silence repeat all day, and would crowd out hits."""
    return bool(event.visible_text if isinstance(event, ModelReplied) else not event.task and event.text.strip())


def is_conversation(name: str) -> bool:
    return name.startswith(SESSIONS) and "\n" in name


def _pieces(text: str, number: int, day: int, marks: int) -> Iterator[SourceLine]:
    for piece in [text] if len(text) <= LONGEST_PIECE else map(str.strip, _PIECE.findall(text)):
        signs = {
            LineFlag.ASKS: "?" in piece or "？" in piece,
            LineFlag.ENDS_ASKING: piece.endswith(("?", "？")),
            LineFlag.TELLS_TIME: bool(MENTIONS_TIME.search(piece)),
            LineFlag.TELLS_CHANGE: bool(MENTIONS_CHANGE.search(piece)),
        }
        yield SourceLine(piece, number, day, int(marks) + sum(int(mark) for mark, holds in signs.items() if holds))
