"""Finds and reads workspace files for the web app, as they are now or as they were at an earlier time."""

import base64
import errno
import os
import re
import stat
from collections.abc import Sequence
from contextlib import suppress
from copy import copy as shallow_copy
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path

from starlette.responses import Response

from yabby.config.home import MAIN
from yabby.config.source import ConfigSource
from yabby.core.changes import Node, Place, digest
from yabby.core.notices import Notice
from yabby.core.values import Image
from yabby.shared.workspaces import Workspaces
from yabby.store.codec import time_of
from yabby.ui.web.http import Refusal
from yabby.ui.web.urls import microseconds, url
from yabby.workspace import Workspace, is_note
from yabby.workspace.command_folders import CommandFolders
from yabby.workspace.disk import list_folder, open_file, read_file
from yabby.workspace.tree import unkept_node

MEDIA = {
    **{f".{each}": f"image/{each}" for each in ("png", "jpeg", "gif", "webp", "avif", "bmp")},
    ".jpg": "image/jpeg",
    ".svg": "image/svg+xml",
    **{f".{each}": f"audio/{each}" for each in ("wav", "flac", "aac")},
    **dict.fromkeys((".ogg", ".oga", ".opus"), "audio/ogg"),
    ".mp3": "audio/mpeg",
    ".m4a": "audio/mp4",
    **dict.fromkeys((".mp4", ".m4v", ".mov"), "video/mp4"),
    ".webm": "video/webm",
}
"""The only media types that a file is served with."""
HEIF_ENDINGS = (".heic", ".heif")
"""Pictures that a model is shown, but that most browsers cannot display."""
VOICE_NOTE = "voice-note"
"""The name, without its ending, of a recording that was made in the web app."""

_DOCUMENTS = re.compile(
    r"\.(?:pdf|zip|t?gz|bz2|xz|zst|tar|7z|epub|(?:doc|xls|ppt)[xm]?|od[tsp]|hei[cf]|mkv|avi|db|sqlite)"
)
# The prefix of a received file, as in "12--bill.pdf". Two hyphens tell it from the owner's own "12-invoice.pdf".
# Stored uploads may also have one hyphen, after six characters that mix digits and letters: "3f9a1c-bill.pdf".
_RECEIVED = re.compile(r"inbox/(?:[0-9a-f.]+--|(?=[a-f]*\d)(?=\d*[a-f])[0-9a-f]{6}-)([^/]+)")


@dataclass(frozen=True)
class WorkspaceFile:
    agent: str
    path: str
    real: Path
    size: int
    modified: datetime
    is_folder: bool = False
    as_of: datetime | None = None
    """The time whose version of the file is meant. Without one, it is the present version."""
    copy: str = ""
    """The digest of that version's copy, if the file has been replaced since."""
    is_lost: bool = False
    """Whether the file has been replaced since and no copy is kept, so that the present version stands in."""

    @property
    def name(self) -> str:
        return name_of(self.path)

    @property
    def stamp(self) -> str:
        """A text that changes whenever the file does."""
        return f"{microseconds(self.modified)}-{self.size}"

    @property
    def kind(self) -> str:
        ending = self.real.suffix.lower()
        if self.is_folder:
            return "folder"
        if ending in MEDIA:
            return "audio" if self.is_a_voice_note else MEDIA[ending].partition("/")[0]
        return "page" if ending in (".html", ".htm") else "document" if _DOCUMENTS.fullmatch(ending) else "text"

    @property
    def is_a_voice_note(self) -> bool:
        return self.name == f"{VOICE_NOTE}{self.real.suffix}"

    @property
    def has_thumbnail(self) -> bool:
        ending = self.real.suffix.lower()
        return not self.is_folder and (ending in HEIF_ENDINGS or (self.kind == "image" and ending != ".svg"))

    def address(self, route: str, **query: object) -> str:
        return url(route, agent=self.agent, path=self.path, at=self.as_of and microseconds(self.as_of), **query)

    @property
    def source(self) -> str:
        return self.address("/file")

    @property
    def viewer(self) -> str:
        return self.address("/files")


def name_of(path: str) -> str:
    """Return a file's name as its sender gave it."""
    return found[1] if (found := _RECEIVED.fullmatch(path)) else os.path.basename(path)


