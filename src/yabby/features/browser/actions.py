"""Finds the exact element that the gate has judged, and acts on it."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from yabby.core.language.risky_controls import begins_with_deleting
from yabby.core.text import one_line
from yabby.core.tool import ToolError
from yabby.core.values import Label
from yabby.features.browser.inspection import page_capture
from yabby.features.browser.inspection.page_snapshot import Element
from yabby.features.browser.inspection.step_risk import CLICKS
from yabby.features.browser.inspection.surroundings import ControlContext
from yabby.features.browser.tab import Tab

if TYPE_CHECKING:
    from playwright.async_api import ElementHandle

WORDS, FILE_FIELD, PAGE = "words", "file field", "page"
"""The roles of what is found without a ref."""

_HARMLESS_KEY = re.compile(r"(?:Shift\+)?(?:Enter|Tab|Escape|Space|Backspace|Delete|Home|End|Arrow\w+|Page\w+)")
_IN_A_CONTROL = "x => !!x.closest('a[href], button, [role=button], [role=menuitem], [role=link]')"
# Why the field cannot take the text, if that is so. A date field would silently empty itself.
_WHY_NOT_FILLABLE = """(field, text) => {
    if (field.readOnly) return "it is read-only. Click it, and it may offer a choice";
    if (field.localName === "input" && /[\\r\\n]/.test(text.trim())) return "it takes only one line";
    if (!/^(date|time|month|week|datetime-local|number)$/.test(field.type) || !text) return "";
    const trial = Object.assign(document.createElement("input"), {type: field.type, value: text});
    return trial.value ? "" : `it takes a ${field.type}, written like 2030-05-21, 14:30, 2030-05-21T14:30 or 1.5`;
}"""
# In one go and in the field's own document, so that no other frame can take the focus in between.
_INSERT_TEXT = """(field, text) => {
    field.focus();
    field.select ? field.select() : getSelection().selectAllChildren(field);
    if (document.activeElement === document.body || !document.execCommand(text ? "insertText" : "delete", false, text))
        if ("value" in field) Object.assign(field, {value: text}).dispatchEvent(new Event("input", {bubbles: true}));
}"""
_READ_LIST = (
    """x => x.localName === "select" ? [x.multiple, [...x.options].map(each => [each.label, each.value])] : null"""
)


@dataclass(frozen=True)
class Step:
    """What a call does to an element."""

    do: str
    text: str = ""
    submits: bool = False
    options: Sequence[str] = ()
    files: Sequence[Path] = ()
    secret: str = ""
    """The name of the stored secret to type."""

    @property
    def judged_text(self) -> str:
        """The text by which the step's risk is judged. Of several options, one that deletes decides."""
        return next(filter(begins_with_deleting, self.options), ", ".join(self.options)) or self.text


async def find(tab: Tab, ref: str, element: Element, is_opened_anew: bool) -> "ElementHandle":
    page, has_ref = tab.page, element.role not in (WORDS, FILE_FIELD, PAGE)
    if has_ref:
        elements = (await page_capture.read(page, tab.mask)).elements
        if is_opened_anew:
            ref = next((x for x, each in elements.items() if each.is_like(element) and each.nth == element.nth), "")
        is_same = ref in elements and elements[ref].is_like(element)
        found = await page.locator(f"aria-ref={ref}").element_handles() if is_same else []
    elif element.role == WORDS:
        # An element's own words, as of a menu around its items, or else all of them.
        own = page.locator(f":text-is({json.dumps(element.name, ensure_ascii=False)})")
        found = await own.or_(page.get_by_text(element.name, exact=True)).filter(visible=True).element_handles()
    else:
        found = await page.locator("input[type=file]" if element.role == FILE_FIELD else "body").element_handles()
    if not has_ref and len(found) != 1:
        raise ToolError(f"Nothing was done: the page has {len(found)} such {element}. Use a ref, or the exact words.")
    if not found or page_capture.site_of_frame(await found[0].owner_frame()) != element.site:
        raise ToolError("Nothing was done: that element has changed or gone. Take a snapshot.", Label.OWNER)
    if element.role == WORDS and await found[0].evaluate(_IN_A_CONTROL):
        raise ToolError("Nothing was done: those words are part of a link or a button. Use its ref.", Label.OWNER)
    return found[0]


