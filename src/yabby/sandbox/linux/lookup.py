"""Finds the file that a path means to the command, one name at a time.

The kernel would resolve it for the broker instead: from the broker's root, and with the broker as /proc/self. What is
found is held by a descriptor, so that the command cannot swap it between the check and the act.
"""

import errno
import os
import stat

from yabby.sandbox.linux.intercepted_call import InterceptedCall
from yabby.sandbox.linux.syscalls import AT_FDCWD, error

Identity = tuple[int, int]

_MAX_LINKS = 40
_PROC_ROOT_INODE = 1


def identity(status: os.stat_result) -> Identity:
    return status.st_dev, status.st_ino


def path_to(descriptor: int) -> bytes:
    """Return a path by which the broker reaches exactly that file, wherever it has been moved."""
    return b"/proc/self/fd/%d" % descriptor


class ResolvedPath:
    def __init__(self, folder: int | None, name: bytes, file: int | None) -> None:
        self.folder = folder
        """The folder's descriptor, or None for a file that was reached through a descriptor, such as a pipe."""
        self.name = name
        self.file = file
        """The file's descriptor, or None if the folder has no such name."""

    def existing(self) -> int:
        if self.file is None:
            raise error(errno.ENOENT)
        return self.file


def descriptor(request: InterceptedCall, number: int) -> int:
    """Open what one of the caller's descriptors refers to."""
    try:
        return request.open(b"cwd" if number == AT_FDCWD else b"fd/%d" % number, request.process)
    except FileNotFoundError:
        raise error(errno.EBADF) from None


def find(request: InterceptedCall, start: int, path: bytes, follow: bool) -> ResolvedPath:
    """Resolve a path from `start`, the caller's folder descriptor or AT_FDCWD. `follow` is for a link at its end."""
    if not path:
        raise error(errno.ENOENT)
    folder = _root(request) if path.startswith(b"/") else descriptor(request, start)
    names, links = _names(path), 0
    while True:
        name = names.pop()
        if name == b".." and os.path.sameopenfile(folder, _root(request)):
            name = b"."
        try:
            file = request.open(name, folder, os.O_NOFOLLOW)
        except FileNotFoundError:
            if names:
                raise
            return ResolvedPath(folder, name, None)
        if (names or follow) and stat.S_ISLNK((status := os.fstat(file)).st_mode):
            if (links := links + 1) > _MAX_LINKS:
                raise error(errno.ELOOP)
            target = _target(request, folder, name, file, status)
            if isinstance(target, bytes):
                names += _names(target)
                folder = _root(request) if target.startswith(b"/") else folder
                continue
            if not names:
                return ResolvedPath(None, name, target)
            file = target
        if not names:
            return ResolvedPath(folder, name, file)
        folder = file


def _root(request: InterceptedCall) -> int:
    return request.open(b"root", request.process)


def _names(path: bytes) -> list[bytes]:
    """Return a path's names, last first. A final slash asks for a folder, as a final dot does."""
    names = [each for each in reversed(path.split(b"/")) if each]
    return [b".", *names] if path.endswith(b"/") else names


def _target(request: InterceptedCall, folder: int, name: bytes, link: int, status: os.stat_result) -> bytes | int:
    """Return where a link leads: a path, or a descriptor for a link in /proc that leads straight to an open file."""
    if status.st_dev != os.stat(b"root/proc", dir_fd=request.process).st_dev:
        return os.readlink(b"", dir_fd=link)
    is_our_proc = status.st_dev == os.fstat(request.process).st_dev
    if os.fstat(folder).st_ino == _PROC_ROOT_INODE:
        process, thread = (request.status(each)[0 if is_our_proc else -1] for each in (b"NStgid", b"NSpid"))
        own = {b"self": process, b"thread-self": b"%b/task/%b" % (process, thread)}
        return own.get(name) or os.readlink(b"", dir_fd=link)
    if is_our_proc and os.readlink(path_to(folder)).startswith(b"/proc/%d/" % os.getpid()):
        raise error(errno.EACCES)  # the kernel would let the broker into its own descriptors
    file = request.open(name, folder)
    if stat.S_ISREG((opened := os.fstat(file)).st_mode) and opened.st_nlink:
        # The file is found again by its path, since the folders above a file decide whether it is protected.
        if (path := os.readlink(path_to(file))).endswith(b" (deleted)"):
            raise error(errno.EACCES)
        return path
    return file
