"""Sends the SDK's requests to Feishu's Open API, and translates its errors.

The SDK's own client blocks the event loop to fetch a token, and keeps that token process-wide even once it is refused.
"""

import asyncio
import json
import re
import time
from collections.abc import Mapping
from contextlib import suppress
from typing import Any
from urllib.parse import quote

import httpx2
from lark_oapi import JSON, BaseRequest, HttpMethod
from lark_oapi.ws.const import GEN_ENDPOINT_URI, INTERNAL_ERROR, SYSTEM_BUSY

from yabby.channels import ChannelError, Credentials, MarkupRefused, OutcomeUnknown, QuotaSpent, Rejected, RetryLater
from yabby.channels.common import Json, nothing_sent
from yabby.core.notices import Notice
from yabby.net.http_clients import read_limited, service_client

MAX_DOWNLOAD_BYTES = 100_000_000

_NOT_SENT = (httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.PoolTimeout, httpx2.ProxyError)
_STALE_TOKEN = {99991663, 99991664, 99991665, 99991666, 99991668}
_RATE_LIMITED = {230020, 99991400, 99991402, 11020, 11021}  # the SDK takes the first two for lasting refusals
_ADDRESS_BARRED, _QUOTA_SPENT, _BAD_CARD, _STILL_SENDING, _RECALLED = 99991401, 99991403, 230099, 230049, 230011
_FILTERED, _FILE_TOO_LARGE = 230028, 234037
_TOO_LARGE = Notice(
    "It is larger than {limit} MB, the most that yabby takes from this app.", limit=MAX_DOWNLOAD_BYTES // 1000000
)
_ADVICE = {
    230002: Notice("Add the bot to that group."),
    230006: Notice("Add the Bot feature to the app, and publish a version."),
    230013: Notice("Add that person to the app's availability, and publish a version."),
    230027: Notice("Give the app that permission, and publish a version."),
    99991672: Notice("Give the app that permission, and publish a version."),
}


class Recalled(Rejected):
    """The message that the request names is gone."""


class Filtered(Rejected):
    """The organisation does not allow something that the message holds."""


