"""A fake DingTalk: the Stream gateway, the bot's API, the older API that takes uploads, and the file server."""

import json
import time
from base64 import b64encode
from collections import Counter
from contextlib import suppress
from itertools import count

from aiohttp import WSMsgType, web

from support.chat_apps.base import HttpChatApp, ShownMessage, Upload, hang_up
from support.chat_apps.dingtalk_markup import read_markdown, read_text

TOPIC = "/v1.0/im/bot/messages/get"
CORP = "ding0example0corp"

_TEMPLATES = {
    "sampleText": {"content"},
    "sampleMarkdown": {"title", "text"},
    "sampleImageMsg": {"photoURL"},
    "sampleAudio": {"mediaId", "duration"},
    "sampleFile": {"mediaId", "fileName", "fileType"},
}
_MAX_UPLOAD = {"image": 20 << 20, "voice": 2 << 20, "video": 20 << 20, "file": 20 << 20}
_SIGNATURES = {"image": (b"\xff\xd8", b"\x89PNG", b"GIF8", b"BM"), "voice": (b"OggS", b"#!AMR")}


class DingTalkError(Exception):
    """`fair` means that a correct client can get this answer too."""

    def __init__(self, code, status=400, fair=False):
        self.code, self.status, self.fair = code, status, fair


def require(condition, code, **how):
    if not condition:
        raise DingTalkError(code, **how)