class WorkspaceFiles:
    """The files of one agent's workspace, lent folders, $HOME and /tmp. A link out of them finds nothing."""

    def __init__(
        self, agent: str, folder: str, as_of: datetime | None, config: ConfigSource, workspaces: Workspaces
    ) -> None:
        """`folder` is where a relative path starts."""
        self._agent, self._folder, self._is_known = agent, folder, agent in config.current.agents
        self._as_of, self._history = as_of, workspaces.history()
        root = config.current.workspaces.get(agent) or config.home.workspace(MAIN)
        self.workspace = Workspace(root, workspaces.lent_to(agent) if self._is_known else [], config.home.root)
        commands = CommandFolders(config.home.command_homes / agent)
        self._roots = [*self.workspace.roots, commands.home, config.home.command_tmp(agent, MAIN).parent]
        self._tracked = [*self.workspace.roots, commands.root]

    def as_of(self, moment: datetime) -> "WorkspaceFiles":
        """Return the same folders as they were at that time."""
        earlier = shallow_copy(self)
        earlier._as_of = moment
        return earlier

    def locate(self, path: str) -> Path | None:
        with suppress(OSError, ValueError):
            if (path := os.path.join(self._folder, path)).startswith("~") and (self.workspace.root / path).exists():
                path = f"./{path}"
            real = self.workspace.locate(path)
            if self._is_known and any(map(real.is_relative_to, self._roots)):
                return real
        return None

    def may_exist(self, path: str) -> bool:
        """Whether anything is at the path now. This is much quicker than `find`, and errs toward yes."""
        return path.startswith("~") or os.path.lexists(os.path.join(self.workspace.root, self._folder, path))

    def find(self, path: str, folders: bool = False) -> WorkspaceFile | None:
        if not (real := self.locate(path)):
            return None
        present, snapshots = self._present(real, folders), self._history.snapshots
        if not (self._as_of and (place := self.place_of(real))):
            return present
        replaced = snapshots.versions.replaced_since(*place, self._as_of)
        if not replaced and not (present and present.modified <= self._as_of):
            replaced = self._replaced_since_last_scan(real, place)
        if not replaced:
            return present
        if not snapshots.has(replaced):
            return present and replace(present, is_lost=True)
        shown, size = self.workspace.show(real), snapshots.size(replaced)
        return WorkspaceFile(self._agent, shown, real, size, self._as_of, as_of=self._as_of, copy=replaced)

    def _replaced_since_last_scan(self, real: Path, place: Place) -> str | None:
        """Return the digest of what the last scan found in a file, if the file has changed or gone since."""
        seen = self._history.snapshots.versions.last_seen(*place)
        return seen.content if seen and not self._still_holds(real, seen) else None

    def _still_holds(self, real: Path, seen: Node) -> bool:
        with suppress(OSError):
            status = real.lstat()
            if seen.lacks_copy:
                return unkept_node(status).content == seen.content
            if status.st_size == self._history.snapshots.size(seen.content):
                with open_file(real) as file:
                    return digest(file.read()) == seen.content
        return False

    def require(self, path: str, folders: bool = False) -> WorkspaceFile:
        if not (found := self.find(path, folders)):
            raise Refusal(404, Notice("There is no file {path} in the workspace.", path=path))
        return found

    def read(self, file: WorkspaceFile, megabytes: int) -> bytes:
        """Return the content of the version that was found. Raises `OSError`."""
        if file.copy and file.size > megabytes * 1_000_000:
            raise OSError(errno.EFBIG, Notice("It is larger than the limit of {megabytes} MB", megabytes=megabytes))
        return self._history.snapshots.blob(file.copy) if file.copy else read_file(file.real, megabytes)

    def place_of(self, real: Path) -> Place | None:
        """Return the root and the path by which the snapshots know a file."""
        root = next((each for each in self._tracked if each in real.parents), None)
        return (self._history.key(root), str(real.relative_to(root))) if root else None

    def is_the_owners(self, place: Place) -> bool:
        """Whether a place is in the workspace or a lent folder, and not among the commands' caches."""
        return any(map(self._history.folder(place[0]).is_relative_to, self.workspace.roots))

    def at_place(self, place: Place) -> WorkspaceFile | None:
        return self.find(str(self._history.folder(place[0]) / place[1]))

    def listing(self, folder: Path) -> list[WorkspaceFile]:
        """List a folder, subfolders first. Notes have the newest first, and anything else goes by name."""
        found = []
        with suppress(FileNotFoundError, NotADirectoryError):
            found = [self._file(folder / name, status) for name, status in list_folder(folder)]
        found.sort(key=lambda each: each.name.casefold(), reverse=is_note(f"{self.workspace.show(folder)}/"))
        return sorted(found, key=lambda each: not each.is_folder)

    def _present(self, real: Path, folders: bool) -> WorkspaceFile | None:
        with suppress(OSError):
            status = real.lstat()
            if stat.S_ISREG(status.st_mode) or (folders and stat.S_ISDIR(status.st_mode)):
                return self._file(real, status)
        return None

    def _file(self, real: Path, status: os.stat_result) -> WorkspaceFile:
        modified, is_folder = time_of(status.st_mtime), stat.S_ISDIR(status.st_mode)
        as_of = None if is_folder else self._as_of
        return WorkspaceFile(self._agent, self.workspace.show(real), real, status.st_size, modified, is_folder, as_of)


def picture(images: Sequence[Image], place: int) -> Response:
    """Serve one of the pictures that a journal holds."""
    if place >= len(images) or images[place].media_type not in set(MEDIA.values()) - {MEDIA[".svg"]}:
        raise Refusal(404, Notice("That is no longer in the journal."))
    return Response(base64.b64decode(images[place].base64), media_type=images[place].media_type)
