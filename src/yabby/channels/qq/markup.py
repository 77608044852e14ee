"""Writes text for QQ, as plain text or in its markdown. A zero-width space breaks up whatever could ping somebody."""

import re

from yabby.channels import Rich
from yabby.channels.commonmark import GAP, CommonMarkWriter

_TAG = re.compile(r"<(?=[@#]|qqbot-|emoji:|faceType)|@(?=everyone)", re.I)
_UNSAFE_CODE = re.compile(r"```|!\[.*\]\(|<img", re.I | re.S)


def plain_text(rich: Rich) -> str:
    return _TAG.sub(rf"\g<0>{GAP}", rich.plain().text)


def suits_markdown(rich: Rich) -> bool:
    """Whether the text has styles, and no code that could end its own marks early or be taken for a picture."""
    code = [(x.style, rich.text[x.start : x.end]) for x in rich.spans if x.style in ("code", "block")]
    return bool(rich.spans) and not any(_UNSAFE_CODE.search(x) or (style == "code" and "`" in x) for style, x in code)


def to_markdown(rich: Rich) -> str:
    return _TAG.sub(rf"\g<0>{GAP}", CommonMarkWriter().write(rich))
