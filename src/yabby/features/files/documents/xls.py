"""Reads a workbook of Excel 97-2003."""

from collections.abc import Iterator

import xlrd

from yabby.features.files.documents import excel_numbers, limits, sheets, text


def blocks(data: bytes) -> Iterator[str]:
    try:
        book = xlrd.open_workbook(file_contents=data, formatting_info=True, on_demand=True, ragged_rows=True)
    except xlrd.XLRDError as error:
        raise (limits.needs_password("workbook") if "encrypted" in str(error) else error) from None
    return sheets.blocks(_sheets(book))


def _sheets(book: xlrd.Book) -> Iterator[sheets.Sheet]:
    codes = {key: each.format_str for key, each in book.format_map.items()}
    formatters = {
        style: excel_numbers.formatter(each.format_key, codes.get(each.format_key), bool(book.datemode))
        for style, each in enumerate(book.xf_list)
    }
    for index in range(book.nsheets):
        sheet = book.sheet_by_index(index)
        comments = [
            text.comment(note.text, note.author, f"{sheets.column_letters(column)}{row + 1}")
            for (row, column), note in sorted(sheet.cell_note_map.items())
        ]
        yield sheets.Sheet(sheet.name, _rows(sheet, formatters), bool(sheet.visibility), comments)
        book.unload_sheet(index)


def _rows(sheet: xlrd.sheet.Sheet, formatters: dict[int, excel_numbers.Formatter]) -> Iterator[sheets.Row]:
    for row in range(sheet.nrows):
        values = enumerate(sheet.row_values(row))
        cells = {column: _shown(sheet.cell(row, column), formatters) for column, value in values if value != ""}
        yield sheets.Row(row + 1, cells)


def _shown(cell: xlrd.sheet.Cell, formatters: dict[int, excel_numbers.Formatter]) -> str:
    match cell.ctype:
        case xlrd.XL_CELL_NUMBER | xlrd.XL_CELL_DATE:
            return formatters.get(cell.xf_index, sheets.number)(cell.value)
        case xlrd.XL_CELL_BOOLEAN:
            return "TRUE" if cell.value else "FALSE"
        case xlrd.XL_CELL_ERROR:
            return str(xlrd.error_text_from_code.get(cell.value, "#ERROR"))
    return str(cell.value)
