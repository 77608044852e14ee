"""Paths in a workspace, and which of them are self files."""

import os
from functools import cache
from importlib.resources import files
from pathlib import Path

PROMPT_FILES = ("system.txt", "SOUL.md", "IDENTITY.md", "USER.md", "AGENTS.md", "TOOLS.md", "MEMORY.md")
SELF_FILES = (*PROMPT_FILES, "HEARTBEAT.md")
SELF_FOLDERS = ("skills", "tools")
NOTES_FOLDER = "memory"
_OTHER_NAMES = {"habit.md": "heartbeat.md"}


def _key(name: str) -> str:
    return _OTHER_NAMES.get(name.casefold(), name.casefold())


_SELF_KEYS = {_key(name) for name in (*SELF_FILES, *SELF_FOLDERS)}


@cache
def templates() -> dict[str, str]:
    return {each.name: each.read_text("utf-8") for each in (files(__package__) / "templates").iterdir()}


def spellings(folder: Path, name: str) -> list[Path]:
    """The entries of `folder` that go by `name` in any letter case, the exact spelling first."""
    try:
        found = [each for each in os.listdir(folder) if _key(each) == _key(name)]
    except OSError:  # missing, or not a folder that can be read
        return []
    return [folder / each for each in sorted(found, key=lambda each: (each != name, each))]


class Workspace:
    def __init__(self, root: Path) -> None:
        self.root = Path(os.path.realpath(root))

    def seed(self) -> None:
        """Write each template that is not there under any spelling."""
        self.root.mkdir(parents=True, exist_ok=True)
        for name, text in templates().items():
            if not spellings(self.root, name):
                (self.root / name).write_text(text, "utf-8")

    def locate(self, path: str) -> Path:
        """The real file that `path` means. SOUL.md means Soul.md if that is how the owner spelled it."""
        wanted = self.root / os.path.expanduser(path)
        if wanted.is_relative_to(self.root) and wanted != self.root:
            first, *rest = wanted.relative_to(self.root).parts
            if _key(first) in _SELF_KEYS or _key(first) == NOTES_FOLDER:
                wanted = next(iter(spellings(self.root, first)), self.root / first).joinpath(*rest)
        return Path(os.path.realpath(wanted))

    def holds(self, real: Path) -> bool:
        return real.is_relative_to(self.root)

    def is_self(self, real: Path) -> bool:
        """Whether `real` instructs the agent: it has a self file's name, or a link of such a name leads to it."""
        if not self.holds(real) or real == self.root:
            return False
        if _key(real.relative_to(self.root).parts[0]) in _SELF_KEYS:
            return True
        named = [self.root / each for each in os.listdir(self.root) if _key(each) in _SELF_KEYS]
        return any(real.is_relative_to(os.path.realpath(each)) for each in named)

    def show(self, real: Path) -> str:
        """`real` as the model and the owner see it. `self.root / shown` gives it back."""
        return str(real.relative_to(self.root) if self.holds(real) else real)
