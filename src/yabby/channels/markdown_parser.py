"""Parses markdown as models write it. A character that CommonMark would swallow is kept if it was meant literally."""

import re
from collections.abc import Sequence
from unicodedata import east_asian_width

from markdown_it import MarkdownIt
from markdown_it.parser_inline import ParserInline
from markdown_it.rules_inline import escape
from markdown_it.rules_inline.state_inline import Scanned, StateInline
from markdown_it.token import Token
from markdown_it.utils import EnvType

MAX_NESTING = 50

_LAST_WORD = re.compile(r"\S*\Z")
_WINDOWS_PATH = re.compile(r"[A-Za-z]:\\|\\\\\w|\\[A-Za-z]")


class _State(StateInline):
    def scanDelims(self, start: int, canSplitWord: bool) -> Scanned:
        found = super().scanDelims(start, canSplitWord)
        end = start + found.length
        before, after = self.src[start - 1 : start] or " ", self.src[end : end + 1] or " "
        can_open, can_close = found.can_open, found.can_close
        if self.src[start] == "_":
            can_open &= found.length == 1 and before != "/"  # __init__.py, https://example.org/_a_/
        elif before == "/" and (found.length == 1 or after == "/"):  # src/**/*.py
            can_open = can_close = False
        elif found.length == 1:  # 长*宽*高, 2*3*4, *.log
            can_open &= not before.isalnum() and after not in "./"
            can_close &= not (after.isascii() and after.isalnum())
        elif (before + after).isascii() and (before + after).isalnum():  # 138****5678, 2**10, 3~~5
            can_open, can_close = False, not (before + after).isdigit()
        elif any(east_asian_width(each) in "WF" for each in (before, after)):
            # CommonMark would want a space after **注意：**
            can_open, can_close = not after.isspace(), not before.isspace()
        return Scanned(can_open, can_close, found.length)


class _Inline(ParserInline):
    def parse(self, src: str, md: MarkdownIt, env: EnvType, tokens: list[Token]) -> list[Token]:
        self.tokenize(state := _State(src, md, env, tokens))
        for rule in self.ruler2.getRules(""):
            rule(state)
        return state.tokens


def _escape(state: StateInline, silent: bool) -> bool:
    """Drop a backslash only where it escapes markup, and never in a Windows path."""
    at = state.pos
    if not re.match(r"\\[*_`#|\[\]~<>$\n]", state.src[at : at + 2]):
        return False
    word = _LAST_WORD.search(state.src[max(0, at - 100) : at])
    return not (word and _WINDOWS_PATH.search(f"{word[0]}\\")) and escape(state, silent)


def new_parser() -> MarkdownIt:
    parser = MarkdownIt("commonmark", {"html": False, "maxNesting": MAX_NESTING})
    parser.inline = _Inline()
    parser.inline.ruler.at("escape", _escape)
    return parser.enable(["table", "strikethrough"]).disable("reference")  # or a list of sources would vanish


PARSER = new_parser()


def is_too_deep(tokens: Sequence[Token]) -> bool:
    """Whether the text is nested so deeply that the parser has dropped some of it."""
    return any(each.level >= MAX_NESTING - 1 for token in tokens for each in (token, *(token.children or ())))


def loses_cells(lines: Sequence[str], columns: int) -> bool:
    """Whether the lines of a table have cells with no heading, which the parser drops."""
    return any(len(re.split(r"(?<!\\)\|", line.strip("> \t|"))) > columns for line in lines)
