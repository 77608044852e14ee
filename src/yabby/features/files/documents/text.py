"""The forms in which every kind of document is shown: Markdown tables, comments, slides and scanned pages."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

from yabby.features.files.documents import limits

MAX_TABLE_COLUMNS = 1_000
"""How far one merged or repeated cell may reach in a table of a text or a slide."""


@dataclass(frozen=True)
class ScannedPage:
    """A page that has to be seen as a picture."""

    text: str
    render: Callable[[], bytes]


def lines_of(blocks: Iterable[str]) -> Iterator[str]:
    characters = 0
    for block in blocks:
        if (characters := characters + len(block)) > limits.MAX_CHARACTERS:
            raise limits.too_large(f"its text has more than {limits.MAX_CHARACTERS:,} characters")
        yield from (f"{line}\n" for line in block.split("\n"))


def table_row(cells: Iterable[str]) -> str:
    escaped = (each.strip().replace("|", "\\|").replace("\r", "").replace("\n", "<br>") for each in cells)
    return f"| {' | '.join(escaped)} |"


def table(rows: Sequence[Sequence[str]]) -> Iterator[str]:
    """Yield the lines of a Markdown table, with an empty line before and after."""
    if width := max(map(len, rows), default=0):
        yield ""
        for index, row in enumerate(rows):
            yield table_row([*row, *[""] * (width - len(row))])
            if index == 0:
                yield "|---" * width + "|"
        yield ""


def comment(text: str, author: str | None, cell: str = "") -> str:
    place = f" on {cell}" if cell else ""
    signature = f" by {author}" if author else ""
    return f"[Comment{place}{signature}: {' '.join(text.split())}]"


def picture(description: str | None) -> str:
    return f"[Picture: {' '.join(description.split())}]" if description else "[Picture]"


def raised(text: str) -> str:
    """Mark a superscript that has a digit. Unmarked, ten to the third would read as 103."""
    return f"<sup>{text}</sup>" if any(map(str.isdigit, text)) else text


def link(text: str, address: str | None) -> str:
    return f"[{text}]({address})" if address and text.strip() and address != text else text


def slide_heading(number: int, count: int, is_hidden: bool) -> str:
    return f"[Slide {number} of {count}{', hidden' if is_hidden else ''}]"


def speaker_notes(paragraphs: Iterable[str]) -> Iterator[str]:
    if notes := "\n".join(paragraphs).strip():
        yield f"[Speaker notes: {notes}]"
