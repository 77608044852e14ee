"""A fake Slack: the Web API, Socket Mode and the file server. The app is installed from yabby's own manifest."""

import json
import math
import re
import ssl
import time
from collections import Counter
from contextlib import suppress
from email.utils import formatdate
from importlib.resources import files
from itertools import count
from mimetypes import guess_type

from aiohttp import WSMsgType, web

from support.chat_apps.base import HttpChatApp, ShownMessage, Upload, hang_up
from support.chat_apps.slack_markup import Refusal, escaped, read, require

MANIFEST = json.loads((files("yabby.channels") / "slack" / "manifest.json").read_text())

_SCOPES = {
    "auth.test": None,
    "apps.connections.open": None,
    "chat.postMessage": "chat:write",
    "chat.update": "chat:write",
    "chat.delete": "chat:write",
    "conversations.open": "im:write",
    "conversations.history": "{}:history",
    "conversations.replies": "{}:history",
    "files.getUploadURLExternal": "files:write",
    "files.completeUploadExternal": "files:write",
    "files.info": "files:read",
    "users.info": "users:read",
}
_FAMILIES = {"D": "im", "C": "channels", "G": "groups"}
_SENDS = ("chat.postMessage", "files.completeUploadExternal")


class Slack(HttpChatApp):
    kind = "slack"
    OWNER, GUEST, STRANGER, GROUP, OTHER_GROUP = "U0OWNER", "U0GUEST", "U0STRANGER", "C0CLUB", "G0OTHER"
    THREAD = "1700000000.000100"
    MENTIONS = "<!channel> <!here|here> <@U0GUEST> <!subteam^S012> @everyone"

    def __init__(self, gateway_home, number=1):
        super().__init__(gateway_home, number)
        self.bot, self.token, self.app_token = f"U0BOT{number}", f"xoxb-example-{number}", f"xapp-example-{number}"
        self.scopes = set(MANIFEST["oauth_config"]["scopes"]["bot"])
        self.events = set(MANIFEST["settings"]["event_subscriptions"]["bot_events"])
        self.slash = MANIFEST["features"]["slash_commands"][0]["command"]
        self.names = {self.OWNER: "Olive", self.GUEST: "Gus", self.STRANGER: "Sam"}
        self.history = {self.GROUP: [{"type": "message", "user": self.GUEST, "ts": self.THREAD, "text": "Sports day"}]}
        self.history |= {each: [] for each in (self.OTHER_GROUP, *map(self.direct, self.names))}
        self.calls = Counter()
        self.faults = {}
        """Maps a method to faults for its next calls: an error code or an HTTP status."""
        self.before_history = {}
        """Maps a channel to an async function that runs before its history is returned. It may raise a `Refusal`."""
        self.shows_channel_threads = True
        """Whether a bot may read a channel's threads. Slack's manual says both that it may and that it may not."""
        self.unacknowledged, self.answers = {}, []
        """Envelopes by id, and the payloads that came with acknowledgements."""
        self.sockets = {}
        self.ahead = 0
        """Seconds by which the fake's clock is ahead of this computer's."""
        self._ids, self._last = count(1), 0
        self._tickets, self._files, self._unread = set(), {}, set()
        self._deadlines = {}

    def credentials(self):
        return {
            "token": f"xoxb-example-{self.number}",
            "app_token": f"xapp-example-{self.number}",
            "api_base": self.url,
        }

    def routes(self):
        return [
            web.route("*", "/api/{method}", self._call),
            web.get("/link", self._link),
            web.post("/upload/{id}", self._upload),
            web.get("/files-pri/{id}", self._download),
            web.get("/files-pri/{id}/view", self._view),
            web.get("/moved", self._redirect),
        ]

    async def use_tls(self, certificate, key):
        (context := ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)).load_cert_chain(certificate, key)
        await web.TCPSite(self._runner, "127.0.0.1", 0, ssl_context=context).start()
        self.url = f"https://127.0.0.1:{self._runner.addresses[-1][1]}"

    def direct(self, person):
        return f"D{person[1:]}"

    def _chat_of(self, channel):
        return f"U{channel[1:]}" if channel.startswith("D") else channel

    def _ts(self):
        self._last = max(self._last + 1, int((time.time() + self.ahead) * 1e6))
        return f"{self._last // 10**6}.{self._last % 10**6:06}"

    # What people do

    async def say(self, text, sender=None, group=None, thread=None, mention=False, file=None):
        if text.startswith("/") and not mention:
            name, _, words = text.partition(" ")
            is_run = name == self.slash and not thread and "commands" in self.scopes
            return await self._command(words, sender or self.OWNER, group) if is_run else None
        text = (f"<@{self.bot}> " if mention else "") + re.sub(r"https?://\S+", r"<\g<0>>", escaped(text))
        more = {"subtype": "file_share", "files": [self.hold(file)]} if file else {}
        return await self.post(text, sender, group, thread, **more)

    async def post(self, text, sender=None, group=None, thread=None, **more):
        """Post a message whose text is already in Slack's wire format."""
        sender = sender or self.OWNER
        event = self._record(group or self.direct(sender), thread, {"user": sender, "text": text, **more})
        if not self.sockets:
            self._unread.add(event["ts"])
        await self.deliver_again(event)
        return event

    async def edit(self, said, text):
        if not self.sockets:
            self._unread.add(said["ts"])
        return await self._change(said, text=escaped(text), edited={"user": said["user"], "ts": self._ts()})

    async def touch(self, said):
        await self._change(said, attachments=[{"from_url": "https://example.org/", "text": "A page's title"}])

    async def _change(self, said, **changes):
        message = self._find(said["channel"], said["ts"], "message_not_found")
        event = {"subtype": "message_changed", "hidden": True, "channel": said["channel"], "ts": self._ts()}
        event["previous_message"] = dict(message)
        message |= changes
        await self.deliver_again(event := event | {"message": dict(message)})
        return event

    def hold(self, file):
        self._files[key := f"F{next(self._ids)}"] = file
        facts = {"id": key, "name": file.name, "size": len(file.data), "mimetype": guess_type(file.name)[0]}
        clip = {"subtype": "slack_audio"} if file.kind == "voice" else {}
        url = f"{self.url}/files-pri/{key}"
        return {**facts, **clip, "url_private": f"{url}/view", "url_private_download": url}

    def table_of(self, *rows):
        """Build the attachment for cells that are pasted from a spreadsheet. The first row is bold."""

        def cell(value, is_bold):
            if is_bold:
                section = {"type": "rich_text_section", "elements": [{"type": "text", "text": value}]}
                return {"type": "rich_text", "elements": [section]}
            if isinstance(value, int):
                return {"type": "raw_number", "value": value, "text": str(value)}
            return {"type": "raw_text", "text": value} if value else None

        cells = [[cell(each, at == 0) for each in row] for at, row in enumerate(rows)]
        return {"id": 1, "fallback": "[no preview available]", "blocks": [{"type": "table", "rows": cells}]}

    def _record(self, channel, thread, message):
        message = {"type": "message", "ts": self._ts(), **message}
        if thread:
            parent = self._find(channel, thread, "thread_not_found")
            parent |= {"thread_ts": thread, "latest_reply": message["ts"]}
            message |= {"thread_ts": thread, "parent_user_id": parent.get("user")}
        self.history[channel].append(message)
        return {**message, "channel": channel, "channel_type": _FAMILIES[channel[0]].removesuffix("s")}

    def _find(self, channel, ts, error):
        if not (found := next((each for each in self.history[channel] if each["ts"] == ts), None)):
            raise Refusal(error, fair=True)
        return found

    async def deliver_again(self, said):
        family = _FAMILIES[said["channel"][0]]
        kinds = ["message"] if f"message.{family}" in self.events and f"{family}:history" in self.scopes else []
        if "app_mention" in self.events and f"<@{self.bot}>" in said.get("text", ""):
            kinds.append("app_mention")
        for kind in kinds:
            await self.tell({**said, "type": kind})

    async def tell(self, event):
        await self._push("events_api", {"type": "event_callback", "event_id": f"Ev{next(self._ids)}", "event": event})

    async def _command(self, words, sender, group):
        where = {"user_id": sender, "channel_id": group or self.direct(sender), "trigger_id": self._ts()}
        await self._push("slash_commands", {"command": self.slash, "text": escaped(words), **where})

    async def press(self, buttons, label, sender=None):
        button, channel, message = buttons[label]
        where = {"user": {"id": sender or self.OWNER}, "channel": {"id": channel}, "message": message}
        if MANIFEST["settings"]["interactivity"]["is_enabled"]:
            actions = [{**button, "action_ts": self._ts()}]
            await self._push("interactive", {"type": "block_actions", "actions": actions, **where})

    async def forge(self, text):
        event = {"type": "message", "channel": self.direct(self.OWNER), "user": self.OWNER, "ts": self._ts()}
        body = {"type": "event_callback", "event": {**event, "text": text}}
        headers = {"X-Slack-Signature": f"v0={'0' * 64}", "X-Slack-Request-Timestamp": str(int(time.time()))}
        return (
            await self.gateway_home.http.post(f"/channels/slack/{self.account}", json=body, headers=headers)
        ).status_code

    async def revoke(self):
        self.token = None

    async def go_down(self):
        await super().go_down()
        for request in self.sockets.values():
            hang_up(request)
        self.sockets.clear()

    def is_settled(self):
        return not (self.unacknowledged or self._unread)

    # Socket Mode

    async def _push(self, kind, payload):
        """Send an envelope over the socket. It is lost if no socket is open."""
        if self.sockets:
            envelope = {"envelope_id": (key := f"e{next(self._ids)}"), "type": kind, "payload": payload}
            self.unacknowledged[key] = envelope | {"accepts_response_payload": kind != "events_api", "retry_attempt": 0}
            self._deadlines[key] = math.inf if kind == "events_api" else time.monotonic() + 3
            await self.send_frame(self.unacknowledged[key])

    async def send_frame(self, frame):
        with suppress(ConnectionError):
            await list(self.sockets)[-1].send_json(frame)

    async def _link(self, request):
        if request.query.get("ticket") not in self._tickets:
            self.refused.append("a ticket that is used or unknown")
            return web.Response(status=401)
        self._tickets.remove(request.query["ticket"])
        await (socket := web.WebSocketResponse()).prepare(request)
        self.sockets[socket] = request
        try:
            await self.send_frame({"type": "hello", "num_connections": len(self.sockets)})
            self.unacknowledged = {key: x for key, x in self.unacknowledged.items() if x["type"] == "events_api"}
            for envelope in list(self.unacknowledged.values()):
                envelope["retry_attempt"] += 1
                await self.send_frame(envelope)
            async for frame in socket:
                if frame.type is WSMsgType.TEXT:
                    self._acknowledge(frame.json())
        finally:
            self.sockets.pop(socket, None)
        return socket

    def _acknowledge(self, answer):
        envelope = self.unacknowledged.pop(answer["envelope_id"], {})
        if time.monotonic() > self._deadlines[answer["envelope_id"]]:
            self.refused.append("a command or a press that was acknowledged late")
        if "payload" in answer:
            (self.answers if envelope.get("accepts_response_payload") else self.refused).append(answer["payload"])

    # The Web API

    async def _call(self, request):
        method = request.match_info["method"]
        is_json = request.content_type == "application/json"
        given = {**request.query, **(await request.json() if is_json else await request.post())}
        self.calls[method] += 1
        fault = self.faults[method].pop(0) if self.faults.get(method) else None
        if fault == 429 or (method in _SENDS and (left := self.must_wait())):
            wait = {"Retry-After": str(1 if fault else math.ceil(left))}
            return web.json_response({"ok": False, "error": "ratelimited"}, status=429, headers=wait)
        if isinstance(fault, int):
            return web.Response(status=fault, text="<html>Trouble</html>", content_type="text/html")
        try:
            if fault:
                raise Refusal(fault, fair=True)
            self._authorize(method, request.headers.get("Authorization"), given)
            answer = {"ok": True, **await getattr(self, f"_{method.replace('.', '_').lower()}")(given)}
        except Refusal as refusal:
            answer = refusal.answer
            if not refusal.fair:
                self.refused.append((method, answer["error"]))
        if answer["ok"] and method in _SENDS and self.loses_this_answer():
            return hang_up(request)
        return web.json_response(answer, headers={"Date": formatdate(time.time() + self.ahead, usegmt=True)})

    def _authorize(self, method, header, given):
        require(method in _SCOPES, "unknown_method")
        right, other = (self.app_token, self.token) if method.startswith("apps.") else (self.token, self.app_token)
        require(header != f"Bearer {other}", "not_allowed_token_type")
        if header != f"Bearer {right}":
            raise Refusal("invalid_auth", fair=True)
        channel = given.get("channel") or given.get("channel_id")
        if channel and channel not in self.history:
            raise Refusal("channel_not_found", fair=channel[0] in "CG")
        scope = _SCOPES[method] and _SCOPES[method].format(channel and _FAMILIES[channel[0]])
        if scope and scope not in self.scopes:
            raise Refusal("missing_scope", fair=scope in MANIFEST["oauth_config"]["scopes"]["bot"], needed=scope)

    async def _auth_test(self, given):
        return {"user": "yabby", "user_id": self.bot, "bot_id": f"B{self.number}", "team": "Tides", "team_id": "T01"}

    async def _apps_connections_open(self, given):
        require(MANIFEST["settings"]["socket_mode_enabled"], "socket_mode_disabled")
        self._tickets.add(ticket := f"ticket{next(self._ids)}")
        return {"url": f"{self.url.replace('http', 'ws')}/link?ticket={ticket}"}

    async def _users_info(self, given):
        return {"user": {"id": given["user"], "real_name": self.names[given["user"]], "profile": {"display_name": ""}}}

    async def _conversations_open(self, given):
        if given["users"] not in self.names:
            raise Refusal("user_not_found", fair=True)
        return {"channel": {"id": self.direct(given["users"])}}

    async def _conversations_history(self, given):
        if hook := self.before_history.get(given["channel"]):
            await hook()
        top = [each for each in self.history[given["channel"]] if each.get("thread_ts", each["ts"]) == each["ts"]]
        return self._page([x for x in reversed(top) if float(x["ts"]) > float(given.get("oldest", 0))], given)

    async def _conversations_replies(self, given):
        if not self.shows_channel_threads and not given["channel"].startswith("D"):
            raise Refusal("not_allowed_token_type", fair=True)
        parent = self._find(given["channel"], given["ts"], "thread_not_found")
        replies = [x for x in self.history[given["channel"]] if x.get("thread_ts") == given["ts"] and x is not parent]
        return self._page([parent, *(x for x in replies if float(x["ts"]) > float(given.get("oldest", 0)))], given)

    def _page(self, messages, given):
        start = int(given.get("cursor", 0))
        end = start + min(int(given.get("limit", 100)), 999)
        self._unread -= {each["ts"] for each in messages[start:end]}
        more = {"response_metadata": {"next_cursor": str(end)}} if messages[end:] else {}
        return {"messages": messages[start:end], "has_more": bool(more), **more}

    async def _chat_postmessage(self, given):
        shown = read(self._chat_of(given["channel"]), given)
        content = {key: given[key] for key in ("text", "blocks") if key in given}
        return {"channel": given["channel"], "ts": await self._show(given["channel"], given, shown, content)}

    async def _show(self, channel, given, shown, content):
        event = self._record(
            channel, given.get("thread_ts"), {"user": self.bot, "bot_id": f"B{self.number}", **content}
        )
        self._keep(channel, event, shown)
        await self.deliver_again(event)
        return event["ts"]

    def _keep(self, channel, message, shown):
        shown.thread = message.get("thread_ts", "") if "parent_user_id" in message else ""
        shown.buttons = {label: (each, channel, dict(message)) for label, each in shown.buttons.items()}
        self.messages[message["ts"]] = shown

    async def _chat_update(self, given):
        message = self._find(channel := given["channel"], given["ts"], "message_not_found")
        require(message["user"] == self.bot, "cant_update_message")
        shown = read(self._chat_of(channel), given, is_update=True)
        message |= {"text": given.get("text"), "blocks": given.get("blocks")}
        self._keep(channel, message, shown)
        change = {"type": "message", "subtype": "message_changed", "channel": channel, "message": message}
        await self.deliver_again({**change, "ts": self._ts()})
        return {"channel": channel, "ts": given["ts"]}

    async def _chat_delete(self, given):
        message = self._find(given["channel"], given["ts"], "message_not_found")
        require(message["user"] == self.bot, "cant_delete_message")
        self.history[given["channel"]].remove(message)
        del self.messages[given["ts"]]
        return {}

    # Files

    async def _files_getuploadurlexternal(self, given):
        require(given.get("filename") and int(given["length"]) > 0, "invalid_arguments")
        self._files[key := f"F{next(self._ids)}"] = given
        return {"file_id": key, "upload_url": f"{self.url}/upload/{key}"}

    async def _upload(self, request):
        promised, data = self._files[key := request.match_info["id"]], await request.read()
        if len(data) != int(promised["length"]):
            self.refused.append("an upload of another length")
            return web.Response(status=400)
        family = (guess_type(promised["filename"])[0] or "").partition("/")[0]
        self._files[key] = Upload({"image": "photo", "audio": "voice"}.get(family, "file"), promised["filename"], data)
        return web.Response(text=f"OK - {len(data)}")

    async def _files_completeuploadexternal(self, given):
        [named], channel, comment = json.loads(given["files"]), given["channel_id"], given.get("initial_comment", "")
        require(isinstance(file := self._files.pop(named["id"], None), Upload), "file_not_found")
        shown = read(self._chat_of(channel), {"text": comment}) if comment else ShownMessage(self._chat_of(channel))
        shown.file = file
        await self._show(channel, given, shown, {"subtype": "file_share", "text": comment, "files": [self.hold(file)]})
        return {"files": [named]}

    async def _files_info(self, given):
        if given["file"] not in self._files:
            raise Refusal("file_not_found", fair=True)
        return {"file": self.hold(self._files[given["file"]])}

    async def _download(self, request):
        self.calls["download"] += 1
        if request.headers.get("Authorization") != f"Bearer {self.token}" or "files:read" not in self.scopes:
            return web.Response(text="<html>Sign in to Tides</html>", content_type="text/html")
        return web.Response(body=self._files[request.match_info["id"]].data)

    async def _view(self, request):
        """Serve a file. A PDF redirects to another host, which is this server under another name."""
        if self._files[request.match_info["id"]].name.endswith(".pdf"):
            raise web.HTTPFound(f"{self.url.replace('127.0.0.1', 'localhost')}/viewer")
        return await self._download(request)

    async def _redirect(self, request):
        raise web.HTTPFound(request.query["to"])
