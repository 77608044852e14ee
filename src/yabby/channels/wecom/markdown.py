"""Writes styled text in WeCom's markdown, which is the only kind of text that a bot can send."""

import re

from yabby.channels import Rich
from yabby.channels.commonmark import GAP, CommonMarkWriter, code_block

_APP_TAG = re.compile(r"<(?=@|/?think)", re.I)  # a mention and the fold for reasoning, which may work even in code


def to_markdown(rich: Rich) -> str:
    return _APP_TAG.sub(f"<{GAP}", CommonMarkWriter().write(rich))


def as_code_block(text: str) -> str:
    return _APP_TAG.sub(f"<{GAP}", code_block(text))
