"""Takes the accessibility tree from a live page, and adds what it leaves out."""

import asyncio
from collections.abc import Coroutine
from contextlib import suppress
from functools import cache
from importlib.resources import files
from itertools import islice
from typing import TYPE_CHECKING, Any, TypeVar

from pydantic import ValidationError

from yabby.core.links import canonical, site_of
from yabby.features.browser.inspection.page_snapshot import AriaNode, PageOutline, with_role
from yabby.features.browser.inspection.secret_mask import SecretMask
from yabby.features.browser.inspection.surroundings import ControlContext, Surroundings

if TYPE_CHECKING:
    from playwright.async_api import ElementHandle, Frame, Page

SECONDS_TO_ANSWER = 20

T = TypeVar("T")

_MAX_FRAMES, _MAX_FIELDS = 30, 40
_SECONDS_PER_FRAME = 2
_READ_FIELD = """field => [
    field.isContentEditable ? field.innerText : field.localName === "textarea" ? field.value : "",
    field.type,
    field.readOnly,
]"""
_MAX_BLOCK = 5_000_000
_FORMATTED_TYPES = ("date", "time", "month", "week", "datetime-local", "color")


@cache
def script(name: str) -> str:
    return (files(__package__) / f"{name}.js").read_text("utf-8")


async def best_effort(seconds: float, work: Coroutine[Any, Any, T]) -> T | None:
    """Return the result, or None on any failure or timeout. A frame can hang, or go away at any time."""
    with suppress(Exception):
        async with asyncio.timeout(seconds):
            return await work
    return None


def site_of_frame(frame: "Frame | None") -> str:
    """Return a frame's site. A frame that its parent has written has the parent's site."""
    while frame and frame.url.startswith("about:"):
        frame = frame.parent_frame
    return site_of(canonical(frame.url.removeprefix("blob:")) or "") if frame else ""


async def read(page: "Page", mask: SecretMask) -> PageOutline:
    """Read a page with its frames. Raises `TimeoutError` if the page hangs.

    Secrets are masked before any text is shortened, since a cut would leave a part that is no longer recognised.
    """
    async with asyncio.timeout(SECONDS_TO_ANSWER):
        document = await page.evaluate(script("marking"))
        inner = page.frames[1:_MAX_FRAMES]
        markings = (best_effort(_SECONDS_PER_FRAME, each.evaluate(script("marking"))) for each in inner)
        answers = await asyncio.gather(*markings)
    nodes = [document["instead"]]
    if document["instead"] is None:
        # Playwright waits for a frame that does not answer until its time is up, and then gives the rest.
        seconds = SECONDS_TO_ANSWER if all(answers) else 3
        nodes = await page.aria_snapshot_json(mode="ai", boxes=True, timeout=1000 * seconds)
        await _add_details(page.main_frame, nodes, SECONDS_TO_ANSWER, mask)
    sites, responsive = {}, [frame for frame, answer in zip(inner, answers, strict=True) if answer]
    for node in islice(with_role("iframe", nodes), _MAX_FRAMES):
        for handle in await best_effort(3, page.locator(f"aria-ref={node['ref']}").element_handles()) or ():
            sites[node["ref"]] = site_of_frame(frame := await handle.content_frame())
            if frame and frame in responsive:
                await _add_details(frame, node.get("children", []), _SECONDS_PER_FRAME, mask)
    await asyncio.gather(*(_describe(page, each) for each in islice(with_role("textbox", nodes), _MAX_FIELDS)))
    mask.in_json([nodes, document, answers])
    hidden = {" ".join(str(x).split()) for each in filter(None, (document, *answers)) for x in each["passwords"]}
    base, title = str(document["base"]), str(document["title"])
    return PageOutline(nodes, base, site_of_frame(page.main_frame), sites, hidden, title, mask)


async def _add_details(frame: "Frame", nodes: list[Any], seconds: float, mask: SecretMask) -> None:
    """Give each control its context, and each block of code its lines.

    A script cannot see Playwright's refs, so elements are matched by their boxes. A control that has moved meanwhile
    gets no context here, and is judged by `context_of` before it is acted on.
    """
    answer, blocks = await asyncio.gather(
        best_effort(seconds, frame.evaluate(script("surroundings"))),
        best_effort(seconds, frame.evaluate(script("code_blocks"), _MAX_BLOCK)),
    )
    found = _surroundings(mask.in_json(answer))
    pending = list(nodes)
    for node in pending:
        if isinstance(node, dict):
            box = "{x} {y} {width} {height}".format(**node["box"]) if "box" in node else ""
            if found and "ref" in node:
                node["context"] = found.context(box)
            if node["role"] == "code" and isinstance(blocks, dict) and box in blocks:
                node["block"] = str(blocks[box])
            pending += node.get("children", []) if node["role"] != "iframe" else []


async def context_of(handle: "ElementHandle", is_for_a_key: bool, mask: SecretMask) -> ControlContext | None:
    """Return the context of the control that a click or a key on `handle` would reach."""
    answer = await best_effort(SECONDS_TO_ANSWER, handle.evaluate(script("surroundings"), is_for_a_key))
    found = _surroundings(mask.in_json(answer))
    return found.context("target") if found else None


def _surroundings(answer: object) -> Surroundings | None:
    """Validate the script's answer, which the page's own scripts can spoil."""
    try:
        return Surroundings.model_validate(answer)
    except ValidationError:
        return None


async def _describe(page: "Page", node: AriaNode) -> None:
    if found := await best_effort(3, page.locator(f"aria-ref={node['ref']}").evaluate(_READ_FIELD, timeout=2000)):
        node["text"] = node.get("text") or str(found[0])
        if "\n" in str(found[0]).strip():
            node["block"] = str(found[0])[:_MAX_BLOCK]
        node["marks"] = ([found[1]] if found[1] in _FORMATTED_TYPES else []) + (["read-only"] if found[2] else [])
