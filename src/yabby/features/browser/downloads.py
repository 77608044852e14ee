"""Saves what the browser has downloaded, and never passes a site's own page off as the file that was asked for."""

import asyncio
import re
from collections.abc import Sequence
from html import unescape
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING, BinaryIO
from urllib.parse import urlsplit

from yabby.core.text import file_name, fix_surrogates, one_line
from yabby.features.browser.inspection.page_capture import best_effort
from yabby.features.browser.inspection.secret_mask import SecretMask
from yabby.features.browser.tab import Tab
from yabby.features.files.paths import free_path, save_file
from yabby.workspace import Workspace

if TYPE_CHECKING:
    from playwright.async_api import Download

SECONDS_TO_BEGIN, SECONDS_FOR_DOWNLOADS = 5, 120

_POLL_SECONDS = 0.05
_DOWNLOAD_THIS_PAGE = """Object.assign(
    document.createElementNS("http://www.w3.org/1999/xhtml", "a"), {href: location.href, download: ""}
).click()"""
_DESCRIBE_THIS_PAGE = "[document.contentType, document.title, origin === 'null']"
_HTML_NAME = re.compile(r".*\.(?:[sx]?html?|php|[aj]spx?|vue|svelte|erb|ejs|hbs|j2|jinja2?|twig|tm?pl)", re.I)
_HTML_START = re.compile(
    r"\ufeff?(?:\s|<\?xml[^>]*>|<!--(?:(?!-->).)*-->)*<(?:!doctype html|html|head|body)\b", re.I | re.S
)
_SNIFFED_BYTES, _SEARCHED_BYTES = 16_000, 50_000_000
_PIECE_BYTES = 250_000
_ADVICE = (
    "Use the site's own download link, button or menu, or the file's direct address; you may have to sign in first. "
    "To keep the page itself, give a path that ends in .html."
)


class NotTheFileError(Exception):
    """The wanted file did not come. The message says what came instead, and what to do."""


def _not_the_file(tab: Tab, title: str, url: str) -> NotTheFileError:
    title, url = tab.mask(title), tab.mask(url)
    named = f" “{one_line(title, 100)}”" if title.strip() else ""
    message = f"Nothing was saved: {one_line(url, 200)} gave the web page{named}, not a file. {_ADVICE}"
    return NotTheFileError(fix_surrogates(message))


def _holds_a_secret(file: BinaryIO, mask: SecretMask) -> bool:
    """Search a file before it is saved. Afterwards a command could print the secret in a form that is not masked."""
    file.seek(0)
    end = ""
    while mask and file.tell() < _SEARCHED_BYTES and (piece := file.read(_PIECE_BYTES).decode("latin-1")):
        if mask.is_in(end + piece):
            return True
        end = piece[-_SNIFFED_BYTES:]
    return False


class DownloadSaver:
    def __init__(self, workspace: Workspace, tabs: Sequence[Tab], earlier: Sequence["Download"]) -> None:
        self._workspace, self._tabs, self._earlier = workspace, tabs, earlier
        self.notes: list[str] = []

    async def _begins_within(self, seconds: float) -> bool:
        for _ in range(round(seconds / _POLL_SECONDS)):
            if any(each not in self._earlier for tab in self._tabs for each in tab.downloads):
                return True
            await asyncio.sleep(_POLL_SECONDS)
        return False

    async def expect(self, tab: Tab, path: Path | None, may_take_the_page: bool) -> None:
        """Wait until a download has begun. A file that is already displayed, such as a PDF, is taken from the page."""
        if await self._begins_within(1):
            return
        if tab.dialog or tab.held.is_blocking.is_set():
            raise NotTheFileError("Nothing was downloaded yet. Use accept or dismiss first.")
        if not may_take_the_page:
            if await self._begins_within(SECONDS_TO_BEGIN):
                return
            raise NotTheFileError(
                "Nothing was downloaded. If the file itself is now shown, call download with no ref. "
                "Otherwise use the site's own download link, button or menu."
            )
        if tab.status >= 400:
            raise NotTheFileError(f"Nothing was saved: the site answered HTTP {tab.status}. Check the address.")
        kind, title, is_sandboxed = await tab.unless_a_dialog(tab.page.evaluate(_DESCRIBE_THIS_PAGE)) or ("", "", False)
        is_a_page = "html" in kind
        if is_a_page and not _HTML_NAME.fullmatch((path or PurePosixPath(urlsplit(tab.page.url).path)).name):
            if await self._begins_within(SECONDS_TO_BEGIN - 1):  # a page may start it after a moment
                return
            raise _not_the_file(tab, title, tab.page.url)
        if is_sandboxed and not is_a_page:  # it may start no download itself, so `files_as_attachments` must
            await best_effort(SECONDS_TO_BEGIN, tab.page.goto(tab.page.url.partition("#")[0], wait_until="commit"))
        else:
            await tab.unless_a_dialog(tab.page.evaluate(_DOWNLOAD_THIS_PAGE))
        if not await self._begins_within(SECONDS_TO_BEGIN):
            raise NotTheFileError("Nothing was downloaded: the site did not send the file again. Open it once more.")
        if is_a_page:
            self.notes.append(f"This is the HTML of the page that is shown, “{one_line(tab.mask(title), 100)}”.")

    async def save(self, path: Path | None, is_expected: bool, waits: bool) -> None:
        """Save the finished downloads. `path` is for the first one that this call started."""
        waiting = [(tab, download) for tab in self._tabs for download in tab.downloads]
        wanted = next((download for _, download in waiting if download not in self._earlier), None)
        for tab, download in waiting:
            try:
                await self._save(tab, download, path if download is wanted else None, waits)
            except NotTheFileError as error:
                if is_expected and download is wanted:
                    raise
                self.notes.append(str(error))

    async def _save(self, tab: Tab, download: "Download", path: Path | None, waits: bool) -> None:
        name = file_name(tab.mask(download.suggested_filename))
        try:
            async with asyncio.timeout(SECONDS_FOR_DOWNLOADS if waits else 0):
                failure = await download.failure()
        except TimeoutError:
            self.notes.append(f"{name} is being downloaded. action=download waits for it, and saves it.")
            return
        tab.downloads = [each for each in tab.downloads if each is not download]
        if failure:
            url = one_line(tab.mask(download.url), 200)
            raise NotTheFileError(f"The download of {name} failed: {failure}. Open {url} to see why.")
        try:
            with (await download.path()).open("rb") as file:
                start = file.read(_SNIFFED_BYTES).decode(errors="replace")
                if _HTML_START.match(start) and not _HTML_NAME.fullmatch(path.name if path else name):
                    title = re.search(r"<title[^>]*>([^<]*)", start, re.I)
                    raise _not_the_file(tab, unescape(title[1]) if title else "", download.url)
                if await asyncio.to_thread(_holds_a_secret, file, tab.mask):
                    raise NotTheFileError(f"Nothing was saved: {name} holds a stored secret.")
                file.seek(0)
                self.notes.append(await save_file(self._workspace, path or free_path(self._workspace, name), file))
        finally:
            await download.delete()
