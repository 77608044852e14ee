"""Keeps a command from destroying the files of which undo has no copy, while it can still read and move them.

Mounts and Landlock cannot say that. So the broker makes each call that could delete, replace or change an existing
file, unless the file is protected. Files are known by device and inode, which no link or rename alters.
"""

import ctypes
import errno
import fcntl
import os
import stat
import struct
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from yabby.sandbox.linux import lookup
from yabby.sandbox.linux.intercepted_call import RETRY, InterceptedCall
from yabby.sandbox.linux.lookup import Identity, ResolvedPath, identity, path_to
from yabby.sandbox.linux.syscalls import (
    ALLOW,
    ASK_BROKER,
    AT_EMPTY_PATH,
    AT_FDCWD,
    AT_REMOVEDIR,
    AT_SYMLINK_FOLLOW,
    AT_SYMLINK_NOFOLLOW,
    MISSING,
    REFUSE,
    Code,
    argument,
    error,
    syscall,
    when,
    when_any,
)

_NO_REPLACE, _EXCHANGE = 1, 2
_NEW_USER_NAMESPACE = 0x10000000
_MOUNT_ROOT = 0x2000  # an attribute in statx's answer
_DELETE_SUBVOLUME = (0x5000940F, 0x5000943F)  # ioctls of Btrfs
_RESTART = 512  # ERESTARTSYS: the kernel runs the signal's handler, and then repeats the call or fails it with EINTR
_TERMINAL, _FIRST_PTY = (5, 0), 136  # device numbers


def rules() -> dict[str, Code]:
    new_only = os.O_CREAT | os.O_EXCL

    def opening(flags: int) -> Code:
        harmless = [*argument(flags, new_only), *when(new_only, ALLOW), *argument(flags)]
        harmless += when_any(os.O_PATH | os.O_DIRECTORY, ALLOW)  # O_TMPFILE includes O_DIRECTORY
        return [*harmless, *when_any(os.O_ACCMODE | os.O_TRUNC, ASK_BROKER), *ALLOW]

    # In a user namespace the command could mount an overlay, in which the same files have other identities.
    namespace = [*argument(0), *when_any(_NEW_USER_NAMESPACE, ASK_BROKER), *ALLOW]
    changes = ("creat", "truncate", "unlink", "rmdir", "unlinkat", "rename", "renameat", "renameat2", "link", "linkat")
    return {
        "open": opening(1),
        "openat": opening(2),
        **dict.fromkeys(changes, ASK_BROKER),
        **dict.fromkeys(("clone", "unshare"), namespace),
        # A filter cannot read the flags of these two. They seem not to exist, and programs fall back.
        "clone3": MISSING,
        "openat2": ASK_BROKER,  # bubblewrap itself needs it
        "setns": REFUSE,
        "ioctl": [*argument(1), *(line for each in _DELETE_SUBVOLUME for line in when(each, REFUSE)), *ALLOW],
    }


