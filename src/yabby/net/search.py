"""Searches the web. The engine's address is the owner's setting, not the model's choice, so it may be a private one."""

import asyncio
import json
import re
from dataclasses import dataclass, field
from html import unescape
from typing import Any, Literal
from urllib.parse import urlencode

from yabby.core.links import canonical
from yabby.core.text import one_line
from yabby.net import NetError
from yabby.net.client import request_service
from yabby.net.http_clients import proxy_for

Engine = Literal["keyless", "brave", "tavily", "searxng"]

KEY_NAMES: dict[Engine, str] = {"brave": "BRAVE_API_KEY", "tavily": "TAVILY_API_KEY"}
RESULTS = 8
_URLS = {"brave": "https://api.search.brave.com", "tavily": "https://api.tavily.com"}
_A_PUBLIC_ENGINE = "https://duckduckgo.com"
_COMMON_QUERY = "weather forecast"
_ENCYCLOPAEDIA = re.compile(r"(?:wikipedia\.org|grokipedia\.com)/")
"""Sites that the library asks directly, so they answer even while every general engine refuses."""
_GET_A_KEY = "A Brave or Tavily key is more reliable."


@dataclass(frozen=True)
class SearchResult:
    title: str
    url: str
    snippet: str


@dataclass(frozen=True)
class Search:
    engine: Engine = "keyless"
    url: str | None = None
    api_key: str | None = field(default=None, repr=False)

    async def __call__(self, query: str) -> list[SearchResult]:
        try:
            found = await (asyncio.to_thread(_keyless, query) if self.engine == "keyless" else self._ask(query))
            hits = [
                SearchResult(_plain(each.get("title")), url, _plain(each.get("description") or each.get("content")))
                for each in found
                if (url := canonical(str(each.get("url"))))
            ]
        except (ValueError, AttributeError, TypeError):
            raise NetError(f"{self.engine} answered with something other than search results.") from None
        return hits[:RESULTS]

    async def _ask(self, query: str) -> Any:
        if self.engine in KEY_NAMES and not self.api_key:
            raise NetError(f"{self.engine} needs a key. The owner can add {KEY_NAMES[self.engine]} to .env.")
        base = (canonical(self.url or _URLS[self.engine]) or "").rstrip("/").removesuffix("/search")
        headers = {"Accept": "application/json"}
        if self.engine == "brave":
            url = f"{base}/res/v1/web/search?{urlencode({'q': query, 'count': RESULTS})}"
            reply = await request_service(url, headers={**headers, "X-Subscription-Token": self.api_key or ""})
        elif self.engine == "tavily":
            headers |= {"Authorization": f"Bearer {self.api_key}", "Content-Type": "application/json"}
            body = json.dumps({"query": query, "max_results": RESULTS}).encode()
            reply = await request_service(f"{base}/search", "POST", headers, body)
        else:
            reply = await request_service(f"{base}/search?{urlencode({'q': query, 'format': 'json'})}")
        if reply.status != 200:
            detail = _plain(reply.body.decode(errors="replace"))
            if self.engine == "searxng" and reply.status == 403:
                detail += " Its settings must allow the json format."
            raise NetError(f"{self.engine} answered HTTP {reply.status}: {detail}")
        answer = json.loads(reply.body)
        return (answer.get("web", {}) if self.engine == "brave" else answer).get("results", [])


def _keyless(query: str) -> list[dict[str, Any]]:
    """Search public engines. The library reports a block as no results, so a common query tells the two apart."""
    if found := _ask_public_engines(query):
        return found
    if all(_ENCYCLOPAEDIA.search(str(each["url"])) for each in _ask_public_engines(_COMMON_QUERY)):
        raise NetError(f"The keyless search is blocked for now, so other words will not help. {_GET_A_KEY}")
    return []


def _ask_public_engines(query: str) -> list[dict[str, Any]]:
    from ddgs import DDGS
    from ddgs.exceptions import DDGSException

    # With socks5://, the library would resolve the engines' names itself.
    proxy = re.sub(r"^socks5:", "socks5h:", proxy_for(_A_PUBLIC_ENGINE) or "", flags=re.I)
    try:
        found = DDGS(proxy=proxy or None, timeout=10).text(query, max_results=RESULTS)
    except DDGSException as error:
        if "No results" in str(error):
            return []
        raise NetError(f"The keyless search failed: {error}. {_GET_A_KEY}") from None
    return [{"title": each.get("title"), "url": each.get("href"), "content": each.get("body")} for each in found]


def _plain(text: object) -> str:
    return one_line(unescape(re.sub(r"</?\w+>", "", str(text or ""))), 400)
