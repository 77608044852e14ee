"""`CalendarConnection`: the HTTP requests of one account, with its login, its limits, and errors that keep secrets."""

import asyncio
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING
from urllib.parse import urljoin, urlsplit

from yabby import __version__
from yabby.core.notices import Notice
from yabby.features.calendar.model import CalendarError
from yabby.features.calendar.servers.account import CalendarAccount
from yabby.net.http_clients import is_local, read_limited, service_client, tls

if TYPE_CHECKING:
    import httpx2

MAX_MEGABYTES = 20
MAX_REDIRECTS = 5
TIMEOUT_SECONDS = 30

_REDIRECTS = (301, 302, 307, 308)


class NoAnswerError(CalendarError):
    """The request may have arrived, so a write may have been made."""


@dataclass(frozen=True)
class ServerAnswer:
    url: str
    status: int
    headers: Mapping[str, str]
    body: bytes


class CalendarConnection:
    def __init__(self, account: CalendarAccount) -> None:
        self.account = account
        self._auth: httpx2.Auth | None = None
        self._headers = {"User-Agent": f"yabby/{__version__}"}

    async def request(
        self, method: str, url: str, body: str = "", headers: Mapping[str, str] | None = None
    ) -> ServerAnswer:
        """Make a request, and follow its redirects. Raises `CalendarError` if there is no answer or the login fails."""
        await asyncio.to_thread(tls)
        import httpx2

        host = self.account.host
        try:
            async with asyncio.timeout(TIMEOUT_SECONDS):
                return await self._follow(method, url, body.encode(), headers or {})
        except (TimeoutError, httpx2.TimeoutException):
            raise NoAnswerError(Notice("{host} did not answer within {n} s.", host=host, n=TIMEOUT_SECONDS)) from None
        except (httpx2.ConnectError, httpx2.ProxyError) as error:
            raise CalendarError(Notice("{host} could not be reached: {why}", host=host, why=error)) from None
        except (httpx2.HTTPError, httpx2.InvalidURL, ValueError) as error:  # their messages can quote the address
            why = type(error).__name__
            raise NoAnswerError(Notice("The connection to {host} failed: {why}", host=host, why=why)) from None

    def failure(self, answer: ServerAnswer) -> CalendarError:
        """Return the error for an unexpected status. The body is left out, since error pages repeat the address."""
        if self.account.google and answer.status == 403:
            return CalendarError(Notice("Google answered with HTTP 403. Is the CalDAV API turned on in your project?"))
        return CalendarError(
            Notice("{host} answered with HTTP {status}.", host=self.account.host, status=answer.status)
        )

    async def _follow(self, method: str, url: str, body: bytes, headers: Mapping[str, str]) -> ServerAnswer:
        import httpx2

        account = self.account
        if account.google and "Authorization" not in self._headers:
            self._headers["Authorization"] = f"Bearer {await account.google.access_token()}"
        elif account.username and not (account.google or self._auth):
            self._auth = httpx2.BasicAuth(account.username, account.password)
        for _ in range(MAX_REDIRECTS + 1):
            self._check_address(url)
            answer = await self._send(method, url, body, headers)
            wants_digest = answer.status == 401 and "digest " in answer.headers.get("www-authenticate", "").lower()
            if wants_digest and isinstance(self._auth, httpx2.BasicAuth):
                self._auth = httpx2.DigestAuth(account.username or "", account.password)
            elif answer.status == 401:
                self._headers.pop("Authorization", None)  # a token may have expired, so the next call gets a new one
                raise CalendarError(self._login_refused())
            elif (
                answer.status in _REDIRECTS or (answer.status, method) == (303, "GET")
            ) and "location" in answer.headers:
                url = urljoin(url, answer.headers["location"])
            else:
                return answer
        raise CalendarError(Notice("{host} redirects too often.", host=account.host))

    async def _send(self, method: str, url: str, body: bytes, headers: Mapping[str, str]) -> ServerAnswer:
        too_large = CalendarError(Notice("The calendar is larger than the limit of {n} MB.", n=MAX_MEGABYTES))
        options = {"auth": self._auth, "headers": {**self._headers, **headers}, "timeout": TIMEOUT_SECONDS}
        async with service_client(url, **options) as http, http.stream(method, url, content=body) as response:
            stated = int(response.headers.get("content-length", 0))
            data = await read_limited(response.aiter_bytes(), MAX_MEGABYTES * 1_000_000, too_large, stated)
        return ServerAnswer(url, response.status_code, response.headers, data)

    def _check_address(self, url: str) -> None:
        """Refuse an address that a server has named, if it leads into this network or would expose the login."""
        own, parts = self.account.host, urlsplit(url)
        host = parts.hostname or ""
        # iCloud keeps each account on a host beside the one that is signed in to.
        domain = own.partition(".")[2] if own.count(".") > 1 and not own[-1].isdigit() else own
        is_elsewhere = self.account.username and host != own and not f".{host}".endswith(f".{domain}")
        if is_elsewhere or (is_local(host) and not is_local(own)):
            raise CalendarError(Notice("{host} leads to {other}, which yabby does not follow.", host=own, other=host))
        if self.account.username and parts.scheme != "https" and not is_local(host):
            raise CalendarError(Notice("{host} is not reached by https, so the password was not sent.", host=host))

    def _login_refused(self) -> Notice:
        if self.account.google:
            return Notice("Google refused the sign-in. Run: yabby google login --calendar")
        if self.account.username:
            template = "{host} refused the name or the password. Most providers want an app password."
            return Notice(template, host=self.account.host)
        return Notice("{host} wants a username and a password.", host=self.account.host)
