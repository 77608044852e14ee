"""Knows which content counts as the owner's: approved self files, and the lines of notes that came from their words."""

import os
from collections.abc import Callable, Mapping
from pathlib import Path

from yabby.core.changes import Node, digest
from yabby.core.notices import Notice
from yabby.core.text import fix_surrogates
from yabby.core.text_file import decode_any
from yabby.core.values import Label
from yabby.workspace import Workspace, has_self_name, is_note

_MAX_LINKS = 8


def lines_of(data: bytes) -> frozenset[str]:
    """Return a file's non-empty lines as they are labelled, whatever their encoding, indentation and line ends."""
    return frozenset(filter(None, map(str.strip, fix_surrogates(decode_any(data).plain).split("\n"))))


class Approved:
    """A service that holds the approved content. What is on disk may differ, and is then untrusted."""

    def __init__(
        self, workspace: Workspace, nodes: Callable[[], Mapping[str, Node]], blob: Callable[[str], bytes]
    ) -> None:
        self._workspace, self.nodes, self._blob = workspace, nodes, blob

    def digest(self, real: Path) -> str | None:
        node = self.nodes().get(self._workspace.show(real))
        return node.content if node and node.kind == "file" else None

    def label(self, real: Path, data: bytes) -> Label:
        is_owners = self.digest(real) == digest(data)
        if not is_owners and (owners := self.note_lines(real)) is not None:
            is_owners = lines_of(data) <= owners
        return Label.OWNER if is_owners else Label.UNTRUSTED

    def note_lines(self, real: Path) -> frozenset[str] | None:
        """Return the owner's lines of a note, as `lines_of` gives them, or None for any other file."""
        if not is_note(name := self._workspace.show(real)) or self.self_file_matcher()(name):
            return None
        return lines_of(self._blob(key)) if (key := self.digest(real)) else frozenset()

    def read(self, name: str) -> bytes:
        """Return a file's approved content. Raises ValueError with the cause."""
        path = self._link_chain(name)[-1]
        if path.startswith(".."):
            raise ValueError(Notice("It is a link that leads out of the workspace"))  # it could lead to .env
        match self.nodes().get(path):
            case Node("file", _, content):
                return self._blob(content)
            case Node("folder"):
                raise ValueError(Notice("It is a folder"))
            case Node("unkept"):
                raise ValueError(Notice("It is not a regular file, or is too large, or cannot be read"))
        raise ValueError(Notice("It is one of a chain of symbolic links that leads to no file"))

    def self_file_matcher(self) -> Callable[[str], bool]:
        """Return a test of whether a relative path is a self file, by its own name or by an approved link's."""
        links = [path for path, node in self.nodes().items() if node.kind == "link" and "/" not in path]
        targets = tuple(f"{hop}/" for path in filter(has_self_name, links) for hop in self._link_chain(path)[1:])
        return (lambda path: has_self_name(path) or f"{path}/".startswith(targets)) if targets else has_self_name

    def _link_chain(self, path: str) -> list[str]:
        root, hops = self._workspace.root, [path]
        while len(hops) <= _MAX_LINKS and (node := self.nodes().get(hops[-1])) and node.kind == "link":
            hops.append(os.path.relpath((root / hops[-1]).parent / node.content, root))
        return hops
