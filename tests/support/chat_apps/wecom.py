"""A fake of WeCom's long connection for intelligent bots, after the vendor's Python and Node SDKs."""

import asyncio
import itertools
import json
import os
import sqlite3
from base64 import b64decode, b64encode
from contextlib import closing, suppress
from dataclasses import dataclass, field
from hashlib import md5
from urllib.parse import quote

from aiohttp import WSMsgType, web
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

from support.chat_apps.base import HttpChatApp, ShownMessage, Upload
from support.chat_apps.wecom_markup import rendered

MB = 1024 * 1024
MAX_BYTES = {"image": 10 * MB, "video": 10 * MB, "voice": 2 * MB, "file": 20 * MB}
LINK_SECONDS, REPLY_SECONDS = 300, 86_400
UPLOAD_REQUESTS_A_MINUTE = 30
TOO_FREQUENT = 846607, "aibot send msg frequency limit exceeded"


class WeComRefusal(Exception):
    """An error code and its message. `is_mistake` says that no correct client would have caused it."""

    def __init__(self, code, message, is_mistake=False):
        self.code, self.message, self.is_mistake = code, message, is_mistake


def require(holds, message, code=40058):
    if not holds:
        raise WeComRefusal(code, message, is_mistake=True)


@dataclass(eq=False)
class WeComPeer:
    socket: web.WebSocketResponse
    transport: asyncio.Transport
    pings: int = 0
    """How many WebSocket pings it has yet to answer. One follows each frame, to learn that the frame has arrived."""
    unstored: set = field(default_factory=set)


