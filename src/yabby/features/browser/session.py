"""One session's tabs. Sessions share an agent's sign-ins, and never a tab."""

import asyncio
import mimetypes
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime, timedelta
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import quote, unquote, urlsplit

from pydantic import ValidationError

from yabby.config.loader import Config
from yabby.core.links import canonical, site_of
from yabby.core.tool import ToolError
from yabby.core.values import Label
from yabby.features.browser.engine import VIEWPORT, BrowserEngine, Browsers, Chromium
from yabby.features.browser.inspection.page_capture import best_effort
from yabby.features.browser.inspection.page_snapshot import PageSnapshot
from yabby.features.browser.network.held_requests import HeldRequests
from yabby.features.browser.network.socks_proxy import SocksProxy
from yabby.features.browser.profile import BrowserOptions
from yabby.features.browser.tab import WORKSPACE_SITE, Tab, TabTaint
from yabby.features.shell.servers import Servers
from yabby.net import NetError, OwnServers, Stream, private_address_refusal
from yabby.runtime.changes.tracker import ChangeTracker
from yabby.sessions.hooks import SessionHooks
from yabby.store.journal import Journal
from yabby.workspace import Workspace
from yabby.workspace.disk import read_file, replace_file

if TYPE_CHECKING:
    from playwright.async_api import BrowserContext, Page, ProxySettings, Route

MAX_TABS = 20
MAX_LOCAL_MEGABYTES = 100
IDLE_DURING_APPROVAL = timedelta(hours=1)
_MAX_STORED_SNAPSHOTS = 50


def local_url(workspace: Workspace, real: Path) -> str:
    return f"http://{WORKSPACE_SITE}/{quote(workspace.show(real))}"


