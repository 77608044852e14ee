"""The process that runs one command, unless plain bubblewrap will do, and ensures that nothing it started outlives it.

Its arguments are a JSON spec and the command. It ends the whole process tree when the command exits, when it gets
SIGTERM, and when yabby's end of the lifeline pipe closes, which also happens on `kill -9`.
"""

import ctypes
import json
import os
import select
import signal
import sys
from contextlib import suppress
from typing import Any, NoReturn

from yabby.sandbox.linux import broker

_SYSTEM_PATH = {"PATH": "/usr/bin:/bin:/run/current-system/sw/bin"}  # the command may be able to write on its own PATH


def main() -> int:
    spec, command = json.loads(sys.argv[1]), sys.argv[2:]
    inherited, spec["lifeline"] = spec["lifeline"], os.dup(spec["lifeline"])  # a busy gateway's is too high for select
    os.close(inherited)
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(36, 1, 0, 0, 0)  # PR_SET_CHILD_SUBREAPER: daemons become our children, not init's
    woken, wake = os.pipe()
    os.set_blocking(wake, False)
    signal.set_wakeup_fd(wake)
    for number in (signal.SIGCHLD, signal.SIGTERM):
        signal.signal(number, lambda *_: None)

    scratch = _make_folder(spec["home"]) if spec["home"] else None
    child = os.fork()
    if child == 0:
        _exec_command(command, spec, scratch)
    try:
        return _wait(child, spec["lifeline"], woken)
    finally:
        _end_tree(child)
        if scratch:
            _remove(scratch)


def _make_folder(folder: str) -> str | None:
    """Make the folder and return it. Returns None on a full disk, where a command must still run to free space."""
    try:
        os.mkdir(folder, 0o700)
    except OSError:
        return None
    return folder


def _remove(folder: str) -> None:
    """Delete a folder, even with parts that the command made read-only, as Go does with its modules."""
    try:
        os.rmdir(folder)
    except OSError:
        script = 'chmod -R u+rwx -- "$0"; rm -rf -- "$0"'  # unlike shutil, these manage any depth
        os.spawnve(os.P_WAIT, "/bin/sh", ["sh", "-c", f"exec 2> /dev/null; {script}", folder], _SYSTEM_PATH)


def _exec_command(command: list[str], spec: dict[str, Any], scratch: str | None) -> NoReturn:
    try:
        os.close(spec["lifeline"])
        os.setpgid(0, 0)
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        if spec["home"]:
            os.environ.update(HOME=spec["home"], TMPDIR=spec["home"])
        if scratch:
            spec["temporary"].append(scratch)
        if spec["landlock"] or spec["proxy"] or spec["protection"]:
            broker.start(spec)
        for number in (signal.SIGPIPE, signal.SIGXFSZ):  # Python ignores these, and a shell expects not to
            signal.signal(number, signal.SIG_DFL)
        os.execv(command[0], command)
    except BaseException as error:
        print(f"The command was not run: {error}", file=sys.stderr, flush=True)
    os._exit(126)


def _wait(child: int, lifeline: int, woken: int) -> int:
    while True:
        ready = select.select([lifeline, woken], [], [])[0]
        if lifeline in ready or signal.SIGTERM in os.read(woken, 4096):
            return 128 + signal.SIGKILL
        if (code := broker.reap(child)) is not None:
            return code


def _end_tree(child: int) -> None:
    with suppress(OSError):
        os.killpg(child, signal.SIGKILL)
    with suppress(ChildProcessError):
        while True:  # as each generation dies, the next becomes ours
            if os.waitpid(-1, os.WNOHANG)[0]:
                continue
            for each in _children():
                with suppress(OSError):
                    if (group := os.getpgid(each)) != os.getpgrp():
                        os.killpg(group, signal.SIGKILL)  # all at once, which no fork can outrun
                    os.kill(each, signal.SIGKILL)
            os.waitpid(-1, 0)


def _children() -> list[int]:
    found = []
    for name in filter(str.isdigit, os.listdir("/proc") if sys.platform == "linux" else []):
        with suppress(OSError, IndexError), open(f"/proc/{name}/stat", "rb") as status:
            if int(status.read().rpartition(b")")[2].split()[1]) == os.getpid():
                found.append(int(name))
    return found
