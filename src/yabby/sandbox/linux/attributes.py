"""Under Landlock, keeps a command from changing the mode, owner, times or extended attributes of files outside.

Landlock does not cover these calls. So the broker makes them, and only on what lies in a writable folder. It also
answers whether a file can be written, since Landlock would say yes, and pip would then not install into $HOME.
"""

import errno
import os
from collections.abc import Callable
from functools import partial

from yabby.sandbox.linux import lookup
from yabby.sandbox.linux.intercepted_call import PROCEED, InterceptedCall
from yabby.sandbox.linux.lookup import path_to
from yabby.sandbox.linux.syscalls import (
    ALLOW,
    ASK_BROKER,
    AT_EMPTY_PATH,
    AT_FDCWD,
    AT_SYMLINK_NOFOLLOW,
    Code,
    argument,
    error,
    syscall,
    when_any,
)

_LARGEST_VALUE = 65536  # XATTR_SIZE_MAX
_WITHOUT_A_PATH = (b"pipe:", b"socket:", b"/memfd:")


def _by_path(request: InterceptedCall, follow: bool = True) -> int:
    return lookup.find(request, AT_FDCWD, request.text(0), follow).existing()


_by_link = partial(_by_path, follow=False)


def _by_descriptor(request: InterceptedCall) -> int:
    return lookup.descriptor(request, request.integer(0))


def _in_folder(request: InterceptedCall, flags_index: int | None = None) -> int:
    flags = 0 if flags_index is None else request.integer(flags_index)
    if not request.arguments[1]:  # how futimens names its file
        return _by_descriptor(request)
    if not (path := request.text(1)) and flags & AT_EMPTY_PATH:
        return _by_descriptor(request)
    return lookup.find(request, request.integer(0), path, follow=not flags & AT_SYMLINK_NOFOLLOW).existing()


def _set_mode(request: InterceptedCall, path: bytes, first: int) -> int:
    return syscall("fchmodat", AT_FDCWD, path, request.arguments[first])


def _set_owner(request: InterceptedCall, path: bytes, first: int) -> int:
    return syscall("fchownat", AT_FDCWD, path, *request.arguments[first : first + 2], 0)


def _set_times(request: InterceptedCall, path: bytes, first: int) -> int:
    """Repeat the caller's own call, since each of these calls has its own time format."""
    times = request.data(first, 16 if request.name == "utime" else 32) if request.arguments[first] else None
    return syscall(request.name, *([path] if first == 1 else [AT_FDCWD, path]), times, 0)


def _set_extended(request: InterceptedCall, path: bytes, first: int) -> int:
    if (size := request.arguments[first + 2]) > _LARGEST_VALUE:
        raise error(errno.E2BIG)
    return syscall("setxattr", path, request.text(first), request.data(first + 1, size), size, request.integer(4))


def _remove_extended(request: InterceptedCall, path: bytes, first: int) -> int:
    return syscall("removexattr", path, request.text(first))


# Each call's row says how it names its file, what it does, and the position of the first argument after the file.
_CALLS: dict[str, tuple[Callable[[InterceptedCall], int], Callable[[InterceptedCall, bytes, int], int], int]] = {
    "chmod": (_by_path, _set_mode, 1),
    "fchmod": (_by_descriptor, _set_mode, 1),
    "fchmodat": (_in_folder, _set_mode, 2),
    "fchmodat2": (partial(_in_folder, flags_index=3), _set_mode, 2),
    "chown": (_by_path, _set_owner, 1),
    "lchown": (_by_link, _set_owner, 1),
    "fchown": (_by_descriptor, _set_owner, 1),
    "fchownat": (partial(_in_folder, flags_index=4), _set_owner, 2),
    "utime": (_by_path, _set_times, 1),
    "utimes": (_by_path, _set_times, 1),
    "futimesat": (_in_folder, _set_times, 2),
    "utimensat": (partial(_in_folder, flags_index=3), _set_times, 2),
    "setxattr": (_by_path, _set_extended, 1),
    "lsetxattr": (_by_link, _set_extended, 1),
    "fsetxattr": (_by_descriptor, _set_extended, 1),
    "removexattr": (_by_path, _remove_extended, 1),
    "lremovexattr": (_by_link, _remove_extended, 1),
    "fremovexattr": (_by_descriptor, _remove_extended, 1),
}
QUESTIONS = {"access": 1, "faccessat": 2, "faccessat2": 2}
"""The calls that only ask about a file, each with the position of its mode."""


def rules() -> dict[str, Code]:
    asking = {name: [*argument(mode), *when_any(os.W_OK, ASK_BROKER), *ALLOW] for name, mode in QUESTIONS.items()}
    return dict.fromkeys(_CALLS, ASK_BROKER) | asking


def handlers(writable: list[str]) -> dict[str, Callable[[InterceptedCall], int]]:
    roots = tuple(os.path.join(os.fsencode(os.path.realpath(each)), b"") for each in writable)

    def answer(request: InterceptedCall) -> int:
        find, change, first = _CALLS[request.name]
        file = find(request)
        # The place cannot change after this check: Landlock lets nothing be moved or linked in or out.
        place = os.readlink(path_to(file))
        if (place + b"/").startswith((*roots, *_WITHOUT_A_PATH)):
            return change(request, path_to(file), first)
        if place == b"/dev/null" and change is _set_times:  # scripts touch a log that may be /dev/null
            return 0
        raise error(errno.EACCES)

    def answer_question(request: InterceptedCall) -> int:
        try:
            place = os.readlink(path_to(_by_path(request) if request.name == "access" else _in_folder(request)))
        except OSError:
            return PROCEED
        if not (place + b"/").startswith((*roots, *_WITHOUT_A_PATH, b"/dev/")):
            raise error(errno.EROFS)
        return PROCEED

    return dict.fromkeys(_CALLS, answer) | dict.fromkeys(QUESTIONS, answer_question)
