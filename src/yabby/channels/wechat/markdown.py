"""Writes styled text in the markdown that WeChat shows.

WeChat has no plain text, a bare "<" can hide the rest of a message, and nothing says that it knows backslash escapes.
So a word that could be read as markup is written as code, which Tencent's package passes on as it is.
"""

import re
from dataclasses import replace

from yabby.channels import Rich
from yabby.channels.commonmark import CommonMarkWriter, inline_code

_WORD = re.compile(r"[!-~]+")
_MARKUP = re.compile(r"[*`<]|~~|\][(:]|!\[|&#?\w+;|\\(?![A-Za-z0-9])|(?<![A-Za-z0-9])_|_(?![A-Za-z0-9])")


def to_markdown(rich: Rich) -> str:
    """Chinese text gets no italics, which WeChat would show with their marks."""
    spans = tuple(x for x in rich.spans if x.style != "italic" or rich.text[x.start : x.end].isascii())
    return CommonMarkWriter(_prose, has_links=False).write(replace(rich, spans=spans))


def _prose(text: str) -> str:
    return _WORD.sub(lambda word: inline_code(word[0]) if _MARKUP.search(word[0]) else word[0], text)
