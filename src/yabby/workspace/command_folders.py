"""`CommandFolders`: the folders that last for an agent's commands, besides its workspace."""

import os
import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from yabby.paths import is_inside

_CACHES = (
    *(".cache", ".npm", ".cargo/registry", ".cargo/git", ".m2", ".gradle", ".yarn", ".bun/install/cache", "go/pkg"),
    *(".local/share/pnpm/store", ".conda/pkgs", ".mamba/pkgs", ".config/libreoffice", ".pki", "Library/Caches"),
)
_ENVIRONMENTS = (
    *(".local/bin", ".local/lib", ".local/include", ".local/pipx", ".local/share/man", ".local/share/pipx"),
    *(".local/share/pnpm", ".local/share/uv", ".local/share/mamba", ".cargo", ".rustup", ".gem", ".bun", ".deno"),
    *(".conda", ".mamba", "micromamba", ".nvm", ".pyenv", "go/bin"),
)
_NAMES = ("node_modules", "__pycache__")
# Only these parts of a virtual environment or of conda's, since one can be made in a folder that holds data too.
_PARTS_OF_AN_ENVIRONMENT = ("bin", "lib", "lib64", "libexec", "include", "share", "ssl", "pkgs", "conda-meta")
_IN_A_HOME = re.compile(r"(?:home|skill-homes/[^/]+|skill-copies/[^/]+)/(.+)", re.S)


@dataclass(frozen=True)
class CommandFolders:
    root: Path
    """The folder that holds the agent's homes. Undo and backups cover it, except for what `is_rebuildable`."""
    tmp: Path | None = None
    """The conversation's /tmp."""

    @cached_property
    def home(self) -> Path:
        return self.root / "home"

    @cached_property
    def skill_copies(self) -> Path:
        return self.root / "skill-copies"

    def skill_home(self, skill: str) -> Path:
        return self.root / "skill-homes" / _folder_name(skill)

    def skill_copy(self, skill: str) -> Path:
        """Return the folder from which a skill's scripts run, and in which they may keep files."""
        return self.skill_copies / _folder_name(skill)

    def holds(self, real: Path) -> bool:
        return is_inside(real, *filter(None, (self.home, self.tmp)))

    def in_home(self, path: str) -> Path | None:
        """Return the agent's file that a path under ~ means. It means the owner's, unless only the agent has one."""
        if not path.startswith("~/") or os.path.lexists(os.path.expanduser(path)):
            return None
        own = self.home / path[2:].lstrip("/")
        return own if os.path.lexists(own) else None

    def in_tmp(self, path: Path) -> Path | None:
        """Return the conversation's file that a path under /tmp means, unless only the real /tmp has that name."""
        if not self.tmp or path.parts[:2] != ("/", "tmp"):
            return None
        if name := "".join(path.parts[2:3]):
            own = self.tmp / name
            # A sandbox leaves an empty folder where it has mounted something from the real /tmp.
            is_own = os.path.lexists(own) and not (os.path.isdir(own) and _is_empty(own))
            if not is_own and os.path.lexists(f"/tmp/{name}"):
                return None
        return self.tmp.joinpath(*path.parts[2:])


def _folder_name(skill: str) -> str:
    """A skill's author chooses its name, which could be ".."."""
    return re.sub(r"[^\w-]", lambda found: f"_{ord(found[0]):x}", skill)


def _is_empty(folder: Path) -> bool:
    try:
        with os.scandir(folder) as entries:
            return not any(entries)
    except OSError:
        return False


def is_rebuildable(root: Path, path: str) -> bool:
    """Whether a folder, given relative to `CommandFolders.root`, is a cache or holds installed packages."""
    if not (found := _IN_A_HOME.fullmatch(path)):
        return False
    parent, _, name = path.rpartition("/")
    if found[1] in _CACHES or found[1] in _ENVIRONMENTS or name in _NAMES:
        return True
    if name in _PARTS_OF_AN_ENVIRONMENT and _is_an_environment(f"{root}/{parent}"):
        return True
    return os.path.lexists(f"{root}/{path}/CACHEDIR.TAG") and not _is_an_environment(f"{root}/{path}")


def _is_an_environment(folder: str) -> bool:
    return os.path.lexists(f"{folder}/pyvenv.cfg") or os.path.lexists(f"{folder}/conda-meta")


def caches_in(root: Path, folder: str) -> list[Path]:
    """Return the caches that are, or lie in, a folder that `is_rebuildable`. To delete one costs only a download."""
    found = _IN_A_HOME.fullmatch(folder)
    assert found
    home = root / folder.removesuffix(found[1])
    return [home / each for each in _CACHES if f"{each}/".startswith(f"{found[1]}/")]
