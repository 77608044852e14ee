"""Reads a rich message, which has a tree of blocks in place of a text (Bot API 10.1), as Markdown.

python-telegram-bot has no classes for these, so they are read as JSON. Telegram keeps adding kinds of block. One that
is not known here is read by the fields that the others have: `text`, `blocks` and `caption`.
"""

from collections.abc import Iterator
from typing import Any

from yabby.channels import items
from yabby.channels.common import PARSE_ERRORS, Json
from yabby.core.text import quote

_MARKS = {"code": "`", "strikethrough": "~~"}
"""The styles that change what a text means. Others are dropped, as they are from a plain message."""
_QUOTES = ("blockquote", "expandable_blockquote", "pullquote")
_UNREADABLE = "(a part that yabby cannot read)"


def text_of(blocks: Any, separator: str = "\n\n") -> str:
    return separator.join(filter(None, map(_block_or_placeholder, blocks if isinstance(blocks, list) else ())))


def parts_of(part: Any) -> Iterator[Json]:
    """Yield every object in the tree, in order. Files and mentions can be at any depth."""
    if isinstance(part, dict):
        yield part
    for each in part.values() if isinstance(part, dict) else part if isinstance(part, list) else ():
        yield from parts_of(each)


def _block_or_placeholder(block: Any) -> str:
    try:
        return "\n".join(filter(None, [_block(block), _inline(block.get("caption")), _credit(block)]))
    except PARSE_ERRORS:
        return _UNREADABLE


def _block(block: Json) -> str:
    match block.get("type"):
        case "heading":
            return f"{'#' * min(block.get('size', 1), 6)} {_inline(block['text'])}"
        case "pre":
            return f"```{block.get('language') or ''}\n{_inline(block['text'])}\n```"
        case "divider":
            return "---"
        case "mathematical_expression":
            return f"$${block['expression']}$$"
        case "list":
            return "\n".join(map(_list_item, block["items"]))
        case "table":
            return "\n".join(map(_table_row, block["cells"]))
        case "map":
            return items.location(block["location"]["latitude"], block["location"]["longitude"]).text
        case "buttons":
            return " | ".join(map(_inline, block["buttons"]))
    parts = [_inline(block.get("summary")), _inline(block.get("text")), text_of(block.get("blocks"))]
    text = "\n".join(filter(None, parts))
    return quote(text) if block.get("type") in _QUOTES else text


def _credit(block: Json) -> str:
    caption = block.get("caption")
    credit = _inline(block.get("credit") or (caption.get("credit") if isinstance(caption, dict) else None))
    return credit and f"— {credit}"


def _list_item(item: Json) -> str:
    label = item.get("label") or "-"
    box = f"{items.checkbox(bool(item.get('is_checked')))} " if item.get("has_checkbox") else ""
    return f"{label} {box}" + text_of(item.get("blocks"), "\n").replace("\n", "\n  ")


def _table_row(cells: list[Json]) -> str:
    texts = (_inline(each).replace("\n", " ").replace("|", r"\|") for each in cells)
    return f"| {' | '.join(texts)} |"


def _inline(part: Any) -> str:
    """Read a `RichText`: a string, a list of them, or an object that wraps one in a style."""
    match part:
        case str():
            return part
        case list():
            return "".join(map(_inline, part))
        case {"type": "custom_emoji", "alternative_text": str(emoji)}:
            return emoji
        case {"type": "mathematical_expression", "expression": str(expression)}:
            return f"${expression}$"
        case {"button": button}:
            return _inline(button)
        case dict():
            text, mark = _inline(part.get("text")), _MARKS.get(part.get("type", ""), "")
            target = part.get("url") or part.get("email_address") or part.get("phone_number")
            return f"{text} ({target})" if target and target != text else f"{mark}{text}{mark}"
    return ""
