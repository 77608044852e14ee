"""Splits styled text into blocks, and those into pieces of one style each, for adapters to write as markup."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise
from typing import Literal

from yabby.channels import Rich, Span, Style


@dataclass(frozen=True)
class Run:
    text: str
    styles: frozenset[Style] = frozenset()
    """Any of bold, italic, strike and code."""
    link: str = ""


@dataclass(frozen=True)
class Block:
    """Prose, a quote or code. The blocks' texts add up to the whole, so line ends between them are in text blocks."""

    kind: Literal["text", "quote", "code"]
    runs: tuple[Run, ...]
    language: str = ""

    @property
    def text(self) -> str:
        return "".join(each.text for each in self.runs)


def blocks(rich: Rich) -> Iterator[Block]:
    """Split styled text into blocks. Code inside a quote is a block of its own, between two quotes."""
    for around, pieces in groupby(_pieces(rich), lambda piece: _innermost_block(piece[1])):
        runs = tuple(_run(*each) for each in pieces)
        if around and around.style == "block":
            yield Block("code", (Run("".join(each.text for each in runs)),), around.value)
        else:
            yield Block("quote" if around else "text", runs)


def marked(runs: Sequence[Run], marks: Mapping[Style, str], write: Callable[[Run], str]) -> str:
    """Write runs in a markup with paired marks. No pair spans a line end or has white space at its edge.

    `marks` lists the outermost first. `write` returns one run's text, escaped, with its code style and its link.
    """
    if not marks:
        return "".join(map(write, runs))
    (style, mark), *inner = marks.items()
    written = []
    for has_it, group in groupby(runs, lambda each: style in each.styles):
        text = marked(list(group), dict(inner), write)
        written.append("\n".join(_between(mark, line) for line in text.split("\n")) if has_it else text)
    return "".join(written)


def _between(mark: str, line: str) -> str:
    return line.replace(core, f"{mark}{core}{mark}", 1) if (core := line.strip()) else line


def _pieces(rich: Rich) -> Iterator[tuple[str, list[Span]]]:
    starting: dict[int, list[Span]] = {}
    for each in rich.spans:
        starting.setdefault(each.start, []).append(each)
    around: list[Span] = []
    for start, end in pairwise(sorted({0, len(rich.text), *starting, *(each.end for each in rich.spans)})):
        around = [each for each in (*around, *starting.get(start, ())) if each.end > start]
        yield rich.text[start:end], around


def _innermost_block(around: Sequence[Span]) -> Span | None:
    return next((each for style in ("block", "quote") for each in around if each.style == style), None)


def _run(text: str, around: Sequence[Span]) -> Run:
    styles = frozenset(each.style for each in around if each.style in ("bold", "italic", "strike", "code"))
    return Run(text, styles, next((each.value for each in around if each.style == "link"), ""))
