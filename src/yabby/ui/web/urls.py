"""Builds the addresses of the web app's pages."""

from datetime import UTC, datetime, timedelta
from urllib.parse import urlencode

from yabby.config.home import MAIN
from yabby.store.event_reader import SessionName

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_YEAR_5000 = 95 * 10**15


def url(path: str, name: SessionName | None = None, /, **query: object) -> str:
    """Return a page's address. Names go into the query, where no spelling of one can change the path."""
    named = {"agent": name[0], "session": name[1]} if name else {}
    given = {key: each for key, each in (named | query).items() if each is not None and (key, each) != ("agent", MAIN)}
    return f"{path}?{urlencode(given, safe='/:', errors='surrogateescape')}".removesuffix("?")


def microseconds(moment: datetime) -> int:
    """Return a time as an address holds it."""
    return (moment - _EPOCH) // timedelta(microseconds=1)


def moment_of(microseconds: int) -> datetime:
    return _EPOCH + timedelta(microseconds=min(microseconds, _YEAR_5000))
