"""How Slack checks and shows what a bot posts."""

import json
import re

from support.chat_apps.base import ShownMessage

_PINGS = re.compile(r"<(?:@[UW]|!(?:here|channel|everyone|subteam))")
_BARE_PINGS = re.compile(r"(?<!\w)@\w")
_STYLES = {"bold", "italic", "strike", "code"}


class Refusal(Exception):
    """An answer with `ok: false`. `fair` marks a refusal that the caller did not cause."""

    def __init__(self, error, fair=False, **more):
        self.answer, self.fair = {"ok": False, "error": error, **more}, fair


def require(holds, error):
    if not holds:
        raise Refusal(error)


def escaped(text):
    return text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def is_on(value):
    return value in (True, "true", "1")


def read(chat, given, is_update=False):
    text, blocks = given.get("text") or "", given.get("blocks") or []
    require(text or blocks, "no_text")
    require(len(text.encode()) <= 4_000 if is_update else len(text) <= 40_000, "msg_too_long")
    require(len(blocks) <= 50, "invalid_blocks")
    require(len(json.dumps(blocks, ensure_ascii=False).encode()) <= 13_000, "msg_blocks_too_long")
    shown = ShownMessage(chat)
    lines = [line for block in blocks for line in _lines(block, shown)]
    shown.text = "\n".join(lines) if blocks else text.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")
    links_names = is_on(given.get("link_names")) or given.get("parse", "client" if is_update else "none") != "none"
    shown.pings |= bool(_PINGS.search(text) or (links_names and _BARE_PINGS.search(text)))
    unfurls = is_on(given.get("unfurl_links", True)) or is_on(given.get("unfurl_media", True))
    shown.previews = unfurls and not is_update and bool(re.search("https?://", text) or "link" in shown.styles)
    return shown


def _lines(block, shown):
    require(elements := block.get("elements"), "invalid_blocks")
    if block["type"] == "actions":
        require(len({each["action_id"] for each in elements}) == len(elements) <= 25, "invalid_blocks")
        for each in elements:
            require(len(label := _plain(each["text"])) <= 75 and len(each["value"]) <= 2_000, "invalid_blocks")
            shown.buttons[label] = each
        return []
    if block["type"] == "context":
        return [" ".join(map(_plain, elements))]
    require(block["type"] == "rich_text", "invalid_blocks")
    return [_paragraph(each, shown) for each in elements]


def _plain(text):
    require(text["type"] == "plain_text" and 0 < len(text["text"]) <= 3_000, "invalid_blocks")
    return text["text"]


def _paragraph(element, shown):
    kinds = {"rich_text_section": None, "rich_text_preformatted": "block", "rich_text_quote": "quote"}
    require(element["type"] in kinds and element["elements"], "invalid_blocks")
    text = "".join(_inline(each, shown) for each in element["elements"])
    if style := kinds[element["type"]]:
        shown.styles.setdefault(style, []).append(text)
    return text


def _inline(part, shown):
    if part["type"] in ("user", "usergroup", "broadcast"):
        shown.pings = True
        return "@someone"
    styles = [name for name, is_set in part.get("style", {}).items() if is_set]
    text = part.get("text", part.get("url"))
    require(part["type"] in ("text", "link") and text and set(styles) <= _STYLES, "invalid_blocks")
    if part["type"] == "link":
        if len(part["url"]) > 3_000:
            raise Refusal("invalid_blocks", fair=True)
        styles.append("link")
    for style in styles:
        shown.styles.setdefault(style, []).append(text)
    return text
