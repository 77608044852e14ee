"""Measures what a command adds to a disk, and keeps it from filling one.

Quotas need root. RLIMIT_FSIZE misses many small files, and breaks a small change to a large one. So the disk's free
space is watched, and since other programs write too, the command is ended only once its own share has been shown.
"""

import ctypes
import errno
import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

from yabby.sandbox.limits import MEGABYTE, ResourceLimits, megabytes, over_limit
from yabby.sandbox.linux import syscalls
from yabby.sandbox.linux.syscalls import ALLOW, argument, when_any
from yabby.sandbox.memory_use import memory_limit, over_memory_limit
from yabby.sandbox.tree import ProcessTree

_RESERVE_BYTES, _RESERVE_INODES = 1024 * MEGABYTE, 20_000
_HELD_BYTES = 32 * MEGABYTE
_TMPFS = 0x01021994
_FREES_SPACE = 0x02 | 0x08  # fallocate's PUNCH_HOLE and COLLAPSE_RANGE
_IDLE_SECONDS = 1


class _FreeSpace:
    """The free bytes of a disk, or its free inodes."""

    def __init__(self, free: int, total: int, reserve: int) -> None:
        self.free, self._reserve = free, min(reserve, total // 5)
        self.reset()

    def reset(self) -> None:
        """Count from what is free now. On a disk that is nearly full, a command may take half of the rest."""
        self.floor, self.taken = min(self._reserve, self.free // 2), 0

    def update(self, free: int, is_running: bool) -> int:
        """Record the free amount, and return what the command may have taken since the last time."""
        change, self.free = self.free - free if is_running else 0, free
        self.taken += change
        return change

    @property
    def is_low(self) -> bool:
        return self.free < self.floor


class DiskUse:
    def __init__(self, limits: ResourceLimits, folder: Path, folders: list[Path]) -> None:
        """Start measuring, before the command starts. `folder` is any on this disk, and `folders` are the command's."""
        self._folder, self._folders, self._device = folder, folders, os.stat(folder).st_dev
        self._since = time.time_ns() - 20_000_000  # files are stamped by a coarser clock
        state = os.statvfs(folder)
        self._bytes = _FreeSpace(state.f_bavail * state.f_frsize, state.f_blocks * state.f_frsize, _RESERVE_BYTES)
        self._inodes = _FreeSpace(state.f_favail, state.f_files, _RESERVE_INODES)
        self._limit, self._added = limits.disk_megabytes * MEGABYTE, 0
        self._over = over_limit(f"It added more than {megabytes(self._limit)} to the disk", "disk_megabytes")
        is_memory = _is_tmpfs(folder)
        if is_memory and memory_limit(limits) < self._limit:
            self._limit, self._over = memory_limit(limits), over_memory_limit(memory_limit(limits))
        self._held: int | None = None
        self._held_bytes = 0
        if not is_memory or self._bytes.free < _RESERVE_BYTES:  # a tmpfs takes its time to allocate
            self._hold(min(_HELD_BYTES, self._bytes.floor // 2))

    @property
    def headroom(self) -> int:
        """The bytes that the command may still add."""
        return min(self._limit - self._added, self._bytes.free - self._bytes.floor)

    def check(self, tree: ProcessTree, is_wanted: Callable[[], bool]) -> str | None:
        """Return why the command must end, if it must. A long count is given up once `is_wanted` is false."""
        self._update(is_running=time.monotonic() - tree.last_ran < _IDLE_SECONDS)
        if self._added > self._limit:
            own = self._own_share(tree, self._limit * 9 // 10, _size, is_wanted)
            if own is None:
                return self._over
            self._added = own
        for space, measure in ((self._bytes, _size), (self._inodes, _one)):
            if space.is_low:
                if space.taken > 0 and self._own_share(tree, space.taken // 4, measure, is_wanted) is None:
                    return self._nearly_full()
                space.reset()
        return None

    def close(self) -> str | None:
        """Release the held space, and return a warning if the disk has become nearly full since the last check."""
        if self._held is not None:
            os.close(self._held)
        self._held, self._held_bytes = None, 0
        with suppress(OSError):
            self._update(is_running=True)
        return self._nearly_full() if self._bytes.is_low or self._inodes.is_low else None

    def _hold(self, size: int) -> None:
        """Reserve space until the command ends, so that some is left even if it writes faster than it is checked."""
        if sys.platform == "linux" and size:
            with suppress(OSError):
                self._held = os.open(self._folder, os.O_TMPFILE | os.O_WRONLY, 0o600)
                syscalls.call("fallocate", self._held, 0, 0, size)  # posix_fallocate may write it all instead
                self._held_bytes = size

    def _update(self, is_running: bool) -> None:
        state = os.statvfs(self._folder)
        self._added += self._bytes.update(state.f_bavail * state.f_frsize + self._held_bytes, is_running)
        self._inodes.update(state.f_favail, is_running)

    def _nearly_full(self) -> str:
        what = "space" if self._bytes.is_low else "room for more files"
        return (
            f"The disk that holds {self._folder} has almost no {what} left, and a command may not take the rest. "
            "No setting can raise that limit: delete what is not needed."
        )

    def _own_share(
        self, tree: ProcessTree, enough: int, measure: Callable[[os.stat_result], int], is_wanted: Callable[[], bool]
    ) -> int | None:
        """Return how much the command's folders have changed, or None if that is `enough` or too slow to count."""
        if measure is _size and tree.bytes_written() > enough:
            return None
        found = sum(measure(each) for each in tree.nameless_files() if each.st_dev == self._device)
        try:
            for count, status in enumerate(self._files()):
                found += measure(status) if status.st_ctime_ns >= self._since else 0
                if found > enough:
                    return None
                if count % 1000 == 999:
                    self._update(is_running=True)
                    if not is_wanted():
                        return 0
                    if any(each.free < each.floor // 2 for each in (self._bytes, self._inodes)):
                        return None
        except OSError:  # a folder that is unreadable or too deep could hide any amount
            return None
        return None if found > enough else found

    def _files(self) -> Iterator[os.stat_result]:
        waiting = list(map(str, self._folders))
        while waiting:
            with suppress(FileNotFoundError, NotADirectoryError), os.scandir(waiting.pop()) as entries:
                for entry in entries:
                    with suppress(FileNotFoundError):
                        if (status := entry.stat(follow_symlinks=False)).st_dev == self._device:
                            waiting += [entry.path] if entry.is_dir(follow_symlinks=False) else []
                            yield status


def disks_of(folders: list[Path], limits: ResourceLimits) -> list[DiskUse]:
    """Return a `DiskUse` for each disk of the folders. A folder that does not exist yet counts with its parent's."""
    by_device: dict[int, tuple[Path, list[Path]]] = {}
    for folder in folders:
        with suppress(OSError):
            existing = folder if folder.exists() else folder.parent
            by_device.setdefault(existing.stat().st_dev, (existing, []))[1].append(folder)
    disks = []
    for existing, own in by_device.values():
        with suppress(OSError):
            disks.append(DiskUse(limits, existing, own))
    return disks


def allocation_filter(max_bytes: int) -> bytes:
    """Return a seccomp filter that limits fallocate, which could otherwise fill a disk in an instant."""
    too_much = syscalls.fail(errno.EDQUOT)
    rule = [*argument(1), *when_any(_FREES_SPACE, ALLOW), *syscalls.when_above(3, max_bytes, too_much), *ALLOW]
    return syscalls.lenient_program("fallocate", rule)


def _size(status: os.stat_result) -> int:
    return status.st_blocks * 512


def _one(status: os.stat_result) -> int:
    return 1


def _is_tmpfs(folder: Path) -> bool:
    if not syscalls.SUPPORTED:
        return False
    syscalls.call("statfs", os.fsencode(folder), answer := ctypes.create_string_buffer(256))
    return int.from_bytes(answer.raw[:8], sys.byteorder) == _TMPFS
