"""`Toolchains`: what a sandbox must show and set so that the programs on the owner's PATH run."""

import os
import re
import shutil
import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from yabby.sandbox.installations import InstallationFinder
from yabby.sandbox.mounts import Mounts

OWN_PYTHON = sys.executable
"""yabby's own interpreter, which has its libraries."""

_USUAL_PATH = ("/usr/local/bin", "/usr/bin", "/bin")
_WINDOWS_DISK = re.compile(r"/mnt/[a-z]/")  # WSL puts Windows's programs on the PATH, and no sandbox can run them
# Programs that look for their files under $HOME, each with the variable that says where those are instead.
_MANAGERS = {
    "rustup": ("RUSTUP_HOME", ".rustup"),
    "volta": ("VOLTA_HOME", ".volta"),
    "asdf": ("ASDF_DATA_DIR", ".asdf"),
}
_VERSION_FILES = (".tool-versions", ".python-version", ".node-version", ".nvmrc", ".ruby-version")
_PASSED_ON = ("PYENV_VERSION", "RBENV_VERSION", "RUSTUP_TOOLCHAIN", "JAVA_HOME", "GOROOT")


@dataclass(frozen=True)
class Toolchains:
    path: tuple[str, ...]
    """The folders of the owner's PATH that a command can see."""
    shown: tuple[Path, ...]
    masked: tuple[Path, ...]
    variables: Mapping[str, str]
    user_packages: tuple[Path, ...]
    """The folders of the owner's `pip install --user`, which its programs on the PATH need."""


def find(name: str, search_path: str) -> str | None:
    """Look a program up by name. A path is refused, since a skill must not be able to name any file as its program."""
    folders = os.pathsep.join(filter(os.path.isabs, search_path.split(os.pathsep)))
    return None if "/" in name or "\0" in name or not folders else shutil.which(name, path=folders)


def own_python_folders(mounts: Mounts) -> tuple[Path, ...]:
    finder = InstallationFinder(mounts, ())
    finder.add_own_python()
    return finder.shown()


def owners_toolchains(environment: Mapping[str, str], mounts: Mounts, changeable: tuple[Path, ...]) -> Toolchains:
    """Return what a command needs to run the programs on the PATH, and the virtual environments in its folders.

    `changeable` has the folders that agents can write, besides those of `mounts`.
    """
    given = [
        x for x in environment.get("PATH", "").split(os.pathsep) if os.path.isabs(x) and not _WINDOWS_DISK.match(x)
    ]
    path = tuple(filter(os.path.isdir, dict.fromkeys([*given, *_USUAL_PATH])))
    names = ("HOME", *_PASSED_ON, *(variable for variable, _ in _MANAGERS.values()))
    variables = tuple((name, environment[name]) for name in names if environment.get(name))
    environments = tuple(_environments_in(mounts))
    stamps = tuple(map(_stamp, (*path, *environments)))
    mounts = Mounts(mounts.workspace, mounts.private, mounts.lent)
    return _toolchains(mounts, changeable, path, environments, variables, stamps)


def _environments_in(mounts: Mounts) -> Iterator[str]:
    """Yield the `bin` folders of the virtual environments in the command's folders, and one level below lent ones."""
    projects = list(map(str, mounts.work_folders))
    for folder in mounts.lent:
        with suppress(OSError), os.scandir(folder) as entries:
            projects += [each.path for each in entries if each.is_dir(follow_symlinks=False)]
    return filter(os.path.isdir, (f"{each}/{name}/bin" for each in projects for name in (".venv", "venv")))


def _stamp(folder: str) -> tuple[int, int] | None:
    try:
        status = os.stat(folder)
    except OSError:
        return None
    return status.st_ino, status.st_mtime_ns


@lru_cache(maxsize=50)
def _toolchains(
    mounts: Mounts,
    changeable: tuple[Path, ...],
    owners_path: tuple[str, ...],
    environments: tuple[str, ...],
    owners_variables: tuple[tuple[str, str], ...],
    stamps: object,
) -> Toolchains:
    """`stamps` only makes the cache miss when one of the folders has changed."""
    finder, owners = InstallationFinder(mounts, changeable), dict(owners_variables)
    path = tuple(each for each in owners_path if finder.add_path_folder(Path(each)))
    for folder in environments:
        finder.add_base_python(Path(folder))
    finder.add_own_python()
    variables = {name: owners[name] for name in _PASSED_ON if name in owners}
    home = Path(owners.get("HOME") or Path.home())
    for program, (variable, usual) in _MANAGERS.items():
        if (own := Path(owners.get(variable) or home / usual)).is_dir() and find(program, os.pathsep.join(path)):
            finder.show(own)
            variables[variable] = str(own)
    packages = tuple(home.glob(".local/lib/python3*/site-packages") if str(home / ".local/bin") in path else ())
    installations = [Path(owners[name]) for name in ("JAVA_HOME", "GOROOT") if name in owners]
    for each in (*(home / name for name in _VERSION_FILES), *installations, *packages):
        finder.show(each)
    return Toolchains(path, finder.shown(), finder.masked(), variables, packages)
