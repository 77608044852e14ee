"""From CSV or JSON to an Excel workbook."""

import csv
import io
import math
import re
from datetime import datetime
from pathlib import Path
from typing import Any

import cells
import sources
from openpyxl import Workbook
from openpyxl.cell import Cell
from openpyxl.styles import Alignment, Font, PatternFill
from openpyxl.worksheet.worksheet import Worksheet

_MAX_COLUMN_WIDTH = 50
_LINE_POINTS, _MAX_ROW_POINTS = 17, 409


def make_workbook(source: Path, result: Path) -> None:
    book = Workbook()
    book.remove(book.active)
    book.properties.creator = ""
    for name, rows in _tables(source).items():
        sheet = book.create_sheet(re.sub(r"[\\/?*:\[\]]", "-", sources.without_controls(name))[:31].strip("'"))
        for row_number, row in enumerate(rows, 1):
            for column_number, value in enumerate(row, 1):
                is_column_name = row_number == 1 and isinstance(value, str)
                (cells.put_text if is_column_name else cells.put)(sheet.cell(row_number, column_number), value)
        _report_text_among_numbers(sheet)
        _lay_out(sheet)
    book.save(result)


def _tables(source: Path) -> dict[str, list[list[Any]]]:
    if source.suffix.lower() == ".json":
        content = cells.read_json(source)
        named = content if isinstance(content, dict) and content else {source.stem: content}
        return {name: _rows(name, rows) for name, rows in named.items()}
    if source.suffix.lower() not in (".csv", ".tsv"):
        raise ValueError("A sheet is made from a .csv, .tsv or .json file.")
    text = sources.read_text(source)
    delimiter = max(",\t;", key=text.lstrip().partition("\n")[0].count)
    try:
        rows = list(csv.reader(io.StringIO(text, newline=None), delimiter=delimiter, skipinitialspace=True))
    except csv.Error as error:
        raise ValueError(f"{source} is not valid CSV: {error}.") from None
    for number, row in enumerate(rows, 1):
        if len(rows[0]) > 1 and any(row[len(rows[0]) :]):
            raise ValueError(f'Row {number} has more cells than the first. Put "quotes" around a cell with a comma.')
    return {source.stem: _rows(source.name, rows)}


def _rows(name: str, rows: Any) -> list[list[Any]]:
    if isinstance(rows, list) and rows and all(isinstance(each, list) for each in rows):
        return rows
    if isinstance(rows, list) and rows and all(isinstance(each, dict) for each in rows):
        columns = list(dict.fromkeys(key for each in rows for key in each))
        return [columns, *([each.get(key) for key in columns] for each in rows)]
    raise ValueError(f'{name} must be a list of rows, such as [["Item", "Price"], ["Tea", 3]].')


def _report_text_among_numbers(sheet: Worksheet) -> None:
    """Name the cells, such as "31,5", that a sum would skip without a sign."""
    for column in sheet.iter_cols(min_row=2):
        texts = [each for each in column if each.data_type == "s" and re.search(r"\d", each.value)]
        if texts and any(each.data_type in ("n", "d") and each.value is not None for each in column):
            named = ", ".join(f"{each.coordinate} ({each.value[:20]})" for each in texts[:5])
            print(f"In {sheet.title}, these are text among numbers or dates, so formulas skip them: {named}")


def _lay_out(sheet: Worksheet) -> None:
    """Mark and freeze the first row, fit the columns to their content, and print at the width of one page."""
    sheet.freeze_panes, sheet.print_title_rows = "A2", "1:1"
    sheet.sheet_properties.pageSetUpPr.fitToPage, sheet.page_setup.fitToHeight = True, 0
    for column in sheet.iter_cols():
        column[0].font, column[0].fill = Font(name="Calibri", size=11, bold=True), PatternFill("solid", "DCE6F1")
        has_numbers = len(column) > 1 and column[1].value is not None and column[1].data_type != "s"
        widths = [_width(each) for each in column]
        sheet.column_dimensions[column[0].column_letter].width = min(max(*widths, 6), _MAX_COLUMN_WIDTH) + 5
        for cell, width in zip(column, widths, strict=True):
            lines = math.ceil(width / _MAX_COLUMN_WIDTH) + str(cell.value).count("\n")
            cell.alignment = Alignment("right" if has_numbers else "left", "top", wrap_text=lines > 1, indent=1)
            if lines > 1:  # not every program fits a row to its text
                row = sheet.row_dimensions[cell.row]
                row.height = min(max(row.height or 0, lines * _LINE_POINTS), _MAX_ROW_POINTS)


def _width(cell: Cell) -> int:
    if cell.data_type == "f":
        return 12
    if isinstance(cell.value, datetime):
        return len(cell.number_format)
    if isinstance(cell.value, int | float):
        return len(f"{cell.value:,.2f}") + len(cell.number_format) // 3
    return max(map(sources.text_width, str(cell.value or "").split("\n")))
