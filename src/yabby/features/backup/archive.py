"""Writes a home as one .tar.gz file, and unpacks such a file."""

import fcntl
import io
import os
import shutil
import tarfile
import tempfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from fnmatch import fnmatchcase
from itertools import count
from pathlib import Path, PurePosixPath

from yabby.config.home import Home
from yabby.core.errors import UsageError
from yabby.core.notices import Notice
from yabby.store.database import copy_database
from yabby.store.snapshots.space import copy_without_lent_folders
from yabby.workspace.command_folders import is_rebuildable
from yabby.workspace.disk import open_file, open_folder

MARK = "yabby-backup-1"
OUTSIDE = "restored-workspaces"
"""The folder for workspaces that lay outside the home. A restore never writes anywhere but in the home."""
MAX_ENTRIES = 5_000_000

_SCRATCH = ".yabby-backup-"
_TRANSIENT = (
    f"{_SCRATCH}*",
    "lock",
    "*.lock",
    "*.migrating",
    "gateway.json",
    "gateway.new",
    "logins.json",
    "push.json",
    "stop-*",
    "*.log",
    "*.log.*",
    "*.db-*",
    "before-restore-*",
    "index",
    "browser-profiles",
    "commands",
    "sign-ins",  # a refresh token works once, so a copy is soon of no use
    "chat-apps",  # with an old bookmark, messages that the restored inbox has never seen would be obeyed again
)


def write(home: Home, workspaces: Mapping[str, Path], target: Path) -> list[str]:
    """Write a backup, and return what could not be read. `target` appears only once it is whole."""
    left_out: list[str] = []
    with scratch_folder(target.parent) as scratch:
        draft = scratch / "draft"
        draft.touch(0o600)
        # The settings, the skills and a workspace are often links into another folder.
        sources = {x.name: Path(os.path.realpath(x)) for x in sorted(home.root.iterdir()) if _is_kept(x)}
        for database, copy in ((home.database, copy_database), (home.snapshots, copy_without_lent_folders)):
            if database.exists():
                (scratch / database.name).touch(0o600)
                copy(database, scratch / database.name)
                sources[database.name] = scratch / database.name
        real = {agent: Path(os.path.realpath(path)) for agent, path in workspaces.items() if path.is_dir()}
        outside = {agent: x for agent, x in real.items() if not any(map(x.is_relative_to, sources.values()))}
        names = (f"{OUTSIDE}-{n}" if n > 1 else OUTSIDE for n in count(1))
        folder = next(name for name in names if name not in sources)
        sources |= {f"{folder}/{agent}": path for agent, path in outside.items()}
        with tarfile.open(draft, "w:gz", compresslevel=4) as archive:
            archive.addfile(tarfile.TarInfo(MARK), io.BytesIO())
            for name, path in sources.items():
                left_out += _add(archive, path, f"home/{name}", Path(os.path.realpath(scratch)), home)
        with draft.open("rb") as file:
            os.fsync(file.fileno())
        draft.replace(target)
    return left_out


@contextmanager
def scratch_folder(parent: Path) -> Iterator[Path]:
    """Make a hidden folder in `parent`, after removing those that a killed process has left there."""
    for old in parent.glob(f"{_SCRATCH}*"):
        with suppress(OSError), _locked(old):
            shutil.rmtree(old)
    with tempfile.TemporaryDirectory(prefix=_SCRATCH, dir=parent) as name, _locked(Path(name)):
        yield Path(name)


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    """Lock the folder. Raises `BlockingIOError` if a running process has it."""
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise
        except OSError:  # a network drive may have no locks at all
            pass
        yield
    finally:
        os.close(descriptor)


def _is_kept(path: Path) -> bool:
    return os.path.exists(path) and not any(fnmatchcase(path.name, each) for each in _TRANSIENT)


def _is_a_cache(home: Home, folder: Path) -> bool:
    if not folder.is_relative_to(home.command_homes) or folder == home.command_homes:
        return False
    agent, _, rest = str(folder.relative_to(home.command_homes)).partition("/")
    return is_rebuildable(home.command_homes / agent, rest)


def _add(archive: tarfile.TarFile, top: Path, top_name: str, scratch: Path, home: Home) -> Iterator[str]:
    """Add a tree, and yield what cannot be read. Each file is copied first, as tar cannot take one that shrinks."""
    pending = [(top, top_name)]
    while pending:
        path, name = pending.pop()
        with tempfile.SpooledTemporaryFile(10_000_000, dir=str(scratch)) as copy:
            try:
                archive.inodes.clear()  # type: ignore[attr-defined]  # so that a hard link is stored as a file
                entry = archive.gettarinfo(path, name)
                if path == scratch or not entry or entry.isdev() or (entry.isdir() and _is_a_cache(home, path)):
                    continue
                if entry.isdir():
                    pending += [(each, f"{name}/{each.name}") for each in sorted(path.iterdir(), reverse=True)]
                file = open_file(path) if entry.isfile() else None
            except FileNotFoundError:
                continue
            except OSError as error:
                yield f"{path} ({error.strerror})"
                continue
            if file:
                with file:
                    shutil.copyfileobj(file, copy)
                entry.size = copy.tell()
                copy.seek(0)
            archive.addfile(entry, copy if file else None)


def unpack(source: Path, folder: Path) -> None:
    """Unpack a backup into an empty `folder`. No link is followed, so nothing lands outside it."""
    modes: dict[Path, int] = {}
    with _explain_errors(source), tarfile.open(source, "r:*") as archive:
        if (first := archive.next()) is None or first.name != MARK:
            raise UsageError(
                Notice(
                    "{source} was not made by `yabby backup`, or by a newer yabby. Nothing was changed.", source=source
                )
            )
        for number, entry in enumerate(archive):
            top, *parts = PurePosixPath(entry.name).parts or ("",)
            if entry is first:
                continue
            is_top_link = entry.issym() and len(parts) == 1  # yabby would write through such a link
            if top != "home" or not parts or is_top_link or ".." in parts or number > MAX_ENTRIES:
                raise tarfile.TarError(Notice("it has the entry {name}", name=repr(entry.name)))
            if entry.size > shutil.disk_usage(folder).free:
                raise UsageError(Notice("The disk has no room for {name}. Nothing was changed.", name=entry.name))
            path = folder.joinpath(*parts)
            with open_folder(path if entry.isdir() else path.parent, create=True) as parent:
                if entry.isdir():
                    modes[path] = entry.mode & 0o777
                elif entry.issym():
                    os.symlink(entry.linkname, path.name, dir_fd=parent)
                elif entry.isfile() and (content := archive.extractfile(entry)):
                    with open(os.open(path.name, os.O_WRONLY | os.O_CREAT | os.O_EXCL, dir_fd=parent), "wb") as file:
                        os.fchmod(file.fileno(), entry.mode & 0o777)
                        shutil.copyfileobj(content, file)
                    os.utime(path.name, (entry.mtime, entry.mtime), dir_fd=parent)
        while archive.fileobj and archive.fileobj.read(1 << 20):  # the checksum is tested only at the very end
            pass
    for path in sorted(modes, reverse=True):
        path.chmod(modes[path])


@contextmanager
def _explain_errors(source: Path) -> Iterator[None]:
    try:
        yield
    except (tarfile.TarError, EOFError, zlib.error, OSError) as error:
        cause = getattr(error, "strerror", None) or Notice(
            "it is damaged, or no backup ({why})", why=str(error).splitlines()[0]
        )
        raise UsageError(
            Notice("{source} cannot be restored: {why}. Nothing was changed.", source=source, why=cause)
        ) from None
