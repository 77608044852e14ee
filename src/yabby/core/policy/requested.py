"""`RequestedActions`: decides whether an action is one that the owner's own message has asked for."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from urllib.parse import unquote_plus, urlsplit

from yabby.core.links import site_of
from yabby.core.values import Action, Effect, Permit

READ, SEND = "read", "send"
"""The verbs of what a request can allow at an address."""

_WORD = re.compile(r"[a-z0-9]+|[^\W_]")
_USUAL_IN_AN_ADDRESS = {"search", "q", "s", "query", "wiki", "api", "index", "html"}


def may_be_requested(action: Action) -> bool:
    """Whether any request could allow the action. None allows what cannot be undone."""
    return action.effect in (Effect.REACH_OUT, Effect.SELF) and bool(action.permits)


@dataclass(frozen=True)
class RequestedActions:
    permits: Collection[Permit] = ()
    """What the second look has allowed: a verb on an address or a job that the owner has named."""
    message: str = ""
    """The owner's message."""
    pages_read: Collection[str] = ()
    """The addresses whose text may be steering the model. Nothing of the model's own making is sent to them."""

    def include(self, action: Action) -> bool:
        if not may_be_requested(action):
            return False
        if action.link:
            return any(self._may_read(action.link, x.target) for x in self.permits if x.verb in (READ, SEND))
        if action.sends_to:
            return Permit(verb=SEND, target=action.sends_to) in self.permits and action.sends_to not in self.pages_read
        if action.verb == "fetch":  # with headers of the model's own
            return False
        if action.sites:
            return all(map(self._may_use_site, action.sites))
        return all(each in self.permits for each in action.permits)

    def _may_read(self, link: str, named: str) -> bool:
        """Whether the link is the named one, or a search of its site that has only the message's words."""
        if link.partition("://")[2].removeprefix("www.") == named.partition("://")[2].removeprefix("www."):
            return True
        if site_of(link).removeprefix("www.") != site_of(named).removeprefix("www.") or self._has_read(site_of(link)):
            return False
        known = {*_WORD.findall(f"{self.message} {unquote_plus(named)}".casefold()), *_USUAL_IN_AN_ADDRESS}
        parts = urlsplit(link)
        words = set(_WORD.findall((rest := unquote_plus(f"{parts.path}?{parts.query}")).casefold()))
        # Data could also be spelled out by repeating words, or in punctuation.
        return known >= words and len(rest) <= sum(len(each) + 1 for each in words) + 2

    def _may_use_site(self, site: str) -> bool:
        """Whether a command or the browser may send anywhere on a site, where a stranger may have an inbox too."""
        whole = (Permit(verb=SEND, target=f"{scheme}://{site}/") for scheme in ("https", "http"))
        return any(each in self.permits for each in whole) and not self._has_read(site)

    def _has_read(self, site: str) -> bool:
        return site.removeprefix("www.") in {site_of(each).removeprefix("www.") for each in self.pages_read}
