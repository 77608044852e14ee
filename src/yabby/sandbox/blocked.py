"""Records the changes to protected files that a command was kept from making."""

import os
from dataclasses import dataclass
from typing import Literal, cast

from yabby.sandbox.linux import syscalls

ChangeKind = Literal["delete", "replace", "modify"]


@dataclass(frozen=True)
class BlockedChange:
    file: tuple[int, int]
    """The (st_dev, st_ino) of the protected file, or of the protected folder that it lies beneath."""
    kind: ChangeKind
    """The kind of change: "replace" is a rename over the file or a truncation, "modify" any other opening to write."""


class BlockedLog:
    """A file in memory, to which the broker adds one line for each change. The command has no descriptor of it."""

    def __init__(self) -> None:
        self.descriptor = syscalls.file_in_memory("blocked")
        self._final: list[BlockedChange] | None = None

    def read(self) -> list[BlockedChange]:
        if self._final is not None:
            return list(self._final)
        lines = os.pread(self.descriptor, os.fstat(self.descriptor).st_size, 0).decode().split("\n")[:-1]
        return [BlockedChange((int(dev), int(ino)), cast(ChangeKind, kind)) for dev, ino, kind in map(str.split, lines)]

    def close(self) -> None:
        """Close the file. `read` still returns its last content."""
        if self._final is None:
            self._final = self.read()
            os.close(self.descriptor)
