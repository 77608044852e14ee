"""Writes the read-only files that make the owner's tools work in a sandbox: git's settings, and `python` and `pip`."""

import os
import re
import shlex
import shutil
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from importlib.util import find_spec
from pathlib import Path

from yabby.core.changes import digest
from yabby.processes import run_blocking
from yabby.sandbox.mounts import SYSTEM_PATH
from yabby.workspace.disk import replace_file

_GIT_SETTINGS = r"^(user\.(name|email)|init\.defaultbranch|core\.autocrlf)$"
_NO_NAME = {"user.name": "yabby", "user.email": "yabby@localhost"}
# After an install, pyenv would rewrite its own folder, and report a failure when it cannot.
_PYENV_HOOK = "pyenv-rehash() { :; }; export -f pyenv-rehash\n"


def support_folder(parent: Path, environment: Mapping[str, str], lent: Sequence[Path]) -> Path:
    """Return a folder with `gitconfig`, `bin` and `pyenv`. Raises `OSError` if it cannot be written."""
    files = {**_git_files(environment, lent), **_programs(), "pyenv/exec/yabby.bash": _PYENV_HOOK}
    folder = parent / digest(repr(files).encode())[:16]
    if not (folder / "pyenv/exec/yabby.bash").exists():  # which is written last
        for name, text in files.items():
            replace_file(folder / name, os.fsencode(text), 0o755 if name.startswith("bin/") else 0o644)
    return folder


def variables_for(folder: Path) -> dict[str, str]:
    return {"GIT_CONFIG_GLOBAL": str(folder / "gitconfig"), "PYENV_HOOK_PATH": str(folder / "pyenv")}


@lru_cache(maxsize=1)
def _programs() -> dict[str, str]:
    """Return the programs that stand in where the owner's PATH lacks them, as it lacks `python` on Debian and macOS."""
    base = shlex.quote(os.path.realpath(sys.executable))
    commands = {"python3": base, "python": "python3"}
    if (pip := find_spec("pip")) and pip.origin:
        runner = shlex.quote(str(Path(pip.origin).with_name("__pip-runner__.py")))
        commands |= dict.fromkeys(("pip", "pip3"), f"python3 {runner}")
    return {f"bin/{name}": f'#!/bin/sh\nexec {command} "$@"\n' for name, command in commands.items()}


def _git_files(environment: Mapping[str, str], lent: Sequence[Path]) -> dict[str, str]:
    """Return git's settings with the owner's name, which may be another one in a lent repository."""
    names = ("HOME", "XDG_CONFIG_HOME", "GIT_CONFIG_GLOBAL")
    variables = tuple((name, environment[name]) for name in names if name in environment)
    home = environment.get("HOME", "")
    stamps = tuple(os.stat(x).st_mtime_ns for x in (f"{home}/.gitconfig", f"{home}/.config/git") if os.path.exists(x))
    files = {"gitconfig": _as_git_file(_NO_NAME | (usual := _owners_settings(Path("/"), variables, stamps)))}
    for number, folder in enumerate(lent):
        if (own := _owners_settings(folder, variables, stamps)) != usual:
            files[f"gitconfig-{number}"] = _as_git_file(own)
            pattern = re.sub(r"[][*?\\]", r"\\\g<0>", str(folder))
            files["gitconfig"] += f"[includeIf {_quoted(f'gitdir:{pattern}/')}]\npath = gitconfig-{number}\n"
    return files


@lru_cache(maxsize=100)
def _owners_settings(folder: Path, variables: tuple[tuple[str, str], ...], stamps: object) -> dict[str, str]:
    """Ask git, since settings can include each other. `stamps` only makes the cache miss when they have changed."""
    if git := shutil.which("git", path=SYSTEM_PATH) if stamps else None:
        command = [git, "-C", str(folder), "config", "--global", "--includes", "--null", "--get-regexp", _GIT_SETTINGS]
        with suppress(OSError):
            entries = os.fsdecode(run_blocking(command, env=dict(variables), timeout=10).stdout).split("\0")
            return {key: value for key, _, value in (each.partition("\n") for each in entries) if value}
    return {}


def _as_git_file(settings: Mapping[str, str]) -> str:
    return "".join("[{}]\n{} = {}\n".format(*key.split("."), _quoted(value)) for key, value in settings.items())


def _quoted(text: str) -> str:
    return '"' + re.sub(r'["\\]', r"\\\g<0>", text).replace("\n", r"\n") + '"'
