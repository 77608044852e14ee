"""One agent's Chromium. It starts when it is needed, ends when it is idle, and starts again after a crash."""

import asyncio
import logging
from collections.abc import Sequence
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

from yabby import extras
from yabby.config.home import Home
from yabby.core.errors import YabbyError
from yabby.core.notices import Notice
from yabby.core.protocols import Clock
from yabby.features.browser.network.socks_proxy import SocksProxy
from yabby.features.browser.profile import SHARED_FLAGS, BrowserOptions, BrowserProfile
from yabby.features.browser.request_guard import RequestGuard
from yabby.features.browser.tab import Tab
from yabby.net import NetError, Stream
from yabby.net.command_proxy import connect

if TYPE_CHECKING:
    from playwright.async_api import BrowserContext, CDPSession, Page, Playwright, ViewportSize

VIEWPORT: "ViewportSize" = {"width": 1280, "height": 720}
MAX_DOWNLOADED_MEGABYTES = 2_000

# No name is resolved, and no packet sent, but through the proxy.
_FLAGS = (
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--force-webrtc-ip-handling-policy",
    "--disable-quic",
    "--disk-cache-size=100000000",
)
_POLL_SECONDS = 0.5
_UPLOAD_BYTES = 5_000
"""The bytes sent between two polls from which an upload is taken to be in progress."""

log = logging.getLogger(__name__)


class SessionTabs(Protocol):
    """What the engine needs of a session's tabs."""

    tabs: list[Tab]
    is_opening_a_tab: bool

    def touch(self) -> None: ...

    def is_idle(self) -> bool: ...

    async def adopt(self, page: "Page", opener: Tab) -> None: ...

    async def close(self) -> None: ...


@dataclass(frozen=True)
class Chromium:
    context: "BrowserContext"
    proxy: SocksProxy
    scratch: Path


