"""Finds what a sandbox must show so that the programs on the owner's PATH run, without the credentials beside them.

It knows the usual layouts: version managers such as pyenv, installations such as conda, Homebrew, Node and virtual
environments, and packages under node_modules. Of any other folder on the PATH, only that folder is shown.
"""

import os
import re
import shutil
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from yabby.sandbox.mounts import Mounts

OWN_PYTHON = sys.executable
"""yabby's own interpreter, which has its libraries."""

_USUAL_PATH = ("/usr/local/bin", "/usr/bin", "/bin")
_MAX_LINKS = 40

# A folder with one of these in it is an installation. It may hold the owner's data too, so only its parts are shown.
_MARKS = ("pyvenv.cfg", "conda-meta", "Cellar", "lib/node_modules", "lib/python3*/os.py", "lib/jvm.cfg", "pkg/tool")
_PARTS = ("bin", "sbin", "condabin", "lib", "lib64", "libexec", "include", "share", "Frameworks")
_OTHER_PARTS = {
    "pyvenv.cfg": ("pyvenv.cfg",),
    "conda-meta": ("ssl", "etc/fonts", "*-conda-linux-gnu", "envs/*/bin", "envs/*/lib"),
    "Cellar": ("Cellar", "opt", "etc/ca-certificates", "etc/openssl*", "etc/fonts"),
    "lib/jvm.cfg": ("conf", "release", "jmods"),
    "pkg/tool": ("pkg", "src", "go.env", "VERSION"),
}
# These hold nothing but installed software, and are shown whole.
_WHOLE = re.compile(
    r".*?/(?:\.(?:pyenv|rbenv|nodenv|goenv|jenv|asdf|volta|rustup)|\.nvm/versions|\.sdkman/candidates|"
    r"uv/python|mise/installs|fnm/node-versions|node_modules/(?:@[^/]+/)?[^/.][^/]*)(?=/|$)"
)
# Programs that look for their files under $HOME, each with the variable that says where those are instead.
_MANAGERS = {
    "rustup": ("RUSTUP_HOME", ".rustup"),
    "volta": ("VOLTA_HOME", ".volta"),
    "asdf": ("ASDF_DATA_DIR", ".asdf"),
}
_PASSED_ON = ("PYENV_VERSION", "RBENV_VERSION", "RUSTUP_TOOLCHAIN", "JAVA_HOME", "GOROOT")
_SETTINGS = (
    "etc/npmrc",
    "pip.conf",
    ".condarc",
    "vars",
    "versions/*/etc/npmrc",
    "*/*/etc/npmrc",
    "versions/*/pip.conf",
)
_LIBRARY = re.compile(r"lib|libexec|cache|internal|[^.].*\.(?:sh|bash|py|js|mjs|cjs|rb|pl|pm|jar|so|dylib)")
_CREDENTIAL = re.compile(r"^\.(?:env|netrc|npmrc|git$)|credential|secret|token|passw|^id_|\.(?:env|pem|key)$", re.I)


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


def own_python_folders(mounts: Mounts) -> list[Path]:
    finder = _Finder(mounts)
    finder.add_own_python()
    return finder.outermost()


def owners_toolchains(environment: Mapping[str, str], mounts: Mounts) -> Toolchains:
    """Return what a command needs to run the programs on the PATH, and the virtual environments in its folders."""
    folders = dict.fromkeys([*filter(os.path.isabs, environment.get("PATH", "").split(os.pathsep)), *_USUAL_PATH])
    names = ("HOME", *_PASSED_ON, *(variable for variable, _ in _MANAGERS.values()))
    variables = tuple((name, environment[name]) for name in names if environment.get(name))
    stamped = tuple((each, _stamp(each)) for each in (*folders, *_environments_in(mounts)))
    return _toolchains(Mounts(mounts.workspace, mounts.private, mounts.lent), stamped, len(folders), variables)


