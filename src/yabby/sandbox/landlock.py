"""The sandbox that needs no install: Landlock for files, and a seccomp filter for sockets.

`restrict` runs in the supervisor's child, so this file uses the standard library alone. The numbers are from the
kernel's landlock.h, seccomp.h and filter.h.
"""

import ctypes
import errno
import os
import stat
import struct
import sys
from collections.abc import Iterator

_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446
_EXECUTE, _WRITE_FILE, _READ_FILE, _READ_DIR, _MAKE_CHAR, _MAKE_BLOCK = 1, 1 << 1, 1 << 2, 1 << 3, 1 << 6, 1 << 11
_REFER, _TRUNCATE, _IOCTL_DEV, _RESOLVE_UNIX = 1 << 13, 1 << 14, 1 << 15, 1 << 16
_RIGHTS_SINCE = {1: (1 << 13) - 1, 2: _REFER, 3: _TRUNCATE, 5: _IOCTL_DEV, 9: _RESOLVE_UNIX}  # by ABI version
_FILE_RIGHTS = _EXECUTE | _WRITE_FILE | _READ_FILE | _TRUNCATE
_SCOPE_ABSTRACT_SOCKETS_AND_SIGNALS = 0b11  # since ABI 6
_DEVICES = ("/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom")

# The audit architecture, then the numbers of socket, socketpair, truncate, add_key, request_key and keyctl.
_MACHINES = {
    "x86_64": (0xC000003E, 41, 53, 76, 248, 249, 250),
    "aarch64": (0xC00000B7, 198, 199, 45, 217, 218, 219),
}
_IO_URING_SETUP = 425
_AF_UNIX, _AF_INET, _AF_INET6, _AF_NETLINK, _SOCK_STREAM, _SOCK_SEQPACKET = 1, 2, 10, 16, 1, 5


def abi() -> int:
    """The kernel's Landlock version, or 0 if this sandbox cannot be had."""
    if sys.platform != "linux" or os.uname().machine not in _MACHINES:
        return 0
    try:
        return _call("syscall", _CREATE_RULESET, 0, 0, 1)
    except OSError:
        return 0


def restrict(version: int, readable: list[str], hidden: list[str], writable: list[str], network: bool) -> None:
    """Confine this process and all that it starts, for good."""
    handled = sum(rights for since, rights in _RIGHTS_SINCE.items() if version >= since)
    attributes = struct.pack("=QQQ", handled, 0, _SCOPE_ABSTRACT_SOCKETS_AND_SIGNALS if version >= 6 else 0)
    ruleset = _call("syscall", _CREATE_RULESET, attributes, len(attributes), 0)

    def allow(path: str, rights: int) -> None:
        try:
            descriptor = os.open(path, os.O_PATH)
        except (FileNotFoundError, PermissionError):
            return
        rights &= handled if stat.S_ISDIR(os.fstat(descriptor).st_mode) else handled & _FILE_RIGHTS
        _call("syscall", _ADD_RULE, ruleset, 1, struct.pack("=Qi", rights, descriptor), 0)
        os.close(descriptor)

    for root in [*readable, "/proc", "/sys/devices/system/cpu"]:
        for path in _around(root, hidden):
            allow(path, _EXECUTE | _READ_FILE | _READ_DIR)
    for path in _DEVICES:
        allow(path, _READ_FILE | _WRITE_FILE | _TRUNCATE)
    for path in writable:
        allow(path, ~(_MAKE_CHAR | _MAKE_BLOCK | _IOCTL_DEV))

    _call("prctl", 38, 1, 0, 0, 0)  # PR_SET_NO_NEW_PRIVS
    _call("capset", struct.pack("=Ii", 0x20080522, 0), bytes(24))  # root gives up its capabilities
    _call("syscall", _RESTRICT_SELF, ruleset, 0)
    os.close(ruleset)
    program = ctypes.create_string_buffer(code := _filter(version, network), len(code))
    _call("prctl", 22, 2, struct.pack("HP", len(code) // 8, ctypes.addressof(program)), 0, 0)  # PR_SET_SECCOMP


def _around(root: str, hidden: list[str]) -> Iterator[str]:
    """Landlock can only allow, so a folder that holds something hidden is allowed entry by entry."""
    if root in hidden:
        return
    if not any(each.startswith(root + "/") for each in hidden):
        yield root
        return
    for entry in os.scandir(root):
        if not entry.is_symlink():
            yield from _around(entry.path, hidden)


def _filter(version: int, network: bool) -> bytes:
    """Refuse what Landlock does not cover: UDP and other sockets, the keyring, and more on older kernels."""
    architecture, socket, socketpair, truncate, *keyring = _MACHINES[os.uname().machine]
    allow, refuse = (0x06, 0, 0, 0x7FFF0000), (0x06, 0, 0, 0x50000 | errno.EACCES)
    Code = list[tuple[int, int, int, int]]

    def load(offset: int) -> Code:
        return [(0x20, 0, 0, offset)]

    def when(value: int, then: Code) -> Code:
        return [(0x15, 0, len(then), value), *then]

    def allow_only(values: list[int]) -> Code:
        return [*(line for value in values for line in when(value, [allow])), refuse]

    # Before ABI 9, Landlock cannot keep a Unix socket from the desktop's or Docker's.
    families = [*([_AF_UNIX] if version >= 9 else []), *([_AF_INET, _AF_INET6, _AF_NETLINK] if network else [])]
    code = [*load(4), (0x15, 1, 0, architecture), refuse, *load(0), (0x35, 0, 1, 0x40000000), refuse]  # no x32 calls
    code += when(socket, [*load(16), *allow_only(families)])
    if version < 9:  # a datagram pair can send to any address
        code += when(socketpair, [*load(24), (0x54, 0, 0, 0xF), *allow_only([_SOCK_STREAM, _SOCK_SEQPACKET])])
    for number in [_IO_URING_SETUP, *keyring, *([truncate] if version < 3 else [])]:
        code += when(number, [refuse])
    return b"".join(struct.pack("=HBBI", *line) for line in [*code, allow])


def _call(function: str, *arguments: int | bytes) -> int:
    call = getattr(ctypes.CDLL(None, use_errno=True), function)
    result: int = call(*(ctypes.c_long(each) if isinstance(each, int) else each for each in arguments))
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result
