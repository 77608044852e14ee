"""Writes styled text as a Feishu card, whose markdown is CommonMark with extra tags, and entities for escapes."""

import re
from urllib.parse import quote

from yabby.channels import Button, Outbound, Rich, Style
from yabby.channels.common import Json
from yabby.channels.runs import Block, Run, blocks, marked
from yabby.core.text import compact_json, one_line

MAX_TEXT_BYTES = 27_000  # of a request's 30 KB, which also holds the summary, the buttons and the address

# Control characters stand in for the marks until their neighbours are known.
_PLACEHOLDERS: dict[Style, str] = {"bold": "\x01", "strike": "\x02", "italic": "\x03"}
_MARKS = {"\x01": "**", "\x02": "~~", "\x03": "_"}
_VISIBLE_CONTROLS = str.maketrans("\x01\x02\x03\r", "␁␂␃␍")
_LETTER = r"[^\s\x00-/:-@\[-`{-~]"
_MARKUP = re.compile(r"[&<>*_~`\[\]\\#|$]|:(?=\w+:)|!\Z")  # :OK: is an emoji, and a ! before a link makes a picture
_LIST_MARK = re.compile(r"\A([-+]|\d+[.)])")
_ADDRESS = re.compile(r"(https?://(?:[-A-Za-z0-9._~:/?#@!$&+,;=%]|\(\w*\)|(?<=[/=])\w+)+(?<![.,:;!?]))")


def fits(text: Rich) -> bool:
    """Whether the text fits with and without its styles. A card is JSON inside JSON, so a quote takes four bytes."""
    forms = (_markdown(text), _no_mention(text.plain().text))
    return all(len(compact_json(compact_json(each)).encode(errors="replace")) <= MAX_TEXT_BYTES for each in forms)


def needs_markdown(message: Outbound) -> bool:
    """Whether to use markdown, where alone a URL can be tapped. An approval card never goes through a parser."""
    return not message.verbatim and bool(message.text.spans or _ADDRESS.search(message.text.text))


def card(message: Outbound, in_markdown: bool) -> str:
    text = message.text
    if in_markdown:
        elements: list[Json] = [{"tag": "markdown", "content": _markdown(text)}]
    else:
        elements = [{"tag": "div", "text": _plain(_no_mention(text.text))}]
    if message.buttons:
        columns = [{"tag": "column", "width": "auto", "elements": [_button(x, message)]} for x in message.buttons]
        elements.append({"tag": "column_set", "flex_mode": "flow", "columns": columns})
    config = {
        "update_multi": True,  # a card without this cannot be edited
        "enable_forward": not message.verbatim,
        "summary": {"content": _no_mention(one_line(text.text, 60))},  # for the notification
    }
    return compact_json({"schema": "2.0", "config": config, "body": {"elements": elements}})


def without_buttons(shown: Json) -> Json:
    kept = [each for each in shown["body"]["elements"] if each["tag"] != "column_set"]
    return {**shown, "body": {"elements": kept}}


def _plain(text: str) -> Json:
    return {"tag": "plain_text", "content": text}


def _button(button: Button, message: Outbound) -> Json:
    """Build a button. Its value names the chat and the thread, since the press itself does not."""
    value = {"command": button.command, "chat": message.to.chat, "thread": message.to.thread}
    return {
        "tag": "button",
        "type": "primary" if button == message.buttons[0] else "default",
        "text": _plain(button.label),
        "behaviors": [{"type": "callback", "value": value}],
    }


def _no_mention(text: str) -> str:
    """Disarm `<at>` tags where entities are not read, since the app does not promise to ignore tags there."""
    return re.sub(r"<(?=at\s)", "<\u200b", text, flags=re.I)


def _markdown(text: Rich) -> str:
    return "\n\n".join(_block(each) for each in blocks(text) if each.text.strip())


def _block(block: Block) -> str:
    if block.kind == "code":
        fence, language = _fence(block.text, 3), re.sub(r"[^\w+#-]", "", block.language)[:30]
        return f"{fence}{language}\n{_no_mention(block.text)}\n{fence}"
    text = marked(block.runs, _PLACEHOLDERS, _run).strip("\n")
    for placeholder in _MARKS:
        text = re.sub(f"({_LETTER}?)({placeholder})([^{placeholder}]*){placeholder}({_LETTER}?)", _pair, text)
    text = re.sub(r"^[ \t]+", lambda indent: "&nbsp;" * len(indent[0]), text, flags=re.M)
    text = _LIST_MARK.sub(lambda mark: mark[0][:-1] + _entity(mark[0][-1]), text)
    text = text.replace("\n", "<br>")  # a bare line end may be ignored
    return f"> {text}" if block.kind == "quote" else text


def _pair(found: re.Match[str]) -> str:
    """Write a pair of marks. In **注意：**先, CommonMark sees them only if the next letter is an entity."""
    before, placeholder, inside, after = found.groups()
    mark = _MARKS[placeholder]
    if mark == "_" or not (inside[0].isalnum() and inside[-1].isalnum()):
        before, after = _entity(before), _entity(after)
    return f"{before}{mark}{inside}{mark}{after}"


def _run(run: Run) -> str:
    return "\n".join(line and _line(line, run) for line in run.text.translate(_VISIBLE_CONTROLS).split("\n"))


def _line(text: str, run: Run) -> str:
    if "code" in run.styles:
        fence, pad = _fence(text, 1), " " if text.strip() and {text[0], text[-1]} & {"`", " "} else ""
        written = f"{fence}{pad}{_no_mention(text)}{pad}{fence}"
    else:
        written = _escaped(text) if run.link else _with_links(text)
    return _link(written, run.link) if run.link else written


def _with_links(text: str) -> str:
    pieces = _ADDRESS.split(text)  # every second one is a URL
    return "".join(_link(_escaped(each), each) if at % 2 else _escaped(each) for at, each in enumerate(pieces))


def _link(label: str, address: str) -> str:
    target = re.sub(r"&(?=#?\w+;)", "&amp;", quote(address, safe="%/:?#@!$&+,;=", errors="replace"))
    return f"[{label}]({target})"


def _fence(code: str, minimum: int) -> str:
    return "`" * max([minimum, *(len(each) + 1 for each in re.findall("`+", code))])


def _escaped(text: str) -> str:
    return _MARKUP.sub(lambda found: _entity(found[0]), text)


def _entity(text: str) -> str:
    return "".join(f"&#{ord(each)};" for each in text)
