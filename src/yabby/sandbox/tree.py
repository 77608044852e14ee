"""Follows the processes of one command through /proc. Without /proc, as on macOS, none are seen."""

import os
import signal
import stat
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

_BURST = 100  # new processes in one scan


@dataclass(frozen=True)
class ProcessInfo:
    parent: int
    group: int
    threads: int
    private_bytes: int
    """Private memory, including swap. What it shares with its parent after a fork is counted for both."""
    shared_bytes: int


def sizes(path: str) -> dict[bytes, int]:
    """Return each line's first number, from a file such as /proc/meminfo, with sizes in bytes. Empty if unreadable."""
    try:
        with open(path, "rb", buffering=0) as file:
            lines = [ancestry.split() for ancestry in file.read(16384).split(b"\n")]
    except OSError:
        return {}
    numbered = (words for words in lines if len(words) > 1 and words[1].isdigit())
    return {words[0].rstrip(b":"): int(words[1]) * (1024 if words[-1] == b"kB" else 1) for words in numbered}


class ProcessTree:
    def __init__(self, root: int) -> None:
        """`root` is bubblewrap or the supervisor. Either adopts orphans, and exits when its child is killed."""
        self._root = root
        self.members: dict[int, ProcessInfo] = {}
        self._others: set[int] = set()
        self._paused: set[int] = set()
        self._processor_times: dict[int, int] = {}
        self.last_ran = time.monotonic()
        """The time when one of the processes was last seen to have used the processor."""

    def scan(self) -> None:
        """Update the members. Call `resume` next: a fast-growing tree is paused, since it would starve this thread."""
        try:
            present = {int(name) for name in os.listdir("/proc") if name.isdigit()} - {self._root}
        except FileNotFoundError:
            self.last_ran = time.monotonic()
            return
        self._others &= present
        self.members = {pid: each for pid, each in self.members.items() if pid in present}
        known = list(self.members)
        pause_at = len(known) + _BURST
        for pid in sorted(present - self._others - self.members.keys()):
            self._classify(pid)
            if len(self.members) > pause_at:
                self._pause()
                pause_at += _BURST
        for pid in known:
            if member := _read(pid):
                self.members[pid] = member
        times = {pid: _processor_time(pid) for pid in self.members}
        if times != self._processor_times:
            self._processor_times, self.last_ran = times, time.monotonic()

    def resume(self) -> None:
        while self._paused:
            with suppress(OSError):
                os.killpg(self._paused.pop(), signal.SIGCONT)

    def kill(self) -> None:
        """Kill the members. The root is left to exit by itself, which it does only when all the others have gone."""
        for pid in self.members:
            with suppress(OSError):
                os.kill(pid, signal.SIGKILL)
        if not self.members:
            with suppress(OSError):
                os.kill(self._root, signal.SIGTERM)

    def nameless_files(self) -> list[os.stat_result]:
        """Return the deleted files and the files in memory that the members hold open, each once."""
        found = {}
        for pid in self.members:
            with suppress(OSError):
                for name in os.listdir(f"/proc/{pid}/fd"):
                    with suppress(OSError):
                        if not (status := os.stat(f"/proc/{pid}/fd/{name}")).st_nlink:
                            found[status.st_dev, status.st_ino] = status
        return list(found.values())

    def files_being_written(self) -> Iterator[os.stat_result]:
        for pid in self.members:
            with suppress(OSError), os.scandir(f"/proc/{pid}/fd") as descriptors:
                for each in descriptors:
                    with suppress(OSError):
                        if each.stat(follow_symlinks=False).st_mode & stat.S_IWUSR:  # the link's mode is how it is open
                            yield each.stat()

    def bytes_written(self) -> int:
        """Return the bytes that the members, and their children that have ended, have written to any disk."""
        counts = [sizes(f"/proc/{pid}/io") for pid in self.members]
        return sum(each.get(b"write_bytes", 0) - each.get(b"cancelled_write_bytes", 0) for each in counts)

    def _classify(self, pid: int) -> None:
        """Decide whether a process is a member, along with those of its ancestors that are new too."""
        ancestry: dict[int, ProcessInfo] = {}
        while pid not in (0, self._root) and pid not in self.members and pid not in self._others:
            if pid in ancestry or not (member := _read(pid)):
                return  # one has just ended, and the next scan sees who has adopted the rest
            ancestry[pid], pid = member, member.parent
        if pid == self._root or pid in self.members:
            self.members |= reversed(ancestry.items())
        else:
            self._others.update(ancestry)

    def _pause(self) -> None:
        for group in {each.group for each in self.members.values()} - self._paused - {0, self._root}:
            self._paused.add(group)
            with suppress(OSError):
                os.killpg(group, signal.SIGSTOP)


def _read(pid: int) -> ProcessInfo | None:
    if b"PPid" not in (status := sizes(f"/proc/{pid}/status")):
        return None
    private = sum(status.get(each, 0) for each in (b"RssAnon", b"VmSwap", b"VmPTE"))
    threads, shared = status.get(b"Threads", 1), status.get(b"RssShmem", 0)
    return ProcessInfo(status[b"PPid"], status.get(b"NSpgid", 0), threads, private, shared)


def _processor_time(pid: int) -> int:
    try:
        return time.clock_gettime_ns(~pid << 3 | 2)  # the clock that clock_getcpuclockid names
    except OSError:
        return 0
