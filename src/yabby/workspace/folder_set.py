"""Says whether a path overlaps any of many folders, in a time that does not grow with their number."""

from collections.abc import Iterable
from pathlib import PurePath


class FolderSet:
    """A set of folders. Paths are compared as they are spelled, so they must be absolute and free of links."""

    def __init__(self, folders: Iterable[PurePath] = ()) -> None:
        self._folders: set[tuple[str, ...]] = set()
        self._ancestors: set[tuple[str, ...]] = set()
        for each in folders:
            self.add(each)

    def add(self, folder: PurePath) -> None:
        self._folders.add(folder.parts)
        self._ancestors.update(_with_its_parents(folder))

    def overlaps(self, path: PurePath) -> bool:
        """Whether the path is one of the folders, holds one, or is in one."""
        return path.parts in self._ancestors or not self._folders.isdisjoint(_with_its_parents(path))


def _with_its_parents(path: PurePath) -> list[tuple[str, ...]]:
    parts = path.parts
    return [parts[:n] for n in range(1, len(parts) + 1)]
