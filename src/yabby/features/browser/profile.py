"""An agent's lasting browser profile, and how Chromium is started on it."""

import asyncio
import json
import os
import shutil
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from yabby import extras
from yabby.config.loader import Config
from yabby.core.errors import YabbyError
from yabby.core.language import times
from yabby.core.notices import Notice
from yabby.features.browser.tab import WORKSPACE_SITE
from yabby.net import Addresses
from yabby.workspace.disk import replace_file

# The agent's browser and the one that the owner signs in with must agree on these, or they would not share cookies.
# Restoring the session keeps the cookies that have no date; `Profile.held` sees to it that no tab comes back.
SHARED_FLAGS = ("--password-store=basic", "--use-mock-keychain", "--no-first-run", "--restore-last-session")
LOCK_TIMEOUT_SECONDS = 15


class BrowserOptions:
    def __init__(self, config: Config) -> None:
        table, self.addresses = config.settings.browser, Addresses(config.settings.web.allow_private)
        self.program, self.visible, self.idle = table.program, table.visible, times.parse_duration(table.idle)
        self.uses_sandbox = table.sandbox and os.geteuid() != 0  # as root, Chromium does not start with its sandbox
        self.environment = config.command_environment
        """The variables that Chromium gets, which hold no secrets."""

    def is_local(self, site: str) -> bool:
        """Whether a site's pages are the agent's own: the workspace's files, or a server that it has started."""
        return site == WORKSPACE_SITE or self.addresses.is_agents_localhost(site)

    def find_program(self) -> str:
        return extras.browser_program(self.program, self.environment)

    @property
    def variables(self) -> dict[str, str]:
        """The environment with a locale. Without one, Chromium silently drops an upload whose name is not ASCII."""
        language = self.environment.get("LANGUAGE") or self.environment.get("LANG", "").partition(".")[0]
        return {**self.environment, **({"LC_ALL": "C.UTF-8", "LANGUAGE": language} if sys.platform == "linux" else {})}


class BrowserProfile:
    def __init__(self, folder: Path) -> None:
        self.folder, self.data = folder, folder / "chromium"
        self.scratch = folder / "scratch"
        """The folder for uploads and downloads. It is in the profile, so that what a crash leaves is found again."""
        self._cookies, self._cookies_kept = folder / "cookies.json", ""

    def snapshot_path(self, session: str) -> Path:
        return self.folder / "sights" / f"{session}.json"

    def _lock(self, name: str) -> FileLock:
        self.folder.mkdir(0o700, parents=True, exist_ok=True)
        return FileLock(self.folder / f"{name}.lock", blocking=False)

    @property
    def is_wanted_by_the_owner(self) -> bool:
        try:
            with self._lock("login"):
                return False
        except Timeout:
            return True

    @asynccontextmanager
    async def held(self) -> AsyncIterator[None]:
        """Lock the profile, so that only one Chromium of any process uses it."""
        async with self._locked("profile"):
            for each in (self.scratch, *self.data.glob("*/Sessions*")):
                shutil.rmtree(each, ignore_errors=True)
            try:
                yield
            finally:
                shutil.rmtree(self.scratch, ignore_errors=True)

    @asynccontextmanager
    async def held_for_the_owner(self) -> AsyncIterator[None]:
        """Lock the profile for a sign-in by hand. The agent's browser sees that it is wanted, and closes."""
        async with self._locked("login"), self.held():
            self.forget_cookies()  # old cookies must not replace those of the new sign-in
            yield

    @asynccontextmanager
    async def _locked(self, name: str) -> AsyncIterator[None]:
        lock = self._lock(name)
        for _ in range(LOCK_TIMEOUT_SECONDS * 10):
            with suppress(Timeout):
                lock.acquire()
                break
            await asyncio.sleep(0.1)
        else:
            raise YabbyError(Notice("Another yabby is using this agent's browser. Try again when it has finished."))
        try:
            yield
        finally:
            lock.release()

    def keep_cookies(self, cookies: object) -> None:
        """Save the cookies now. Chromium saves them only every half minute, so a crash would lose a fresh sign-in."""
        if (text := json.dumps(cookies)) != self._cookies_kept:
            replace_file(self._cookies, text.encode(), 0o600, durable=False)
            self._cookies_kept = text

    def cookies_from_before_a_crash(self) -> list[Any]:
        with suppress(OSError, ValueError):
            return list(json.loads(self._cookies.read_bytes()))
        return []

    def forget_cookies(self) -> None:
        """Delete the copy that `keep_cookies` saved."""
        self._cookies.unlink(missing_ok=True)
        self._cookies_kept = ""