class BrowserSession:
    """A service that holds one session's tabs, and the last snapshot that the model saw."""

    def __init__(self, session: str, is_asking: Callable[[], object], servers: OwnServers) -> None:
        """While the session `is_asking` its owner, a half-filled form is kept open for longer."""
        self._session, self._is_asking, self._servers = session, is_asking, servers
        self._sealed_proxy: SocksProxy | None = None
        self.tabs: list[Tab] = []
        self.current: Tab | None = None
        self.is_in_use = self.is_opening_a_tab = False
        self._engine: BrowserEngine | None = None
        self._chromium: Chromium | None = None
        self._sealed: BrowserContext | None = None
        self._snapshot: PageSnapshot | None = None
        self._used_at: datetime

    def configured(self, engine: BrowserEngine, workspace: Workspace) -> "BrowserSession":
        """Use the engine and the workspace of the present settings, and return this session."""
        self._engine, self._workspace = engine, workspace
        return self

    @property
    def engine(self) -> BrowserEngine:
        assert self._engine
        return self._engine

    @property
    def chromium(self) -> Chromium:
        if not self._chromium:
            raise ToolError("The browser has closed meanwhile. Open the page again.", Label.OWNER)
        return self._chromium

    @property
    def snapshot(self) -> PageSnapshot:
        if not (self._snapshot and self.tabs):  # another process may have run the last turn
            try:
                stored = self.engine.profile.snapshot_path(self._session).read_bytes()
                self._snapshot = PageSnapshot.model_validate_json(stored)
            except (OSError, ValidationError):
                self._snapshot = PageSnapshot()
        return self._snapshot

    def is_local(self, site: str) -> bool:
        return self.engine.options.is_local(site)

    def remember(self, snapshot: PageSnapshot) -> None:
        self._snapshot, path = snapshot, self.engine.profile.snapshot_path(self._session)
        with suppress(OSError):
            replace_file(path, snapshot.model_dump_json(exclude_defaults=True).encode(), 0o600, durable=False)
            for old in sorted(path.parent.iterdir(), key=lambda each: each.stat().st_mtime)[:-_MAX_STORED_SNAPSHOTS]:
                old.unlink()

    def touch(self) -> None:
        self._used_at = self.engine.clock.now()

    def is_idle(self) -> bool:
        limit = max(self.engine.options.idle, IDLE_DURING_APPROVAL if self._is_asking() else timedelta())
        return not self.is_in_use and self.engine.clock.now() - self._used_at > limit

    async def start(self) -> bool:
        """Start the browser if need be. Afterwards `current` is a tab that works, or None.

        Return whether the current tab had closed by itself since the last call.
        """
        self.touch()
        self._chromium = await self.engine.running(self)
        was_closed = bool(self.current and self.current.is_closed)
        for each in [x for x in self.tabs if x.is_gone]:
            await self.close_tab(each)
        return was_closed

    async def new_tab(self, is_local: bool) -> Tab:
        if len(self.tabs) >= MAX_TABS:
            raise ToolError(f"{MAX_TABS} tabs are open. Close one first.", Label.OWNER)
        context = await self._sealed_context() if is_local else self.chromium.context
        self.is_opening_a_tab = True
        try:
            page = await context.new_page()
            self.current = await Tab.of(page, self._proxy_of(page), TabTaint(echoes=is_local), HeldRequests())
        finally:
            self.is_opening_a_tab = False
        self.tabs.append(self.current)
        return self.current

    def is_sealed(self, tab: Tab) -> bool:
        return tab.page.context is self._sealed

    def _proxy_of(self, page: "Page") -> SocksProxy:
        return self._sealed_proxy if self._sealed_proxy and page.context is self._sealed else self.chromium.proxy

    async def adopt(self, page: "Page", opener: Tab) -> None:
        if len(self.tabs) >= MAX_TABS:
            await page.close()
        else:
            self.tabs.append(tab := await Tab.of(page, self._proxy_of(page), opener.taint, opener.held))
            tab.mask = opener.mask
            opener.popups.discard(tab.frame)

    async def close_tab(self, tab: Tab) -> None:
        tab.held.drop()
        await best_effort(5, tab.page.close())  # it may have gone by itself
        self.tabs = [each for each in self.tabs if each is not tab]
        self.current = None if self.current is tab else self.current

    async def close(self) -> None:
        """Close all tabs. The last snapshot is kept, so that the model's next call can open that page again."""
        sealed, self._sealed, self._chromium = self._sealed, None, None
        if self._sealed_proxy:
            self._sealed_proxy.close()
        await asyncio.gather(*map(self.close_tab, self.tabs))
        if self._engine and not self._chromium:
            self._engine.sessions.discard(self)
        if sealed:
            await best_effort(5, sealed.close())

    async def _sealed_context(self) -> "BrowserContext":
        """Return the context for the agent's own pages, which has no sign-ins, and reaches only its own servers.

        The model writes those pages, and could put anything in their addresses.
        """
        if not self._sealed:
            browser = self.chromium.context.browser
            assert browser
            self._sealed_proxy = SocksProxy(self._connect_sealed)
            port = await self._sealed_proxy.start()
            proxy: ProxySettings = {"server": f"socks5://127.0.0.1:{port}", "bypass": "<-loopback>"}
            sealed = await browser.new_context(proxy=proxy, viewport=VIEWPORT, service_workers="block")
            await sealed.route("**/*", self._serve)
            self.engine.watch_for_popups(sealed)
            self._sealed = sealed
        return self._sealed

    async def _connect_sealed(self, site: str, host: str, port: int) -> Stream:
        if not self.engine.options.addresses.is_agents_localhost(site):
            raise NetError(f"Your own pages cannot reach {site}.")
        if not (server := await self._servers.connect(port)):
            raise NetError(f"No background command of yours listens on port {port}. {private_address_refusal(site)}")
        return server

    async def _pass_on(self, route: "Route") -> None:
        if self.is_local(site_of(canonical(route.request.url) or "")):
            await route.continue_()
            return
        if self.current:
            self.current.note("A page of your own has no network. Save what it needs in files beside it.")
        await route.abort("aborted")

    async def _serve(self, route: "Route") -> None:
        parts = urlsplit(route.request.url)
        with suppress(Exception):  # its page has gone
            if parts.netloc != WORKSPACE_SITE:
                await self._pass_on(route)
                return
            try:
                real = self._workspace.locate(name := unquote(parts.path[1:]))
                if not self._workspace.can_read(real):
                    raise FileNotFoundError
                body = await asyncio.to_thread(read_file, real, MAX_LOCAL_MEGABYTES)
            except (OSError, ValueError):
                if self.current and name != "favicon.ico":
                    self.current.note(f"The page needs {name}, which cannot be read from the workspace.")
                await route.fulfill(status=404)
                return
            kind = mimetypes.guess_type(real.name.lower())[0] or "text/plain"
            kind = "text/plain" if kind in ("text/markdown", "text/csv") else kind
            await route.fulfill(body=body, content_type=kind + ("; charset=utf-8" if kind.startswith("text/") else ""))


class BrowserHooks(SessionHooks):
    def __init__(self, journal: Journal, servers: Servers) -> None:
        self.browser = BrowserSession(journal.digest[:16], lambda: journal.state.approvals, servers.of(journal.agent))

    async def end_processes(self) -> None:
        await self.browser.close()

    def is_in_use(self) -> bool:
        return bool(self.browser.tabs)


def browser_session(hooks: BrowserHooks, browsers: Browsers, config: Config, tracker: ChangeTracker) -> BrowserSession:
    return hooks.browser.configured(browsers.engine(tracker.agent, BrowserOptions(config)), tracker.workspace)
