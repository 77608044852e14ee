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

# Without site-packages, Python starts in a few milliseconds.
_SUPERVISOR = f"""import sys; sys.path.append({str(Path(__file__).parents[2])!r})
from yabby.sandbox.supervisor import main; sys.exit(main())"""
_PROXY_VARIABLES = ("http_proxy", "https_proxy", "HTTP_PROXY", "HTTPS_PROXY")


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
    def __init__(self, view: View, environment: Mapping[str, str], wanted: str = "auto") -> None:
        """`environment` is what a command on the host gets, and must hold no secrets. A sandbox gets less."""
        self._view, self._environment, self._wanted = view, dict(environment), wanted

    @property
    def kind(self) -> Kind:
        return detect(self._wanted)

    async def start(
        self, command: str, *, proxy: int | None = None, host: bool = False, takes_input: bool = False
    ) -> Process:
        """`proxy` is a loopback port, which is then all that a sandboxed command can connect to.

        The caller must have cleared `host`, and also any command at all where `kind` is NONE.
        """
        line = ["/bin/bash" if os.path.exists("/bin/bash") else "/bin/sh", "-c", command]
        kind, view = Kind.NONE if host else self.kind, self._view
        environment = self._environment if kind is Kind.NONE else view.environment(self._environment)
        spec: dict[str, object] = {"lifeline": _lifeline(), "landlock": None, "proxy": None}
        if proxy and kind is not Kind.NONE:
            spec["proxy"] = proxy
            environment |= dict.fromkeys(_PROXY_VARIABLES, f"http://127.0.0.1:{proxy}")
        if kind is Kind.BUBBLEWRAP:
            line = bubblewrap.command_line(view, line)
            if not proxy:
                return await Process.start(line, Path("/"), environment, takes_input, [])
        elif kind is Kind.LANDLOCK:
            paths = {name: list(map(str, getattr(view, name))) for name in ("readable", "hidden", "writable")}
            spec["landlock"] = {"version": landlock.abi(), "funnelled": bool(proxy), **paths}
        line = [sys.executable, "-I", "-S", "-c", _SUPERVISOR, json.dumps(spec), *line]
        return await Process.start(line, view.workspace, environment, takes_input, [_lifeline()])
