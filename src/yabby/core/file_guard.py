"""The files that a call must not destroy, because undo has no copy of them."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field

from yabby.core.changes import abbreviated_list
from yabby.core.tool import ToolError

FileId = tuple[int, int]
"""The device and the inode, so that no other name of a file gets past the guard."""

EVERY_FILE = "*"
"""In `Action.destroys`: any file without a copy."""
NOT_REPEATABLE = "not again"
"""In `Action.destroys`: the call has had effects that were not put back, so a yes must not simply repeat it."""


def format_file_id(file: FileId) -> str:
    """As it stands in `Action.destroys`."""
    return f"{file[0]}:{file[1]}"


class NoCopyError(ToolError):
    """The call would destroy protected files. The owner is asked, and on a yes the call runs again if that is safe."""

    def __init__(self, files: Mapping[FileId, str], deleted: Collection[FileId] = (), is_known: bool = True) -> None:
        """`files` has their names. Unless it `is_known` which files it would destroy, they are all that it could."""
        super().__init__(f"Not run: it would destroy {abbreviated_list(files.values())}, of which undo has no copy.")
        self.files, self.deleted, self.is_known = files, deleted, is_known


@dataclass
class FileGuard:
    """One turn's. It protects files while a call that can change files is under way."""

    protected: dict[FileId, str] = field(default_factory=dict)
    """With their names. A folder stands for all beneath it."""
    attempts: list[Callable[[], list[tuple[FileId, str]]]] = field(default_factory=list)
    """For each command of the call: what the sandbox has kept it from doing, with the kind of change."""

    def require_unprotected(self, file: FileId) -> None:
        if file in self.protected:
            raise NoCopyError({file: self.protected[file]})
