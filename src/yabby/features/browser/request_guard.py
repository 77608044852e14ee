"""Stops the requests that a web page makes by itself, if the owner's rules or the gate do not allow them.

It listens to the whole browser, since Playwright's own routes see neither redirects nor a new tab's first request.
"""

import asyncio
import base64
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache
from ipaddress import ip_address
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from yabby.core.links import canonical, site_of
from yabby.core.policy.gate import Decision, rule_verdict
from yabby.core.policy.rules import Rule
from yabby.core.text import one_line
from yabby.features.browser.inspection.request_intent import READ_METHODS, PageRequest
from yabby.features.browser.inspection.step_risk import browse_action
from yabby.features.browser.tab import Tab
from yabby.features.web.tools import fetch_action

if TYPE_CHECKING:
    from playwright.async_api import CDPSession

_SCRIPT_AND_FORM_TYPES = ("Document", "XHR", "Fetch")
_MAX_BODY = 5_000_000


@cache
def _suffixes() -> Any:
    from publicsuffixlist import PublicSuffixList

    return PublicSuffixList()


def registrable_domain(site: str) -> str:
    """Return what a site shares with its siblings: example.org for studio.example.org, but all of me.github.io."""
    parts = urlsplit(f"//{site}")
    with suppress(ValueError):
        ip_address(parts.hostname or "")
        return site
    return f"{_suffixes().privatesuffix(parts.hostname) or parts.hostname}:{parts.port}"


def _site(url: str) -> str:
    parts = urlsplit(url)
    return site_of(canonical(f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}") or "")


class RequestGuard:
    def __init__(self, tabs: Callable[[], Sequence[Tab]], is_local: Callable[[str], bool]) -> None:
        self._tabs, self._is_local = tabs, is_local
        self.rules: Sequence[Rule] = ()

    async def attach(self, session: "CDPSession") -> None:
        async def answer(event: dict[str, Any]) -> None:
            with suppress(Exception):  # its page has gone
                reply: dict[str, Any] = {"requestId": event["requestId"]}
                headers = await self._outgoing_headers(session, event)
                if headers is None or not await self._is_admitted(session, event):
                    for tab in self._tabs():
                        tab.popups.discard(event.get("frameId", ""))
                    # The reason "Aborted" keeps the page, where others would show an error page.
                    await session.send("Fetch.failRequest", {**reply, "errorReason": "Aborted"})
                    return
                if headers != event["request"]["headers"]:
                    reply["headers"] = [{"name": name, "value": value} for name, value in headers.items()]
                await session.send("Fetch.continueRequest", reply)

        session.on("Fetch.requestPaused", answer)
        await session.send("Fetch.enable")

    def objection(self, site: str, sends: bool = False) -> str | None:
        """Return why a rule stops a request, or None. A rule that asks is satisfied for a call's allowed sites."""
        fetch = fetch_action(f"https://{site}/")
        for action in [fetch, *([fetch.model_copy(update={"verb": "send to"})] if sends else [])]:
            if verdict := rule_verdict(action, self.rules):
                allowed = (each for tab in self._tabs() for each in tab.taint.allowed)
                is_answered = registrable_domain(site) in map(registrable_domain, allowed)
                if verdict.decision is Decision.REFUSE or not is_answered:
                    return f"A request to {site} was stopped, because {verdict.reason}."
        return None

    async def _outgoing_headers(self, session: "CDPSession", event: dict[str, Any]) -> dict[str, str] | None:
        """Return the headers to send the request with, or None if it is stopped."""
        url, headers = event["request"]["url"], dict(event["request"]["headers"])
        parts, sends = urlsplit(url), event["request"]["method"] not in READ_METHODS
        if parts.scheme not in ("http", "https") or self._is_local(_site(url)):
            return headers
        if not (site := _site(url)):
            return None
        objection = self.objection(site, sends)
        if not objection and all(self._may_reach(each, site) for each in self._tabs()):
            return headers
        tabs, leaves = await self._source(session, event)
        tainted = [x for x in tabs if not self._may_reach(x, site) and (sends or url not in x.taint.earlier_pages)]
        referrer = urlsplit(headers.get("Referer", ""))
        reveals_page = bool(referrer.query or referrer.path.strip("/"))
        is_a_form = event["resourceType"] == "Document" and (parts.query or reveals_page)
        if not objection and tainted:
            if leaves and not sends:
                objection = f"It leads to another site, and was stopped. To follow, open {one_line(url, 2_000)}"
            elif sends or is_a_form or any(each.taint.is_confined or each.taint.appears_in(url) for each in tainted):
                objection = f"A request to {site} was stopped. If the task needs it, allow {site}, and try again."
            elif reveals_page:
                headers["Referer"] = f"{referrer.scheme}://{referrer.netloc}/"
        for tab in (tainted or tabs) if objection else ():
            tab.note(objection or "")
        return None if objection else headers

    async def _is_admitted(self, session: "CDPSession", event: dict[str, Any]) -> bool:
        """Whether the request may be sent. This waits for as long as it is held."""
        given, kind = event["request"], event["resourceType"]
        if not (site := _site(given["url"])) or self._is_local(site):
            return True
        body = b"".join(base64.b64decode(each.get("bytes", "")) for each in given.get("postDataEntries", ()))
        text = body[:_MAX_BODY].decode(errors="replace")
        request = PageRequest.of(given["method"], given["url"], given["headers"], text)
        if not (request.sends or request.risk or kind in _SCRIPT_AND_FORM_TYPES):
            return True
        tabs = self._tabs()
        if len({id(each.held) for each in tabs}) > 1:
            tabs, _ = await self._source(session, event)
        if not tabs:
            return not request.risk
        is_a_new_page = kind == "Document" and any(each.frame == event.get("frameId") for each in tabs)
        held = max((each.held for each in tabs), key=lambda each: each.began_at)
        return await held.admit(request, site, is_a_new_page)

    async def _source(self, session: "CDPSession", event: dict[str, Any]) -> tuple[list[Tab], bool]:
        """Return the tab that makes the request, or all tabs if that is unknown, and whether it loads a new page."""
        frame, is_document = event.get("frameId", ""), event["resourceType"] == "Document"
        if own := [each for each in self._tabs() if each.frame == frame]:
            return own, is_document
        target: dict[str, Any] = {}
        with suppress(Exception):  # a frame of the page's own process is no target
            target = (await session.send("Target.getTargetInfo", {"targetId": frame}))["targetInfo"]
        if target.get("type") == "page":
            openers = [each for each in self._tabs() if each.frame == target.get("openerId")]
            return openers or list(self._tabs()), is_document
        tabs = self._tabs()
        has_it = await asyncio.gather(*(each.has_frame(target.get("parentFrameId", frame)) for each in tabs))
        return [each for each, has in zip(tabs, has_it, strict=True) if has] or list(tabs), False

    def _may_reach(self, tab: Tab, site: str) -> bool:
        taint = tab.taint
        if not taint.sites or registrable_domain(site) in map(registrable_domain, taint.sites):
            return True
        return bool(taint.gate and taint.gate.allows(browse_action(site)))
