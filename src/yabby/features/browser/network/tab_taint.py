"""Tracks what the model has put into a tab: by typing, by uploading, or in an address of its own making."""

from dataclasses import dataclass, field
from urllib.parse import unquote_plus, urlsplit

from yabby.core.tool import Gate

_MIN_WORD = 6


def _letters(text: str) -> str:
    return "".join(filter(str.isalnum, text.casefold()))


@dataclass
class TabTaint:
    """The model's input in a tab and in the tabs that it opens."""

    sites: set[str] = field(default_factory=set)
    """The sites that were given some of that input."""
    echoes: bool = False
    """Whether a link on the page may be the model's own words, and so is no found link."""
    is_confined: bool = False
    """Whether it may reach no other site, because it may only read one that could echo its words into any address."""
    allowed: set[str] = field(default_factory=set)
    """The sites that calls were allowed to reach."""
    earlier_pages: set[str] = field(default_factory=set)
    """The pages from before it held any input, to which it can go back."""
    gate: Gate | None = None
    _words: set[str] = field(default_factory=set)

    def add(self, site: str, *texts: str, echoes: bool = True) -> None:
        self.sites.add(site)
        self._words |= {each[:40] for each in map(_letters, texts) if len(each.encode()) >= _MIN_WORD}
        self.echoes |= echoes

    def appears_in(self, url: str) -> bool:
        query = _letters(unquote_plus(urlsplit(url).query))
        return any(each in query for each in self._words)
