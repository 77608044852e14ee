"""Carries out one `browser` call in a session's tabs, once the gate has allowed it."""

import asyncio
import re
import shutil
import tempfile
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import parse_qsl, urlsplit

from yabby.core.errors import YabbyError
from yabby.core.language.risky_controls import RiskyAction
from yabby.core.links import canonical
from yabby.core.policy.rules import SUBMISSION, Rule
from yabby.core.secrets import Secrets
from yabby.core.text import one_line
from yabby.core.tool import Gate, Output, ToolError
from yabby.core.values import Action, Effect, Label
from yabby.features.browser import actions
from yabby.features.browser.actions import Step
from yabby.features.browser.double_click import double_click
from yabby.features.browser.downloads import DownloadSaver, NotTheFileError
from yabby.features.browser.inspection import page_capture, step_risk
from yabby.features.browser.inspection.page_snapshot import Element, HeldRequestSummary, PageSnapshot, changes
from yabby.features.browser.inspection.request_intent import PageRequest
from yabby.features.browser.inspection.secret_mask import SecretMask
from yabby.features.browser.inspection.step_risk import StepRisk, browse_action
from yabby.features.browser.network.held_requests import AllowedStep
from yabby.features.browser.page_report import PageReport, describe_held
from yabby.features.browser.secrets import entry, exposure
from yabby.features.browser.session import BrowserSession
from yabby.features.browser.tab import SECONDS_TO_LOAD, Tab
from yabby.features.files import pictures
from yabby.features.files.paths import explain_os_errors, save_file
from yabby.features.web.response_text import may_echo
from yabby.features.web.vault import Vault
from yabby.workspace import Workspace
from yabby.workspace.disk import open_file

if TYPE_CHECKING:
    from playwright.async_api import ElementHandle

SECONDS_PER_CALL = 300
NO_DIALOG = "No dialog of the browser is open. For one in the page, click its button."

_LATE_REQUEST_SECONDS = 0.25
_STILL_LOADING = "The page is still loading. Wait, and then take a snapshot."


@dataclass(frozen=True)
class Destination:
    url: str
    site: str
    is_made_up: bool = False


