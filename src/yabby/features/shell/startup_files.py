"""Removes from a command's $HOME the files that programs would run or obey by themselves.

Otherwise one command could leave code behind for a later one that has more rights, such as the network. The command
controls the folder, so no link in it is followed.
"""

import ast
import os
import re
import shutil
import stat
from collections.abc import Iterator, Mapping
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path

from yabby.workspace.disk import open_folder, read_file, replace_file

Patterns = Mapping[str, "Patterns | None"]
"""Names in a folder, each with the patterns inside it, or with None if it is a start-up file itself."""

PYTHON_PACKAGES = ".local/lib/python*/site-packages"
# Python imports the first two at every start, and its own modules look for the others on systems that lack them.
_IMPORTED_UNASKED = (
    "sitecustomize",
    "usercustomize",
    "apport_python_hook",
    "msvcrt",
    "_winapi",
    "_wmi",
    "nt",
    "winreg",
)
_FILES = (
    *(".bashrc", ".bash_profile", ".bash_login", ".bash_logout", ".bash_aliases", ".profile", ".kshrc", ".cshrc"),
    *(
        ".tcshrc",
        ".zshenv",
        ".zshrc",
        ".zprofile",
        ".zlogin",
        ".config/fish",
        ".tmux.conf",
        ".config/tmux",
        ".screenrc",
    ),
    *(".gitconfig", ".config/git", ".hgrc", ".ssh/config", ".curlrc", ".config/curlrc", ".wgetrc", ".netrc"),
    *(".pip/pip.conf", ".config/pip", ".config/uv/uv.toml", ".pydistutils.cfg", ".pdbrc", ".ipython/profile_*/startup"),
    *(".config/matplotlib/matplotlibrc", ".condarc", ".mambarc", ".npmrc", ".local/etc/npmrc", ".yarnrc*"),
    *(".config/pnpm/rc", ".bunfig.toml", ".node_modules", ".node_libraries", ".cargo/config", ".cargo/config.toml"),
    *(".config/go/env", ".gemrc", ".irbrc", ".mavenrc", ".gradle/init.*", ".Rprofile", ".Renviron", ".sqliterc"),
    *(".psqlrc", ".jq", ".vimrc", ".gdbinit", ".latexmkrc", ".config/yt-dlp", "yt-dlp.conf", ".gnuplot"),
    *(f"{PYTHON_PACKAGES}/{name}{ending}" for name in _IMPORTED_UNASKED for ending in ("", ".*")),
    f"{PYTHON_PACKAGES}/*.pth",
)
_EDITABLE = re.compile(r"import (__editable___\w+_finder);")


def _as_patterns(paths: list[list[str]]) -> Patterns:
    firsts = dict.fromkeys(each[0] for each in paths)
    return {x: _as_patterns([each[1:] for each in paths if each[0] == x and each[1:]]) or None for x in firsts}


_PATTERNS = _as_patterns([each.casefold().split("/") for each in _FILES])  # macOS ignores letter case


def remove_startup_files(home: Path) -> list[str]:
    """Remove them, and return their names. Raises `OSError` if one stays."""
    removed = []
    for path, is_file in list(_matches(home, _PATTERNS)):
        if is_file and path.suffix.casefold() == ".pth":
            _keep_only_folders(path)
            continue
        with suppress(FileNotFoundError), open_folder(path.parent) as folder:
            if stat.S_ISDIR(os.lstat(path.name, dir_fd=folder).st_mode):
                shutil.rmtree(path.name, dir_fd=folder)
            else:
                os.unlink(path.name, dir_fd=folder)
            removed.append(f"~/{path.relative_to(home)}")
    return removed


def _matches(folder: Path, patterns: Patterns) -> Iterator[tuple[Path, bool]]:
    """Yield each start-up file, and each link on the way to one, with whether it is a regular file."""
    wildcards = [each for each in patterns if "*" in each]
    with suppress(FileNotFoundError), os.scandir(folder) as entries:
        for entry in entries:
            name = entry.name.casefold()
            if (
                key := name if name in patterns else next((x for x in wildcards if fnmatchcase(name, x)), None)
            ) is None:
                continue
            if (inner := patterns[key]) is None or entry.is_symlink():
                yield folder / entry.name, entry.is_file(follow_symlinks=False)
            elif entry.is_dir(follow_symlinks=False):
                yield from _matches(folder / entry.name, inner)


def _keep_only_folders(file: Path) -> None:
    """Take the code out of a .pth file, which Python would run at every start. Its folders stay importable."""
    old = read_file(file, 1)
    lines = [each.rstrip() for each in old.decode(errors="replace").splitlines()]
    folders = [each for each in lines if re.fullmatch(r"(?!import\s)[\w./][^\0]*", each)]
    for finder in filter(None, map(_EDITABLE.match, lines)):
        folders += _editable_folders(file.with_name(f"{finder[1]}.py"))
    new = "".join(f"{each}\n" for each in folders if _is_plain_folder(file.parent / each)).encode()
    if new != old:
        replace_file(file, new, 0o644, durable=False)


def _editable_folders(finder: Path) -> list[str]:
    """Return the folders of a project that setuptools has installed with `pip install -e`, without running its code."""
    with suppress(OSError, SyntaxError, ValueError, TypeError, AttributeError, RecursionError):
        if mapping := re.search(r"^MAPPING\b.*?= (\{.*\})$", read_file(finder, 1).decode(), re.M):
            folders = dict.fromkeys(os.path.dirname(each) for each in ast.literal_eval(mapping[1]).values())
            return [each for each in folders if os.path.isabs(each) and each.isprintable()]
    return []


def _is_plain_folder(folder: Path) -> bool:
    """Whether Python would import nothing from there unasked."""
    try:
        return {each.partition(".")[0].casefold() for each in os.listdir(folder)}.isdisjoint(_IMPORTED_UNASKED)
    except OSError:
        return False
