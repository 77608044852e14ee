"""A fake of WeChat's iLink API, after Tencent's package `@tencent-weixin/openclaw-weixin` 2.4.9.

That package names no limits. Those on replies are the ones that its users report.
"""

import asyncio
import itertools
import time
from base64 import b64decode, b64encode
from contextlib import suppress
from hashlib import md5
from secrets import token_bytes, token_hex

from aiohttp import web
from Crypto.Cipher import AES
from Crypto.Util.Padding import pad, unpad
from markdown_it import MarkdownIt

from support.chat_apps.base import HttpChatApp, ShownMessage, Upload, hang_up
from yabby.channels.wechat import bot, login

RESTRICTED = {"ret": -2, "errmsg": "prepare failed"}
_FILES = {"photo": (2, "image_item"), "voice": (3, "voice_item"), "file": (4, "file_item"), "video": (5, "video_item")}
_UPLOAD_TYPES = {"photo": 1, "video": 2, "file": 3}
_STYLES = {"strong": "bold", "em": "italic", "s": "strike", "link": "link"}
_PAUSES = [
    (bot.WeChat, "backlog_seconds", 0.1),
    (bot.WeChat, "seconds_between_sends", 0),
    (login, "PAUSE_SECONDS", 0.02),
]
_REAL_PAUSES = [(owner, name, getattr(owner, name)) for owner, name, _ in _PAUSES]


def rendered(markdown):
    """Return the text and the styles that a CommonMark reader shows. A tag is hidden, and a picture is fetched."""
    text, styles, opened, has_picture = "", {}, {}, False
    for block in MarkdownIt("commonmark").enable(["strikethrough", "table"]).parse(markdown):
        if block.type in ("fence", "code_block"):
            styles.setdefault("block", []).append(block.content.removesuffix("\n"))
            text += f"{block.content}\n"
        elif block.type == "list_item_open":
            text += f"{block.info}{block.markup} "
        for each in block.children or ():
            name, _, side = each.type.rpartition("_")
            has_picture |= each.type == "image"
            if side == "open":
                opened[name] = len(text)
            elif side == "close":
                styles.setdefault(_STYLES[name], []).append(text[opened[name] :])
            elif each.type in ("text", "code_inline", "softbreak", "hardbreak"):
                text += each.content.replace("\u200b", "") if each.type[-5:] != "break" else "\n"
                if each.type == "code_inline":
                    styles.setdefault("code", []).append(each.content)
        text += "\n\n" if block.type == "inline" else ""
    return text.strip("\n"), styles, has_picture


