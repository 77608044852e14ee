"""A fake of QQ's bot platform: tokens, the WebSocket gateway with its sessions, uploads, and the limits on replies."""

import json
from contextlib import suppress
from dataclasses import dataclass, field
from hashlib import md5, sha1
from itertools import count

from aiohttp import WSMsgType, web

from support.chat_apps.base import HttpChatApp, Upload, hang_up
from support.chat_apps.qq_markup import shown

BOT = "B07B07B07B07B07B07B07B07B07B07B0"
CHAT_EVENTS = 1 << 25
GRANTED_INTENTS = CHAT_EVENTS | 1 << 12 | 1 << 26 | 1 << 30
PASSIVE_LIMITS = {"users": (4, 3600), "groups": (5, 300)}
ACTIVE_A_MINUTE = 20
LOOKUPS_A_MINUTE = 2
MAX_CHARS = 4000
CONTENT_FIELDS = {0: "content", 2: "markdown", 7: "media"}
MESSAGE_FIELDS = {"msg_type", "msg_id", "msg_seq", "message_reference", "content"}
FILE_KINDS = {1: "photo", 2: "video", 3: "voice", 4: "file"}
FILE_STARTS = {1: (b"\xff\xd8", b"\x89PNG", b"GIF8"), 3: (b"RIFF", b"ID3", b"\x02#!SILK")}


class Refusal(Exception):
    def __init__(self, code, message, status=400, err_code=None):
        self.code, self.message, self.status, self.err_code = code, message, status, err_code or code

    def response(self):
        error = {"message": self.message, "code": self.code, "err_code": self.err_code}
        return web.json_response({name: each for name, each in error.items() if each}, status=self.status)


def too_fast():
    return Refusal(100017, "接口调用超过频率限制", err_code=40023001)


class Mistake(Refusal):
    """A refusal that a correct client never gets."""


@dataclass
class Session:
    id: str
    intents: int
    events: list = field(default_factory=list)
    confirmed: int = 0
    """The sequence number in the client's latest heartbeat."""


@dataclass
class Received:
    """A person's message, with the replies that it has had."""

    chat: str
    at: float
    numbers: set = field(default_factory=set)
    replies: int = 0


