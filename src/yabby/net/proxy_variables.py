"""Reads the proxy variables as desktops and people really set them."""

import re
from collections.abc import MutableMapping
from contextlib import suppress
from ipaddress import ip_address, ip_network

_PROXIES = ("http_proxy", "https_proxy", "all_proxy")
_SEPARATORS = re.compile(r"[\s,;|]+")


def usual_form(proxy: str) -> str:
    """Return a proxy's address as libraries take it. GNOME writes socks:// for SOCKS5, and people omit http://."""
    proxy = proxy.strip().strip("\"'")
    return re.sub(r"^socks://", "socks5://", proxy, flags=re.I) if "://" in proxy or not proxy else f"http://{proxy}"


def respell(environment: MutableMapping[str, str]) -> None:
    """Put the variables into their usual form, for the libraries and programs that read them by themselves."""
    for name, value in list(environment.items()):
        if name.lower() in _PROXIES:
            environment[name] = usual_form(value)
        elif name.lower() == "no_proxy":
            environment[name] = ",".join(_entries(value))


def is_exempt(host: str, port: int | None, no_proxy: str) -> bool:
    """Whether `no_proxy` lists the host: by name, by domain, with a wildcard, or within a range of addresses."""
    return any(_covers(each.lower(), host.lower().rstrip("."), port) for each in _entries(no_proxy))


def _entries(no_proxy: str) -> list[str]:
    return [entry for each in _SEPARATORS.split(no_proxy) if (entry := each.strip("\"'"))]


def _covers(entry: str, host: str, port: int | None) -> bool:
    entry = entry.rpartition("://")[2].rstrip("/")
    with suppress(ValueError):
        return ip_address(host) in ip_network(entry.strip("[]"), strict=False)
    if with_port := re.fullmatch(r"(\[.*\]|[^:]*):(\d+)", entry):
        return int(with_port[2]) == port and _covers(with_port[1], host, port)
    domain = entry.removeprefix("*").strip(".")
    return entry == "*" or f".{host}".endswith(f".{domain}") or (entry.endswith(".*") and host.startswith(entry[:-1]))
