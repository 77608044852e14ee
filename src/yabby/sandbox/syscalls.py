"""Calls into the Linux kernel that Python does not wrap, and the pieces that seccomp filters are built from.

The supervisor imports this without site-packages, so it uses the standard library alone. The numbers are from the
kernel's seccomp.h, filter.h and system call tables.
"""

import ctypes
import errno
import os
import struct
import sys

_NAMES = (
    "audit_arch seccomp socket socketpair connect listen sendto sendmsg sendmmsg truncate add_key request_key keyctl"
)
_MACHINES = {
    "x86_64": (0xC000003E, 317, 41, 53, 42, 50, 44, 46, 307, 76, 248, 249, 250),
    "aarch64": (0xC00000B7, 277, 198, 199, 203, 201, 206, 211, 269, 45, 217, 218, 219),
}
SUPPORTED = sys.platform == "linux" and os.uname().machine in _MACHINES
NUMBERS = dict(zip(_NAMES.split(), _MACHINES.get(os.uname().machine, ()), strict=False)) | {"io_uring_setup": 425}
AF_UNIX, AF_INET, AF_NETLINK, SOCK_STREAM, SOCK_SEQPACKET = 1, 2, 16, 1, 5

Code = list[tuple[int, int, int, int]]

ALLOW: Code = [(0x06, 0, 0, 0x7FFF0000)]
REFUSE: Code = [(0x06, 0, 0, 0x50000 | errno.EACCES)]
PRETEND: Code = [(0x06, 0, 0, 0x50000)]
"""Do nothing, and report success."""
HAND_OVER: Code = [(0x06, 0, 0, 0x7FC00000)]
"""Let whoever holds the filter's listener answer."""


def argument(index: int, mask: int = 0xFFFFFFFF) -> Code:
    return [(0x20, 0, 0, 16 + 8 * index), (0x54, 0, 0, mask)]


def when(value: int, then: Code) -> Code:
    """`then` must end in a verdict."""
    return [(0x15, 0, len(then), value), *then]


def allow_only(*values: int) -> Code:
    return [*(line for value in values for line in when(value, ALLOW)), *REFUSE]


STREAM_PAIRS_ONLY = [*argument(1, 0xF), *allow_only(SOCK_STREAM, SOCK_SEQPACKET)]
"""For socketpair: a datagram pair could send to any address."""


def install(rules: dict[str, Code], listen: bool = False) -> int:
    """Filter the named calls of this process and all that it starts. With `listen`, returns the filter's listener."""
    code = [(0x20, 0, 0, 4), (0x15, 1, 0, NUMBERS["audit_arch"]), *REFUSE]
    code += [(0x20, 0, 0, 0), (0x35, 0, 1, 0x40000000), *REFUSE]  # no x32 calls
    for name, then in {**rules, "io_uring_setup": REFUSE}.items():  # io_uring would go round the filter
        code += when(NUMBERS[name], then)
    lines = b"".join(struct.pack("=HBBI", *line) for line in [*code, *ALLOW])
    program = ctypes.create_string_buffer(lines, len(lines))
    call("prctl", 38, 1, 0, 0, 0)  # PR_SET_NO_NEW_PRIVS
    header = struct.pack("HP", len(lines) // 8, ctypes.addressof(program))
    return call("syscall", NUMBERS["seccomp"], 1, 8 if listen else 0, header)


def call(function: str, *arguments: int | bytes) -> int:
    target = getattr(ctypes.CDLL(None, use_errno=True), function)
    result: int = target(*(ctypes.c_long(each) if isinstance(each, int) else each for each in arguments))
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result
