"""A fake of Feishu's Open API, which delivers events over its socket or to the gateway's webhook."""

import asyncio
import io
import json
import math
import re
import time
from base64 import b64decode
from contextlib import suppress
from itertools import count

import httpx2
from aiohttp import web
from PIL import Image

from support.chat_apps.base import OPTIONS, PLACE, QUESTION, HttpChatApp, ShownMessage, Upload, hang_up
from support.chat_apps.feishu_wire import encrypted, frame, shown_card, signed, unframe
from yabby.channels.kinds import adapter

SERVICE, FRAME_BYTES = 33554678, 2_000
MAX_CARD_BYTES, MAX_IMAGE_BYTES, MAX_FILE_BYTES = 30_000, 10 << 20, 30 << 20
MAX_DOWNLOAD_BYTES = 100 << 20
CARD_STUB = json.dumps({"title": None, "elements": [[{"tag": "text", "text": "请升级至最新版本客户端，以查看内容"}]]})
SENSITIVE = {"EMAIL_ADDRESS": r"\w+@\w+\.\w+", "PHONE_NUMBER": r"1\d\d[- ]?\d{4}[- ]?\d{4}"}


class Refusal(Exception):
    def __init__(self, code, words, status=400, headers=None):
        self.response = web.json_response({"code": code, "msg": words}, status=status, headers=headers)


def success(**data):
    return web.json_response({"code": 0, "msg": "success", "data": data})


