"""Holds one command to its limits, from a thread that checks it several times a second.

The command can use more between two checks. To cover that, the kernel refuses processes far beyond the limit and kills
the command first when memory runs out, and `DiskUse` reserves some space.
"""

import sys
import threading
import time
from collections import deque
from contextlib import suppress
from pathlib import Path

from yabby.sandbox.disk_use import disks_of
from yabby.sandbox.limits import MEGABYTE, ResourceLimits, megabytes, over_limit
from yabby.sandbox.memory_use import MemoryUse
from yabby.sandbox.tree import ProcessTree

_SHORTEST_PAUSE, _LONGEST_PAUSE = 0.005, 0.1
_BYTES_PER_SECOND = 4096 * MEGABYTE  # about as fast as memory or a disk is filled
_SPARE_PROCESSES = 2048
_SMALL_ALLOCATION = 64 * MEGABYTE

_written: deque[tuple[int, int]] = deque(maxlen=1_000)
"""The device and inode of the large files that commands were last seen to write."""


def was_written_by_a_command(file: tuple[int, int]) -> bool:
    return file in _written.copy()


class ResourceMonitor:
    def __init__(self, limits: ResourceLimits, folders: list[Path], in_memory: list[Path]) -> None:
        """`folders` are those that the command can write on a disk. Call `stop` in the end, even without `start`."""
        self._limits, self._memory, self._disks = limits, MemoryUse(limits, in_memory), disks_of(folders, limits)
        self._stopped, self._acting = threading.Event(), threading.Lock()
        self._note: str | None = None
        headroom = max([_SMALL_ALLOCATION, *(each.headroom for each in self._disks)])
        self.largest_allocation = min(headroom, limits.disk_megabytes * MEGABYTE)

    def with_kernel_limits(self, line: list[str]) -> list[str]:
        if sys.platform != "linux":
            return line
        max_tasks = _tasks_on_this_computer() + self._limits.processes + _SPARE_PROCESSES  # the kernel counts by user
        # dash names this limit -p, and other shells -u.
        setup = f"ulimit -u {max_tasks} || ulimit -p {max_tasks}; echo 1000 > /proc/self/oom_score_adj"
        return ["/bin/sh", "-c", f'{{ {setup}; }} 2> /dev/null; exec "$@"', "sh", *line]

    def start(self, root: int) -> None:
        threading.Thread(target=self._watch, args=[ProcessTree(root)], name="command limits", daemon=True).start()

    def stop(self) -> str | None:
        """Stop watching, and return what to tell the model if a limit was reached."""
        with self._acting:
            self._stopped.set()
            nearly_full = [f"[{note}]" for each in self._disks if (note := each.close())]
        if self._note:
            return f"[The command was ended. {self._note}]"
        return next(iter(nearly_full), None)

    def refused_allocation(self) -> str:
        what = f"It may reserve {megabytes(self.largest_allocation)} of disk space"
        if self.largest_allocation < self._limits.disk_megabytes * MEGABYTE:
            return f"[{what}, since the disk has no more to spare.]"
        return f"[{over_limit(what, 'disk_megabytes')}]"

    def _watch(self, tree: ProcessTree) -> None:
        while not self._stopped.wait(self._pause(tree)):
            try:
                tree.scan()
                large = {(x.st_dev, x.st_ino) for x in tree.files_being_written() if x.st_size > MEGABYTE}
                _written.extend([each for each in large if not was_written_by_a_command(each)])
                if note := self._check(tree):
                    with self._acting:
                        if not self._stopped.is_set():
                            self._note = note
                            tree.kill()
                    return
            except OSError:  # such as too many open files, which may pass
                continue
            finally:
                tree.resume()

    def _pause(self, tree: ProcessTree) -> float:
        if time.monotonic() - tree.last_ran > 2 * _LONGEST_PAUSE:
            return _LONGEST_PAUSE
        headroom = min([self._memory.headroom, *(each.headroom for each in self._disks)])
        return min(max(headroom / _BYTES_PER_SECOND, _SHORTEST_PAUSE), _LONGEST_PAUSE)

    def _check(self, tree: ProcessTree) -> str | None:
        if sum(each.threads for each in tree.members.values()) > self._limits.processes:
            return over_limit(f"It ran more than {self._limits.processes:,} processes and threads", "processes")
        for disk in self._disks:
            with suppress(OSError):  # the disk has been taken out
                if note := disk.check(tree, is_wanted=lambda: not self._stopped.is_set()):
                    return note
        return self._memory.check(tree)


def _tasks_on_this_computer() -> int:
    with suppress(OSError, ValueError, IndexError):
        return int(Path("/proc/loadavg").read_text().split()[3].partition("/")[2])
    return 0
