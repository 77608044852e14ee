"""Tells whether a model runs on the owner's own server, which makes it free and may make it slow."""

import socket
from ipaddress import ip_address, ip_network
from urllib.parse import urlsplit

from yabby.core.prompt.request import Request
from yabby.core.protocols import Pace

QUIET_SECONDS = 300.0
"""The longest silence that is allowed. A reasoning model may think for minutes, and send nothing meanwhile."""
HOSTED_TOKENS_A_SECOND, OWN_TOKENS_A_SECOND = 5.0, 1.0
PROMPT_TOKENS_A_SECOND = 20.0
"""The speed at which a laptop with no graphics card reads a prompt."""

_LONGEST_READING = 1800.0
_OWN_ENDINGS = (".localhost", ".local", ".lan", ".internal", ".home.arpa", ".ts.net")
# Some reserved ranges are left out: some proxies answer every look-up with an address in 198.18.0.0/15 or fc00::/8.
_OWN_NETWORKS = (
    *("127.0.0.0/8", "0.0.0.0/32", "10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "169.254.0.0/16", "100.64.0.0/10"),
    *("::1/128", "fd00::/8", "fe80::/10"),
)


def is_own(url: str) -> bool:
    """Whether the URL is on this computer or a private network. This may look the name up, which blocks."""
    host = (urlsplit(url).hostname or "").rstrip(".")
    if host.endswith(_OWN_ENDINGS) or not {".", ":"} & set(host):
        return True
    try:
        addresses = [ip_address(each[4][0]) for each in socket.getaddrinfo(host, None)]
    except (OSError, ValueError):
        return False
    return all(any(address in ip_network(each) for each in _OWN_NETWORKS) for address in addresses)


def pace(request: Request, on_own_server: bool) -> Pace:
    if not on_own_server:
        return Pace(0, QUIET_SECONDS, HOSTED_TOKENS_A_SECOND)
    return Pace(min(request.size / PROMPT_TOKENS_A_SECOND, _LONGEST_READING), QUIET_SECONDS, OWN_TOKENS_A_SECOND)
