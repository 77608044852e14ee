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

from yabby.sandbox.linux import broker, namespaces


def python_line(module: str, call: str) -> list[str]:
    """Return the line that calls a function of this package. Without site-packages, Python starts in milliseconds."""
    source = os.path.dirname(os.path.dirname(os.path.dirname(__file__)))
    code = f"import sys; sys.path.append({source!r}); import {module} as module; sys.exit(module.{call})"
    return [sys.executable, "-I", "-S", "-c", code]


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

    child = os.fork()
    if child == 0:
        _exec_command(command, spec)
    try:
        return _wait(child, spec["lifeline"], woken)
    finally:
        _end_tree(child)


def _exec_command(command: list[str], spec: dict[str, Any]) -> NoReturn:
    try:
        os.close(spec["lifeline"])
        os.setpgid(0, 0)
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        if "network" in spec:
            namespaces.join_network(spec["network"])
        if "mounts" in spec:
            namespaces.mount_folders(**spec["mounts"])
            spec["temporary"] += filter(os.path.isdir, ("/tmp", namespaces.SHARED_MEMORY))
        if spec.get("landlock") or spec.get("sockets") or spec.get("protection"):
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
