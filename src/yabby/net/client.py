"""One HTTP request to a checked address, within limits of size and time. It follows no redirect by itself."""

import asyncio
import ssl
from collections.abc import Mapping
from dataclasses import dataclass
from email.message import Message
from functools import cache
from urllib.parse import urljoin

from yabby import __version__
from yabby.core.links import canonical, site_of
from yabby.net import Addresses, NetError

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


@cache
def tls() -> ssl.SSLContext:
    import httpx2

    return httpx2.create_ssl_context()


async def request(
    addresses: Addresses, url: str, method: str = "GET", headers: Mapping[str, str] | None = None, body: bytes = b""
) -> Response:
    """`url` must be canonical."""
    import httpx2

    try:
        async with asyncio.timeout(MAX_SECONDS), httpx2.AsyncClient(trust_env=False, verify=tls()) as http:
            target = httpx2.URL(url)
            host = target.raw_host.decode()
            candidates = await addresses.resolve(host, target.port or (443 if target.scheme == "https" else 80))
            while True:
                sending = http.build_request(
                    method,
                    target.copy_with(host=candidates.pop(0)),
                    headers={**_HEADERS, **{k.lower(): v for k, v in (headers or {}).items()}, "host": site_of(url)},
                    content=body or None,
                    extensions={"sni_hostname": host},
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
            data = bytearray()
            async for chunk in reply.aiter_bytes():
                data += chunk
                if len(data) > MAX_MEGABYTES * 1_000_000:
                    raise NetError(f"The reply is larger than the limit of {MAX_MEGABYTES} MB.")
    except TimeoutError:
        raise NetError(f"{site_of(url)} did not finish its reply within {MAX_SECONDS} s.") from None
    except (httpx2.HTTPError, httpx2.InvalidURL, UnicodeError) as error:
        raise NetError(f"The request to {site_of(url)} failed: {str(error) or type(error).__name__}.") from None
    return Response(
        url, reply.status_code, reply.headers.get("content-type", ""), bytes(data), reply.headers.get("location")
    )