class FeishuApi:
    def __init__(self, title: str, base: str, credentials: Credentials) -> None:
        self._title, self._base = title, base
        self._id, self._secret = credentials.app_id or "", credentials.secret or ""
        self._http = service_client(base, timeout=httpx2.Timeout(30, connect=10))
        self._token, self._token_expires_at = "", 0.0
        self.needs_check = asyncio.Event()
        """An event that is set when a call fails in a way that suggests the whole service is unreachable."""

    async def close(self) -> None:
        await self._http.aclose()

    async def bot(self) -> Json:
        request = BaseRequest.builder().http_method(HttpMethod.GET).uri("/open-apis/bot/v3/info").build()
        return _json(await self._authorised(request)).get("bot") or {}

    async def endpoint(self) -> Json:
        """Return the socket's settings. Its URL works only once."""
        answer = await self._log_in(GEN_ENDPOINT_URI, {"AppID": self._id, "AppSecret": self._secret})
        return answer.get("data") or {}

    async def call(self, request: BaseRequest, files: Mapping[str, bytes] | None = None) -> Json:
        return _json(await self._authorised(request, files)).get("data") or {}

    async def download(self, request: BaseRequest) -> bytes:
        return (await self._authorised(request, is_file=True)).content

    async def _authorised(
        self, request: BaseRequest, files: Mapping[str, bytes] | None = None, is_file: bool = False
    ) -> httpx2.Response:
        fields = json.loads(JSON.marshal(request.body) or "null")
        body = {"data": fields, "files": files} if files else {"json": fields}
        method = request.http_method.name
        path = re.sub(r":(\w+)", lambda name: quote(request.paths[name[1]], safe=""), request.uri)
        for _ in range(2):  # a call with a stale token has done nothing
            headers = {"Authorization": f"Bearer {await self._fresh_token()}"}
            response = await self._http_call(method, path, is_file, params=request.queries, headers=headers, **body)
            if is_file and response.is_success:  # whatever it holds, which may look like an error
                return response
            code = _json(response).get("code")
            if code == 0:
                return response
            if code not in _STALE_TOKEN:
                break
            self._token_expires_at = 0
        raise self._channel_error(response)

    async def _fresh_token(self) -> str:
        if time.time() >= self._token_expires_at:
            body = {"app_id": self._id, "app_secret": self._secret}
            answer = await self._log_in("/open-apis/auth/v3/tenant_access_token/internal", body)
            self._token = answer.get("tenant_access_token", "")
            self._token_expires_at = time.time() + answer.get("expire", 1_800) - 600
        return self._token

    async def _log_in(self, path: str, body: Json) -> Json:
        try:
            with nothing_sent():
                response = await self._http_call("POST", path, json=body)
                if (answer := _json(response)).get("code") == 0:
                    return answer
                raise self._channel_error(response)
        except Rejected:
            self.needs_check.set()
            raise RetryLater(
                Notice(
                    "{title} refuses the App ID or the App Secret: {why}. Copy them from the app's "
                    "Credentials at {address}/app.",
                    title=self._title,
                    why=self._error_detail(response),
                    address=self._base,
                )
            ) from None

    async def _http_call(self, method: str, path: str, is_file: bool = False, **parts: Any) -> httpx2.Response:
        try:
            async with self._http.stream(method, self._base + path, **parts) as response:
                if is_file and response.is_success:
                    stated = int(size) if (size := response.headers.get("content-length", "")).isdecimal() else 0
                    data = await read_limited(response.aiter_bytes(), MAX_DOWNLOAD_BYTES, Rejected(_TOO_LARGE), stated)
                    return httpx2.Response(response.status_code, content=data)
                await response.aread()
                return response
        except httpx2.HTTPError as fault:
            self.needs_check.set()
            cause = self._masked(str(fault)) or Notice("it timed out or broke off")
            if isinstance(fault, _NOT_SENT):
                raise RetryLater(Notice("{address} cannot be reached: {why}", address=self._base, why=cause)) from None
            raise OutcomeUnknown(Notice("{title} gave no clear answer: {why}", title=self._title, why=cause)) from None

    def _channel_error(self, response: httpx2.Response) -> ChannelError:
        code, detail, title = _json(response).get("code"), self._error_detail(response), self._title
        if code == _QUOTA_SPENT:
            return QuotaSpent(Notice("This month's API calls in your {title} plan are used up.", title=title), 600)
        if code == _FILTERED:  # the service's words can quote the text, and would get the notice refused too
            return Filtered(
                Notice(
                    "Your organisation's filter in {title} refuses something in it, such as an email address or "
                    "a phone number ({code}).",
                    title=title,
                    code=code,
                )
            )
        if code == _FILE_TOO_LARGE:
            return Rejected(_TOO_LARGE)
        if code in _RATE_LIMITED or response.status_code == 429:
            reset = response.headers.get("x-ogw-ratelimit-reset", "")
            seconds = max(1, int(reset)) if reset.isdecimal() else 1
            return RetryLater(Notice("{title} asks to wait {seconds} s.", title=title, seconds=seconds), seconds)
        if code in _STALE_TOKEN or code == _ADDRESS_BARRED:
            self.needs_check.set()
            return RetryLater(
                Notice(
                    "{title} does not let the app in: {why}. Check its status and its IP allowlist.",
                    title=title,
                    why=detail,
                )
            )
        if code in (None, SYSTEM_BUSY, INTERNAL_ERROR, _STILL_SENDING) or response.is_server_error:
            self.needs_check.set()
            return OutcomeUnknown(Notice("{title} gave no clear answer: {why}", title=title, why=detail))
        kind = {_BAD_CARD: MarkupRefused, _RECALLED: Recalled}.get(code, Rejected)
        return kind(Notice.sentences(Notice("{title} refuses it: {why}.", title=title, why=detail), _ADVICE.get(code)))

    def _error_detail(self, response: httpx2.Response) -> str:
        answer = _json(response)
        words = self._masked(str(answer.get("msg") or response.reason_phrase)).rstrip(".")
        return f"{words} ({answer.get('code', response.status_code)})"

    def _masked(self, text: str) -> str:
        for each in filter(None, (self._secret, self._token)):
            text = text.replace(each, "[a secret]")
        return text[:400]


def _json(response: httpx2.Response) -> Json:
    with suppress(ValueError):
        if isinstance(answer := response.json(), dict):
            return answer
    return {}
