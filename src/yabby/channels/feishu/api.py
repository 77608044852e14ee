"""Sends the SDK's requests to Feishu's Open API, and translates its errors.

The SDK's own client blocks the event loop to fetch a token, and keeps that token process-wide even once it is refused.
"""

import asyncio
import json
import re
from collections.abc import Mapping
from typing import Any
from urllib.parse import quote

import httpx2
from lark_oapi import JSON, BaseRequest, HttpMethod
from lark_oapi.ws.const import GEN_ENDPOINT_URI, INTERNAL_ERROR, SYSTEM_BUSY

from yabby.channels import ChannelError, Credentials, MarkupRefused, OutcomeUnknown, QuotaSpent, Rejected, RetryLater
from yabby.channels.adapter import MAX_DOWNLOAD_BYTES
from yabby.channels.common import Json, nothing_sent
from yabby.channels.faults import Faults, too_large
from yabby.channels.http import AccessToken, ServiceHttp, json_of, with_limited_body
from yabby.core.notices import Notice

_STALE_TOKEN = {99991663, 99991664, 99991665, 99991666, 99991668}
_RATE_LIMITED = {230020, 99991400, 99991402, 11020, 11021}  # the SDK takes the first two for lasting refusals
_ADDRESS_BARRED, _QUOTA_SPENT, _BAD_CARD, _STILL_SENDING, _RECALLED = 99991401, 99991403, 230099, 230049, 230011
_FILTERED, _FILE_TOO_LARGE = 230028, 234037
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
        self._base, self._id, self._secret = base, credentials.app_id, credentials.secret
        self._token = AccessToken(self._new_token)
        self.faults: Faults = Faults(title, lambda: (self._secret, self._token.latest))
        self.http = ServiceHttp(self.faults)
        self.needs_check = asyncio.Event()
        """An event that is set when a call fails in a way that suggests the whole service is unreachable."""

    async def bot(self) -> Json:
        request = BaseRequest.builder().http_method(HttpMethod.GET).uri("/open-apis/bot/v3/info").build()
        return json_of(await self._authorised(request)).get("bot") or {}

    async def endpoint(self) -> Json:
        """Return the socket's settings. Its URL works only once."""
        answer = await self._log_in(GEN_ENDPOINT_URI, {"AppID": self._id, "AppSecret": self._secret})
        return answer.get("data") or {}

    async def call(self, request: BaseRequest, files: Mapping[str, bytes] | None = None) -> Json:
        return json_of(await self._authorised(request, files)).get("data") or {}

    async def download(self, request: BaseRequest) -> bytes:
        return (await self._authorised(request, is_file=True)).content

    async def _authorised(
        self, request: BaseRequest, files: Mapping[str, bytes] | None = None, is_file: bool = False
    ) -> httpx2.Response:
        fields = json.loads(JSON.marshal(request.body) or "null")
        body = {"data": fields, "files": files} if files else {"json": fields}
        method = request.http_method.name
        path = re.sub(r":(\w+)", lambda name: quote(request.paths[name[1]], safe=""), request.uri)

        async def call(token: str) -> httpx2.Response:
            headers = {"Authorization": f"Bearer {token}"}
            return await self._request(method, path, is_file, params=request.queries, headers=headers, **body)

        def code_of(response: httpx2.Response) -> object:
            """A file is a success whatever it holds, which may look like an error."""
            return 0 if is_file and response.is_success else json_of(response).get("code")

        response = await self._token.use(call, is_stale=lambda each: code_of(each) in _STALE_TOKEN)
        if code_of(response) != 0:
            raise self._channel_error(response)
        return response

    async def _new_token(self) -> tuple[str, float]:
        body = {"app_id": self._id, "app_secret": self._secret}
        answer = await self._log_in("/open-apis/auth/v3/tenant_access_token/internal", body)
        return answer.get("tenant_access_token", ""), answer.get("expire", 1_800)

    async def _log_in(self, path: str, body: Json) -> Json:
        with nothing_sent():
            response = await self._request("POST", path, json=body)
            if (answer := json_of(response)).get("code") == 0:
                return answer
            if not isinstance(error := self._channel_error(response), Rejected):
                raise error
        self.needs_check.set()
        advice = Notice(
            "Copy the App ID and the App Secret from the app's Credentials at {address}/app.", address=self._base
        )
        raise self.faults.bad_credentials(self._reason(response), advice)

    async def _request(self, method: str, path: str, is_file: bool = False, **parts: Any) -> httpx2.Response:
        try:
            async with self.http.stream(method, self._base + path, **parts) as response:
                if is_file and response.is_success:
                    return await with_limited_body(response, MAX_DOWNLOAD_BYTES)
                await response.aread()
                return response
        except (RetryLater, OutcomeUnknown):
            self.needs_check.set()
            raise

    def _channel_error(self, response: httpx2.Response) -> ChannelError:
        code, detail, title = json_of(response).get("code"), self._reason(response), self.faults.title
        if code == _QUOTA_SPENT:
            return QuotaSpent(Notice("This month's API calls in your {title} plan are used up.", title=title), 600)
        if code == _FILTERED:  # the service's words can quote the text, and would get the notice refused too
            template = (
                "Your organisation's filter in {title} refuses something in it, such as an email address or "
                "a phone number ({code})."
            )
            return Filtered(Notice(template, title=title, code=code))
        if code == _FILE_TOO_LARGE:
            return too_large(MAX_DOWNLOAD_BYTES)
        if code in _RATE_LIMITED or response.status_code == 429:
            reset = response.headers.get("x-ogw-ratelimit-reset", "")
            return self.faults.wait(max(1, int(reset)) if reset.isdecimal() else 1)
        if code in _STALE_TOKEN or code == _ADDRESS_BARRED:
            self.needs_check.set()
            template = "{title} does not let the app in: {why}. Check its status and its IP allowlist."
            return RetryLater(Notice(template, title=title, why=detail))
        if code in (None, SYSTEM_BUSY, INTERNAL_ERROR, _STILL_SENDING) or response.is_server_error:
            self.needs_check.set()
            return self.faults.no_clear_answer(detail)
        kind = {_BAD_CARD: MarkupRefused, _RECALLED: Recalled}.get(code, Rejected)
        return kind(self.faults.refusal(detail, _ADVICE.get(code)))

    def _reason(self, response: httpx2.Response) -> Notice:
        """Return the service's words, and its code, which is kept however long they are."""
        answer = json_of(response)
        words = self.faults.detail(answer.get("msg") or response.reason_phrase)
        return Notice.of(f"{words} ({answer.get('code', response.status_code)})")