class Protection:
    def __init__(
        self, lasting: list[str], temporary: list[str], entries: int, log: int, lock: int, stops: bool
    ) -> None:
        """`entries`, `log` and `lock` are descriptors from `Launch`. `stops` is the option `stops_at_a_refusal`."""
        self._stops, self._has_stopped = stops, False
        self._entries: set[Identity] = set(struct.iter_unpack("QQ", os.pread(entries, os.fstat(entries).st_size, 0)))
        self._taken_out: dict[Identity, Identity] = {}  # what was moved or linked out of a protected folder, and which
        self._is_lasting = {identity(os.stat(each)): each in lasting for each in (*lasting, *temporary)}
        self._log, self._lock = log, lock
        self._logged: set[bytes] = set()

    def handlers(self) -> dict[str, Callable[[InterceptedCall], int]]:
        """Return the handler for each system call. The numbers are positions of arguments."""
        return {
            "open": lambda call: self._open(call, AT_FDCWD, call.text(0), call.integer(1), call.integer(2)),
            "openat": lambda call: self._open(call, call.integer(0), call.text(1), call.integer(2), call.integer(3)),
            "creat": lambda call: self._open(
                call, AT_FDCWD, call.text(0), os.O_CREAT | os.O_WRONLY | os.O_TRUNC, call.integer(1)
            ),
            "truncate": self._truncate,
            "unlink": lambda call: self._unlink(_Name(call, None, 0), 0),
            "rmdir": lambda call: self._unlink(_Name(call, None, 0), AT_REMOVEDIR),
            "unlinkat": lambda call: self._unlink(_Name(call, 0, 1), call.integer(2)),
            "rename": lambda call: self._rename(call, _Name(call, None, 0), _Name(call, None, 1), 0),
            "renameat": lambda call: self._rename(call, _Name(call, 0, 1), _Name(call, 2, 3), 0),
            "renameat2": lambda call: self._rename(call, _Name(call, 0, 1), _Name(call, 2, 3), call.integer(4)),
            "link": lambda call: self._link(call, AT_FDCWD, call.text(0), _Name(call, None, 1), 0),
            "linkat": lambda call: self._link(call, call.integer(0), call.text(1), _Name(call, 2, 3), call.integer(4)),
            "openat2": lambda call: _fail(errno.ENOSYS),
            "clone": lambda call: _fail(errno.EPERM),
            "unshare": lambda call: _fail(errno.EPERM),
        }

    def _open(self, request: InterceptedCall, start: int, path: bytes, flags: int, mode: int) -> int:
        if flags & os.O_CREAT:
            os.umask(int(request.status(b"Umask")[0], 8))
        found = lookup.find(request, start, path, follow=not flags & os.O_NOFOLLOW)
        own_flags = flags | os.O_NONBLOCK | os.O_NOCTTY  # the broker must never wait, nor take a terminal
        try:
            if found.file is None and flags & os.O_CREAT:
                opened = os.open(found.name, own_flags | os.O_EXCL, mode & 0o7777, dir_fd=found.folder)
            else:
                self._check_content(found, "replace" if flags & os.O_TRUNC else "modify")
                opened = _reopen(request, found.existing(), own_flags)
        except FileExistsError:  # made by another process since the lookup
            return RETRY
        except OSError as failure:
            is_fifo = found.file is not None and stat.S_ISFIFO(os.fstat(found.file).st_mode)
            if failure.errno != (errno.ENXIO if is_fifo else errno.EAGAIN) or flags & os.O_NONBLOCK:
                raise
            return _wait(request)  # for a FIFO's reader, or for the end of a lease
        try:
            os.set_blocking(opened, not flags & os.O_NONBLOCK)
            return request.add_descriptor(opened, flags & os.O_CLOEXEC)
        finally:
            os.close(opened)

    def _truncate(self, request: InterceptedCall) -> int:
        found = lookup.find(request, AT_FDCWD, request.text(0), follow=True)
        self._check_content(found, "replace")
        return syscall("truncate", path_to(found.existing()), request.arguments[1])

    def _unlink(self, name: "_Name", flags: int) -> int:
        with self._names_locked():
            if status := name.status():
                self._check(status, name.folder, "delete")
            return syscall("unlinkat", name.folder, name.text, flags)

    def _rename(self, request: InterceptedCall, old: "_Name", new: "_Name", flags: int) -> int:
        with self._names_locked():
            moved, replaced = old.status(), new.status()
            if not moved:
                raise error(errno.ENOENT)
            self._prepare_move(moved, old.folder, new.folder)
            if replaced and flags & _EXCHANGE:
                self._prepare_move(replaced, new.folder, old.folder)
            elif replaced and not flags & _NO_REPLACE and identity(replaced) != identity(moved):
                self._check(replaced, new.folder, "replace")
            try:
                return syscall("renameat2", old.folder, old.text, new.folder, new.text, flags)
            except OSError as failure:
                if failure.errno != errno.EXDEV or not (self._lasts(old.folder) and self._lasts(new.folder)):
                    raise
            # bubblewrap mounts each folder by itself. Given EXDEV, mv would copy the file and then fail to delete it.
            source, target = _on_the_host(request, old.folder), _on_the_host(request, new.folder)
            return syscall("renameat2", source, old.text, target, new.text, flags)

    def _link(self, request: InterceptedCall, start: int, path: bytes, new: "_Name", flags: int) -> int:
        if not path and flags & AT_EMPTY_PATH:
            path, flags = b"/proc/thread-self/fd/%d" % start, AT_SYMLINK_FOLLOW
        found = lookup.find(request, start, path, follow=bool(flags & AT_SYMLINK_FOLLOW))
        with self._names_locked():
            self._keep_protected(os.fstat(file := found.existing()), found.folder)
            return syscall("linkat", AT_FDCWD, path_to(file), new.folder, new.text, AT_SYMLINK_FOLLOW)

    def _prepare_move(self, status: os.stat_result, source: int, target: int) -> None:
        """Refuse a move to a temporary folder with EXDEV. Programs then copy each file, and its unlink is checked."""
        may_be_lost = self._keep_protected(status, source) or stat.S_ISDIR(status.st_mode)
        if may_be_lost and self._lasts(source) and not self._lasts(target):
            raise error(errno.EXDEV)

    def _keep_protected(self, status: os.stat_result, folder: int | None) -> bool:
        """Return whether a file is protected, and if so keep it protected under any new name."""
        if entry := self._entry_for(status, folder):
            self._taken_out[identity(status)] = entry
        return bool(entry)

    def _check_content(self, found: ResolvedPath, kind: str) -> None:
        if stat.S_ISREG((status := os.fstat(found.existing())).st_mode):
            self._check(status, found.folder, kind)

    def _check(self, status: os.stat_result, folder: int | None, kind: str) -> None:
        if entry := self._entry_for(status, folder):
            if (line := b"%d %d %b\n" % (*entry, kind.encode())) not in self._logged:
                os.write(self._log, line)
                self._logged.add(line)
            self._has_stopped |= self._stops and kind != "modify"
            raise error(errno.EPERM)
        # The command's next steps may count on the refused step, as in `mv new old; rm -r tmp`.
        if self._has_stopped and folder is not None and self._lasts(folder):
            raise error(errno.EPERM)

    def _entry_for(self, status: os.stat_result, folder: int | None) -> Identity | None:
        for each in (identity(status), *self._upward(folder)):
            if each in self._entries:
                return each
            if each in self._taken_out:
                return self._taken_out[each]
        return None

    def _lasts(self, folder: int) -> bool:
        return next((self._is_lasting[each] for each in self._upward(folder) if each in self._is_lasting), False)

    def _upward(self, folder: int | None) -> list[Identity]:
        """Return the folder and those above it. Raises if one that cannot be searched may hide a protected one."""
        if folder is None:
            return []
        found, current = [identity(os.fstat(folder))], os.dup(folder)
        try:
            while True:
                child, current = current, os.open(b"..", os.O_PATH, dir_fd=current)
                os.close(child)
                if (above := identity(os.fstat(current))) == found[-1]:
                    return found
                found.append(above)
        except PermissionError:
            if self._is_lasting.keys().isdisjoint(found):
                raise
            return found
        finally:
            os.close(current)

    @contextmanager
    def _names_locked(self) -> Iterator[None]:
        """Keep a second command from renaming a protected file to the name that was just checked."""
        fcntl.lockf(self._lock, fcntl.LOCK_EX)
        try:
            yield
        finally:
            fcntl.lockf(self._lock, fcntl.LOCK_UN)


