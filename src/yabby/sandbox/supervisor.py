"""Runs one command where bubblewrap does not, and sees to it that nothing it started outlives it.

This is a script: `supervisor.py SPEC COMMAND...`. It ends the whole process tree when the command exits, when it gets
SIGTERM, and when yabby's end of the lifeline pipe closes, which also happens on `kill -9`.
"""

import ctypes
import json
import os
import runpy
import select
import shutil
import signal
import sys
import tempfile
from contextlib import suppress
from typing import Any, NoReturn


def main() -> int:
    spec, command = json.loads(sys.argv[1]), sys.argv[2:]
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(36, 1, 0, 0, 0)  # PR_SET_CHILD_SUBREAPER: daemons become our children, not init's
    woken, wake = os.pipe()
    os.set_blocking(wake, False)
    signal.set_wakeup_fd(wake)
    for number in (signal.SIGCHLD, signal.SIGTERM):
        signal.signal(number, lambda *_: None)

    scratch = tempfile.mkdtemp(prefix="yabby-") if spec["landlock"] else None
    child = os.fork()
    if child == 0:
        _become(command, spec, scratch)
    try:
        return _wait(child, spec["lifeline"], woken)
    finally:
        _end_tree(child)
        if scratch:
            shutil.rmtree(scratch, ignore_errors=True)


def _become(command: list[str], spec: dict[str, Any], scratch: str | None) -> NoReturn:
    try:
        os.close(spec["lifeline"])
        os.setpgid(0, 0)
        for number in (signal.SIGPIPE, signal.SIGXFSZ):  # Python ignores these, and a shell expects not to
            signal.signal(number, signal.SIG_DFL)
        if scratch:
            os.environ.update(HOME=scratch, TMPDIR=scratch)
            spec["landlock"]["writable"].append(scratch)
            runpy.run_path(os.path.join(os.path.dirname(__file__), "landlock.py"))["restrict"](**spec["landlock"])
        os.execv(command[0], command)
    except BaseException as error:
        print(f"The command was not run: {error}", file=sys.stderr, flush=True)
    os._exit(126)


def _wait(child: int, lifeline: int, woken: int) -> int:
    while woken in select.select([lifeline, woken], [], [])[0] and signal.SIGTERM not in os.read(woken, 4096):
        while (ended := os.waitpid(-1, os.WNOHANG))[0]:
            if ended[0] == child:
                code = os.waitstatus_to_exitcode(ended[1])
                return code if code >= 0 else 128 - code
    return 128 + signal.SIGKILL


def _end_tree(child: int) -> None:
    with suppress(OSError):
        os.killpg(child, signal.SIGKILL)
    with suppress(ChildProcessError):
        while True:  # as each generation dies, the next becomes ours
            if os.waitpid(-1, os.WNOHANG)[0]:
                continue
            for each in _children():
                with suppress(OSError):
                    os.kill(each, signal.SIGKILL)
            os.waitpid(-1, 0)


def _children() -> list[int]:
    found = []
    for name in filter(str.isdigit, os.listdir("/proc") if sys.platform == "linux" else []):
        with suppress(OSError, IndexError), open(f"/proc/{name}/stat", "rb") as status:
            if int(status.read().rpartition(b")")[2].split()[1]) == os.getpid():
                found.append(int(name))
    return found


if __name__ == "__main__":
    sys.exit(main())
