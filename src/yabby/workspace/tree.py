"""Scans a folder for differences from its snapshot, and applies changes to it on disk. It follows no link."""

import errno
import os
import stat
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path

from yabby.core.changes import MAX_DEPTH, SPECIAL, Change, Node
from yabby.core.notices import Notice
from yabby.workspace.disk import is_abandoned_temp_file, open_file, open_folder, replace_file, set_folder_mode

_UNKNOWN_SIZE = 2**62  # so large that no copy is tried
_UNSETTLED_NS = 2_000_000_000  # a file can change again within its clock's tick, which on FAT is this long

Stamped = tuple[int, Node]
"""A node with a stamp of its inode. While the stamp stays the same, the file is not read again."""


class ScanInterrupted(Exception):
    """The scan was told to stop."""


@dataclass
class Differences:
    updates: dict[str, Stamped | None] = field(default_factory=dict)
    """The new node at each path, or None for one that is gone. A regular file is unkept, since it has not been read."""
    unlisted: list[str] = field(default_factory=list)
    """The folders that could not be opened."""


@contextmanager
def scan(
    root: Path,
    known: Mapping[str, Stamped],
    stop: threading.Event | None = None,
    is_left_out: Callable[[Path, str], bool] | None = None,
) -> Iterator[Differences]:
    """Find where `root` differs from `known`. Within the block, the owner's unreadable folders are readable.

    `is_left_out` tells from the root and a folder's path whether to act as if that folder were not there.
    """
    found, seen, recent = Differences(), list[str](), time.time_ns() - _UNSETTLED_NS
    updates, modes = found.updates, ExitStack()

    def walk(folder: int, prefix: str, depth: int) -> None:
        if stop and stop.is_set():
            raise ScanInterrupted
        for name in os.listdir(folder):
            path = prefix + name
            try:
                status = os.lstat(name, dir_fd=folder)
            except OSError:
                continue
            if stat.S_ISDIR(status.st_mode):
                if not (is_left_out and is_left_out(root, path)):
                    descend(folder, name, path, status, depth)
                continue
            seen.append(path)
            stamp = hash((status.st_ctime_ns, status.st_mtime_ns, status.st_size, status.st_ino))
            previous = known.get(path)
            if previous is None or previous[0] != stamp:
                updates[path] = (0 if status.st_ctime_ns > recent else stamp, _node(folder, name, status))

    def descend(outer: int | None, name: str, path: str, status: os.stat_result, depth: int) -> None:
        mode = stat.S_IMODE(status.st_mode)
        seen.append(path)
        node = Node("folder", mode) if depth < MAX_DEPTH else Node.unkept(mode, _UNKNOWN_SIZE, 0, status.st_ino)
        if known.get(path) != (0, node):
            updates[path] = (0, node)
        if depth >= MAX_DEPTH:
            return
        prefix = "" if path == "." else f"{path}/"
        with ExitStack() as stack:
            try:
                # Shutting a folder must not hide what was done in it.
                if mode & 0o500 != 0o500 and status.st_uid == os.geteuid():
                    set_folder_mode(root / path, mode | 0o500)
                    modes.callback(set_folder_mode, root / path, mode)
                folder = os.open(name, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=outer)
                stack.callback(os.close, folder)
                os.lstat(".", dir_fd=folder)
            except OSError:
                seen.extend(each for each in known if each.startswith(prefix) and each != path)
                found.unlisted.append(path)
                return
            walk(folder, prefix, depth + 1)

    with modes:
        if root.is_dir():
            descend(None, str(root), ".", root.stat(), 0)
        if len(seen) != len(known) + sum(path not in known for path in updates):
            updates |= dict.fromkeys(known.keys() - seen)
        _remove_temp_files(root, known, updates)
        yield found


def _remove_temp_files(root: Path, known: Mapping[str, Stamped], updates: dict[str, Stamped | None]) -> None:
    """Delete the temporary files of a process that was killed. A file that was only given such a name stays."""
    leftovers = {
        x: update[1] for x, update in updates.items() if update and is_abandoned_temp_file(x.rpartition("/")[2])
    }
    moved = {node.inode for _, node in known.values() if node.lacks_copy} if leftovers else set()
    for path, node in leftovers.items():
        if path not in known and node.lacks_copy and node.inode not in moved:
            with suppress(OSError), open_folder((root / path).parent) as folder:
                os.unlink((root / path).name, dir_fd=folder)
                del updates[path]


def _node(folder: int, name: str, status: os.stat_result) -> Node:
    if stat.S_ISLNK(status.st_mode):
        with suppress(OSError):
            return Node("link", content=os.readlink(name, dir_fd=folder))
    return unkept_node(status)


def unkept_node(status: os.stat_result) -> Node:
    if not stat.S_ISREG(status.st_mode):
        return SPECIAL
    return Node.unkept(stat.S_IMODE(status.st_mode), status.st_size, status.st_mtime_ns, status.st_ino)


