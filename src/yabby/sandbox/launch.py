"""Prepares the command line and the descriptors that start one command in a sandbox."""

import json
import os
import sys
import tempfile
from array import array
from enum import StrEnum
from functools import cache
from itertools import chain
from pathlib import Path
from typing import Self

from yabby.sandbox import bubblewrap
from yabby.sandbox.blocked import BlockedLog
from yabby.sandbox.disk_use import allocation_filter
from yabby.sandbox.limits import ResourceLimits
from yabby.sandbox.linux import landlock, syscalls
from yabby.sandbox.monitor import ResourceMonitor
from yabby.sandbox.mounts import Mounts
from yabby.sandbox.options import SandboxOptions

# Without site-packages, Python starts in a few milliseconds.
_SUPERVISOR = f"""import sys; sys.path.append({str(Path(__file__).parents[2])!r})
from yabby.sandbox.supervisor import main; sys.exit(main())"""


class SandboxKind(StrEnum):
    BUBBLEWRAP = "bubblewrap"
    LANDLOCK = "landlock"
    NONE = "none"


@cache
def _lifeline() -> int:
    """Return the reading end of a pipe that is never written to, and that closes when this process ends."""
    return os.pipe()[0]


@cache
def _names_lock() -> int:
    """Return the file that all commands' brokers lock while they check a file's name and act on it."""
    return os.memfd_create("names")


class Launch:
    """One command's start. Run `line` inside a `with` block. Afterwards, stop `monitor` and close `blocked`."""

    def __init__(self, kind: SandboxKind, mounts: Mounts, options: SandboxOptions, limits: ResourceLimits) -> None:
        self._kind, self._mounts, self._options = kind, mounts, options
        self.folder = Path("/") if kind is SandboxKind.BUBBLEWRAP else mounts.workspace
        self.descriptors: list[int] = []
        self.blocked: BlockedLog | None = None
        self._own: list[int] = []
        self._home = _new_home() if kind is SandboxKind.LANDLOCK else None
        in_memory = bubblewrap.folders_in_memory(mounts) if kind is SandboxKind.BUBBLEWRAP else []
        self.monitor = ResourceMonitor(limits, [*mounts.writable, *filter(None, [self._home])], in_memory)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error: object, *_: object) -> None:
        for descriptor in self._own:
            os.close(descriptor)
        if error:
            self.monitor.stop()
            if self.blocked:
                self.blocked.close()

    def line(self, command: list[str], proxy: int | None, protected: frozenset[tuple[int, int]]) -> list[str]:
        kind, mounts, temporary = self._kind, self._mounts, self._options.writable
        is_filtered = kind is not SandboxKind.NONE and syscalls.SUPPORTED
        allocations = self._file_with(allocation_filter(self.monitor.largest_allocation)) if is_filtered else None
        if kind is SandboxKind.BUBBLEWRAP:
            command = bubblewrap.command_line(mounts, command, allocations)
            if not proxy and not protected:
                return self.monitor.with_kernel_limits(command)
        spec = {
            "lifeline": _lifeline(),
            "lasting": [str(each) for each in mounts.writable if each not in temporary],
            "temporary": list(map(str, temporary)),
            "home": self._home and str(self._home),
            "landlock": _landlock(mounts) if kind is SandboxKind.LANDLOCK else None,
            "allocation_filter": allocations,
            "proxy": None if kind is SandboxKind.NONE else proxy,
            "protection": self._protection(protected) if protected else None,
            "stops": self._options.stops_at_a_refusal,
        }
        self.descriptors.append(_lifeline())
        supervisor = [sys.executable, "-I", "-S", "-c", _SUPERVISOR, json.dumps(spec)]
        return self.monitor.with_kernel_limits([*supervisor, *command])

    def _protection(self, protected: frozenset[tuple[int, int]]) -> dict[str, int]:
        self.blocked = BlockedLog()
        self.descriptors += [self.blocked.descriptor, _names_lock()]
        entries = self._file_with(array("Q", chain.from_iterable(protected)).tobytes())
        return {"entries": entries, "log": self.blocked.descriptor, "lock": _names_lock()}

    def _file_with(self, content: bytes) -> int:
        """Return the descriptor of a file in memory, which the command inherits."""
        self._own.append(descriptor := os.memfd_create("yabby"))
        self.descriptors.append(descriptor)
        os.pwrite(descriptor, content, 0)
        return descriptor


def _new_home() -> Path:
    """Return a name for a temporary $HOME, which the supervisor makes and deletes."""
    try:
        parent = tempfile.gettempdir()
    except FileNotFoundError:  # every candidate is full
        parent = "/tmp"
    return Path(os.path.realpath(parent), f"yabby-{os.urandom(6).hex()}")


def _landlock(mounts: Mounts) -> dict[str, object]:
    readable, hidden = list(map(str, [*mounts.readable, *mounts.shown])), list(map(str, mounts.hidden))
    return {"version": landlock.abi(), "readable": readable, "hidden": hidden}
