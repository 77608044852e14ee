"""Serves workspace files to the web app: as downloads, and the agent's HTML pages in a frame without scripts."""

import asyncio
import base64
import os
import re
from pathlib import Path
from typing import BinaryIO
from urllib.parse import unquote

from starlette.responses import FileResponse, HTMLResponse, Response
from starlette.types import Receive, Scope, Send

from yabby.core.notices import Notice
from yabby.core.text import fix_surrogates
from yabby.ui.web.files import MEDIA, WorkspaceFile, WorkspaceFiles
from yabby.ui.web.http import Refusal
from yabby.ui.web.view import View, get
from yabby.workspace.disk import open_file, read_file

MAX_PAGE_MEGABYTES = 20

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


async def _file(view: View) -> Response:
    """Serve a file as a download. A picture or a player in a page still shows it."""
    found = view.files(view.agent).require(view.path)
    return _OpenFile(open_file(found.real), found.real.name)


async def _frame(view: View) -> Response:
    if view.request.headers.get("sec-fetch-dest", "iframe") != "iframe":
        raise Refusal(403, Notice("The agent's pages are shown only in a frame."))
    found = view.files(view.agent).require(view.path)
    beside = view.files(view.agent, os.path.dirname(found.path))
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