class BrowserEngine:
    def __init__(self, profile: BrowserProfile, options: BrowserOptions, clock: Clock) -> None:
        self.profile, self.options, self.clock = profile, options, clock
        self.sessions: set[SessionTabs] = set()
        self.typed_secrets: set[tuple[str, str]] = set()
        """Each with its name. They stay masked even if the owner removes or changes them while a page holds them."""
        self.guard = RequestGuard(self._tabs, lambda site: self.options.is_local(site))
        self._task: asyncio.Task[None] | None = None
        self._chromium: Chromium | None = None
        self._has_started, self._must_end = asyncio.Event(), asyncio.Event()
        self._failure = ""
        self._start_lock = asyncio.Lock()

    def _tabs(self) -> Sequence[Tab]:
        return [tab for each in self.sessions for tab in each.tabs]

    async def running(self, session: SessionTabs) -> Chromium:
        """Return the running Chromium. It is started in a task of its own, so that a stop need not wait for that."""
        extras.require("browser")
        async with self._start_lock:
            if self.profile.is_wanted_by_the_owner:
                raise YabbyError(Notice("The owner is signing the browser in by hand. Wait, and try again."))
            self.sessions.add(session)  # first, or it could be found idle while it is asked
            was_started = self._task and self._has_started.is_set()
            if was_started and (not await self.is_responsive() or self._must_end.is_set()):
                await self.close()
            self.sessions.add(session)
            if not self._task:
                self._has_started, self._must_end = asyncio.Event(), asyncio.Event()
                self._task = asyncio.create_task(self._run(self.options.find_program()))
            await self._has_started.wait()
            if not self._chromium:
                raise YabbyError(self._failure)
            return self._chromium

    async def is_responsive(self) -> bool:
        if self._chromium and not self._must_end.is_set():
            with suppress(Exception):  # Playwright raises a bare one if its own process has gone
                async with asyncio.timeout(10):
                    cookies = await self._chromium.context.cookies()
                with suppress(OSError):
                    self.profile.keep_cookies(cookies)
                return True
        return False

    async def close(self) -> None:
        self._must_end.set()
        if task := self._task:
            await asyncio.wait([task])
            self._task = None if self._task is task else self._task

    async def _run(self, program: str) -> None:
        from playwright.async_api import async_playwright

        try:
            async with AsyncExitStack() as stack:
                await stack.enter_async_context(self.profile.held())
                (scratch := self.profile.scratch).mkdir()
                proxy = SocksProxy(self._connect)
                port = await proxy.start()
                stack.callback(proxy.close)
                playwright = await stack.enter_async_context(async_playwright())
                context = await self._launch(playwright, program, port, scratch)
                stack.push_async_callback(self._end, context)
                await self._prepare(context)
                self._chromium = Chromium(context, proxy, scratch)
                self._has_started.set()
                await self._watch(self._chromium)
        except Exception as error:
            log.info("The browser has failed", exc_info=True)
            self._failure = Notice.of(error) if isinstance(error, YabbyError) else _launch_failure(program, str(error))
        finally:
            self._chromium = None
            self._has_started.set()

    async def _connect(self, site: str, host: str, port: int) -> Stream:
        if objection := self.guard.objection(site):  # before the name reaches any DNS server
            raise NetError(objection)
        return await connect(self.options.addresses, host, port)

    async def _launch(self, playwright: "Playwright", program: str, port: int, scratch: Path) -> "BrowserContext":
        """Launch Chromium, with retries: after a `kill -9` of yabby, the last one is slow to free the profile."""
        from playwright.async_api import Error

        delays = [4, 2, 1]
        while True:
            try:
                return await playwright.chromium.launch_persistent_context(
                    self.profile.data,
                    executable_path=program,
                    args=[*SHARED_FLAGS, *_FLAGS],
                    proxy={"server": f"socks5://127.0.0.1:{port}", "bypass": "<-loopback>"},
                    headless=not self.options.visible,
                    chromium_sandbox=self.options.uses_sandbox,
                    env={**self.options.variables},
                    viewport=VIEWPORT,
                    downloads_path=scratch / "downloads",
                    artifacts_dir=scratch / "artifacts",
                    handle_sigint=False,
                    timeout=60_000,
                )
            except Error as error:
                is_locked = (self.profile.data / "SingletonLock").is_symlink()
                if not (delays and is_locked) or "sandbox" in _stderr_of(error):
                    raise
                await asyncio.sleep(delays.pop())

    async def _prepare(self, context: "BrowserContext") -> None:
        must_end = self._must_end
        context.on("close", lambda _: must_end.set())
        assert context.browser
        await self.guard.attach(cdp := await context.browser.new_browser_cdp_session())
        await self._expect_popups(cdp)
        for cookie in self.profile.cookies_from_before_a_crash():
            with suppress(Exception):  # not every cookie that a site can set can be set this way
                await context.add_cookies([cookie])
        self.watch_for_popups(context)

    async def _expect_popups(self, session: "CDPSession") -> None:
        """Track new tabs through Chromium, since Playwright reports one only once its site has answered."""

        def opened(event: dict[str, Any]) -> None:
            for each in self._tabs():
                if each.frame == event["targetInfo"].get("openerId"):
                    each.popups.add(event["targetInfo"]["targetId"])

        def closed(event: dict[str, Any]) -> None:
            for each in self._tabs():
                each.popups.discard(event["targetId"])

        session.on("Target.targetCreated", opened)
        session.on("Target.targetDestroyed", closed)
        await session.send("Target.setDiscoverTargets", {"discover": True, "filter": [{"type": "page"}]})

    def watch_for_popups(self, context: "BrowserContext") -> None:
        async def hand_over(page: "Page") -> None:
            with suppress(Exception):  # it may have closed already
                opener = await page.opener()
                for session in list(self.sessions):
                    if tab := next((each for each in session.tabs if each.page is opener), None):
                        await session.adopt(page, tab)
                        return
                await asyncio.sleep(_POLL_SECONDS)
                while any(each.is_opening_a_tab for each in self.sessions):
                    await asyncio.sleep(_POLL_SECONDS)
                if not any(each.page is page for each in self._tabs()):  # no stop would reach it
                    await page.close()

        context.on("page", hand_over)

    async def _watch(self, chromium: Chromium) -> None:
        sent = 0
        while True:
            with suppress(TimeoutError):
                async with asyncio.timeout(_POLL_SECONDS):
                    await self._must_end.wait()
            is_sending, sent = chromium.proxy.sent - sent > _UPLOAD_BYTES, chromium.proxy.sent
            for session in list(self.sessions):
                if is_sending and any(each.is_sending for each in session.tabs):
                    session.touch()
                elif session.is_idle():
                    await session.close()
            if _megabytes(chromium.scratch / "downloads") > MAX_DOWNLOADED_MEGABYTES:
                for tab in self._tabs():
                    await tab.cancel_downloads(
                        Notice("they are over the limit of {limit} MB", limit=f"{MAX_DOWNLOADED_MEGABYTES:,}")
                    )
            if self._must_end.is_set() or not self.sessions or self.profile.is_wanted_by_the_owner:
                self._must_end.set()
                return

    async def _end(self, context: "BrowserContext") -> None:
        self._must_end.set()
        for session in list(self.sessions):
            await session.close()
        if context.browser and context.browser.is_connected():
            with suppress(Exception):
                async with asyncio.timeout(10):
                    await context.cookies()
                    await context.close()
                self.profile.forget_cookies()


def _megabytes(folder: Path) -> float:
    with suppress(OSError):
        return sum(each.stat().st_size for each in folder.iterdir()) / 1e6
    return 0


def _stderr_of(error: object) -> str:
    """Return what Chromium printed, without the command line that Playwright also quotes."""
    return " ".join(line.partition("[err]")[2] for line in str(error).splitlines()).strip().lower()


def _launch_failure(program: str, error: str) -> str:
    if "sandbox" in _stderr_of(error):
        return Notice(
            "{program} cannot use its own sandbox here. The owner can install its sandbox package, or "
            "run: yabby config set browser.sandbox false",
            program=program,
        )
    first_line, stderr = error.splitlines()[0] if error else "", " ".join(_stderr_of(error).split())
    return Notice(
        "{program} did not start: {first_line} {stderr}", program=program, first_line=first_line, stderr=stderr[-300:]
    )


class Browsers:
    """The process's browser engines, by agent."""

    def __init__(self, home: Home, clock: Clock) -> None:
        self._folder, self._clock = home.browsers, clock
        self._engines: dict[str, BrowserEngine] = {}

    def profile(self, agent: str) -> BrowserProfile:
        return BrowserProfile(self._folder / agent)

    def engine(self, agent: str, options: BrowserOptions) -> BrowserEngine:
        if agent not in self._engines:
            self._engines[agent] = BrowserEngine(self.profile(agent), options, self._clock)
        self._engines[agent].options = options
        return self._engines[agent]

    async def close(self) -> None:
        await asyncio.gather(*(each.close() for each in self._engines.values()))
