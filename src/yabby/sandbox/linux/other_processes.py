"""Under Landlock, keeps a command from signalling, limiting or slowing down processes that it did not start.

Landlock covers signals from its version 6 (Linux 6.12), and the rest not at all. These calls name their target by a
number, which the caller cannot change meanwhile, so the broker checks it and lets the kernel go on.
"""

import errno
import os
from collections.abc import Callable
from contextlib import suppress

from yabby.sandbox.linux.intercepted_call import PROCEED, InterceptedCall
from yabby.sandbox.linux.syscalls import ALLOW, ASK_BROKER, MISSING, REFUSE, Code, argument, error, when

_SIGNALS = ("kill", "tkill", "tgkill", "rt_sigqueueinfo", "rt_tgsigqueueinfo")
_SETTINGS = ("prlimit64", "sched_setaffinity", "sched_setscheduler", "sched_setparam", "sched_setattr")
_PRIORITIES = {"setpriority": 0, "ioprio_set": 1}  # the first argument with which the second names one process
_SET_OWNER, _SET_OWNER_EXTENDED = 8, 15  # fcntl: who gets a signal when a descriptor is ready
_TARGET_INDEX = dict.fromkeys((*_SIGNALS, *_SETTINGS), 0) | dict.fromkeys(_PRIORITIES, 1) | {"fcntl": 2}


def rules(landlock_version: int) -> dict[str, Code]:
    def unless_itself(name: str) -> Code:
        return [*argument(_TARGET_INDEX[name]), *when(0, ALLOW), *ASK_BROKER]

    found = {name: unless_itself(name) for name in _SETTINGS}
    found |= {name: [*argument(0), *when(one, unless_itself(name)), *REFUSE] for name, one in _PRIORITIES.items()}
    if landlock_version < 6:
        found |= {name: unless_itself(name) for name in _SIGNALS}
        found["pidfd_send_signal"] = MISSING  # a descriptor can be swapped after the check
        owner = [*when(_SET_OWNER, unless_itself("fcntl")), *when(_SET_OWNER_EXTENDED, REFUSE)]
        found["fcntl"] = [*argument(1), *owner, *ALLOW]
    return found


def handlers() -> dict[str, Callable[[InterceptedCall], int]]:
    return dict.fromkeys(_TARGET_INDEX, _answer)


def _answer(request: InterceptedCall) -> int:
    target = request.integer(_TARGET_INDEX[request.name])
    if target == -1:  # all of the owner's processes
        raise error(errno.EPERM)
    # The command has a session of its own, so a group is either all its own or not at all.
    if not _is_descendant(target if target > 0 else _member_of(-target)):
        raise error(errno.EPERM)
    return PROCEED


def _is_descendant(process: int) -> bool:
    for _ in range(3):  # an ancestor may end meanwhile, which gives its children a new parent
        parent = _parent_and_group(process)[0]
        with suppress(ProcessLookupError):
            while parent not in (0, os.getpid()):
                parent = _parent_and_group(parent)[0]
            return parent != 0
    return False


def _member_of(group: int) -> int:
    for process in (group, *map(int, filter(str.isdigit, os.listdir("/proc")))):
        with suppress(ProcessLookupError):
            if _parent_and_group(process)[1] == group:
                return process
    raise error(errno.ESRCH)


def _parent_and_group(process: int) -> tuple[int, int]:
    try:
        with open(f"/proc/{process}/stat", "rb") as file:
            _, parent, group, *_ = file.read().rpartition(b")")[2].split()
    except (FileNotFoundError, PermissionError):
        raise error(errno.ESRCH) from None
    return int(parent), int(group)
