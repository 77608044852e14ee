"""Reads the paragraphs, lists, tables and frames that all kinds of OpenDocument file share."""

from collections.abc import Iterator

from yabby.features.files.documents import text
from yabby.features.files.documents.package import Element, all_text, attribute, children, descendants, find, tag

_NOT_SHOWN = {"tracked-changes", "notes", "title", "desc", "ruby-text", "binary-data", "hidden-text"}
_MAX_SPACES = 100


def blocks(parent: Element) -> Iterator[str]:
    for element in parent:
        yield from _block(element)


def on_one_line(element: Element | None) -> str:
    return "" if element is None else " ".join(" ".join(blocks(element)).split())


def comment(annotation: Element, cell: str = "") -> str:
    return text.comment(on_one_line(annotation), all_text(find(annotation, "creator")), cell)


def inline(parent: Element) -> str:
    return (parent.text or "") + "".join(_text_of(each) + (each.tail or "") for each in parent)


def _block(element: Element) -> Iterator[str]:
    match name := tag(element):
        case "p" | "h":
            if words := inline(element).strip():
                level = min(int(attribute(element, "outline-level", "1")), 9)
                yield f"{'#' * level} {words}" if name == "h" else words
        case "list":
            yield from _list(element)
        case "table":
            yield from text.table([_cells(row) for row in _rows(element)])
        case "annotation":
            yield comment(element)
        case "frame" if attribute(element, "class") == "title":
            if title := on_one_line(element):
                yield f"# {title}"
        case "frame" if attribute(element, "class") == "page-number":
            pass
        case "frame" if children(element, "image") and not children(element, "table"):  # a table has a preview picture
            yield text.picture(all_text(find(element, "desc")) or all_text(find(element, "title")))
        case _ if name not in _NOT_SHOWN:
            yield from blocks(element)


def _list(element: Element) -> Iterator[str]:
    for item in element:
        starts_with_text = len(item) and tag(item[0]) == "p"
        for index, line in enumerate(blocks(item)):
            if line.startswith("#"):  # a numbered heading
                yield line
            else:
                yield f"- {line}" if index == 0 and starts_with_text else f"  {line}"


def _rows(parent: Element) -> Iterator[Element]:
    for each in parent:
        if tag(each) == "table-row":
            yield each
        else:
            yield from _rows(each)


def _cells(row: Element) -> list[str]:
    cells: list[str] = []
    for cell in row:
        repeats = min(int(attribute(cell, "number-columns-repeated", "1")), text.MAX_TABLE_COLUMNS - len(cells))
        cells += ["\n".join(blocks(cell))] * repeats
    return cells


def _text_of(element: Element) -> str:
    match name := tag(element):
        case "s":
            return " " * min(int(attribute(element, "c", "1")), _MAX_SPACES)
        case "tab":
            return "\t"
        case "line-break":
            return "\n"
        case "a":
            address = attribute(element, "href")
            return text.link(inline(element), None if address.startswith("#") else address)
        case "note":
            return (
                f"[{attribute(element, 'note-class', 'footnote').title()}: {on_one_line(find(element, 'note-body'))}]"
            )
        case "annotation":
            return comment(element)
        case _ if name == "frame" or descendants(element, "p"):
            return "\n".join(_block(element))
    return "" if name in _NOT_SHOWN else inline(element)