class _Feishu(HttpChatApp):
    kind = "feishu"
    OWNER, GUEST, STRANGER, GROUP, OTHER_GROUP = "ou_owner", "ou_guest", "ou_stranger", "oc_club", "oc_other"
    THREAD = "om_root"
    ITEMS = ("sticker", "place", "poll")
    MENTIONS = '<at id=all></at> <at user_id="all">all</at> `<at id=ou_guest></at>`'
    ignores_repeats = True

    def __init__(self, gateway_home, number=1):
        super().__init__(gateway_home, number)
        self.app_id, self.bot, self.secret = f"cli_app{number}", f"ou_bot{number}", f"example-app-secret-{number}"
        self.key = f"example-encrypt-key-{number}"
        self.tokens, self.calls, self.history, self.resources = set(), [], {}, {}
        self.faults = {}
        """Maps a handler's name to faults for its next calls: a `Refusal`, or an `asyncio.Event` to wait for."""
        self.waiting, self.failed_deliveries = [], 0
        self.filters = {}
        """The patterns that the organisation allows in no message, by name."""
        self.states_sizes, self.bytes_served = True, 0
        self._ids, self._uploads, self._uuids, self._is_revoked = count(1), {}, {}, False
        self.keep("text", {"text": "A topic."}, self.GUEST, message_id=self.THREAD, chat_id=self.GROUP)

    def credentials(self):
        return {"app_id": self.app_id, "secret": self.secret, "api_base": self.url}

    async def start(self):
        await asyncio.to_thread(adapter, self.kind)  # on a busy machine the import outlasts the wait for a connection
        await super().start()
        self._postman = asyncio.create_task(self._deliver_all())

    async def close(self):
        self._postman.cancel()
        with suppress(asyncio.CancelledError):
            await self._postman
        await super().close()

    async def revoke(self):
        self._is_revoked = True
        self.tokens.clear()

    # What people do

    def keep(self, kind, content, sender, message_id=None, **more):
        """Put a message in the history, in the form that the API returns."""
        message_id = message_id or f"om_{self.number}x{next(self._ids)}"
        self.history[message_id] = {
            "message_id": message_id,
            "msg_type": kind,
            "sender": {"id": sender, "sender_type": "app" if sender == self.app_id else "user"},
            "body": {"content": content if isinstance(content, str) else json.dumps(content, ensure_ascii=False)},
            **more,
        }
        return message_id

    def mention(self, number, open_id, name):
        return {"key": f"@_user_{number}", "id": {"open_id": open_id}, "name": name}

    def message(self, kind, content, sender=None, group=None, sender_type="user", **more):
        """Build a message event without delivering it."""
        sender = sender or self.OWNER
        message_id = self.keep(kind, content, sender, chat_id=(chat := group or f"oc_with_{sender}"))
        is_new_card = kind == "interactive" and "schema" in content
        message = {
            "message_id": message_id,
            "chat_id": chat,
            "chat_type": "group" if group else "p2p",
            "message_type": kind,
            "content": CARD_STUB if is_new_card else self.history[message_id]["body"]["content"],
            **more,
        }
        who = {"sender_id": {"open_id": sender}, "sender_type": sender_type}
        return self.event("im.message.receive_v1", {"sender": who, "message": message})

    def event(self, kind, event):
        header = {"event_id": f"e{next(self._ids)}", "event_type": kind, "app_id": self.app_id, "token": "verification"}
        header["create_time"] = str(int(time.time() * 1000))
        return {"schema": "2.0", "header": header, "event": event}

    async def say(self, text, sender=None, group=None, thread=None, mention=False, file=None):
        kind, content, more = "text", {"text": ("@_user_1 " if mention else "") + text}, {}
        if mention:
            more["mentions"] = [self.mention(1, self.bot, "yabby")]
        if thread:
            more |= {"thread_id": "omt_1", "root_id": thread, "parent_id": thread}
        if file:
            key = self.resource(file.data, "img" if file.kind == "photo" else "file")
            kind, content = {
                "photo": ("image", {"image_key": key}),
                "voice": ("audio", {"file_key": key, "duration": 1000}),
                "file": ("file", {"file_key": key, "file_name": file.name}),
            }[file.kind]
        self.waiting.append(event := self.message(kind, content, sender, group, **more))
        return event

    async def share(self, kind):
        message_type, content = {
            "sticker": ("sticker", {"file_key": "75235e0c"}),
            "place": ("location", {key: str(PLACE[key]) for key in ("name", "latitude", "longitude")}),
            "poll": ("vote", {"topic": QUESTION, "options": OPTIONS}),
        }[kind]
        self.waiting.append(self.message(message_type, content))

    def resource(self, data, prefix):
        self.resources[key := f"{prefix}_v3_{next(self._ids)}"] = data
        return key

    async def deliver_again(self, said):
        """Deliver the same message under a new event id, as Feishu sometimes does."""
        self.waiting.append(self.event(said["header"]["event_type"], said["event"]))

    async def press(self, buttons, label, sender=None):
        message_id, value = buttons[label]
        press = {
            "operator": {"open_id": sender or self.OWNER},
            "action": {"tag": "button", "value": value},
            "context": {"open_message_id": message_id, "open_chat_id": "oc_wherever"},
        }
        self.waiting.append(self.event("card.action.trigger", press))

    async def post(self, body, headers=None):
        return await self.gateway_home.http.post(f"/channels/{self.kind}/{self.account}", content=body, headers=headers)

    async def forge(self, text):
        body = encrypted(self.message("text", {"text": text}), self.key)
        return (await self.post(body, signed(body, "another key"))).status_code

    def is_settled(self):
        return not self.waiting

    async def _deliver_all(self):
        """Deliver the queued events, repeating each one until it is acknowledged."""
        while True:
            if self.waiting and not self.is_down and (answer := await self._deliver(self.waiting[0])) is not None:
                if card := answer.get("card"):
                    assert card["type"] == "raw"
                    self._show_card(self.waiting[0]["event"]["context"]["open_message_id"], card["data"])
                self.waiting.pop(0)
            else:
                await asyncio.sleep(0.005)

    async def _deliver(self, event):
        """Deliver one event. Return yabby's answer, or None if it was not acknowledged."""
        raise NotImplementedError

    # The API

    def routes(self):
        one = "/open-apis/im/v1/messages/{id}"
        return [
            web.post("/open-apis/auth/v3/tenant_access_token/internal", self._guarded(self._token, is_open=True)),
            web.get("/open-apis/bot/v3/info", self._guarded(self._info)),
            web.post("/open-apis/im/v1/messages", self._guarded(self._send)),
            web.post(f"{one}/reply", self._guarded(self._send)),
            web.get(one, self._guarded(self._get)),
            web.patch(one, self._guarded(self._patch)),
            web.delete(one, self._guarded(self._recall)),
            web.get(one + "/resources/{key}", self._guarded(self._download)),
            web.post("/open-apis/im/v1/images", self._guarded(self._image)),
            web.post("/open-apis/im/v1/files", self._guarded(self._file)),
        ]

    def _guarded(self, handler, is_open=False):
        async def guarded(request):
            self.calls.append(name := handler.__name__[1:])
            try:
                token = request.headers.get("Authorization", "").removeprefix("Bearer ")
                if not is_open and token not in self.tokens:
                    self._require(token.startswith(f"t-{self.number}-"), 99991661, "Missing access token")
                    raise Refusal(99991663, f"Invalid access token for authorization: {token}")
                if fault := self.faults.get(name) and self.faults[name].pop(0):
                    if isinstance(fault, Refusal):
                        raise fault
                    await fault.wait()
                return await handler(request)
            except Refusal as refusal:
                return refusal.response

        return guarded

    def _require(self, holds, code, words):
        if not holds:
            self.refused.append(f"{code}: {words}")
            raise Refusal(code, words)

    def _knows(self, app_id, secret):
        return (app_id, secret) == (self.app_id, self.secret) and not self._is_revoked

    async def _token(self, request):
        body = await request.json()
        if not self._knows(body.get("app_id"), body.get("app_secret")):
            raise Refusal(10014, "app secret invalid", 200)
        self.tokens.add(token := f"t-{self.number}-{next(self._ids)}")
        return web.json_response({"code": 0, "msg": "ok", "tenant_access_token": token, "expire": 7200})

    async def _info(self, request):
        return web.json_response({"code": 0, "msg": "ok", "bot": {"app_name": "yabby", "open_id": self.bot}})

    async def _send(self, request):
        body = await request.json()
        if left := self.must_wait():
            raise Refusal(99991400, "frequency limit", 429, {"x-ogw-ratelimit-reset": str(math.ceil(left))})
        if thread := request.match_info.get("id", ""):
            chat = self._found(thread)["chat_id"].removeprefix("oc_with_")
            thread *= bool(body.get("reply_in_thread"))
        else:
            chat, prefix = body["receive_id"], {"open_id": "ou_", "chat_id": "oc_"}[request.query["receive_id_type"]]
            self._require(chat.startswith(prefix), 230001, "invalid receive_id")
        uuid, kind = body.get("uuid"), body["msg_type"]
        self._require(uuid is None or 0 < len(uuid) <= 50, 99992402, "field validation failed: uuid")
        if uuid in self._uuids:
            return success(message_id=self._uuids[uuid])
        content, chat_id = json.loads(body["content"]), chat if chat.startswith("oc_") else f"oc_with_{chat}"
        if kind == "interactive":
            self._check_card(await request.read(), content)
            self.messages[message_id := self.keep(kind, content, self.app_id)] = ShownMessage(chat, thread=thread)
            self._show_card(message_id, content)
        else:
            uploaded_as, file = self._uploads[content["image_key" if kind == "image" else "file_key"]]
            self._require(uploaded_as == kind, 230055, "The type of file upload does not match the type of message")
            self.messages[message_id := self.keep(kind, content, self.app_id)] = ShownMessage(
                chat, thread=thread, file=file
            )
        self.history[message_id]["chat_id"] = chat_id
        if uuid:
            self._uuids[uuid] = message_id
        return hang_up(request) if self.loses_this_answer() else success(message_id=message_id)

    def _check_card(self, request, card):
        self._require(len(request) <= MAX_CARD_BYTES, 230025, "The length of the message content reaches its limit")
        try:
            shown_card(card)
        except ValueError as fault:
            self._require(False, 230099, f"Failed to create card content: {fault}")
        for name, pattern in self.filters.items():
            if found := re.search(pattern, json.dumps(card, ensure_ascii=False)):  # no rule that yabby could know
                words = f"The messages do NOT pass the audit, ext=contain sensitive data: {name}"
                raise Refusal(230028, f"{words} {found[0]}")  # with the text itself, to be safe

    def _show_card(self, message_id, card):
        before = self.messages[message_id]
        self.messages[message_id] = shown = shown_card(card, before.chat, before.thread)
        shown.buttons = {label: (message_id, value) for label, value in shown.buttons.items()}
        self.history[message_id]["body"]["content"] = json.dumps(card)

    def _found(self, message_id):
        self._require(message_id in self.history, 99992354, "Invalid message id")
        if self.history[message_id].get("deleted"):
            raise Refusal(230011, "The message was withdrawn.")
        return self.history[message_id]

    async def _patch(self, request):
        item = self._found(message_id := request.match_info["id"])
        self._require(message_id in self.messages and item["msg_type"] == "interactive", 230001, "not the bot's card")
        self._check_card(await request.read(), card := json.loads((await request.json())["content"]))
        self._show_card(message_id, card)
        return success()

    async def _recall(self, request):
        item = self._found(message_id := request.match_info["id"])
        self._require(self.messages.pop(message_id, None), 230026, "No permission to recall this message")
        item["deleted"] = True
        return success()

    async def _get(self, request):
        def given(item):
            if item["msg_type"] == "interactive" and request.query.get("card_msg_content_type") != "user_card_content":
                item = item | {"body": {"content": CARD_STUB}}
            name = {"sender_name": item["sender"]["id"][3:].title()}
            return item | {"sender": item["sender"] | (name if request.query.get("with_sender_name") == "true" else {})}

        asked = self._found(request.match_info["id"])
        inside = [each for each in self.history.values() if each.get("upper_message_id") == asked["message_id"]]
        return success(items=[given(each) for each in (asked, *inside)])

    async def _download(self, request):
        item, key = self._found(request.match_info["id"]), request.match_info["key"]
        self._require(key in item["body"]["content"], 234003, "File not in message")
        self._require("upper_message_id" not in item, 234043, "Unsupported message type")
        self._require(request.query["type"] == ("image" if key.startswith("img") else "file"), 234001, "Invalid type")
        data = self.resources[key]
        if len(data) > MAX_DOWNLOAD_BYTES:
            raise Refusal(234037, "Downloaded file size exceeds limit")
        response = web.StreamResponse()
        response.content_type = "application/json" if data[:1] == b"{" else "application/octet-stream"
        response.content_length = len(data) if self.states_sizes else None
        with suppress(ConnectionError):
            await response.prepare(request)
            for at in range(0, len(data), 1 << 16):
                await response.write(piece := data[at : at + (1 << 16)])
                self.bytes_served += len(piece)
        return response

    async def _image(self, request):
        form = await request.post()
        with form["image"].file as file:
            data = file.read()
        self._require(form["image_type"] == "message" and 0 < len(data) <= MAX_IMAGE_BYTES, 234006, "Invalid image")
        if max(Image.open(io.BytesIO(data)).size) > 12_000:
            raise Refusal(234039, "Image resolution exceeds limit")
        self._uploads[key := f"img_v3_{next(self._ids)}"] = "image", Upload("photo", "", data)
        return success(image_key=key)

    async def _file(self, request):
        form = await request.post()
        with form["file"].file as file:
            data = file.read()
        sent_as, kind = {"opus": ("audio", "voice"), "mp4": ("media", "video"), "stream": ("file", "file")}[
            form["file_type"]
        ]
        self._require(0 < len(data) <= MAX_FILE_BYTES, 234006, "The file size exceeds the max value")
        self._require(kind != "voice" or (b"OpusHead" in data and int(form["duration"]) > 0), 234001, "Invalid opus")
        self._uploads[key := f"file_v3_{next(self._ids)}"] = sent_as, Upload(kind, form["file_name"], data)
        return success(file_key=key)


