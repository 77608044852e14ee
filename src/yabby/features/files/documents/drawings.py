"""Reads the text, tables, charts and SmartArt that Word and PowerPoint store as DrawingML."""

from collections.abc import Iterator, Mapping

from yabby.features.files.documents import text
from yabby.features.files.documents.package import (
    Element,
    Package,
    Relationship,
    all_text,
    attribute,
    children,
    descendants,
    find,
    relationship_id,
    tag,
)


def paragraphs(body: Element | None, relationships: Mapping[str, Relationship]) -> Iterator[str]:
    for paragraph in descendants(body, "p"):
        runs = []
        for run in paragraph:
            words = "\n" if tag(run) == "br" else "".join(map(all_text, descendants(run, "t")))
            if attribute(find(run, "rPr"), "baseline").startswith(tuple("123456789")):
                words = text.raised(words)
            target = relationships.get(relationship_id(find(run, "rPr/hlinkClick")))
            runs.append(text.link(words, target.target if target and target.kind == "hyperlink" else None))
        if line := "".join(runs).strip():
            yield "  " * min(int(attribute(find(paragraph, "pPr"), "lvl", "0")), 8) + line


def graphic(package: Package, data: Element | None, relationships: Mapping[str, Relationship]) -> Iterator[str]:
    """Yield the lines of a `graphicData` element's table, chart or SmartArt."""
    if (table := find(data, "tbl")) is not None:
        rows = [children(row, "tc") for row in children(table, "tr")]
        yield from text.table([["\n".join(paragraphs(cell, relationships)) for cell in row] for row in rows])
    elif chart := relationships.get(relationship_id(find(data, "chart"))):
        yield from _chart(package.xml(chart.target))
    elif diagram := relationships.get(relationship_id(find(data, "relIds"), "dm")):
        yield from paragraphs(package.xml(diagram.target), {})


def _chart(chart: Element) -> Iterator[str]:
    title = " ".join(paragraphs(find(chart, "chart/title"), {}))
    yield f"[Chart: {title}]" if title else "[Chart]"
    categories: dict[str, str] = {}
    series = []
    for each in descendants(chart, "ser"):
        categories |= _points(each, "cat") | _points(each, "xVal")
        name = " ".join(map(all_text, descendants(find(each, "tx"), "v")))
        series.append((name, _points(each, "val") | _points(each, "yVal")))
    indexes = sorted({index for _, values in series for index in values}, key=int)
    rows = [[categories.get(index, ""), *(values.get(index, "") for _, values in series)] for index in indexes]
    if rows:
        yield from text.table([["", *(name for name, _ in series)], *rows])


def _points(series: Element, name: str) -> dict[str, str]:
    return {attribute(each, "idx"): all_text(each).strip() for each in descendants(find(series, name), "pt")}
