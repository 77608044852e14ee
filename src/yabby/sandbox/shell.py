"""Starts commands for one workspace, in the best sandbox that this computer has."""

import json
import os
import sys
from collections.abc import Mapping
from dataclasses import replace
from enum import StrEnum
from functools import cache
from pathlib import Path

from yabby.core.kit import Profile, Skills
from yabby.sandbox import bubblewrap, landlock
from yabby.sandbox.outfit import Outfit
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
    def __init__(
        self, view: View, environment: Mapping[str, str], wanted: str = "auto", skills: Skills | None = None
    ) -> None:
        """`environment` is what a command on the host gets, and must hold no secrets. A sandbox gets less."""
        self._view, self._environment, self._wanted = view, dict(environment), wanted
        self._skills = skills

    def variable(self, name: str) -> str | None:
        return self._environment.get(name)

    def profile_for(self, command: str) -> Profile | None:
        return self._skills.profile_for(command) if self._skills else None

    @property
    def kind(self) -> Kind:
        return detect(self._wanted)

    async def start(
        self,
        command: str,
        *,
        proxy: int | None = None,
        host: bool = False,
        takes_input: bool = False,
        outfit: Outfit | None = None,
    ) -> Process:
        """`proxy` is a loopback port, which is then all that a sandboxed command can connect to.

        The caller must have cleared `host`, and also any command at all where `kind` is NONE.
        """
        line = ["/bin/bash" if os.path.exists("/bin/bash") else "/bin/sh", "-c", command]
        kind, outfit = Kind.NONE if host else self.kind, outfit or Outfit()
        shown = (*self._view.shown, *map(Path, self._skills.folders() if self._skills else ()), *outfit.shown)
        view = replace(self._view, shown=shown, lent=(*self._view.lent, *outfit.writable))
        environment = dict(self._environment) if kind is Kind.NONE else view.environment(self._environment)
        environment = outfit.added_to(environment)
        spec: dict[str, object] = {"lifeline": _lifeline(), "landlock": None, "proxy": None}
        if proxy:
            spec["proxy"] = None if kind is Kind.NONE else proxy
            environment |= dict.fromkeys(_PROXY_VARIABLES, f"http://127.0.0.1:{proxy}") | {"NODE_USE_ENV_PROXY": "1"}
        if kind is Kind.BUBBLEWRAP:
            line = bubblewrap.command_line(view, line)
            if not proxy:
                return await Process.start(line, Path("/"), environment, takes_input, [])
        elif kind is Kind.LANDLOCK:
            paths = {name: list(map(str, getattr(view, name))) for name in ("readable", "hidden", "writable")}
            paths["readable"] += map(str, view.shown)
            spec["landlock"] = {"version": landlock.abi(), "funnelled": bool(proxy), **paths}
        line = [sys.executable, "-I", "-S", "-c", _SUPERVISOR, json.dumps(spec), *line]
        return await Process.start(line, view.workspace, environment, takes_input, [_lifeline()])
