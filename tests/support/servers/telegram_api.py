"""A fake of Telegram's Bot API, with its offset rule, its limits and its errors."""

import itertools
import json
import re
import threading
from collections import defaultdict
from email.parser import BytesParser
from email.policy import HTTP
from urllib.parse import parse_qsl, unquote

from support.servers.loopback_server import LoopbackServer, RawResponse, RefusedError, need

TOKEN = "42:example-bot-token-0123456789"
BOT = {"id": 42, "is_bot": True, "first_name": "Yabby", "username": "yabby_bot"}
OWNER, GUEST, STRANGER, GROUP = 1001, 2002, 3003, -500

HANG = "hang"
LOST = "lost"
"""A fault in which the call takes effect, but the connection breaks before the answer."""

_FILE_METHODS = {f"send{kind.title()}": kind for kind in ("photo", "voice", "audio", "video", "document")}


def refusal(status, description, **parameters):
    body = {"ok": False, "error_code": status, "description": description, "parameters": parameters or None}
    return RawResponse(json.dumps(body).encode(), status)


def units(text):
    return len(text.encode("utf-16-le")) // 2


class FakeBotApi(LoopbackServer):
    def __init__(self):
        self.messages = {}
        """The messages that the chats show now, by id."""
        self.calls, self.refused, self.files = [], [], {}
        self.faults = defaultdict(list)
        """Maps a method to faults for its next calls: a response, HANG, LOST, or None for no fault."""
        self.updates = []
        self.said = {}
        """The messages of people that the chats show now, by id."""
        self._ids, self._changed, self._closed = itertools.count(100), threading.Condition(), threading.Event()
        super().__init__()

    def close(self):
        self._closed.set()
        super().close()

    def say(self, text=None, sender=OWNER, group=None, **more):
        chat = {"id": group, "type": "supergroup", "title": "Club"} if group else {"id": sender, "type": "private"}
        person = {"id": sender, "is_bot": False, "first_name": "Sam"}
        message = {"message_id": next(self._ids), "date": 1, "chat": chat, "from": person, "text": text, **more}
        self.said[message["message_id"]] = message
        self.push(message=dict(message))
        return message

    def edit(self, message, **changes):
        """Change a person's message, and report it. Telegram also reports a first reaction so, with no change."""
        message |= {"edit_date": next(self._ids), **changes}
        self.push(edited_message=(edited := dict(message)))
        return edited

    def press(self, message, label, sender=OWNER):
        [data] = [x["callback_data"] for row in message["buttons"] for x in row if x["text"] == label]
        person = {"id": sender, "is_bot": False, "first_name": "Sam"}
        press = {"id": str(next(self._ids)), "from": person, "chat_instance": "1", "data": data}
        self.push(callback_query={**press, "message": self._as_message(message)})

    def push(self, **update):
        with self._changed:
            self.updates.append({"update_id": next(self._ids), **update})
            self._changed.notify_all()

    def chat(self, chat=OWNER):
        return [each for each in list(self.messages.values()) if each["chat_id"] == str(chat)]

    def shown(self, chat=OWNER):
        return [each.get("text", "") for each in self.chat(chat)]

    def called(self, method):
        return [fields for name, fields in list(self.calls) if name == method]

    def answer(self, path, headers, body):
        found = re.fullmatch(r"/(file/)?bot([^/]*)/(.*)", unquote(path))
        if found[2] != TOKEN:
            return refusal(401, "Unauthorized")
        if found[1]:
            return RawResponse(self.files[found[3]])
        method, fields = found[3], _fields(headers.get("Content-Type", ""), body)
        self.calls.append((method, fields))
        with self._changed:
            fault = self.faults[method].pop(0) if self.faults[method] else None
        if fault == HANG:
            return self._closed.wait() and None
        if isinstance(fault, RawResponse):
            return fault
        try:
            with self._changed:
                result = self._do(method, fields)
        except RefusedError as error:
            self.refused.append(str(error))
            return refusal(400, f"Bad Request: {error}")
        return None if fault == LOST else RawResponse(json.dumps({"ok": True, "result": result}).encode())

    def _do(self, method, fields):
        need(fields.get("message_thread_id") != "1", "message thread not found")
        if method == "getMe":
            return BOT
        if method == "getUpdates":
            self.updates = [each for each in self.updates if each["update_id"] >= int(fields.get("offset", 0))]
            self._changed.wait_for(lambda: self.updates, min(float(fields["timeout"]), 0.5))
            if "edited_message" not in fields.get("allowed_updates", "edited_message"):
                self.updates = [each for each in self.updates if "edited_message" not in each]
            return self.updates[:100]
        if method == "getFile":
            need(fields["file_id"] in self.files, "invalid file_id")
            return {"file_id": fields["file_id"], "file_unique_id": "u", "file_path": fields["file_id"]}
        if method == "setMyCommands":
            for each in json.loads(fields["commands"]):
                need(re.fullmatch(r"[a-z0-9_]{1,32}", each["command"]) and each["description"], "BOT_COMMAND_INVALID")
        if method == "deleteMessage":
            shown = self.said if (number := int(fields["message_id"])) in self.said else self.messages
            need(shown.pop(number, None), "message to delete not found")
        if method == "editMessageReplyMarkup":
            self.messages[int(fields["message_id"])]["buttons"] = []
        if method not in ("sendMessage", "editMessageText", *_FILE_METHODS):
            return True
        message = {**fields, "message_id": int(fields.get("message_id") or next(self._ids))}
        message["entities"] = json.loads(fields.get("entities", "[]"))
        message["buttons"] = json.loads(fields.get("reply_markup", "{}")).get("inline_keyboard", [])
        if method not in _FILE_METHODS:
            _check_text(message)
        if method == "editMessageText":
            need(old := self.messages.get(message["message_id"]), "message to edit not found")
            need(any(old[key] != message[key] for key in ("text", "entities")), "message is not modified")
            message = {**old, **message}
        self.messages[message["message_id"]] = message
        return self._as_message(message)

    def _as_message(self, message):
        chat = {"id": int(message["chat_id"]), "type": "supergroup" if int(message["chat_id"]) < 0 else "private"}
        return {"message_id": message["message_id"], "date": 1, "chat": chat, "from": BOT, "text": message.get("text")}


def _check_text(message):
    length = units(message["text"])
    need(message["text"].strip(), "message text is empty")
    need(length <= 4096, "message is too long")
    need(len(message["entities"]) <= 100, "too many entities")
    for each in message["entities"]:
        need(0 <= each["offset"] < each["offset"] + each["length"] <= length, "can't parse entities")
    need(all(len(x["callback_data"].encode()) <= 64 for row in message["buttons"] for x in row), "BUTTON_DATA_INVALID")


def styled(message, kind):
    """Return the pieces of a message's text that have the style `kind`."""
    data = message["text"].encode("utf-16-le")
    found = [each for each in message["entities"] if each["type"] == kind]
    return [data[2 * x["offset"] : 2 * (x["offset"] + x["length"])].decode("utf-16-le") for x in found]


def _fields(content_type, body):
    if "multipart" not in content_type:
        return dict(parse_qsl(body.decode()))
    form = BytesParser(policy=HTTP).parsebytes(f"Content-Type: {content_type}\r\n\r\n".encode() + body)
    return {
        part.get_param("name", header="content-disposition"): (
            (part.get_filename(), data) if part.get_filename() else data.decode()
        )
        for part in form.iter_parts()
        for data in [part.get_payload(decode=True)]
    }
