"""Writes styled text in WhatsApp's markup. It has no escapes, so a word that looks like markup is set in monospace."""

import re
from collections.abc import Iterator, Sequence
from functools import partial

from yabby.channels import Rich, Style
from yabby.channels.runs import Run, blocks, marked

SIGNATURE = "🦞\u2063"
"""The prefix of whatever yabby writes in the owner's name. Nobody types its second, invisible character."""

_MARKS: dict[Style, str] = {"bold": "*", "italic": "_", "strike": "~"}
_ZERO_WIDTH_SPACE = "\u200b"
_ADDRESS = re.compile(r"\(?https?://[^`]*$")


def to_markup(rich: Rich) -> str:
    used = {each.style for each in rich.spans}
    risky = "`" + "".join(mark for style, mark in _MARKS.items() if style in used or rich.text.count(mark) > 1)
    pieces = []
    for block in blocks(rich):
        if block.kind == "code":
            pieces.append(_monospace(block.text))
        else:
            text = marked(list(_set_apart(block.runs)), _MARKS, partial(_write, risky))
            text = re.sub(r"^(?=[>*-] )", _ZERO_WIDTH_SPACE, text, flags=re.M)
            pieces.append(re.sub(r"^(?=.)", "> ", text, flags=re.M) if block.kind == "quote" else text)
    return "".join(pieces)


def signed(text: str) -> str:
    return SIGNATURE + ("\n" if text.startswith(("> ", "```")) else " ") + text


def _set_apart(runs: Sequence[Run]) -> Iterator[Run]:
    """Add spaces around styled runs, since a mark counts only at the edge of a word, and Chinese has no spaces."""
    for before, run in zip([None, *runs], runs, strict=False):
        if before:
            closes = before.styles - run.styles and run.text[0].isalnum()
            opens = run.styles - before.styles and before.text[-1].isalnum()
            if closes or opens:
                yield Run(" ", before.styles & run.styles)
        yield run


def _write(risky: str, run: Run) -> str:
    def escaped(word: re.Match[str]) -> str:
        edge = rf"(?<![^\W_])[{risky}]\S" + (rf"|\S[{risky}](?![^\W_])" if run.styles else "") + "|```"
        return _monospace(word[0]) if re.search(edge, word[0]) and not _ADDRESS.match(word[0]) else word[0]

    if "code" in run.styles:
        text = _monospace(run.text) if "`" in run.text or run.text != run.text.strip() else f"`{run.text}`"
    else:
        text = re.sub(r"\S+", escaped, run.text)
    return f"{text} ({run.link})" if run.link else text


def _monospace(text: str) -> str:
    return "```" + re.sub(r"^(?=`)|(?<=`)(?=`|$)", _ZERO_WIDTH_SPACE, text) + "```"
