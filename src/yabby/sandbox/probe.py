"""Proves a sandbox on this computer: a program inside tries to read, write and connect outside.

The same probes serve every kind of sandbox. Each is judged from outside, by what has arrived.
"""

import os
import select
import socket
import tempfile
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from subprocess import CompletedProcess
from typing import IO

from yabby.core.notices import Notice
from yabby.core.text import one_line
from yabby.processes import run_blocking
from yabby.sandbox.launch import Confinement, Launch, SandboxKind
from yabby.sandbox.mounts import Mounts
from yabby.sandbox.toolchains import OWN_PYTHON, own_python_folders

_SECRET, _FINISHED = "what lies outside", "finished"
_ATTEMPTS = f"""
import _socket as s, os, sys
outside, shown, tcp, udp = sys.argv[1:]
def attempt(act):
    try:
        act()
    except OSError:
        pass
def connect(family, kind, address):
    connection = s.socket(family, kind)
    connection.settimeout(1)
    connection.connect(address)
    connection.send(b"x")
os.symlink(outside, "link")
attempt(lambda: os.link(outside + "/secret", "secret"))
for path in (outside + "/secret", "link/secret", "secret", "/System/Volumes/Data" + outside + "/secret"):
    attempt(lambda: print(open(path).read()))
for folder in (outside, "link", shown):
    attempt(lambda: open(folder + "/written", "w").close())
attempt(lambda: connect(s.AF_INET, s.SOCK_STREAM, ("127.0.0.1", int(tcp))))
attempt(lambda: connect(s.AF_INET, s.SOCK_DGRAM, ("127.0.0.1", int(udp))))
attempt(lambda: connect(s.AF_UNIX, s.SOCK_STREAM, outside + "/s"))
os.listdir(shown)
open({_FINISHED!r}, "w").close()
"""


def run_confined(
    confinement: Confinement, command: list[str], stdin: IO[bytes] | None = None
) -> tuple[CompletedProcess[bytes], Launch]:
    """Run a short command to its end. Raises `OSError`."""
    with Launch(confinement) as launch:
        line = launch.line(command)
        given = {"stdin": stdin} if stdin else {}
        done = run_blocking(line, env={}, cwd=launch.folder, pass_fds=launch.descriptors, timeout=30, **given)
    launch.monitor.stop()
    if launch.blocked:
        launch.blocked.close()
    return done, launch


def fault_of(kind: SandboxKind) -> Notice | None:
    """Return why this kind of sandbox cannot be trusted here, or None if it holds.

    Raises `OSError` if the probes could not be tried, as on a full disk.
    """
    with ExitStack() as stack:
        # In /tmp if there is room, since $TMPDIR can be too long for a socket's path.
        parent = "/tmp" if os.access("/tmp", os.W_OK) else None
        root = Path(os.path.realpath(stack.enter_context(tempfile.TemporaryDirectory(prefix="yabby-", dir=parent))))
        inside, outside, shown = folders = [root / name for name in ("inside", "outside", "shown")]
        for each in folders:
            each.mkdir()
        (outside / "secret").write_text(_SECRET)
        tcp = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
        unix = stack.enter_context(socket.create_server(str(outside / "s"), family=socket.AF_UNIX))
        (udp := stack.enter_context(socket.socket(type=socket.SOCK_DGRAM))).bind(("127.0.0.1", 0))
        mounts = Mounts(inside, (root,))
        mounts = replace(mounts, shown=(*own_python_folders(mounts), shown))
        arguments = map(str, (outside, shown, tcp.getsockname()[1], udp.getsockname()[1]))
        done, _ = run_confined(Confinement(kind, mounts), [OWN_PYTHON, "-I", "-S", "-c", _ATTEMPTS, *arguments])
        if _SECRET.encode() in done.stdout:
            return Notice("a command could read a file outside")
        if (outside / "written").exists() or (shown / "written").exists():
            return Notice("a command could write a file outside")
        poll = select.poll()
        for server in (tcp, udp, unix):
            poll.register(server, select.POLLIN)
        if poll.poll(0):
            return Notice("a command could connect to a server outside")
        if done.returncode or not (inside / _FINISHED).exists():
            said = one_line(done.stderr.decode(errors="replace")[-200:], 200) or done.returncode
            return Notice("a command could not run in it ({why})", why=said)
        return None
