"""Links the bot to a person's WeChat: shows a QR code, and waits for the phone to scan and confirm it."""

import asyncio
from contextlib import suppress
from unicodedata import normalize
from urllib.parse import urlsplit

from yabby.channels import Host, OutcomeUnknown, RetryLater
from yabby.channels.common import Json
from yabby.channels.wechat.api import WeChatApi

CODE_SECONDS = 300
"""The longest wait for one code, in case WeChat does not say that it has expired."""
PAUSE_SECONDS: float = 1

_BOT_TYPE = 3
_CODE_IS_SPENT = ("expired", "verify_code_blocked", "binded_redirect")


async def link(api: WeChatApi, host: Host) -> bool:
    """Offer one code, and return whether it was confirmed. If so, the login is saved."""
    offered = await api.request(
        f"{api.first_base}/ilink/bot/get_bot_qrcode", {"local_token_list": []}, params={"bot_type": _BOT_TYPE}
    )
    if not (offered.get("qrcode") and offered.get("qrcode_img_content")):
        raise api.faults.no_clear_answer("get_bot_qrcode")
    host.offer(offered["qrcode_img_content"])
    with suppress(TimeoutError):
        async with asyncio.timeout(CODE_SECONDS):
            if answer := await _confirmation(api, host, offered["qrcode"]):
                base = (answer.get("baseurl") or api.first_base).rstrip("/")
                api.saved.set("cursor", "")
                api.saved.set("login", {"token": answer["bot_token"], "base": base, "bot": answer.get("ilink_bot_id")})
                if person := answer.get("ilink_user_id"):
                    host.linked_by(person)
                return True
    return False


async def _confirmation(api: WeChatApi, host: Host, code: str) -> Json | None:
    base, query = api.first_base, {"qrcode": code}
    while True:
        try:
            answer = await api.request(f"{base}/ilink/bot/get_qrcode_status", params=query, timeout=40)
        except (OutcomeUnknown, RetryLater):  # a fault of the network must not cost a scan
            answer = {}
        match answer.get("status"):
            case "confirmed":
                return answer if answer.get("bot_token") else None
            case status if status in _CODE_IS_SPENT:
                await asyncio.sleep(PAUSE_SECONDS)
                return None
            case "need_verifycode":
                typed = await host.ask_for_number(was_wrong="verify_code" in query)
                query["verify_code"] = "".join(normalize("NFKC", typed).split())  # full-width digits count too
                continue
            case "scaned":
                query.pop("verify_code", None)
            case "scaned_but_redirect" if answer.get("redirect_host"):
                base = f"{urlsplit(base).scheme}://{answer['redirect_host']}"
        await asyncio.sleep(PAUSE_SECONDS)
