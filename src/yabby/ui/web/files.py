"""Finds and serves workspace files for the web app. Only pictures, sound and video keep their own media type."""

import base64
import os
import re
import stat
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from starlette.responses import Response

from yabby.config.home import MAIN
from yabby.config.source import ConfigSource
from yabby.core.notices import Notice
from yabby.core.values import Image
from yabby.shared.workspaces import Workspaces
from yabby.ui.web.http import Refusal
from yabby.ui.web.urls import url
from yabby.workspace import Workspace
from yabby.workspace.command_folders import CommandFolders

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
HEIF_ENDINGS = (".heic", ".heif")
"""Pictures that a model is shown, but that most browsers cannot display."""
_DOCUMENTS = re.compile(
    r"\.(?:pdf|zip|t?gz|bz2|xz|zst|tar|7z|epub|(?:doc|xls|ppt)[xm]?|od[tsp]|hei[cf]|mkv|avi|db|sqlite)"
)


@dataclass(frozen=True)
class WorkspaceFile:
    agent: str
    path: str
    real: Path
    size: int
    is_folder: bool = False

    @property
    def kind(self) -> str:
        ending = self.real.suffix.lower()
        if self.is_folder or ending in MEDIA:
            return "folder" if self.is_folder else MEDIA[ending].partition("/")[0]
        return "page" if ending in (".html", ".htm") else "document" if _DOCUMENTS.fullmatch(ending) else "text"

    @property
    def source(self) -> str:
        return url("/file", agent=self.agent, path=self.path)

    @property
    def viewer(self) -> str:
        return url("/memory/file", agent=self.agent, path=self.path)


class WorkspaceFiles:
    """The files of one agent's workspace, lent folders, $HOME and /tmp. A link out of them finds nothing."""

    def __init__(self, agent: str, folder: str, config: ConfigSource, workspaces: Workspaces) -> None:
        """`folder` is where a relative path starts."""
        self._agent, self._folder, self._is_known = agent, folder, agent in config.current.agents
        root = config.current.workspaces.get(agent) or config.home.workspace(MAIN)
        self.workspace = Workspace(root, workspaces.lent_to(agent) if self._is_known else [], config.home.root)
        home, every_tmp = (
            CommandFolders(config.home.command_homes / agent).home,
            config.home.command_tmp(agent, MAIN).parent,
        )
        self._roots = [*self.workspace.roots, home, every_tmp]

    def locate(self, path: str) -> Path | None:
        with suppress(OSError, ValueError):
            if (path := os.path.join(self._folder, path)).startswith("~") and (self.workspace.root / path).exists():
                path = f"./{path}"
            real = self.workspace.locate(path)
            if self._is_known and any(map(real.is_relative_to, self._roots)):
                return real
        return None

    def find(self, path: str, folders: bool = False) -> WorkspaceFile | None:
        with suppress(OSError):
            if real := self.locate(path):
                status = real.lstat()
                if stat.S_ISREG(status.st_mode) or (folders and stat.S_ISDIR(status.st_mode)):
                    return WorkspaceFile(self._agent, self.workspace.show(real), real, status.st_size, real.is_dir())
        return None

    def require(self, path: str, folders: bool = False) -> WorkspaceFile:
        if not (found := self.find(path, folders)):
            raise Refusal(404, Notice("There is no file {path} in the workspace.", path=path))
        return found


def picture(images: Sequence[Image], place: int) -> Response:
    """Serve one of the pictures that a journal holds."""
    if place >= len(images) or images[place].media_type not in set(MEDIA.values()) - {MEDIA[".svg"]}:
        raise Refusal(404, Notice("That is no longer in the journal."))
    return Response(base64.b64decode(images[place].base64), media_type=images[place].media_type)
