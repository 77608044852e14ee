"""`Mounts`: what a sandboxed command can see and write. Every kind of sandbox is built from this."""

import os
import sys
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from yabby.paths import is_inside

TMP = Path("/tmp")
SYSTEM_PATH = "/opt/homebrew/bin:/usr/bin:/bin:/usr/local/bin:/run/current-system/sw/bin"
"""Where yabby finds the programs that it runs for commands. The owner's PATH may hold a folder that an agent writes."""

_LINUX = ("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/etc", "/opt", "/nix/store", "/run/current-system")
_MACOS = (
    *("/usr", "/bin", "/sbin", "/opt", "/nix/store", "/private/etc", "/private/var/select", "/private/var/db/timezone"),
    *("/System/Library", "/System/Cryptexes", "/System/Volumes/Preboot/Cryptexes", "/private/var/db/dyld"),
    *("/Library/Apple", "/Library/Developer", "/Library/Fonts", "/Library/Frameworks"),
    *("/Library/Java", "/Library/Perl", "/Library/Ruby", "/Library/TeX", "/Applications"),
)  # not all of /System, since /System/Volumes/Data is a second way to every user's files
_SYSTEM = _MACOS if sys.platform == "darwin" else _LINUX
_SYSTEM_SECRETS = ("/etc/shadow", "/etc/shadow-", "/etc/gshadow", "/etc/gshadow-", "/etc/ssl/private", "/etc/ssh")
_HOMEBREW_DATA = ("/opt/homebrew/var", "/usr/local/var")  # the owner's databases


@dataclass(frozen=True)
class Mounts:
    workspace: Path
    private: tuple[Path, ...]
    """Folders that stay hidden even where they lie inside a system folder."""
    lent: tuple[Path, ...] = ()
    shown: tuple[Path, ...] = ()
    """Paths that are visible read-only, even inside a private folder."""
    masked: tuple[Path, ...] = ()
    """Paths inside `shown` that stay hidden, such as a toolchain's credentials."""
    home: Path | None = None
    """The command's $HOME. It and `tmp` are None only on a full disk, where a command must still run to free space."""
    tmp: Path | None = None
    """The folder that is the command's /tmp."""
    scratch: tuple[Path, ...] = ()
    """More writable folders, which are not the owner's."""
    replaced: tuple[tuple[Path, Path], ...] = ()
    """Folders at which the command sees another one instead, each with that other one."""

    def shows(self, path: Path) -> bool:
        is_in_system = is_inside(path, *self.readable) and not is_inside(path, *self.hidden)
        return is_in_system or is_inside(path, *self.shown)

    def is_writable(self, path: Path) -> bool:
        return is_inside(path, *self.writable)

    @cached_property
    def readable(self) -> list[Path]:
        return [Path(each) for each in _SYSTEM if os.path.exists(each)]

    @property
    def work_folders(self) -> list[Path]:
        """The workspace and the lent folders, in which undo sees every file."""
        return [self.workspace, *self.lent]

    @property
    def writable(self) -> list[Path]:
        return [*self.work_folders, *self.scratch, *filter(None, (self.home, self.tmp))]

    @cached_property
    def hidden(self) -> list[Path]:
        as_root = _SYSTEM_SECRETS if os.geteuid() == 0 else ()  # permissions keep these from anyone else
        system = tuple(f"{each}/" for each in self.readable)
        paths = [os.path.realpath(x) for x in (*self.private, *as_root, *_HOMEBREW_DATA) if os.path.exists(x)]
        return [Path(each) for each in paths if each.startswith(system)]

    @cached_property
    def under_tmp(self) -> dict[Path, bool]:
        """The visible paths under the computer's own /tmp, each with whether it can be written."""
        paths = dict.fromkeys(self.shown, False) | dict.fromkeys(self.writable, True)
        return {path: is_writable for path, is_writable in paths.items() if path.parts[1:2] == ("tmp",)}

    @property
    def parents_under_tmp(self) -> list[Path]:
        """The folders directly under /tmp that only lead to `under_tmp`, and in which nothing may be written."""
        parents = dict.fromkeys(Path(*each.parts[:3]) for each in self.under_tmp)
        return [] if TMP in self.under_tmp else [each for each in parents if each not in self.under_tmp]

    def make_mount_points(self) -> None:
        """Give `under_tmp` real folders in the command's /tmp. An earlier command may have left links there."""
        if not self.tmp:
            return
        for name in {each.parts[2] for each in self.under_tmp if each != TMP}:
            if (path := self.tmp / name).is_symlink() or path.is_file():
                path.unlink()
            if (TMP / name).is_dir():
                path.mkdir(exist_ok=True)
