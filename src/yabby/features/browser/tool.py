"""The `browser` tool: its arguments, and the action that each call presents to the gate."""

import os
import re
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import replace
from typing import Annotated, ClassVar, Literal
from urllib.parse import unquote, urlsplit

from pydantic import AfterValidator, BeforeValidator, Field

from yabby import extras
from yabby.config.source import ConfigSource
from yabby.core.language.risky_controls import SEND_BUTTON
from yabby.core.links import canonical, site_of
from yabby.core.notices import Notice
from yabby.core.policy.rules import Rule
from yabby.core.secrets import Secrets
from yabby.core.text import one_line
from yabby.core.tool import ONE_OR_MANY, Conversation, Gate, Output, OutputBudget, Tool, ToolError, with_synonyms
from yabby.core.values import Action, Effect, Label, Text
from yabby.features.browser.actions import FILE_FIELD, PAGE, WORDS, Step
from yabby.features.browser.attachments import files_as_attachments
from yabby.features.browser.driver import NO_DIALOG, BrowserDriver, Destination
from yabby.features.browser.inspection import step_risk
from yabby.features.browser.inspection.page_snapshot import Element, PageSnapshot
from yabby.features.browser.inspection.request_intent import PageRequest
from yabby.features.browser.inspection.step_risk import CLICKS, StepRisk, browse_action
from yabby.features.browser.profile import BrowserOptions
from yabby.features.browser.secrets import entry
from yabby.features.browser.secrets.user_names import is_owners_word
from yabby.features.browser.session import BrowserSession, local_url
from yabby.features.browser.tab import WORKSPACE_SITE
from yabby.features.files.paths import Paths, PathText, file_stamps, input_path, no_null, output_path
from yabby.features.web.response_text import is_made_up, web_address
from yabby.features.web.tools import fetch_action
from yabby.features.web.vault import Vault
from yabby.store.journal import Journal
from yabby.workspace import Workspace

_ALIASES = {"navigate": "open", "goto": "open", "fill": "type", "tabs": "tab", "switch": "tab", "key": "press"}
_ALIASES |= {"dblclick": "double_click", "doubleclick": "double_click", "rightclick": "right_click"}
_ELEMENT_VERBS = {
    "click": "click",
    "double_click": "double-click",
    "right_click": "right-click",
    "download": "click",
    "type": "type into",
    "select": "choose in",
    "press": "press a key in",
    "hover": "point at",
    "upload": "upload to",
}
_PAGE_VERBS = {
    "scroll": "scroll",
    "back": "go back from",
    "close": "close",
    "download": "download from",
    "pdf": "print",
}
_PAGE_KEYS = re.compile(r"Escape|Home|End|Arrow\w+|Page\w+")
_PAGE_FILE = re.compile(r"[^:?]*\.(?:html?|svg)", re.I)

OnAPage = Literal["open", "snapshot", "scroll", "back", "screenshot", "pdf"]
OnAnElement = Literal["click", "double_click", "right_click", "type", "select", "press", "hover", "upload", "download"]


def _size(text: str) -> str:
    found = re.fullmatch(r"(\d{2,4}) ?[x×*] ?(\d{2,4})", text.strip().lower())
    if not found or max(int(found[1]), int(found[2])) > 4096:
        raise ValueError("must be like 1920x1080, and at most 4096 each way")
    return f"{found[1]}x{found[2]}"


