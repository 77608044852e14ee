"""A fake of Discord's REST API, gateway and file server."""

import json
import mimetypes
import re
import sys
import time
import zlib
from base64 import b64decode
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from email.utils import formatdate
from pathlib import PurePosixPath

from aiohttp import WSMsgType, web

from support.chat_accounts import picture
from support.chat_apps.base import OPTIONS, QUESTION, HttpChatApp, ShownMessage, Upload, hang_up
from support.chat_apps.discord_markup import read

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

EPOCH = 1_420_070_400_000
GUILD_MESSAGES, DIRECT_MESSAGES, MESSAGE_CONTENT = 1 << 9, 1 << 12, 1 << 15
NO_EMBEDS, EPHEMERAL, SILENT, VOICE = 4, 64, 4096, 8192
TEXT, DIRECT, PUBLIC_THREAD, FORUM = 0, 1, 11, 15


class Refusal(Exception):
    def __init__(self, status, code, message, is_a_fault=True):
        self.status, self.code, self.message, self.is_a_fault = status, code, message, is_a_fault


def require(holds, rule):
    if not holds:
        raise Refusal(400, 50035, f"Invalid Form Body: {rule}")


def answer(body, status=200, **headers):
    return web.Response(
        body=json.dumps(body).encode(), status=status, headers={"Content-Type": "application/json"} | headers
    )


@dataclass
class Session:
    """A gateway session. Events dispatched while its socket is disconnected are kept until it resumes."""

    intents: int
    send: object = None
    events: list = field(default_factory=list)


