r"""Writes styled text in WeCom's markdown, which is the only kind of text that a bot can send.

The app reads `\[` as the start of a formula, so most markup is broken up with a zero-width space, and not escaped.
"""

import re
from collections.abc import Iterator, Sequence
from functools import partial, reduce
from itertools import groupby
from urllib.parse import quote

from yabby.channels import Rich, Style
from yabby.channels.runs import Run, blocks

_GAP = "\u200b"
_MARKS: dict[Style, str] = {"italic": "*", "bold": "**", "strike": "~~"}
_TO_BREAK = re.compile(r"\\|<(?!\s)|\](?=[(:])|~(?=~)|&(?=#?\w+;)")
_TO_ESCAPE = re.compile(r"[`*]|(?<![^\W_])_|_(?![^\W_])")
_BLOCK_START = re.compile(r"^(?=[ \t#>+=|:-]|\d+[.)])", re.M)
_APP_TAG = re.compile(r"<(?=@|/?think)", re.I)  # a mention and the fold for reasoning, which may work even in code


def to_markdown(rich: Rich) -> str:
    text = ""
    for block in blocks(rich):
        if block.kind == "code":
            part = as_code_block(block.text, block.language)
        else:
            part = _BLOCK_START.sub(_GAP, reduce(_joined, _pieces(block.runs), ""))
            part = re.sub(r"(?<=[^\n])\n(?=[^\n])", "  \n", part)  # or the lines would be run together
            part = re.sub(r"^(?!\Z)", "> ", part, flags=re.M) if block.kind == "quote" else part
        text += part if not text or text.endswith("\n") or part.startswith("\n") else f"\n{part}"
    return text


def as_code_block(text: str, language: str = "") -> str:
    code = re.sub(r"`{3,}", lambda found: _GAP.join(found[0]), _APP_TAG.sub(f"<{_GAP}", text))
    return f"```{language if re.fullmatch(r'[a-z0-9+#-]{1,20}', language) else ''}\n{code}\n```"


def _joined(before: str, after: str) -> str:
    """Join two pieces, with a gap between signs that could form markup together, as `!` and a link would."""
    return before + _GAP + after if re.fullmatch(r"[!-/:-@\[-`{-~]{2}", before[-1:] + after[:1]) else before + after


def _pieces(runs: Sequence[Run]) -> Iterator[str]:
    for link, group in groupby(runs, lambda each: each.link):
        label, address = reduce(_joined, map(_styled, group), ""), quote(link, safe=":/?#@&+,;=%")
        if not link:
            yield label
        elif re.search(r"[\[\]\n]", label):
            yield f"{label} ({_prose(address)})"
        else:
            yield f"[{label}]({address})"


def _styled(run: Run) -> str:
    text = re.sub(r"\r\n?", "\n", run.text)
    text = re.sub(r".+", _code, text) if "code" in run.styles else _prose(text)
    for mark in (mark for style, mark in _MARKS.items() if style in run.styles):
        text = re.sub(r"\S(?:.*\S)?", partial(_between, mark), text)
    return text


def _between(mark: str, line: re.Match[str]) -> str:
    """Put marks around a line. One that touches punctuation would not count in Chinese, which has no spaces."""
    start, end = ("" if each.isalnum() else _GAP for each in (line[0][0], line[0][-1]))
    return f"{mark}{start}{line[0]}{end}{mark}"


def _code(line: re.Match[str]) -> str:
    text = _APP_TAG.sub(f"<{_GAP}", line[0])
    return "`` " + re.sub("`(?=`)", f"`{_GAP}", text) + " ``" if "`" in text else f"`{text}`"


def _prose(text: str) -> str:
    return _TO_ESCAPE.sub(r"\\\g<0>", _TO_BREAK.sub(rf"\g<0>{_GAP}", text))
