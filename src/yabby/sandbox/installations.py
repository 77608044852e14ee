"""`InstallationFinder`: finds the files that a program needs, and the owner's files among them that must stay hidden.

It knows the usual layouts: version managers such as pyenv, installations such as conda, Homebrew, Node and virtual
environments, and packages under node_modules. Of any other folder, only the programs and libraries in it are shown.

An agent can put links and whole fake installations into the folders that it writes. So no link there is followed,
except a virtual environment's to a real Python.
"""

import os
import re
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from yabby.paths import is_inside
from yabby.sandbox.mounts import Mounts

_MAX_LINKS = 40
_MAX_MOUNTS_FOR_A_FOLDER = 500
_STARTS_OF_PROGRAMS = (b"#!", b"\x7fELF", b"\xcf\xfa\xed\xfe", b"\xca\xfe\xba\xbe")  # the last two are macOS's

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
_ONLY_SOFTWARE = re.compile(
    r".*?/(?:\.(?:pyenv|rbenv|nodenv|goenv|jenv|asdf|volta|rustup)|\.nvm/versions|\.sdkman/candidates|"
    r"uv/python|mise/installs|fnm/node-versions|node_modules/(?:@[^/]+/)?[^/.][^/]*)(?=/|$)"
)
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


class InstallationFinder:
    def __init__(self, mounts: Mounts, changeable: Sequence[Path]) -> None:
        """`changeable` has the folders that agents can write, besides those of `mounts`."""
        self._mounts, self._changeable = mounts, (*mounts.writable, *changeable)
        self._shown: dict[Path, None] = {}
        self._masked: list[Path] = []
        self._seen: set[Path] = set()

    def shown(self) -> tuple[Path, ...]:
        return tuple(each for each in self._shown if self._shown.keys().isdisjoint(each.parents))

    def masked(self) -> tuple[Path, ...]:
        whole = [each for each in self.shown() if _ONLY_SOFTWARE.fullmatch(str(each))]
        settings = [file for folder in whole for pattern in _SETTINGS for file in folder.glob(pattern)]
        return tuple(dict.fromkeys([*self._masked, *settings]))

    def show(self, path: Path) -> bool:
        """Show a path if that is safe, and return whether it was."""
        if not self._may_show(path):
            return False
        for each in dict.fromkeys((path, _real(path))):
            if each.exists() and not self._mounts.shows(each):
                self._shown[each] = None
        return True

    def add_path_folder(self, folder: Path) -> bool:
        """Show a folder of the PATH with all that its programs need. Returns whether a command can see it."""
        folder = Path(os.path.normpath(folder))
        if self._mounts.is_writable(folder):
            self.add_base_python(folder)
            return True
        if not self._may_show(folder):
            return False
        is_of_the_system, is_installed = self._mounts.shows(folder), self._add_installation(folder)
        if folder.name == "shims":  # mise and asdf
            self.show(folder.parent / "installs")
        if _ONLY_SOFTWARE.match(str(folder)) or (is_of_the_system and not folder.is_relative_to("/usr/local")):
            return self.show(folder)
        entries = _entries(folder)
        programs = set(filter(_is_a_program, entries))
        others = [each for each in entries if each not in programs and not each.is_symlink()]
        private = [] if is_of_the_system else [each for each in others if _may_be_private(each, is_installed)]
        if not self._show_except(folder, {*programs, *others}.difference(private), private):
            return False
        for each in sorted(programs):
            self._add_program(each)
        return True

    def add_base_python(self, folder: Path) -> None:
        """Show the Python that a virtual environment's `bin` folder links to."""
        links = [each for each in _hops(folder / "python") if not self._mounts.is_writable(each)]
        real = _real(folder / "python")
        is_a_python = re.fullmatch(r"python[\d.]*t?", real.name) and any(real.parent.parent.glob("lib/python3*/os.py"))
        if not (is_a_python and all(map(self._may_show, links))):
            return
        for each in links:
            if _real(each.parent) == real.parent:  # uv reaches it through a link to its folder
                self._add_installation(each.parent)
            elif not self._is_shown(each):
                self.show(each)

    def add_own_python(self) -> None:
        for prefix in (sys.prefix, sys.base_prefix):
            self._add_installation(Path(prefix, "bin"))
        self._add_program(Path(sys.executable))

    def _show_except(self, folder: Path, wanted: set[Path], private: list[Path]) -> bool:
        """Each path is a mount, so this takes the way that needs fewer. Returns False if both need too many."""
        if min(len(wanted), len(private)) > _MAX_MOUNTS_FOR_A_FOLDER:
            return False
        if len(private) <= len(wanted) or self._is_shown(folder):
            self._masked += private
            return self.show(folder)
        for each in sorted(wanted):
            self.show(each)
        return True

    def _add_program(self, program: Path) -> None:
        if program in self._seen:
            return
        self._seen.add(program)
        for hop in (hops := _hops(program)):
            if is_inside(hop, *self._changeable):
                return
            if not (self._is_shown(hop) or self._add_installation(hop.parent)):
                self.show(hop)
        if interpreter := _interpreter(hops[-1]):
            self._add_program(interpreter)

    def _add_installation(self, folder: Path) -> bool:
        """Show the installation that a folder of programs belongs to, and return whether it belongs to one."""
        if whole := _ONLY_SOFTWARE.match(str(folder)):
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
        holds_owners_data = prefix.name == ".local" or prefix in self._mounts.private
        parts = ("bin", "lib") if holds_owners_data else _PARTS
        for pattern in (*parts, *(each for mark in marks for each in _OTHER_PARTS.get(mark, ()))):
            for each in prefix.glob(pattern):
                if _real(each).is_relative_to(_real(prefix)):
                    self.show(each)
        if "pyvenv.cfg" in marks:
            self.add_base_python(prefix / "bin")
        return True

    def _is_shown(self, path: Path) -> bool:
        return self._mounts.shows(path) or not self._shown.keys().isdisjoint((path, *path.parents))

    def _may_show(self, path: Path) -> bool:
        if any(each.is_relative_to(_real(path)) for each in self._mounts.private):
            return False
        return not any(is_inside(hop, *self._changeable) for each in (path, *path.parents) for hop in _hops(each))


def _real(path: Path) -> Path:
    return Path(os.path.realpath(path))


def _is_a_program(entry: Path) -> bool:
    """The right to execute does not tell, since on some disks every file has it."""
    with suppress(OSError):
        if entry.is_file() and os.access(entry, os.X_OK):
            with entry.open("rb") as file:
                return file.read(4).startswith(_STARTS_OF_PROGRAMS)
    return False


def _may_be_private(entry: Path, is_installed: bool) -> bool:
    """Whether to hide something that lies among programs and is none. The owner's own folders may hold anything."""
    is_a_bare_script = not entry.suffix and entry.is_file() and os.access(entry, os.X_OK)
    is_needed = is_installed or is_a_bare_script or _LIBRARY.fullmatch(entry.name)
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
    return list(dict.fromkeys([*hops, _real(path)]))


def _interpreter(program: Path) -> Path | None:
    with suppress(OSError), program.open("rb") as file:
        if found := re.match(rb"#! *(/\S+)", file.readline(500)):
            return path if (path := Path(os.fsdecode(found[1]))).is_file() and os.access(path, os.X_OK) else None
    return None
