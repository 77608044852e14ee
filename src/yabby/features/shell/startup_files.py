"""Removes from a command's $HOME the files that programs would run or obey by themselves.

Otherwise one command could leave code behind for a later one that has more rights, such as the network. The command
controls the folder, so no link in it is followed.
"""

import ast
import os
import re
import stat
from collections.abc import Iterator, Mapping
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path
from secrets import token_hex

from yabby.sandbox.mounts import TMP
from yabby.workspace.disk import delete_tree, open_folder, read_file, replace_file, set_folder_mode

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
    "org",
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
_MAX_PTH_BYTES = 100_000
_EDITABLE = re.compile(r"import (__editable___\w+_finder);")


def _as_patterns(paths: list[list[str]]) -> Patterns:
    firsts = dict.fromkeys(each[0] for each in paths)
    return {x: _as_patterns([each[1:] for each in paths if each[0] == x and each[1:]]) or None for x in firsts}


_PATTERNS = _as_patterns([each.casefold().split("/") for each in _FILES])  # macOS ignores letter case


def remove_startup_files(home: Path, tmp: Path | None) -> list[str]:
    """Remove them, and return their names. Raises `OSError` if one stays. `tmp` is the commands' /tmp."""
    removed = []
    for path, status in list(_matches(home, _PATTERNS)):
        name = f"~/{path.relative_to(home)}"
        if path.suffix.casefold() == ".pth" and stat.S_ISREG(status.st_mode) and status.st_size < _MAX_PTH_BYTES:
            with suppress(OSError):  # one that cannot be read is removed
                removed += [f"part of {name}"] if _keep_only_folders(path, tmp) else []
                continue
        with suppress(FileNotFoundError), open_folder(path.parent) as folder:
            # Renaming always works, however deep or locked a folder is.
            os.rename(path.name, aside := f".removed-{token_hex(4)}", src_dir_fd=folder, dst_dir_fd=folder)
            delete_tree(path.with_name(aside))
            removed.append(name)
    return removed


def _matches(folder: Path, patterns: Patterns) -> Iterator[tuple[Path, os.stat_result]]:
    """Yield each start-up file, and each link on the way to one, with its status."""
    wildcards = [each for each in patterns if "*" in each]
    with suppress(FileNotFoundError), os.scandir(folder) as entries:
        for entry in entries:
            name = entry.name.casefold()
            if (
                key := name if name in patterns else next((x for x in wildcards if fnmatchcase(name, x)), None)
            ) is None:
                continue
            status = entry.stat(follow_symlinks=False)
            if (inner := patterns[key]) is None or entry.is_symlink():
                yield folder / entry.name, status
            elif stat.S_ISDIR(status.st_mode):
                if status.st_mode & 0o700 != 0o700:  # a folder that cannot be listed can still be used
                    set_folder_mode(folder / entry.name, 0o700)
                yield from _matches(folder / entry.name, inner)


def _keep_only_folders(file: Path, tmp: Path | None) -> bool:
    """Take the code out of a .pth file, which Python would run at every start. Returns whether something was lost."""
    old = read_file(file, 1)
    lines = [each.rstrip() for each in old.decode(errors="replace").splitlines() if each.strip()[:1] not in ("", "#")]
    lines = [x for line in lines for x in _editable_folders(file.parent, line) or [line]]
    folders = [each for each in lines if re.fullmatch(r"(?!import\s)[\w./][^\0]*", each)]
    kept = [each for each in folders if ".." not in each.split("/") and _is_plain_folder(file.parent / each, tmp)]
    if (new := "".join(f"{each}\n" for each in kept).encode()) != old:
        replace_file(file, new, 0o644, durable=False)
    return kept != lines


def _editable_folders(packages: Path, line: str) -> list[str]:
    """Return the folders of a project that setuptools has installed with `pip install -e`, without running its code."""
    if not (found := _EDITABLE.match(line)):
        return []
    finder = packages / f"{found[1]}.py"
    with suppress(OSError, SyntaxError, ValueError, TypeError, AttributeError, RecursionError):
        if mapping := re.search(r"^MAPPING\b.*?= (\{.*\})$", read_file(finder, 1).decode(), re.M):
            folders = dict.fromkeys(os.path.dirname(each) for each in ast.literal_eval(mapping[1]).values())
            return [each for each in folders if os.path.isabs(each) and each.isprintable()]
    return []


def _is_plain_folder(folder: Path, tmp: Path | None) -> bool:
    """Whether Python would import nothing from there unasked. A link could lead elsewhere for a command than here."""
    in_tmp = [tmp / folder.relative_to(TMP)] if tmp and folder.is_relative_to(TMP) else []
    for each in (folder, *in_tmp):
        try:
            names = {name.partition(".")[0].casefold() for name in os.listdir(each)}
        except FileNotFoundError:
            names = set()
        except OSError:
            return False
        if os.path.realpath(each) != str(each) or not names.isdisjoint(_IMPORTED_UNASKED):
            return False
    return True
