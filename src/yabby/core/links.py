"""Finds URLs in text, and gives each the one spelling in which it is compared and fetched."""

import re
from contextlib import suppress
from ipaddress import ip_address
from urllib.parse import quote, urlsplit

MAX_URL_LENGTH = 8_000

_PORTS = {"http": 80, "https": 443}
URL = re.compile(r"""https?://[^\s<>"`\\\u3000-\u303f\uff00-\uffef“”‘’]+""", re.I)
_HOST = re.compile(r"[a-z0-9_](?:[a-z0-9_.-]*[a-z0-9_])?|[0-9a-f:.]+")
_KEPT = "/?%!$&'()*+,;=:@[]~|^{}"


def canonical(url: str) -> str | None:
    """Return `url` as it is sent, or None if it is no plain web address.

    The fragment and the host's letter case are dropped and nothing is decoded, so a model cannot hide data in its
    spelling of a link: two URLs that are equal here make the same request.
    """
    try:
        parts = urlsplit(url.strip())
        host, port = (parts.hostname or "").rstrip(".").encode("idna").decode(), parts.port
    except ValueError:
        return None
    if parts.scheme not in _PORTS or not _HOST.fullmatch(host) or "@" in parts.netloc or len(url) > MAX_URL_LENGTH:
        return None
    site = (f"[{host}]" if ":" in host else host) + ("" if port in (None, _PORTS[parts.scheme]) else f":{port}")
    target = (parts.path or "/") + (f"?{parts.query}" if parts.query else "")
    return f"{parts.scheme}://{site}{quote(target, _KEPT, errors='replace')}"


def site_of(url: str) -> str:
    """Return the host of a canonical URL, with its port unless that is the default."""
    return urlsplit(url).netloc


def is_loopback(host: str) -> bool:
    """Whether a host's name or address, without brackets, means this computer."""
    with suppress(ValueError):
        return ip_address(host).is_loopback or ip_address(host).is_unspecified
    return host.lower() == "localhost"


def on_site(site: str, pattern: str) -> bool:
    """Whether `site` matches `pattern`: a site, or `*.example.org` for that site and all below it."""
    return site == pattern.removeprefix("*.") or (pattern.startswith("*.") and site.endswith(pattern[1:]))


def links_in(text: str) -> set[str]:
    """Return the canonical URLs in text. Prose leaves it open where a URL ends, so each likely end is taken."""
    spellings = set()
    for found in URL.finditer(text.replace("\\/", "/")):
        whole = found[0][: MAX_URL_LENGTH + 1]
        for each in {whole, whole.replace("&amp;", "&"), whole.partition("](")[0], re.split(r"[^!-~]", whole)[0]}:
            bare = each.rstrip(".,;:!?'*_]")
            spellings |= {each, bare, bare.removesuffix(")"), bare.rstrip(").,;:!?'")}
    return set(filter(None, map(canonical, spellings)))
