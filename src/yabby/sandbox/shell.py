"""Starts commands for one workspace, in the best sandbox that this computer has."""

import json
import os
import sys
from collections.abc import Mapping
from enum import StrEnum
from functools import cache
from pathlib import Path

from yabby.sandbox import bubblewrap, landlock
from yabby.sandbox.process import Process
from yabby.sandbox.view import View

_SUPERVISOR = Path(__file__).with_name("supervisor.py")


class Kind(StrEnum):
    BUBBLEWRAP = "bubblewrap"
    LANDLOCK = "landlock"
    NONE = "none"


@cache
def detect(wanted: str = "auto") -> Kind:
    """The first sandbox that works here, out of those that `wanted` allows."""
    if wanted in ("auto", Kind.BUBBLEWRAP) and bubblewrap.works():
        return Kind.BUBBLEWRAP
    if wanted in ("auto", Kind.LANDLOCK) and landlock.abi():
        return Kind.LANDLOCK
    return Kind.NONE


@cache
def _lifeline() -> int:
    """The reading end of a pipe that is never written to, and closes when this process ends."""
    return os.pipe()[0]


class Shell:
    def __init__(
        self, workspace: Path, private: tuple[Path, ...], environment: Mapping[str, str], wanted: str = "auto"
    ) -> None:
        """`environment` is what a command on the host gets, and must hold no secrets. A sandbox gets less."""
        self._workspace, self._private, self._environment, self._wanted = workspace, private, dict(environment), wanted

    @property
    def kind(self) -> Kind:
        return detect(self._wanted)

    async def start(
        self, command: str, *, network: bool = False, host: bool = False, takes_input: bool = False
    ) -> Process:
        """The caller must have cleared `host`, and also any command at all where `kind` is NONE."""
        line = ["/bin/bash" if os.path.exists("/bin/bash") else "/bin/sh", "-c", command]
        kind = Kind.NONE if host else self.kind
        view = View(self._workspace, self._private, network)
        environment = self._environment if kind is Kind.NONE else view.environment(self._environment)
        if kind is Kind.BUBBLEWRAP:
            return await Process.start(bubblewrap.command_line(view, line), Path("/"), environment, takes_input, [])
        rules = {
            "version": landlock.abi(),
            "readable": list(map(str, view.readable)),
            "hidden": list(map(str, view.hidden)),
            "writable": [str(view.workspace)],
            "network": network,
        }
        spec = {"lifeline": _lifeline(), "landlock": rules if kind is Kind.LANDLOCK else None}
        line = [sys.executable, "-I", "-S", str(_SUPERVISOR), json.dumps(spec), *line]
        return await Process.start(line, self._workspace, environment, takes_input, [_lifeline()])
