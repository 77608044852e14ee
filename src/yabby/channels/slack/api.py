"""Calls Slack's Web API with one attempt at each request, and translates its errors."""

import asyncio
import re
from collections.abc import Awaitable, Callable, Iterator
from contextlib import AsyncExitStack, contextmanager, nullcontext
from functools import cached_property
from io import BytesIO
from typing import Any

import aiohttp
from slack_sdk.errors import SlackApiError
from slack_sdk.web.async_client import AsyncWebClient
from slack_sdk.web.async_slack_response import AsyncSlackResponse
from yarl import URL

from yabby.channels import ChannelError, Credentials, File, MarkupRefused, OutcomeUnknown, Rejected, RetryLater
from yabby.channels.adapter import MAX_DOWNLOAD_BYTES
from yabby.channels.aiohttp_sessions import open_session, transport_errors
from yabby.channels.common import nothing_sent
from yabby.channels.faults import Faults, too_large
from yabby.core.notices import Notice
from yabby.net.http_clients import read_limited, tls

Method = Callable[..., Awaitable[AsyncSlackResponse]]

FAULTS = Faults("Slack")

_CALL_TIMEOUT, _FILE_TIMEOUT = (aiohttp.ClientTimeout(total=each, connect=10) for each in (30, 300))
_CLOSE_TIMEOUT = aiohttp.ClientWSTimeout(ws_close=2)
_BAD_TOKEN = {"invalid_auth", "not_authed", "token_revoked", "token_expired", "account_inactive"}
_ADVICE = {
    "not_in_channel": Notice("Invite the bot to that channel."),
    "channel_not_found": Notice("Check the id, and invite the bot there."),
    "user_not_found": Notice("Check the member id."),
    "messages_tab_disabled": Notice("Turn on the Messages Tab under App Home."),
}


class TokenRefused(RetryLater):
    pass


class SlackApi:
    def __init__(self, credentials: Credentials, resources: AsyncExitStack) -> None:
        self._token, self._app_token = credentials.token or "", credentials.app_token or ""
        self._base = URL((credentials.api_base or "https://slack.com").rstrip("/").removesuffix("/api"))
        self._resources = resources
        self._direct: dict[str, str] = {}
        self.on_token_refused: Callable[[TokenRefused], None] = lambda _: None

    @cached_property
    def _http(self) -> aiohttp.ClientSession:
        return open_session(self._resources, timeout=_CALL_TIMEOUT)

    @cached_property
    def web(self) -> AsyncWebClient:
        """The SDK's client. Use it through `call`, or inside `translate_errors`."""
        client = AsyncWebClient(self._token, str(self._base / "api"), session=self._http, retry_handlers=[])
        client.proxy = None  # the connector chooses it
        return client

    async def call(self, method: Method, **arguments: Any) -> AsyncSlackResponse:
        """Make a call that puts nothing in a chat."""
        with self.translate_errors():
            return await method(**arguments)

    async def log_in(self) -> tuple[AsyncSlackResponse, AsyncSlackResponse]:
        """Try both tokens, and return the bot's identity and a ticket for one socket."""
        if self._token.startswith("xapp-") and self._app_token.startswith("xoxb-"):
            raise Rejected(
                Notice("The two tokens are swapped: token is the one with xoxb-, and app_token the one with xapp-.")
            )
        if not re.fullmatch(r"xoxb-[!-~]+", self._token):
            raise Rejected(Notice("Its token must be the Bot User OAuth Token, which starts with xoxb-."))
        if not re.fullmatch(r"xapp-[!-~]+", self._app_token):
            raise Rejected(Notice("Its app_token must be an app-level token, which starts with xapp-."))
        await asyncio.to_thread(tls)  # its first call reads the certificates
        with self.translate_errors():
            return await self.web.auth_test(), await self.web.apps_connections_open(app_token=self._app_token)

    async def socket(self, url: str) -> aiohttp.ClientWebSocketResponse:
        with self.translate_errors():
            return await self._http.ws_connect(url, heartbeat=20, timeout=_CLOSE_TIMEOUT)

    async def channel_of(self, chat: str) -> str:
        """Return Slack's id for a chat. yabby knows a direct chat by its person's id, while Slack gives it another."""
        if chat.startswith(("U", "W")) and chat not in self._direct:
            self._direct[chat] = (await self.call(self.web.conversations_open, users=chat))["channel"]["id"]
        return self._direct.get(chat, chat)

    async def upload(self, file: File) -> str:
        """Upload a file and return its id. Nobody sees the file until it is shared."""
        data = await asyncio.to_thread(file.path.read_bytes)
        with self.translate_errors():
            place = await self.web.files_getUploadURLExternal(filename=file.name, length=len(data))
            url, body = place["upload_url"], BytesIO(data)
            async with self._http.post(url, data=body, timeout=_FILE_TIMEOUT) as answer:
                _require_success(answer)
        return str(place["file_id"])

    async def download(self, handle: str, name: str) -> bytes:
        """Return a file's content. `handle` is the file's URL or, if its event had none, its id."""
        with self.translate_errors():
            if "/" not in handle:
                handle = address_of((await self.web.files_info(file=handle))["file"] or {})
            url, headers = URL(handle), {"Authorization": f"Bearer {self._token}"}
            for _ in range(4):
                if not self._may_see_the_token(url):
                    break
                async with self._http.get(url, headers=headers, allow_redirects=False, timeout=_FILE_TIMEOUT) as answer:
                    if answer.status // 100 != 3:
                        return await _content(answer, name)
                    url = url.join(URL(answer.headers.get("Location", "")))
        raise Rejected(Notice("Slack does not hold that file itself. Upload a copy of it."))

    def _may_see_the_token(self, url: URL) -> bool:
        is_slacks = url.scheme == "https" and f".{url.host}".endswith(".slack.com")
        return is_slacks or (url.scheme, url.host, url.port) == (self._base.scheme, self._base.host, self._base.port)

    @contextmanager
    def translate_errors(self, is_visible: bool = False, harmless: str | None = None) -> Iterator[None]:
        """Raise `ChannelError` for library errors. The outcome can be unknown only if the request `is_visible`."""
        with nullcontext() if is_visible else nothing_sent(), transport_errors(FAULTS):
            try:
                yield
            except SlackApiError as fault:
                if not isinstance(answer := fault.response, AsyncSlackResponse):
                    raise OutcomeUnknown(Notice("Slack's answer cannot be read.")) from None
                body = answer.data if isinstance(answer.data, dict) else {}
                if not harmless or body.get("error") != harmless:
                    if isinstance(error := _channel_error(answer, body), TokenRefused):
                        self.on_token_refused(error)
                    raise error from None


