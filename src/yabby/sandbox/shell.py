"""Starts commands for one workspace, in the best sandbox that this computer has."""

import os
import tempfile
from collections.abc import Mapping
from contextlib import ExitStack, closing
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from yabby.core.file_guard import FileGuard, NoCopyError
from yabby.sandbox import detection
from yabby.sandbox.environment import sandbox_environment
from yabby.sandbox.launch import Confinement, Launch, SandboxKind
from yabby.sandbox.limits import ResourceLimits
from yabby.sandbox.mounts import TMP, Mounts
from yabby.sandbox.options import SandboxOptions
from yabby.sandbox.process import CommandProcess
from yabby.sandbox.toolchains import OWN_PYTHON, Toolchains, owners_toolchains


@dataclass(eq=False)
class Shell:
    mounts: Mounts
    environment: Mapping[str, str]
    """What a command on the host gets, which must hold no secrets. A sandbox gets less."""
    _wanted: str = "auto"
    limits: ResourceLimits = field(default_factory=ResourceLimits)
    guard: FileGuard = field(default_factory=FileGuard)
    _changeable: tuple[Path, ...] = ()
    """The folders that any agent can write. No toolchain is looked for there."""

    @property
    def kind(self) -> SandboxKind:
        return detection.detect(self._wanted)

    @property
    def can_protect_files(self) -> bool:
        """Whether the sandbox can protect the files in `guard`. It never does for a command on the host."""
        return detection.can_protect_files(self.kind)

    @cached_property
    def toolchains(self) -> Toolchains:
        return owners_toolchains(self.environment, self.mounts, self._changeable)

    async def start(
        self, command: str, *, host: bool = False, takes_input: bool = False, options: SandboxOptions | None = None
    ) -> CommandProcess:
        """Start a command. Without `options`, it has no network, and a $HOME that ends with it.

        The caller must have the gate's approval for `host`, and for any command at all where `kind` is NONE.
        Raises `NoCopyError` if there are files to protect, and the sandbox cannot protect them.
        """
        if options:
            return await self._start(command, options, host, takes_input)
        with ExitStack() as ending:
            options = ending.enter_context(closing(SandboxOptions(Path(os.path.realpath(tempfile.gettempdir())))))
            options.home = options.tmp = options.new_folder(is_writable=True)
            process = await self._start(command, options, host, takes_input)
            process.at_exit(ending.pop_all().close)
        return process

    async def _start(self, command: str, options: SandboxOptions, host: bool, takes_input: bool) -> CommandProcess:
        line = ["/bin/bash", "--norc", "-c", command] if os.path.exists("/bin/bash") else ["/bin/sh", "-c", command]
        if host or self.kind is SandboxKind.NONE:
            confinement = Confinement(SandboxKind.NONE, self.mounts, limits=self.limits)
            environment = {**self.environment, "YABBY_PYTHON": OWN_PYTHON}
        else:
            confinement = self._confinement(options)
            tmp = TMP if self.kind is SandboxKind.BUBBLEWRAP else options.tmp
            environment = sandbox_environment(
                self.environment, confinement.mounts, self.toolchains, tmp, options.fallback_programs
            )
        with Launch(confinement) as launch:
            line, environment = launch.line(line), options.added_to(environment)
            process = await CommandProcess.start(line, launch.folder, environment, takes_input, launch.descriptors)
        process.attach(launch.monitor, launch.blocked)
        if self.guard.protected:
            self.guard.attempts.append(lambda: [(each.file, each.kind) for each in process.blocked()])
        return process

    def _confinement(self, options: SandboxOptions) -> Confinement:
        if self.guard.protected and not self.can_protect_files:
            raise NoCopyError(self.guard.protected, is_known=False)
        mounts = replace(
            self.mounts,
            shown=(*self.toolchains.shown, *self.mounts.shown, *options.shown),
            masked=self.toolchains.masked,
            home=options.home,
            tmp=options.tmp,
            scratch=tuple(options.writable),
            replaced=tuple(options.replaced.items()),
        )
        protected, may_mount = frozenset(self.guard.protected), detection.can_mount(self.kind)
        return Confinement(
            self.kind, mounts, options.network, self.limits, protected, options.stops_at_a_refusal, may_mount
        )
