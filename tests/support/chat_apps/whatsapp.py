"""A fake of WhatsApp as whatsmeow presents it to neonize. The owner's own number is linked, so they use self-chat."""

import asyncio
import base64
import hashlib
import hmac
import itertools
import json
import os
import re
from ctypes.util import find_library
from pathlib import Path
from unittest import mock

import pytest
from aiohttp import web
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from support.chat_accounts import picture
from support.chat_apps.base import OPTIONS, PLACE, QUESTION, VCARD, HttpChatApp, ShownMessage, Upload

SIGN = "🦞\u2063"
STAND_IN = str(Path(__file__).with_name("whatsmeow"))
DEVICE = 12

_MEDIA = ["imageMessage", "videoMessage", "audioMessage", "documentMessage"]
_STYLES = {"*": "bold", "_": "italic", "~": "strike", "`": "code"}
_MARKUP = re.compile(
    r"```(?P<block>(?s:.+?))```|https?://\S+|(?<![^\W_])(?P<mark>[*_~`])(?P<inner>\S(?:.*?\S)??)(?P=mark)(?![^\W_])"
)


def jid(name, device=0):
    user, _, server = name.partition("@")
    return {"User": user, "Server": server or "s.whatsapp.net", "Device": device, "RawAgent": 0, "Integrator": 0}


def hidden(number):
    return f"9{number[::-1]}@lid"


def read(markup, styles):
    """Return the text that the app shows, and add its styled pieces to `styles`."""

    def unmarked(found):
        if not (found["block"] or found["mark"]):
            return found[0]
        is_literal = found["block"] or found["mark"] == "`"
        text = (found["block"] or found["inner"]) if is_literal else read(found["inner"], styles)
        styles.setdefault(_STYLES.get(found["mark"], "block"), []).append(text)
        return text

    return _MARKUP.sub(unmarked, markup)


def encrypted_edit(said, text):
    """Encrypt a short edit as whatsmeow's msgsecret.go does. HKDF and the protobuf are written out, to need no SDK."""

    def field(number, data):
        return bytes([number << 3 | 2, len(data)]) + data

    sender = "{User}@{Server}".format(**said["Info"]["MessageSource"]["Sender"])
    secret = base64.b64decode(said["Message"]["messageContextInfo"]["messageSecret"])
    purpose = f"{said['Info']['ID']}{sender}{sender}Message Edit".encode()
    key = hmac.digest(hmac.digest(bytes(32), secret, "sha256"), purpose + b"\1", "sha256")
    plain = field(12, bytes([2 << 3, 14]) + field(14, field(1, text.encode())))  # a protocolMessage of MESSAGE_EDIT
    payload = AESGCM(key).encrypt(iv := os.urandom(12), plain, None)
    return {"encPayload": base64.b64encode(payload).decode(), "encIV": base64.b64encode(iv).decode()}