async def context_of(tab: Tab, handle: "ElementHandle", step: str) -> ControlContext | None:
    """Return what surrounds the control that this step would reach."""
    if step in (*CLICKS, "download"):
        await handle.evaluate("x => x.scrollIntoViewIfNeeded()")  # the script looks at what lies at its centre
    if step == "hover":
        return None
    return await page_capture.context_of(handle, is_for_a_key=step in ("type", "press", "select"), mask=tab.mask)


async def act(tab: Tab, step: Step, handle: "ElementHandle", site: str) -> None:
    """Click, type, press, select, hover or upload.

    Keys go to whichever frame has the focus, and another site's frame can take it at any moment.
    """
    has_foreign_frames, text = bool(tab.sites_of_frames() - {site}), step.text
    if step.do == "type":
        if problem := await handle.evaluate(_WHY_NOT_FILLABLE, text):
            raise ToolError(f"Nothing was typed: {problem}.")
        await (handle.evaluate(_INSERT_TEXT, text) if has_foreign_frames else handle.fill(text))
        await handle.dispatch_event("keyup")  # at which many pages look for suggestions
    elif step.do == "press":
        if has_foreign_frames and not _HARMLESS_KEY.fullmatch(text):
            message = "This page has other sites' frames, so only keys such as Enter work. Use type."
            raise ToolError(message, Label.OWNER)
        await handle.press(text, no_wait_after=True)
    elif step.do == "select":
        await _select(tab, handle, step.options)
    elif step.do == "hover":
        await handle.hover()
    elif step.do == "upload":
        await _upload(tab, handle, site, step.files)
    else:
        await click(handle, "right" if step.do == "right_click" else "left")


async def _select(tab: Tab, handle: "ElementHandle", wanted: Sequence[str]) -> None:
    """Choose exactly these options, each by its label or else by its value."""
    if not (found := tab.mask.in_json(await handle.evaluate(_READ_LIST))):
        raise ToolError("This is no plain list. Click it, and then click the option.", Label.OWNER)
    takes_several, options = found
    if len(wanted) != 1 and not takes_several:
        raise ToolError("Nothing was chosen: this list takes exactly one option.", Label.OWNER)
    labels, values = [" ".join(label.split()) for label, _ in options], [value for _, value in options]
    indexes = []
    for each in wanted:
        label = " ".join(each.split())
        if label not in labels and each not in values:
            raise ToolError(f"Nothing was chosen: the list has no option “{one_line(each, 100)}”.")
        indexes.append(index := labels.index(label) if label in labels else values.index(each))
        if begins_with_deleting(labels[index]) and not begins_with_deleting(each):  # the gate has not seen that
            raise ToolError(f"Nothing was chosen: name that option by its words, “{one_line(labels[index], 100)}”.")
    await handle.select_option(index=indexes)


async def click(handle: "ElementHandle", button: Literal["left", "right"] = "left") -> None:
    """Hover before clicking. A menu that the pointer leaves can close and shift the page, and the click would miss."""
    await handle.hover()
    await handle.click(button=button, no_wait_after=True)


async def _upload(tab: Tab, handle: "ElementHandle", site: str, files: Sequence[Path]) -> None:
    if not await handle.evaluate("x => x.type === 'file'"):
        async with tab.page.expect_file_chooser() as chooser:
            await click(handle)
        handle = (await chooser.value).element
    if page_capture.site_of_frame(await handle.owner_frame()) != site:
        raise ToolError("Nothing was uploaded: it was another site's frame that asked for the file.", Label.OWNER)
    await handle.set_input_files(files)