def _environments_in(mounts: Mounts) -> Iterator[str]:
    """Yield the `bin` folders of the virtual environments in the command's folders, and one level below lent ones."""
    projects = list(map(str, mounts.lasting))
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
    mounts: Mounts, stamped: tuple[tuple[str, object], ...], on_path: int, given: tuple[tuple[str, str], ...]
) -> Toolchains:
    """The first `on_path` folders are the PATH. The stamps only make the cache miss when a folder has changed."""
    finder, owners = _Finder(mounts), dict(given)
    path = [folder for folder, stamp in stamped[:on_path] if stamp and finder.add_path_folder(Path(folder))]
    for folder, _ in stamped[on_path:]:
        finder.add_environment(Path(folder))
    finder.add_own_python()
    variables = {name: owners[name] for name in _PASSED_ON if name in owners}
    home = Path(owners.get("HOME") or Path.home())
    for program, (variable, usual) in _MANAGERS.items():
        if (own := Path(owners.get(variable) or home / usual)).is_dir() and find(program, os.pathsep.join(path)):
            finder.show(own)
            variables[variable] = str(own)
    packages = tuple(home.glob(".local/lib/python3*/site-packages") if str(home / ".local/bin") in path else ())
    installations = [Path(owners[name]) for name in ("JAVA_HOME", "GOROOT") if name in owners]
    for each in (home / ".tool-versions", *installations, *packages):
        finder.show(each)
    shown = finder.outermost()
    settings = [x for folder in shown if _WHOLE.fullmatch(str(folder)) for each in _SETTINGS for x in folder.glob(each)]
    masked = tuple(dict.fromkeys([*finder.masked, *settings]))
    return Toolchains(tuple(path), tuple(shown), masked, variables, packages)


