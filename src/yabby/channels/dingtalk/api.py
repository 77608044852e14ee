"""Calls DingTalk's HTTP API, and turns its error codes into channel errors.

The SDK's calls are not used: they block the loop, have no timeout, and return None for every kind of failure.
"""

import asyncio
from collections.abc import Awaitable, Callable
from urllib.parse import urlencode

import httpx2
from dingtalk_stream import CallbackMessage, ChatbotMessage

from yabby.channels import Credentials, File, QuotaSpent, Rejected
from yabby.channels.common import Json, nothing_sent
from yabby.channels.faults import Faults
from yabby.channels.http import FILE_TIMEOUT, AccessToken, ServiceHttp, json_of
from yabby.core.notices import Notice

# DingTalk does not say how long to wait, and each attempt may count against the month's quota.
THROTTLED_SECONDS, QPS_LIMIT_SECONDS = 60, 5

# The codes in digits are those of the older API, which takes the uploads.
_STALE_TOKEN = {"InvalidAuthentication", "invalidParameter.token.invalid", "token.notExisted", "40014", "42001"}
_TOO_FAST = {"send.too.fast", "send.byToken.tooFast", "too.many.group", "too.many.people", "90002", "90018"}
_QUOTA_SPENT = {"Forbidden.AccessDenied.ApiCountLimitForOrg", "90020"}
_NOT_PERMITTED = "Forbidden.AccessDenied.AccessTokenPermissionDenied"
_BUSY = "-1"
_GRANT_PERMISSION = Notice(
    "The DingTalk app needs the permission qyapi_robot_sendmsg. "
    "Grant it under Permissions at https://open-dev.dingtalk.com, and write to the bot again."
)


class DingTalkApi:
    def __init__(self, credentials: Credentials) -> None:
        self.client_id, self._secret = credentials.app_id or "", credentials.secret or ""
        base = (credentials.api_base or "").rstrip("/")
        self._base, self._upload_base = base or "https://api.dingtalk.com", base or "https://oapi.dingtalk.com"
        self.token = AccessToken(self._log_in)
        self.faults = Faults(Notice("DingTalk"), lambda: (self._secret, self.token.latest))
        self.http = ServiceHttp(self.faults)

    async def socket_address(self) -> str:
        """Return the address for one connection. It holds a ticket, which is a secret."""
        topics = [{"type": CallbackMessage.TYPE, "topic": ChatbotMessage.TOPIC}]
        body = {"clientId": self.client_id, "clientSecret": self._secret, "subscriptions": topics}
        answer = await self._present_credentials("gateway/connections/open", body, "ticket")
        return f"{answer['endpoint']}?{urlencode({'ticket': answer['ticket']})}"

    async def call(self, path: str, body: Json, expected: str) -> Json:
        """Make a call as the bot. An answer without the field `expected` is not clear."""
        url, body = f"{self._base}/v1.0/robot/{path}", {"robotCode": self.client_id, **body}
        return await self._with_token(
            lambda token: self.http.request("POST", url, json=body, headers={"x-acs-dingtalk-access-token": token}),
            expected,
        )

    async def upload(self, file: File, media_type: str) -> str:
        """Return the id by which a message can name the file."""
        url, data = f"{self._upload_base}/media/upload", await asyncio.to_thread(file.path.read_bytes)
        form = {"data": {"type": media_type}, "files": {"media": (file.name, data)}, "timeout": FILE_TIMEOUT}
        with nothing_sent():
            answer = await self._with_token(
                lambda token: self.http.request("POST", url, params={"access_token": token}, **form), "media_id"
            )
        return str(answer["media_id"])

    async def _log_in(self) -> tuple[str, float]:
        body = {"appKey": self.client_id, "appSecret": self._secret}
        answer = await self._present_credentials("oauth2/accessToken", body, "accessToken")
        return answer["accessToken"], answer["expireIn"]

    async def _present_credentials(self, path: str, body: Json, expected: str) -> Json:
        try:
            with nothing_sent():
                response = await self.http.request("POST", f"{self._base}/v1.0/{path}", json=body)
                return self._read(response, expected)
        except DingTalkRefusal as refusal:
            advice = Notice("Check the Client ID and the Client Secret.")
            raise self.faults.bad_credentials(refusal.why, advice) from None

    async def _with_token(self, call: Callable[[str], Awaitable[httpx2.Response]], expected: str) -> Json:
        return self._read(await self.token.use(call, lambda response: _code(response) in _STALE_TOKEN), expected)

    def _read(self, response: httpx2.Response, expected: str) -> Json:
        answer, code = json_of(response), _code(response)
        if code in _QUOTA_SPENT:
            template = "This month's API calls in your {title} plan are used up."
            raise QuotaSpent(Notice(template, title=self.faults.title))
        if code == _NOT_PERMITTED:  # like a spent quota, it lasts until the owner acts, so they must be told
            raise QuotaSpent(_GRANT_PERMISSION)
        if "QpsLimit" in code:
            raise self.faults.wait(QPS_LIMIT_SECONDS)
        if code in _TOO_FAST or response.status_code == 429 or answer.get("flowControlledStaffIdList"):
            raise self.faults.wait(THROTTLED_SECONDS)
        self.http.raise_if_busy(response)
        if answer.get("invalidStaffIdList") or answer.get("filteredStaffIdList"):  # these come with status 200
            advice = Notice("The app must be published, and available to that person.")
            raise Rejected(self.faults.refusal(Notice("the bot cannot write to that user id"), advice))
        if answer.get(expected):
            return answer
        if code in ("", _BUSY) and not response.is_client_error:
            raise self.faults.no_clear_answer(f"HTTP {response.status_code}")
        words = answer.get("message") or answer.get("errmsg") or ""
        raise DingTalkRefusal(self.faults, f"{code or f'HTTP {response.status_code}'} {words}")


class DingTalkRefusal(Rejected):
    def __init__(self, faults: Faults, why: str) -> None:
        super().__init__(faults.refusal(why))
        self.why = faults.detail(why)


def _code(response: httpx2.Response) -> str:
    answer = json_of(response)
    return str(answer.get("code") or answer.get("sub_code") or answer.get("errcode") or "")
