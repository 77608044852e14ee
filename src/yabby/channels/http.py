"""Makes an adapter's HTTP requests and downloads, once each and by yabby's rules for proxies, and keeps its token."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from typing import Any

import httpx2

from yabby.channels import Rejected
from yabby.channels.adapter import MAX_DOWNLOAD_BYTES
from yabby.channels.common import Json, nothing_sent
from yabby.channels.faults import Faults, too_large
from yabby.core.notices import Notice
from yabby.net.http_clients import direct_client, proxy_for, read_limited, tls

TIMEOUT, FILE_TIMEOUT = httpx2.Timeout(30, connect=10), httpx2.Timeout(300, connect=10)

_NOT_SENT = (httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.PoolTimeout, httpx2.ProxyError)
_MAX_REDIRECTS = 4
_RENEW_EARLY = 60  # seconds; QQ gives a new token only in the last minute of the old one

logging.getLogger("httpx2").setLevel(logging.WARNING)  # it logs each address, and some hold a token


class ServiceHttp:
    """Raises `RetryLater` if a request never left, and `OutcomeUnknown` if it may have arrived."""

    def __init__(self, faults: Faults) -> None:
        self._faults, self._is_closed = faults, False
        self._clients: dict[str | None, httpx2.AsyncClient] = {}
        """One client for each proxy. A service keeps its files on other hosts, which may need another."""

    async def close(self) -> None:
        self._is_closed = True
        while self._clients:
            await self._clients.popitem()[1].aclose()

    async def request(self, method: str, url: str, **parts: Any) -> httpx2.Response:
        """Return the response, whatever its status. `parts` are httpx's, such as `json`, `headers` and `timeout`."""
        async with self.stream(method, url, **parts) as response:
            await response.aread()
            return response

    def raise_if_busy(self, response: httpx2.Response) -> None:
        """Raise for a rate limit or a server's error. Call this once the app's own error codes have been handled."""
        if response.status_code == httpx2.codes.TOO_MANY_REQUESTS:
            wait = response.headers.get("retry-after", "")
            raise self._faults.wait(max(1, int(wait)) if wait.isdecimal() else 5)
        if response.is_server_error:
            raise self._faults.no_clear_answer(f"HTTP {response.status_code}")

    async def download(self, url: str, max_bytes: int = MAX_DOWNLOAD_BYTES) -> httpx2.Response:
        """Fetch a file from an address that the service gave. It follows redirects, and sends no credentials."""
        with nothing_sent():
            for _ in range(1 + _MAX_REDIRECTS):
                async with self.stream("GET", url, timeout=FILE_TIMEOUT) as response:
                    if response.is_success:
                        return await with_limited_body(response, max_bytes)
                    self.raise_if_busy(response)
                    if not response.next_request:
                        break
                    url = str(response.next_request.url)
        advice = Notice("Its link may have expired, so please send it again.")
        raise Rejected(self._faults.refusal(f"HTTP {response.status_code}", advice))

    @asynccontextmanager
    async def stream(self, method: str, url: str, **parts: Any) -> AsyncIterator[httpx2.Response]:
        try:
            async with (await self._client_for(url)).stream(method, url, **parts) as response:
                yield response
        except _NOT_SENT as fault:
            raise self._faults.unreachable(fault) from None
        except (httpx2.InvalidURL, httpx2.UnsupportedProtocol):
            raise Rejected(self._faults.refusal(Notice("the address is not valid"))) from None
        except httpx2.HTTPError as fault:
            raise self._faults.no_clear_answer(fault) from None

    async def _client_for(self, url: str) -> httpx2.AsyncClient:
        if not self._clients:
            await asyncio.to_thread(tls)  # its first call reads the certificates
        if self._is_closed:
            raise self._faults.not_connected()
        try:
            if (proxy := proxy_for(url)) not in self._clients:
                self._clients[proxy] = direct_client(proxy=proxy, timeout=TIMEOUT)
        except (ValueError, httpx2.InvalidURL):  # the message can hold a part of the proxy's password
            raise self._faults.unreachable(Notice("the proxy's address cannot be read")) from None
        return self._clients[proxy]


async def with_limited_body(response: httpx2.Response, max_bytes: int) -> httpx2.Response:
    """Read a streamed file. Raises `Rejected` as soon as it proves to be too large."""
    stated = int(size) if (size := response.headers.get("content-length", "")).isdecimal() else 0
    data = await read_limited(response.aiter_bytes(), max_bytes, too_large(max_bytes), stated)
    kept = {
        name: response.headers[name] for name in ("content-type", "content-disposition") if name in response.headers
    }
    return httpx2.Response(
        response.status_code, headers=[(x.encode(), y.encode()) for x, y in kept.items()], content=data
    )


def json_of(response: httpx2.Response) -> Json:
    """Return the JSON object in a response, or an empty one if it has none."""
    with suppress(ValueError):
        if isinstance(answer := response.json(), dict):
            return answer
    return {}


class AccessToken:
    """A token that expires. `log_in` returns a new one, with its lifetime in seconds."""

    def __init__(self, log_in: Callable[[], Awaitable[tuple[str, float]]]) -> None:
        self._log_in, self._expires_at, self._lock = log_in, 0.0, asyncio.Lock()
        self.latest = ""

    async def get(self) -> str:
        async with self._lock:
            if time.time() >= self._expires_at:
                with nothing_sent():
                    self.latest, seconds = await self._log_in()
                self._expires_at = time.time() + seconds - _RENEW_EARLY
        return self.latest

    async def use(
        self, call: Callable[[str], Awaitable[httpx2.Response]], is_stale: Callable[[httpx2.Response], bool]
    ) -> httpx2.Response:
        """Make a call with the token. If the service finds it stale, the call has done nothing, and is made again."""
        for _ in range(2):
            if not is_stale(response := await call(await self.get())):
                break
            self.forget()
        return response

    def forget(self) -> None:
        self._expires_at = 0
