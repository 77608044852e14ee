"""Builds the command line for bubblewrap, the preferred sandbox, which has its own mounts, processes and network."""

import os
import shutil
from pathlib import Path

from yabby.processes import run_blocking
from yabby.sandbox.mounts import Mounts


def command_line(mounts: Mounts, command: list[str], seccomp_filter: int | None = None) -> list[str]:
    line = [shutil.which("bwrap") or "bwrap", "--unshare-all", "--die-with-parent", "--new-session"]
    line += ["--cap-drop", "ALL", "--tmpfs", "/tmp"]
    for path in mounts.readable:
        line += ["--ro-bind", str(path), str(path)]
    for path in mounts.hidden:
        line += ["--tmpfs", str(path)] if path.is_dir() else ["--ro-bind", os.devnull, str(path)]
    for path in mounts.shown:
        line += ["--ro-bind-try", str(path), str(path)]
    line += ["--proc", "/proc", "--ro-bind", "/proc/sys", "/proc/sys", "--dev", "/dev"]
    line += ["--setenv", "HOME", "/tmp"]
    for path in mounts.writable:
        line += ["--bind", str(path), str(path)]
    # Otherwise a write beside the workspace would seem to work, and vanish with the command.
    line += ["--remount-ro", "/", "--chdir", str(mounts.workspace)]
    if seccomp_filter is not None:
        line += ["--seccomp", str(seccomp_filter)]
    return [*line, "--", *command]


def folders_in_memory(mounts: Mounts) -> list[Path]:
    """Return the folders where `command_line` mounts a tmpfs that the command can write."""
    return [Path("/tmp"), Path("/dev"), *filter(Path.is_dir, mounts.hidden)]


def works() -> bool:
    """Whether bubblewrap runs here. Containers and some distributions install it but forbid its namespaces."""
    try:
        trial = command_line(Mounts(Path("/usr"), ()), ["/bin/sh", "-c", ":"])
        return run_blocking(trial, timeout=10).returncode == 0
    except OSError:
        return False