class DingTalk(HttpChatApp):
    kind = "dingtalk"
    OWNER, GUEST, STRANGER = "manager1234", "0147258369-8602", "cidney"
    GROUP, OTHER_GROUP = "cidT1bF5y/q0Zr8Kc+mN7vLwA==", "cid6KeBBLoveMJOGXoYKF5x7EeiodoA9/xVb+2Lq0TzYw3U="
    MENTIONS = "@所有人 @all @manager1234"
    has_styles = False
    """It has bold, italics, links and code, but no strike-through."""
    has_buttons = streams = has_backlog = False
    transcribes = True

    def __init__(self, gateway_home, number=1):
        super().__init__(gateway_home, number)
        self.client_id, self.bot = f"dingexample{number}", f"$:LWCP_v1:$bot{number}+/=="
        self.secret = f"example-client-secret-{number}"
        self.staff = {self.OWNER: "Olive", self.GUEST: "Gus", self.STRANGER: "Sam"}
        self.calls, self.pings = Counter(), 0
        self.may_send = True
        """Whether the app has the permission qyapi_robot_sendmsg."""
        self.faults = {}
        """Maps the last part of a path to the answers to its next calls, each a status and a body."""
        self.templates = []
        """The `msgKey` of each message that was sent."""
        self.sockets, self.unacknowledged, self.tokens = {}, {}, set()
        self._ids, self._issued = count(1), []
        self._tickets, self._files, self._media, self._sessions = {}, {}, {}, {}

    def credentials(self):
        return {"app_id": self.client_id, "secret": f"example-client-secret-{self.number}", "api_base": self.url}

    def secrets(self):
        return [*super().secrets(), *self._issued]

    def routes(self):
        calls = {
            "/v1.0/oauth2/accessToken": self._access_token,
            "/v1.0/gateway/connections/open": self._open,
            "/v1.0/robot/oToMessages/batchSend": self._send_to_people,
            "/v1.0/robot/groupMessages/send": self._send_to_group,
            "/v1.0/robot/messageFiles/download": self._locate,
            "/robot/sendBySession": self._send_by_session,
            "/media/upload": self._upload,
        }
        posts = [web.post(path, self._served(handler)) for path, handler in calls.items()]
        return [*posts, web.get("/connect", self._connect), web.get("/files/{key}", self._download)]

    # What people do

    async def say(self, text, sender=None, group=None, thread=None, mention=False, file=None):
        if group and (not mention or (file and file.kind != "photo")):
            return None
        if not file:
            return await self.post({"msgtype": "text", "text": {"content": f"{' ' * mention}{text}"}}, sender, group)
        kind, content = {"photo": "picture", "voice": "audio"}.get(file.kind, file.kind), self.hold(file)
        if text or group:
            parts = [*[{"text": "@Yabby"}] * mention, {"text": text}, {"type": "picture", **content}]
            kind, content = "richText", {"richText": parts}
        return await self.post({"msgtype": kind, "content": content}, sender, group)

    def hold(self, file):
        """Return the content of a message with this file."""
        self._files[code := f"mIofN/+{next(self._ids)}=="] = file
        more = {"file": {"fileName": file.name}, "voice": {"duration": 1000, "recognition": file.words}}
        return {"downloadCode": code, **more.get(file.kind, {})}

    async def post(self, fields, sender=None, group=None):
        """Send a message with these fields over the usual ones. A field that is None is left out."""
        sender, now = sender or self.OWNER, int(1000 * time.time())
        self._sessions[session := f"session{next(self._ids)}"] = group or sender
        mention = {"atUsers": [{"dingtalkId": self.bot}], "isInAtList": True, "conversationTitle": "Club"}
        usual = {
            "msgId": f"msg+/{next(self._ids)}==",
            "createAt": now,
            "conversationType": "2" if group else "1",
            "conversationId": group or f"cid{b64encode(sender.encode().ljust(32)).decode()}",
            "senderId": f"$:LWCP_v1:${b64encode(sender.encode()).decode()}",
            "senderStaffId": sender if sender in self.staff else None,
            "senderCorpId": CORP if sender in self.staff else None,
            "senderNick": self.staff.get(sender, sender),
            "chatbotCorpId": CORP,
            "chatbotUserId": self.bot,
            "robotCode": self.client_id,
            "sessionWebhook": f"{self.url}/robot/sendBySession?session={session}",
            "sessionWebhookExpiredTime": now + 5_400_000,
            **(mention if group else {}),
        }
        await self.deliver_again(said := {key: each for key, each in (usual | fields).items() if each is not None})
        return said

    async def deliver_again(self, said):
        await self.push("CALLBACK", TOPIC, said)

    async def forge(self, text):
        body = {"msgtype": "text", "text": {"content": text}, "senderStaffId": self.OWNER, "conversationType": "1"}
        headers = {"timestamp": str(int(1000 * time.time())), "sign": "AAAA"}
        path = f"/channels/dingtalk/{self.account}"
        return (await self.gateway_home.http.post(path, json=body, headers=headers)).status_code

    async def revoke(self):
        self.secret = None
        self.tokens.clear()

    async def go_down(self):
        await super().go_down()
        for request in self.sockets.values():
            hang_up(request)
        self.sockets.clear()

    def is_settled(self):
        return not self.unacknowledged

    # Stream mode

    async def push(self, kind, topic, data):
        """Send a frame once. It is lost if no socket is open, or if the socket closes before the frame is read."""
        if not self.sockets:
            return
        socket, headers = list(self.sockets)[-1], {"topic": topic, "contentType": "application/json"}
        if topic == "disconnect":
            del self.sockets[socket]
        else:
            headers |= {"messageId": f"213d_{next(self._ids)}", "time": str(int(1000 * time.time()))}
            self.unacknowledged[headers["messageId"]] = socket, data if kind == "SYSTEM" else None
        with suppress(ConnectionError):
            await socket.send_json({"specVersion": "1.0", "type": kind, "headers": headers, "data": json.dumps(data)})

    async def _connect(self, request):
        if time.monotonic() > self._tickets.pop(request.query.get("ticket"), 0):
            self.refused.append("a ticket that is used, old or unknown")
            return web.Response(status=401)
        await (socket := web.WebSocketResponse(autoping=False)).prepare(request)
        self.sockets[socket] = request
        try:
            async for frame in socket:
                if frame.type is WSMsgType.TEXT:
                    self._acknowledge(frame.json())
                elif frame.type is WSMsgType.PING:
                    self.pings += 1
                    await socket.pong(frame.data)
                elif frame.type is WSMsgType.BINARY:
                    self.refused.append("a binary frame")
        finally:
            self.sockets.pop(socket, None)
            self.unacknowledged = {key: x for key, x in self.unacknowledged.items() if x[0] is not socket}
        return socket

    def _acknowledge(self, answer):
        if "reason" in json.loads(answer["data"]):  # the SDK answers a request to disconnect, which needs no answer
            return
        socket, echo = self.unacknowledged.pop(answer["headers"].get("messageId"), (None, None))
        is_whole = answer["code"] == 200 and answer["headers"]["contentType"] == "application/json"
        if not (socket is not None and is_whole and echo in (None, json.loads(answer["data"]))):
            self.refused.append(("a wrong acknowledgement", answer))

    # The API

    def _served(self, handler):
        async def serve(request):
            self.calls[name := request.path.rpartition("/")[2]] += 1
            if self.faults.get(name):
                await request.read()
                status, body = self.faults[name].pop(0)
                return web.json_response(body, status=status)
            shown_before = len(self.messages)
            try:
                answer = await handler(request)
            except DingTalkError as error:
                if not error.fair:
                    self.refused.append((name, error.code))
                if isinstance(error.code, int):
                    return web.json_response({"errcode": error.code, "errmsg": "不合法的参数"})
                return web.json_response({"code": error.code, "message": "请求被拒绝"}, status=error.status)
            is_lost = len(self.messages) > shown_before and self.loses_this_answer()
            return hang_up(request) if is_lost else web.json_response(answer)

        return serve

    async def _json(self, request):
        require(request.content_type == "application/json", "invalidParameter.msgBody.invalid")
        return await request.json()

    async def _as_bot(self, request):
        require(request.headers.get("x-acs-dingtalk-access-token") in self.tokens, "InvalidAuthentication", fair=True)
        given = await self._json(request)
        require(self.may_send, "Forbidden.AccessDenied.AccessTokenPermissionDenied", status=403, fair=True)
        require(given.get("robotCode") == self.client_id, "invalidParameter.robotCode.notExsit")
        return given

    async def _access_token(self, request):
        given = await self._json(request)
        is_right = (given["appKey"], given["appSecret"]) == (self.client_id, self.secret)
        require(is_right, "invalidClientIdOrSecret", fair=True)
        if not self.tokens:  # until it expires, everyone gets the same one
            self._issued.append(f"example-access-token-{next(self._ids)}")
            self.tokens.add(self._issued[-1])
        return {"accessToken": next(iter(self.tokens)), "expireIn": 7200}

    async def _open(self, request):
        given = await self._json(request)
        is_right = (given["clientId"], given["clientSecret"]) == (self.client_id, self.secret)
        require(is_right, "authFailed", status=401, fair=True)
        require({"type": "CALLBACK", "topic": TOPIC} in given["subscriptions"], "invalidParameter.subscriptions")
        self._issued.append(ticket := f"example+ticket/{next(self._ids)}")
        self._tickets[ticket] = time.monotonic() + 90
        return {"endpoint": f"{self.url.replace('http', 'ws', 1)}/connect", "ticket": ticket}

    async def _send_to_people(self, request):
        given = await self._as_bot(request)
        require(isinstance(given.get("userIds"), list) and given["userIds"], "invalidParameter.userIds.empty")
        [person] = given["userIds"]
        answer = {"processQueryKey": "none", "invalidStaffIdList": [], "flowControlledStaffIdList": []}
        if person not in self.staff:
            return answer | {"invalidStaffIdList": [person]}
        if self.must_wait():
            return answer | {"flowControlledStaffIdList": [person]}
        return answer | {"processQueryKey": self._show(person, given)}

    async def _send_to_group(self, request):
        given = await self._as_bot(request)
        group = given.get("openConversationId")
        require(group in (self.GROUP, self.OTHER_GROUP), "invalidParameter.openConversationId.invalid")
        require(not self.must_wait(), "send.too.fast", fair=True)
        return {"processQueryKey": self._show(group, given)}

    async def _send_by_session(self, request):
        given, chat = await self._json(request), self._sessions.get(request.query.get("session"))
        require(chat and given["msgtype"] == "text", 300001)
        self.messages[f"key{next(self._ids)}"] = shown = read_text(chat, given["text"]["content"])
        shown.pings = any(given.get("at", {}).values())
        return {"errcode": 0, "errmsg": "ok"}

    def _show(self, chat, given):
        """Show a message from the API. Its templates cannot mention anybody."""
        template, source = given.get("msgKey"), given.get("msgParam")
        require(template in _TEMPLATES, "invalidParameter.msgKey.invalid")
        require(isinstance(source, str), "invalidParameter.msgParam.invalid")
        require(len(source.encode()) <= 15_000, "invalidParameter.msgParam.tooLong")
        fields = json.loads(source)
        require(set(fields) == _TEMPLATES[template], "invalidParameter.param.invalid")
        require(all(isinstance(each, str) and each.strip() for each in fields.values()), "miss.param.text")
        if template == "sampleText":
            shown = read_text(chat, fields["content"])
        elif template == "sampleMarkdown":
            shown = read_markdown(chat, fields["text"])
        else:
            shown = ShownMessage(chat, file=self._file_in(template, fields))
        self.templates.append(template)
        self.messages[key := f"key{next(self._ids)}"] = shown
        return key

    def _file_in(self, template, fields):
        media_type, name, data = self._media.get(fields.get("mediaId") or fields["photoURL"], (None, "", b""))
        wanted, kind = {"sampleImageMsg": ("image", "photo"), "sampleAudio": ("voice", "voice")}.get(
            template, ("file", "file")
        )
        require(media_type == wanted and fields.get("duration", "0").isdecimal(), "invalidParameter.param.invalid")
        return Upload(kind, fields.get("fileName", name), data)

    # Files

    async def _upload(self, request):
        form = await request.post()
        require("media" in form, 43008)
        with form["media"].file as file:
            media_type, data = form.get("type") or request.query.get("type"), file.read()
        require(request.query.get("access_token") in self.tokens, 40014, fair=True)
        require(media_type in _MAX_UPLOAD, 40004)
        require(0 < len(data) <= _MAX_UPLOAD[media_type], 40006)
        require(data.startswith(_SIGNATURES.get(media_type, b"")), 40005, fair=True)
        self._media[key := f"@lAz{next(self._ids)}"] = media_type, form["media"].filename, data
        return {"errcode": 0, "errmsg": "ok", "media_id": key, "type": media_type}

    async def _locate(self, request):
        code = (await self._as_bot(request)).get("downloadCode")
        require(code in self._files, "invalidParameter.robotCode.downloadCode", fair=True)
        return {"downloadUrl": f"{self.url}/files/{code.encode().hex()}?Signature=example"}

    async def _download(self, request):
        if "x-acs-dingtalk-access-token" in request.headers:
            self.refused.append("a token that was sent to the file server")
        return web.Response(body=self._files[bytes.fromhex(request.match_info["key"]).decode()].data)
