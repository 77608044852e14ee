"""Calls WeChat's iLink API, and translates its errors. Tencent has no Python SDK for it."""

from base64 import b64encode
from secrets import randbits
from typing import Any

from yabby import __version__
from yabby.channels import Credentials, Rejected, RetryLater
from yabby.channels.common import Json
from yabby.channels.faults import Faults
from yabby.channels.http import ServiceHttp, json_of
from yabby.channels.saved_state import SavedState
from yabby.core.notices import Notice

PROTOCOL_VERSION = (2, 4, 9)
"""The release of Tencent's package that this client follows."""

BASE = "https://ilinkai.weixin.qq.com"
_APP = {"iLink-App-Id": "bot", "iLink-App-ClientVersion": str(int.from_bytes(bytes(PROTOCOL_VERSION)))}
_CLIENT = {"channel_version": ".".join(map(str, PROTOCOL_VERSION)), "bot_agent": f"yabby/{__version__}"}
_RESTRICTED, _LOGIN_EXPIRED = -2, -14

NOT_LINKED = Notice("It is not linked to a phone. Run `yabby channels add wechat`, or open the web app's settings.")
LOGIN_ENDED = Notice(
    "WeChat ended the login. Unless you have linked it again, run `yabby channels add wechat`, or open the web app's "
    "settings."
)


class LoginExpired(RetryLater):
    pass


class Restricted(RetryLater):
    """WeChat's one answer to a burst of messages, to a used-up context token, and to a stale one."""


class WeChatApi:
    def __init__(self, credentials: Credentials) -> None:
        self.first_base, self._imported = (credentials.api_base or BASE).rstrip("/"), credentials.token
        self.saved = SavedState(credentials.folder, "login.json")
        """The last scan's "login", the "cursor" up to which messages are read, and whether it "gives_message_ids"."""
        self.faults = Faults(Notice("WeChat"), lambda: [self.token])
        self.http = ServiceHttp(self.faults)

    @property
    def token(self) -> str:
        """The bot's token. One in the settings, as from an import, serves until a QR code has been scanned."""
        return str(self.saved.get("login", {}).get("token") or self._imported or "")

    async def call(self, method: str, body: Json | None = None, **parts: Any) -> Json:
        if not self.token:
            raise LoginExpired(NOT_LINKED)
        base = self.saved.get("login", {}).get("base") or self.first_base
        return await self.request(
            f"{base}/ilink/bot/{method}", {**(body or {}), "base_info": _CLIENT}, self.token, **parts
        )

    async def request(self, url: str, body: Json | None = None, token: str = "", **parts: Any) -> Json:
        """POST the body or, if there is none, GET the address."""
        headers = dict(_APP)
        if body is not None:
            headers |= {
                "AuthorizationType": "ilink_bot_token",
                "X-WECHAT-UIN": b64encode(b"%d" % randbits(32)).decode(),
            }
        if token:
            headers["Authorization"] = f"Bearer {token}"
        response = await self.http.request("GET" if body is None else "POST", url, json=body, headers=headers, **parts)
        self.http.raise_if_busy(response)
        answer = json_of(response)
        codes = {answer.get("ret") or 0, answer.get("errcode") or 0} - {0}
        if _LOGIN_EXPIRED in codes or response.status_code == 401:
            raise LoginExpired(LOGIN_ENDED)
        if _RESTRICTED in codes:
            raise Restricted(Notice("WeChat takes no more messages for now (-2)."))
        if codes:
            raise Rejected(self.faults.refusal(f"{answer.get('errmsg') or ''} ({codes.pop()})"))
        if not response.is_success:  # WeChat's own refusals come with status 200, so this is a firewall's
            raise self.faults.unreachable(f"HTTP {response.status_code}")
        if not answer and response.content.strip() != b"{}":  # such as a hotel network's login page
            raise self.faults.no_clear_answer(Notice("the answer cannot be read"))
        return answer
