"""Lets a command use a key that it never sees.

The command gets a random placeholder. For the key's own sites the proxy terminates TLS, with a certificate that only
this process and its commands trust. It replaces the placeholder with the key, and does the reverse in the reply.
"""

import base64
import json
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from secrets import token_hex
from urllib.parse import quote

import h11

from yabby.core.links import on_site
from yabby.core.skill_profile import SkillKey
from yabby.net import Stream
from yabby.net.http_peer import HttpPeer

LARGEST_REWRITTEN_BODY = 1_000_000
# These request headers are dropped, since a reply could then bring the key back encoded or in slices.
_DROPPED = re.compile(rb"proxy-.*|connection|host|accept-encoding|(?:if-)?range|upgrade|te|expect|keep-alive")
_FOR_CREDENTIALS = re.compile(
    r"\A[\w-]{0,60}(?:key|token|secret|password|auth(?:orization)?|credentials?|cookie|(?:app|client|key)[_-]?id)\Z",
    re.I,
)


class KeyPlaceholders:
    def __init__(self, keys: Mapping[str, SkillKey]) -> None:
        self._keys = keys
        self.by_name = {name: f"standin{token_hex(16)}" for name in keys}

    def substitution_for(self, site: str) -> "KeySubstitution | None":
        keys = self._keys.items()
        own = {self.by_name[name]: key for name, key in keys if any(on_site(site, each) for each in key.sites)}
        return KeySubstitution(site, own) if own else None


def _spellings(value: str) -> tuple[str, ...]:
    return value, quote(value, safe=""), json.dumps(value)[1:-1], value.replace("/", "\\/")


class KeySubstitution:
    """The replacements for one site. A key goes only in credential fields: in a title, it could be read back."""

    def __init__(self, site: str, keys: Mapping[str, SkillKey]) -> None:
        self.site, self._keys = site, keys
        self._placeholder_of = {
            spelling.encode(): placeholder.encode()
            for placeholder, key in keys.items()
            for spelling in _spellings(key.value)
        }

    def _inject(self, name: str, text: str, spell: Callable[[str], str] = str) -> str:
        for placeholder, key in self._keys.items():
            if _FOR_CREDENTIALS.search(name) or (key.place and name.lower() == key.place.lower()):
                text = text.replace(placeholder, spell(key.value))
        return text

    def in_header(self, name: bytes, value: bytes) -> bytes:
        scheme, _, given = value.partition(b" ")
        with suppress(ValueError):
            if (name, scheme.lower()) != (b"authorization", b"basic") or b"standin" in given:
                return self._inject(name.decode(), value.decode()).encode()
            real = base64.b64encode(self._inject("authorization", base64.b64decode(given).decode()).encode())
            self._placeholder_of[real] = given
            return b"Basic " + real
        return value

    def in_form(self, form: bytes) -> bytes:
        fields = (each.partition("=") for each in form.decode("latin-1").split("&"))
        escape = partial(quote, safe="")
        filled = (name + equals + self._inject(name, value, escape) for name, equals, value in fields)
        return "&".join(filled).encode("latin-1")

    def in_body(self, body: bytes, kind: bytes) -> bytes:
        with suppress(ValueError, RecursionError):
            if isinstance(fields := json.loads(body), dict):
                real = {x: self._inject(x, y) if isinstance(y, str) else y for x, y in fields.items()}
                return body if real == fields else json.dumps(real).encode()
        return self.in_form(body) if b"urlencoded" in kind else body

    def redact(self, data: bytes) -> bytes:
        for spelling in sorted(self._placeholder_of, key=len, reverse=True):
            data = data.replace(spelling, self._placeholder_of[spelling])
        return data

    def partial_key_length(self, data: bytes) -> int:
        """Return how many of the last bytes may be the start of a key."""
        sizes = range(min(len(data), max(map(len, self._placeholder_of))), 0, -1)
        return next((n for n in sizes if any(each.startswith(data[-n:]) for each in self._placeholder_of)), 0)


async def relay(client: Stream, upstream: Stream, substitution: KeySubstitution, received: bytes) -> None:
    """Pass on one request and its reply. `received` is the part of the request that has already been read."""
    command, server = HttpPeer.to_command(client, received), HttpPeer.to_site(upstream)
    with suppress(h11.ProtocolError):
        if isinstance(request := await command.receive(), h11.Request):
            if command.http.they_are_waiting_for_100_continue:
                await command.send(h11.InformationalResponse(status_code=100, headers=[]))
            await _pass_request(request, command, server, substitution)
            await _pass_reply(server, command, substitution, request.method == b"HEAD")


async def _pass_request(
    request: h11.Request, command: HttpPeer, server: HttpPeer, substitution: KeySubstitution
) -> None:
    kept = [(name, value) for name, value in request.headers if not _DROPPED.fullmatch(name)]
    headers = {name: substitution.in_header(name, value) for name, value in kept}
    headers |= {b"host": substitution.site.encode(), b"accept-encoding": b"identity", b"connection": b"close"}
    body, event = bytearray(), await command.receive()
    while isinstance(event, h11.Data) and len(body) <= LARGEST_REWRITTEN_BODY:
        body, event = body + event.data, await command.receive()
    start = bytes(body)
    if isinstance(event, h11.EndOfMessage) and body:
        start = substitution.in_body(start, headers.get(b"content-type", b""))
        headers.pop(b"transfer-encoding", None)
        headers[b"content-length"] = b"%d" % len(start)
    path, mark, query = (re.sub(rb"(?i)\Ahttps?://[^/]*", b"", request.target) or b"/").partition(b"?")
    target = path + mark + substitution.in_form(query)
    await server.send(h11.Request(method=request.method, target=target, headers=list(headers.items())))
    await server.send(h11.Data(start))
    while isinstance(event, h11.Data):
        await server.send(event)
        event = await command.receive()
    await server.send(h11.EndOfMessage())


async def _pass_reply(server: HttpPeer, command: HttpPeer, substitution: KeySubstitution, has_no_body: bool) -> None:
    if not (reply := await server.receive_reply()):
        return
    if dict(reply.headers).get(b"content-encoding", b"identity").lower() != b"identity":
        await command.send(h11.Response(status_code=502, headers=[(b"connection", b"close")]))
        await command.send(h11.Data(b"yabby: the reply is compressed, so it cannot be checked for the key.\n"))
    else:
        framing = (b"connection", b"transfer-encoding", b"" if has_no_body else b"content-length")
        headers = [(name, substitution.redact(value)) for name, value in reply.headers if name not in framing]
        await command.send(h11.Response(status_code=reply.status_code, headers=[*headers, (b"connection", b"close")]))
        held = b""
        while isinstance(event := await server.receive(), h11.Data):
            data = substitution.redact(held + event.data)
            cut = len(data) - substitution.partial_key_length(data)
            held = data[cut:]
            await command.send(h11.Data(data[:cut]))
        await command.send(h11.Data(held))
    await command.send(h11.EndOfMessage())
