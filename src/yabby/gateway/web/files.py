"""Workspace files on their way to the browser. Only pictures, sound and video are ever shown as what they are."""

import asyncio
import base64
import os
import re
import stat
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO
from urllib.parse import unquote

from starlette.responses import FileResponse, HTMLResponse, Response
from starlette.types import Receive, Scope, Send

from yabby.app import App, wiring
from yabby.app.home import MAIN
from yabby.core.text import mend
from yabby.core.values import Image
from yabby.gateway.http.exchange import Refusal
from yabby.gateway.web.view import View, get, url
from yabby.workspace import Workspace
from yabby.workspace.disk import open_file, read_file

MAX_PAGE_MEGABYTES = 20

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
_DOCUMENTS = re.compile(r"\.(?:pdf|zip|gz|tar|7z|epub|(?:doc|xls|ppt)x?|od[tsp]|heic|mkv|avi|db|sqlite)")
_SEALED = "sandbox; default-src 'none'; style-src 'unsafe-inline'; img-src data:; font-src data:; media-src data:"
# No policy stops a browser from looking up the host that one of these names.
_REACHING_OUT = re.compile(r"<(?=link|meta|base|i?frame|fencedframe|object|embed)", re.I)


@dataclass(frozen=True)
class File:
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


class Files:
    """Those of one agent's workspace and lent folders. A link that leads out of them finds nothing."""

    def __init__(self, app: App, agent: str, folder: str = "") -> None:
        """A relative path starts from `folder`."""
        lent = wiring.lent_folders(app, agent) if agent in app.config.agents else []
        self.workspace = Workspace(app.config.workspaces.get(agent) or app.home.workspace(MAIN), lent, app.home.root)
        self._agent, self._folder, self._is_known = agent, folder, agent in app.config.agents

    def locate(self, path: str) -> Path | None:
        with suppress(OSError, ValueError):
            if (path := os.path.join(self._folder, path)).startswith("~") and (self.workspace.root / path).exists():
                path = f"./{path}"
            if self._is_known and self.workspace.holds(real := self.workspace.locate(path)):
                return real
        return None

    def find(self, path: str, folders: bool = False) -> File | None:
        with suppress(OSError):
            if real := self.locate(path):
                status = real.lstat()
                if stat.S_ISREG(status.st_mode) or (folders and stat.S_ISDIR(status.st_mode)):
                    return File(self._agent, self.workspace.show(real), real, status.st_size, real.is_dir())
        return None

    def require(self, path: str, folders: bool = False) -> File:
        if not (found := self.find(path, folders)):
            raise Refusal(404, f"There is no file {path} in the workspace.")
        return found


class _OpenFile(FileResponse):
    """It reads the file that was opened, whatever a command has put at its path since."""

    def __init__(self, file: BinaryIO, name: str) -> None:
        media = MEDIA.get(Path(name).suffix.lower(), "application/octet-stream")
        headers = {"Content-Security-Policy": _SEALED}
        status = os.fstat(file.fileno())
        super().__init__(f"/dev/fd/{file.fileno()}", 200, headers, media, filename=mend(name), stat_result=status)
        self._file = file

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        with self._file:
            await super().__call__(scope, receive, send)


def picture(images: Sequence[Image], place: int) -> Response:
    """One of those that a journal holds."""
    if place >= len(images) or images[place].media_type not in set(MEDIA.values()) - {MEDIA[".svg"]}:
        raise Refusal(404, "That is no longer in the journal.")
    return Response(base64.b64decode(images[place].base64), media_type=images[place].media_type)


async def _file(view: View) -> Response:
    """Always as a download, which a picture or a player in a page pays no heed to."""
    found = Files(view.app, view.agent).require(view.path)
    return _OpenFile(open_file(found.real), found.real.name)


async def _frame(view: View) -> Response:
    if view.request.headers.get("sec-fetch-dest", "iframe") != "iframe":
        raise Refusal(403, "The agent's pages are shown only in a frame.")
    found = Files(view.app, view.agent).require(view.path)
    beside = Files(view.app, view.agent, os.path.dirname(found.path))
    headers = {"Content-Security-Policy": f"{_SEALED}; form-action 'none'; base-uri 'none'; frame-ancestors 'self'"}
    html = await asyncio.to_thread(_self_contained, found, beside)
    return HTMLResponse(view.app.config.secrets.mask(html), headers=headers)


def _self_contained(page: File, beside: Files) -> str:
    """A sandboxed frame has no login, so the workspace's pictures and styles are put into the page."""
    from selectolax.lexbor import LexborHTMLParser

    room = MAX_PAGE_MEGABYTES * 1_000_000

    def content(address: str | None) -> tuple[bytes, str]:
        nonlocal room
        found = beside.find(unquote(re.split("[?#]", address or "")[0]))
        if not found or (room := room - found.size) < 0:
            return b"", ""
        return read_file(found.real, MAX_PAGE_MEGABYTES), MEDIA.get(found.real.suffix.lower(), "")

    tree = LexborHTMLParser(read_file(page.real, MAX_PAGE_MEGABYTES), encoding=True)
    for node in tree.css("img[src], audio[src], video[src], source[src]"):
        if (found := content(node.attributes["src"]))[1]:
            node.attrs["src"] = f"data:{found[1]};base64,{base64.b64encode(found[0]).decode()}"
    sheets = [content(each.attributes.get("href"))[0] for each in tree.css("link[rel~=stylesheet i]")]
    for node in tree.css("a[href], area[href]"):
        if not (node.attributes["href"] or "").startswith("#"):
            del node.attrs["href"]
    tree.strip_tags(["script", "link", "meta", "base", "iframe", "frame", "object", "embed"])
    styles = "".join(f"<style>{each.decode('utf-8-sig', 'replace')}</style>" for each in sheets)
    return _REACHING_OUT.sub("&lt;", (tree.html or "").replace("<head>", f"<head>{styles}", 1))


ROUTES = [get("/file", _file), get("/frame", _frame)]
