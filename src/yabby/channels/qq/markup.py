"""Writes text for QQ, as plain text or in its markdown.

QQ documents no way to escape. So a zero-width space breaks up whatever could ping somebody or load a picture, and only
the marks of styles rely on a backslash.
"""

import re
from urllib.parse import quote

from yabby.channels import Rich, Style
from yabby.channels.runs import Block, Run, blocks, marked

_GAP = "\u200b"
# A mark between punctuation and a letter does not count, and that is common in Chinese. Gaps around it make it count.
_MARKS: dict[Style, str] = {"strike": f"{_GAP}~~{_GAP}", "bold": f"{_GAP}**{_GAP}", "italic": f"{_GAP}*{_GAP}"}
_MARK = rf"{_GAP}(~~|\*\*?){_GAP}"
_NEEDS_NO_GAPS = re.compile(rf"(?<!\S){_MARK}|{_MARK}(?!\S)|(?<=[^\W_]){_MARK}(?=[^\W_])")
_TAG = re.compile(r"<(?=[@#]|qqbot-|emoji:|faceType)|@(?=everyone)", re.I)
_SYNTAX = re.compile(r"<(?=[\w/!?])|\](?=[(:])|!(?=\[|\Z)|&(?=#?\w+;)")
_ADDRESS_OR_MARK = re.compile(r"(https?://[a-zA-Z0-9_./~%?=&#:+-]+)|[\\*`~]|(?<![^\W_])_|_(?![^\W_])")
_LINE_SYNTAX = re.compile(r"^(?=[ \t#>+=|:-]|\d+[.)])", re.M)
_UNSAFE_CODE = re.compile(r"```|!\[.*\]\(|<img", re.I | re.S)


def plain_text(rich: Rich) -> str:
    return _TAG.sub(rf"\g<0>{_GAP}", rich.plain().text)


def suits_markdown(rich: Rich) -> bool:
    """Whether the text has styles, and no code that could end its own marks early or be taken for a picture."""
    code = [(x.style, rich.text[x.start : x.end]) for x in rich.spans if x.style in ("code", "block")]
    return bool(rich.spans) and not any(_UNSAFE_CODE.search(x) or (style == "code" and "`" in x) for style, x in code)


def to_markdown(rich: Rich) -> str:
    text = ""
    for block in blocks(rich):
        if block.kind != "text" and text and not text.endswith("\n"):
            text += "\n"
        part = _block(block)
        text += f"\n{part}" if text.endswith("\n```") and not part.startswith("\n") else part
    return _TAG.sub(rf"\g<0>{_GAP}", text)


def _block(block: Block) -> str:
    if block.kind == "code":
        language = block.language if re.fullmatch(r"[\w+#-]{1,30}", block.language, re.A) else ""
        return f"```{language}\n{block.text}\n```"
    text = _LINE_SYNTAX.sub(_GAP, _NEEDS_NO_GAPS.sub(r"\1\2\3", marked(block.runs, _MARKS, _run)))
    return re.sub(r"^(?!\Z)", "> ", text, flags=re.M) if block.kind == "quote" else text


def _run(run: Run) -> str:
    text = f"`{run.text}`" if "code" in run.styles else _escaped(run.text)
    if not run.link:
        return text
    address = quote(run.link, safe=":/?#@!$&+,;=%")
    return f"{text} ({address}) " if re.search(r"[\[\]\n]", run.text) else f"[{text}]({address})"


def _escaped(text: str) -> str:
    return _SYNTAX.sub(rf"\g<0>{_GAP}", _ADDRESS_OR_MARK.sub(lambda found: found[1] or f"\\{found[0]}", text))