class FeishuSocket(_Feishu):
    def __init__(self, gateway_home, number=1):
        super().__init__(gateway_home, number)
        self.pings, self.is_full = 0, False
        self._tickets, self._sockets = set(), {}

    def routes(self):
        endpoint = web.post("/callback/ws/endpoint", self._guarded(self._endpoint, is_open=True))
        return [*super().routes(), endpoint, web.get("/ws/v2", self._socket)]

    async def go_down(self):
        await super().go_down()
        for request, _ in self._sockets.values():
            hang_up(request)

    async def _endpoint(self, request):
        body = await request.json()
        if not self._knows(body.get("AppID"), body.get("AppSecret")):
            raise Refusal(1000040345, "app_id or app_secret is invalid", 200)
        self._tickets.add(ticket := f"ticket{next(self._ids)}")
        url = f"ws{self.url[4:]}/ws/v2?device_id=7&service_id={SERVICE}&ticket={ticket}"
        return success(URL=url, ClientConfig={"PingInterval": 90, "ReconnectCount": -1})

    async def _socket(self, request):
        if self.is_full or request.query["ticket"] not in self._tickets:
            cause = {"Handshake-Autherrcode": "1000040350" if self.is_full else "1000040345"}
            return web.Response(status=400, headers={"Handshake-Status": "514", "Handshake-Msg": "auth", **cause})
        self._tickets.remove(request.query["ticket"])
        await (socket := web.WebSocketResponse()).prepare(request)
        self._sockets[socket] = request, (answers := asyncio.Queue())
        try:
            async for each in socket:
                if each.type != web.WSMsgType.BINARY:
                    break
                service, method, headers, payload = unframe(each.data)
                if service != SERVICE:
                    self.refused.append("a frame for another service")
                elif method == 1:
                    answers.put_nowait((headers["message_id"], json.loads(payload)))
                elif headers == {"type": "ping"}:
                    self.pings += 1
                    with suppress(ConnectionError):
                        await socket.send_bytes(frame(SERVICE, 0, {"type": "pong"}, b'{"PingInterval": 90}'))
        finally:
            del self._sockets[socket]
            answers.put_nowait((None, {}))
        return socket

    async def _deliver(self, event):
        if not self._sockets:
            return None
        socket, (_, answers) = list(self._sockets.items())[-1]
        payload, key = json.dumps(event, ensure_ascii=False).encode(), f"m{next(self._ids)}"
        pieces = [payload[at : at + FRAME_BYTES] for at in range(0, len(payload), FRAME_BYTES)]
        with suppress(ConnectionError):
            for at, piece in reversed(list(enumerate(pieces))):  # no order is promised
                headers = {"type": "event", "message_id": key, "trace_id": key, "sum": len(pieces), "seq": at}
                await socket.send_bytes(frame(SERVICE, 1, headers, piece))
        answered, answer = await answers.get()
        if (answered, answer.get("code")) != (key, 200):
            self.failed_deliveries += 1
            return None
        return json.loads(b64decode(answer["data"])) if answer.get("data") else {}


class FeishuWebhook(_Feishu):
    has_webhook = True

    def credentials(self):
        return super().credentials() | {"encrypt_key": self.key}

    async def _deliver(self, event):
        if not self.gateway_home.http or self.gateway_home.http.is_closed:
            return None
        with suppress(httpx2.HTTPError):
            response = await self.post(body := encrypted(event, self.key), signed(body, self.key))
            if response.status_code == 200:
                return response.json()
        self.failed_deliveries += 1
        return None
