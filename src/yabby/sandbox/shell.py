"""Starts commands for one workspace, in the best sandbox that this computer has."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path

from yabby.core.file_guard import FileGuard, NoCopyError
from yabby.core.skill_profile import SkillAccess, SkillProfile
from yabby.processes import run_blocking
from yabby.sandbox import bubblewrap
from yabby.sandbox.launch import Launch, SandboxKind
from yabby.sandbox.limits import ResourceLimits
from yabby.sandbox.linux import landlock, syscalls
from yabby.sandbox.mounts import Mounts
from yabby.sandbox.options import SandboxOptions
from yabby.sandbox.process import CommandProcess

_PROXY_VARIABLES = ("http_proxy", "https_proxy", "HTTP_PROXY", "HTTPS_PROXY")
_PROTECTING: dict[SandboxKind, bool] = {}


@cache
def detect(wanted: str = "auto") -> SandboxKind:
    """Return the first sandbox that works here, out of those that `wanted` allows."""
    if wanted in ("auto", SandboxKind.BUBBLEWRAP) and bubblewrap.works():
        return SandboxKind.BUBBLEWRAP
    if wanted in ("auto", SandboxKind.LANDLOCK) and landlock.abi():
        return SandboxKind.LANDLOCK
    return SandboxKind.NONE


def _can_protect_files(kind: SandboxKind) -> bool:
    if kind is SandboxKind.NONE or not syscalls.SUPPORTED or (kind is SandboxKind.LANDLOCK and landlock.abi() < 2):
        return False  # Landlock's first version moves no file to another folder
    if kind not in _PROTECTING:
        try:
            _PROTECTING[kind] = _protects_in_a_trial(kind)
        except OSError:  # a full disk or a busy computer, so it is tried again next time
            return False
    return _PROTECTING[kind]


def _protects_in_a_trial(kind: SandboxKind) -> bool:
    """Whether the broker really blocks a write here. An old kernel, a container or Yama can each keep it from that."""
    with open(os.memfd_create("trial"), "rb") as file:
        status, command = os.fstat(file.fileno()), ["/bin/sh", "-c", "echo > /dev/null && echo > /dev/stdin"]
        with Launch(kind, Mounts(Path("/usr"), ()), SandboxOptions(), ResourceLimits()) as launch:
            line = launch.line(command, None, frozenset({(status.st_dev, status.st_ino)}))
            run_blocking(line, stdin=file, pass_fds=launch.descriptors, timeout=10)
    launch.monitor.stop()
    assert launch.blocked
    launch.blocked.close()
    return bool(launch.blocked.read())


@dataclass(eq=False)
class Shell:
    _mounts: Mounts
    _environment: Mapping[str, str]
    """What a command on the host gets, which must hold no secrets. A sandbox gets less."""
    _wanted: str = "auto"
    _skills: SkillAccess | None = None
    limits: ResourceLimits = field(default_factory=ResourceLimits)
    guard: FileGuard = field(default_factory=FileGuard)

    def variable(self, name: str) -> str | None:
        return self._environment.get(name)

    def profile_for(self, command: str) -> SkillProfile | None:
        return self._skills.profile_for(command) if self._skills else None

    @property
    def kind(self) -> SandboxKind:
        return detect(self._wanted)

    @property
    def can_protect_files(self) -> bool:
        """Whether the sandbox can protect the files in `guard`. It never does for a command on the host."""
        return _can_protect_files(self.kind)

    async def start(
        self,
        command: str,
        *,
        proxy: int | None = None,
        host: bool = False,
        takes_input: bool = False,
        options: SandboxOptions | None = None,
    ) -> CommandProcess:
        """Start a command. `proxy` is a loopback port, which is then all that a sandboxed command can connect to.

        The caller must have the gate's approval for `host`, and for any command at all where `kind` is NONE.
        Raises `NoCopyError` if there are files to protect, and the sandbox cannot protect them.
        """
        line = ["/bin/bash" if os.path.exists("/bin/bash") else "/bin/sh", "-c", command]
        kind, options = SandboxKind.NONE if host else self.kind, options or SandboxOptions()
        shown = (*self._mounts.shown, *map(Path, self._skills.folders() if self._skills else ()), *options.shown)
        mounts = replace(self._mounts, shown=shown, lent=(*self._mounts.lent, *options.writable))
        environment = dict(self._environment) if kind is SandboxKind.NONE else mounts.environment(self._environment)
        environment = options.added_to(environment)
        if proxy:
            environment |= dict.fromkeys(_PROXY_VARIABLES, f"http://127.0.0.1:{proxy}") | {"NODE_USE_ENV_PROXY": "1"}
        if kind is not SandboxKind.NONE and self.guard.protected and not self.can_protect_files:
            raise NoCopyError(self.guard.protected, is_known=False)
        protected = frozenset(() if kind is SandboxKind.NONE else self.guard.protected)
        with Launch(kind, mounts, options, self.limits) as launch:
            line = launch.line(line, proxy, protected)
            process = await CommandProcess.start(line, launch.folder, environment, takes_input, launch.descriptors)
        process.attach(launch.monitor, launch.blocked)
        if self.guard.protected:
            self.guard.attempts.append(lambda: [(each.file, each.kind) for each in process.blocked()])
        return process
