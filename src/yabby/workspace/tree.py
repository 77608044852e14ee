"""Reads a folder into nodes, and writes nodes back. Nothing is ignored, and no link is followed."""

import os
import stat
import time
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path

from yabby.core.changes import Change, Node
from yabby.workspace.disk import open_folder, replace_file

MAX_FILE_BYTES = 100_000_000
MAX_DEPTH = 100
_UNSETTLED_NS = 2_000_000_000  # a file can change again within its clock's tick, which on FAT is this long

Stamped = tuple[int, Node]
"""A node with a stamp of its inode. While the stamp stays the same, the file is not read again."""
Keep = Callable[[str, int, Callable[[], bytes]], str | None]
"""Given a path, its size and a way to read it: stores the content and returns its digest, or None for no room."""


def scan(root: Path, known: Mapping[str, Stamped], keep: Keep) -> dict[str, Stamped | None]:
    """Where `root` differs from `known`. None stands for a path that is gone."""
    updates: dict[str, Stamped | None] = {}
    seen: list[str] = []
    recent = time.time_ns() - _UNSETTLED_NS

    def walk(folder: int, prefix: str, depth: int) -> None:
        for name in os.listdir(folder):
            path = prefix + name
            try:
                status = os.lstat(name, dir_fd=folder)
            except OSError:
                continue
            seen.append(path)
            was = known.get(path)
            if stat.S_ISDIR(status.st_mode):
                now = (0, Node("folder", stat.S_IMODE(status.st_mode)) if descend(folder, name, path, depth) else _SHUT)
            else:
                stamp = hash((status.st_ctime_ns, status.st_mtime_ns, status.st_size, status.st_ino))
                if was and was[0] == stamp:
                    continue
                now = (0 if status.st_ctime_ns > recent else stamp, _node(folder, name, path, status, keep))
            if now != was:
                updates[path] = now

    def descend(outer: int | None, name: str, path: str, depth: int) -> bool:
        try:
            folder = os.open(name, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=outer)
        except OSError:
            return False
        try:
            if depth < MAX_DEPTH:
                walk(folder, path and f"{path}/", depth + 1)
        finally:
            os.close(folder)
        return depth < MAX_DEPTH

    descend(None, str(root), "", 0)
    if len(seen) != len(known) + sum(path not in known for path in updates):
        updates |= dict.fromkeys(known.keys() - seen)
    return updates


_SHUT = Node("unkept", content="a folder that cannot be entered")


def _node(folder: int, name: str, path: str, status: os.stat_result, keep: Keep) -> Node:
    def read() -> bytes:
        with open(os.open(name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=folder), "rb") as file:
            return file.read(status.st_size + 1) or b""

    mode = stat.S_IMODE(status.st_mode)
    try:
        if stat.S_ISLNK(status.st_mode):
            return Node("link", content=os.readlink(name, dir_fd=folder))
        if (
            stat.S_ISREG(status.st_mode)
            and status.st_size <= MAX_FILE_BYTES
            and (kept := keep(path, status.st_size, read))
        ):
            return Node("file", mode, kept)
    except OSError:
        pass
    return Node("unkept", mode, f"{status.st_size} {status.st_mtime_ns}")


def apply(root: Path, changes: Iterable[Change], blob: Callable[[str], bytes]) -> dict[str, str]:
    """Bring each path from `before` to `after`. Returns the paths where that failed, with the reason."""
    failures: dict[str, str] = {}

    def attempt(work: Callable[[Path, Change], None], ordered: Iterable[Change]) -> None:
        for change in ordered:
            try:
                if change.path not in failures:
                    work(root / change.path, change)
            except OSError as error:
                failures[change.path] = error.strerror or str(error)

    def clear(path: Path, change: Change) -> None:
        before, after = change.before, change.after
        if before and not (after and after.kind == before.kind != "link"):
            with open_folder(path.parent) as folder:
                is_folder = stat.S_ISDIR(os.lstat(path.name, dir_fd=folder).st_mode)
                (os.rmdir if is_folder else os.unlink)(path.name, dir_fd=folder)

    def make(path: Path, change: Change) -> None:
        match change.after:
            case Node("file", mode, content):
                replace_file(
                    path, blob(content), mode, durable=False
                )  # the snapshots have it, and there may be thousands
            case Node("link", _, target):
                with open_folder(path.parent, create=True) as folder:
                    os.symlink(target, path.name, dir_fd=folder)
            case Node("folder"):
                with open_folder(path, create=True):
                    pass

    def set_mode(path: Path, change: Change) -> None:
        if change.after and change.after.kind == "folder":
            with open_folder(path.parent) as outer:
                folder = os.open(path.name, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=outer)
            os.fchmod(folder, change.after.mode)
            os.close(folder)

    outermost_first = sorted(changes, key=lambda change: change.path)
    attempt(clear, reversed(outermost_first))
    attempt(make, outermost_first)
    attempt(set_mode, reversed(outermost_first))
    return failures
