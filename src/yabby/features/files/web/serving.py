"""Serves workspace files to the web app: as downloads, as pictures for previews, and HTML pages without scripts."""

import asyncio
import base64
import os
import re
import tempfile
from pathlib import Path
from typing import BinaryIO
from urllib.parse import unquote

from starlette.responses import FileResponse, HTMLResponse, Response
from starlette.types import Receive, Scope, Send

from yabby.core.notices import Notice
from yabby.core.text import fix_surrogates
from yabby.core.tool import ToolError
from yabby.features.files import pictures
from yabby.features.files.documents import reader
from yabby.features.files.web.previews import MAX_DOCUMENT_MEGABYTES
from yabby.ui.web.files import MEDIA, WorkspaceFile, WorkspaceFiles, picture
from yabby.ui.web.http import Refusal
from yabby.ui.web.view import View, get
from yabby.workspace.disk import open_file

MAX_PAGE_MEGABYTES = 20
THUMBNAIL_SIDE = 128

_NO_PICTURE = Notice("There is no picture of that.")
_SEALED = "sandbox; default-src 'none'; style-src 'unsafe-inline'; img-src data:; font-src data:; media-src data:"
# No content security policy stops a browser from looking up the host that one of these tags names.
_REACHING_OUT = re.compile(r"<(?=link|meta|base|i?frame|fencedframe|object|embed)", re.I)


class _OpenFile(FileResponse):
    """A response that reads the file that was opened, whatever a command has put at its path since."""

    def __init__(self, file: BinaryIO, name: str) -> None:
        media = MEDIA.get(Path(name).suffix.lower(), "application/octet-stream")
        headers = {"Content-Security-Policy": _SEALED}
        path, status = f"/dev/fd/{file.fileno()}", os.fstat(file.fileno())
        super().__init__(path, 200, headers, media, filename=fix_surrogates(name), stat_result=status)
        self._file = file

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        with self._file:
            await super().__call__(scope, receive, send)


def _requested(view: View) -> tuple[WorkspaceFiles, WorkspaceFile]:
    files = view.files(view.agent, as_of=view.moment("at"))
    return files, files.require(view.path)


async def _file(view: View) -> Response:
    """Serve a file as a download. A picture or a player in a page still shows it."""
    files, found = _requested(view)
    return _OpenFile(await asyncio.to_thread(_opened, files, found), found.name)


def _opened(files: WorkspaceFiles, found: WorkspaceFile) -> BinaryIO:
    """Open the file. An earlier version is written to a temporary file, since a player asks for it in ranges."""
    if not found.copy:
        return open_file(found.real)
    copy = tempfile.TemporaryFile()  # noqa: SIM115  # the response closes it
    copy.write(files.read(found, megabytes=1 + found.size // 1_000_000))
    copy.seek(0)
    return copy


async def _picture(view: View) -> Response:
    """Serve a picture scaled down, in a format that every browser shows."""
    (files, found), side = _requested(view), THUMBNAIL_SIDE if "small" in view.query else pictures.LONGEST_SIDE
    data = await asyncio.to_thread(files.read, found, MAX_DOCUMENT_MEGABYTES)
    if not pictures.is_image(data[:1024]):
        raise Refusal(404, _NO_PICTURE)
    try:
        return picture([(await asyncio.to_thread(pictures.image, data, side))[0]], 0)
    except ToolError:
        raise Refusal(404, _NO_PICTURE) from None


async def _pdf_page(view: View) -> Response:
    (files, found), number = _requested(view), max(1, view.number("n"))
    data = await asyncio.to_thread(files.read, found, MAX_DOCUMENT_MEGABYTES)
    try:
        page = await reader.read(
            data, first=number, max_parts=1, max_bytes=0, max_scans=1, skips_scans=False, as_pictures=True
        )
    except ToolError:
        raise Refusal(404, _NO_PICTURE) from None
    return picture(list(page.scans.values()), 0)


async def _frame(view: View) -> Response:
    if view.request.headers.get("sec-fetch-dest", "iframe") != "iframe":
        raise Refusal(403, Notice("The agent's pages are shown only in a frame."))
    found = _requested(view)[1]
    beside = view.files(view.agent, os.path.dirname(found.path), found.as_of)
    headers = {"Content-Security-Policy": f"{_SEALED}; form-action 'none'; base-uri 'none'; frame-ancestors 'self'"}
    html = await asyncio.to_thread(_self_contained, found, beside)
    return HTMLResponse(view.config.secrets.mask(html), headers=headers)


def _self_contained(page: WorkspaceFile, beside: WorkspaceFiles) -> str:
    """Return the page with the workspace's pictures and styles inlined, since a sandboxed frame has no login."""
    from selectolax.lexbor import LexborHTMLParser

    bytes_left = MAX_PAGE_MEGABYTES * 1_000_000

    def content(address: str | None) -> tuple[bytes, str]:
        nonlocal bytes_left
        found = beside.find(unquote(re.split("[?#]", address or "")[0]))
        if not found or (bytes_left := bytes_left - found.size) < 0:
            return b"", ""
        return beside.read(found, MAX_PAGE_MEGABYTES), MEDIA.get(found.real.suffix.lower(), "")

    tree = LexborHTMLParser(beside.read(page, MAX_PAGE_MEGABYTES), encoding=True)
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


ROUTES = [get("/file", _file), get("/file/picture", _picture), get("/file/page", _pdf_page), get("/frame", _frame)]
