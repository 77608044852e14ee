"""Carries out one call in a session's window, once the gate has allowed it."""

import asyncio
import re
import shutil
import tempfile
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

from yabby.core.errors import YabbyError
from yabby.core.language.risky_controls import RiskyAction
from yabby.core.links import canonical
from yabby.core.policy.rules import SUBMISSION, Rule
from yabby.core.secrets import Secrets
from yabby.core.text import fix_surrogates, one_line
from yabby.core.tool import Gate, Output, ToolError
from yabby.core.values import Action, Effect, Label
from yabby.features.browser import actions
from yabby.features.browser.downloads import DownloadSaver, NotTheFileError
from yabby.features.browser.inspection import page_capture, step_risk
from yabby.features.browser.inspection.page_snapshot import Element, HeldRequestSummary, PageSnapshot, changes
from yabby.features.browser.inspection.request_intent import PageRequest
from yabby.features.browser.inspection.step_risk import StepRisk, browse_action
from yabby.features.browser.network.held_requests import AllowedStep
from yabby.features.browser.session import BrowserSession
from yabby.features.browser.tab import SECONDS_TO_LOAD, WORKSPACE_SITE, Tab
from yabby.features.files import documents
from yabby.features.files.paths import explain_os_errors, save_file
from yabby.features.web.pages import Page, may_echo
from yabby.workspace import Workspace
from yabby.workspace.disk import open_file

SNAPSHOT_BYTES = 12_000
SECONDS_PER_CALL = 300
NO_DIALOG = "No dialog of the browser is open. For one in the page, click its button."

_FOR_A_LATE_REQUEST = 0.25
_STILL_LOADING = "The page is still loading. Wait, and then take a snapshot."


@dataclass(frozen=True)
class Destination:
    url: str
    site: str
    is_made_up: bool = False


