"""Prepares the command line and the descriptors that start one command in a sandbox."""

import json
import os
from array import array
from dataclasses import dataclass
from enum import StrEnum
from functools import cache
from itertools import chain
from pathlib import Path
from typing import Self

from yabby.sandbox import bubblewrap, seatbelt
from yabby.sandbox.blocked import BlockedLog
from yabby.sandbox.disk_use import allocation_filter
from yabby.sandbox.limits import ResourceLimits
from yabby.sandbox.linux import landlock, syscalls
from yabby.sandbox.linux.namespaces import SHARED_MEMORY
from yabby.sandbox.loopback import Loopback, NetworkNamespace, PrivateAddresses
from yabby.sandbox.monitor import ResourceMonitor
from yabby.sandbox.mounts import TMP, Mounts
from yabby.sandbox.supervisor import python_line


class SandboxKind(StrEnum):
    BUBBLEWRAP = "bubblewrap"
    LANDLOCK = "landlock"
    SEATBELT = "seatbelt"
    NONE = "none"


@dataclass(frozen=True)
class Network:
    """What one command can reach. By default that is only the servers that it starts itself."""

    loopback: Loopback | None = None
    proxy: int | None = None
    """The proxy's port in that loopback."""
    may_listen: bool = False
    """Under Seatbelt, whether it may start a server, which other computers could then reach too."""


@dataclass(frozen=True)
class Confinement:
    """All that a sandbox is told about one command."""

    kind: SandboxKind
    mounts: Mounts
    network: Network = Network()
    limits: ResourceLimits = ResourceLimits()  # noqa: RUF009 (it is frozen)
    protected: frozenset[tuple[int, int]] = frozenset()
    """The files that it may not destroy."""
    stops_at_a_refusal: bool = False
    """Whether a command that has tried to destroy a protected file may then destroy no other file either."""
    may_mount: bool = False
    """Under Landlock, whether /tmp and `mounts.replaced` are mounted. That needs a user namespace."""


@cache
def _lifeline() -> int:
    """Return the reading end of a pipe that is never written to, and that closes when this process ends."""
    return os.pipe()[0]


@cache
def _names_lock() -> int:
    """Return the file that all commands' brokers lock while they check a file's name and act on it."""
    return syscalls.file_in_memory("names")


class Launch:
    """One command's start. Run `line` inside a `with` block. Afterwards, stop `monitor` and close `blocked`."""

    def __init__(self, confinement: Confinement) -> None:
        self._confinement, mounts = confinement, confinement.mounts
        is_bubblewrap = confinement.kind is SandboxKind.BUBBLEWRAP
        self.folder = Path("/") if is_bubblewrap else mounts.workspace
        self.descriptors: list[int] = []
        self.blocked: BlockedLog | None = None
        self._own: list[int] = []
        in_memory = bubblewrap.folders_in_memory(mounts) if is_bubblewrap else [Path(SHARED_MEMORY)]
        self.monitor = ResourceMonitor(confinement.limits, mounts.writable, in_memory)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error: object, *_: object) -> None:
        for descriptor in self._own:
            os.close(descriptor)
        if error:
            self.monitor.stop()
            if self.blocked:
                self.blocked.close()

    def line(self, command: list[str]) -> list[str]:
        confinement, spec = self._confinement, dict[str, object]()
        mounts, network = confinement.mounts, confinement.network
        match confinement.kind:
            case SandboxKind.BUBBLEWRAP:
                mounts.make_mount_points()
                command = bubblewrap.command_line(mounts, command, self._allocation_filter(), bool(network.loopback))
                if not network.loopback and not confinement.protected:
                    return self.monitor.with_kernel_limits(command)
                spec = self._for_the_broker(network.loopback)
            case SandboxKind.LANDLOCK:
                spec = self._for_the_broker(network.loopback or PrivateAddresses()) | self._for_landlock()
            case SandboxKind.SEATBELT:
                ports = [*filter(None, [network.proxy]), *(network.loopback.server_ports if network.loopback else ())]
                command = seatbelt.command_line(mounts, command, ports, network.may_listen)
        self.descriptors.append(_lifeline())
        supervisor = python_line("yabby.sandbox.supervisor", "main()")
        return self.monitor.with_kernel_limits([*supervisor, json.dumps({**spec, "lifeline": _lifeline()}), *command])

    def _for_the_broker(self, loopback: Loopback | None) -> dict[str, object]:
        confinement, mounts = self._confinement, self._confinement.mounts
        spec: dict[str, object] = {
            "lasting": list(map(str, mounts.work_folders)),
            "temporary": [str(each) for each in mounts.writable if each not in mounts.work_folders],
            "protection": self._protection() if confinement.protected else None,
            "stops": confinement.stops_at_a_refusal,
        }
        if isinstance(loopback, NetworkNamespace):
            self.descriptors += loopback.descriptors
            spec["network"] = loopback.descriptors
        elif isinstance(loopback, PrivateAddresses):
            spec["sockets"] = {"addresses": loopback.addresses, "proxy": confinement.network.proxy}
        return spec

    def _for_landlock(self) -> dict[str, object]:
        mounts = self._confinement.mounts
        readable, hidden = [*mounts.readable, *mounts.shown], [*mounts.hidden, *mounts.masked]
        rules = {"version": landlock.abi(), "readable": list(map(str, readable)), "hidden": list(map(str, hidden))}
        spec: dict[str, object] = {"landlock": rules, "allocation_filter": self._allocation_filter()}
        # Landlock lets the command read all that is mounted in its own /tmp.
        can_hide_all = TMP not in mounts.under_tmp and not any(each.is_relative_to(TMP) for each in mounts.hidden)
        if self._confinement.may_mount and mounts.tmp and can_hide_all:
            mounts.make_mount_points()
            binds = [*((path, path) for path in mounts.under_tmp), *mounts.replaced]
            spec["mounts"] = {
                "tmp": str(mounts.tmp),
                "parents": list(map(str, mounts.parents_under_tmp)),
                "masked": [str(each) for each in mounts.masked if each.is_relative_to(TMP) and each.exists()],
                "binds": [(str(path), str(source), mounts.is_writable(source)) for path, source in binds],
            }
        return spec

    def _allocation_filter(self) -> int | None:
        return self._file_with(allocation_filter(self.monitor.largest_allocation)) if syscalls.SUPPORTED else None

    def _protection(self) -> dict[str, int]:
        self.blocked = BlockedLog()
        self.descriptors += [self.blocked.descriptor, _names_lock()]
        entries = self._file_with(array("Q", chain.from_iterable(self._confinement.protected)).tobytes())
        return {"entries": entries, "log": self.blocked.descriptor, "lock": _names_lock()}

    def _file_with(self, content: bytes) -> int:
        """Return the descriptor of a file in memory, which the command inherits."""
        self._own.append(descriptor := syscalls.file_in_memory("yabby"))
        self.descriptors.append(descriptor)
        os.pwrite(descriptor, content, 0)
        return descriptor
