"""Holds a page's own requests to the owner's rules and to the gate. Private addresses are the proxy's business.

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
from yabby.features.browser.tab import WORKSPACE_SITE, Tab
from yabby.features.web.tools import fetch_action

if TYPE_CHECKING:
    from playwright.async_api import CDPSession

_OF_SCRIPTS_AND_FORMS = ("Document", "XHR", "Fetch")
_LONGEST_BODY = 5_000_000


@cache
def _suffixes() -> Any:
    from publicsuffixlist import PublicSuffixList

    return PublicSuffixList()


def registrable_domain(site: str) -> str:
    """What a site shares with its siblings: example.org for studio.example.org, and for me.github.io all of it."""
    parts = urlsplit(f"//{site}")
    with suppress(ValueError):
        ip_address(parts.hostname or "")
        return site
    return f"{_suffixes().privatesuffix(parts.hostname) or parts.hostname}:{parts.port}"


def _origin(url: str) -> str:
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}"


class RequestGuard:
    def __init__(self, tabs: Callable[[], Sequence[Tab]]) -> None:
        self._tabs = tabs
        self.rules: Sequence[Rule] = ()

    async def attach(self, session: "CDPSession") -> None:
        async def answer(event: dict[str, Any]) -> None:
            with suppress(Exception):  # its page has gone
                told: dict[str, Any] = {"requestId": event["requestId"]}
                headers = await self._headers_to_go_with(session, event)
                if headers is None or not await self._is_admitted(session, event):
                    for tab in self._tabs():
                        tab.popups.discard(event.get("frameId", ""))
                    # With this reason the page stays, and no error page takes its place.
                    await session.send("Fetch.failRequest", {**told, "errorReason": "Aborted"})
                    return
                if headers != event["request"]["headers"]:
                    told["headers"] = [{"name": name, "value": value} for name, value in headers.items()]
                await session.send("Fetch.continueRequest", told)

        session.on("Fetch.requestPaused", answer)
        await session.send("Fetch.enable")

    def objection(self, site: str, sends: bool = False) -> str | None:
        """Of a rule. One that asks has been answered for the sites that a call was allowed to reach."""
        reading = fetch_action(f"https://{site}/")
        for action in [reading, *[reading.model_copy(update={"verb": "send to"})] * sends]:
            if verdict := rule_verdict(action, self.rules):
                is_answered = any(
                    registrable_domain(site) == registrable_domain(x) for tab in self._tabs() for x in tab.cargo.allowed
                )
                if verdict.decision is Decision.REFUSE or not is_answered:
                    return f"A request to {site} was stopped, because {verdict.reason}."
        return None

    async def _headers_to_go_with(self, session: "CDPSession", event: dict[str, Any]) -> dict[str, str] | None:
        """None if the request is stopped."""
        url, headers = event["request"]["url"], dict(event["request"]["headers"])
        parts, sends = urlsplit(url), event["request"]["method"] not in READ_METHODS
        if parts.scheme not in ("http", "https") or parts.netloc == WORKSPACE_SITE:
            return headers
        if not (site := site_of(canonical(_origin(url)) or "")):
            return None
        objection = self.objection(site, sends)
        if not objection and all(self._is_cleared(each, site) for each in self._tabs()):
            return headers
        tabs, leaves = await self._source(session, event)
        holders = [x for x in tabs if not self._is_cleared(x, site) and (sends or url not in x.cargo.earlier_pages)]
        referrer = urlsplit(headers.get("Referer", ""))
        tells = bool(referrer.query or referrer.path.strip("/"))
        is_a_form = event["resourceType"] == "Document" and (parts.query or tells)
        if not objection and holders:
            if leaves and not sends:
                objection = f"It leads to another site, and was stopped. To follow, open {one_line(url, 2_000)}"
            elif sends or is_a_form or any(each.cargo.is_sealed_in or each.cargo.is_in(url) for each in holders):
                objection = f"A request to {site} was stopped. If the task needs it, allow {site}, and try again."
            elif tells:
                headers["Referer"] = f"{referrer.scheme}://{referrer.netloc}/"
        for tab in (holders or tabs) if objection else ():
            tab.note(objection or "")
        return None if objection else headers

    async def _is_admitted(self, session: "CDPSession", event: dict[str, Any]) -> bool:
        """It waits for as long as the request is held."""
        given, kind = event["request"], event["resourceType"]
        if (site := site_of(canonical(_origin(given["url"])) or "")) in ("", WORKSPACE_SITE):
            return True
        body = b"".join(base64.b64decode(each.get("bytes", "")) for each in given.get("postDataEntries", ()))
        text = body[:_LONGEST_BODY].decode(errors="replace")
        request = PageRequest.of(given["method"], given["url"], given["headers"], text)
        if not (request.sends or request.risk or kind in _OF_SCRIPTS_AND_FORMS):
            return True
        tabs = self._tabs()
        if len({id(each.holding) for each in tabs}) > 1:
            tabs, _ = await self._source(session, event)
        if not tabs:
            return not request.risk
        is_a_new_page = kind == "Document" and any(each.frame == event.get("frameId") for each in tabs)
        holding = max((each.holding for each in tabs), key=lambda each: each.began_at)
        return await holding.admit(request, site, is_a_new_page)

    async def _source(self, session: "CDPSession", event: dict[str, Any]) -> tuple[list[Tab], bool]:
        """The tab that makes the request, or all if that is not known, and whether it is for a whole new page."""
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

    def _is_cleared(self, tab: Tab, site: str) -> bool:
        cargo = tab.cargo
        return (
            not cargo.sites
            or registrable_domain(site) in map(registrable_domain, cargo.sites)
            or bool(cargo.gate and cargo.gate.allows(browse_action(site)))
        )
