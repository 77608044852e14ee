r"""Writes styled text as CommonMark, for the apps that show some of it and document no escapes.

Most markup is broken up with a zero-width space, which does no harm if an app would not have read it. A backslash might
be shown, and WeCom takes `\[` for the start of a formula.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from itertools import groupby
from urllib.parse import quote

from yabby.channels import Rich, Style
from yabby.channels.runs import Run, blocks

GAP = "\u200b"

_MARKS: dict[Style, str] = {"italic": "*", "bold": "**", "strike": "~~"}
_PUNCTUATION = r"[!-/:-@\[-`{-~]"
_TO_BREAK = re.compile(r"\\(?![^\W_])|<(?!\s)|\](?=[(:])|~(?=~)|&(?=#?\w+;)")
_TO_ESCAPE = re.compile(r"[`*]|(?<![^\W_])_|_(?![^\W_])")
_BLOCK_START = re.compile(r"^(?=[ \t#>+=|:-]|\d+[.)])", re.M)


def escaped(text: str) -> str:
    return _TO_ESCAPE.sub(r"\\\g<0>", _TO_BREAK.sub(rf"\g<0>{GAP}", text))


def inline_code(line: str) -> str:
    return "`` " + re.sub("`(?=`)", f"`{GAP}", line) + " ``" if "`" in line else f"`{line}`"


def code_block(text: str, language: str = "") -> str:
    code = re.sub(r"`{3,}", lambda found: GAP.join(found[0]), text)
    return f"```{language if re.fullmatch(r'[a-z0-9+#-]{1,20}', language) else ''}\n{code}\n```"


@dataclass(frozen=True)
class CommonMarkWriter:
    prose: Callable[[str], str] = escaped
    """Writes plain text so that it stays text."""
    has_links: bool = True
    """Whether a link can have a label. Otherwise its address follows the label."""

    def write(self, rich: Rich) -> str:
        text = ""
        for block in blocks(rich):
            if block.kind == "code":
                part = code_block(block.text, block.language)
            else:
                part = _BLOCK_START.sub(GAP, reduce(_joined, self._pieces(block.runs), ""))
                part = re.sub(r"(?<=[^\n])\n(?=[^\n])", "  \n", part)  # or the lines would be run together
                part = re.sub(r"^(?!\Z)", "> ", part, flags=re.M) if block.kind == "quote" else part
            text += part if not text or text.endswith("\n") or part.startswith("\n") else f"\n{part}"
        return text

    def _pieces(self, runs: Sequence[Run]) -> Iterator[str]:
        for link, group in groupby(runs, lambda each: each.link):
            label, address = reduce(_joined, map(self._styled, group), ""), quote(link, safe=":/?#@&+,;=%")
            if not link:
                yield label
            elif not self.has_links or re.search(r"[\[\]\n]", label):
                yield f"{label} ({self.prose(address)})"
            else:
                yield f"[{label}]({address})"

    def _styled(self, run: Run) -> str:
        text = re.sub(r"\r\n?", "\n", run.text)
        text = re.sub(r".+", lambda line: inline_code(line[0]), text) if "code" in run.styles else self.prose(text)
        for mark in (mark for style, mark in _MARKS.items() if style in run.styles):
            text = re.sub(r"\S(?:.*\S)?", partial(_between, mark), text)
        return text


def _joined(before: str, after: str) -> str:
    """Join two pieces, with a gap between signs that could form markup together, as `!` and a link would."""
    return before + GAP + after if re.fullmatch(_PUNCTUATION * 2, before[-1:] + after[:1]) else before + after


def _between(mark: str, line: re.Match[str]) -> str:
    """Put marks around a line. One that touches punctuation would not count in Chinese, which has no spaces."""
    start, end = ("" if each.isalnum() else GAP for each in (line[0][0], line[0][-1]))
    return f"{mark}{start}{line[0]}{end}{mark}"
