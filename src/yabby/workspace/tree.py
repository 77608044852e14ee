"""Reads a folder into nodes, and writes nodes back. Nothing is ignored, and no link is followed."""

import os
import stat
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path

from yabby.core.changes import SPECIAL, Change, Node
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
            if stat.S_ISDIR(status.st_mode):
                descend(folder, name, path, stat.S_IMODE(status.st_mode), depth)
                continue
            seen.append(path)
            was, stamp = known.get(path), hash((status.st_ctime_ns, status.st_mtime_ns, status.st_size, status.st_ino))
            if was is None or was[0] != stamp:
                now = (0 if status.st_ctime_ns > recent else stamp, _node(folder, name, path, status, keep))
                if now != was:
                    updates[path] = now

    def descend(outer: int | None, name: str, path: str, mode: int, depth: int) -> None:
        seen.append(path)
        if changed := known.get(path) != (now := (0, Node("folder", mode))):
            updates[path] = now
        prefix = "" if path == "." else f"{path}/"
        # Shutting a folder must not hide what was done in it. One that was shut already is left as it is.
        shut = mode & 0o500 != 0o500 and changed and path in known
        with ExitStack() as stack:
            try:
                if shut:
                    _set_mode(root / path, mode | 0o500)
                    stack.callback(_set_mode, root / path, mode)
                folder = os.open(name, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=outer)
                stack.callback(os.close, folder)
                os.lstat(".", dir_fd=folder)
            except OSError:
                seen.extend(each for each in known if each.startswith(prefix) and each != path)
                return
            if depth < MAX_DEPTH:
                walk(folder, prefix, depth + 1)

    if root.is_dir():
        descend(None, str(root), ".", stat.S_IMODE(root.stat().st_mode), 0)
    if len(seen) != len(known) + sum(path not in known for path in updates):
        updates |= dict.fromkeys(known.keys() - seen)
    return updates


def _set_mode(path: Path, mode: int) -> None:
    with open_folder(path) as folder:
        os.chmod(f"/proc/self/fd/{folder}" if hasattr(os, "O_PATH") else folder, mode)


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
    mark = f"{status.st_size} {status.st_mtime_ns} {status.st_ino}"
    return Node("unkept", mode, mark) if stat.S_ISREG(status.st_mode) else SPECIAL


def apply(
    root: Path, changes: Sequence[Change], moves: Mapping[Change, Change], blob: Callable[[str], bytes]
) -> dict[str, str]:
    """Bring each path from `before` to `after`. Returns the paths where that failed, with the reason.

    `moves` are made by renaming: each is the change that removes a file, with the one that makes it elsewhere.
    """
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

    def move(path: Path, change: Change) -> None:
        target = root / moves[change].path
        with open_folder(path.parent) as source, open_folder(target.parent, create=True) as folder:
            os.rename(path.name, target.name, src_dir_fd=source, dst_dir_fd=folder)

    # A read-only folder is opened up for the work, and all folders get their modes at the end.
    modes: dict[Path, int] = {}
    above = {root / parent for each in [*changes, *moves, *moves.values()] for parent in Path(each.path).parents}
    for path in sorted(above):
        with suppress(OSError):
            if (mode := os.lstat(path).st_mode) & 0o700 != 0o700:
                _set_mode(path, stat.S_IMODE(mode) | 0o700)
                modes[path] = stat.S_IMODE(mode)
    outermost_first = sorted(changes, key=lambda change: root / change.path)
    attempt(move, moves)
    attempt(clear, reversed(outermost_first))
    attempt(make, outermost_first)
    modes |= {root / each.path: each.after.mode for each in changes if each.after and each.after.kind == "folder"}
    for path in sorted(modes, reverse=True):
        with suppress(OSError):
            _set_mode(path, modes[path])
    return failures
