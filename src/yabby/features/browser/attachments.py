"""Has Chromium download a file that it would otherwise display, such as plain text, JSON or a picture."""

import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Any

from yabby.features.browser.inspection.page_capture import best_effort
from yabby.features.browser.session import BrowserSession


@asynccontextmanager
async def files_as_attachments(browser: BrowserSession, link: str) -> AsyncIterator[None]:
    """Meanwhile, a file that the session's tabs open arrives as a download. In a frame, only the one at `link` does.

    The page stays as it is and the file is requested only once. Its bytes are never decoded as text.
    """

    async def is_wanted(event: dict[str, Any]) -> bool:
        frame, tab = event["frameId"], browser.current
        if not tab or not 200 <= event.get("responseStatusCode", 0) < 300:
            return False
        return frame in (tab.frame, *tab.popups) or (event["request"]["url"] == link and await tab.has_frame(frame))

    async def answer(event: dict[str, Any]) -> None:
        with suppress(Exception):  # its page has gone
            reply = {"requestId": event["requestId"]}
            if await is_wanted(event) and (headers := _as_attachment(event["responseHeaders"])):
                reply |= {"responseCode": event["responseStatusCode"], "responseHeaders": headers}
            await session.send("Fetch.continueResponse" if len(reply) > 1 else "Fetch.continueRequest", reply)

    chromium = browser.chromium.context.browser
    assert chromium
    session = await chromium.new_browser_cdp_session()
    try:
        session.on("Fetch.requestPaused", answer)
        await session.send("Fetch.enable", {"patterns": [{"resourceType": "Document", "requestStage": "Response"}]})
        yield
    finally:
        await best_effort(5, session.detach())


def _as_attachment(headers: list[dict[str, str]]) -> list[dict[str, str]] | None:
    """Return the headers with which the response is a download, or None if it may be a web page."""
    values = {each["name"].lower(): each["value"] for each in headers}
    if "html" in values.get("content-type", "html").lower():
        return None
    parameters = re.sub(r"^[^;=]*(?:;|$)", "", values.get("content-disposition", ""))
    others = [each for each in headers if each["name"].lower() != "content-disposition"]
    return [*others, {"name": "Content-Disposition", "value": f"attachment;{parameters}"}]
