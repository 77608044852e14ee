"""Sends one HTTP request within limits of size and time. It follows no redirect by itself."""

import asyncio
from collections.abc import Mapping
from dataclasses import dataclass
from email.message import Message
from urllib.parse import urljoin

from yabby import __version__
from yabby.core.links import canonical, site_of
from yabby.net import Addresses, NetError
from yabby.net.http_clients import direct_client, read_limited, service_client

MAX_MEGABYTES = 25
MAX_SECONDS = 45
_HEADERS = {"user-agent": f"Mozilla/5.0 (compatible; yabby/{__version__})", "accept-encoding": "gzip"}


@dataclass(frozen=True)
class Response:
    url: str
    status: int
    content_type: str
    body: bytes
    location: str | None = None

    @property
    def media(self) -> tuple[str, str | None]:
        """The media type, and the charset if one is declared."""
        header = Message()
        header["content-type"] = self.content_type
        return header.get_content_type() if self.content_type else "", header.get_content_charset()

    @property
    def redirect(self) -> str | None:
        if self.status not in (301, 302, 303, 307, 308) or self.location is None:
            return None
        if not (target := resolved(self.url, self.location)):
            raise NetError("It redirects to something that is not a web address.")
        return target


def resolved(base: str, reference: str) -> str | None:
    try:
        return canonical(urljoin(base, reference.strip()))
    except ValueError:
        return None


async def request(
    addresses: Addresses, url: str, method: str = "GET", headers: Mapping[str, str] | None = None, body: bytes = b""
) -> Response:
    """Send a request to a canonical `url` that the agent or a page chose, at an address that has been checked."""
    return await _send(addresses, url, method, headers, body)


async def request_service(
    url: str, method: str = "GET", headers: Mapping[str, str] | None = None, body: bytes = b""
) -> Response:
    """Send a request to a service that the owner configured, which may be private or behind the proxy."""
    return await _send(None, url, method, headers, body)


async def _send(
    addresses: Addresses | None, url: str, method: str, headers: Mapping[str, str] | None, body: bytes
) -> Response:
    import httpx2

    headers = {**_HEADERS, **{name.lower(): value for name, value in (headers or {}).items()}, "host": site_of(url)}
    try:
        async with asyncio.timeout(MAX_SECONDS), direct_client() if addresses else service_client(url) as http:
            target = httpx2.URL(url)
            host, port = target.raw_host.decode(), target.port or (443 if target.scheme == "https" else 80)
            candidates = await addresses.resolve(host, port) if addresses else [host]
            while True:
                sending = http.build_request(
                    method,
                    target.copy_with(host=candidates.pop(0)),
                    headers=headers,
                    content=body or None,
                    extensions={"sni_hostname": host} if addresses else {},
                    timeout=httpx2.Timeout(None, connect=10),
                )
                try:
                    reply = await http.send(sending, stream=True)
                    break
                except (httpx2.ConnectError, httpx2.ConnectTimeout):
                    if not candidates:
                        raise
            if "," in reply.headers.get("content-encoding", ""):
                raise NetError("The reply is compressed several times over.")
            too_large = NetError(f"The reply is larger than the limit of {MAX_MEGABYTES} MB.")
            data = await read_limited(reply.aiter_bytes(), MAX_MEGABYTES * 1_000_000, too_large)
    except TimeoutError:
        raise NetError(f"{site_of(url)} did not finish its reply within {MAX_SECONDS} s.") from None
    except (httpx2.HTTPError, httpx2.InvalidURL, UnicodeError) as error:
        raise NetError(f"The request to {site_of(url)} failed: {str(error) or type(error).__name__}.") from None
    return Response(url, reply.status_code, reply.headers.get("content-type", ""), data, reply.headers.get("location"))