class Discord(HttpChatApp):
    kind = "discord"
    OWNER, GUEST, STRANGER = "80351110224678912", "80351110224678913", "80351110224678914"
    GROUP, OTHER_GROUP, THREAD = "41771983423143937", "41771983423143938", "41771983423143939"
    SERVER, CATEGORY, MY_ROLE, OTHER_ROLE = (f"5177198342314390{n}" for n in range(4))
    MENTIONS = f"@everyone @here <@{OWNER}> <@&{OTHER_ROLE}>"
    ITEMS = ("sticker", "poll")
    ignores_repeats = has_sticker_pictures = True

    def __init__(self, gateway_home, number=1):
        super().__init__(gateway_home, number)
        self.token = f"example.discord-token.number-{number}"
        self.me = {"id": f"9035111022467890{number}", "username": f"yabby{number}", "bot": True}
        self.application = {"id": f"7035111022467890{number}", "flags": 1 << 19}
        self.channels, self.history, self.files, self.sessions, self.sockets = {}, defaultdict(dict), {}, {}, {}
        self.add_channel(self.GROUP)
        self.add_channel(self.OTHER_GROUP)
        self.add_channel(self.THREAD, PUBLIC_THREAD, self.GROUP)
        self.commands, self.interactions, self.requests, self.greetings = {}, {}, [], []
        self.ahead = 0
        """Seconds by which the fake's clock is ahead of this computer's."""
        self.signature = 0
        """The signature that a file's address must carry. Changing it expires the earlier addresses."""
        self.sessions_left, self.closes_with, self.takes_voice = 1_000, None, True
        self._buckets, self.overruns = {}, 0
        self.hooks = []
        """Async functions that see each request first, and may return the response to it."""
        self._nonces, self._last_id, self._is_revoked, self._unheard = {}, 0, False, set()

    def credentials(self):
        return {"token": self.token, "api_base": self.url}

    def add_channel(self, channel_id, kind=TEXT, parent=CATEGORY):
        self.channels[channel_id] = {"id": channel_id, "type": kind, "guild_id": self.SERVER, "parent_id": parent}

    def new_id(self):
        self._last_id = max(self._last_id + 1, int((time.time() + self.ahead) * 1000 - EPOCH) << 22)
        return str(self._last_id)

    def direct_chat(self, person):
        channel_id = str(int(person) + 10**17)
        return self.channels.setdefault(channel_id, {"id": channel_id, "type": DIRECT, "recipients": [user(person)]})

    # What people do

    async def say(self, text, sender=None, group=None, thread=None, mention=False, file=None, **more):
        sender = sender or self.OWNER
        channel = self.channels[thread or group] if group else self.direct_chat(sender)
        text = f"<@{self.me['id']}> {text}" if mention else text
        named = [self.me if each == self.me["id"] else user(each) for each in re.findall(r"<@!?(\d+)>", text)]
        facts = {
            "author": user(sender),
            "content": text,
            "mentions": named,
            "mention_roles": re.findall(r"<@&(\d+)>", text),
        }
        facts |= {
            "attachments": [self.attach(file)] if file else [],
            "flags": VOICE if file and file.kind == "voice" else 0,
        }
        message = self._keep(channel, facts | more)
        self._unheard.add(message["id"])
        await self.deliver_again(message)
        return message

    async def share(self, kind):
        if kind == "sticker":
            return await self.say("", sticker_items=[{"id": "7", "name": "Wave", "format_type": 1}])
        answers = [{"answer_id": at, "poll_media": {"text": each}} for at, each in enumerate(OPTIONS)]
        return await self.say("", poll={"question": {"text": QUESTION}, "answers": answers})

    async def edit(self, said, text):
        said |= {"content": text, "edited_timestamp": datetime.now(UTC).isoformat()}
        self._unheard.add((said["id"], datetime.fromisoformat(said["edited_timestamp"]).timestamp()))
        await self.deliver_again(said)
        return dict(said)

    async def touch(self, said):
        said["embeds"] = [{"type": "link", "title": "A page's title"}]
        await self._dispatch_message("MESSAGE_UPDATE", said)

    def still_shows(self, said):
        return said["id"] in self.history[said["channel_id"]]

    def attach(self, file):
        """Store an attachment. Like Discord, keep only plain letters in its file name, and the rest in its title."""
        self.files[file_id := self.new_id()] = file.data
        name = re.sub(r"[^\w.-]", "", file.name.replace(" ", "_"), flags=re.A)
        facts = {"id": file_id, "filename": name, "size": len(file.data), "content_type": mimetypes.guess_type(name)[0]}
        facts |= {"title": PurePosixPath(file.name).stem} if name != file.name else {}
        facts |= {"duration_secs": 1.0, "waveform": "AAAA"} if file.kind == "voice" else {}
        return facts | {"url": f"{self.url}/attachments/{file_id}/{name}?hm={self.signature}"}

    async def deliver_again(self, said):
        await self._dispatch_message("MESSAGE_UPDATE" if said.get("edited_timestamp") else "MESSAGE_CREATE", said)

    async def _dispatch_message(self, name, said):
        server = self.channels[said["channel_id"]].get("guild_id")
        event = said | ({"guild_id": server} if server else {})
        await self.dispatch(name, event, GUILD_MESSAGES if server else DIRECT_MESSAGES)

    async def press(self, buttons, label, sender=None):
        message, custom_id = buttons[label]
        data = {"custom_id": custom_id, "component_type": 2}
        return await self._interact(3, data, sender, self.channels[message["channel_id"]], message=message)

    async def command(self, name, text=None, sender=None, channel=None):
        data = {"name": name, "type": 1}
        if text:
            data["options"] = [{"name": self.commands[name]["options"][0]["name"], "type": 3, "value": text}]
        where = self.channels[channel] if channel else self.direct_chat(sender or self.OWNER)
        return await self._interact(2, data, sender, where)

    async def _interact(self, kind, data, sender, channel, **more):
        """Send an interaction, and return a record to which the bot's `answer` is added later."""
        event = {
            "id": self.new_id(),
            "type": kind,
            "data": data,
            "channel": channel,
            "channel_id": channel["id"],
            **more,
        }
        person, event["token"] = user(sender or self.OWNER), f"interaction-{event['id']}"
        event |= {"guild_id": self.SERVER, "member": {"user": person}} if "guild_id" in channel else {"user": person}
        self.interactions[event["id"]] = record = event | {"at": time.monotonic()}
        await self.dispatch("INTERACTION_CREATE", event)
        return record

    async def forge(self, text):
        event = {"type": 2, "id": "1", "token": "t", "user": user(self.OWNER), "data": {"name": text}}
        headers = {"X-Signature-Ed25519": "00" * 64, "X-Signature-Timestamp": "1"}
        return (
            await self.gateway_home.http.post(f"/channels/discord/{self.account}", json=event, headers=headers)
        ).status_code

    async def revoke(self):
        self._is_revoked = True
        await self.disconnect(4004)

    async def go_down(self):
        await super().go_down()
        self.sessions.clear()
        await self.disconnect()

    async def disconnect(self, code=None):
        for socket, request in list(self.sockets.items()):
            if code:
                await socket.close(code=code)
            elif request.transport:
                request.transport.abort()

    def is_settled(self):
        """Check what yabby's gateway has received, because a bot never tells Discord what it has read."""
        return not self._unheard and all("answer" in each for each in self.interactions.values())

    def _watch_the_gateway(self):
        line = self.gateway_home.gateway and self.gateway_home.gateway.channels.by_name.get(f"discord.{self.account}")
        if line and "accept" not in vars(line):

            def accept(messages, store=line.accept):
                store(messages)
                self._unheard -= {(each.id, each.edited_at) if each.edited_at else each.id for each in messages}

            line.accept = accept

    def expect_unheard(self, *messages):
        self._unheard -= {each["id"] for each in messages}

    # The gateway

    async def dispatch(self, name, data, intent=0):
        for session in list(self.sessions.values()):
            if session.intents & intent == intent:
                is_hidden = intent == GUILD_MESSAGES and not session.intents & MESSAGE_CONTENT
                await self._tell(session, name, data | {"content": "", "attachments": []} if is_hidden else data)

    async def _tell(self, session, name, data):
        session.events.append(event := {"op": 0, "t": name, "s": len(session.events) + 1, "d": data})
        if session.send:
            await session.send(event)

    async def signal(self, op, data=None):
        for session in [each for each in self.sessions.values() if each.send]:
            await session.send({"op": op, "d": data})

    async def _gateway(self, request):
        await (socket := web.WebSocketResponse(timeout=0.5)).prepare(request)
        is_zstd = request.query.get("compress") == "zstd-stream"  # which discord.py asks for wherever it can read it
        if dict(request.query) != {
            "v": "10",
            "encoding": "json",
            "compress": "zstd-stream" if is_zstd else "zlib-stream",
        }:
            self.refused.append(f"gateway {request.query}")
        packer = zstd.ZstdCompressor() if is_zstd else zlib.compressobj()
        flush = zstd.ZstdCompressor.FLUSH_BLOCK if is_zstd else zlib.Z_SYNC_FLUSH
        session_id, self.sockets[socket] = None, request

        async def send(event):
            with suppress(ConnectionError):
                await socket.send_bytes(packer.compress(json.dumps(event).encode()) + packer.flush(flush))

        try:
            await send({"op": 10, "d": {"heartbeat_interval": 41_250}})
            while (frame := await socket.receive()).type is WSMsgType.TEXT:
                op, data = frame.json()["op"], frame.json()["d"]
                if op == 1:
                    await send({"op": 11})
                    continue
                self.greetings.append({2: "identify", 6: "resume"}[op])
                if code := 4004 if self._is_revoked or data["token"] != self.token else self.closes_with:
                    await socket.close(code=code)
                else:
                    session_id = await (self._identify if op == 2 else self._resume)(data, send)
            if frame.data == 1000:
                self.sessions.pop(session_id, None)
        finally:
            del self.sockets[socket]
            if (session := self.sessions.get(session_id)) and session.send is send:
                session.send = None
        return socket

    async def _identify(self, data, send):
        self._watch_the_gateway()
        self.sessions_left -= 1
        self.sessions[session_id := self.new_id()] = session = Session(data["intents"], send)
        ready = {"user": self.me, "session_id": session_id, "resume_gateway_url": f"ws{self.url[4:]}/resume"}
        await self._tell(session, "READY", ready | {"guilds": [{"id": self.SERVER, "unavailable": True}]})
        await self._tell(session, "GUILD_CREATE", {"id": self.SERVER})
        return session_id

    async def _resume(self, data, send):
        if not (session := self.sessions.get(data["session_id"])):
            return await send({"op": 9, "d": False})
        for event in session.events[data["seq"] :]:
            await send(event)
        session.send = send
        await self._tell(session, "RESUMED", {})
        return data["session_id"]

    # The REST API

    def routes(self):
        messages = "/channels/{channel}/messages"
        api = {
            "GET /users/@me": lambda *_: self.me,
            "GET /oauth2/applications/@me": lambda *_: self.application,
            "GET /gateway/bot": self._where_to_connect,
            "GET /channels/{channel}": lambda request, _: self._channel(request),
            "GET /guilds/{server}/roles": self._roles,
            "GET /guilds/{server}/threads/active": self._threads,
            "POST /users/@me/channels": self._open_direct_chat,
            "POST /channels/{channel}/typing": lambda request, _: self._channel(request) and None,
            "PUT /applications/{application}/commands": self._register,
            "POST /interactions/{interaction}/{token}/callback": self._callback,
            f"GET {messages}": self._page,
            f"POST {messages}": self._create,
            f"GET {messages}/{{message}}": lambda request, _: self._signed(self._message(request)),
            f"PATCH {messages}/{{message}}": lambda request, body: self._change(self._message(request), body),
            f"DELETE {messages}/{{message}}": lambda request, _: self.delete(self._message(request)),
        }
        routes = [web.route(x.split()[0], f"/api/v10{x.split()[1]}", self._served(each)) for x, each in api.items()]
        sockets = [web.get(each, self._gateway) for each in ("/gateway", "/resume")]
        files = [web.get("/attachments/{file}/{name}", self._file), web.get("/stickers/7.png", self._sticker)]
        return [*routes, *sockets, *files]

    async def _sticker(self, request):
        return web.Response(body=picture("png"))

    def _served(self, handler):
        async def serve(request):
            self.requests.append(name := f"{request.method} {request.path.removeprefix('/api/v10')}")
            if self._is_revoked or request.headers.get("Authorization") != f"Bot {self.token}":
                return answer({"message": "401: Unauthorized", "code": 0}, 401)
            body, is_send = await body_of(request), handler == self._create
            for hook in list(self.hooks):
                if (response := await hook(request)) is not None:
                    return response
            if is_send and (left := self.must_wait()):
                return too_many(left)
            headers = self._spend(request.match_info["channel"]) if is_send else {}
            if headers.get("X-RateLimit-Remaining") == "-1":
                self.overruns += 1
                return too_many(float(headers["X-RateLimit-Reset-After"]))
            try:
                result = handler(request, body)
            except Refusal as refusal:
                if refusal.is_a_fault:
                    self.refused.append(f"{name}: {refusal.message}")
                return answer({"message": refusal.message, "code": refusal.code}, refusal.status)
            if is_send:
                await self.deliver_again(result)
                if self.loses_this_answer():
                    return hang_up(request)
            headers["Date"] = formatdate(time.time() + self.ahead, usegmt=True)
            return web.Response(status=204, headers=headers) if result is None else answer(result, **headers)

        return serve

    def _spend(self, channel_id):
        """Apply Discord's limit of five messages to a channel, over a much shorter period."""
        left, until = self._buckets.get(channel_id, (0, 0))
        if (now := time.monotonic()) >= until:
            left, until = 5, now + 0.1
        self._buckets[channel_id] = max(left - 1, 0), until
        facts = {"Bucket": "messages", "Limit": 5, "Remaining": left - 1, "Reset-After": f"{until - now + 0.001:.3f}"}
        return {f"X-RateLimit-{name}": str(each) for name, each in facts.items()}

    async def _file(self, request):
        self.requests.append(f"GET {request.path}")
        if "Authorization" in request.headers:
            self.refused.append("the token went to the file server")
        if request.query["hm"] != str(self.signature):
            return web.Response(status=404, text="This content is no longer available.")
        return web.Response(body=self.files[request.match_info["file"]])

    def _signed(self, message):
        return json.loads(re.sub(r"\?hm=\d+", f"?hm={self.signature}", json.dumps(message)))

    def _where_to_connect(self, *_):
        limit = {"total": 1_000, "remaining": self.sessions_left, "reset_after": 60_000, "max_concurrency": 1}
        return {"url": f"ws{self.url[4:]}/gateway", "shards": 1, "session_start_limit": limit}

    def _roles(self, *_):
        return [
            {"id": self.OTHER_ROLE, "tags": {"bot_id": "1"}},
            {"id": self.MY_ROLE, "tags": {"bot_id": self.me["id"]}},
        ]

    def _threads(self, *_):
        threads = [each for each in self.channels.values() if each["type"] == PUBLIC_THREAD]
        return {"threads": [x | {"last_message_id": max(self.history[x["id"]], default=None)} for x in threads]}

    def _open_direct_chat(self, _, body):
        if (person := str(body["recipient_id"])) not in (self.OWNER, self.GUEST, self.STRANGER):
            raise Refusal(400, 50033, "Invalid Recipient(s)", is_a_fault=person in self.channels)
        return self.direct_chat(person)

    def _channel(self, request):
        if not (channel := self.channels.get(request.match_info["channel"])):
            raise Refusal(404, 10003, "Unknown Channel", is_a_fault=request.method != "GET")
        if channel["type"] == FORUM and request.path.endswith("/messages"):
            raise Refusal(400, 50024, "Cannot execute action on this channel type")
        return channel

    def _message(self, request):
        if not (message := self.history[self._channel(request)["id"]].get(request.match_info["message"])):
            raise Refusal(404, 10008, "Unknown Message", is_a_fault=False)
        return message

    def _page(self, request, _):
        require(1 <= (limit := int(request.query.get("limit", 50))) <= 100, "limit")
        history = self.history[self._channel(request)["id"]].values()
        if "before" in request.query:
            return self._signed([x for x in history if int(x["id"]) < int(request.query["before"])][-limit:][::-1])
        return self._signed([each for each in history if int(each["id"]) > int(request.query["after"])][:limit][::-1])

    def _register(self, request, body):
        require(request.match_info["application"] == self.application["id"] and len(body) <= 100, "application")
        for each in [*body, *(option for command in body for option in command.get("options", ()))]:
            require(re.fullmatch(r"[a-z0-9_-]{1,32}", each["name"]) and 1 <= len(each["description"]) <= 100, each)
        self.commands = {each["name"]: each for each in body}
        return body

    def _callback(self, request, body):
        interaction = self.interactions[request.match_info["interaction"]]
        if request.match_info["token"] != interaction["token"] or time.monotonic() - interaction["at"] > 3:
            raise Refusal(404, 10062, "Unknown interaction")
        if "answer" in interaction:
            raise Refusal(400, 40060, "Interaction has already been acknowledged.")
        require(body["type"] in ((4, 5, 6, 7) if "message" in interaction else (4, 5)), "type")
        if body["type"] == 7:
            self._change(interaction["message"], body["data"])
        elif body["type"] == 4:
            require(body["data"]["content"].strip(), "content")
            interaction["shown"] = shown_of(body["data"], body["data"], "")
        interaction["answer"] = body

    def _keep(self, channel, facts):
        message = {"id": self.new_id(), "channel_id": channel["id"], "type": 0, "content": "", "embeds": []} | facts
        self.history[channel["id"]][message["id"]] = message
        return message

    def _create(self, request, body):
        channel, flags, nonce = self._channel(request), body.get("flags", 0), body.get("nonce")
        require(len(str(nonce)) <= 25 and not flags & ~(NO_EMBEDS | SILENT | VOICE), "nonce or flags")
        if body.get("enforce_nonce") and nonce in self._nonces:
            return self._nonces[nonce]
        file = self._upload(body) if "upload" in body else None
        if not file and not body.get("content", "").strip():
            raise Refusal(400, 50006, "Cannot send an empty message")
        shown_of(body, body, "")
        facts = {"author": self.me, "flags": flags, "attachments": [self.attach(file)] if file else []}
        message = self._nonces[nonce] = self._keep(channel, facts)
        self._change(message, {key: each for key, each in body.items() if key != "flags"}, is_new=True)
        self.messages[message["id"]].file = file
        return message

    def _upload(self, body):
        (media_type, data), [facts] = body["upload"], body["attachments"]
        if len(data) > 10 * 2**20:
            raise Refusal(413, 40005, "Request entity too large")
        if not body.get("flags", 0) & VOICE:
            return Upload("photo" if re.search(r"\.(jpg|png)$", facts["filename"]) else "file", facts["filename"], data)
        if not self.takes_voice:
            raise Refusal(400, 50173, "You cannot send voice messages in this channel.", is_a_fault=False)
        require(media_type.startswith("audio/") and not body.get("content"), "a voice message is only audio")
        require(facts.get("duration_secs") and 0 < len(b64decode(facts.get("waveform", ""))) <= 256, "waveform")
        return Upload("voice", facts["filename"], data)

    def _change(self, message, body, is_new=False):
        """Apply a send or an edit. An edit parses the mentions again, using its own `allowed_mentions`."""
        require(message["author"] == self.me, "another's message")
        changed = {key: body[key] for key in ("content", "components") if key in body}
        if not is_new and "flags" in body:
            changed["flags"] = message["flags"] & ~NO_EMBEDS | body["flags"] & NO_EMBEDS
        channel = self.channels[message["channel_id"]]
        is_thread = channel["type"] == PUBLIC_THREAD
        chat = (
            channel["recipients"][0]["id"] if channel["type"] == DIRECT else channel["parent_id" if is_thread else "id"]
        )
        self.messages[message["id"]] = shown = shown_of(message | changed, body, chat)
        message |= changed
        shown.thread = channel["id"] if is_thread else ""
        shown.buttons = {label: (message, custom_id) for label, custom_id in shown.buttons.items()}
        return message

    def delete(self, message):
        del self.history[message["channel_id"]][message["id"]]
        self.messages.pop(message["id"], None)


