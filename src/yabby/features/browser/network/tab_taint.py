"""What the model has put into a tab: by typing, by uploading, or in an address of its own making."""

from dataclasses import dataclass, field
from urllib.parse import unquote_plus, urlsplit

from yabby.core.tool import Gate

_SHORTEST_WORD = 6


def _letters(text: str) -> str:
    return "".join(filter(str.isalnum, text.casefold()))


@dataclass
class TabTaint:
    """The tabs that a tab opens share it."""

    sites: set[str] = field(default_factory=set)
    """Those that were given some."""
    echoes: bool = False
    """A link on the page may be the model's own words, and so is no found link."""
    is_sealed_in: bool = False
    """It may only read the site, which could echo its words into any address. So it reaches no other site."""
    allowed: set[str] = field(default_factory=set)
    """The sites that calls were allowed to reach."""
    earlier_pages: set[str] = field(default_factory=set)
    """Those from before it held anything, to which it can go back."""
    gate: Gate | None = None
    _words: set[str] = field(default_factory=set)

    def load(self, site: str, *texts: str, echoes: bool = True) -> None:
        self.sites.add(site)
        self._words |= {each[:40] for each in map(_letters, texts) if len(each.encode()) >= _SHORTEST_WORD}
        self.echoes |= echoes

    def is_in(self, url: str) -> bool:
        query = _letters(unquote_plus(urlsplit(url).query))
        return any(each in query for each in self._words)
