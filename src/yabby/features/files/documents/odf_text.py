"""Reads the paragraphs, lists, tables and frames that all kinds of OpenDocument file share."""

from collections.abc import Iterator

from yabby.core.language.calendar_words import in_chinese
from yabby.features.files.documents import text
from yabby.features.files.documents.numbering import written
from yabby.features.files.documents.package import Element, all_text, attribute, children, descendants, find, tag

_NOT_SHOWN = {"tracked-changes", "change-info", "notes", "title", "desc", "ruby-text", "binary-data", "hidden-text"}
_NUMBER_FORMS = {
    "a": "lowerLetter",
    "A": "upperLetter",
    "i": "lowerRoman",
    "I": "upperRoman",
    in_chinese(1): "chineseCounting",
}
_MAX_SPACES = 100


class OdfText:
    def __init__(self, *parts: Element) -> None:
        """`parts` hold the file's styles and tracked changes."""
        self._list_styles = {attribute(x, "name"): x for part in parts for x in descendants(part, "list-style")}
        self._changes = {attribute(x, "id"): x for part in parts for x in descendants(part, "changed-region")}
        self._raised_styles = {attribute(x, "name") for part in parts for x in descendants(part, "style") if _raises(x)}
        self._counts: dict[str, list[int]] = {}
        """For each list style, the last number at each depth."""

    def blocks(self, parent: Element) -> Iterator[str]:
        for element in parent:
            yield from self._block(element)

    def on_one_line(self, element: Element | None) -> str:
        return "" if element is None else " ".join(" ".join(self.blocks(element)).split())

    def comment(self, annotation: Element, cell: str = "") -> str:
        return text.comment(self.on_one_line(annotation), all_text(find(annotation, "creator")), cell)

    def inline(self, parent: Element) -> str:
        return (parent.text or "") + "".join(self._text_of(each) + (each.tail or "") for each in parent)

    def _block(self, element: Element) -> Iterator[str]:
        match name := tag(element):
            case "p" | "h":
                if words := self.inline(element).strip():
                    level = min(int(attribute(element, "outline-level", "1")), 9)
                    yield f"{'#' * level} {words}" if name == "h" else words
            case "list":
                style = attribute(element, "style-name")
                if attribute(element, "continue-numbering") != "true" and not attribute(element, "continue-list"):
                    self._counts.pop(style, None)
                yield from self._list(element, style, 0)
            case "table":
                yield from text.table([self._cells(row) for row in _rows(element)])
            case "annotation":
                yield self.comment(element)
            case "change" | "change-start" | "change-end":
                yield from filter(None, [self._text_of(element)])
            case "frame" if attribute(element, "class") == "title":
                if title := self.on_one_line(element):
                    yield f"# {title}"
            case "frame" if attribute(element, "class") == "page-number":
                pass
            case "frame" if children(element, "image") and not children(element, "table"):  # a table has a preview
                yield text.picture(all_text(find(element, "desc")) or all_text(find(element, "title")))
            case _ if name not in _NOT_SHOWN:
                yield from self.blocks(element)

    def _list(self, element: Element, style: str, depth: int) -> Iterator[str]:
        for item in element:
            for index, child in enumerate(item):
                if tag(child) == "list":
                    yield from self._list(child, style, depth + 1)
                    continue
                label = self._next_label(item, style, depth) if index == 0 and tag(item) == "list-item" else " "
                for line in self._block(child):
                    marks, _, heading = line.partition(" ")
                    yield f"{marks} {label} {heading}" if tag(child) == "h" else f"{'  ' * depth}{label} {line}"
                    label = " "

    def _next_label(self, item: Element, style: str, depth: int) -> str:
        levels = children(self._list_styles.get(style), "*")
        if depth >= len(levels) or not attribute(level := levels[depth], "num-format"):
            return "-"
        counts = self._counts.setdefault(style, [])
        following = counts[depth] + 1 if depth < len(counts) else int(attribute(level, "start-value", "1"))
        counts[:] = [*(counts + [1] * depth)[:depth], int(attribute(item, "start-value") or following)]
        forms = (_NUMBER_FORMS.get(attribute(each, "num-format")[:1], "decimal") for each in levels)
        numbers = list(map(written, counts, forms))[-int(attribute(level, "display-levels", "1")) :]
        return attribute(level, "num-prefix") + ".".join(numbers) + attribute(level, "num-suffix")

    def _cells(self, row: Element) -> list[str]:
        cells: list[str] = []
        for cell in row:
            repeats = min(int(attribute(cell, "number-columns-repeated", "1")), text.MAX_TABLE_COLUMNS - len(cells))
            cells += ["\n".join(self.blocks(cell))] * repeats
        return cells

    def _text_of(self, element: Element) -> str:
        match name := tag(element):
            case "s":
                return " " * min(int(attribute(element, "c", "1")), _MAX_SPACES)
            case "tab":
                return "\t"
            case "line-break":
                return "\n"
            case "span" if attribute(element, "style-name") in self._raised_styles and not children(element, "note"):
                return text.raised(self.inline(element))
            case "a":
                address = attribute(element, "href")
                return text.link(self.inline(element), None if address.startswith("#") else address)
            case "note":
                kind = attribute(element, "note-class", "footnote")
                return f"[{kind.title()}: {self.on_one_line(find(element, 'note-body'))}]"
            case "annotation":
                return self.comment(element)
            case "change":
                deleted = self.on_one_line(find(self._changes.pop(attribute(element, "change-id"), None), "deletion"))
                return deleted and f"[Deleted: {deleted}]"
            case "change-start" | "change-end":
                if children(self._changes.get(attribute(element, "change-id")), "insertion"):
                    return "[Inserted: " if name == "change-start" else "]"
            case _ if name == "frame" or children(element, "p"):  # a text box, a picture or a shape
                return "\n".join(["", *self._block(element), ""])
        return "" if name in _NOT_SHOWN else self.inline(element)


def _raises(style: Element) -> bool:
    return attribute(find(style, "text-properties"), "text-position").startswith(("super", *"123456789"))


def _rows(parent: Element) -> Iterator[Element]:
    for each in parent:
        if tag(each) == "table-row":
            yield each
        else:
            yield from _rows(each)