class _Finder:
    def __init__(self, mounts: Mounts) -> None:
        self._mounts = mounts
        self._shown: dict[Path, None] = {}
        self._seen: set[Path] = set()
        self.masked: list[Path] = []

    def outermost(self) -> list[Path]:
        return [each for each in self._shown if self._shown.keys().isdisjoint(each.parents)]

    def show(self, path: Path) -> bool:
        """Show a path unless it holds a private folder, and return whether a command can see it."""
        if self._mounts.is_writable(path):
            return True
        if not self._may_show(path):
            return False
        for each in dict.fromkeys((path, Path(os.path.realpath(path)))):
            if each.exists() and not self._mounts.shows(each):
                self._shown[each] = None
        return True

    def add_path_folder(self, folder: Path) -> bool:
        """Show a folder of the PATH with all that its programs need. Returns whether a command can see it."""
        folder = Path(os.path.normpath(folder))
        if self._mounts.is_writable(folder):
            self.add_environment(folder)
            return True
        is_of_the_system = self._mounts.shows(folder)
        if not self._may_show(folder):
            return False
        is_installed = self._add_installation(folder)
        if folder.name == "shims":  # mise and asdf
            self.show(folder.parent / "installs")
        if _WHOLE.match(str(folder)) or (is_of_the_system and not folder.is_relative_to("/usr/local")):
            return self.show(folder)
        entries = _entries(folder)
        programs = [each for each in entries if each.is_file() and os.access(each, os.X_OK)]
        if not is_of_the_system:
            others = [each for each in set(entries).difference(programs) if not each.is_symlink()]
            self._show_except(folder, entries, [each for each in others if _may_be_private(each, is_installed)])
        for each in programs:
            self._add_program(each)
        return True

    def _show_except(self, folder: Path, entries: list[Path], private: list[Path]) -> None:
        """Each path is a mount, so this takes the way that needs fewer."""
        if len(private) <= len(entries) / 2 or self._is_shown(folder):
            self.show(folder)
            self.masked += private
        else:
            for each in sorted(set(entries).difference(private)):
                if not each.is_symlink() or (each.is_file() and os.access(each, os.X_OK)):
                    self.show(each)

    def _is_shown(self, path: Path) -> bool:
        return self._mounts.shows(path) or not self._shown.keys().isdisjoint((path, *path.parents))

    def add_environment(self, folder: Path) -> None:
        """Show the Python that a virtual environment links to. The agent can change the link, so nothing else is."""
        hops = [each for each in _hops(folder / "python") if not self._mounts.is_writable(each)]
        is_a_python = hops and re.fullmatch(r"python[\d.]*t?", hops[-1].name) and os.access(hops[-1], os.X_OK)
        if is_a_python and any(hops[-1].parent.parent.glob("lib/python3*/os.py")):
            for each in hops:
                self._add_installation(each.parent)

    def add_own_python(self) -> None:
        for prefix in (sys.prefix, sys.base_prefix):
            self._add_installation(Path(prefix, "bin"))
        self._add_program(Path(OWN_PYTHON))

    def _add_program(self, program: Path) -> None:
        if program in self._seen:
            return
        self._seen.add(program)
        for hop in (hops := _hops(program)):
            if not (self._mounts.is_writable(hop) or self._is_shown(hop) or self._add_installation(hop.parent)):
                self.show(hop)
            if self._mounts.is_writable(hop):  # from here on the agent chooses where it leads
                return
        if interpreter := _interpreter(hops[-1]):
            self._add_program(interpreter)

    def _add_installation(self, folder: Path) -> bool:
        """Show the installation that a folder of programs belongs to, and return whether it belongs to one."""
        if whole := _WHOLE.match(str(folder)):
            return self.show(Path(whole[0]))
        prefix = folder.parent
        if folder.name in ("bin", "shims") and (prefix / "shims").is_dir() and (prefix / "versions").is_dir():
            return self.show(prefix)  # pyenv or its like, in a place of the owner's choice
        if "Cellar" in folder.parts:
            prefix = Path(*folder.parts[: folder.parts.index("Cellar")])
        elif folder.name not in _PARTS:
            return False
        if prefix in self._seen:
            return True
        if not (marks := [each for each in _MARKS if any(prefix.glob(each))]):
            return False
        self._seen.add(prefix)
        # In ~/.local or the home itself, other folders hold the owner's data.
        is_shared = prefix.name == ".local" or prefix in self._mounts.private
        parts: Iterable[str] = ("bin", "lib") if is_shared else _PARTS
        for pattern in (*parts, *(each for mark in marks for each in _OTHER_PARTS.get(mark, ()))):
            for each in prefix.glob(pattern):
                self.show(each)
        if "pyvenv.cfg" in marks:
            self.add_environment(prefix / "bin")
        return True

    def _may_show(self, path: Path) -> bool:
        real = Path(os.path.realpath(path))
        if any(each.is_relative_to(real) for each in self._mounts.private):
            return False
        # A command could turn a link in its own folders toward anything.
        return not any(self._mounts.is_writable(hop) for each in (path, *path.parents) for hop in _hops(each)[1:])


def _may_be_private(entry: Path, is_installed: bool) -> bool:
    """Whether to hide something that lies among programs and is none. The owner's own folders may hold anything."""
    is_needed = is_installed or _LIBRARY.fullmatch(entry.name)
    return bool(_CREDENTIAL.search(entry.name)) or not is_needed


def _entries(folder: Path) -> list[Path]:
    try:
        return list(folder.iterdir())
    except OSError:
        return []


def _hops(path: Path) -> list[Path]:
    """Return a path, each path that its links lead to, and its real path."""
    hops = [path]
    with suppress(OSError):
        while len(hops) < _MAX_LINKS:
            hops.append(Path(os.path.normpath(Path(os.path.realpath(hops[-1].parent), os.readlink(hops[-1])))))
    return list(dict.fromkeys([*hops, Path(os.path.realpath(path))]))


def _interpreter(program: Path) -> Path | None:
    with suppress(OSError), program.open("rb") as file:
        if found := re.match(rb"#! *(/\S+)", file.readline(500)):
            return path if (path := Path(os.fsdecode(found[1]))).is_file() and os.access(path, os.X_OK) else None
    return None