class Browser(Tool):
    """Use a web browser that stays signed in: for sites that need scripts, forms or an account, and to make a
    screenshot or PDF of a page or of an HTML file. open loads or reloads a page and returns a snapshot, in which
    [e5 button “Save”] has the ref e5. The clicks, type, select, press, hover, upload and download take a ref, and
    return what has changed. For what has no ref, the clicks and hover take its exact words as text. scroll loads more.
    accept and dismiss answer a dialog. tab lists or switches tabs. allow lets the page send to the site in url."""

    name: ClassVar[str] = "browser"
    overridable: ClassVar[bool] = True

    do: Annotated[
        Literal[OnAPage, OnAnElement, "accept", "dismiss", "tab", "close", "allow"],
        with_synonyms(_ALIASES),
    ] = Field(default="open", alias="action")
    url: Annotated[Text, AfterValidator(no_null)] | None = Field(
        default=None, description="Or a workspace file's path. For open, screenshot, pdf and download"
    )
    ref: Annotated[str, BeforeValidator(lambda ref: str(ref).strip("[]@ ").removeprefix("ref="))] | None = None
    text: Annotated[Text, Field(max_length=100_000)] | None = Field(
        default=None, description="To type, to select, or a key such as Enter"
    )
    secret: Annotated[str, AfterValidator(str.upper)] | None = Field(
        default=None, description="In place of text: the name of a stored secret to type into a password field"
    )
    options: Annotated[list[Text], ONE_OR_MANY, Field(max_length=1_000)] | None = Field(
        default=None, description="In place of text: all that are to be selected in a list that takes several"
    )
    submit: bool = Field(default=False, description="Press Enter after typing")
    files: Paths = Field(default=[], max_length=20, description="To upload")
    path: PathText | None = Field(default=None, description="Where to save; without it you see the screenshot")
    size: Annotated[str, AfterValidator(_size)] | None = Field(default=None, description="Default 1280x720")
    full_page: bool = False
    tab: int | None = Field(default=None, ge=1, description="Its number")
    new_tab: bool = False
    offset: int | None = Field(default=None, ge=0, description="To read on in a long snapshot")

    @classmethod
    def check_setup(cls, config: ConfigSource) -> None:
        extras.require("browser")
        BrowserOptions(config.current).find_program()

    def action(
        self,
        browser: BrowserSession,
        workspace: Workspace,
        gate: Gate,
        conversation: Conversation,
        vault: Vault,
        journal: Journal,
    ) -> Action:
        self._check(workspace)
        snapshot = browser.snapshot
        if url := self._address(browser, workspace, gate):
            return _open_action(url, browser, gate)
        if self.do == "allow":
            return browse_action(site_of(_web_address(self.url or "")))
        if not snapshot.url and self.do not in ("tab", "close"):
            raise ToolError("No page is open. Use action=open with a url.", Label.OWNER)
        if self.do == "accept":
            return self._accept_action(browser, conversation.rules)
        if self._acts_on_an_element:
            element, verb = self._element(snapshot), _ELEMENT_VERBS[self.do]
            assessment = self._step_risk(snapshot, element)
            action = self._element_action(browser, element, verb, assessment, conversation.rules)
            action = self._with_secrets(action, snapshot, element, vault, journal)
            return action.model_copy(update={"carries": file_stamps(workspace, self._uploads)})
        writes = bool(self.path) or self.do in ("download", "dismiss")
        effect = Effect.UNDOABLE if writes else Effect.LOOK
        return Action(effect=effect, verb=_PAGE_VERBS.get(self.do, "look at"), target=Notice("the browser's page"))

    def _with_secrets(
        self, action: Action, snapshot: PageSnapshot, element: Element, vault: Vault, journal: Journal
    ) -> Action:
        """Add to the action the secret that it types, and whether it signs in where the owner has stored one."""
        address = entry.address_of(element, snapshot)
        if self.secret:
            vault.require(self.secret, address)
            if element.context and not element.context.is_password:
                raise ToolError(entry.NOT_A_PASSWORD_FIELD, Label.OWNER)
            target = Notice("{field}, with the secret {name}", field=action.target, name=self.secret)
            action = action.model_copy(update={"target": target})
        signs_in = entry.is_part_of_signing_in(element, self.do, self.text or "", bool(self.secret))
        if signs_in and self.do == "type" and not self.secret:
            signs_in = is_owners_word(self.text or "", journal.events)
        return action.model_copy(update={"signs_in": signs_in and bool(vault.names_for(address))})

    @property
    def _step(self) -> Step:
        options = [self.text or ""] if self.options is None else self.options
        return Step(
            self.do, self.text or "", self.submit, options if self.do == "select" else (), (), self.secret or ""
        )

    @property
    def _acts_on_an_element(self) -> bool:
        return self.do in _ELEMENT_VERBS and (self.do != "download" or bool(self.ref))

    @property
    def _key(self) -> str:
        """The element's key in the snapshot. One with no ref is there only once it is known to delete or pay."""
        return self.ref or f"{self.do} {self.text}"

    @property
    def _uploads(self) -> list[str]:
        return (self.files or list(filter(None, [self.path]))) if self.do == "upload" else []

    def _check(self, workspace: Workspace) -> None:
        needs = {"open": "url", "allow": "url", "type": "text", "select": "text", "press": "text", "pdf": "path"}
        for name, do in (("secret", "type"), ("options", "select")):
            if getattr(self, name) not in (None, ""):
                if self.do != do or self.text:
                    raise ToolError(f"Not run: {name} is for {do}, in place of text.", Label.OWNER)
                del needs[do]
        if (needed := needs.get(self.do)) and getattr(self, needed) is None:
            raise ToolError(f"Not run: {self.do} needs {needed}.", Label.OWNER)
        if self.do == "press" and not self.ref and not _PAGE_KEYS.fullmatch(self.text or ""):
            message = "Not run: without a ref the key can be Escape, Home, End, an arrow or PageDown."
            raise ToolError(message, Label.OWNER)
        if self.do == "upload" and not [input_path(workspace, each) for each in self._uploads]:
            raise ToolError("Not run: upload needs files.", Label.OWNER)
        if self.path and self.do != "upload":
            endings = {"pdf": (".pdf",), "screenshot": (".png", ".jpg", ".jpeg")}.get(self.do, ())
            output_path(workspace, self.path, endings)

    def _element(self, snapshot: PageSnapshot) -> Element:
        if snapshot.dialog is not None:
            raise ToolError("Not run: a dialog is open. Use accept or dismiss first.", Label.OWNER)
        if not self.ref and (judged := snapshot.elements.get(self._key)):
            return judged
        if not self.ref and self.do in ("upload", "press"):
            return Element(role=FILE_FIELD if self.do == "upload" else PAGE, name="", site=snapshot.site)
        if not self.ref and self.do in (*CLICKS, "hover") and self.text:
            return Element(role=WORDS, name=" ".join(self.text.split()), site=snapshot.site)
        if not (element := snapshot.elements.get(self.ref or "")):
            raise ToolError(f"Not run: {self.do} needs a ref from the latest snapshot, such as e5.", Label.OWNER)
        return element

    def _address(self, browser: BrowserSession, workspace: Workspace, gate: Gate) -> str | None:
        """Return the URL to open, if all that the call does to a site is ask for a page.

        Without a grant a link is followed, not clicked, since a script can make a click do anything.
        """
        snapshot = browser.snapshot
        if self.url and self.do in ("open", "snapshot", "screenshot", "pdf", "download"):
            fragment = self.url.strip().partition("#")[2]
            return _local(self.url, workspace) or _web_address(self.url) + (f"#{fragment}" if fragment else "")
        if self.do in ("click", "download") and self.ref and (link := self._element(snapshot)).href:
            site = site_of(_web_address(link.href))
            is_free = browser.is_local(site) or gate.allows(browse_action(site))
            is_clicked = site == link.site and (is_free or self._step_risk(snapshot, link).risk)
            return None if is_clicked else link.href
        return None

    def _step_risk(self, snapshot: PageSnapshot, element: Element) -> StepRisk:
        return step_risk.of_step(snapshot, element, self.do, self._step.judged_text, self.submit)

    def _accept_action(self, browser: BrowserSession, rules: Sequence[Rule]) -> Action:
        snapshot = browser.snapshot
        if snapshot.dialog is None and (waiting := snapshot.waiting):
            if waiting.deed:
                return step_risk.irreversible_action(waiting.deed, waiting.site, waiting.what)
            return browse_action(waiting.site, "send something with", waiting.what, submits=True)
        if snapshot.dialog is None:
            raise ToolError(NO_DIALOG, Label.OWNER)
        dialog = Element(role="dialog", name=snapshot.dialog, site=snapshot.site)
        return self._element_action(browser, dialog, "accept", step_risk.of_dialog(snapshot), rules)

    def _element_action(
        self, browser: BrowserSession, element: Element, verb: str, assessment: StepRisk, rules: Sequence[Rule]
    ) -> Action:
        snapshot = browser.snapshot
        if not element.site:
            raise ToolError("Not run: that part of the page belongs to no site.", Label.OWNER)
        where = (
            one_line(snapshot.url, 200)
            if element.site == snapshot.site
            else Notice("a frame from {site}", site=element.site)
        )
        target = Notice("{element} on {page}", element=one_line(str(element), 520), page=where)
        if browser.is_local(element.site):
            return Action(effect=Effect.UNDOABLE, verb=verb, target=target)
        risk, is_approved = assessment.risk, step_risk.is_approved(snapshot, assessment)
        if risk and (not is_approved or step_risk.is_forbidden(risk, element.site, rules)):
            about = Notice.joined(": ", [target, f"“{assessment.about}”"]) if assessment.about else target
            return step_risk.irreversible_action(risk, element.site, about)
        is_sent = self.do in CLICKS and SEND_BUTTON.match(element.name)
        return browse_action(element.site, "send something with" if is_sent else verb, target, assessment.submits)

    async def run(
        self,
        browser: BrowserSession,
        workspace: Workspace,
        action: Action,
        gate: Gate,
        conversation: Conversation,
        secrets: Secrets,
        vault: Vault,
        budget: OutputBudget,
    ) -> Output:
        snapshot = browser.snapshot
        url = self._address(browser, workspace, gate)
        path = output_path(workspace, self.path) if self.path and self.do != "upload" else None
        driver = BrowserDriver(browser, workspace, action, gate, conversation.rules, secrets, vault, budget)
        link = snapshot.elements[self.ref].href if self.ref in snapshot.elements and self.ref else ""
        async with (
            driver.running_call(),
            files_as_attachments(browser, link) if self.do == "download" else nullcontext(),
        ):
            if self.do in ("tab", "close"):
                return await (driver.switch(self.tab) if self.do == "tab" else driver.close(self.tab))
            element = self._element(snapshot) if self._acts_on_an_element and not url else None
            if url:
                await driver.open(self._destination(url, browser, conversation, gate), self.new_tab, self.size)
            elif result := await driver.resume(is_for_acting=bool(element) or self.do == "accept"):
                return result
            if element:
                files = [input_path(workspace, each) for each in self._uploads]
                await driver.act(replace(self._step, files=files), self._key, element)
            match self.do:
                case "screenshot":
                    return await driver.screenshot(path, self.size, self.full_page)
                case "pdf" if path:
                    return await driver.pdf(path)
                case "accept" | "dismiss":
                    await driver.answer(self.do == "accept", self.text or "")
                case "scroll" | "back":
                    await (driver.scroll(self.text or "") if self.do == "scroll" else driver.back())
                case "allow":
                    return driver.allow(action.target)
            await driver.save_downloads(path, is_expected=self.do == "download", is_begun=bool(url or element))
            return await driver.report_page(self.offset or 0, whole=bool(url) or self.do == "snapshot")

    def _destination(self, url: str, browser: BrowserSession, conversation: Conversation, gate: Gate) -> Destination:
        """Decide what to open. A page's script can read the URL's fragment.

        So the fragment stays only if it is the owner's or a page's own, or if the site may be sent anything.
        """
        bare, snapshot = _web_address(url), browser.snapshot
        if browser.is_local(site := site_of(bare)):
            return Destination(url, site)
        is_on_the_page = not snapshot.echoes and any(x.href == url for x in snapshot.elements.values())
        is_given = url in conversation.message or is_on_the_page
        is_free = conversation.label is Label.OWNER or (conversation.approved and bool(self.url)) or is_given
        if "#" in url and not is_free and gate.allows(browse_action(site)):
            return Destination(url, site, is_made_up=True)
        return Destination(url if is_free else bare, site, is_made_up(bare, conversation))


