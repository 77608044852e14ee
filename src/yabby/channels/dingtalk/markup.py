"""Writes styled text as a DingTalk message: as markdown where that is safe, and otherwise as plain text.

DingTalk documents no escapes, and its clients differ: some show a backslash or an entity, and some act on tags inside
code. So nothing is escaped. A text that a client could take for markup goes as plain text, which none of them parses.
"""

import re
from dataclasses import replace

from yabby.channels import Rich, Style
from yabby.channels.common import Json
from yabby.channels.runs import Block, Run, blocks, marked
from yabby.core.text import compact_json, one_line

MAX_BYTES = 15_000  # of `msgParam`

# Control characters stand in for the marks until their neighbours are known. DingTalk has no strike-through.
_PLACEHOLDERS: dict[Style, str] = {"bold": "\x01", "italic": "\x02"}
_MARKS = {"\x01": "**", "\x02": "*"}
_NO_BREAK_SPACE = "\xa0"
_UNSAFE_ANYWHERE = re.compile(r"!\[|\]\(|<[A-Za-z/!?@]|```|\w://dingtalkclient|[\x01\x02\r]", re.I)
_UNSAFE_IN_PROSE = re.compile(r"[*`\\]|~~|\b_|_\b|\]:|&#?\w+;|^[ \t]*(?:[#>]|[-=|: \t]*[-=][-=|: \t]*$)", re.M)
_EMOTICON = re.compile(r"\[(?=[^\[\]\n]{1,20}\])")


def fits(text: Rich) -> bool:
    """Whether the text fits in its plain form, which is the one that can always be used."""
    return _is_small(as_plain_text(text, verbatim=True))


def as_plain_text(text: Rich, verbatim: bool) -> Json:
    """Return the parameters of `sampleText`. The app shows [OK] as an emoticon, which an approval card must not do."""
    words = text.plain().text
    return {"content": _EMOTICON.sub("[\u200b", words) if verbatim else words}


def as_markdown(text: Rich) -> Json | None:
    """Return the parameters of `sampleMarkdown`, or None if the text needs no styles or cannot have them."""
    parts = [each for each in blocks(text) if each.text.strip()]
    if not text.spans or _UNSAFE_ANYWHERE.search(text.text) or not all(map(_is_safe, parts)):
        return None
    written = {
        "title": one_line(text.text, 40),
        "text": "\n\n".join(map(_block, parts)),
    }  # a notification has the title
    return written if _is_small(written) else None


def _is_small(parameters: Json) -> bool:
    return len(compact_json(parameters).encode(errors="replace")) <= MAX_BYTES


def _is_safe(block: Block) -> bool:
    if block.kind == "code":
        return True
    prose = "".join("code" if "code" in each.styles else each.text for each in block.runs)
    enclosed = (re.search(r"[`\n\[\]]" if x.link else r"[`\n]", x.text) for x in block.runs if _is_enclosed(x))
    return not (_UNSAFE_IN_PROSE.search(prose) or any(enclosed))


def _is_enclosed(run: Run) -> bool:
    return bool(run.link) or "code" in run.styles


def _block(block: Block) -> str:
    if block.kind == "code":
        return f"```\n{block.text}\n```"
    runs = [replace(x, styles=x.styles - {"italic"}) if "bold" in x.styles else x for x in block.runs]  # none nested
    text = marked(runs, _PLACEHOLDERS, _run).strip("\n").replace("![", "! [")  # or the link would be a picture
    text = re.sub(r"([\x01\x02])(.+?)\1", _pair, text)
    # Indents and list marks stay as they are written. The app would drop the former, and renumber a list.
    text = re.sub(r"^[ \t]+", lambda indent: _NO_BREAK_SPACE * len(indent[0]), text, flags=re.M)
    text = re.sub(r"^([-+]|\d+[.)])(?:[ \t]|$)", rf"\1{_NO_BREAK_SPACE}", text, flags=re.M)
    return "  \n".join(f"> {line}" if block.kind == "quote" else line for line in text.split("\n"))


def _pair(found: re.Match[str]) -> str:
    """Write a pair of marks. In **注意：**先, a parser sees them only if a space follows. Two pairs need one too."""
    mark, inside = _MARKS[found[1]], found[2]
    before, after = found.string[found.start() - 1 : found.start()], found.string[found.end() : found.end() + 1]
    left = before in _MARKS or (before.isalnum() and not inside[0].isalnum())
    right = after.isalnum() and not inside[-1].isalnum()
    return f"{' ' * left}{mark}{inside}{mark}{' ' * right}"


def _run(run: Run) -> str:
    text = f"`{run.text}`" if "code" in run.styles else run.text
    address = re.sub(r"[\s()<>\\*`\[\]]", lambda found: f"%{ord(found[0]):02X}", run.link)
    return f"[{text}]({address})" if address else text
