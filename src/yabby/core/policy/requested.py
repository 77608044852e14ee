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
    words: str = ""
    """The owner's messages that it was shown."""
    pages_read: Collection[str] = ()
    """The addresses whose text may be steering the model. Nothing is sent there, whatever the look has said."""

    def include(self, action: Action) -> bool:
        if not may_be_requested(action):
            return False
        if action.link:
            return any(self._may_read(action.link, x.target) for x in self.permits if x.verb in (READ, SEND))
        return all(self._covers(each, action) for each in action.permits)

    def _may_read(self, link: str, named: str) -> bool:
        """Whether the link is on the named site, and has no word that the owner has not said. So it holds no secret."""
        if site_of(link).removeprefix("www.") != site_of(named).removeprefix("www."):
            return False
        known = {*_WORD.findall(f"{self.words} {unquote_plus(named)}".casefold()), *_USUAL_IN_AN_ADDRESS}
        parts = urlsplit(link)
        words = set(_WORD.findall((rest := unquote_plus(f"{parts.path}?{parts.query}")).casefold()))
        # Data could also be spelled out by repeating words, or in punctuation.
        return known >= words and len(rest) <= sum(len(each) + 1 for each in words) + 2

    def _covers(self, needed: Permit, action: Action) -> bool:
        addresses = [each.target for each in self.permits if each.verb == SEND]
        if needed.verb == "send to":  # an http request, which must go to the very address that the owner gave
            return _without_query(action.target) in {*map(_without_query, addresses)} - {
                *map(_without_query, self.pages_read)
            }
        if needed.verb in ("connect", "browse"):  # a command or the browser, which can send to all of a site
            return needed.target in {*map(site_of, addresses)} - {*map(site_of, self.pages_read)}
        return needed.verb.endswith(" the job") and needed in self.permits


def _without_query(url: str) -> str:
    return url.partition("?")[0]
