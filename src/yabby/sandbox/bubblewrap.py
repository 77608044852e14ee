"""Builds the command line for bubblewrap, the preferred sandbox, which has its own mounts, processes and network."""

import os
import shutil
from pathlib import Path

from yabby.sandbox.mounts import SYSTEM_PATH, TMP, Mounts

PROGRAM = shutil.which("bwrap", path=SYSTEM_PATH) or "/usr/bin/bwrap"


def command_line(mounts: Mounts, command: list[str], seccomp_filter: int | None, keeps_network: bool) -> list[str]:
    """With `keeps_network`, the command stays in the network that the supervisor has prepared for it."""
    line = [PROGRAM, "--unshare-all", *(["--share-net"] if keeps_network else [])]
    line += ["--die-with-parent", "--new-session", "--cap-drop", "ALL"]
    line += ["--bind", str(mounts.tmp), "/tmp"] if mounts.tmp else ["--tmpfs", "/tmp"]
    for path in mounts.parents_under_tmp:
        line += ["--tmpfs", str(path)]
    for path in mounts.readable:
        line += ["--ro-bind", str(path), str(path)]
    for path in mounts.hidden:
        line += _hiding(path)
    for path in mounts.shown:
        line += ["--ro-bind-try", str(path), str(path)]
    for path in filter(Path.exists, mounts.masked):
        line += _hiding(path)
    line += ["--proc", "/proc", "--ro-bind", "/proc/sys", "/proc/sys", "--dev", "/dev"]
    for path in mounts.writable:
        line += ["--bind", str(path), str(path)]
    for path, source in mounts.replaced:
        line += ["--bind" if mounts.is_writable(source) else "--ro-bind", str(source), str(path)]
    # Otherwise a write beside the workspace would seem to work, and vanish with the command.
    for path in (*mounts.parents_under_tmp, Path("/")):
        line += ["--remount-ro", str(path)]
    line += ["--chdir", str(mounts.workspace)]
    if seccomp_filter is not None:
        line += ["--seccomp", str(seccomp_filter)]
    return [*line, "--", *command]


def _hiding(path: Path) -> list[str]:
    return ["--tmpfs", str(path)] if path.is_dir() else ["--ro-bind", os.devnull, str(path)]


def folders_in_memory(mounts: Mounts) -> list[Path]:
    """Return the folders where `command_line` mounts a tmpfs that the command can write."""
    return [*([] if mounts.tmp else [TMP]), Path("/dev"), *filter(Path.is_dir, (*mounts.hidden, *mounts.masked))]


def network_holder_line(command: list[str]) -> list[str]:
    """Return the line that runs a trusted command in a new network namespace, with loopback up."""
    return [PROGRAM, "--unshare-user", "--unshare-net", "--ro-bind", "/", "/", "--", *command]
