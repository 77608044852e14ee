"""Measures the memory that a command really uses.

RLIMIT_AS would count address space, of which Node, Go and Java reserve far more than they use, and would hold for each
process alone. A cgroup needs root or delegation.
"""

import os
import time
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path

from yabby.sandbox.limits import MEGABYTE, ResourceLimits, megabytes, over_limit
from yabby.sandbox.linux import syscalls
from yabby.sandbox.tree import ProcessInfo, ProcessTree, sizes

_BYTES_PER_INODE = 1024  # what the kernel needs for an empty file in a tmpfs
_LAST_BYTES = 256 * MEGABYTE


@cache
def _total() -> int:
    """Return the computer's memory, or a container's share of it."""
    total = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    with suppress(OSError, ValueError):
        return min(total, int(Path("/sys/fs/cgroup/memory.max").read_text()))
    return total


def memory_limit(limits: ResourceLimits) -> int:
    return limits.memory_megabytes * MEGABYTE if limits.memory_megabytes else _total() * 3 // 4


def over_memory_limit(limit: int) -> str:
    return over_limit(f"It took more than {megabytes(limit)} of memory, with its temporary files", "memory_megabytes")


def _is_running_out() -> bool:
    free = sizes("/proc/meminfo")
    return free.get(b"MemAvailable", _LAST_BYTES) + free.get(b"SwapFree", 0) < min(_LAST_BYTES, _total() // 20)


class MemoryUse:
    def __init__(self, limits: ResourceLimits, own_folders: list[Path]) -> None:
        """`own_folders` are where the sandbox may mount a tmpfs."""
        self._limit, self._folders = memory_limit(limits), own_folders
        self._in_open_files, self._files_due = 0, 0.0
        self.headroom = self._limit

    def check(self, tree: ProcessTree) -> str | None:
        """Return why the command must end, if it must."""
        in_files = self._in_folders(tree) + self._in_nameless_files(tree)
        used = _sum(list(tree.members.values()), in_files)
        is_running_out = used > _total() // 10 and _is_running_out()
        if used > self._limit or is_running_out:  # the exact figure is slow to get
            used = _sum([_proportional(pid, each) for pid, each in tree.members.items()], in_files)
        self.headroom = self._limit - used
        if used > self._limit:
            return over_memory_limit(self._limit)
        if is_running_out and used > _total() // 10:
            return f"It took {megabytes(used)} of memory, and the computer had no more. No setting can raise that."
        return None

    def _in_folders(self, tree: ProcessTree) -> int:
        used = {}
        for pid in list(tree.members)[:1]:  # under bubblewrap, the first lasts as long as the command
            for folder in self._folders:
                with suppress(OSError):
                    inside = os.open(f"/proc/{pid}/root{folder}", os.O_PATH)
                    try:
                        device, state = os.fstat(inside).st_dev, os.statvfs(inside)
                    finally:
                        os.close(inside)
                    if device != os.stat(folder).st_dev:  # equal if not yet mounted, or under a lent folder
                        used[device] = (state.f_blocks - state.f_bfree) * state.f_frsize
                        used[device] += (state.f_files - state.f_ffree) * _BYTES_PER_INODE
        return sum(used.values())

    def _in_nameless_files(self, tree: ProcessTree) -> int:
        if (started := time.monotonic()) >= self._files_due:
            self._in_open_files = sum(x.st_blocks * 512 for x in tree.nameless_files() if x.st_dev == _memfd_device())
            self._files_due = started + 50 * (time.monotonic() - started)  # a build can hold thousands of descriptors
        return self._in_open_files


def _sum(members: list[ProcessInfo], in_files: int) -> int:
    """Add up the memory in use. Shared memory is mostly those same files, mapped, so only the larger counts."""
    return sum(each.private_bytes for each in members) + max(in_files, sum(each.shared_bytes for each in members))


def _proportional(pid: int, member: ProcessInfo) -> ProcessInfo:
    """Return a process's use with each page divided among the processes that share it."""
    if b"Pss_Anon" not in (found := sizes(f"/proc/{pid}/smaps_rollup")):
        return member if b"RssAnon" in sizes(f"/proc/{pid}/status") else replace(member, private_bytes=0)
    return replace(member, private_bytes=found[b"Pss_Anon"] + found[b"SwapPss"], shared_bytes=found[b"Pss_Shmem"])


@cache
def _memfd_device() -> int:
    with open(syscalls.file_in_memory("sample"), "rb") as sample:
        return os.fstat(sample.fileno()).st_dev
