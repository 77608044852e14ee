"""`RequestedActions`: decides whether an action is one that the owner's own message has asked for."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from urllib.parse import unquote_plus, urlsplit

from yabby.core.links import site_of
from yabby.core.values import Action, Effect, Permit

READ, SEND = "read", "send"
"""The verbs of what a request can allow at an address."""

_PLAIN_HEADERS = {"content-type", "accept", "title", "priority", "tags"}
_WORD = re.compile(r"[a-z0-9]+|[^\W_]")
_USUAL_IN_AN_ADDRESS = {"search", "q", "s", "query", "wiki", "api", "index", "html"}


def is_plain_header(name: str) -> bool:
    """Whether a header cannot pick another account or recipient at the address that it is sent to."""
    return name.strip().lower() in _PLAIN_HEADERS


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
    pages_just_read: Collection[str] = ()
    """Those that were read in this turn."""

    def include(self, action: Action) -> bool:
        if not may_be_requested(action):
            return False
        if action.link:
            return any(self._may_read(action.link, x.target) for x in self.permits if x.verb in (READ, SEND))
        if action.sends_to:
            is_named = Permit(verb=SEND, target=action.sends_to) in self.permits
            return (is_named and action.sends_to not in self.pages_read) or self._may_use_site(site_of(action.sends_to))
        if action.sites:  # a command could delete something there unnoticed, but each browser step is checked
            return all(each.verb == "browse" for each in action.permits) and all(map(self._may_use_site, action.sites))
        return all(each in self.permits for each in action.permits)

    def _may_read(self, link: str, named: str) -> bool:
        """Whether the link is the named one, or a search of its site that has only the message's words."""
        if link.partition("://")[2].removeprefix("www.") == named.partition("://")[2].removeprefix("www."):
            return True
        read = self.pages_just_read if urlsplit(named).path == "/" else self.pages_read
        if not _has_page_among(site_of(link), [named]) or _has_page_among(site_of(link), read):
            return False
        known = {*_WORD.findall(f"{self.message} {unquote_plus(named)}".casefold()), *_USUAL_IN_AN_ADDRESS}
        parts = urlsplit(link)
        words = set(_WORD.findall((rest := unquote_plus(f"{parts.path}?{parts.query}")).casefold()))
        # Data could also be spelled out by repeating words, or in punctuation.
        return known >= words and len(rest) <= sum(len(each) + 1 for each in words) + 2

    def _may_use_site(self, site: str) -> bool:
        """Whether the agent may send anywhere on a site, where a stranger may have an inbox too."""
        whole = (Permit(verb=SEND, target=f"{scheme}://{site}/") for scheme in ("https", "http"))
        return any(each in self.permits for each in whole) and not _has_page_among(site, self.pages_read)


def _has_page_among(site: str, pages: Collection[str]) -> bool:
    return site.removeprefix("www.") in {site_of(each).removeprefix("www.") for each in pages}