class _Name:
    """A path's last name, in the folder that the rest leads to. With no `start_index`, the path starts at the cwd."""

    def __init__(self, request: InterceptedCall, start_index: int | None, path_index: int) -> None:
        start, path = AT_FDCWD if start_index is None else request.integer(start_index), request.text(path_index)
        if not (stripped := path.rstrip(b"/")):
            raise error(errno.EBUSY if path else errno.ENOENT)
        above, slash, self._bare = stripped.rpartition(b"/")
        if slash:
            self.folder = lookup.find(request, start, above + b"/", follow=True).existing()
        else:
            self.folder = lookup.descriptor(request, start)
        self.text = self._bare + path[len(stripped) :]

    def status(self) -> os.stat_result | None:
        """Return the file's status, or None if there is no such file."""
        try:
            status = os.stat(self._bare, dir_fd=self.folder, follow_symlinks=False)
        except FileNotFoundError:
            return None
        # The kernel guards only the mount points of the caller's own namespace, and the broker is outside bubblewrap's.
        answer = ctypes.create_string_buffer(256)
        syscall("statx", self.folder, self._bare, AT_SYMLINK_NOFOLLOW, 0, answer)
        if struct.unpack_from("=Q", answer, 8)[0] & _MOUNT_ROOT:
            raise error(errno.EBUSY)
        return status


def _fail(number: int) -> int:
    raise error(number)


def _reopen(request: InterceptedCall, file: int, flags: int) -> int:
    status = os.fstat(file)
    if stat.S_ISCHR(status.st_mode) and status.st_rdev == os.makedev(*_TERMINAL):
        file = _terminal_of(request)
    return os.open(path_to(file), flags & ~(os.O_CREAT | os.O_NOFOLLOW))


def _terminal_of(request: InterceptedCall) -> int:
    """Open what /dev/tty means to the caller."""
    with open(os.open(b"stat", os.O_RDONLY, dir_fd=request.process), "rb") as file:
        device = int(file.read().rpartition(b")")[2].split()[4])
    if os.major(device) != _FIRST_PTY:
        raise error(errno.ENXIO)
    path = b"/dev/pts/%d" % os.minor(device)
    terminal = lookup.find(request, AT_FDCWD, path, follow=False).existing()
    if os.fstat(terminal).st_rdev != device:
        raise error(errno.ENXIO)
    return terminal


def _wait(request: InterceptedCall) -> int:
    """Have the call tried again later. A pending signal ends the wait, as it would in the kernel."""
    own, shared, masked = (int(request.status(each)[0], 16) for each in (b"SigPnd", b"ShdPnd", b"SigBlk"))
    if (own | (shared if request.status(b"Threads") == [b"1"] else 0)) & ~masked:
        raise error(_RESTART)
    return RETRY


def _on_the_host(request: InterceptedCall, folder: int) -> int:
    """Open the same folder as it is mounted outside the sandbox."""
    with suppress(OSError):
        if os.path.sameopenfile(folder, outside := request.open(os.readlink(path_to(folder)), None)):
            return outside
    raise error(errno.EXDEV)
