"""`Workspace`: resolves paths in an agent's folder, and recognises self files (those that instruct the agent)."""

import os
from collections.abc import Iterable
from functools import cache, lru_cache
from importlib.resources import files
from pathlib import Path

from yabby.core.file_guard import FileGuard
from yabby.paths import is_inside
from yabby.workspace.command_folders import CommandFolders

PROMPT_FILES = ("system.txt", "SOUL.md", "IDENTITY.md", "USER.md", "AGENTS.md", "TOOLS.md", "MEMORY.md")
SELF_FILES = (*PROMPT_FILES, "HEARTBEAT.md", "GUESTS.md")
SELF_FOLDERS = ("skills", "tools")
NOTES_FOLDER = "memory"
_OTHER_NAMES = {"habit.md": "heartbeat.md"}


@lru_cache(maxsize=1024)
def _key(name: str) -> str:
    return _OTHER_NAMES.get(name.casefold(), name.casefold())


_SELF_KEYS = {_key(name) for name in (*SELF_FILES, *SELF_FOLDERS)}


def has_self_name(path: str) -> bool:
    """Whether a relative path is a self file, or lies in a self folder, by its name alone."""
    return _key(path.partition("/")[0]) in _SELF_KEYS


def is_note(path: str) -> bool:
    return path.casefold().startswith(f"{NOTES_FOLDER}/")


def matching_names(names: Iterable[str], name: str) -> list[str]:
    """Return the `names` that stand for `name` in any letter case, the exact spelling first."""
    return sorted((each for each in names if _key(each) == _key(name)), key=lambda each: (each != name, each))


@cache
def templates() -> dict[str, str]:
    return {each.name: each.read_text("utf-8") for each in (files(__package__) / "templates").iterdir()}


def spellings(folder: Path, name: str) -> list[Path]:
    try:
        return [folder / each for each in matching_names(os.listdir(folder), name)]
    except OSError:  # missing, or not a folder that can be read
        return []


class Workspace:
    def __init__(
        self,
        root: Path,
        lent: Iterable[Path] = (),
        home: Path | None = None,
        read_only: Iterable[Path] = (),
        command_folders: CommandFolders | None = None,
    ) -> None:
        """`lent` has the real paths of the owner's folders that are treated like the workspace."""
        self.root, self._home = Path(os.path.realpath(root)), home
        self.read_only, self.command_folders = tuple(read_only), command_folders
        self.guard = FileGuard()
        folders = dict.fromkeys([self.root, *lent])
        self.roots = [each for each in folders if not any(other in each.parents for other in folders)]

    def seed(self) -> None:
        """Write each template that is not there under any spelling."""
        self.root.mkdir(parents=True, exist_ok=True)
        for name, text in templates().items():
            if not spellings(self.root, name):
                (self.root / name).write_text(text, "utf-8")

    def locate(self, path: str) -> Path:
        """Return the real file that `path` means. SOUL.md means Soul.md if that is how the owner spelled it."""
        wanted = self.root / os.path.expanduser(path)
        if (folders := self.command_folders) and path.startswith(("/", "~")) and not self.can_read(wanted):
            wanted = folders.in_home(path) or folders.in_tmp(wanted) or wanted
        if is_inside(wanted, self.root) and wanted != self.root:
            first, *rest = wanted.parts[len(self.root.parts) :]
            if _key(first) in _SELF_KEYS or _key(first) == NOTES_FOLDER:
                wanted = next(iter(spellings(self.root, first)), self.root / first).joinpath(*rest)
        return Path(os.path.realpath(wanted))

    def holds(self, real: Path) -> bool:
        """Whether the agent may change a file without asking."""
        folders = self.command_folders
        return is_inside(real, *self.roots) or bool(folders and folders.holds(real))

    def can_read(self, real: Path) -> bool:
        copies = [self.command_folders.skill_copies] if self.command_folders else []
        return self.holds(real) or is_inside(real, *self.read_only, *copies)

    @property
    def tracked(self) -> list[Path]:
        """The folders that undo covers."""
        return [*self.roots, *([self.command_folders.root] if self.command_folders else [])]

    def require_copy(self, real: Path) -> None:
        """Raise `NoCopyError` if overwriting the file could not be undone."""
        if self.guard.protected and os.path.lexists(real):
            status = real.lstat()
            self.guard.require_unprotected((status.st_dev, status.st_ino))

    def is_private(self, real: Path) -> bool:
        return self._home is not None and is_inside(real, self._home) and not self.holds(real)

    def is_self(self, real: Path) -> bool:
        """Whether `real` instructs the agent: it has a self file's name, or a link of such a name leads to it."""
        if self.root not in real.parents:
            return False
        if _key(real.relative_to(self.root).parts[0]) in _SELF_KEYS:
            return True
        named = [self.root / each for each in os.listdir(self.root) if _key(each) in _SELF_KEYS]
        return any(real.is_relative_to(os.path.realpath(each)) for each in named)

    def show(self, real: Path) -> str:
        """Return a path as the model and the owner see it. Joining it to `root` gives the real path back."""
        return str(real.relative_to(self.root) if is_inside(real, self.root) else real)
