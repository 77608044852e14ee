"""Finds the sandbox that holds on this computer, and what more it can do here. Each trial is made once."""

import os
from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from functools import cache, wraps
from itertools import takewhile
from pathlib import Path

from yabby.core.notices import Notice
from yabby.sandbox import bubblewrap, probe, seatbelt
from yabby.sandbox.launch import Confinement, Network, SandboxKind
from yabby.sandbox.linux import landlock, syscalls
from yabby.sandbox.loopback import Loopback, NetworkNamespace, PrivateAddresses
from yabby.sandbox.mounts import Mounts

_TRIAL = Mounts(Path("/usr"), ())
_NOTHING = ["/bin/sh", "-c", ":"]


def installed(wanted: str = "auto") -> list[SandboxKind]:
    """Return the sandboxes that this computer has and that `wanted` allows, the best first."""
    is_there: dict[SandboxKind, Callable[[], object]] = {
        SandboxKind.BUBBLEWRAP: lambda: os.path.exists(bubblewrap.PROGRAM),
        SandboxKind.LANDLOCK: landlock.abi,
        SandboxKind.SEATBELT: lambda: os.path.exists(seatbelt.PROGRAM),
    }
    return [kind for kind, exists in is_there.items() if wanted in ("auto", kind) and exists()]


def fault_of(kind: SandboxKind) -> Notice | None:
    """Return what the probes have found wrong with a sandbox, if anything."""
    try:
        return _probed(kind)
    except OSError as error:  # not remembered, since it may pass
        return Notice("it could not be tried ({why})", why=error.strerror or error)


@cache
def _probed(kind: SandboxKind) -> Notice | None:
    return probe.fault_of(kind)


_chosen: dict[str, SandboxKind] = {}
"""The sandbox for each value of the setting. That there is none is not kept, since a probe may work next time."""


def detect(wanted: str = "auto") -> SandboxKind:
    """Return the best sandbox that passes the probes, out of those that `wanted` allows."""
    if wanted not in _chosen:
        if not (kind := next((each for each in installed(wanted) if not fault_of(each)), None)):
            return SandboxKind.NONE
        _chosen[wanted] = kind
    return _chosen[wanted]


def passed_over(wanted: str) -> dict[SandboxKind, Notice]:
    """Return the sandboxes that would be used if they had passed the probes, each with its fault."""
    better = takewhile(lambda kind: kind is not detect(wanted), installed(wanted))
    return {kind: fault for kind in better if (fault := fault_of(kind))}


def _remembered(trial: Callable[[SandboxKind], bool]) -> Callable[[SandboxKind], bool]:
    """Keep a trial's result. One that could not be made, on a full disk or a busy computer, is made again."""
    cached = cache(trial)

    @wraps(trial)
    def result(kind: SandboxKind) -> bool:
        try:
            return cached(kind)
        except OSError:
            return False

    return result


def can_protect_files(kind: SandboxKind) -> bool:
    if kind not in (SandboxKind.BUBBLEWRAP, SandboxKind.LANDLOCK) or not syscalls.SUPPORTED:
        return False
    # Landlock's first version moves no file to another folder.
    return (kind is SandboxKind.BUBBLEWRAP or landlock.abi() >= 2) and _blocks_a_write(kind)


@_remembered
def _blocks_a_write(kind: SandboxKind) -> bool:
    """Whether the broker really blocks a write here. An old kernel, a container or Yama can each keep it from that."""
    with open(syscalls.file_in_memory("trial"), "rb") as file:
        status, command = os.fstat(file.fileno()), ["/bin/sh", "-c", "echo > /dev/null && echo > /dev/stdin"]
        confinement = Confinement(kind, _TRIAL, protected=frozenset({(status.st_dev, status.st_ino)}))
        blocked = probe.run_confined(confinement, command, file)[1].blocked
    return bool(blocked and blocked.read())


@_remembered
def can_mount(kind: SandboxKind) -> bool:
    """Whether a command can be shown one folder in the place of another. If not, its /tmp is only $TMPDIR."""
    if kind is not SandboxKind.LANDLOCK:
        return kind is SandboxKind.BUBBLEWRAP
    mounts = replace(_TRIAL, tmp=Path("/etc"))
    return probe.run_confined(Confinement(kind, mounts, may_mount=True), _NOTHING)[0].returncode == 0


def new_loopback(kind: SandboxKind) -> Loopback:
    """Return a loopback for commands in this sandbox. This can block for a moment."""
    if kind is SandboxKind.BUBBLEWRAP and _can_join_a_network(kind):
        return NetworkNamespace()
    return PrivateAddresses() if kind in (SandboxKind.BUBBLEWRAP, SandboxKind.LANDLOCK) else Loopback()


@_remembered
def _can_join_a_network(kind: SandboxKind) -> bool:
    """Whether one bubblewrap can run inside the namespaces of another. One that is installed setuid cannot."""
    with closing(NetworkNamespace()) as namespace:
        return probe.run_confined(Confinement(kind, _TRIAL, Network(namespace)), _NOTHING)[0].returncode == 0