def read(path: Path, node: Node) -> bytes | None:
    """Return an unkept file's content, or None if it cannot be read or no longer matches `node`."""
    with suppress(OSError), open_file(path) as file:
        data = file.read(node.size + 1)
        if unkept_node(os.fstat(file.fileno())).content == node.content:
            return data
    return None


@dataclass
class TreeWrite:
    failures: dict[str, str] = field(default_factory=dict)
    """The paths that stay as they were, with the reason."""
    set_aside: dict[str, str] = field(default_factory=dict)
    """The new path of each file that was in the way and has no copy."""


def apply(
    root: Path, changes: Sequence[Change], moves: Mapping[Change, Change], blob: Callable[[str], bytes]
) -> TreeWrite:
    """Bring each path from `before` to `after`. A file without a copy is never removed or overwritten.

    `moves` has each change that takes such a file from its path, with the one that puts it elsewhere. Any other such
    file is renamed.
    """
    result = TreeWrite()

    def attempt(work: Callable[[Path, Change], None], ordered: Iterable[Change]) -> None:
        for change in ordered:
            try:
                if change.path not in result.failures:
                    work(root / change.path, change)
            except OSError as error:
                result.failures[change.path] = error.strerror or Notice.of(error)

    def clear(path: Path, change: Change) -> None:
        before, after = change.before, change.after
        if before and not before.lacks_copy and not (after and after.kind == before.kind != "link"):
            with open_folder(path.parent) as folder:
                is_folder = stat.S_ISDIR(os.lstat(path.name, dir_fd=folder).st_mode)
                (os.rmdir if is_folder else os.unlink)(path.name, dir_fd=folder)

    def set_aside(path: Path, change: Change) -> None:
        names = (path.with_stem(f"{path.stem} (set aside{f' {n}' if n > 1 else ''})") for n in count(1))
        _rename(path, aside := next(each for each in names if not os.path.lexists(each)))
        result.set_aside[change.path] = str(aside.relative_to(root))

    def move(path: Path, change: Change) -> None:
        _rename(root / result.set_aside.get(change.path, change.path), root / moves[change].path)
        result.set_aside.pop(change.path, None)

    def make(path: Path, change: Change) -> None:
        match change.after:
            case Node("file", mode, content):
                replace_file(path, blob(content), mode, durable=False)  # there may be thousands, and each has a copy
            case Node("link", _, target):
                with open_folder(path.parent, create=True) as folder:
                    os.symlink(target, path.name, dir_fd=folder)
            case Node("folder"):
                with open_folder(path, create=True):
                    pass
            case Node("unkept", mode) as node:
                _set_file_mode(path, node, mode)

    # A read-only folder is opened up for the work, and all folders get their modes at the end.
    modes: dict[Path, int] = {}
    for path in sorted({root / parent for each in changes for parent in Path(each.path).parents}):
        with suppress(OSError):
            if (mode := os.lstat(path).st_mode) & 0o700 != 0o700:
                set_folder_mode(path, stat.S_IMODE(mode) | 0o700)
                modes[path] = stat.S_IMODE(mode)
    outermost_first = sorted(changes, key=lambda change: root / change.path)
    leaving = [each for each in changes if each.before and each.before.lacks_copy and not _keeps_content(each)]
    targets = {each.path for each in moves.values()}
    attempt(set_aside, [each for each in leaving if each not in moves or each.path in targets])
    attempt(clear, [each for each in reversed(outermost_first) if each.path in targets])
    attempt(move, moves)
    result.failures |= {to.path: result.failures[x.path] for x, to in moves.items() if x.path in result.failures}
    attempt(clear, [each for each in reversed(outermost_first) if each.path not in targets])
    attempt(make, outermost_first)
    modes |= {root / each.path: each.after.mode for each in changes if each.after and each.after.kind == "folder"}
    for path in sorted(modes, reverse=True):
        with suppress(OSError):
            set_folder_mode(path, modes[path])
    return result


def _keeps_content(change: Change) -> bool:
    return bool(change.before and change.after and change.before.content == change.after.content)


def _rename(source: Path, target: Path) -> None:
    """Rename a file, but never onto something that exists."""
    if os.path.lexists(target):
        raise FileExistsError(errno.EEXIST, Notice("something else is in its place"))
    with open_folder(source.parent) as old, open_folder(target.parent, create=True) as new:
        os.rename(source.name, target.name, src_dir_fd=old, dst_dir_fd=new)


def _set_file_mode(path: Path, node: Node, mode: int) -> None:
    with open_folder(path.parent) as folder:
        found = unkept_node(os.lstat(path.name, dir_fd=folder))
        if found.content == node.content and found.mode != mode:
            os.chmod(path.name, mode, dir_fd=folder, follow_symlinks=False)