class WhatsApp(HttpChatApp):
    kind = "whatsapp"
    OWNER, GUEST, STRANGER = "8613800138000", "447700900123", "12025550100"
    GROUP, OTHER_GROUP = "120363000000000001@g.us", "120363000000000002@g.us"
    MENTIONS = "@all @447700900123"
    ITEMS, has_sticker_pictures = ("sticker", "place", "contact", "poll"), True
    has_buttons = streams = tells_strangers = hangs = False

    async def start(self):
        if not find_library("magic"):
            pytest.skip("libmagic is not installed")
        self._deleted = set()
        await super().start()
        self.linked, self.is_banned, self.echoes, self.is_signed = self.OWNER, False, False, True
        self.typing, self.connections, self.raw, self.refusal = [], 0, [], None
        self._ids, self._files, self._offline, self._untaken, self._stream = itertools.count(), {}, [], 0, None
        self.folder = self.gateway_home.root / "chat-apps" / f"whatsapp.{self.account}"
        self.folder.mkdir(parents=True)
        (self.folder / "fake-port").write_text(self.url.rpartition(":")[2])
        self._patch = mock.patch.dict(os.environ, PYTHONPATH=STAND_IN)
        self._patch.start()
        self.gateway_home.environment["PYTHONPATH"] = STAND_IN

    async def close(self):
        self._patch.stop()
        self._hang_up()
        await super().close()

    def credentials(self):
        return {}

    def routes(self):
        names = ("connect", "disconnect", "taken", "send", "upload", "download", "typing")
        return [web.post(f"/{name}", getattr(self, f"_on_{name}")) for name in names]

    async def _on_connect(self, request):
        self.proxy = (variables := await request.json())["proxy"]
        if variables["bot_tag"] != "off":
            self.refused.append("Messages would be tagged as a business bot's.")
        self._hang_up()
        self._stream, self._untaken = (stream := asyncio.Queue()), 0
        self.connections += 1
        if self.is_banned:
            self.fire("TemporaryBan", {"Code": "BLOCKED_BY_USERS", "Expire": 1})
        elif self.linked:
            self._log_in()
        else:
            self.fire("code", f"2@first{self.connections}")
        await (response := web.StreamResponse()).prepare(request)
        while (event := await stream.get()) and request.transport:
            await response.write(json.dumps(event).encode() + b"\n")
        return response

    def _log_in(self):
        me = {"JID": jid(self.linked, DEVICE), "LID": jid(hidden(self.linked), DEVICE)}
        self.fire("me", [me, {jid(hidden(self.GUEST))["User"]: jid(self.GUEST)}])
        self.fire("Connected", {"status": True})
        waiting, self._offline = self._offline, []
        for each in waiting:
            self.fire("Message", each)
        self.fire("OfflineSyncCompleted", {"Count": len(waiting)})

    def scan(self, number):
        self.linked = number
        self.fire("PairStatus", {"ID": jid(number, DEVICE), "Status": "SUCCESS"})
        self._log_in()

    def fire(self, kind, facts):
        if self._stream:
            self._untaken += kind == "Message"
            self._stream.put_nowait([kind, facts])
        elif kind == "Message":
            self._offline.append(facts)

    def _hang_up(self):
        if self._stream:
            self._stream.put_nowait(None)
        self._stream = None

    async def _on_disconnect(self, request):
        if self.hangs:
            await asyncio.Event().wait()
        self._stream = None
        return web.Response()

    async def _on_taken(self, request):
        if await request.json() == "Message":
            self._untaken -= 1
        return web.Response()

    async def _on_typing(self, request):
        self.typing.append(await request.json())
        return web.Response()

    def _keep(self, data, media):
        self._files[path := f"/v/{next(self._ids)}"] = data, media
        return path, base64.b64encode(hashlib.sha256(data).digest()).decode()

    async def _on_upload(self, request):
        body = await request.json()
        path, digest = self._keep(data := base64.b64decode(body["data"]), _MEDIA[body["media"]])
        sums = {"MediaKey": digest, "FileSHA256": digest, "FileEncSHA256": digest, "FileLength": len(data)}
        return web.json_response({"UploadResponse": {"url": f"https://mmg.example{path}", "DirectPath": path, **sums}})

    def _decrypted(self, kind, facts):
        """Return a file as a download gives it. Its keys are derived from its kind, so the kind must match."""
        data, media = self._files.get(facts["directPath"], (b"", None))
        return data if media == kind and base64.b64decode(facts["mediaKey"]) == hashlib.sha256(data).digest() else None

    async def _on_download(self, request):
        [(kind, facts)] = (await request.json())["message"].items()
        if data := self._decrypted(kind, facts):
            return web.json_response({"Binary": base64.b64encode(data).decode()})
        return web.json_response({"Error": "download failed with status code 410"})

    async def _on_send(self, request):
        body = await request.json()
        if error := self.refusal or (self.must_wait() and "server returned error 429"):
            return web.json_response({"Error": error})
        to, [(kind, facts)] = body["to"], body["message"].items()
        chat = to["User"] if to["Server"] == "s.whatsapp.net" else f"{to['User']}@{to['Server']}"
        if kind == "protocolMessage" and facts["type"] == "REVOKE" and facts["key"]["fromMe"]:
            self._deleted.add(facts["key"]["ID"])
            return web.json_response({"SendResponse": {"ID": f"3EB0{next(self._ids)}"}})
        self.messages[sent := f"3EB0{next(self._ids)}"] = self._shown(chat, kind, facts)
        self.raw.append((sent, body["message"]))
        if self.echoes:
            self.deliver(body["message"], self.linked, chat, device=DEVICE, ID=sent)
        if self.loses_this_answer():
            return web.json_response({"Error": "timed out waiting for message send response"})
        return web.json_response({"SendResponse": {"ID": sent}})

    def _shown(self, chat, kind, facts):
        markup = facts if kind == "conversation" else facts.get("caption", facts.get("text", ""))
        if len(markup) > 65_536 or (kind != "audioMessage" and markup.startswith(SIGN) != self.is_signed):
            self.refused.append(markup)
        shown = ShownMessage(chat, pings="mentionedJID" in str(facts), previews="matchedText" in str(facts))
        markup = re.sub(f"^{SIGN}\\s?", "", markup)
        outside_blocks = re.sub(
            r"(```(?s:.+?)```)|^([*-] )|^> ", lambda x: x[1] or ("• " if x[2] else ""), markup, flags=re.M
        )
        shown.text = read(outside_blocks, shown.styles).replace("\u200b", "")
        if kind in _MEDIA:
            is_voice = facts.get("PTT") and facts["mimetype"] == "audio/ogg; codecs=opus" and facts["seconds"]
            names = {"imageMessage": "photo", "videoMessage": "video", "audioMessage": "voice" if is_voice else "audio"}
            shown.file = Upload(names.get(kind, "file"), facts.get("fileName", ""), self._decrypted(kind, facts))
        return shown

    def deliver(self, message, sender, chat, device=0, alt=True, **more):
        """Deliver a message. Like WhatsApp, name people by hidden ids, usually with the phone number as well."""
        source = {
            "Chat": jid(chat if "@" in chat else hidden(chat)),
            "Sender": jid(hidden(sender), device),
            "IsFromMe": sender == self.linked,
            **({"SenderAlt": jid(sender)} if alt and sender != self.GUEST else {}),
        }
        info = {"MessageSource": source, "ID": more.pop("ID", f"3A{next(self._ids)}"), "Pushname": "林小姐"}
        info["Timestamp"], context = next(self._ids), {"messageSecret": base64.b64encode(os.urandom(32)).decode()}
        self.fire("Message", event := {"Info": info, "Message": {"messageContextInfo": context, **message}, **more})
        return event

    async def say(self, text, sender=None, group=None, thread=None, mention=False, file=None, **context):
        text, sender = f"@yabby {text}" if mention else text, sender or self.OWNER
        message = {"extendedTextMessage": {"text": text, "contextInfo": context}} if context else {"conversation": text}
        return self.deliver(self.with_file(file, text) if file else message, sender, group or sender)

    async def share(self, kind):
        path, digest = self._keep(picture("webp"), "stickerMessage")
        sticker = {"mimetype": "image/webp", "directPath": path, "mediaKey": digest, "accessibilityLabel": "Wave"}
        point = {"degreesLatitude": PLACE["latitude"], "degreesLongitude": PLACE["longitude"]}
        content = {
            "sticker": {"stickerMessage": sticker},
            "place": {"locationMessage": {**point, "name": PLACE["name"], "address": PLACE["address"]}},
            "contact": {"contactMessage": {"displayName": "Ann Lee", "vcard": VCARD}},
            "poll": {"pollCreationMessageV3": {"name": QUESTION, "options": [{"optionName": x} for x in OPTIONS]}},
        }
        self.deliver(content[kind], self.OWNER, self.OWNER)

    async def edit(self, said, text, is_encrypted=False):
        """Edit a message as older apps do or, with `is_encrypted`, as newer ones do."""
        key = {"ID": said["Info"]["ID"], "fromMe": True}
        message = {"protocolMessage": {"key": key, "type": "MESSAGE_EDIT", "editedMessage": {"conversation": text}}}
        if is_encrypted:
            sealed = {"targetMessageKey": key, "secretEncType": "MESSAGE_EDIT", **encrypted_edit(said, text)}
            message = {"secretEncryptedMessage": sealed}
        return self._follow(said, message, IsEdit=not is_encrypted)

    async def touch(self, said):
        self._follow(said, {"reactionMessage": {"key": {"ID": said["Info"]["ID"]}, "text": "👍"}})

    def _follow(self, said, message, **more):
        """Deliver another message from the same sender in the same chat."""
        info = said["Info"] | {"ID": f"3A{next(self._ids)}", "Timestamp": next(self._ids)}
        self.fire("Message", event := {"Info": info, "Message": message, **more})
        return event

    def still_shows(self, said):
        return said["Info"]["ID"] not in self._deleted

    def with_file(self, file, caption=""):
        kind, facts = {
            "photo": ("imageMessage", {"mimetype": "image/jpeg", "caption": caption}),
            "voice": ("audioMessage", {"mimetype": "audio/ogg; codecs=opus", "PTT": True}),
            "file": ("documentMessage", {"mimetype": "application/pdf", "fileName": file.name, "caption": caption}),
        }[file.kind]
        path, digest = self._keep(file.data, kind)
        return {kind: {**facts, "directPath": path, "mediaKey": digest, "fileLength": len(file.data)}}

    async def deliver_again(self, said):
        self.fire("Message", said)

    async def forge(self, text):
        return (
            await self.gateway_home.http.post(f"/channels/whatsapp/{self.account}", json={"text": text})
        ).status_code

    async def revoke(self):
        self.is_banned = True

    async def go_down(self):
        self.is_down = True
        self._hang_up()

    def is_settled(self):
        return not (self._offline or self._untaken or any(self.folder.glob("arrived/*")))
