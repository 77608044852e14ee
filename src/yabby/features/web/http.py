"""The `http` tool: any request, with a secret that the model names and never sees."""

import json
import re
from dataclasses import replace
from typing import Annotated, Any, ClassVar, Literal
from urllib.parse import quote

from pydantic import AfterValidator, BeforeValidator, Field

from yabby.core.links import site_of
from yabby.core.notices import Notice
from yabby.core.policy.requested import is_plain_header
from yabby.core.secrets import Secrets
from yabby.core.tool import Conversation, Output, OutputBudget, Tool, ToolError
from yabby.core.values import Action, Effect, Label, Permit, Text
from yabby.features.web.response_text import is_made_up, may_echo, net_errors, page_of, web_address
from yabby.features.web.tools import fetch_action, refuse_agents_localhost
from yabby.features.web.vault import Vault
from yabby.net import Addresses
from yabby.net.client import request

Method = Annotated[Literal["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE"], BeforeValidator(lambda x: str(x).upper())]

# These headers would change where the request goes, what it does or where it ends, or let a reply be read in
# slices too small to mask.
_RESERVED = re.compile(r"host|content-length|transfer-encoding|accept-encoding|range|x-(?:http-)?method.*", re.I)


def _plain_headers(headers: dict[str, str]) -> dict[str, str]:
    for name, value in headers.items():
        if _RESERVED.fullmatch(name) or not re.fullmatch(r"[A-Za-z0-9_-]+", name) or not re.fullmatch(r"[ -~]*", value):
            raise ValueError(f"the header {name!r} cannot be set, or is not plain ASCII on one line")
    return headers


class Http(Tool):
    """Call a web API. To authenticate, give the name of one of the owner's secrets: its value is added for you.
    Redirects are not followed."""

    name: ClassVar[str] = "http"
    changes_files: ClassVar[bool] = False

    url: Annotated[str, AfterValidator(web_address)]
    method: Method = "GET"
    headers: Annotated[dict[str, str], AfterValidator(_plain_headers)] | None = None
    body: Text | dict[str, Any] | list[Any] | None = Field(default=None, description="Text, or a value to send as JSON")
    secret: str | None = None
    offset: int | None = Field(default=None, ge=0, description="To read on in a long reply to a GET")

    def action(self, vault: Vault, addresses: Addresses) -> Action:
        refuse_agents_localhost(self.url, addresses)
        site, reads = site_of(self.url), self.method in ("GET", "HEAD") and self.body is None
        if self.offset and not reads:
            raise ToolError("Not run: an offset would repeat the request, so it is for GET only.", Label.OWNER)
        if reads and not (self.headers or self.secret):
            return fetch_action(self.url)
        if account := (self.secret or "").upper():
            vault.require(account, self.url)
        verb = "fetch" if reads else "delete" if self.method == "DELETE" else "send to"
        is_final = self.method == "DELETE" or bool(account and not reads)
        caution = Notice("it sends data to {site}", site=site)
        if account:
            caution = Notice("it acts on the owner's account with {account}", account=account)
        return Action(
            effect=Effect.IRREVERSIBLE if is_final else Effect.REACH_OUT,
            account=account,
            verb=verb,
            target=self.url,
            sites=(site,),
            permits=(Permit(verb=f"{self.method} with {account}" if account else verb, target=site),),
            sends_to=self.url if not reads and all(map(is_plain_header, self.headers or ())) else None,
            opaque=not reads,
            caution=Notice("{why}, which cannot be undone", why=caution) if is_final else caution,
        )

    async def run(
        self, vault: Vault, addresses: Addresses, conversation: Conversation, secrets: Secrets, budget: OutputBudget
    ) -> Output:
        url, headers = self.url, {name.lower(): value for name, value in (self.headers or {}).items()}
        body = self.body if isinstance(self.body, str) else "" if self.body is None else json.dumps(self.body)
        if body.lstrip().startswith(("{", "[")):
            headers.setdefault("content-type", "application/json")
        if name := (self.secret or "").upper():
            binding = vault.require(name, self.url)
            if binding.query:
                url += f"{'&' if '?' in url else '?'}{quote(binding.query)}={quote(vault.values[name], safe='')}"
            else:
                value = vault.values[name]
                headers[(binding.header or "authorization").lower()] = value if binding.header else f"Bearer {value}"
        with net_errors():
            response = await request(addresses, url, self.method, headers, body.encode())
            moved = f", redirecting to {response.redirect}" if response.redirect else ""
            page = await page_of(replace(response, url=self.url), secrets, f"HTTP {response.status}{moved}\n")
        # With a body or headers, even a found link makes a request of the model's own.
        plain = not (body or self.headers)
        made_up = is_made_up(self.url if plain else "", conversation)
        return page.part(self.offset or 0, budget, finds_links=not made_up or (plain and not may_echo(self.url)))
