"""The broker: the command's parent process, which answers the system calls that a seccomp filter cannot judge.

It acts for the command, so it has no more rights over files than the command: no capabilities, the same Landlock rules,
and under bubblewrap only what it reaches from the command's root. The command cannot inspect it, being in a Landlock
domain or a process namespace below. If the broker ends, the calls that it would answer fail.
"""

import errno
import os
import resource
import select
import signal
import socket
import sys
import time
from collections.abc import Callable
from typing import Any

from yabby.sandbox.linux import attributes, landlock, other_processes, protection, sockets, syscalls
from yabby.sandbox.linux.intercepted_call import PROCEED, RETRY, InterceptedCall
from yabby.sandbox.linux.syscalls import ALLOW, ASK_BROKER, NEW_LISTENER, REFUSE, Code, argument, when, when_any

Handlers = dict[str, Callable[[InterceptedCall], int]]

_RETRY_SECONDS = 0.005
_SET_PARENT_DEATH_SIGNAL, _SET_DUMPABLE, _SET_CHILD_SUBREAPER = 1, 4, 36


def start(spec: dict[str, Any]) -> None:
    """Fork, and return only in the child, which is then confined. The parent serves it and exits with its code."""
    spec, ruleset = {"landlock": None, "sockets": None, **spec}, None
    if spec["landlock"]:
        rules = {**spec["landlock"], "writable": [*spec["lasting"], *spec["temporary"]]}
        ruleset = landlock.ruleset(**rules, refuses_tcp=True)
        landlock.restrict(landlock.ruleset(**rules, refuses_tcp=False))
    syscalls.call("prctl", _SET_PARENT_DEATH_SIGNAL, signal.SIGKILL, 0, 0, 0)
    syscalls.call("prctl", _SET_CHILD_SUBREAPER, 1, 0, 0, 0)  # Yama lets a process read only its descendants' memory
    ours, theirs = socket.socketpair()
    if (child := os.fork()) == 0:
        _confine(spec, ruleset, theirs)
        return
    theirs.close()
    try:
        syscalls.drop_capabilities()
        os._exit(_serve(child, _handlers(spec), socket.recv_fds(ours, 1, 1)[1]))
    except BaseException as error:
        print(f"The sandbox failed, and ended the command: {error!r}", file=sys.stderr, flush=True)
        os._exit(126)


def reap(child: int) -> int | None:
    """Collect the children that have ended. Returns the exit code of `child` if it is among them."""
    while (ended := os.waitpid(-1, os.WNOHANG))[0]:
        if ended[0] == child:
            code = os.waitstatus_to_exitcode(ended[1])
            return code if code >= 0 else 128 - code
    return None


def _confine(spec: dict[str, Any], ruleset: int | None, broker: socket.socket) -> None:
    os.setsid()  # so that it cannot join the broker's process group
    rules: dict[str, Code] = sockets.rules(_landlock_version(spec)) if spec["sockets"] else {}
    if spec["protection"]:
        for descriptor in spec["protection"].values():
            os.close(descriptor)
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # a core dump deletes any file that has its name
        rules |= protection.rules() | ({} if spec["landlock"] else {"execve": ASK_BROKER})
    if spec["landlock"]:
        rules |= attributes.rules() | other_processes.rules(spec["landlock"]["version"])
    # The broker could not read an undumpable process, and a second listener could answer in the broker's place.
    rules["prctl"] = [*argument(0), *when(_SET_DUMPABLE, [*argument(1), *when(0, syscalls.PRETEND), *ALLOW]), *ALLOW]
    rules["seccomp"] = [*argument(1), *when_any(NEW_LISTENER, REFUSE), *ALLOW]
    if (listener := _install(rules, spec)) is not None:
        socket.send_fds(broker, [b"."], [listener])
        os.close(listener)
    if ruleset is not None:
        landlock.restrict(ruleset)
        with open(spec["allocation_filter"], "rb") as file:  # bubblewrap installs it by itself
            syscalls.install(file.read())
        syscalls.install(syscalls.program(landlock.not_covered(spec["landlock"]["version"])))


