"""The sandbox that needs no install: Landlock for files, and a seccomp filter for the rest.

The numbers are from the kernel's landlock.h.
"""

import os
import stat
import struct
from collections.abc import Iterator

from yabby.sandbox.linux import syscalls
from yabby.sandbox.linux.syscalls import ALLOW, REFUSE, argument, call, when

_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446
_EXECUTE, _WRITE_FILE, _READ_FILE, _READ_DIR, _MAKE_CHAR, _MAKE_BLOCK = 1, 1 << 1, 1 << 2, 1 << 3, 1 << 6, 1 << 11
_REFER, _TRUNCATE, _IOCTL_DEV, _RESOLVE_UNIX = 1 << 13, 1 << 14, 1 << 15, 1 << 16
_RIGHTS_SINCE = {1: (1 << 13) - 1, 2: _REFER, 3: _TRUNCATE, 5: _IOCTL_DEV, 9: _RESOLVE_UNIX}  # by ABI version
_FILE_RIGHTS = _EXECUTE | _WRITE_FILE | _READ_FILE | _TRUNCATE
_BIND_AND_CONNECT_TCP = 0b11  # since ABI 4
_SCOPE_ABSTRACT_SOCKETS_AND_SIGNALS = 0b11  # since ABI 6
_DEVICES = ("/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom")
_KEYRING = ("add_key", "request_key", "keyctl")
# These calls reach the objects of the owner's programs, and make ones that would outlive the command.
_SHARED_WITH_THE_OWNER = (
    *("shmget", "shmat", "shmctl", "semget", "semop", "semtimedop", "semctl"),
    *("msgget", "msgsnd", "msgrcv", "msgctl", "mq_open", "mq_unlink"),
)
_DETACHED_MOUNTS = ("open_tree", "fsopen")  # they would give files other paths than the broker checks
# ioctls that need no right to write: chattr's flags, project and version, fs-verity, and encryption.
_SET_FILE_FLAGS = (0x40086602, 0x401C5820, 0x40087602, 0x40086604, 0x40806685, 0x800C6613)
_SET_SIGNAL_OWNER = (0x8901, 0x8902)  # FIOSETOWN and SIOCSPGRP


def abi() -> int:
    """Return the kernel's Landlock version, or 0 if this sandbox is not available."""
    if not syscalls.SUPPORTED:
        return 0
    try:
        return call("syscall", _CREATE_RULESET, 0, 0, 1)
    except OSError:
        return 0


def ruleset(version: int, readable: list[str], hidden: list[str], writable: list[str], refuses_tcp: bool) -> int:
    """Build the rules, and return their descriptor for `restrict`."""
    handled = sum(rights for since, rights in _RIGHTS_SINCE.items() if version >= since)
    tcp = _BIND_AND_CONNECT_TCP if refuses_tcp and version >= 4 else 0
    attributes = struct.pack("=QQQ", handled, tcp, _SCOPE_ABSTRACT_SOCKETS_AND_SIGNALS if version >= 6 else 0)
    ruleset_descriptor = call("syscall", _CREATE_RULESET, attributes, len(attributes), 0)

    def allow(path: str, rights: int) -> None:
        try:
            descriptor = os.open(path, os.O_PATH)
        except (FileNotFoundError, PermissionError):
            return
        rights &= handled if stat.S_ISDIR(os.fstat(descriptor).st_mode) else handled & _FILE_RIGHTS
        call("syscall", _ADD_RULE, ruleset_descriptor, 1, struct.pack("=Qi", rights, descriptor), 0)
        os.close(descriptor)

    for root in [*readable, "/proc", "/sys/devices/system/cpu"]:
        for path in _paths_except(root, hidden):
            allow(path, _EXECUTE | _READ_FILE | _READ_DIR)
    for path in _DEVICES:
        allow(path, _READ_FILE | _WRITE_FILE | _TRUNCATE)
    for path in writable:
        allow(path, ~(_MAKE_CHAR | _MAKE_BLOCK | _IOCTL_DEV))
    return ruleset_descriptor


def restrict(rules: int) -> None:
    """Confine this process and all that it starts, for good. It can no longer inspect those that were confined less."""
    syscalls.drop_capabilities()
    call("syscall", _RESTRICT_SELF, rules, 0)
    os.close(rules)


def _paths_except(root: str, hidden: list[str]) -> Iterator[str]:
    """Yield the paths to allow. Landlock cannot deny, so a folder with something hidden is allowed entry by entry."""
    if root in hidden:
        return
    if not any(each.startswith(root + "/") for each in hidden):
        yield root
        return
    for entry in os.scandir(root):
        if not entry.is_symlink():
            yield from _paths_except(entry.path, hidden)


def not_covered(version: int) -> dict[str, syscalls.Code]:
    """Refuse what Landlock does not: the keyring, shared memory, file flags, and more on older kernels."""
    rules = dict.fromkeys([*_KEYRING, *_SHARED_WITH_THE_OWNER, *_DETACHED_MOUNTS], REFUSE)
    requests = [*_SET_FILE_FLAGS, *(_SET_SIGNAL_OWNER if version < 6 else ())]
    rules["ioctl"] = [*argument(1), *(line for each in requests for line in when(each, REFUSE)), *ALLOW]
    if version < 3:  # a file that is opened only for reading can still be truncated
        for name, flags in (("open", 1), ("openat", 2)):
            rules[name] = [*argument(flags, os.O_ACCMODE | os.O_TRUNC), *when(os.O_TRUNC, REFUSE)]
            rules[name] += [*when(os.O_ACCMODE | os.O_TRUNC, REFUSE), *ALLOW]
        rules |= {"truncate": REFUSE, "openat2": syscalls.MISSING}
    return rules
