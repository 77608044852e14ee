"""`Logins`: logs browsers in to the web app, and checks their requests.

A one-time link gives a browser two secrets: a cookie, and a proof for its local storage. A cookie goes to every port of
a host, and so to any other server on this computer. By itself it therefore opens nothing.

A change needs the proof, in a header. A link, a picture or an event stream cannot send a header, so reading needs only
the key, which is the proof's first half, in the address.
"""

import hmac
import json
from contextlib import suppress
from datetime import datetime, timedelta
from hashlib import sha256
from os import fsencode
from secrets import token_urlsafe

from starlette.requests import HTTPConnection

from yabby.config.source import ConfigSource
from yabby.core.notices import Notice
from yabby.core.protocols import Clock
from yabby.ui.web.http import Refusal
from yabby.workspace.disk import replace_file

LINK_LASTS = timedelta(minutes=10)
LOGIN_LASTS = timedelta(days=90)
MAX_LOGINS = 100
PROOF_HEADER = "x-yabby-proof"
KEY_LENGTH = 32


def with_key(address: str, key: str, separator: str = "&") -> str:
    before, mark, fragment = address.partition("#")
    return f"{before}{separator if '?' in before else '?'}key={key}{mark}{fragment}" if key else address


class Logins:
    def __init__(self, config: ConfigSource, clock: Clock) -> None:
        self._config, self._clock = config, clock
        self.cookie = f"yabby-{sha256(fsencode(self._config.home.root)).hexdigest()[:8]}"
        """The cookie's name, which differs between the homes on one computer."""
        self._codes: dict[str, datetime] = {}
        self._ends: dict[str, float] = {}
        with suppress(OSError, ValueError, TypeError, AttributeError):  # then everyone logs in again
            saved = json.loads(config.home.logins.read_bytes())
            self._ends = {signature: float(end) for signature, end in saved.items()}

    def new_code(self) -> str:
        now, code = self._clock.now(), token_urlsafe(24)
        self._codes = {signature: end for signature, end in self._codes.items() if end > now}
        self._codes[self._signed("code", code)] = now + LINK_LASTS
        return code

    def log_in(self, code: str) -> tuple[str, str] | None:
        """Return the cookie's value and the proof, or None if the code is wrong, old or used."""
        now = self._clock.now()
        if self._codes.pop(self._signed("code", code), now) <= now:
            return None
        secret = token_urlsafe(32)
        others = [(signature, end) for signature, end in self._ends.items() if end > now.timestamp()][1 - MAX_LOGINS :]
        self._save({**dict(others), self._signed("cookie", secret): (now + LOGIN_LASTS).timestamp()})
        return secret, self._signed("proof", secret)

    def log_out(self, request: HTTPConnection, everywhere: bool) -> None:
        own = self._signed("cookie", request.cookies.get(self.cookie, ""))
        self._codes.clear()
        self._save({signature: end for signature, end in self._ends.items() if signature != own and not everywhere})

    def key_of(self, request: HTTPConnection) -> str:
        """Return the key, or "" unless the request has a good cookie and shows that it has the key already."""
        key = self._proof(request)[:KEY_LENGTH]
        given = request.headers.get(PROOF_HEADER, "")[:KEY_LENGTH] or request.query_params.get("key", "")
        return key if self.has_cookie(request) and hmac.compare_digest(given.encode(), key.encode()) else ""

    def has_cookie(self, request: HTTPConnection) -> bool:
        return self._lasts(self._signed("cookie", request.cookies.get(self.cookie, "")))

    def id_of(self, request: HTTPConnection) -> str:
        """Return a name for the request's login that may be stored, since it opens nothing. It is "" for no login."""
        signature = self._signed("cookie", request.cookies.get(self.cookie, ""))
        return f"{signature}.{self._signed('id', signature)}" if self._lasts(signature) else ""

    def is_current(self, login: str) -> bool:
        """Whether the login with that id has neither expired, nor been ended by a logout or a new token."""
        signature, _, check = login.partition(".")
        return self._lasts(signature) and check == self._signed("id", signature)

    def _lasts(self, signature: str) -> bool:
        return self._ends.get(signature, 0) > self._clock.now().timestamp()

    def check(self, request: HTTPConnection) -> None:
        """Refuse a request that another site may have caused. A browser sends the cookie with those too."""
        headers = request.headers
        is_foreign = headers.get("sec-fetch-site") in ("cross-site", "same-site")
        if request.scope["method"] in ("GET", "HEAD"):
            if is_foreign and headers.get("sec-fetch-dest") != "document":
                raise Refusal(403, Notice("Another site's page may link to this one, but not load it."))
            return
        proof = self._proof(request)
        if is_foreign or not hmac.compare_digest(headers.get(PROOF_HEADER, "").encode("latin-1"), proof.encode()):
            raise Refusal(403, Notice("This browser may not change anything. Run `yabby open` to log in again."))

    def _proof(self, request: HTTPConnection) -> str:
        return self._signed("proof", request.cookies.get(self.cookie, ""))

    def _signed(self, purpose: str, secret: str) -> str:
        """Sign with the gateway's token, so that a new token ends every login."""
        token = self._config.current.gateway_token or ""
        return hmac.new(token.encode(), f"{purpose} {secret}".encode(), sha256).hexdigest()

    def _save(self, ends: dict[str, float]) -> None:
        self._ends = ends
        with suppress(OSError):  # a full disk must not shut the owner out; the login then lasts until a restart
            replace_file(self._config.home.logins, json.dumps(ends).encode(), 0o600)
