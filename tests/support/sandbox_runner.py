"""Runs commands in a sandboxed `Shell`, without an agent."""

import os
import shlex

import pytest

from support.skips import require_sandbox
from yabby.core.file_guard import FileGuard
from yabby.sandbox import detection
from yabby.sandbox.linux import landlock
from yabby.sandbox.mounts import Mounts
from yabby.sandbox.options import SandboxOptions
from yabby.sandbox.shell import Shell


def python(code):
    return f"/usr/bin/python3 -c {shlex.quote('import ctypes, os, sys; libc = ctypes.CDLL(None); ' + code)}"


def identity(path):
    status = os.lstat(path)
    return status.st_dev, status.st_ino


def limit_landlock(version, monkeypatch):
    """Offer Landlock as an older kernel would. The first version also stands for a system without user namespaces."""
    older = min(version, landlock.abi())
    monkeypatch.setattr(landlock, "abi", lambda: older)
    if version == 1:
        monkeypatch.setattr(detection, "can_mount", lambda kind: False)


class SandboxRunner:
    def __init__(self, folder, name, monkeypatch):
        """`name` is a kind of sandbox. "landlock N" limits Landlock to version N, as on an older kernel."""
        self.kind, _, version = name.partition(" ")
        require_sandbox(self.kind)
        if not os.path.exists("/usr/bin/python3"):
            pytest.skip("the sandbox has no python3")
        if version:
            limit_landlock(int(version), monkeypatch)
        self.workspace, self.lent, self.outside = (folder / each for each in ("workspace", "lent", "outside"))
        for each in (self.workspace, self.lent, self.outside):
            each.mkdir()
        self.options, self.shell_arguments = SandboxOptions(folder / "scratch"), {"guard": FileGuard()}
        self.options.home, self.options.tmp = self.options.new_folder(True), self.options.new_folder(True)

    def protect(self, *files):
        self.shell_arguments["guard"].protected |= dict.fromkeys(files, "a file")

    @property
    def shell(self):
        view = Mounts(self.workspace, (), (self.lent,))
        return Shell(view, {"PATH": "/usr/bin:/bin"}, self.kind, **self.shell_arguments)

    async def start(self, command, **options):
        self.process = await self.shell.start(command, options=self.options, **options)
        return self.process

    async def run(self, command, **options):
        process = await self.start(command, **options)
        try:
            assert await process.wait(60)
        finally:
            await process.kill()
        return process.take_output(30_000).strip()