def address_of(file: dict[str, str]) -> str:
    """Return a file's download URL. A PDF's url_private leads to a viewer on another host."""
    return file.get("url_private_download") or file.get("url_private") or ""


def _channel_error(answer: AsyncSlackResponse, body: dict[str, str]) -> ChannelError:
    code = str(body.get("error") or "")[:100]
    if answer.status_code == 429 or code in ("ratelimited", "rate_limited"):
        return FAULTS.wait(max(1, int(wait)) if (wait := answer.headers.get("Retry-After", "")).isdecimal() else 5)
    if answer.api_url.endswith("apps.connections.open") and code in (*_BAD_TOKEN, "missing_scope"):
        advice = Notice("Under Basic Information, make one with the scope connections:write.")
        return TokenRefused(Notice("Slack refuses the app-level token ({code}). {advice}", code=code, advice=advice))
    if code in _BAD_TOKEN:
        return TokenRefused(
            Notice("Slack refuses the bot token ({code}). Install the app again, and copy its new token.", code=code)
        )
    if code == "missing_scope":
        scope = body.get("needed", Notice("that this needs"))
        return Rejected(
            Notice(
                "The Slack app lacks the scope {scope}. Add it under OAuth & Permissions, and reinstall.", scope=scope
            )
        )
    if code in ("invalid_blocks", "invalid_blocks_format", "msg_blocks_too_long"):
        return MarkupRefused(FAULTS.refusal(code))
    if code in ("service_unavailable", "request_timeout", "team_added_to_org"):
        return RetryLater(Notice("Slack cannot take it now ({code}).", code=code))
    if code in ("", "internal_error", "fatal_error") or answer.status_code >= 500:
        return FAULTS.no_clear_answer(code or f"HTTP {answer.status_code}")
    return Rejected(FAULTS.refusal(code, _ADVICE.get(code)))


def _require_success(answer: aiohttp.ClientResponse) -> None:
    if answer.status != 200:
        kind = RetryLater if answer.status == 429 or answer.status >= 500 else Rejected
        raise kind(Notice("Slack's file server answers with status {status}.", status=answer.status))


async def _content(answer: aiohttp.ClientResponse, name: str) -> bytes:
    _require_success(answer)
    if answer.content_type == "text/html" and not name.lower().endswith((".html", ".htm")):
        raise Rejected(Notice("Slack sent its sign-in page instead. The app needs the scope files:read."))
    chunks, stated = answer.content.iter_any(), answer.content_length or 0
    return await read_limited(chunks, MAX_DOWNLOAD_BYTES, too_large(MAX_DOWNLOAD_BYTES), stated)
