"""Reads a Word file. Footnotes, comments and tracked changes are shown where they occur, so that paging keeps them."""

import re
from collections.abc import Iterator

from yabby.features.files.documents import drawings, text
from yabby.features.files.documents.numbering import Numbering
from yabby.features.files.documents.package import (
    Element,
    Package,
    attribute,
    children,
    descendants,
    find,
    relationship_id,
    tag,
)

_CHARACTERS = {"tab": "\t", "ptab": "\t", "br": "\n", "cr": "\n", "noBreakHyphen": "-"}
_NOT_SHOWN = {"pPr", "rPr", "sdtPr", "Fallback", "moveFrom", "rt"}  # a Fallback repeats the Choice before it
_MAX_STYLE_DEPTH = 20


class WordDocument:
    def __init__(self, package: Package, main: str) -> None:
        self._package, self._main = package, main
        self._relationships = package.relationships(main)
        self._numbering = Numbering(next(iter(package.related_xml(main, "numbering")), None))
        styles = [each for part in package.related_xml(main, "styles") for each in children(part, "style")]
        self._styles = {attribute(each, "styleId"): each for each in styles}
        self._notes = {
            (tag(note), attribute(note, "id")): (name, note)
            for kind in ("footnotes", "endnotes", "comments")
            for name in package.related(main, kind)
            if name in package
            for note in package.xml(name)
        }

    def blocks(self) -> Iterator[str]:
        yield from self._margins("header")
        yield from self._blocks(self._package.xml(self._main))
        yield from self._margins("footer")

    def _margins(self, kind: str) -> Iterator[str]:
        names = [each for each in self._package.related(self._main, kind) if each in self._package]
        for words in dict.fromkeys(self._text_in_part(each, self._package.xml(each)) for each in names):
            if words and not words.isdigit():  # a page number
                yield f"[{kind.title()}: {words}]"

    def _text_in_part(self, name: str, element: Element) -> str:
        """Return the text of a note or a header on one line. Each part has its own ids for links."""
        outer, self._relationships = self._relationships, self._package.relationships(name)
        words = " ".join(" ".join(self._blocks(element)).split())
        self._relationships = outer
        return words

    def _blocks(self, parent: Element) -> Iterator[str]:
        for element in parent:
            match tag(element):
                case "p":
                    if words := self._inline(element).strip():
                        yield self._prefix(element) + words
                case "tbl":
                    yield from text.table([self._cells(row) for row in _unwrapped(element, "tr")])
                case name if name not in _NOT_SHOWN:
                    yield from self._blocks(element)

    def _cells(self, row: Element) -> list[str]:
        cells = [""] * min(int(attribute(find(row, "trPr/gridBefore"), "val", "0")), text.MAX_TABLE_COLUMNS)
        for cell in _unwrapped(row, "tc"):
            span = min(int(attribute(find(cell, "tcPr/gridSpan"), "val", "1")), text.MAX_TABLE_COLUMNS)
            cells += ["\n".join(self._blocks(cell)), *[""] * (span - 1)]
        return cells

    def _prefix(self, paragraph: Element) -> str:
        """Return the paragraph's heading mark and list label, from its own properties or else from its styles."""
        sources = [paragraph]
        style_id = attribute(find(paragraph, "pPr/pStyle"), "val")
        while style_id in self._styles and len(sources) < _MAX_STYLE_DEPTH:
            sources.append(self._styles[style_id])
            style_id = attribute(find(sources[-1], "basedOn"), "val")

        def inherited(path: str) -> str:
            return next(filter(None, (attribute(find(each, path), "val") for each in sources)), "")

        depth = int(inherited("pPr/numPr/ilvl") or 0)
        label = self._numbering.next_label(inherited("pPr/numPr/numId"), depth)
        label = f"{label} " if label else ""
        if named := re.fullmatch(r"title|heading ([1-9])", inherited("name"), re.I):
            return f"{'#' * int(named[1] or 1)} {label}"
        if (outline := int(inherited("pPr/outlineLvl") or 9)) < 9:
            return f"{'#' * (outline + 1)} {label}"
        return "  " * min(depth, 8) + label if label else ""

    def _inline(self, parent: Element) -> str:
        return "".join(map(self._text_of, parent))

    def _text_of(self, element: Element) -> str:
        match name := tag(element):
            case "t" | "delText":
                return element.text or ""
            case "r" if _is_hidden(element):
                return ""
            case "r" if _is_on(find(element, "rPr/strike")):
                return f"~~{self._inline(element)}~~"
            case "r" if children(element, "t") and attribute(find(element, "rPr/vertAlign"), "val") == "superscript":
                return text.raised(self._inline(element))
            case "ins" | "del":
                words = self._inline(element)
                return words and f"[{'Inserted' if name == 'ins' else 'Deleted'}: {words}]"
            case "hyperlink":
                target = self._relationships.get(relationship_id(element))
                return text.link(self._inline(element), target.target if target else None)
            case "footnoteReference" | "endnoteReference" | "commentReference":
                return self._note(name.removesuffix("Reference"), attribute(element, "id"))
            case "checkBox":
                state = find(element, "checked" if children(element, "checked") else "default")
                return "☒" if _is_on(state) else "☐"
            case "txbxContent":
                return "\n".join(["", *self._blocks(element), ""])
            case "inline" | "anchor" if find(element, "graphic/graphicData/pic") is not None:
                return text.picture(attribute(find(element, "docPr"), "descr"))
            case "graphicData" if not descendants(element, "txbxContent"):
                return "\n".join(drawings.graphic(self._package, element, self._relationships))
        return "" if name in _NOT_SHOWN else _CHARACTERS.get(name) or self._inline(element)

    def _note(self, kind: str, note_id: str) -> str:
        # A note is shown once, so that one which refers to itself cannot repeat without end.
        if not (found := self._notes.pop((kind, note_id), None)):
            return ""
        words = self._text_in_part(*found)
        return text.comment(words, attribute(found[1], "author")) if kind == "comment" else f"[{kind.title()}: {words}]"


def _unwrapped(parent: Element, name: str) -> Iterator[Element]:
    """Yield a table's rows or a row's cells, including those inside content controls."""
    for each in parent:
        if tag(each) == name:
            yield each
        elif tag(each) in ("sdt", "sdtContent", "customXml"):
            yield from _unwrapped(each, name)


def _is_hidden(run: Element) -> bool:
    return _is_on(find(run, "rPr/vanish"))


def _is_on(switch: Element | None) -> bool:
    return switch is not None and attribute(switch, "val") not in ("0", "false", "off")
