"""Reads an Excel workbook.

openpyxl's own reader is not used, because it gives either a formula or its result, and builds every empty cell of a
sparse row or a merged range.
"""

from collections.abc import Iterator

from openpyxl.formula.translate import Translator
from openpyxl.utils.cell import column_index_from_string
from openpyxl.utils.escape import unescape

from yabby.features.files.documents import excel_numbers, sheets, text
from yabby.features.files.documents.package import (
    Element,
    Package,
    all_text,
    attribute,
    children,
    descendants,
    find,
    relationship_id,
)

_TRUE = ("1", "true")


class Workbook:
    def __init__(self, package: Package, main: str) -> None:
        self._package, self._main, self._root = package, main, package.xml(main)
        self._strings = [
            _rich_text(each) for name in package.related(main, "sharedStrings") for each in package.stream(name, "si")
        ]
        styles = next(iter(package.related_xml(main, "styles")), None)
        codes = {x.get("numFmtId"): x.get("formatCode") for x in children(find(styles, "numFmts"), "numFmt")}
        format_ids = [each.get("numFmtId", "0") for each in children(find(styles, "cellXfs"), "xf")]
        is_1904 = attribute(find(self._root, "workbookPr"), "date1904") in _TRUE
        self._formatters = {
            str(style): excel_numbers.formatter(int(each), codes.get(each), is_1904)
            for style, each in enumerate(format_ids)
        }
        # Programs that cannot calculate store 0 as each result, and ask for a calculation on opening.
        self._has_dummy_results = attribute(find(self._root, "calcPr"), "fullCalcOnLoad") in _TRUE
        people = [each for part in package.related_xml(main, "person") for each in part]
        self._people = {each.get("id"): each.get("displayName") for each in people}

    def blocks(self) -> Iterator[str]:
        return sheets.blocks(self._sheets())

    def _sheets(self) -> Iterator[sheets.Sheet]:
        parts = self._package.relationships(self._main)
        for each in children(find(self._root, "sheets"), "sheet"):
            if part := parts.get(relationship_id(each)):
                is_hidden = each.get("state", "visible") != "visible"
                yield sheets.Sheet(
                    each.get("name", ""), self._rows(part.target), is_hidden, self._comments(part.target)
                )

    def _rows(self, part: str) -> Iterator[sheets.Row]:
        number = 0
        shared_formulas: dict[str, tuple[str, str]] = {}
        for row in self._package.stream(part, "row"):
            number, column, cells = int(row.get("r") or number + 1), 0, {}
            for cell in row.iterchildren("{*}c"):
                letters = cell.get("r", "").rstrip("0123456789")
                column = column_index_from_string(letters) if letters else column + 1
                if len(cell) and (shown := self._cell(cell, shared_formulas)):
                    cells[column - 1] = shown
            yield sheets.Row(number, cells)

    def _cell(self, cell: Element, shared_formulas: dict[str, tuple[str, str]]) -> str:
        kind, value, formula = cell.get("t", "n"), None, None
        for child in cell:
            if child.tag.endswith("}v"):
                value = child.text or ""
            elif child.tag.endswith("}f"):
                formula = child
            elif child.tag.endswith("}is"):
                return _rich_text(child)
        if formula is not None:
            if formula.text and formula.get("t") == "shared":
                shared_formulas[formula.get("si")] = (f"={formula.text}", cell.get("r", "A1"))
            if value is None or (not value and kind != "str") or (value == "0" and self._has_dummy_results):
                if not formula.text and (first := shared_formulas.get(formula.get("si"))):
                    return sheets.uncalculated(Translator(*first).translate_formula(cell.get("r", "A1")))
                return sheets.uncalculated(f"={formula.text or ''}")
        if not value:
            return ""
        match kind:
            case "s":
                return self._strings[int(value)]
            case "b":
                return "TRUE" if value in _TRUE else "FALSE"
            case "n":
                return self._formatters.get(cell.get("s", "0"), sheets.number)(float(value))
        return str(unescape(value))

    def _comments(self, part: str) -> list[str]:
        threads = [each for listed in self._package.related_xml(part, "threadedComment") for each in listed]
        found = [
            text.comment(all_text(find(each, "text")), self._people.get(each.get("personId")), each.get("ref", ""))
            for each in threads
        ]
        threaded_cells = {each.get("ref") for each in threads}  # these have a copy among the notes, for older programs
        for notes in self._package.related_xml(part, "comments"):
            authors = {str(index): each.text for index, each in enumerate(descendants(notes, "author"))}
            found += [
                text.comment(_rich_text(find(each, "text")), authors.get(each.get("authorId")), each.get("ref", ""))
                for each in descendants(notes, "comment")
                if each.get("ref") not in threaded_cells
            ]
        return found


def _rich_text(element: Element | None) -> str:
    """Return a string's text, without the pronunciation guides that Japanese and Chinese cells may have."""
    pieces = (_piece(each) for each in descendants(element, "t") if not each.getparent().tag.endswith("}rPh"))
    return str(unescape("".join(pieces)))


def _piece(element: Element) -> str:
    properties, words = element.getprevious(), element.text or ""
    is_raised = properties is not None and attribute(find(properties, "vertAlign"), "val") == "superscript"
    return text.raised(words) if is_raised else words
