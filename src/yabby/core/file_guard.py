"""Protects the files that a call must not destroy, because undo has no copy of them."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field

from yabby.core.changes import abbreviated_list
from yabby.core.tool import ToolError

FileId = tuple[int, int]
"""The device and the inode, so that no other name of a file gets past the guard."""

EVERY_FILE = "*"
"""An entry of `Action.destroys` that stands for any file without a copy."""
NOT_REPEATABLE = "not again"
"""An entry of `Action.destroys`: the call had effects that were not reverted, so an approval must not repeat it."""


def format_file_id(file: FileId) -> str:
    """Return the file's entry in `Action.destroys`."""
    return f"{file[0]}:{file[1]}"


class NoCopyError(ToolError):
    """The call would destroy protected files. The owner is asked, and on a yes the call runs again if that is safe."""

    def __init__(self, files: Mapping[FileId, str], deleted: Collection[FileId] = (), is_known: bool = True) -> None:
        """`files` gives their names. Unless `is_known`, they are all the files that the call might destroy."""
        super().__init__(f"Not run: it would destroy {abbreviated_list(files.values())}, of which undo has no copy.")
        self.files, self.deleted, self.is_known = files, deleted, is_known


@dataclass
class FileGuard:
    """One turn's protected files, while a call that can change files is running."""

    protected: dict[FileId, str] = field(default_factory=dict)
    """The name of each protected file. A folder stands for everything beneath it."""
    attempts: list[Callable[[], list[tuple[FileId, str]]]] = field(default_factory=list)
    """One function per command of the call, which returns the changes that the sandbox blocked."""

    def require_unprotected(self, file: FileId) -> None:
        if file in self.protected:
            raise NoCopyError({file: self.protected[file]})