@dataclass
class BrowserDriver:
    _browser: BrowserSession
    _workspace: Workspace
    _action: Action
    _gate: Gate
    _rules: Sequence[Rule]
    _secrets: Secrets
    _vault: Vault
    _budget: int

    def __post_init__(self) -> None:
        self._notes: list[str] = []
        self._known_tabs = list(self._browser.tabs)
        self._known_downloads = [each for tab in self._browser.tabs for each in tab.downloads]
        self._is_opened_anew = self._was_tab_closed = False
        self._mask = SecretMask([*self._vault.bound_values(), *self._browser.engine.typed_secrets])

    @property
    def _tab(self) -> Tab:
        if not self._browser.current:
            raise ToolError("The tab has closed. Use action=tab to see the others, or open a page.", Label.OWNER)
        return self._browser.current

    @asynccontextmanager
    async def running_call(self) -> AsyncIterator[None]:
        """Start the browser for one call, and turn whatever fails during it into a `ToolError`."""
        browser = self._browser
        browser.is_in_use, browser.engine.guard.rules = True, self._rules
        try:
            async with asyncio.timeout(SECONDS_PER_CALL):
                self._was_tab_closed = await browser.start()
                for tab in browser.tabs:
                    tab.mask = self._mask
                if browser.current:
                    self._authorize(browser.current)
                yield
            await browser.engine.is_responsive()
        except ToolError:
            raise
        except YabbyError as error:
            raise ToolError(str(error), Label.OWNER) from None
        except Exception as error:  # Playwright's own, and a bare one if its process has gone
            raise ToolError(await self._explain(error)) from error
        finally:
            for tab in browser.tabs:
                tab.held.step.is_running = False
            browser.is_in_use = False
            browser.touch()

    @asynccontextmanager
    async def _until_closed(self, tab: Tab) -> AsyncIterator[None]:
        """End the block without an error if the page closes its own tab, as a pop-up does when it is done."""
        from playwright.async_api import Error

        try:
            yield
        except Error:
            if not (await self._browser.engine.is_responsive() and tab.is_closed):
                raise

    def _authorize(self, tab: Tab) -> None:
        tab.taint.gate = tab.held.gate = self._gate
        tab.held.rules, tab.mask = self._rules, self._mask
        tab.taint.allowed.update(self._action.sites)

    def _allowed_risks(self, risk: RiskyAction | None, site: str) -> set[RiskyAction]:
        """Return the risks that a step may take. An approved submit may do what its rule is about, unless forbidden."""
        if risk:
            return {risk}
        ruled = step_risk.risks_under_rules(site, self._rules) if SUBMISSION in self._action.subjects else set()
        return {each for each in ruled if not step_risk.is_forbidden(each, site, self._rules)}

    def _begin(self, what: str, site: str, assessment: StepRisk, approved: RiskyAction | None, url: str = "") -> None:
        allowed = self._allowed_risks(approved, site)
        may_submit = SUBMISSION in self._action.subjects
        self._tab.held.begin(AllowedStep(one_line(what, 200), assessment, allowed, approved, may_submit, url))
        self._tab.is_final |= bool(approved)

    async def _explain(self, error: Exception) -> str:
        browser, tab = self._browser, self._browser.current
        caution = " Check whether it took effect before you repeat it." if self._action.opaque else ""
        if not await browser.engine.is_responsive() or (tab and tab.has_crashed):
            return f"The browser crashed. The next call starts it again, with the last page.{caution}"
        first, *log = self._mask(str(error)).splitlines() or [type(error).__name__]
        if any("intercepts pointer" in each for each in log):
            return "Nothing was done: something covers it, such as a banner or a dialog. Close that first."
        if tab and "ERR_HTTP_RESPONSE_CODE_FAILURE" in first:
            return f"HTTP {tab.latest_status}, with an empty page."
        why = [each.strip("- ") for each in log if re.search(r"is not \w+|did not find", each)][-1:]
        cause = one_line(" ".join([re.sub(r"^[\w.]+: (?:Error: )?", "", first), *why]), 500).rstrip(".") + "."
        return " ".join([*(tab.take_notes() if tab else ()), f"It failed: {cause}{caution}"])

    async def open(
        self, to: Destination, is_new_tab: bool = False, size: str | None = None, is_resumed: bool = False
    ) -> None:
        """Open a page. A tab that holds the model's input is not reused, since its history would bring that back."""
        from playwright.async_api import Error
        from playwright.async_api import TimeoutError as TooSlow

        browser, old, is_local = self._browser, self._browser.current, self._browser.is_local(to.site)
        is_fit = old and browser.is_sealed(old) == is_local and not old.dialog
        if is_new_tab or not (old and is_fit and old.taint.sites <= ({to.site} if to.is_made_up else set())):
            if old and not is_new_tab and not (old.is_sending or old.downloads):
                await browser.close_tab(old)
            self._authorize(await browser.new_tab(is_local))
        tab, self._known_tabs = self._tab, list(browser.tabs)
        if to.is_made_up:
            parts = urlsplit(to.url)
            given = [parts.fragment, *(value for _, value in parse_qsl(parts.query))]
            tab.taint.add(to.site, *given, echoes=may_echo(to.url) or bool(parts.fragment))
            tab.taint.is_confined |= tab.taint.echoes and not self._gate.allows(browse_action(to.site))
        tab.is_final = False
        is_approved = self._action.effect is Effect.IRREVERSIBLE and not is_resumed
        risk = PageRequest("GET", to.url).risk if is_approved else None
        self._begin("", to.site, StepRisk(only_looks=True), risk)
        await self._resize(size)
        try:
            await tab.unless_a_dialog(tab.page.goto(to.url, wait_until="commit", timeout=SECONDS_TO_LOAD * 1000))
        except Error as error:
            if await browser.engine.is_responsive():
                await tab.wait_until_quiet()
            if not tab.downloads:
                is_stuck = isinstance(error, TooSlow)
                message = f"It did not load within {SECONDS_TO_LOAD} s." if is_stuck else await self._explain(error)
                if is_stuck or not canonical(tab.page.url):
                    await self._drop(tab)
                raise ToolError(re.sub(r" It failed: net::ERR_(?:ABORTED|SOCKS).*", "", message)) from None
        await tab.wait_until_quiet()

    async def _drop(self, tab: Tab) -> None:
        await self._browser.close_tab(tab)
        self._browser.remember(PageSnapshot())

    async def resume(self, is_for_acting: bool) -> Output | None:
        """Open the last page again if its tab has gone. Return the call's result if it cannot go on there."""
        if self._browser.current:
            return None
        if self._was_tab_closed and self._browser.tabs:
            self._notes.append("The page has closed its tab since the last call, so this call was not carried out.")
            return await self.report_page(0, whole=True)
        snapshot = self._browser.snapshot
        if not snapshot.site or snapshot.is_final:
            raise ToolError("No page is open. Use action=open with a url.", Label.OWNER)
        self._authorize(tab := await self._browser.new_tab(self._browser.is_local(snapshot.site)))
        for site in snapshot.holders:
            tab.taint.add(site, echoes=snapshot.echoes)
        await self.open(Destination(snapshot.url, snapshot.site, bool(snapshot.holders)), is_resumed=True)
        self._tab.taint.echoes |= snapshot.echoes
        self._is_opened_anew = True
        if not (snapshot.is_touched or snapshot.waiting or snapshot.dialog is not None):
            return None
        self._notes.append("The browser had closed, so the page was opened anew, without what was entered in it.")
        if is_for_acting:
            self._notes.append("This call was not carried out.")
        return await self.report_page(0, whole=True) if is_for_acting else None

    async def act(self, step: Step, ref: str, element: Element) -> None:
        tab, snapshot, do, text = self._tab, self._browser.snapshot, step.do, step.judged_text
        if not self._browser.engine.options.visible:  # a window on the desktop would take the owner's keyboard
            await tab.unless_a_dialog(tab.page.bring_to_front())  # behind another tab, it draws only now and then
        if not (handle := await tab.unless_a_dialog(actions.find(tab, ref, element, self._is_opened_anew))):
            self._notes.append("This call was not carried out.")
            return
        approved = step_risk.of_step(snapshot, element, do, text, step.submits).risk
        context = await tab.unless_a_dialog(actions.context_of(tab, handle, do))
        element = element.model_copy(update={"context": context or element.context})
        assessment = step_risk.of_step(snapshot, element, do, text, step.submits)
        if assessment.risk not in (None, approved) and not self._browser.is_local(element.site):
            self._browser.remember(snapshot.model_copy(update={"elements": {**snapshot.elements, ref: element}}))
            advice = "If that is meant, repeat this call, and the owner is asked."
            raise ToolError(f"Nothing was done: it turns out that this would {assessment.risk} something. {advice}")
        if self._action.signs_in and not (
            context and entry.is_part_of_signing_in(element, do, text, bool(step.secret))
        ):
            raise ToolError("Nothing was done: that is no longer a sign-in form. Take a snapshot.", Label.OWNER)
        await tab.unless_a_dialog(exposure.require_safe_step(tab, do, text, step.submits))
        if tab.dialog:
            self._notes.append("This call was not carried out.")
            return
        key = f" {text} in" if do in ("press", "select") else ""
        self._begin(f"{do}{key} {element}", element.site, assessment, approved, element.href)
        if tab.held.watches(element.site) and do != "hover" and (do != "type" or step.submits):
            await tab.hold_messages(await handle.owner_frame())
        if do in ("type", "press", "upload"):
            tab.taint.add(element.site, text if do == "type" else "")
        tab.is_touched = True
        copies = await asyncio.to_thread(self._copies, step.files) if step.files else []
        async with self._until_closed(tab):
            await tab.unless_a_dialog(self._perform(replace(step, files=copies), handle, element.site))
            if step.submits and do == "type" and not tab.dialog:
                await tab.unless_a_dialog(actions.act(tab, Step("press", "Enter"), handle, element.site))
        if step.files:
            self._notes.append(f"Gave the page {', '.join(each.name for each in step.files)}.")
        await tab.wait_until_quiet(_LATE_REQUEST_SECONDS if do == "type" else 0)

    async def _perform(self, step: Step, handle: "ElementHandle", site: str) -> None:
        tab, snapshot = self._tab, self._browser.snapshot
        if step.secret:
            self._browser.engine.typed_secrets.add((step.secret, value := self._vault.values[step.secret]))
            tab.taint.add(site, value)
            await entry.type_secret(handle, step.secret, self._vault)
        elif step.do == "double_click":
            await double_click(tab, handle, lambda context: step_risk.is_harmless_to_click(snapshot, context))
        else:
            if step.do == "type" and self._mask:
                await entry.remove_secret(handle)
            await actions.act(tab, step, handle, site)

    def _copies(self, files: Sequence[Path]) -> list[Path]:
        """Copy the files to upload. Chromium reads one only on sending, and by then a link could stand in its place."""
        copies = []
        for real in files:
            copies.append(copy := Path(tempfile.mkdtemp(dir=self._browser.chromium.scratch), real.name))
            with explain_os_errors(self._workspace, real, real.name), open_file(real) as file, copy.open("wb") as to:
                shutil.copyfileobj(file, to)
        return copies

    async def answer(self, accepts: bool, text: str) -> None:
        tab, snapshot = self._tab, self._browser.snapshot
        if not tab.dialog and snapshot.dialog is None and snapshot.waiting:
            await self._answer_requests(tab, snapshot.waiting, accepts)
            return
        if not tab.dialog or tab.snapshot(None).dialog != snapshot.dialog:
            raise ToolError(NO_DIALOG, Label.OWNER)
        if accepts and text:
            if len(tab.sites_of_frames()) > 1:  # Chromium does not say which frame has asked
                message = "Not run: the page has frames of other sites, and the prompt may be theirs."
                raise ToolError(message, Label.OWNER)
            tab.taint.add(self._browser.snapshot.site, text)
        assessment = step_risk.of_dialog(snapshot) if accepts else StepRisk()
        what = f"{'accept' if accepts else 'dismiss'} dialog “{snapshot.dialog}”"
        self._begin(what, snapshot.site, assessment, assessment.risk)
        async with self._until_closed(tab):
            await tab.answer(accepts, text)
        await tab.wait_until_quiet()

    async def _answer_requests(self, tab: Tab, waiting: HeldRequestSummary, accepts: bool) -> None:
        if not len(tab.held):
            self._notes.append("The request no longer waits, and was not sent.")
        elif accepts:
            tab.is_final |= bool(waiting.deed)
            tab.held.release(waiting.deed, self._allowed_risks(waiting.deed, waiting.site))
        else:
            tab.held.drop()
        await tab.wait_until_quiet(_LATE_REQUEST_SECONDS)

    async def scroll(self, direction: str) -> None:
        tab = self._tab
        sign = -1 if direction == "up" else 1
        goes_on = await tab.unless_a_dialog(tab.page.evaluate(page_capture.script("scrolling"), sign))
        if goes_on:
            self._notes.append("There is further to scroll.")
        await tab.wait_until_quiet(_LATE_REQUEST_SECONDS)

    async def back(self) -> None:
        self._tab.held.begin(AllowedStep())
        await self._tab.unless_a_dialog(self._tab.page.go_back(wait_until="commit"))
        await self._tab.wait_until_quiet()

    def allow(self, site: str) -> Output:
        if (taint := self._tab.taint).sites:
            taint.sites.add(site)
        return Output(f"This tab may now send to {site}. Repeat the step that was stopped.", Label.OWNER)

    async def switch(self, number: int | None) -> Output:
        browser = self._browser
        if number:
            browser.current = self._numbered(number)
            await browser.current.page.bring_to_front()
            return await self.report_page(0, whole=True)
        lines = [
            f"{index}{'*' if tab is browser.current else ''} {one_line(tab.address, 200)}"
            for index, tab in enumerate(browser.tabs, 1)
        ]
        return Output("\n".join(lines) or "No tab is open.")

    async def close(self, number: int | None) -> Output:
        browser = self._browser
        if tab := self._numbered(number) if number else browser.current:
            await browser.close_tab(tab)
        if browser.current or browser.tabs:
            return await self.switch(None if browser.current else len(browser.tabs))
        browser.remember(PageSnapshot())
        return Output("No tab is open.", Label.OWNER)

    def _numbered(self, number: int) -> Tab:
        if number > len(self._browser.tabs):
            raise ToolError(f"There is no tab {number}. action=tab lists them.", Label.OWNER)
        return self._browser.tabs[number - 1]

    async def _resize(self, size: str | None) -> None:
        if size:
            width, height = map(int, size.split("x"))
            await self._tab.page.set_viewport_size({"width": width, "height": height})

    async def _prepare_capture(self) -> Tab:
        """Ready the tab for a screenshot or a PDF: collect its notes, and keep its refs valid."""
        if self._tab.dialog or self._tab.held.is_blocking.is_set():
            await self.report_page(0, whole=False)
            raise ToolError("A dialog is open, or a request waits. Use accept or dismiss first.", Label.OWNER)
        self._browser.remember(self._tab.snapshot(await page_capture.read(self._tab.page, self._mask)))
        await exposure.require_no_secret_in_view(self._tab)
        self._notes += self._tab.take_notes()
        return self._tab

    async def screenshot(self, path: Path | None, size: str | None, is_whole: bool) -> Output:
        await self._resize(size)
        tab, is_png = await self._prepare_capture(), not path or path.suffix.lower() == ".png"
        data = await tab.page.screenshot(type="png" if is_png else "jpeg", full_page=is_whole, timeout=30_000)
        await exposure.require_no_secret_in_view(tab)  # it may have appeared meanwhile
        if path:
            return Output("\n".join([await save_file(self._workspace, path, data), *self._notes]))
        image, about = await asyncio.to_thread(pictures.image, data)
        return Output("\n".join([about, *self._notes]), images=(image,))

    async def pdf(self, path: Path) -> Output:
        data = await (await self._prepare_capture()).page.pdf(print_background=True, prefer_css_page_size=True)
        await exposure.require_no_secret_in_view(self._tab)
        return Output("\n".join([await save_file(self._workspace, path, data), *self._notes]))

    async def save_downloads(self, path: Path | None, is_expected: bool, is_begun: bool) -> None:
        """Save downloads. If this call `is_begun` with a ref or a url, an earlier download is not the wanted file.

        None is saved in a call that only looks, since such a call is not recorded for undo.
        """
        saver = DownloadSaver(self._workspace, self._browser.tabs, self._known_downloads if is_begun else [])
        try:
            if is_expected:
                await saver.expect(self._tab, path, may_take_the_page=not self._action.opaque)
            await saver.save(path, is_expected, waits=self._action.effect is not Effect.LOOK)
        except NotTheFileError as error:
            self._notes += [*saver.notes, str(error)]
            raise ToolError((await self.report_page(0, whole=False)).text) from None
        self._notes += saver.notes

    async def report_page(self, offset: int, whole: bool) -> Output:
        """Take a snapshot, and return the `whole` page or what has changed on it."""
        from playwright.async_api import TimeoutError as TooSlow

        browser = self._browser
        if browser.current:
            await browser.current.judge_messages()
        notes = [*self._notes, *(browser.current.take_notes() if browser.current else ())]
        if browser.current and browser.current.is_closed:
            await self._drop(browser.current)
            notes.append("The page closed its tab.")
        new = [x for x in browser.tabs if x not in self._known_tabs and canonical(x.page.url) and not x.is_gone]
        if turned_to := (new if browser.current else browser.tabs)[-1:]:
            browser.current, whole = turned_to[0], True
            await self._tab.wait_until_quiet()
        if not (tab := browser.current) or (notes and tab.page.url == "about:blank" and not len(tab.held)):
            return Output("\n".join(f"[{each}]" for each in notes) or "The browser has closed. Open the page again.")
        outline = None
        try:
            async with self._until_closed(tab):
                if not tab.is_loading:
                    outline = await tab.unless_a_dialog(page_capture.read(tab.page, self._mask))
        except (TooSlow, TimeoutError):
            await self._drop(tab)
            raise ToolError("The page does not respond, so its tab was closed.", Label.OWNER) from None
        if tab.is_closed:
            self._notes = notes
            return await self.report_page(offset, whole)
        browser.remember(snapshot := tab.snapshot(outline))
        if snapshot.waiting and not tab.dialog:
            notes.append(describe_held(snapshot.waiting))
        if not outline and snapshot.waiting and not tab.dialog:
            return Output("\n".join(f"[{each}]" for each in notes))
        if not outline:
            asked = f"A dialog asks: {snapshot.dialog}\nUse accept, with text for a prompt, or dismiss."
            return Output("\n".join([*(f"[{each}]" for each in notes), asked if tab.dialog else _STILL_LOADING]))
        differences = None if whole or not tab.lines else changes(tab.lines, outline.lines)
        tab.lines = outline.lines
        lines = outline.lines if differences is None else differences or ["Nothing on the page has changed."]
        text = "\n".join(lines) or "[The page has no text.]"
        report = PageReport(tab, browser.tabs, snapshot, outline.title, notes, self._secrets.mask(self._mask(text)))
        return report.part(offset, self._budget, self._vault)
