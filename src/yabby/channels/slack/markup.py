"""Writes styled text as Slack's rich_text blocks, in which nothing is markup, and reads Slack's escaped text."""

import html
import json
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from typing import Any

from yabby.channels import Button, Rich
from yabby.channels.common import Json
from yabby.channels.runs import Run, blocks

MAX_TEXT_BYTES = 3_900  # chat.update takes 4,000, counted after escaping
MAX_BLOCK_BYTES = 11_500  # of about 13,000, which leaves room for buttons
MAX_SPANS = 100  # about as many as fit, and far quicker to count

_ADDRESS = re.compile(r"(https?://[\w-]+\.(?:[\w.~:/?#@!$&*+,;=%-]|\([\w.,%-]*\))*(?<![.,:;!?*]))", re.A)
_COMMAND = re.compile(r"(?<![^\s(“（：，])/([a-z][\w-]*)(?![\w/-]|\.\w)(  )?", re.A)
_ENTITIES = {"&amp;": "&", "&lt;": "<", "&gt;": ">"}
_ELEMENTS = {"text": "rich_text_section", "quote": "rich_text_quote", "code": "rich_text_preformatted"}


def fits(text: Rich) -> bool:
    """Whether the text fits both with its styles and, in case Slack refuses those, without."""
    written = (json.dumps(rich_text(each), ensure_ascii=False) for each in (text, text.plain()))
    return len(text.spans) <= MAX_SPANS and all(len(x.encode(errors="replace")) <= MAX_BLOCK_BYTES for x in written)


def rich_text(text: Rich, finds_links: bool = True) -> Json:
    """Build a rich_text block. Slack does not link a bare URL in one, so `finds_links` does that here."""
    elements, at = [], 0
    for block in blocks(text):
        runs, start, at = list(block.runs), at, at + len(block.text)
        if block.kind == "text" and start:  # each element begins a line by itself
            runs[0] = replace(runs[0], text=runs[0].text.removeprefix("\n"))
        if block.kind == "text" and at < len(text.text):
            runs[-1] = replace(runs[-1], text=runs[-1].text.removesuffix("\n"))
        if parts := [x for run in runs for x in _parts(run, finds_links and block.kind != "code")]:
            elements.append({"type": _ELEMENTS[block.kind], "elements": parts})
    return {"type": "rich_text", "elements": elements}


def _parts(run: Run, finds_links: bool) -> Iterator[Json]:
    style = {"style": dict.fromkeys(sorted(run.styles), True)} if run.styles else {}
    pieces = _ADDRESS.split(run.text) if finds_links and not run.link and "code" not in run.styles else [run.text]
    for at, piece in enumerate(pieces):
        url = piece if at % 2 else run.link
        if piece:
            yield {"type": "link" if url else "text", "text": piece, **({"url": url} if url else {}), **style}


def actions(buttons: Sequence[Button]) -> Json:
    elements = [
        {"type": "button", "text": {"type": "plain_text", "text": x.label}, "value": x.command, "action_id": str(at)}
        for at, x in enumerate(buttons)
    ]
    return {"type": "actions", "elements": elements}


def footnote(text: str) -> Json:
    return {"type": "context", "elements": [{"type": "plain_text", "text": text, "emoji": False}]}


def command_in(text: Rich, commands: Collection[str]) -> str | None:
    """Return the first slash command that the text tells the reader to type. A listed skill has two spaces after it."""
    prose = (x for block in blocks(text) if block.kind == "text" for x in _COMMAND.finditer(block.text))
    return next((each[1] for each in prose if each[1] in commands or each[2]), None)


def fallback(text: Rich) -> str:
    """Return the text for notifications and screen readers. Angle brackets are escaped, so that it pings nobody."""
    whole = html.escape(text.text, quote=False).encode(errors="replace")
    if len(whole) <= MAX_TEXT_BYTES:
        return whole.decode()
    return re.sub(r"&\w*$", "", whole[:MAX_TEXT_BYTES].decode(errors="ignore")) + "…"


def as_typed(text: str) -> str:
    """Undo Slack's escaping of three characters. `html.unescape` would also turn "?a&copy=1" into "?a©=1"."""
    return re.sub(r"&(?:amp|lt|gt);", lambda found: _ENTITIES[found[0]], re.sub(r"<([^<>]+)>", _reference, text))


def _reference(found: re.Match[str]) -> str:
    target, _, label = found[1].partition("|")
    if target.startswith(("@", "#")):
        return target[0] + (label or target[1:])
    if target.startswith("!"):
        return label or f"@{target[1:]}"
    if not label or target in (label, f"http://{label}", f"mailto:{label}", f"tel:{label}"):  # Slack made the link
        return label or target
    return f"{label} ({target})"


def words_in(part: Any) -> str:
    """Return the text of blocks. They hold all of a bot's message, whose `text` field is only a summary."""
    match part:
        case list():
            return "\n".join(filter(None, map(words_in, part)))
        case {"type": "rich_text_section" | "rich_text_quote" | "rich_text_preformatted", "elements": list(inline)}:
            return "".join(map(words_in, inline))
        case {"type": "table", "rows": list(rows)}:
            return "\n".join(" | ".join(words_in(cell).replace("\n", " ") for cell in row) for row in rows)
        case {"type": "user", "user_id": str(person)}:
            return f"@{person}"
        case {"type": "emoji", "name": str(name)}:
            return f":{name}:"
        case {"type": "link", "url": str(url)}:
            return url if part.get("text") in (None, url) else f"{part['text']} ({url})"
        case {"type": "mrkdwn", "text": str(text)}:
            return as_typed(text)
        case {"text": str(text)}:
            return text
        case dict() if part.get("type") != "actions":
            return words_in([part.get(key) for key in ("text", "fields", "elements")])
    return ""
