"""Shows a workbook as Markdown tables with row numbers and column letters. Empty rows and columns are left out."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import islice

from yabby.features.files.documents import limits, text

MAX_COLUMNS = 16_384
_ROWS_PER_TABLE = 200  # the column letters are repeated, so that a later page has them too


@dataclass(frozen=True)
class Row:
    number: int
    cells: dict[int, str]
    """The cells that are not empty, by column from 0."""
    repeats: int = 1


@dataclass(frozen=True)
class Sheet:
    name: str
    rows: Iterable[Row]
    is_hidden: bool = False
    comments: list[str] = field(default_factory=list)


def blocks(sheets: Iterable[Sheet]) -> Iterator[str]:
    """Yield the sheets, after a line that says where each begins, so that the model can skip a long one."""
    lines: list[str] = []
    starts = []
    size = _Size()
    for sheet in sheets:
        name = " ".join(sheet.name.split())
        starts.append(f"{name} (line {len(lines) + 2})")
        lines.append(f"[Sheet: {name}{', hidden' if sheet.is_hidden else ''}]")
        lines += list(_tables(sheet.rows, size)) or ["[It is empty.]"]
        lines += sheet.comments
    if len(starts) > 1:
        yield f"[Sheets: {', '.join(starts)}]"
    yield from lines


class _Size:
    """Counts what is shown. A small file can repeat one cell, or refer to one long text, millions of times."""

    def __init__(self) -> None:
        self._cells = self._characters = 0

    def add(self, cells: int, characters: int) -> None:
        self._cells += cells
        self._characters += characters
        if self._cells > limits.MAX_CELLS:
            raise limits.too_large(f"it has more than {limits.MAX_CELLS:,} cells")
        if self._characters > limits.MAX_CHARACTERS:
            raise limits.too_large(f"its text has more than {limits.MAX_CHARACTERS:,} characters")


def _tables(rows: Iterable[Row], size: _Size) -> Iterator[str]:
    filled = (each for each in rows if each.cells)
    while batch := list(islice(filled, _ROWS_PER_TABLE)):
        columns = sorted({column for row in batch for column in row.cells})
        size.add(sum(len(row.cells) for row in batch), 3 * len(batch) * len(columns))
        yield text.table_row(["", *map(column_letters, columns)])
        yield "|---" * (len(columns) + 1) + "|"
        for row in batch:
            size.add(0, sum(map(len, row.cells.values())))
            label = str(row.number) if row.repeats == 1 else f"{row.number}-{row.number + row.repeats - 1}"
            yield text.table_row([label, *(row.cells.get(column, "") for column in columns)])


def column_letters(column: int) -> str:
    before, last = divmod(column, 26)
    return (column_letters(before - 1) if before else "") + chr(65 + last)


def number(value: float) -> str:
    """Return a number with the 15 digits that spreadsheets keep, which hides the noise of binary fractions."""
    return f"{value:.15g}"


def percentage(value: float) -> str:
    return f"{number(value * 100)}%"


def duration(seconds: float) -> str:
    minutes, rest = divmod(round(abs(seconds)), 60)
    return f"{'-' if seconds < 0 else ''}{minutes // 60:02}:{minutes % 60:02}:{rest:02}"


def uncalculated(formula: str) -> str:
    return f"{formula} [formula, not calculated]"
