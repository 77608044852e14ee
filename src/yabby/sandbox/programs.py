"""Finds what a sandbox must show so that a program which is installed outside the system's folders can run."""

import os
import shutil
from contextlib import suppress
from pathlib import Path

from yabby.sandbox.mounts import Mounts

_MAX_STEPS = 40


def locate_with_dependencies(names: list[str], search_path: str, mounts: Mounts) -> tuple[dict[str, str], list[Path]]:
    """Return the real paths of the programs that `mounts` does not show, and the files and folders that they need."""
    programs, shown = dict[str, str](), list[Path]()
    waiting = [(name, found) for name in names if (found := find(name, search_path))]
    for name, found in waiting:
        real = Path(os.path.realpath(found))
        if len(waiting) > _MAX_STEPS or (mounts.shows(Path(found)) and mounts.shows(real)) or mounts.is_writable(real):
            continue
        programs |= {name: str(real)} if name else {}
        shown.append(_installation(real, mounts) or real)
        if not name and (around := _installation(Path(found), mounts)):  # a virtual environment, whose python is a link
            shown.append(around)
        match _interpreter(real):
            case [first, *rest] if first.endswith("/env"):
                inner = next((each for each in rest if not each.startswith("-")), "")
                waiting += [(inner, path) for path in filter(None, [find(inner, search_path)])]
            case [first, *_] if os.path.isfile(first):
                waiting.append(("", first))
    return programs, [each for each in dict.fromkeys(shown) if not mounts.shows(each)]


def find(name: str, search_path: str) -> str | None:
    """Look a program up by name. A path is refused, since a skill must not be able to name any file as its program."""
    folders = os.pathsep.join(filter(os.path.isabs, search_path.split(os.pathsep)))
    return None if "/" in name or "\0" in name or not folders else shutil.which(name, path=folders)


def _interpreter(program: Path) -> list[str]:
    with suppress(OSError), program.open("rb") as file:
        if (line := file.readline(500)).startswith(b"#!"):
            return os.fsdecode(line[2:]).split()
    return []


def _installation(program: Path, mounts: Mounts) -> Path | None:
    """Return the folder with a program's libraries, but never one such as ~/.local that holds the owner's data too."""
    parts, prefix = program.parts, program.parent.parent
    if "node_modules" in parts[:-2]:
        at = parts.index("node_modules") + 1
        return Path(*parts[: at + 2 if parts[at].startswith("@") else at + 1])
    if "Cellar" in parts:
        return Path(*parts[: parts.index("Cellar")])
    is_shared = any(each.is_relative_to(prefix) or each == prefix.parent for each in mounts.private)
    is_own = (prefix / "pyvenv.cfg").exists() or ((prefix / "lib").is_dir() and not is_shared)
    holds_private = any(each.is_relative_to(prefix) for each in mounts.private)
    return prefix if program.parent.name == "bin" and is_own and not holds_private else None
