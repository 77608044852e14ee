"""A fake of LINE's Messaging API and its webhook sender, with redelivery turned on."""

import asyncio
import base64
import hmac
import io
import itertools
import json
import re
from contextlib import suppress
from datetime import timedelta
from urllib.parse import unquote, urlsplit
from uuid import UUID, uuid4

import httpx2
from aiohttp import web
from PIL import Image

from support.chat_apps.base import PLACE, HttpChatApp, ShownMessage, Upload, hang_up
from support.polling import soon

PUBLIC = "https://home.example"


class BadRequestError(Exception):
    pass


def require(holds, rule):
    if not holds:
        raise BadRequestError(rule)


def units(text):
    return len(text.encode("utf-16-le")) // 2


def refusal(status, message, **more):
    return web.json_response({"message": message, **more}, status=status)


class Line(HttpChatApp):
    kind = "line"
    OWNER, GUEST, STRANGER, GROUP, OTHER_GROUP = (f"{x}{str(n) * 32}" for n, x in enumerate("UUUCC"))
    MENTIONS = "@All {everyone}"
    ITEMS = ("sticker", "place")
    has_styles = streams = False
    has_webhook = ignores_repeats = True

    async def start(self):
        await super().start()
        self.token, self.secret = f"line/access+token{self.number}" * 3, f"{self.number}f" * 16
        self.path = f"/channels/line/{self.account}"
        self.endpoint, self.is_active, self.tunnel_is_up = f"{PUBLIC}{self.path}", True, True
        self.quota, self.requests, self.loading, self.refuses_links = 200, [], [], False
        self.tests_left, self.error_pages = 60, []
        self._tokens, self._keys, self._content, self._ids = {}, set(), {}, itertools.count(1000)
        self._deliveries, self._turns = set(), asyncio.Lock()

    async def close(self):
        for each in self._deliveries:
            each.cancel()
        await super().close()

    def credentials(self):
        return {"token": self.token, "secret": self.secret, "api_base": self.url}

    async def revoke(self):
        self.token = "another"

    def routes(self):
        def checked(handler):
            async def answer(request):
                if request.headers.get("Authorization") != f"Bearer {self.token}":
                    return refusal(401, "Authentication failed.")
                try:
                    found = await handler(request)
                except BadRequestError as error:
                    self.refused.append(str(error))
                    return refusal(400, "The request body has 1 error(s)", details=[{"message": str(error)}])
                return web.json_response(found) if isinstance(found, dict) else found

            return answer

        handlers = {
            "GET info": self._info,
            "GET channel/webhook/endpoint": self._endpoint,
            "POST channel/webhook/test": self._test,
            "GET profile/{user}": self._profile,
            "GET group/{group}/member/{user}": self._profile,
            "GET message/{id}/content": self._download,
            "POST chat/loading/start": self._load,
            "POST message/reply": self._reply,
            "POST message/push": self._push,
        }
        return [web.route(x.split()[0], f"/v2/bot/{x.split()[1]}", checked(each)) for x, each in handlers.items()]

    async def _info(self, request):
        names = {"userId": "U" + "b" * 32, "basicId": "@123yabby", "displayName": "Yabby"}
        return {**names, "chatMode": "bot", "markAsReadMode": "auto"}

    async def _endpoint(self, request):
        if not self.endpoint:
            return refusal(404, "Webhook endpoint not found")
        return {"endpoint": self.endpoint, "active": self.is_active}

    async def _test(self, request):
        self.tests_left -= 1
        if self.tests_left < 0:
            return refusal(429, "Too Many Requests")
        status = await self.post([]) if self.tunnel_is_up else 0
        reason = {200: "OK", 0: "COULD_NOT_CONNECT"}.get(status, "ERROR_STATUS_CODE")
        outcome = {"success": status == 200, "statusCode": status, "reason": reason, "detail": str(status)}
        return {**outcome, "timestamp": "2027-03-01T09:00:00.000Z"}

    async def _profile(self, request):
        return {"userId": request.match_info["user"], "displayName": "林小姐"}

    async def _download(self, request):
        return web.Response(body=self._content[request.match_info["id"]])

    async def _load(self, request):
        body = await request.json()
        require(body["chatId"].startswith("U") and body["loadingSeconds"] in range(5, 61, 5), "loading")
        self.loading.append(body["chatId"])
        return web.json_response({}, status=202)

    async def _reply(self, request):
        body = await request.json()
        chat, issued = self._tokens.get(body["replyToken"], (None, None))
        if not chat or self.gateway_home.clock.now() - issued > timedelta(minutes=1):
            return refusal(400, "Invalid reply token")
        return await self._show(request, "reply", chat, body, lambda: self._tokens.pop(body["replyToken"]))

    async def _push(self, request):
        body, key = await request.json(), UUID(request.headers["X-Line-Retry-Key"])
        if key in self._keys:
            return refusal(409, "The retry key is already accepted")
        if sum(how == "push" for how, _ in self.requests) >= self.quota:
            return refusal(429, "You have reached your monthly limit.")
        return await self._show(request, "push", body["to"], body, lambda: self._keys.add(key))

    async def _show(self, request, how, chat, body, use_up):
        if self.error_pages:
            return web.Response(status=502, body=self.error_pages.pop())
        if self.must_wait():
            return refusal(429, "The API rate limit has been exceeded. Try again later.")
        if self.refuses_links and '"uri"' in json.dumps(body):
            return refusal(400, "A message (messages[0]) is invalid", details=[{"message": "invalid uri"}])
        require(1 <= len(body["messages"]) <= 5, "1 to 5 messages")
        shown = {str(next(self._ids)): await self._read(chat, each) for each in body["messages"]}
        use_up()
        self.messages |= shown
        self.requests.append((how, body["messages"]))
        return hang_up(request) if self.loses_this_answer() else {"sentMessages": [{"id": each} for each in shown]}

    async def _read(self, chat, message):
        if message["type"] == "text":
            require(0 < units(message["text"]) <= 5000, "text length")
            return ShownMessage(
                chat, message["text"], previews=bool(re.search(r"https?://|www\.|\w\.com", message["text"]))
            )
        if message["type"] == "flex":
            return await self._read_bubble(chat, message)
        name, data, kind = await self._fetch(message["originalContentUrl"])
        if message["type"] == "audio":
            require(kind in ("audio/mpeg", "audio/mp4") and message["duration"] > 0, "audio is MP3 or M4A")
        else:
            require(kind in {"image": ("image/jpeg", "image/png"), "video": ("video/mp4",)}[message["type"]], "format")
            _, preview, _ = await self._fetch(message["previewImageUrl"])
            require(Image.open(io.BytesIO(preview)).format in ("JPEG", "PNG") and len(preview) <= 1e6, "preview")
        return ShownMessage(
            chat, file=Upload({"image": "photo", "audio": "voice"}.get(message["type"], "video"), name, data)
        )

    async def _read_bubble(self, chat, message):
        bubble = message["contents"]
        require(0 < units(message["altText"]) <= 1500 and len(json.dumps(bubble)) <= 30_000, "size of a bubble")
        [words] = bubble["body"]["contents"]
        require(words["wrap"], "text that is not wrapped is cut off")
        shown = ShownMessage(chat, words["text"])
        for action in [each["action"] for each in bubble.get("footer", {}).get("contents", ())]:
            require(0 < len(action["label"]) <= 40, "label")
            if action["type"] == "postback":
                require(len(action["data"]) <= 300, "postback data")
                shown.buttons[action["label"]] = chat, action["data"]
            elif action["uri"].startswith(PUBLIC):
                shown.file = Upload("file", *(await self._fetch(action["uri"]))[:2])
            else:
                require(re.fullmatch(r"https?://[!-~]{1,992}", action["uri"]), "uri")
                shown.styles.setdefault("link", []).append(action["uri"])
        return shown

    async def _fetch(self, url):
        require(url.startswith(f"{PUBLIC}/") and url.isascii() and len(url) <= 2000, "an https address")
        answer = await self.gateway_home.http.get(url.removeprefix(PUBLIC), headers={"Authorization": ""})
        require(answer.status_code == 200, "it can be fetched")
        return unquote(urlsplit(url).path.rpartition("/")[2]), answer.content, answer.headers["content-type"]

    async def post(self, events, secret=None):
        body = json.dumps({"destination": "U" + "b" * 32, "events": events}, ensure_ascii=False).encode()
        signature = base64.b64encode(hmac.digest((secret or self.secret).encode(), body, "sha256")).decode()
        await soon(lambda: self.gateway_home.http and not self.gateway_home.http.is_closed and not self.is_down)
        headers = {"x-line-signature": signature, "Authorization": ""}
        return (await self.gateway_home.http.post(self.path, content=body, headers=headers)).status_code

    def event(self, sender=None, group=None, **content):
        source = {"type": "group" if group else "user", "userId": sender or self.OWNER}
        self._tokens[token := uuid4().hex] = group or source["userId"], self.gateway_home.clock.now()
        return {
            "type": "postback" if "postback" in content else "message",
            "source": source | ({"groupId": group} if group else {}),
            "webhookEventId": uuid4().hex,
            "deliveryContext": {"isRedelivery": False},
            "timestamp": 1,
            "mode": "active",
            "replyToken": token,
            **content,
        }

    def deliver(self, event):
        async def until_taken():
            async with self._turns:
                while True:
                    with suppress(httpx2.TransportError):
                        if await self.post([event]) == 200:
                            return
                    await asyncio.sleep(0.02)

        self._deliveries.add(task := asyncio.create_task(until_taken()))
        task.add_done_callback(self._deliveries.discard)
        return event

    async def say(self, text, sender=None, group=None, thread=None, mention=False, file=None, **more):
        message = {
            "id": str(next(self._ids)),
            "type": "text",
            "text": f"@Yabby {text}" if mention else text,
            "quoteToken": "q",
        }
        if mention:
            message["mention"] = {"mentionees": [{"type": "user", "index": 0, "length": 6, "isSelf": True}]}
        if file:
            self._content[message["id"]] = file.data
            kind = {"photo": "image", "voice": "audio", "file": "file"}[file.kind]
            facts = {"fileName": file.name, "fileSize": len(file.data)} if kind == "file" else {}
            message = {"id": message["id"], "type": kind, "contentProvider": {"type": "line"}, **facts}
        return self.deliver(self.event(sender, group, message=message | more))

    async def share(self, kind):
        sticker = {"packageId": "1", "stickerId": "2", "stickerResourceType": "STATIC", "keywords": ["Wave", "hi"]}
        place = {key: PLACE[key] for key in ("address", "latitude", "longitude")} | {"title": PLACE["name"]}
        content = {"type": "sticker", **sticker} if kind == "sticker" else {"type": "location", **place}
        self.deliver(self.event(message={"id": str(next(self._ids)), **content}))

    async def edit(self, said, text):
        source, message = said["source"], {"id": said["message"]["id"], "type": "text", "text": text, "quoteToken": "q"}
        assert "groupId" in source, "LINE has no edits in a direct chat with a bot."
        edited = {"type": "messageEdited", "timestamp": next(self._ids), "message": message}
        return self.deliver(self.event(source["userId"], source["groupId"], **edited))

    async def touch(self, said):
        """Do nothing, since LINE reports no such change."""

    async def deliver_again(self, said):
        self.deliver({**said, "deliveryContext": {"isRedelivery": True}})

    async def press(self, buttons, label, sender=None):
        self.deliver(self.event(sender, postback={"data": buttons[label][1]}))

    async def forge(self, text):
        return await self.post([self.event(message={"id": "1", "type": "text", "text": text})], "another secret")

    def is_settled(self):
        return not self._deliveries