class BrowserDriver:
    def __init__(
        self,
        window: BrowserSession,
        workspace: Workspace,
        action: Action,
        gate: Gate,
        rules: Sequence[Rule],
        secrets: Secrets,
        budget: int,
    ) -> None:
        self._window, self._workspace, self._action, self._gate = window, workspace, action, gate
        self._rules, self._secrets, self._budget = rules, secrets, min(budget, SNAPSHOT_BYTES)
        self._said: list[str] = []
        self._known_tabs = list(window.tabs)
        self._known_downloads = [each for tab in window.tabs for each in tab.downloads]
        self._is_opened_anew = False

    @property
    def _tab(self) -> Tab:
        if not self._window.current:
            raise ToolError("The tab has closed. Use action=tab to see the others, or open a page.", Label.OWNER)
        return self._window.current

    @asynccontextmanager
    async def at_work(self) -> AsyncIterator[None]:
        window = self._window
        window.is_in_use, window.engine.guard.rules = True, self._rules
        try:
            async with asyncio.timeout(SECONDS_PER_CALL):
                await window.start()
                if window.current:
                    self._clear(window.current)
                yield
            await window.engine.answers()
        except ToolError:
            raise
        except YabbyError as error:
            raise ToolError(str(error), Label.OWNER) from None
        except Exception as error:  # Playwright's own, and a bare one if its process has gone
            raise ToolError(await self._explain(error)) from error
        finally:
            for tab in window.tabs:
                tab.holding.step.is_running = False
            window.is_in_use = False
            window.touch()

    def _clear(self, tab: Tab) -> None:
        tab.cargo.gate = tab.holding.gate = self._gate
        tab.holding.rules = self._rules
        tab.cargo.allowed.update(self._action.sites)

    def _allowed_deeds(self, deed: RiskyAction | None, site: str) -> set[RiskyAction]:
        """A submit that a rule has asked about may do what that rule is about, unless another forbids it."""
        if deed:
            return {deed}
        ruled = step_risk.risks_under_rules(site, self._rules) if SUBMISSION in self._action.subjects else set()
        return {each for each in ruled if not step_risk.is_forbidden(each, site, self._rules)}

    def _begin(self, what: str, site: str, stake: StepRisk, approved: RiskyAction | None, url: str = "") -> None:
        allowed = self._allowed_deeds(approved, site)
        may_submit = SUBMISSION in self._action.subjects
        self._tab.holding.begin(AllowedStep(one_line(what, 200), stake, allowed, approved, may_submit, url))
        self._tab.is_final |= bool(approved)

    async def _explain(self, error: Exception) -> str:
        window, tab = self._window, self._window.current
        doubt = " Check whether it took effect before you repeat it." * self._action.opaque
        if not await window.engine.answers() or (tab and tab.has_crashed):
            return f"The browser crashed. The next call starts it again, with the last page.{doubt}"
        first, *log = str(error).splitlines() or [type(error).__name__]
        if any("intercepts pointer" in each for each in log):
            return "Nothing was done: something covers it, such as a banner or a dialog. Close that first."
        if tab and "ERR_HTTP_RESPONSE_CODE_FAILURE" in first:
            return f"HTTP {tab.latest_status}, with an empty page."
        why = [each.strip("- ") for each in log if re.search(r"is not \w+|did not find", each)][-1:]
        cause = one_line(" ".join([re.sub(r"^[\w.]+: (?:Error: )?", "", first), *why]), 500).rstrip(".") + "."
        return " ".join([*(tab.take_notes() if tab else ()), f"It failed: {cause}{doubt}"])

    async def open(
        self, to: Destination, is_new_tab: bool = False, size: str | None = None, is_resumed: bool = False
    ) -> None:
        """A tab that holds something of the model's is not used again, since its history would bring that back."""
        from playwright.async_api import Error
        from playwright.async_api import TimeoutError as TooSlow

        window, old, is_local = self._window, self._window.current, to.site == WORKSPACE_SITE
        is_fit = old and window.is_sealed(old) == is_local and not old.dialog
        if is_new_tab or not (old and is_fit and old.cargo.sites <= ({to.site} if to.is_made_up else set())):
            if old and not is_new_tab and not (old.is_sending or old.downloads):
                await window.close_tab(old)
            self._clear(await window.new_tab(is_local))
        tab, self._known_tabs = self._tab, list(window.tabs)
        if to.is_made_up:
            parts = urlsplit(to.url)
            given = [parts.fragment, *(value for _, value in parse_qsl(parts.query))]
            tab.cargo.load(to.site, *given, echoes=may_echo(to.url) or bool(parts.fragment))
            tab.cargo.is_sealed_in |= tab.cargo.echoes and not self._gate.allows(browse_action(to.site))
        tab.is_final = False
        deed = (
            PageRequest("GET", to.url).risk if self._action.effect is Effect.IRREVERSIBLE and not is_resumed else None
        )
        self._begin("", to.site, StepRisk(only_looks=True), deed)
        await self._resize(size)
        try:
            await tab.unless_a_dialog(tab.page.goto(to.url, wait_until="commit", timeout=SECONDS_TO_LOAD * 1000))
        except Error as error:
            if await window.engine.answers():
                await tab.settle()
            if not tab.downloads:
                is_stuck = isinstance(error, TooSlow)
                message = f"It did not load within {SECONDS_TO_LOAD} s." if is_stuck else await self._explain(error)
                if is_stuck or not canonical(tab.page.url):
                    await self._drop(tab)
                raise ToolError(re.sub(r" It failed: net::ERR_(?:ABORTED|SOCKS).*", "", message)) from None
        await tab.settle()

    async def _drop(self, tab: Tab) -> None:
        await self._window.close_tab(tab)
        self._window.remember(PageSnapshot())

    async def resume(self, is_for_acting: bool) -> Output | None:
        """Open the last page again if its tab has gone. Returns what to say if the call cannot go on there."""
        if self._window.current:
            return None
        sight = self._window.sight
        if not sight.site or sight.is_final:
            raise ToolError("No page is open. Use action=open with a url.", Label.OWNER)
        self._clear(tab := await self._window.new_tab(sight.site == WORKSPACE_SITE))
        for site in sight.holders:
            tab.cargo.load(site, echoes=sight.echoes)
        await self.open(Destination(sight.url, sight.site, bool(sight.holders)), is_resumed=True)
        self._tab.cargo.echoes |= sight.echoes
        self._is_opened_anew = True
        if not (sight.is_touched or sight.waiting or sight.dialog is not None):
            return None
        self._said.append("The browser had closed, so the page was opened anew, without what was entered in it.")
        self._said += ["This call was not carried out."] * is_for_acting
        return await self.look(0, whole=True) if is_for_acting else None

    async def act(self, deed: str, ref: str, element: Element, text: str, submits: bool, files: Sequence[Path]) -> None:
        tab, sight = self._tab, self._window.sight
        if not self._window.engine.options.visible:  # a window on the desktop would take the owner's keyboard
            await tab.unless_a_dialog(tab.page.bring_to_front())  # behind another tab, it draws only now and then
        if not (handle := await tab.unless_a_dialog(actions.find(tab, ref, element, self._is_opened_anew))):
            self._said.append("This call was not carried out.")
            return
        approved = step_risk.of_step(sight, element, deed, text, submits).risk
        context = await tab.unless_a_dialog(actions.context_of(handle, deed))
        element = element.model_copy(update={"context": context or element.context})
        stake = step_risk.of_step(sight, element, deed, text, submits)
        if stake.risk not in (None, approved) and element.site != WORKSPACE_SITE:
            self._window.remember(sight.model_copy(update={"elements": {**sight.elements, ref: element}}))
            advice = "If that is meant, repeat this call, and the owner is asked."
            raise ToolError(f"Nothing was done: it turns out that this would {stake.risk} something. {advice}")
        key = f" {text} in" * (deed in ("press", "select"))
        self._begin(f"{deed}{key} {element}", element.site, stake, approved, element.href)
        if tab.holding.watches(element.site) and deed != "hover" and (deed != "type" or submits):
            await tab.hold_messages(await handle.owner_frame())
        if deed in ("type", "press", "upload"):
            tab.cargo.load(element.site, text * (deed == "type"))
        tab.is_touched = True
        copies = await asyncio.to_thread(self._copies, files) if files else []
        await tab.unless_a_dialog(actions.act(tab, deed, handle, element.site, text, copies))
        if submits and deed == "type" and not tab.dialog:
            await tab.unless_a_dialog(actions.act(tab, "press", handle, element.site, "Enter", ()))
        self._said += [f"Gave the page {', '.join(each.name for each in files)}."] * bool(files)
        await tab.settle(_FOR_A_LATE_REQUEST * (deed == "type"))

    def _copies(self, files: Sequence[Path]) -> list[Path]:
        """Chromium reads a file only when the page sends it, and by then a link could stand in its place."""
        copies = []
        for real in files:
            copies.append(Path(tempfile.mkdtemp(dir=self._window.chromium.scratch), real.name))
            with (
                explain_os_errors(self._workspace, real, real.name),
                open_file(real) as file,
                copies[-1].open("wb") as copy,
            ):
                shutil.copyfileobj(file, copy)
        return copies

    async def answer(self, accepts: bool, text: str) -> None:
        tab, sight = self._tab, self._window.sight
        if not tab.dialog and sight.dialog is None and sight.waiting:
            await self._answer_requests(tab, sight.waiting, accepts)
            return
        if not tab.dialog or tab.sight(None).dialog != sight.dialog:
            raise ToolError(NO_DIALOG, Label.OWNER)
        if accepts and text:
            if len(tab.sites_of_frames()) > 1:  # Chromium does not say which frame has asked
                raise ToolError(
                    "Not run: the page has frames of other sites, and the prompt may be theirs.", Label.OWNER
                )
            tab.cargo.load(self._window.sight.site, text)
        stake = step_risk.of_dialog(sight) if accepts else StepRisk()
        self._begin(f"{'accept' if accepts else 'dismiss'} dialog “{sight.dialog}”", sight.site, stake, stake.risk)
        await tab.answer(accepts, text)
        await tab.settle()

    async def _answer_requests(self, tab: Tab, waiting: HeldRequestSummary, accepts: bool) -> None:
        if not len(tab.holding):
            self._said.append("The request no longer waits, and was not sent.")
        elif accepts:
            tab.is_final |= bool(waiting.deed)
            tab.holding.release(waiting.deed, self._allowed_deeds(waiting.deed, waiting.site))
        else:
            tab.holding.drop()
        await tab.settle(_FOR_A_LATE_REQUEST)

    async def scroll(self, direction: str) -> None:
        tab = self._tab
        goes_on = await tab.unless_a_dialog(
            tab.page.evaluate(page_capture.script("scrolling"), -1 if direction == "up" else 1)
        )
        self._said += ["There is further to scroll."] * bool(goes_on)
        await tab.settle(_FOR_A_LATE_REQUEST)

    async def back(self) -> None:
        self._tab.holding.begin(AllowedStep())
        await self._tab.unless_a_dialog(self._tab.page.go_back(wait_until="commit"))
        await self._tab.settle()

    def allow(self, site: str) -> Output:
        if (cargo := self._tab.cargo).sites:
            cargo.sites.add(site)
        return Output(f"This tab may now send to {site}. Repeat the step that was stopped.", Label.OWNER)

    async def switch(self, number: int | None) -> Output:
        window = self._window
        if number:
            window.current = self._numbered(number)
            await window.current.page.bring_to_front()
            return await self.look(0, whole=True)
        lines = [
            f"{at}{'*' * (x is window.current)} {one_line(x.page.url, 200)}" for at, x in enumerate(window.tabs, 1)
        ]
        return Output("\n".join(lines) or "No tab is open.")

    async def close(self, number: int | None) -> Output:
        window = self._window
        if tab := self._numbered(number) if number else window.current:
            await window.close_tab(tab)
        if window.current or window.tabs:
            return await self.switch(None if window.current else len(window.tabs))
        window.remember(PageSnapshot())
        return Output("No tab is open.", Label.OWNER)

    def _numbered(self, number: int) -> Tab:
        if number > len(self._window.tabs):
            raise ToolError(f"There is no tab {number}. action=tab lists them.", Label.OWNER)
        return self._window.tabs[number - 1]

    async def _resize(self, size: str | None) -> None:
        if size:
            width, height = map(int, size.split("x"))
            await self._tab.page.set_viewport_size({"width": width, "height": height})

    async def _for_a_picture(self) -> Tab:
        """Its notes are told, and its refs stay good."""
        if self._tab.dialog or self._tab.holding.is_blocking.is_set():
            await self.look(0, whole=False)
            raise ToolError("A dialog is open, or a request waits. Use accept or dismiss first.", Label.OWNER)
        self._window.remember(self._tab.sight(await page_capture.read(self._tab.page)))
        self._said += self._tab.take_notes()
        return self._tab

    async def screenshot(self, path: Path | None, size: str | None, is_whole: bool) -> Output:
        await self._resize(size)
        tab, is_png = await self._for_a_picture(), not path or path.suffix.lower() == ".png"
        data = await tab.page.screenshot(type="png" if is_png else "jpeg", full_page=is_whole, timeout=30_000)
        if path:
            return Output("\n".join([await save_file(self._workspace, path, data), *self._said]))
        image, about = await asyncio.to_thread(documents.image, data)
        return Output("\n".join([about, *self._said]), images=(image,))

    async def pdf(self, path: Path) -> Output:
        data = await (await self._for_a_picture()).page.pdf(print_background=True, prefer_css_page_size=True)
        return Output("\n".join([await save_file(self._workspace, path, data), *self._said]))

    async def save_downloads(self, path: Path | None, is_expected: bool, is_begun: bool) -> None:
        """If this call `is_begun` with a ref or a url, one that was waiting from before is not the file that it wants.
        None is saved in a call that only looks, since that is not recorded for undo."""
        saver = DownloadSaver(self._workspace, self._window.tabs, self._known_downloads if is_begun else [])
        try:
            if is_expected:
                await saver.expect(self._tab, path, may_take_the_page=not self._action.opaque)
            await saver.save(path, is_expected, waits=self._action.effect is not Effect.LOOK)
        except NotTheFileError as error:
            self._said += [*saver.said, str(error)]
            raise ToolError((await self.look(0, whole=False)).text) from None
        self._said += saver.said

    async def look(self, offset: int, whole: bool) -> Output:
        from playwright.async_api import TimeoutError as TooSlow

        window = self._window
        if window.current:
            await window.current.judge_messages()
        said = [*self._said, *(window.current.take_notes() if window.current else ())]
        if window.current and window.current.is_gone and not window.current.has_crashed:
            await self._drop(window.current)
            said.append("The page closed its tab.")
        new = [x for x in window.tabs if x not in self._known_tabs and canonical(x.page.url) and not x.is_gone]
        if turned_to := (new if window.current else window.tabs)[-1:]:
            window.current, whole = turned_to[0], True
            await self._tab.settle()
        if not (tab := window.current) or (said and tab.page.url == "about:blank" and not len(tab.holding)):
            return Output("\n".join(f"[{each}]" for each in said) or "The browser has closed. Open the page again.")
        try:
            reading = None if tab.is_loading else await tab.unless_a_dialog(page_capture.read(tab.page))
        except (TooSlow, TimeoutError):
            await self._drop(tab)
            raise ToolError("The page does not respond, so its tab was closed.", Label.OWNER) from None
        window.remember(sight := tab.sight(reading))
        if sight.waiting and not tab.dialog:
            said.append(_about(sight.waiting))
        if not reading and sight.waiting and not tab.dialog:
            return Output("\n".join(f"[{each}]" for each in said))
        if not reading:
            asked = f"A dialog asks: {sight.dialog}\nUse accept, with text for a prompt, or dismiss."
            return Output("\n".join([*(f"[{each}]" for each in said), asked if tab.dialog else _STILL_LOADING]))
        differences = None if whole or not tab.lines else changes(tab.lines, reading.lines)
        tab.lines = reading.lines
        lines = reading.lines if differences is None else differences or ["Nothing on the page has changed."]
        return self._shown(tab, sight, reading.title, said, "\n".join(lines) or "[The page has no text.]", offset)

    def _shown(self, tab: Tab, sight: PageSnapshot, title: str, said: list[str], text: str, offset: int) -> Output:
        tabs = self._window.tabs
        facts = [one_line(sight.url, 300), title, f"HTTP {tab.status}" * (tab.status >= 400)]
        facts.append(f"tab {tabs.index(tab) + 1} of {len(tabs)}" * (len(tabs) > 1))
        finds_links = not sight.echoes
        part = Page(self._secrets.mask(text)).part(offset, self._budget, finds_links)
        hrefs = [sight.elements[x].href for x in re.findall(r"\[(\w+) ", part.text) if x in sight.elements]
        links = {*part.links, *filter(None, map(canonical, hrefs if finds_links else ()))}
        head = "\n".join([*(f"[{each}]" for each in said), " · ".join(filter(None, facts))])
        return replace(part, text=fix_surrogates(f"{head}\n{part.text}"), links=tuple(sorted(links)))


def _about(waiting: HeldRequestSummary) -> str:
    why = f"it may {waiting.deed} something" if waiting.deed else "a rule covers what it may do"
    return (
        f"Not sent yet, since {why}: {waiting.what}. Whatever the page shows, that has not happened. "
        "action=accept asks the owner and sends it. dismiss or any other step drops it."
    )
