"""Writes styled text in the markdown that WeChat shows.

Nothing says that WeChat knows backslash escapes, and a bare "<" can hide the rest of a message. So a word that could be
read as markup is written as code, which Tencent's package counts on.
"""

import re
from dataclasses import replace

from yabby.channels import Rich, Style
from yabby.channels.runs import Run, blocks, marked

_ZERO_WIDTH_SPACE = "\u200b"
_MARKS: dict[Style, str] = {"strike": "~~", "bold": "**", "italic": "*"}
_WORD = re.compile(r"[!-~]+")
_MARKUP = re.compile(r"[*`<]|~~|\][(:]|!\[|&#?\w+;|\\(?![A-Za-z0-9])|(?<![A-Za-z0-9])_|_(?![A-Za-z0-9])")
_LINE_MARKUP = re.compile(r">.*|#+|[-=|:]{2,}|=")


def to_markdown(rich: Rich) -> str:
    text = ""
    for block in blocks(rich):
        if block.kind == "code":
            fence = "`" * max(3, _longest_backticks(block.text) + 1)
            text += f"{fence}\n{block.text}\n{fence}"
            continue
        following = [*(each.link for each in block.runs[1:]), ""]
        runs = [x if x.link != after else replace(x, link="") for x, after in zip(block.runs, following, strict=True)]
        part = "".join(map(_written, runs))
        text += re.sub(r"(?m)^(?!\Z)", "> ", part) if block.kind == "quote" else part
    return text


def _written(run: Run) -> str:
    """Write one run, followed by its link's address. A zero-width space keeps a mark from touching punctuation."""
    text = _code(run.text) if "code" in run.styles else _prose(run.text)
    if styles := run.styles & _MARKS.keys() - (
        set() if run.text.isascii() else {"italic"}
    ):  # as Tencent's package does
        text = re.sub(r"(?m)^( *)(?=[^\w\s])|(?<=[^\w\s])(?= *$)", rf"\1{_ZERO_WIDTH_SPACE}", text)
        text = marked([Run(text, frozenset(styles))], _MARKS, lambda each: each.text)
    text = re.sub(r"\A(?=[`*~])|(?<=[`*~])\Z", _ZERO_WIDTH_SPACE, text)
    return f"{text} ({_prose(run.link)})" if run.link else text


def _prose(text: str) -> str:
    def written(word: re.Match[str]) -> str:
        begins_a_line = not text[text.rfind("\n", 0, word.start()) + 1 : word.start()].strip()
        is_markup = _MARKUP.search(word[0]) or (begins_a_line and _LINE_MARKUP.fullmatch(word[0]))
        return _code(word[0]) if is_markup else word[0]

    return _WORD.sub(written, text)


def _code(text: str) -> str:
    ticks = "`" * (_longest_backticks(text) + 1)
    return f"{ticks} {text} {ticks}" if "`" in text else f"{ticks}{text}{ticks}"


def _longest_backticks(text: str) -> int:
    return max(map(len, re.findall("`+", text)), default=0)