def _web_address(url: str) -> str:
    try:
        return web_address(url)
    except ValueError as error:
        raise ToolError(f"Not run: url {error}, or the path of a file in the workspace.", Label.OWNER) from None


def _local(url: str, workspace: Workspace) -> str | None:
    """Return the address of the workspace's file that `url` names, if it names one."""
    url = url.strip()
    name, mark, fragment = url.partition("#")
    if url.lower().startswith("file:"):
        name = unquote(urlsplit(name).path)
    elif "://" in url:
        return None
    elif not os.path.isfile(workspace.locate(name)):
        is_a_host = "." in name.partition("/")[0].strip(".") and "/" in name
        if not name.startswith(("/", ".", "~")) and (is_a_host or not _PAGE_FILE.fullmatch(name)):
            return None
    return local_url(workspace, input_path(workspace, name)) + mark + fragment


def _open_action(url: str, browser: BrowserSession, gate: Gate) -> Action:
    """Return the action for opening a URL. Any approval offers the grant that covers the rest of the task too."""
    bare = canonical(url) or ""
    if (site := site_of(bare)) == WORKSPACE_SITE:
        return Action(effect=Effect.UNDOABLE, verb="show", target=unquote(urlsplit(bare).path[1:]))
    if browser.is_local(site):
        return Action(effect=Effect.UNDOABLE, verb="show", target=bare)
    if risk := PageRequest("GET", bare).risk:
        return step_risk.irreversible_action(risk, site, bare)
    plain = fetch_action(bare)
    return plain if gate.allows(plain) else plain.model_copy(update={"permits": browse_action(site).permits})
