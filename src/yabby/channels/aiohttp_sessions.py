"""What the adapters share whose libraries use aiohttp: the session, its errors, and the service's clock."""

import time
from collections.abc import Iterator, Mapping
from contextlib import AsyncExitStack, contextmanager
from email.utils import parsedate_to_datetime
from typing import Any

import aiohttp

from yabby.channels.faults import Faults
from yabby.core.notices import Notice
from yabby.net.service_connector import ServiceConnector

_NOT_SENT = (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError, aiohttp.ClientHttpProxyError)


def open_session(resources: AsyncExitStack, **options: Any) -> aiohttp.ClientSession:
    """Return a session that follows yabby's rules for proxies, and is closed with `resources`."""
    session = aiohttp.ClientSession(connector=ServiceConnector(), cookie_jar=aiohttp.DummyCookieJar(), **options)
    resources.push_async_callback(session.close)
    return session


@contextmanager
def transport_errors(faults: Faults) -> Iterator[None]:
    """Raise `RetryLater` if a request never left, and `OutcomeUnknown` if it may have arrived.

    aiohttp's own messages are left out, since they can hold a socket's ticket or a proxy's password.
    """
    try:
        yield
    except (*_NOT_SENT, aiohttp.InvalidURL) as fault:
        why = getattr(fault, "strerror", None) or Notice("check the network, the proxy and api_base")
        raise faults.unreachable(why) from None
    except (aiohttp.ClientError, OSError):
        raise faults.no_clear_answer() from None


def service_time(headers: Mapping[str, str], otherwise: float | None = None) -> float:
    """Return the time of a response by the service's clock, which also dates its messages."""
    try:
        return parsedate_to_datetime(headers.get("Date", "")).timestamp()
    except ValueError:
        return otherwise or time.time()
