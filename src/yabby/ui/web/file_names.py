"""Finds the names of files in prose, where a name may hold spaces, or stand among Chinese with no space around it."""

import re
from collections.abc import Iterator

from yabby.ui.web.files import WorkspaceFile, WorkspaceFiles

MAX_LOOKED_UP = 200
"""The names that are looked for in one text."""

_LONGEST_PATH, _MAX_STARTS = 300, 40
_ENDING = re.compile(r"\.(?:[A-Za-z][A-Za-z0-9]{0,7}|7z)(?!\.?[A-Za-z0-9])")
_BEFORE_A_NAME = re.compile(r"^|(?<=[^A-Za-z0-9_./~-])(?=\S)")
_ONE_WORD = re.compile(r"[A-Za-z0-9_./~-]+")


class FileNameFinder:
    def __init__(self, files: WorkspaceFiles) -> None:
        self._files, self._endings_left = files, MAX_LOOKED_UP
        self._looked_up: dict[str, WorkspaceFile | None] = {}

    @property
    def found(self) -> list[WorkspaceFile]:
        """The files that have been found so far, each once."""
        return list(dict.fromkeys(filter(None, self._looked_up.values())))

    def file_named(self, path: str) -> WorkspaceFile | None:
        if path not in self._looked_up and len(self._looked_up) < MAX_LOOKED_UP:
            self._looked_up[path] = self._files.find(path)
        return self._looked_up.get(path)

    def names_in(self, text: str) -> Iterator[tuple[int, int, WorkspaceFile]]:
        """Yield the start and end of each name, with its file. Of the names that end alike, the longest counts."""
        done = 0
        for ending in _ENDING.finditer(text):
            if (left := self._endings_left) <= 0:
                return
            self._endings_left, end = left - 1, ending.end()
            if found := self._longest_name(text[max(done, end - _LONGEST_PATH) : end]):
                yield end - len(found[0]), end, found[1]
                done = end

    def _longest_name(self, text: str) -> tuple[str, WorkspaceFile] | None:
        names = [text[each.start() :] for each in _BEFORE_A_NAME.finditer(text)][-_MAX_STARTS:]
        # The last word is looked up in any case, since it may be a file that has been deleted since.
        likely = [name for name in names if name and (_ONE_WORD.fullmatch(name) or self._files.may_exist(name))]
        return next(((name, file) for name in likely if (file := self.file_named(name))), None)