def user(person):
    return {"id": person, "username": f"user{person[-2:]}", "global_name": f"Person {person[-2:]}"}


def too_many(seconds):
    body = {"message": "You are being rate limited.", "retry_after": seconds, "global": False}
    return answer(body, 429, Via="1.1 google", **{"Retry-After": str(int(seconds) + 1)})


async def body_of(request):
    if request.content_type != "multipart/form-data":
        return await request.json() if request.can_read_body else None
    form = await request.post()
    with form["files[0]"].file as file:
        return json.loads(form["payload_json"]) | {"upload": (form["files[0]"].content_type, file.read())}


def shown_of(message, request, chat):
    content, rows = message.get("content", ""), message.get("components", ())
    require(len(content.encode("utf-16-le")) <= 4_000, "content must be 2000 or fewer in length")
    require(len(rows) <= 5 and all(1 <= len(each["components"]) <= 5 for each in rows), "rows")
    buttons = [each for row in rows for each in row["components"]]
    require(all(len(each["label"]) <= 80 and len(each["custom_id"]) <= 100 for each in buttons), "buttons")
    require(len({each["custom_id"] for each in buttons}) == len(buttons), "custom_id is duplicated")
    text, styles = read(content.strip())
    may_ping = any(request.get("allowed_mentions", {"parse": ["everyone"]}).values())
    return ShownMessage(
        chat=chat,
        text=text,
        styles=styles,
        buttons={each["label"]: each["custom_id"] for each in buttons},
        pings=may_ping and bool(re.search(r"@everyone|@here|<@[!&]?\d+>", content)),
        previews=bool(re.search(r"(?<!<)https?://", content)) and not message.get("flags", 0) & NO_EMBEDS,
    )