class WeCom(HttpChatApp):
    kind = "wecom"
    OWNER, GUEST, STRANGER = "ZhangSan", "li.si@tides", "woAJ2GCAAAXtWyujaWJHDDGi0mACHAAA"
    GROUP, OTHER_GROUP = "wrOgQhDgAAMYQiS5ol9G7gK9JVAAAA", "wrOgQhDgAA-cwMTB7YmDkbeBsgT_AAA"
    MENTIONS = "<@ZhangSan> <@all> `<@all>`"
    has_buttons = streams = sends_voice = gives_recordings = has_backlog = False
    transcribes = True

    def __init__(self, gateway_home, number=1):
        super().__init__(gateway_home, number)
        self.bot_id, self.secret = f"aibExample{number}", f"wecom-example-secret-{number}"
        self.is_revoked = False
        self.peers, self.subscriber = set(), None
        self.logins = self.heartbeats = 0
        self.has_written = {self.OWNER}
        """The chats in which someone has written to the bot. The owner did so to set it up."""
        self.takes_only_replies = set()
        self.replies_per_message = None
        """How many replies one message takes, if there is a limit. The SDKs do not say."""
        self.upload_requests = []
        """The time of each upload request that was let through."""
        self.disposition = 'attachment; filename="{}"'
        self.errors = {}
        """For a command, the error code that its next request gets, or None for no answer at all."""
        self.files, self.fetches, self._replies = {}, [], []
        self._requests, self._uploads, self._media, self._ids = {}, {}, {}, itertools.count(1)

    def credentials(self):
        return {"app_id": self.bot_id, "secret": self.secret, "api_base": self.url}

    def routes(self):
        return [web.get("/", self._serve), web.get("/files/{key}", self._download)]

    async def close(self):
        await self.go_down()
        await super().close()

    async def say(self, text, sender=None, group=None, thread=None, mention=False, file=None):
        if group and not mention:
            return None
        content = self.content_of(file) if file else self.text(f"@yabby {text}" if mention else text)
        return await self.post(content, sender, group)

    async def post(self, content, sender=None, group=None):
        """Send the bot a message with this content, as it is on the wire."""
        person = {"userid": sender or self.OWNER}
        where = {"chattype": "group", "chatid": group} if group else {"chattype": "single"}
        body = {"msgid": f"CAIQ/{next(self._ids)}+AI=", "aibotid": self.bot_id, "from": person, **where, **content}
        await self.deliver_again(body)
        return body

    async def deliver_again(self, said):
        person, request_id = said["from"], f"callback-{next(self._ids)}"
        chat = said.get("chatid") or person["userid"]
        self.has_written.add(chat)
        self._requests[request_id] = chat, self._now()
        if self.subscriber:
            self.subscriber.unstored.add(said["msgid"])
        await self.push({"cmd": "aibot_msg_callback", "headers": {"req_id": request_id}, "body": said})

    async def push(self, frame):
        if peer := self.subscriber:
            peer.pings += 1
            with suppress(ConnectionError):
                await peer.socket.send_json(frame)
                await peer.socket.ping()

    async def push_event(self, kind):
        body = {"msgid": str(next(self._ids)), "msgtype": "event", "event": {"eventtype": kind}}
        await self.push({"cmd": "aibot_event_callback", "headers": {"req_id": str(next(self._ids))}, "body": body})

    def text(self, text):
        return {"msgtype": "text", "text": {"content": text}}

    def content_of(self, file):
        if file.kind == "voice":
            return {"msgtype": "voice", "voice": {"content": file.words}}
        key, padding, name = os.urandom(32), 32 - len(file.data) % 32, f"f{next(self._ids)}"
        encryptor = Cipher(algorithms.AES(key), modes.CBC(key[:16])).encryptor()
        self.files[name] = file.name, encryptor.update(file.data + bytes([padding]) * padding), self._now()
        kind = "image" if file.kind == "photo" else file.kind
        link = {"url": f"{self.url}/files/{name}?sign=example-ticket", "aeskey": b64encode(key).decode().rstrip("=")}
        return {"msgtype": kind, kind: link}

    async def forge(self, text):
        return (await self.gateway_home.http.post(f"/channels/wecom/{self.account}", json=self.text(text))).status_code

    async def revoke(self):
        self.is_revoked = True

    async def go_down(self):
        await super().go_down()
        for each in list(self.peers):
            self._drop(each)

    def is_settled(self):
        """WeCom takes no acknowledgement, so this looks in yabby's inbox for what it has delivered."""
        if not (peer := self.subscriber):
            return True
        if peer.unstored:
            with closing(sqlite3.connect(f"file:{self.gateway_home.root / 'state.db'}?mode=ro", uri=True)) as database:
                rows = database.execute("SELECT external FROM inbox WHERE source = ?", [f"wecom.{self.account}"])
                peer.unstored -= {each for (each,) in rows}
        return not (peer.pings or peer.unstored)

    def _now(self):
        return self.gateway_home.clock.now().timestamp()

    def _drop(self, peer):
        peer.transport.abort()
        self.peers.discard(peer)
        if self.subscriber is peer:
            self.subscriber = None

    async def _download(self, request):
        self.fetches.append(request.match_info["key"])
        name, data, sent_at = self.files[request.match_info["key"]]
        if self._now() - sent_at > LINK_SECONDS:
            return web.Response(status=403)
        return web.Response(
            body=data, headers={"Content-Disposition": self.disposition.format(quote(name, safe="(),"))}
        )

    async def _serve(self, request):
        await (socket := web.WebSocketResponse(autoping=False, max_msg_size=MB)).prepare(request)
        self.peers.add(peer := WeComPeer(socket, request.transport))
        try:
            with suppress(ConnectionError):
                async for message in socket:
                    if message.type is WSMsgType.PONG:
                        peer.pings -= 1
                    elif message.type is WSMsgType.TEXT:
                        await self._answer(peer, json.loads(message.data))
                    elif message.type is WSMsgType.BINARY:
                        self.refused.append("a binary frame")
        finally:
            self._drop(peer)
        return socket

    async def _answer(self, peer, frame):
        command, answer = frame["cmd"], {"headers": frame["headers"], "errcode": 0, "errmsg": "ok"}
        try:
            if command in self.errors:
                if (code := self.errors.pop(command)) is None:
                    return
                raise WeComRefusal(code, "example error")
            if body := await self._run(peer, command, frame.get("body"), frame["headers"]["req_id"]):
                answer["body"] = body
        except KeyError as missing:
            self.refused.append(f"{command} lacks {missing}")
            answer |= {"errcode": 40058, "errmsg": "missing field"}
        except WeComRefusal as refusal:
            self.refused += [f"{command}: {refusal.message}"] * refusal.is_mistake
            answer |= {"errcode": refusal.code, "errmsg": f"{refusal.message}, hint: [17], from ip: 203.0.113.7"}
        if command in ("aibot_send_msg", "aibot_respond_msg") and not answer["errcode"] and self.loses_this_answer():
            self._drop(peer)
        else:
            await peer.socket.send_json(answer)

    async def _run(self, peer, command, body, request_id):
        if command == "aibot_subscribe":
            return await self._subscribe(peer, body)
        if command == "ping":
            self.heartbeats += 1
            return None
        if peer is not self.subscriber:
            raise WeComRefusal(846609, "aibot websocket not subscribed")
        if command == "aibot_respond_msg":
            require(request_id in self._requests, "invalid req_id", 846605)
            chat, asked_at = self._requests[request_id]
            if self._now() - asked_at > REPLY_SECONDS:
                raise WeComRefusal(846604, "websocket request expired")
            if self._replies.count(request_id) == self.replies_per_message:
                raise WeComRefusal(846605, "invalid req_id")
            self._replies.append(request_id)
            return self._show(chat, body)
        if command.startswith("aibot_upload"):
            if sum(self._now() - each < 60 for each in self.upload_requests) >= UPLOAD_REQUESTS_A_MINUTE:
                raise WeComRefusal(45009, "api freq out of limit")
            self.upload_requests.append(self._now())
        commands = {
            "aibot_send_msg": self._send,
            "aibot_upload_media_init": self._begin_upload,
            "aibot_upload_media_chunk": self._take_chunk,
            "aibot_upload_media_finish": self._finish_upload,
        }
        require(command in commands, "unknown command")
        return commands[command](body)

    async def _subscribe(self, peer, body):
        """The older connection is told, and gets no more messages. WeCom may leave it open for minutes."""
        if self.is_revoked or (body["bot_id"], body["secret"]) != (self.bot_id, self.secret):
            raise WeComRefusal(853000, "invalid bot_id or secret")
        await self.push_event("disconnected_event")
        self.subscriber, self.logins = peer, self.logins + 1

    def _send(self, body):
        chat, chat_type = body["chatid"], body.get("chat_type", 0)
        is_group = chat in (self.GROUP, self.OTHER_GROUP)
        if not is_group and chat not in (self.OWNER, self.GUEST, self.STRANGER):
            raise WeComRefusal(93006, "invalid chatid")
        require(chat_type in (0, 2 if is_group else 1), "invalid chatid", 93006)
        if chat in self.takes_only_replies:
            raise WeComRefusal(600039, "device type not support")
        if chat not in self.has_written:
            raise WeComRefusal(*TOO_FREQUENT)
        self._show(chat, body)

    def _show(self, chat, body):
        kind = body["msgtype"]
        require(kind == "markdown" or kind in MAX_BYTES, "invalid message type", 40008)
        if self.must_wait():
            raise WeComRefusal(*TOO_FREQUENT)
        if kind == "markdown":
            require(0 < len(body[kind]["content"].encode()) <= 20_480, "body.markdown.content exceed max length 20480")
            shown = rendered(chat, body[kind]["content"])
        else:
            uploaded_as, name, data = self._media[body[kind]["media_id"]]
            require(uploaded_as == kind, "invalid media_id", 40007)
            shown = ShownMessage(chat, file=Upload("photo" if kind == "image" else kind, name, data))
        self.messages[next(self._ids)] = shown

    def _begin_upload(self, body):
        require(5 <= body["total_size"] <= MAX_BYTES[body["type"]], "invalid file size", 40006)
        require(0 < body["total_chunks"] <= 100 and 0 < len(body["filename"].encode()) <= 256, "invalid upload")
        self._uploads[upload_id := f"upload-{next(self._ids)}"] = body, {}
        return {"upload_id": upload_id}

    def _take_chunk(self, body):
        about, chunks = self._uploads[body["upload_id"]]
        require(body["chunk_index"] in range(about["total_chunks"]), "invalid chunk_index")
        chunks[body["chunk_index"]] = chunk = b64decode(body["base64_data"], validate=True)
        require(len(chunk) <= MB // 2, "chunk too large")

    def _finish_upload(self, body):
        about, chunks = self._uploads.pop(body["upload_id"])
        data, kind = b"".join(chunks[each] for each in range(about["total_chunks"])), about["type"]
        require(len(data) == about["total_size"] and about.get("md5") in (None, md5(data).hexdigest()), "wrong data")
        starts = {"image": (b"\xff\xd8\xff", b"\x89PNG", b"GIF8"), "voice": b"#!AMR"}.get(kind, b"")
        require(data.startswith(starts), "invalid file type", 40005)
        self._media[media_id := f"media-{next(self._ids)}"] = kind, about["filename"], data
        return {"type": kind, "media_id": media_id, "created_at": str(int(self._now()))}
