"""The `http` tool: any request, with a secret that the model names and never sees."""

import json
import re
from dataclasses import dataclass, field, replace
from typing import Annotated, Any, ClassVar, Literal
from urllib.parse import quote, urlsplit

from pydantic import AfterValidator, BeforeValidator, Field

from yabby.config.loader import Config
from yabby.core.links import on_site, site_of
from yabby.core.notices import Notice
from yabby.core.policy.requested import is_plain_header
from yabby.core.secrets import Binding, Secrets
from yabby.core.tool import Conversation, Output, OutputBudget, Tool, ToolError
from yabby.core.values import Action, Effect, Label, Permit, Section, Text
from yabby.features.web.response_text import is_made_up, may_echo, net_errors, page_of, web_address
from yabby.features.web.tools import fetch_action
from yabby.net import Addresses
from yabby.net.client import request
from yabby.store.store import Store

Method = Annotated[Literal["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE"], BeforeValidator(lambda x: str(x).upper())]

# These headers would change where the request goes, what it does or where it ends, or let a reply be read in
# slices too small to mask.
_RESERVED = re.compile(r"host|content-length|transfer-encoding|accept-encoding|range|x-(?:http-)?method.*", re.I)


@dataclass(frozen=True)
class Vault:
    """The secrets that the owner has bound to sites."""

    bindings: dict[str, Binding]
    values: dict[str, str] = field(repr=False)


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
        site, reads = site_of(self.url), self.method in ("GET", "HEAD") and self.body is None
        if self.offset and not reads:
            raise ToolError("Not run: an offset would repeat the request, so it is for GET only.", Label.OWNER)
        if reads and not (self.headers or self.secret):
            return fetch_action(self.url)
        account = self._bound(vault, addresses)[0] if self.secret else ""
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

    def _bound(self, vault: Vault, addresses: Addresses) -> tuple[str, Binding]:
        name, parts = (self.secret or "").upper(), urlsplit(self.url)
        binding = vault.bindings.get(name)
        if not binding or not vault.values.get(name):
            problem = f"no such secret is bound to a site; those that are: {', '.join(vault.bindings) or 'none'}"
            raise ToolError(f"Not run: {problem}. The owner adds one with `yabby secrets set`.", Label.OWNER)
        if not any(on_site(parts.netloc, each) for each in binding.sites):
            raise ToolError(f"Not run: {name} is only for {', '.join(binding.sites)}.", Label.OWNER)
        if parts.scheme != "https" and not addresses.is_listed(parts.hostname or "", parts.port or 80):
            raise ToolError("Not run: a secret is sent only over https.", Label.OWNER)
        return name, binding

    async def run(
        self, vault: Vault, addresses: Addresses, conversation: Conversation, secrets: Secrets, budget: OutputBudget
    ) -> Output:
        url, headers = self.url, {name.lower(): value for name, value in (self.headers or {}).items()}
        body = self.body if isinstance(self.body, str) else "" if self.body is None else json.dumps(self.body)
        if body.lstrip().startswith(("{", "[")):
            headers.setdefault("content-type", "application/json")
        if self.secret:
            name, binding = self._bound(vault, addresses)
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


def open_vault(store: Store, config: Config) -> Vault:
    return Vault(store.bindings.all(), config.saved)


def secrets_section(vault: Vault) -> Section | None:
    names = ", ".join(f"{name} (for {', '.join(each.sites)})" for name, each in vault.bindings.items())
    return Section.setting("secrets", f"The http tool can use these secrets by name: {names}") if names else None
