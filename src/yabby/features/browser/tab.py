"""One browser tab: its dialogs, downloads and requests, and what has happened since the model last looked."""

import asyncio
from collections.abc import Coroutine
from contextlib import suppress
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, TypeVar
from urllib.parse import unquote_plus, urlsplit

from yabby.core.links import canonical, site_of
from yabby.core.text import fix_surrogates, one_line
from yabby.core.tool import Gate
from yabby.features.browser.inspection import request_intent
from yabby.features.browser.inspection.page_capture import best_effort, script, site_of_frame
from yabby.features.browser.inspection.page_snapshot import PageOutline, PageSnapshot
from yabby.features.browser.inspection.secret_mask import SecretMask
from yabby.features.browser.network.held_requests import HeldRequests
from yabby.features.browser.network.socks_proxy import SocksProxy

if TYPE_CHECKING:
    from playwright.async_api import CDPSession, Dialog, Download, Frame, Page, Request

WORKSPACE_SITE = "workspace.invalid"
"""The site under which the workspace's own pages are shown."""
SECONDS_TO_ACT, SECONDS_TO_LOAD = 10, 45
MAX_DOWNLOADS = 20

T = TypeVar("T")

_MAX_NOTES, _MAX_FRAMES = 8, 1_000
_MIN_WORD = 6
_QUIET_SECONDS, _MAX_BUSY_SECONDS = 0.2, 3


def _letters(text: str) -> str:
    return "".join(filter(str.isalnum, text.casefold()))


@dataclass
class TabTaint:
    """What the model has typed, uploaded or put in an address, in a tab and in the tabs that it opens."""

    sites: set[str] = field(default_factory=set)
    """The sites that were given some of that input."""
    echoes: bool = False
    """Whether a link on the page may be the model's own words, and so is no found link."""
    is_confined: bool = False
    """Whether it may reach no other site, because it may only read one that could echo its words into any address."""
    allowed: set[str] = field(default_factory=set)
    """The sites that calls were allowed to reach."""
    earlier_pages: set[str] = field(default_factory=set)
    """The pages from before it held any input, to which it can go back."""
    gate: Gate | None = None
    _words: set[str] = field(default_factory=set)

    def add(self, site: str, *texts: str, echoes: bool = True) -> None:
        self.sites.add(site)
        self._words |= {each[:40] for each in map(_letters, texts) if len(each.encode()) >= _MIN_WORD}
        self.echoes |= echoes

    def appears_in(self, url: str) -> bool:
        query = _letters(unquote_plus(urlsplit(url).query))
        return any(each in query for each in self._words)


