"""`Sources`: reads what there is to index, note files and segments of conversation, as numbered lines."""

import os
import re
import stat
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from datetime import date, datetime, tzinfo
from pathlib import Path
from typing import NamedTuple

from yabby.core.changes import digest
from yabby.core.events import MessageReceived, ModelReplied
from yabby.core.language.dates import date_in
from yabby.core.secrets import Secrets
from yabby.core.text import fix_surrogates
from yabby.core.text_file import file_text
from yabby.core.values import Label
from yabby.features.memory.index.lines import LineBlock, LineFlag, SourceLine, note_blocks, page_lines, pieces
from yabby.features.memory.subject_page import is_page
from yabby.store.transcripts import Transcripts
from yabby.workspace import NOTES_FOLDER, spellings
from yabby.workspace.disk import read_file

SESSIONS = "sessions/"
MAX_MEGABYTES = 20
MAX_DEPTH = 20
EVENTS_PER_SEGMENT = 500

ENDINGS = (".md", ".markdown", ".txt")
_RECENT_NS = 2_000_000_000
_COMMENT = re.compile(r"<!--(?:(?!<!--).)*?-->", re.S)


class SourceContent(NamedTuple):
    blocks: Callable[[], Iterable[LineBlock]] = list
    digest: str = ""
    day: int = 0
    size: int = 0
    """About how many characters it has."""

    def lines(self) -> list[SourceLine]:
        return [line for block in self.blocks() for line in block.lines()]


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
        named_day, text = day_in_name(name), file_text(data)

        def blocks() -> Iterable[LineBlock]:
            shown = _COMMENT.sub(lambda found: "\n" * found[0].count("\n"), self.secrets.mask(text))
            return [LineBlock(0, 1, lambda: page_lines(shown))] if is_page(name) else note_blocks(shown, named_day)

        written = named_day or datetime.fromtimestamp(path.lstat().st_mtime, self.zone).date()
        return SourceContent(blocks, digest(data), written.toordinal(), len(text))

    def segments(self) -> dict[str, str]:
        """Return the stamp of each segment of conversation. It changes as the segment grows, or its runs are pruned."""
        pruned, stamps = self.transcripts.pruned(), {}
        for key, length in self.transcripts.lengths().items():
            for first in range(1, length + 1, EVENTS_PER_SEGMENT):
                last = min(length, first + EVENTS_PER_SEGMENT - 1)
                pruned_to = f" {min(last, pruned[key])}" if pruned.get(key, 0) >= first else ""
                stamps[f"{SESSIONS}{key}\n{first}"] = f"{last}{pruned_to}"
        return stamps

    def conversation(self, name: str) -> SourceContent:
        """Read a segment of conversation. A line's number is its event's place in the journal."""
        key, _, first = name.removeprefix(SESSIONS).rpartition("\n")
        lines: list[SourceLine] = []
        for each in self.transcripts.between(key, int(first), int(first) + EVENTS_PER_SEGMENT - 1):
            if isinstance(event := each.event, MessageReceived | ModelReplied) and _is_worth_indexing(event):
                is_owners = event.label is Label.OWNER
                who = "Agent" if isinstance(event, ModelReplied) else "Owner" if is_owners else "Someone"
                marks = LineFlag.SPOKEN | LineFlag.IN_DIALOGUE | (LineFlag.OWNERS if is_owners else 0)
                day = each.at.astimezone(self.zone).toordinal()
                parts = pieces(" ".join(event.text.split()), each.seq, day, marks)
                lines += [piece._replace(text=f"{who}: {piece.text}") for piece in parts]
        size = sum(len(each.text) for each in lines)
        return SourceContent(lambda: [LineBlock(0, 1, lambda: lines)], day=lines[-1].day if lines else 0, size=size)


def day_in_name(path: str) -> date | None:
    return date_in(path.rpartition("/")[2]) or date_in(path)


def _is_worth_indexing(event: MessageReceived | ModelReplied) -> bool:
    """Whether to index the event. A job's task and a heartbeat's silence repeat all day, and would crowd out hits."""
    return bool(event.visible_text if isinstance(event, ModelReplied) else not event.task and event.text.strip())


def is_conversation(name: str) -> bool:
    return name.startswith(SESSIONS) and "\n" in name
