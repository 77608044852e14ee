"""Feishu's formats, written without its SDK: the socket's frames, the webhook's cipher, and how a card is shown."""

import hashlib
import json
import os
import re
import time
from base64 import b64encode

from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from markdown_it import MarkdownIt

from support.chat_apps.base import ShownMessage

_PARSER = MarkdownIt("commonmark").enable(["table", "strikethrough"]).disable("html_block")
_STYLES = {"strong": "bold", "em": "italic", "s": "strike", "link": "link"}


def _varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + _varint(number >> 7)


def _field(number, value):
    if isinstance(value, int):
        return _varint(number << 3) + _varint(value)
    return _varint(number << 3 | 2) + _varint(len(value)) + value


def _fields(data):
    stream = iter(data)

    def number(first):
        return first if first < 128 else first & 127 | number(next(stream)) << 7

    for first in stream:
        key, value = number(first), number(next(stream))
        yield key >> 3, bytes(next(stream) for _ in range(value)) if key & 7 == 2 else value


def frame(service, method, headers, payload):
    pairs = (_field(5, _field(1, key.encode()) + _field(2, str(each).encode())) for key, each in headers.items())
    return b"".join([_field(1, 1), _field(2, 1), _field(3, service), _field(4, method), *pairs, _field(8, payload)])


def unframe(data):
    """Return a frame's service, method, headers and payload."""
    fields = list(_fields(data))
    pairs = [dict(_fields(each)) for number, each in fields if number == 5]
    single = dict(fields)
    return single[3], single[4], {each[1].decode(): each[2].decode() for each in pairs}, single.get(8, b"")


def encrypted(event, key):
    plain, start = json.dumps(event, ensure_ascii=False).encode(), os.urandom(16)
    cipher = Cipher(algorithms.AES(hashlib.sha256(key.encode()).digest()), modes.CBC(start)).encryptor()
    padding = 16 - len(plain) % 16
    return json.dumps(
        {"encrypt": b64encode(start + cipher.update(plain + bytes([padding] * padding))).decode()}
    ).encode()


def signed(body, key, timestamp=None):
    timestamp, nonce = str(int(time.time()) if timestamp is None else timestamp), os.urandom(4).hex()
    signature = hashlib.sha256(f"{timestamp}{nonce}{key}".encode() + body).hexdigest()
    return {"X-Lark-Request-Timestamp": timestamp, "X-Lark-Request-Nonce": nonce, "X-Lark-Signature": signature}


def shown_card(card, chat="", thread=""):
    """Render a card, or raise `ValueError` if Feishu would refuse it. A mention anywhere counts as a ping."""
    if card.get("schema") != "2.0" or card.get("config", {}).get("update_multi") is False:
        raise ValueError("it is no shared card of schema 2.0")
    shown = ShownMessage(chat, thread=thread, pings=bool(re.search(r"<at (id|ids|email)=", json.dumps(card))))
    shown.text = "\n".join(text for each in card["body"]["elements"] for text in _element(each, shown))
    return shown


def _element(element, shown):
    match element:
        case {"tag": "markdown", "content": str(content)}:
            yield "\n\n".join(_blocks(content, shown))
        case {"tag": "div", "text": {"tag": "plain_text", "content": str(content)}}:
            yield content
        case {"tag": "column_set", "columns": columns}:
            yield from (text for column in columns for each in column["elements"] for text in _element(each, shown))
        case {"tag": "button", "text": {"content": label}, "behaviors": [{"type": "callback", "value": dict(value)}]}:
            shown.buttons[label] = value
        case _:
            raise ValueError(f"unsupported element {element}")


def _blocks(markdown, shown):
    """Render markdown blocks. The markers of headings, lists and tables are not shown, as in Feishu."""
    for token in _PARSER.parse(markdown):
        if token.type in ("fence", "code_block"):
            shown.styles.setdefault("block", []).append(code := token.content.removesuffix("\n"))
            yield code
        elif token.type == "inline":
            yield _inline(token.children, shown)


def _inline(tokens, shown):
    text, starts = "", []
    for token in tokens:
        name, _, edge = token.type.rpartition("_")
        if token.type == "image":
            raise ValueError("the card contains an invalid image key")
        if edge == "open":
            starts.append(len(text))
            if name == "link":
                shown.styles.setdefault("address", []).append(token.attrs["href"])
        elif edge == "close":
            shown.styles.setdefault(_STYLES[name], []).append(text[starts.pop() :])
        elif token.type == "html_inline":
            text += "\n" if token.content == "<br>" else ""
        elif token.type == "softbreak":
            text += " "
        else:
            text += token.content
            if token.type == "code_inline":
                shown.styles.setdefault("code", []).append(token.content)
    return text