class WeChat(HttpChatApp):
    kind = "wechat"
    OWNER, GUEST, STRANGER = "o9cq80Owner-1@im.wechat", "o9cq80Guest_2@im.wechat", "o9cq80Stranger3@im.wechat"
    has_buttons = streams = sends_voice = False
    transcribes, max_replies = True, 10

    async def start(self):
        self.token, self.is_linked = f"bot{self.number}@im.bot:{token_hex(16)}", True
        self.updates, self.confirmed, self._changed = [], 0, asyncio.Event()
        self.windows, self.files, self._uploads = {}, {}, {}
        self.refusal, self._tokens = RESTRICTED, set()
        """The answer to a message that WeChat does not show. It may look like a success."""
        self.attempts, self.typing, self.codes, self.statuses = [], [], [], []
        self._scan, self._ids = None, itertools.count(7_400_000_000_000_000_001)  # too large for a float
        await super().start()
        for each in _PAUSES:
            setattr(*each)

    async def close(self):
        for each in _REAL_PAUSES:
            setattr(*each)
        await super().close()

    def credentials(self):
        return {"api_base": self.url, **({"token": self.token} if self.is_linked else {})}

    def routes(self):
        return [
            web.post("/ilink/bot/get_bot_qrcode", self._qr_code),
            web.get("/ilink/bot/get_qrcode_status", self._qr_status),
            web.post("/ilink/bot/{method:.*}", self._call),
            web.post("/c2c/upload", self._upload),
            web.get("/c2c/download", self._download),
        ]

    def message(self, items, sender=None, age=0, **more):
        sender, token = sender or self.OWNER, token_hex(12)
        self._tokens.add((sender, token))
        self.windows[sender] = {"token": token, "left": self.max_replies}
        facts = {
            "message_id": next(self._ids),
            "create_time_ms": int((time.time() - age) * 1000),
            "context_token": token,
        }
        said = {"from_user_id": sender, "group_id": "", "message_type": 1, "item_list": items, **facts, **more}
        self.updates.append(said)
        self._changed.set()
        return said

    def item(self, file):
        key, name = token_bytes(16), token_hex(8)
        self.files[name] = AES.new(key, AES.MODE_ECB).encrypt(pad(file.data, 16))
        media = {"encrypt_query_param": name, "full_url": f"{self.url}/c2c/download?encrypted_query_param={name}"}
        media["aes_key"] = b64encode(key if file.kind == "photo" else key.hex().encode()).decode()
        facts = {"voice": {"text": file.words}, "file": {"file_name": file.name, "len": str(len(file.data))}}
        kind, field = _FILES[file.kind]
        return {"type": kind, field: {"media": media, **facts.get(file.kind, {})}}

    async def say(self, text, sender=None, group=None, thread=None, mention=False, file=None, **more):
        assert not group
        return self.message([self.item(file) if file else {"type": 1, "text_item": {"text": text}}], sender, **more)

    async def deliver_again(self, said):
        self.updates.append(said)
        self._changed.set()

    async def forge(self, text):
        body = {"msgs": [{"from_user_id": self.OWNER, "item_list": [{"type": 1, "text_item": {"text": text}}]}]}
        return (await self.gateway_home.http.post(f"/channels/wechat/{self.account}", json=body)).status_code

    def close_reply_window(self):
        self.windows.clear()

    async def revoke(self):
        self.is_linked, self.token = False, f"bot{self.number}@im.bot:{token_hex(16)}"
        self._changed.set()

    def secrets(self):
        return [self.token, *(each["token"] for each in self.windows.values())]

    async def go_down(self):
        await super().go_down()
        self._changed.set()

    def is_settled(self):
        return self.confirmed == len(self.updates)

    def scan(self, person=None, number=None):
        """Scan the newest code with a person's phone, which may then show a `number` to be typed in."""
        self._scan = {"code": self.codes[-1], "person": person or self.OWNER, "number": number, "is_redirected": False}

    def expire_code(self):
        self.codes.append("expired")

    def _refuse(self, why):
        self.refused.append(why)
        return {"ret": -3, "errmsg": "invalid arguments"}

    def _check_headers(self, request):
        headers = request.headers
        if headers.get("iLink-App-Id") != "bot" or not headers.get("iLink-App-ClientVersion", "").isdecimal():
            self._refuse("no app headers")
        is_signed = headers.get("AuthorizationType") == "ilink_bot_token"
        if request.method == "POST" and not (is_signed and b64decode(headers.get("X-WECHAT-UIN", "")).isdigit()):
            self._refuse("no bot headers")

    async def _qr_code(self, request):
        self._check_headers(request)
        if request.query.get("bot_type") != "3" or "local_token_list" not in await request.json():
            return web.json_response(self._refuse("a bad request for a code"))
        self.codes.append(code := token_hex(16))
        return web.json_response(
            {"ret": 0, "qrcode": code, "qrcode_img_content": f"https://example.org/q?qrcode={code}"}
        )

    async def _qr_status(self, request):
        self._check_headers(request)
        if self.statuses:
            return web.Response(status=self.statuses.pop(0))
        code, scan = request.query["qrcode"], self._scan
        if code != self.codes[-1]:
            return web.json_response({"status": "expired"})
        if not scan or scan["code"] != code:
            return web.json_response({"status": "wait"})
        if not scan["is_redirected"]:
            scan["is_redirected"] = True
            return web.json_response({"status": "scaned_but_redirect", "redirect_host": request.host})
        if scan["number"] and request.query.get("verify_code") != scan["number"]:
            return web.json_response({"status": "need_verifycode"})
        if scan["number"]:
            scan["number"] = None
            return web.json_response({"status": "scaned"})
        self.updates, self.confirmed = [], 0
        ids = {"ilink_bot_id": f"bot{self.number}@im.bot", "ilink_user_id": scan["person"]}
        return web.json_response({"status": "confirmed", "bot_token": self.token, "baseurl": self.url, **ids})

    async def _call(self, request):
        self._check_headers(request)
        method, body = request.match_info["method"], await request.json()
        if not body.get("base_info", {}).get("channel_version"):
            return web.json_response(self._refuse("no base_info"))
        if method == "getupdates":
            await self._hold(request, body)
        if self.is_down:
            return hang_up(request)
        if request.headers.get("Authorization") != f"Bearer {self.token}":
            return web.json_response({"errcode": -14, "errmsg": "session timeout"})
        answer = getattr(self, f"_{method.rpartition('/')[2]}")(body)
        is_lost = method == "sendmessage" and "message_id" in answer and self.loses_this_answer()
        return hang_up(request) if is_lost else web.json_response(answer, content_type="application/octet-stream")

    async def _hold(self, request, body):
        """Take the cursor as a receipt, and hold the poll until there is news."""
        if request.headers.get("Authorization") != f"Bearer {self.token}":
            return
        at = int(b64decode(body["get_updates_buf"]) or 0)
        self.confirmed = max(self.confirmed, at)
        self._changed.clear()
        if at >= len(self.updates):
            with suppress(TimeoutError):
                await asyncio.wait_for(self._changed.wait(), 35)

    def _getupdates(self, body):
        at, cursor = int(b64decode(body["get_updates_buf"]) or 0), b64encode(b"%d" % len(self.updates)).decode()
        return {"msgs": self.updates[at:], "get_updates_buf": cursor, "longpolling_timeout_ms": 35_000}

    def _notifystart(self, body):
        return {"ret": 0}

    def _getconfig(self, body):
        return {"ret": 0, "typing_ticket": f"ticket-{body['ilink_user_id']}"}

    def _sendtyping(self, body):
        if body["typing_ticket"] != f"ticket-{body['ilink_user_id']}":
            return self._refuse("a wrong typing ticket")
        self.typing.append(body["status"])
        return {"ret": 0}

    def _sendmessage(self, body):
        message = body["msg"]
        self.attempts.append(time.monotonic())
        person, items = message["to_user_id"], message["item_list"]
        if (message["message_type"], message["message_state"], len(items)) != (2, 2, 1) or not message["client_id"]:
            return self._refuse(f"a malformed message: {message}")
        window = self.windows.get(person)
        if (person, message.get("context_token")) not in self._tokens:
            return self._refuse("a context token that this person's messages never had")
        if not window or not window["left"] or self.must_wait():
            return self.refusal
        if not (shown := self._shown(person, items[0])):
            return self._refuse(f"a bad item: {items[0]}")
        window["left"] -= 1
        self.messages[key := next(self._ids)] = shown
        return {"message_id": key}

    def _shown(self, person, item):
        if item["type"] == 1:
            markdown = item["text_item"]["text"]
            text, styles, has_picture = rendered(markdown)
            fits = 0 < len(markdown.encode("utf-16-le")) // 2 <= 4_000
            return ShownMessage(person, text, styles, previews=has_picture) if fits else None
        kind, field = next((kind, field) for kind, (number, field) in _FILES.items() if number == item["type"])
        content = item[field]
        upload = self._uploads.get(content["media"]["encrypt_query_param"], {})
        stated = content.get("mid_size") or content.get("video_size") or content.get("len")
        if "data" not in upload or (upload["to_user_id"], upload["media_type"]) != (person, _UPLOAD_TYPES.get(kind)):
            return None
        if stated != (str(upload["rawsize"]) if kind == "file" else upload["filesize"]):
            return None
        if b64decode(content["media"]["aes_key"]).decode() != upload["aeskey"]:
            return None
        return ShownMessage(person, file=Upload(kind, content.get("file_name", ""), upload["data"]))

    def _getuploadurl(self, body):
        if body["filesize"] != (body["rawsize"] // 16 + 1) * 16 or not body.get("no_need_thumb"):
            return self._refuse(f"a bad request for an upload: {body}")
        self._uploads[body["filekey"]] = body
        return {"upload_full_url": f"{self.url}/c2c/upload?filekey={body['filekey']}"}

    async def _upload(self, request):
        upload = self._uploads[request.query["filekey"]]
        data = unpad(AES.new(bytes.fromhex(upload["aeskey"]), AES.MODE_ECB).decrypt(await request.read()), 16)
        if md5(data).hexdigest() != upload["rawfilemd5"] or "Authorization" in request.headers:
            self._refuse("a bad upload")
            return web.Response(status=400, headers={"x-error-message": "bad upload"})
        upload["data"] = data
        return web.Response(headers={"x-encrypted-param": upload["filekey"]})

    async def _download(self, request):
        if "Authorization" in request.headers:
            self._refuse("the token was sent to the CDN")
        data = self.files.get(request.query["encrypted_query_param"])
        return web.Response(status=404) if data is None else web.Response(body=data)
