"""Adds lines to MEMORY.md and the daily notes. Call it through `ChangeTracker.run`, which locks the folder."""

import difflib
import os
from collections.abc import Callable, Sequence
from datetime import date
from pathlib import Path

from yabby.core.changes import digest
from yabby.core.policy.gate import rule_verdict
from yabby.core.policy.rules import Rule, file_action
from yabby.core.text_file import EncodingError, TextFile, decode
from yabby.core.tool import ToolError
from yabby.core.values import Label
from yabby.features.files.paths import encode_for_file
from yabby.runtime.changes.tracker import ChangeTracker
from yabby.workspace import NOTES_FOLDER, spellings, templates
from yabby.workspace.disk import append_to_file, read_file, replace_file
from yabby.workspace.prompt_files import MAX_MEGABYTES, note_names

MEMORY = "MEMORY.md"
SAVE_AS_UTF8 = "Save it as UTF-8."


class Notes:
    def __init__(self, tracker: ChangeTracker, rules: Callable[[], Sequence[Rule]], today: Callable[[], date]) -> None:
        self._tracker, self._workspace, self._rules, self._today = tracker, tracker.workspace, rules, today

    def has_more_than_the_template(self, root: Path) -> bool:
        sizes = {each.lstat().st_size for each in spellings(root, MEMORY)} - {len(templates()[MEMORY].encode())}
        return bool(sizes or spellings(root, NOTES_FOLDER))

    def note_of(self, day: date) -> str:
        """Return the name of a day's note, as the owner has spelled it if it exists."""
        there = note_names(self._workspace, day)
        return there[0][0] if there else self._workspace.show(self._workspace.locate(f"{NOTES_FOLDER}/{day}.md"))

    def _places(self, label: Label, lasting: bool) -> list[str]:
        memory = self._workspace.show(self._workspace.locate(MEMORY))
        return [*([memory] if lasting and label is Label.OWNER else []), self.note_of(self._today())]

    def add(self, lines: Sequence[str], label: Label, lasting: bool, title: str, key: str) -> str:
        """Add the lines, and return the file's name. If MEMORY.md cannot take them, today's note does."""
        self._tracker.catch_up(quietly=True)
        bullets, causes = [f"- {' '.join(each.split()).removeprefix('- ')}" for each in lines], []
        for name in self._places(label, lasting):
            try:
                self.append(name, bullets, label, title, key)
                return name
            except ToolError as error:
                causes.append(str(error))
        raise ToolError(f"Nothing was saved. {' '.join(causes)}", Label.OWNER)

    def read(self, name: str) -> bytes:
        """Read a file that is about to be changed. Raises `ToolError` if it must not be written to."""
        return self._read(name)[0]

    def _read(self, name: str) -> tuple[bytes, TextFile]:
        real = self._workspace.root / name
        if verdict := rule_verdict(file_action("write", name), self._rules()):
            raise ToolError(f"{name} is left alone, because {verdict.reason}.")
        if not real.is_relative_to(self._workspace.root):
            raise ToolError(f"{name} is a link that leads out of the workspace.")
        try:
            data = read_file(real, MAX_MEGABYTES) if os.path.lexists(real) else None
            file = decode(data or b"")
        except (OSError, EncodingError) as error:
            raise ToolError(f"{name} cannot be used. {getattr(error, 'strerror', None) or error}.") from None
        is_owners = self._tracker.approved.digest(real) == (None if data is None else digest(data))
        if not is_owners and self._workspace.is_self(real):
            raise ToolError(f"{name} has a change that waits for the owner's answer.")
        return data or b"", file

    def append(self, name: str, lines: Sequence[str], label: Label, title: str, key: str) -> None:
        """Append the lines that the file lacks. Only the file's end is written, so no other writer loses a line."""
        before, file = self._read(name)
        if label is Label.UNTRUSTED and self._workspace.is_self(self._workspace.root / name):
            raise ToolError(f"{name} instructs the agent.")
        there = f"\n{file.plain}\n"
        new = [each for each in dict.fromkeys(lines) if each.startswith("#") or not _is_current_in(there, each)]
        if not all(each.startswith("#") for each in new):
            more = encode_for_file(name, file.encode_appended, "".join(f"{each}\n" for each in new), SAVE_AS_UTF8)
            vouched = before + more if label is Label.OWNER else None
            self._write(name, lambda real: append_to_file(real, more), vouched, title, key)

    def rewrite(self, name: str, data: bytes, title: str, key: str, label: Label = Label.OWNER) -> None:
        """Replace a file with what was made from a `read` in the same `ChangeTracker.run`. New lines get the label."""
        self._write(name, lambda real: replace_file(real, data), data if label is Label.OWNER else None, title, key)

    def _write(self, name: str, write: Callable[[Path], None], vouched: bytes | None, title: str, key: str) -> None:
        real, expected = self._workspace.root / name, None if vouched is None else digest(vouched)
        try:
            self._tracker.write_tracked(name, lambda: write(real), expected, title, key)
        except OSError as error:
            raise ToolError(f"{name} cannot be written: {error.strerror}.") from None


def _is_current_in(text: str, line: str) -> bool:
    """Whether the line is there, and no later line that is much like it has taken its place.

    The text starts and ends with a newline.
    """
    _, found, later = text.rpartition(f"\n{line}\n")
    return bool(found) and not difflib.get_close_matches(line, later.split("\n")[:-1], 1, 0.8)
