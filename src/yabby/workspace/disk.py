"""File access that follows no links.

The gate judges a resolved path. A background command could then swap a link into it, and so have the tools, which
run outside the sandbox, open some other file. Walking the path one name at a time shuts that out.
"""

import errno
import io
import os
import re
import shutil
import stat
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from secrets import token_hex
from typing import BinaryIO

from yabby.core.notices import Notice

_TEMP_FILE = re.compile(r"\.yabby-([0-9]+)-[0-9a-f]{12}\.tmp")
_FOLDER = getattr(os, "O_PATH", os.O_RDONLY) | os.O_DIRECTORY | os.O_NOFOLLOW


@contextmanager
def open_folder(path: Path, create: bool = False) -> Iterator[int]:
    descriptor = os.open(path.anchor, _FOLDER)
    try:
        for name in path.parts[1:]:
            if create:
                with suppress(FileExistsError):
                    os.mkdir(name, dir_fd=descriptor)
            outer, descriptor = descriptor, os.open(name, _FOLDER, dir_fd=descriptor)
            os.close(outer)
        yield descriptor
    finally:
        os.close(descriptor)


def _require_file(mode: int) -> None:
    if stat.S_ISDIR(mode):
        raise IsADirectoryError(errno.EISDIR, Notice("It is a folder"))
    if not stat.S_ISREG(mode):
        raise OSError(errno.EINVAL, Notice("It is not a regular file"))


def open_file(path: Path) -> BinaryIO:
    """Open a regular file for reading. A pipe is refused, not waited on."""
    with open_folder(path.parent) as folder:
        descriptor = os.open(path.name or ".", os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=folder)
    try:
        _require_file(os.fstat(descriptor).st_mode)
    except OSError:
        os.close(descriptor)
        raise
    return os.fdopen(descriptor, "rb")


def read_file(path: Path, megabytes: int) -> bytes:
    with open_file(path) as file:
        if os.fstat(file.fileno()).st_size > megabytes * 1_000_000:
            raise OSError(errno.EFBIG, Notice("It is larger than the limit of {megabytes} MB", megabytes=megabytes))
        return file.read()


def list_folder(path: Path) -> list[tuple[str, os.stat_result]]:
    with open_folder(path) as folder:
        readable = os.open(".", os.O_RDONLY, dir_fd=folder)
    try:
        with os.scandir(readable) as entries:
            return [(entry.name, entry.stat(follow_symlinks=False)) for entry in entries]
    finally:
        os.close(readable)


def append_to_file(path: Path, data: bytes) -> None:
    """Append to a file. On a full disk the file is left as it was."""
    with open_folder(path.parent, create=True) as folder:
        flags = os.O_WRONLY | os.O_APPEND | os.O_CREAT | os.O_NOFOLLOW | os.O_NONBLOCK
        with open(os.open(path.name, flags, 0o666, dir_fd=folder), "ab", buffering=0) as file:
            _require_file((status := os.fstat(file.fileno())).st_mode)
            if not status.st_mode & stat.S_IWUSR:
                raise PermissionError(errno.EACCES, Notice("It is marked read-only"))
            if (written := file.write(data)) < len(data):
                file.truncate(file.tell() - written)
                raise OSError(errno.ENOSPC, Notice("The disk is full"))
            os.fsync(file.fileno())


def walk(top: Path, enters: Callable[[str], bool] = lambda path: True) -> Iterator[tuple[str, os.stat_result]]:
    """Yield all that is below `top`, by its relative path. Only the folders that `enters` accepts are entered."""
    waiting = [""]
    while waiting:
        prefix = waiting.pop()
        with suppress(OSError), os.scandir(top / prefix) as entries:
            for entry in entries:
                yield (path := prefix + entry.name), entry.stat(follow_symlinks=False)
                waiting += [f"{path}/"] if entry.is_dir(follow_symlinks=False) and enters(path) else []


def is_running(pid: int) -> bool:
    try:
        os.kill(pid, 0)
    except (OSError, OverflowError):
        return False
    return True


def is_abandoned_temp_file(name: str) -> bool:
    """Whether `replace_file` was writing this file when its process was killed."""
    found = _TEMP_FILE.fullmatch(name)
    return found is not None and not is_running(int(found[1]))


def replace_file(path: Path, data: bytes | BinaryIO, mode: int | None = None, durable: bool = True) -> None:
    """Write the whole file or, on a crash or a full disk, leave it as it was. Without `mode` it keeps its own."""
    with open_folder(path.parent, create=True) as folder:
        with suppress(FileNotFoundError):
            found = os.stat(path.name or ".", dir_fd=folder, follow_symlinks=False).st_mode
            _require_file(found)
            if mode is None and not found & stat.S_IWUSR:
                raise PermissionError(errno.EACCES, Notice("It is marked read-only"))
            mode = found if mode is None else mode
        temporary = f".yabby-{os.getpid()}-{token_hex(6)}.tmp"
        try:
            with open(os.open(temporary, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o666, dir_fd=folder), "wb") as file:
                if mode is not None:
                    os.fchmod(file.fileno(), stat.S_IMODE(mode))
                shutil.copyfileobj(io.BytesIO(data) if isinstance(data, bytes) else data, file)
                if durable:
                    file.flush()
                    os.fsync(file.fileno())
            os.replace(temporary, path.name, src_dir_fd=folder, dst_dir_fd=folder)
        except BaseException:
            with suppress(OSError):
                os.unlink(temporary, dir_fd=folder)
            raise


def set_folder_mode(path: Path, mode: int) -> None:
    with open_folder(path) as folder:
        os.chmod(f"/proc/self/fd/{folder}" if hasattr(os, "O_PATH") else folder, mode)


def delete_tree(path: Path) -> None:
    """Delete a file or a folder as far as possible, however deep it is, and also with parts that are read-only."""
    with suppress(OSError), open_folder(path.parent) as parent:
        if not stat.S_ISDIR(os.lstat(path.name, dir_fd=parent).st_mode):
            os.unlink(path.name, dir_fd=parent)
            return
        set_folder_mode(path, 0o700)
        with open_folder(path) as top:
            waiting = _empty_into(path, top)
            while waiting:
                waiting += _empty_into(path / (name := waiting.pop()), top)
                os.rmdir(name, dir_fd=top)
        os.rmdir(path.name, dir_fd=parent)


def _empty_into(folder: Path, top: int) -> list[str]:
    """Delete a folder's files, move its folders into `top` so that no path grows long, and return their new names."""
    moved = []
    with open_folder(folder) as inner:
        for name, status in list_folder(folder):
            if stat.S_ISDIR(status.st_mode):
                set_folder_mode(folder / name, 0o700)
                os.rename(name, new := token_hex(8), src_dir_fd=inner, dst_dir_fd=top)
                moved.append(new)
            else:
                os.unlink(name, dir_fd=inner)
    return moved
