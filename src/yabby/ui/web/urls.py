"""Builds the addresses of the web app's pages."""

from urllib.parse import urlencode

from yabby.config.home import MAIN
from yabby.store.event_reader import SessionName


def url(path: str, name: SessionName | None = None, /, **query: object) -> str:
    """Return a page's address. Names go into the query, where no spelling of one can change the path."""
    named = {"agent": name[0], "session": name[1]} if name else {}
    given = {key: each for key, each in (named | query).items() if each is not None and (key, each) != ("agent", MAIN)}
    return f"{path}?{urlencode(given, safe='/:', errors='surrogateescape')}".removesuffix("?")
