"""Calls into the Linux kernel that Python does not wrap, and the pieces that seccomp filters are built from.

The numbers are from the kernel's seccomp.h, filter.h and fcntl.h.
"""

import ctypes
import errno
import os
import struct
import sys

from yabby.sandbox.linux.syscall_numbers import LAST_REVIEWED, TABLE, numbers_on

NUMBERS = numbers_on(os.uname().machine) if sys.platform == "linux" else {}
SUPPORTED = bool(NUMBERS)
AT_FDCWD, AT_SYMLINK_NOFOLLOW, AT_REMOVEDIR, AT_SYMLINK_FOLLOW, AT_EMPTY_PATH = -100, 0x100, 0x200, 0x400, 0x1000
NEW_LISTENER, WAIT_KILLABLE = 8, 32
"""Flags of a filter. With the second, since Linux 5.19, no signal handler interrupts a call that is being answered."""
AF_UNIX, AF_INET, AF_INET6, AF_NETLINK, SOCK_STREAM, SOCK_SEQPACKET = 1, 2, 10, 16, 1, 5
_CLOSE_ON_EXEC = 1
_LIBC = ctypes.CDLL(None, use_errno=True)

Code = list[tuple[int, int, int, int]]


def fail(number: int) -> Code:
    return [(0x06, 0, 0, 0x50000 | number)]


ALLOW: Code = [(0x06, 0, 0, 0x7FFF0000)]
REFUSE = fail(errno.EACCES)
MISSING = fail(errno.ENOSYS)
PRETEND = fail(0)
"""The verdict that does nothing, and reports success."""
ASK_BROKER: Code = [(0x06, 0, 0, 0x7FC00000)]
"""The verdict that lets whoever holds the filter's listener answer."""


def argument(index: int, mask: int = 0xFFFFFFFF) -> Code:
    return [(0x20, 0, 0, 16 + 8 * index), (0x54, 0, 0, mask)]


def when(value: int, then: Code) -> Code:
    """Run `then`, which must end in a verdict, if the loaded value equals `value`."""
    return [(0x15, 0, len(then), value), *then]


def when_any(bits: int, then: Code) -> Code:
    return [(0x45, 0, len(then), bits), *then]


def when_above(index: int, value: int, then: Code) -> Code:
    """Run `then` if an argument exceeds `value`. A filter loads its 64 bits half at a time."""
    high, low = divmod(value, 2**32)
    lower_half = [(0x20, 0, 0, 16 + 8 * index), (0x25, 0, len(then), low), *then]
    upper_half = [(0x20, 0, 0, 20 + 8 * index), (0x25, 0, len(then), high), *then]
    return [*upper_half, *when(high, lower_half)]


def allow_only(*values: int) -> Code:
    return [*(line for value in values for line in when(value, ALLOW)), *REFUSE]


STREAM_PAIRS_ONLY = [*argument(1, 0xF), *allow_only(SOCK_STREAM, SOCK_SEQPACKET)]
"""The rule for socketpair, since a datagram pair could send to any address."""


def program(rules: dict[str, Code], only_reviewed: bool = False) -> bytes:
    """Build a filter for the named calls. With `only_reviewed`, calls newer than this code seem not to exist."""
    code = [(0x20, 0, 0, 4), (0x15, 1, 0, NUMBERS["audit_arch"]), *REFUSE]
    code += [(0x20, 0, 0, 0), (0x35, 0, 1, 0x40000000), *REFUSE]  # no x32 calls
    if only_reviewed:
        code += [(0x25, 0, 1, LAST_REVIEWED), *MISSING]
    for name, then in {**rules, "io_uring_setup": REFUSE}.items():  # io_uring would go round the filter
        if name in NUMBERS or name not in TABLE:  # a misspelt name must raise
            code += when(NUMBERS[name], then)
    return _packed(code)


def lenient_program(name: str, then: Code) -> bytes:
    """Build a filter for one call. It leaves 32-bit programs and io_uring alone, so it can be bypassed."""
    code = [(0x20, 0, 0, 4), (0x15, 1, 0, NUMBERS["audit_arch"]), *ALLOW, (0x20, 0, 0, 0)]
    return _packed([*code, *when(NUMBERS[name], then)])


def _packed(code: Code) -> bytes:
    return b"".join(struct.pack("=HBBI", *line) for line in [*code, *ALLOW])


def install(lines: bytes, flags: int = 0) -> int:
    """Filter this process and all that it starts. With NEW_LISTENER, returns the filter's listener."""
    kept = ctypes.create_string_buffer(lines, len(lines))
    call("prctl", 38, 1, 0, 0, 0)  # PR_SET_NO_NEW_PRIVS
    return syscall("seccomp", 1, flags, struct.pack("HP", len(lines) // 8, ctypes.addressof(kept)))


def drop_capabilities() -> None:
    call("prctl", 38, 1, 0, 0, 0)  # PR_SET_NO_NEW_PRIVS, or root would get them back with the next program
    call("capset", struct.pack("=Ii", 0x20080522, 0), bytes(24))


def file_in_memory(name: str) -> int:
    """Return the descriptor of a new file. Some builds of Python, such as conda's, lack `os.memfd_create`."""
    return call("memfd_create", name.encode(), _CLOSE_ON_EXEC)


def syscall(name: str, *arguments: object) -> int:
    return call("syscall", NUMBERS[name], *arguments)


def call(function: str, *arguments: object) -> int:
    target = getattr(_LIBC, function)
    result: int = target(*[ctypes.c_long(each) if isinstance(each, int) else each for each in arguments])
    if result < 0:
        raise error(ctypes.get_errno())
    return result


def error(number: int) -> OSError:
    return OSError(number, os.strerror(number))