class Tab:
    def __init__(self, page: "Page", proxy: SocksProxy, taint: TabTaint, held: HeldRequests) -> None:
        self.page, self._proxy, self.taint, self.held = page, proxy, taint, held
        self.frame = ""
        self.mask = SecretMask()
        self.dialog: Dialog | None = None
        self.downloads: list[Download] = []
        self.lines: list[str] = []
        """The page's lines as the model last saw them."""
        self.popups: set[str] = set()
        """Chromium's ids of the tabs that this one has opened, until they are adopted, closed or stopped."""
        self.status = 200
        self.is_touched = self.has_crashed = self.is_final = False
        self._session: CDPSession | None = None
        self._frames: list[str] = []
        self._notes: dict[str, None] = {}
        self._requests: set[Request] = set()
        self._answered: Request | None = None
        self._status = 0
        """The status of `_answered`, the last request for a new page."""
        self._has_dialog = asyncio.Event()
        self._pending_tasks: set[asyncio.Task[Any]] = set()
        self._has_sockets = False
        self._frame_with_held_messages: Frame | None = None
        page.set_default_timeout(SECONDS_TO_ACT * 1000)
        page.on("dialog", self._on_dialog)
        page.on("download", self._on_download)
        page.on("request", lambda each: self._requests.add(each))
        page.on("requestfinished", lambda each: self._requests.discard(each))
        page.on("requestfailed", self._on_failure)
        page.on("response", lambda each: self._on_response(each.request, each.status))
        page.on("framenavigated", self._on_navigation)
        page.on("websocket", lambda _: setattr(self, "_has_sockets", True))
        page.on("crash", lambda _: setattr(self, "has_crashed", True))

    @classmethod
    async def of(cls, page: "Page", proxy: SocksProxy, taint: TabTaint, held: HeldRequests) -> "Tab":
        tab = cls(page, proxy, taint, held)
        tab._session = session = await page.context.new_cdp_session(page)
        tab.frame = (await session.send("Target.getTargetInfo"))["targetInfo"]["targetId"]
        return tab

    @property
    def address(self) -> str:
        """The page's address as it may be shown."""
        return self.mask(self.page.url)

    @property
    def is_gone(self) -> bool:
        return self.has_crashed or self.page.is_closed()

    @property
    def is_closed(self) -> bool:
        """Whether the tab has gone without a crash, as when its page calls `window.close`."""
        return self.page.is_closed() and not self.has_crashed

    @property
    def is_sending(self) -> bool:
        return bool(self.taint.sites) and any(each.method != "GET" for each in self._requests)

    @property
    def is_loading(self) -> bool:
        return any(self._is_for_a_new_page(each) and each is not self._answered for each in self._requests)

    @property
    def latest_status(self) -> int:
        return self._status or self.status

    def _is_for_a_new_page(self, request: "Request") -> bool:
        return request.is_navigation_request() and request.frame is self.page.main_frame

    def note(self, text: str) -> None:
        if len(self._notes) < _MAX_NOTES:
            self._notes[self.mask.in_shortened(text)] = None

    def take_notes(self) -> list[str]:
        notes, self._notes = list(self._notes), {}
        return notes

    def _on_response(self, request: "Request", status: int) -> None:
        if self._is_for_a_new_page(request) and not 300 <= status < 400:
            self._answered, self._status = request, status
            self.taint.earlier_pages.update([] if self.taint.sites else [request.url])

    def _on_navigation(self, frame: "Frame") -> None:
        """Note a new page. A script's change of address comes here too, with no response before it."""
        if frame is self.page.main_frame and self._status:
            self.status, self._status, self.is_touched, self.lines = self._status, 0, False, []
            self.held.step.has_left_the_page = True

    def _on_failure(self, request: "Request") -> None:
        self._requests.discard(request)
        if "SOCKS" in (request.failure or "") and (url := canonical(request.url)):
            self.note(self._proxy.refusals.get(site_of(url), f"{site_of(url)} could not be reached."))

    async def _on_download(self, download: "Download") -> None:
        if len(self.downloads) < MAX_DOWNLOADS:
            self.downloads.append(download)
        else:
            with suppress(Exception):
                await download.cancel()

    async def cancel_downloads(self, cause: str) -> None:
        while self.downloads:
            self.note(f"The downloads were cancelled: {cause}.")
            with suppress(Exception):
                await (download := self.downloads.pop()).cancel()
                await download.delete()

    async def _on_dialog(self, dialog: "Dialog") -> None:
        if dialog.type in ("confirm", "prompt"):
            self.dialog = dialog
            self._has_dialog.set()
            return
        if dialog.type == "alert":
            self.note(f"The page said: {one_line(self.mask(dialog.message), 300)}")
        with suppress(Exception):
            await dialog.accept()

    async def answer(self, accepts: bool, text: str) -> None:
        assert self.dialog
        dialog, self.dialog = self.dialog, None
        self._has_dialog.clear()
        await (dialog.accept(text or dialog.default_value) if accepts else dialog.dismiss())

    async def unless_a_dialog(self, work: Coroutine[Any, Any, T]) -> T | None:
        """Return the work's result, or None if a dialog or a held request for a new page blocks the page first."""
        task = asyncio.create_task(work)
        blockers = [asyncio.create_task(each.wait()) for each in (self._has_dialog, self.held.is_blocking)]
        self._pending_tasks.add(task)
        task.add_done_callback(self._forget)
        try:
            await asyncio.wait([task, *blockers], return_when=asyncio.FIRST_COMPLETED)
        except asyncio.CancelledError:
            task.cancel()
            raise
        finally:
            for each in blockers:
                each.cancel()
        return task.result() if task.done() else None

    def _forget(self, task: "asyncio.Task[Any]") -> None:
        self._pending_tasks.discard(task)
        if not task.cancelled():
            task.exception()

    async def hold_messages(self, frame: "Frame | None") -> None:
        """Hold what the frame sends over WebSockets, until `judge_messages`."""
        if frame and self._has_sockets:
            self._frame_with_held_messages = frame
            await frame.evaluate(script("sockets"), "hold")

    async def judge_messages(self) -> None:
        if self.dialog or not (frame := self._frame_with_held_messages):
            return
        self._frame_with_held_messages = None
        if not await best_effort(SECONDS_TO_ACT, self.unless_a_dialog(frame.evaluate(script("sockets"), "count"))):
            return
        site = site_of_frame(frame)
        may_send = self.held.admit(request_intent.PageRequest("WebSocket message to", f"//{site}"), site)

        async def finish() -> None:
            await frame.evaluate(script("sockets"), "send" if await may_send else "drop")

        self._pending_tasks.add(task := asyncio.create_task(finish()))
        task.add_done_callback(self._forget)
        if may_send.done():
            await self.wait_until_quiet(_QUIET_SECONDS)

    async def wait_until_quiet(self, extra_seconds: float = 0) -> None:
        """Wait until a page or tab that is on its way has come, and the network has been quiet for a moment.

        `extra_seconds` allows for a first request that the page is known to delay.
        """
        clock = asyncio.get_running_loop().time
        began, busy_at, loading_at = clock(), clock() + extra_seconds, clock()
        while clock() < min(busy_at + _QUIET_SECONDS, began + SECONDS_TO_LOAD) and not (self.dialog or self.is_gone):
            await asyncio.sleep(0.04)
            if self.held.is_blocking.is_set() or (self.popups and len(self.held)):
                return
            is_arriving = self._answered in self._requests and clock() - began < SECONDS_TO_ACT
            is_busy = len(self._requests) > len(self.held)
            loading_at = clock() if self.is_loading or is_arriving else loading_at
            busy_at = max(busy_at, clock()) if is_busy and clock() - loading_at < _MAX_BUSY_SECONDS else busy_at
            busy_at = max(busy_at, clock()) if self.popups and clock() - began < SECONDS_TO_ACT else busy_at
        if self.popups and clock() - began >= SECONDS_TO_ACT:
            self.popups.clear()
            self.note("A new tab has shown nothing so far. action=tab lists it if it does.")

    async def has_frame(self, frame: str) -> bool:
        """Whether the frame with this Chromium id is the tab's. Ids are remembered, since one may drop off the list."""
        if frame not in self._frames and self._session:
            found = await best_effort(1, self._session.send("Page.getFrameTree"))
            trees = [found["frameTree"]] if found else []
            for each in trees:
                trees += each.get("childFrames", [])
            self._frames = [*self._frames, *(each["frame"]["id"] for each in trees)][-_MAX_FRAMES:]
        return frame in self._frames

    def sites_of_frames(self) -> set[str]:
        return set(map(site_of_frame, self.page.frames))

    def snapshot(self, outline: PageOutline | None) -> PageSnapshot:
        dialog = fix_surrogates(one_line(self.mask(self.dialog.message), 500)) if self.dialog else None
        questions = [dialog] if dialog is not None else outline.questions if outline else None
        if waiting := self.held.waiting():
            waiting = waiting.model_copy(update={"what": self.mask.in_shortened(waiting.what)})
        return PageSnapshot(
            url=fix_surrogates(self.address),
            site=site_of_frame(self.page.main_frame),
            elements=outline.elements if outline else {},
            dialog=dialog,
            waiting=waiting,
            begun=None if questions is None else self.held.begun(questions),
            is_touched=self.is_touched,
            is_final=self.is_final,
            holders=tuple(self.taint.sites),
            echoes=self.taint.echoes,
        )