class QQ(HttpChatApp):
    kind = "qq"
    OWNER, GUEST, STRANGER = "E4F4AEA33253A2797FB897C50B81D7ED", "6E57" * 8, "57A4" * 8
    GROUP, OTHER_GROUP = "C9F778FE6ADF9D1D1DBE395BF744A33A", "07E4" * 8
    MENTIONS = f'<@{GUEST}> <qqbot-at-user id="{GUEST}" /> <qqbot-at-everyone /> @everyone'
    has_buttons = streams = sends_voice = False
    ignores_repeats = transcribes = True
    heartbeat_ms = 150
    """Far shorter than QQ's, since only a heartbeat shows which events the client has taken."""
    block_size = 1_000_000
    first_part = 0
    """The index of an upload's first part. The vendor's clients expect 1, and QQ may give either."""

    def __init__(self, gateway_home, number=1):
        super().__init__(gateway_home, number)
        self.app_id, self.secret = f"10200000{number}", f"Zq8Lm3Xv7Rt1Kc5Wn9Bd2Hf6Js4Py0G{number}"
        self.token, self.is_revoked, self._ids = f"access-{number}-0", False, count(1)
        self.session = self.socket = None
        self.logins, self.sent = [], []
        """The opcode of each login, and the body of each message that was taken."""
        self.takes_active = {self.OWNER: True}
        """Whether each chat that knows the bot takes active messages. A group's owner has to turn them on."""
        self.active_left, self.has_markdown, self.close_code, self.next_refusals = 1000, True, None, []
        self.socket_path, self.lookups = "/websocket/1", []
        """Where the socket is, and when each request for its address came."""
        self.next_answers = {}
        """Maps a piece of a path to the response that its next request gets, as from a proxy."""
        self._received, self._active, self._closed = {}, [], set()
        self._downloads, self._uploads, self._transports = {}, {}, set()

    def credentials(self):
        return {"app_id": self.app_id, "secret": self.secret, "api_base": self.url}

    def secrets(self):
        return [self.secret, self.token]

    def routes(self):
        chat = "/v2/{scope:users|groups}/{chat}"
        routes = [
            web.post("/app/getAppAccessToken", self._log_in),
            web.get("/users/@me", self._api(lambda: {"id": BOT, "username": f"yabby{self.number}"})),
            web.get("/gateway", self._api(self._look_up)),
            web.get("/websocket/{number}", self._connect),
            web.get("/download", self._download),
            web.put("/cos/{upload}/{index}", self._put_part),
            web.post(f"{chat}/messages", self._api(self._send)),
            web.post(f"{chat}/upload_prepare", self._api(self._prepare)),
            web.post(f"{chat}/upload_part_finish", self._api(self._finish_part)),
            web.post(f"{chat}/files", self._api(self._complete)),
        ]
        return [web.route(each.method, each.path, self._unless_answered(each.handler)) for each in routes]

    def _unless_answered(self, handler):
        async def handle(request):
            piece = next((each for each in self.next_answers if each in request.path), None)
            return self.next_answers.pop(piece) if piece else await handler(request)

        return handle

    async def say(self, text, sender=None, group=None, thread=None, mention=False, file=None, **fields):
        """`fields` replace those of the event. Without a mention, a group is taken to let the bot read everything."""
        sender = sender or self.OWNER
        chat, key = group or sender, "member_openid" if group else "user_openid"
        data = {
            "id": f"ROBOT1.0_{next(self._ids)}.Zm9v-YmFy!",
            "author": {"id": sender, key: sender, "username": "Lin", "bot": False},
            "content": f" {text} " if mention else text,
            "timestamp": "2027-03-01T17:00:00+08:00",
            "message_type": 0,
            **({"group_id": group, "group_openid": group} if group else {}),
            **({"attachments": [self.attachment(file)]} if file else {}),
            **fields,
        }
        self._received[data["id"]] = Received(chat, self._now())
        self.takes_active.setdefault(chat, not group)
        self._closed.discard(chat)
        said = ("GROUP_AT" if mention else "GROUP") if group else "C2C", data
        await self.deliver_again(said)
        return said

    def attachment(self, file):
        def address(data):
            self._downloads[key := str(next(self._ids))] = data
            return f"{self.url}/download?appid=1406&fileid={key}&rkey=CAQSKAB6JWENi5LM"

        if file.kind == "voice":
            silk = {"content_type": "voice", "filename": "0a1b.amr", "url": address(b"\x02#!SILK_V3"), "size": 10}
            return {**silk, "voice_wav_url": address(file.data), "asr_refer_text": file.words}
        content_type = "image/jpeg" if file.kind == "photo" else "file"
        return {"content_type": content_type, "filename": file.name, "url": address(file.data), "size": len(file.data)}

    async def deliver_again(self, said):
        if self.session and self.session.intents & CHAT_EVENTS:
            await self.dispatch(f"{said[0]}_MESSAGE_CREATE", said[1])

    async def dispatch(self, name, data):
        self.session.events.append(frame := {"op": 0, "s": len(self.session.events) + 1, "t": name, "d": data})
        if self.socket is not None:
            with suppress(ConnectionError):
                await self.socket.send_json(frame)

    async def forge(self, text):
        data = {"id": "ROBOT1.0_forged", "author": {"user_openid": self.OWNER}, "content": text}
        body, headers = {"op": 0, "t": "C2C_MESSAGE_CREATE", "d": data}, {"X-Signature-Ed25519": "0" * 128}
        return (
            await self.gateway_home.http.post(f"/channels/qq/{self.account}", json=body, headers=headers)
        ).status_code

    def close_reply_window(self):
        self._closed = set(self.takes_active)
        for each in self._received.values():
            each.at = float("-inf")

    def expire_session(self):
        """Forget the session and its events, as QQ does at some time after a connection has ended."""
        self.session = None

    def expire_token(self):
        self.token = f"access-{self.number}-{next(self._ids)}"

    async def revoke(self):
        self.is_revoked = True
        self.expire_token()

    async def go_down(self):
        await super().go_down()
        self.socket = None
        for each in list(self._transports):
            each.abort()

    def is_settled(self):
        return self.socket is not None and bool(self.session) and self.session.confirmed == len(self.session.events)

    def _now(self):
        return self.gateway_home.clock.now().timestamp()

    async def _log_in(self, request):
        if self.is_revoked or await request.json() != {"appId": self.app_id, "clientSecret": self.secret}:
            return web.json_response({"code": 100016, "message": "invalid appid or secret"})
        return web.json_response({"access_token": self.token, "expires_in": "7200"})

    def _look_up(self):
        self.lookups.append(now := self._now())
        if sum(now - each < 60 for each in self.lookups) > LOOKUPS_A_MINUTE:
            raise too_fast()
        return {"url": f"ws{self.url[4:]}{self.socket_path}"}

    async def _connect(self, request):
        if request.path != self.socket_path:
            return web.Response(status=404)
        await (socket := web.WebSocketResponse(timeout=0.1)).prepare(request)
        self._transports.add(transport := request.transport)
        try:
            with suppress(ConnectionError):
                await socket.send_json({"op": 10, "d": {"heartbeat_interval": self.heartbeat_ms}})
                async for each in socket:
                    if each.type == WSMsgType.TEXT:
                        await self._take_frame(socket, json.loads(each.data))
        finally:
            self._transports.discard(transport)
            if self.socket is socket:
                self.socket = None
        return socket

    async def _take_frame(self, socket, frame):
        op, data = frame["op"], frame["d"]
        if op == 1:
            if self.socket is socket and self.session:
                self.session.confirmed = data or 0
            return await socket.send_json({"op": 11})
        self.logins.append(op)
        if op not in (2, 6):
            return await self._close_for_a_mistake(socket, 4001)
        if self.close_code or data["token"] != f"QQBot {self.token}":
            return await socket.close(code=self.close_code or 4004)
        if op == 2:
            if data["intents"] & ~GRANTED_INTENTS or data["shard"] != [0, 1]:
                return await self._close_for_a_mistake(socket, 4014 if data["shard"] == [0, 1] else 4010)
            self.session, self.socket = Session(f"session-{next(self._ids)}", data["intents"]), socket
            user = {"id": "6158788878435714165", "username": f"yabby{self.number}", "bot": True}
            return await self.dispatch("READY", {"version": 1, "session_id": self.session.id, "user": user})
        if not self.session or data["session_id"] != self.session.id:
            return await socket.send_json({"op": 9, "d": False})
        if not 0 < (at := data["seq"]) <= len(self.session.events):
            return await self._close_for_a_mistake(socket, 4007)
        self.socket = None
        while at < len(self.session.events):
            if (event := self.session.events[at])["t"] != "RESUMED":
                await socket.send_json(event)
            at += 1
        self.socket = socket
        return await self.dispatch("RESUMED", "")

    async def _close_for_a_mistake(self, socket, code):
        self.refused.append(f"closed with {code}")
        await socket.close(code=code)

    def _api(self, answer):
        async def handle(request):
            try:
                if request.headers.get("Authorization") != f"QQBot {self.token}":
                    raise Refusal(11244, "token not exist or expire", 500)
                if self.next_refusals:
                    raise self.next_refusals.pop(0)
                body = [await request.json()] if request.method == "POST" else []
                result = answer(*body, **request.match_info)
            except Refusal as refusal:
                if isinstance(refusal, Mistake):
                    self.refused.append(f"{request.path}: {refusal.message}")
                return refusal.response()
            is_lost = request.path.endswith("/messages") and self.loses_this_answer()
            return hang_up(request) if is_lost else web.json_response(result)

        return handle

    def _send(self, body, scope, chat):
        if (scope == "groups") != (chat in (self.GROUP, self.OTHER_GROUP)):
            raise Mistake(11255, "invalid request")
        content = CONTENT_FIELDS.get(body.get("msg_type"))
        if not body.get(content) or body.keys() - MESSAGE_FIELDS - {content} or {"markdown", "content"} <= body.keys():
            raise Mistake(22006, "消息类型与内容不匹配")
        text = body["markdown"]["content"] if content == "markdown" else body.get("content", "")
        if len(text) > MAX_CHARS:
            raise Mistake(40054007, "消息长度超限")
        if self.must_wait():
            raise too_fast()
        received = self._check_passive(body, scope, chat) if "msg_id" in body else self._check_active(chat)
        if content == "markdown" and not self.has_markdown:
            raise Refusal(304041, "reply message not allow markdown", 500)
        message = shown(chat, text, content == "markdown")
        if content == "media":
            upload = self._uploads.get(body["media"]["file_info"].removeprefix("info-"), {})
            if upload.get("chat") != chat or "file" not in upload:
                raise Mistake(304080, "文件信息无效")
            message.file = upload["file"]
        if received:
            received.replies += 1
        else:
            self._active.append((chat, self._now()))
            self.active_left -= 1
        self.sent.append(body)
        self.messages[sent := f"ROBOT1.0_sent{next(self._ids)}"] = message
        return {"id": sent, "timestamp": "2027-03-01T17:00:01+08:00"}

    def _check_passive(self, body, scope, chat):
        """A number is spent even if the message is then refused, which is the worse case for a client."""
        received, (max_replies, seconds) = self._received.get(body["msg_id"]), PASSIVE_LIMITS[scope]
        if not received or received.chat != chat:
            raise Mistake(40034024, "请求参数msg_id无效或越权")
        if self._now() - received.at > seconds:
            raise Refusal(40034031 if scope == "groups" else 40034005, "msgid已经过期,不能回复")  # QQ has both codes
        if (number := body.get("msg_seq", 1)) in received.numbers:
            raise Refusal(40054005, "消息被去重，请检查请求msgseq")
        if received.replies >= max_replies:
            raise Refusal(40034128, "回复消息失败，被动回复时间或者次数超过限制")
        received.numbers.add(number)
        return received

    def _check_active(self, chat):
        if chat in self._closed or not self.takes_active.get(chat, chat not in (self.GROUP, self.OTHER_GROUP)):
            raise Refusal(40034105, "主动消息失败, 无权限")
        if chat not in self.takes_active:
            raise Refusal(40054004, "无好友关系")
        recent = sum(to == chat and self._now() - at < 60 for to, at in self._active)
        if recent >= ACTIVE_A_MINUTE or not self.active_left:
            raise Refusal(40034100, "主动消息发送超过频控限制")

    async def _download(self, request):
        data = self._downloads.get(request.query["fileid"])
        return web.Response(status=404) if data is None else web.Response(body=data)

    def _prepare(self, body, scope, chat):
        if body.keys() != {"file_type", "file_size", "file_name", "md5", "sha1", "md5_10m"}:
            raise Mistake(40061001, "请求参数无效")
        if body["file_size"] > (30 if body["file_type"] == 1 else 100) * 2**20:
            raise Refusal(850031, "上传文件超过大小限制")
        self._uploads[upload := str(next(self._ids))] = {**body, "chat": chat, "put": {}, "finished": {}}
        indexes = range(self.first_part, self.first_part - (-body["file_size"] // self.block_size))
        parts = [{"index": each, "presigned_url": f"{self.url}/cos/{upload}/{each}?sign=abc"} for each in indexes]
        return {"upload_id": upload, "block_size": str(self.block_size), "parts": parts}

    async def _put_part(self, request):
        if "Authorization" in request.headers:
            self.refused.append("The token went to the storage host.")
        self._uploads[request.match_info["upload"]]["put"][int(request.match_info["index"])] = await request.read()
        return web.Response()

    def _finish_part(self, body, scope, chat):
        upload = self._uploads[body["upload_id"]]
        data = upload["put"].get(body["part_index"], b"")
        if (len(data), md5(data).hexdigest()) != (body["block_size"], body["md5"]):
            raise Mistake(40061001, "The part is not the one that was put.")
        upload["finished"][body["part_index"]] = data
        return {}

    def _complete(self, body, scope, chat):
        upload = self._uploads[body["upload_id"]]
        data = b"".join(each for _, each in sorted(upload["finished"].items()))
        hashes = [md5(data).hexdigest(), sha1(data).hexdigest(), md5(data[:10_002_432]).hexdigest()]
        if hashes != [upload["md5"], upload["sha1"], upload["md5_10m"]]:
            raise Mistake(40061001, "The file is not the one that was announced.")
        if not data.startswith(FILE_STARTS.get(upload["file_type"], b"")):
            raise Refusal(850019, "富媒体文件格式不支持")
        upload["file"] = Upload(FILE_KINDS[upload["file_type"]], upload["file_name"], data)
        return {"file_uuid": body["upload_id"], "file_info": f"info-{body['upload_id']}", "ttl": 86400}
