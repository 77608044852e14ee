"""Finds skill folders on disk, and reads and hashes their content."""

import os
import re
import stat
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from yabby.core import skill_file
from yabby.core.changes import digest
from yabby.core.notices import Notice
from yabby.core.skill_file import SkillFile
from yabby.workspace.disk import list_folder, read_file

MAX_DEPTH = 6
MAX_FILES, MAX_MEGABYTES = 2_000, 50
MAX_FOLDERS = 20_000
IGNORED_NAMES = re.compile(
    r"node_modules|\.venv|\.git|\.clawhub|\.clawdhub|__pycache__|__MACOSX|\.DS_Store|"
    r"Thumbs\.db|desktop\.ini|\._.*"
)
"""Names that are no part of a skill."""


@dataclass(frozen=True)
class Skill:
    file: SkillFile
    path: Path
    """The path of the SKILL.md, as it was found."""
    folder: Path
    """The skill's folder, with links resolved."""
    digest: str = ""
    """The digest of the SKILL.md."""

    @property
    def name(self) -> str:
        return self.file.name


def is_skill_file(name: str) -> bool:
    return name.casefold() == "skill.md"


def skills_under(root: Path) -> Iterator[Skill]:
    """Yield the skills under `root`, the shallowest first. `root` may itself be a skill."""
    waiting, seen = [(root, Path(os.path.realpath(root)), 0)], set[Path]()
    for place, real, depth in waiting:
        if real in seen or len(seen) > MAX_FOLDERS:
            continue
        seen.add(real)
        try:
            entries = sorted(list_folder(real), key=lambda each: each[0])
        except OSError:
            continue
        if found := next((each for each in entries if is_skill_file(each[0])), None):
            yield _skill(place / found[0], real, _stamp(found[1]))
            if depth or root.name.casefold() != "skills":
                continue
        if not found and (misnamed := next((x for x, _ in entries if x.casefold() == "skill.md.txt"), None)):
            yield Skill(
                SkillFile(place.name, problem=Notice("Rename {misnamed} to SKILL.md.", misnamed=misnamed)),
                place / misnamed,
                real,
            )
        for name, status in entries if depth < MAX_DEPTH else ():
            if name.startswith(".") or IGNORED_NAMES.fullmatch(name):
                continue
            if stat.S_ISDIR(status.st_mode):
                waiting.append((place / name, real / name, depth + 1))
            elif stat.S_ISLNK(status.st_mode):
                waiting.append((place / name, Path(os.path.realpath(real / name)), depth + 1))


def _stamp(status: os.stat_result) -> tuple[int, ...]:
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


@lru_cache(maxsize=5_000)
def _skill(path: Path, folder: Path, stamp: tuple[int, ...]) -> Skill:
    try:
        data = read_file(folder / path.name, 1)
    except OSError as error:
        cause = (
            Notice("It is a link; link the whole folder instead")
            if (folder / path.name).is_symlink()
            else error.strerror
        )
        return Skill(
            SkillFile(path.parent.name, problem=Notice("SKILL.md cannot be read. {why}.", why=cause)), path, folder
        )
    return Skill(skill_file.read(data, path.parent.name), path, folder, digest(data))


def _entries(folder: Path) -> list[tuple[str, os.stat_result]]:
    """Return the skill's files with their status. Raises `ValueError` if they are too many or too large."""
    found, waiting, size = list[tuple[str, os.stat_result]](), [""], 0
    for inner in waiting:
        for name, status in list_folder(folder / inner):
            if IGNORED_NAMES.fullmatch(name):
                continue
            if stat.S_ISDIR(status.st_mode):
                waiting.append(f"{inner}{name}/")
            else:
                found.append((inner + name, status))
                size += status.st_size
        check_size(max(len(found), len(waiting)), size)
    return sorted(found, key=lambda each: each[0])


def check_size(files: int, size: int) -> None:
    if files > MAX_FILES or size > MAX_MEGABYTES * 1_000_000:
        raise ValueError(
            Notice("A skill may have {limit} files, of {other} MB in all.", limit=f"{MAX_FILES:,}", other=MAX_MEGABYTES)
        )


def digests(folder: Path) -> dict[str, str]:
    """Return each file's digest. A link counts by where it points. Raises `ValueError` or `OSError`."""
    return {name: _digest(folder / name, _stamp(status)) for name, status in _entries(folder)}


def digest_of(path: Path) -> str | None:
    """Return one file's digest, as `digests` would, or None if it is missing or cannot be read."""
    try:
        return _digest(path, _stamp(path.lstat()))
    except OSError:
        return None


@lru_cache(maxsize=50_000)
def _digest(path: Path, stamp: tuple[int, ...]) -> str:
    return f"link to {os.readlink(path)}" if path.is_symlink() else digest(read_file(path, MAX_MEGABYTES))


def content(folder: Path) -> tuple[dict[str, bytes], set[str]]:
    """Return the skill's files, and which of them are executable. Raises `ValueError` or `OSError`."""
    entries = _entries(folder)
    if odd := next((name for name, status in entries if not stat.S_ISREG(status.st_mode)), None):
        raise ValueError(Notice("{odd} is a link or a special file. A skill may hold only plain files.", odd=odd))
    files = {name: read_file(folder / name, MAX_MEGABYTES) for name, _ in entries}
    return files, {name for name, status in entries if status.st_mode & stat.S_IXUSR}


def hash_of(by_file: Mapping[str, str]) -> str:
    return digest(b"".join(os.fsencode(f"{name}\0{each}\0") for name, each in sorted(by_file.items())))
