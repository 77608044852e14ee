"""Refuses what would get a secret past the mask: a picture of it, editing or pasting it, and sending it as a text."""

import asyncio
from typing import Literal

from pydantic import BaseModel

from yabby.core.tool import ToolError
from yabby.core.values import Label
from yabby.features.browser.inspection.page_capture import SECONDS_TO_ANSWER, best_effort, script, site_of_frame
from yabby.features.browser.tab import Tab

_KEYS_THAT_EDIT_NOTHING = ("Enter", "Tab", "Shift+Tab", "Escape")
_SECONDS_PER_FRAME = 2


class _Content(BaseModel):
    """A text of a page. `was_given_a_secret` stays true for a field whatever the page does to its value."""

    kind: Literal["text", "password", "field", "editor"]
    text: str
    was_given_a_secret: bool = False


async def require_no_secret_in_view(tab: Tab) -> None:
    if await _places_of_secrets(tab, reads_text=True) - {"password"}:
        problem = "No picture or PDF was made: the page shows a stored secret. Hide it again, or use snapshot."
        raise ToolError(problem, Label.OWNER)


async def require_safe_step(tab: Tab, step: str, key: str, submits: bool) -> None:
    if not tab.mask or step == "hover" or (step == "type" and not submits):
        return
    if step == "press" and _pastes(key):
        raise ToolError(
            "Not run: the clipboard could hold a stored secret, so nothing is pasted. Use type.", Label.OWNER
        )
    places = await _places_of_secrets(tab, reads_text=False)
    if "editor" in places:
        raise ToolError("Not run: a text box on this page holds a stored secret. Replace its text first.", Label.OWNER)
    if places and step == "press" and key not in _KEYS_THAT_EDIT_NOTHING:
        keys = ", ".join(_KEYS_THAT_EDIT_NOTHING)
        raise ToolError(f"Not run: while a field holds a stored secret, the only keys are {keys}.", Label.OWNER)


def _pastes(key: str) -> bool:
    """Playwright holds down every key of a combination, in any order. Control+Y pastes on macOS."""
    keys = {each.removeprefix("key") for each in key.lower().split("+")}
    has_modifier = any(each.startswith(("control", "meta")) for each in keys)
    return bool(keys & {"insert", "numpad0", "paste"} or (has_modifier and keys & {"v", "y"}))


async def _places_of_secrets(tab: Tab, reads_text: bool) -> set[str]:
    """Return the kinds of content that hold a secret. Only a frame that was given nothing may fail to answer."""
    frames = tab.page.frames if tab.mask else []
    must_answer = [not x.parent_frame or site_of_frame(x) in tab.taint.sites for x in frames]
    answers = await asyncio.gather(
        *(
            best_effort(SECONDS_TO_ANSWER if must else _SECONDS_PER_FRAME, x.evaluate(script("contents"), reads_text))
            for x, must in zip(frames, must_answer, strict=True)
        )
    )
    if any(must and answer is None for must, answer in zip(must_answer, answers, strict=True)):
        raise ToolError("Not run: the page is changing or does not respond. Take a snapshot.", Label.OWNER)
    contents = [_Content.model_validate(each) for answer in answers for each in answer or ()]
    return {each.kind for each in contents if each.was_given_a_secret or tab.mask.is_in(each.text)}
