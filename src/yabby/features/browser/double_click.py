"""A double click whose second press is judged too, since the first can put another control under the pointer."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from yabby.features.browser import actions
from yabby.features.browser.inspection import page_capture
from yabby.features.browser.inspection.surroundings import ControlContext
from yabby.features.browser.tab import Tab

if TYPE_CHECKING:
    from playwright.async_api import ElementHandle

_WATCH_THE_PRESS = """() => {
    const press = {};
    addEventListener("pointerdown", event => {
        const target = event.composedPath()[0];
        Object.assign(press, {x: event.clientX, y: event.clientY, target, words: target.textContent});
    }, {capture: true, once: true});
    return press;
}"""
_UNDER_THE_POINTER = """({x, y}) => {
    let found = document.elementFromPoint(x, y);
    for (let inner; (inner = found?.shadowRoot?.elementFromPoint(x, y)) && inner !== found;) found = inner;
    return found?.matches("iframe, frame, object, embed") ? null : found;
}"""
_IS_THE_SAME = "(press, now) => press.target === now && press.words === now.textContent"


async def double_click(tab: Tab, handle: "ElementHandle", is_harmless: Callable[[ControlContext], bool]) -> None:
    """Click twice. Another control than the first gets the second click only if it `is_harmless`."""
    step = tab.held.step
    press = await handle.evaluate_handle(_WATCH_THE_PRESS)
    await actions.click(handle)
    found = await page_capture.best_effort(5, press.evaluate_handle(_UNDER_THE_POINTER))
    may_go_on = False
    if (now := found.as_element() if found else None) and not tab.is_loading:
        may_go_on = await page_capture.best_effort(5, press.evaluate(_IS_THE_SAME, now)) or False
        if not may_go_on and (context := await page_capture.context_of(now, False, tab.mask)):
            may_go_on = is_harmless(context)
    if tab.is_gone or not step.is_running:  # a dialog can hold up the first click until after the call
        return
    if may_go_on:
        await tab.page.mouse.down(click_count=2)
        await tab.page.mouse.up(click_count=2)
    else:
        tab.note("It was clicked only once, since that put something else under the pointer.")