def _landlock_version(spec: dict[str, Any]) -> int:
    return spec["landlock"]["version"] if spec["landlock"] else 0


def _install(rules: dict[str, Code], spec: dict[str, Any]) -> int | None:
    """Install the filter, and return its listener, or None if this process can have none."""
    only_reviewed = bool(spec["protection"] or spec["landlock"])
    program = syscalls.program(rules, only_reviewed)
    try:
        return syscalls.install(program, NEW_LISTENER | syscalls.WAIT_KILLABLE)
    except OSError as error:
        if spec["protection"]:  # without that flag, a signal could have a rename repeated that the broker has made
            raise
        if error.errno != errno.EBUSY or (spec["sockets"] and spec["sockets"]["proxy"]):
            return syscalls.install(program, NEW_LISTENER)
    # A container's manager holds the one listener that a process can have. What the broker would judge is refused.
    rules = {name: code for name, code in rules.items() if name not in (*attributes.QUESTIONS, "getsockname")}
    refusing = {name: [REFUSE[0] if line in ASK_BROKER else line for line in code] for name, code in rules.items()}
    syscalls.install(syscalls.program(refusing, only_reviewed))
    return None


def _handlers(spec: dict[str, Any]) -> Handlers:
    handlers: Handlers = {}
    if spec["sockets"]:
        handlers |= sockets.Sockets(**spec["sockets"], landlock_version=_landlock_version(spec)).handlers()
    if spec["protection"]:
        folders = spec["lasting"], spec["temporary"]
        files = protection.Protection(*folders, **spec["protection"], stops=spec["stops"]).handlers()
        handlers |= files if spec["landlock"] else _after_bubblewrap(files)
    if spec["landlock"]:
        handlers |= attributes.handlers([*spec["lasting"], *spec["temporary"]]) | other_processes.handlers()
    return handlers


def _after_bubblewrap(handlers: Handlers) -> Handlers:
    """Let calls through while bubblewrap sets itself up. The command is the second program to start."""
    started = 0

    def count(request: InterceptedCall) -> int:
        nonlocal started
        started += 1
        return PROCEED

    def answer(request: InterceptedCall) -> int:
        return PROCEED if started < 2 else handlers[request.name](request)

    return {**dict.fromkeys(handlers, answer), "execve": count}


def _serve(child: int, handlers: Handlers, listeners: list[int]) -> int:
    woken, wake = os.pipe2(os.O_NONBLOCK)
    signal.set_wakeup_fd(wake, warn_on_full_buffer=False)
    os.write(wake, b".")  # the child may have ended already
    max_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (max_files, max_files))  # a lookup holds one for each name in a path
    poll = select.poll()
    for descriptor in (woken, *listeners):
        poll.register(descriptor, select.POLLIN)
    waiting: list[InterceptedCall] = []
    retry_at = 0.0
    while True:
        for descriptor, events in poll.poll(_RETRY_SECONDS * 1000 if waiting else None):
            if descriptor == woken:
                os.read(woken, 4096)
                if (code := reap(child)) is not None:
                    return code
            elif not events & select.POLLIN:  # no process uses the filter any more
                poll.unregister(descriptor)
            elif (request := _receive(descriptor)) and not _answer(request, handlers):
                waiting.append(request)
        if waiting and time.monotonic() >= retry_at:
            waiting = [each for each in waiting if not _answer(each, handlers)]
            retry_at = time.monotonic() + _RETRY_SECONDS


def _receive(listener: int) -> InterceptedCall | None:
    try:
        return InterceptedCall(listener)
    except OSError:
        return None


def _answer(request: InterceptedCall, handlers: Handlers) -> bool:
    """Answer a call. Returns False if the call has to wait."""
    try:
        result, failure = handlers[request.name](request), 0
    except OSError as error:
        result, failure = 0, error.errno or errno.EPERM
    request.release()
    if result != RETRY:
        request.respond(result, failure)
    return result != RETRY
