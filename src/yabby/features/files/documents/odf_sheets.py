"""Reads the sheets of an OpenDocument file. Repeated rows stay one row, and repeated empty cells are only counted."""

import re
from collections.abc import Iterator
from itertools import chain, takewhile

from yabby.features.files.documents import sheets
from yabby.features.files.documents.odf_text import OdfText
from yabby.features.files.documents.package import Element, Package, attribute, children, find, tag

_OFFICE = "{urn:oasis:names:tc:opendocument:xmlns:office:1.0}"
_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
_CALC = "{urn:org:documentfoundation:names:experimental:calc:xmlns:calcext:1.0}"
_DURATION = re.compile(r"(-?)P(?:(\d+)D)?T?(?:(\d+)H)?(?:(\d+)M)?(?:([\d.]+)S)?")


def sheets_in(package: Package) -> Iterator[sheets.Sheet]:
    """Yield the sheets. All come from one stream, so each one's rows must be read before the next is asked for."""
    elements = package.stream("content.xml", "table-row", "table")
    hidden_styles = None
    for first in elements:
        table = first if tag(first) == "table" else next(first.iterancestors("{*}table"))
        if hidden_styles is None:
            styles = children(find(table.getroottree().getroot(), "automatic-styles"), "style")
            hidden = (each for each in styles if attribute(find(each, "table-properties"), "display") == "false")
            hidden_styles = {attribute(each, "name") for each in hidden}
        rows = takewhile(lambda each: tag(each) != "table", chain([first], elements))
        comments: list[str] = []
        is_hidden = attribute(table, "style-name") in hidden_styles
        yield sheets.Sheet(attribute(table, "name"), _rows(rows, comments), is_hidden, comments)


def _rows(rows: Iterator[Element], comments: list[str]) -> Iterator[sheets.Row]:
    number = 1
    for row in rows:
        cells: dict[int, str] = {}
        column = 0
        for cell in row:
            end = min(column + _repeats(cell, "columns"), sheets.MAX_COLUMNS)
            if shown := _shown(cell):
                cells |= dict.fromkeys(range(column, end), shown)
            for annotation in cell.iterchildren("{*}annotation"):
                comments.append(OdfText().comment(annotation, f"{sheets.column_letters(column)}{number}"))
            column = end
        yield sheets.Row(number, cells, repeats := _repeats(row, "rows"))
        number += repeats


def _repeats(element: Element, direction: str) -> int:
    return max(int(element.get(f"{_TABLE}number-{direction}-repeated", "1")), 1)


def _shown(cell: Element) -> str:
    value = cell.get(f"{_OFFICE}value")
    match cell.get(f"{_CALC}value-type") or cell.get(f"{_OFFICE}value-type"):
        case "float" if value:
            return sheets.number(float(value))
        case "currency" if value:
            return f"{sheets.number(float(value))} {cell.get(f'{_OFFICE}currency', '')}"
        case "percentage" if value:
            return sheets.percentage(float(value))
        case "date":
            return str(cell.get(f"{_OFFICE}date-value", ""))[:19].replace("T", " ").removesuffix(" 00:00:00")
        case "time" if found := _DURATION.fullmatch(cell.get(f"{_OFFICE}time-value", "")):
            days, hours, minutes, seconds = (float(each or 0) for each in found.groups()[1:])
            return found[1] + sheets.duration(((days * 24 + hours) * 60 + minutes) * 60 + seconds)
        case "boolean":
            return str(cell.get(f"{_OFFICE}boolean-value", "")).upper()
    paragraphs = children(cell, "p")
    if not paragraphs and (formula := cell.get(f"{_TABLE}formula")) and cell.get(f"{_OFFICE}string-value") is None:
        return sheets.uncalculated(re.sub(r"^\w+:", "", formula))
    return "\n".join(map(OdfText().inline, paragraphs)) or cell.get(f"{_OFFICE}string-value", "")
