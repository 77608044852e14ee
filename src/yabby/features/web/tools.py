"""The `web_fetch` and `web_search` tools."""

from typing import Annotated, ClassVar
from urllib.parse import unquote_plus

from pydantic import AfterValidator, Field

from yabby.config.loader import Config
from yabby.core.links import site_of
from yabby.core.notices import Notice
from yabby.core.policy.gate import rule_verdict
from yabby.core.secrets import Secrets
from yabby.core.tool import Conversation, Output, OutputBudget, Tool, ToolError
from yabby.core.values import WEB, Action, Effect, Label, Permit, Recovery
from yabby.features.web.response_text import Page, is_made_up, may_echo, net_errors, page_of, web_address
from yabby.net import Addresses, private_address_refusal
from yabby.net.client import request

MAX_REDIRECTS = 10
_KEPT_PAGES = 4


class RecentPages(dict[str, Page]):
    """One session's last few pages, so that reading on does not fetch them again."""


def fetch_action(url: str) -> Action:
    site = site_of(url)
    return Action(
        effect=Effect.REACH_OUT,
        verb="fetch",
        target=url,
        link=url,
        sites=(site,),
        permits=(Permit(verb="fetch", target=site),),
        caution=Notice("the address came neither from the owner nor from the web, and could carry private data"),
    )


def refuse_agents_localhost(url: str, addresses: Addresses) -> None:
    """Raise before the gate is asked, since the request would be refused anyway."""
    if addresses.is_agents_localhost(site := site_of(url)):
        advice = "If it is a server that you have started, use the browser, or curl with exec."
        raise ToolError(f"{private_address_refusal(site)} {advice}", Label.OWNER)


class WebFetch(Tool):
    """Read a web page or document as markdown. Use links exactly as you found them."""

    name: ClassVar[str] = "web_fetch"
    recovery: ClassVar[Recovery] = Recovery.REPEAT
    listed: ClassVar[bool] = True
    changes_files: ClassVar[bool] = False

    url: Annotated[str, AfterValidator(web_address)]
    offset: int | None = Field(default=None, ge=0)

    def action(self, addresses: Addresses) -> Action:
        refuse_agents_localhost(self.url, addresses)
        return fetch_action(self.url)

    async def run(
        self,
        addresses: Addresses,
        recent: RecentPages,
        conversation: Conversation,
        secrets: Secrets,
        budget: OutputBudget,
    ) -> Output:
        made_up = is_made_up(self.url, conversation)
        if not (self.offset and self.url in recent):
            with net_errors():
                recent[self.url] = await self._fetch(addresses, conversation, secrets, made_up)
        page = recent[self.url]
        for old in list(recent)[:-_KEPT_PAGES]:
            del recent[old]
        return page.part(self.offset or 0, budget, finds_links=not (made_up and may_echo(self.url)))

    async def _fetch(self, addresses: Addresses, conversation: Conversation, secrets: Secrets, made_up: bool) -> Page:
        url = self.url
        for _ in range(MAX_REDIRECTS + 1):
            response = await request(addresses, url)
            if not (target := response.redirect):
                page = await page_of(response, secrets, f"[Redirected to {url}]\n" if url != self.url else "")
                if response.status >= 400:
                    raise ToolError(f"HTTP {response.status}. Try another source.\n{page.text[:500]}")
                return page
            # A grant is for one site, and a rule may be about the next. Then the gate must see that request too.
            if site_of(target) != site_of(url) and (made_up or rule_verdict(fetch_action(target), conversation.rules)):
                return Page(f"It redirects to another site. To follow, fetch {target}")
            url = target
        raise ToolError(f"It redirects more than {MAX_REDIRECTS} times. Try another source.", Label.OWNER)


class WebSearch(Tool):
    """Search the web."""

    name: ClassVar[str] = "web_search"
    reports_live_state: ClassVar[bool] = False
    public: ClassVar[bool] = True
    recovery: ClassVar[Recovery] = Recovery.REPEAT
    listed: ClassVar[bool] = True

    query: str = Field(min_length=1, max_length=1000)

    def action(self) -> Action:
        return Action(effect=Effect.LOOK, account=WEB, verb="search", target=self.query)

    async def run(self, config: Config, secrets: Secrets, budget: OutputBudget) -> Output:
        if secrets.mask(self.query) != self.query:
            raise ToolError("Not run: the query holds a secret.", Label.OWNER)
        with net_errors():
            hits = await config.search(self.query)
        text = "\n\n".join(f"{each.title}\n{each.url}\n{each.snippet}" for each in hits)
        # An engine may hand a URL in the query back as a result.
        asked = unquote_plus(self.query).casefold()
        links = [each.url for each in hits if unquote_plus(each.url).casefold().partition("://")[2] not in asked]
        shown = secrets.mask(text).encode()[:budget].decode(errors="ignore")
        return Output(shown or "Nothing was found. Try other words.", links=tuple(links))
