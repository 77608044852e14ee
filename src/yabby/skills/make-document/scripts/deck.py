"""From Markdown to a PowerPoint deck."""

import math
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path

import pptx
import sources
from lxml.etree import SubElement
from markdown_it.tree import SyntaxTreeNode as Node
from pptx.enum.text import MSO_ANCHOR, PP_ALIGN
from pptx.oxml import parse_xml
from pptx.oxml.ns import nsdecls, qn
from pptx.presentation import Presentation
from pptx.slide import Slide
from pptx.text.text import _Paragraph as Paragraph
from pptx.util import Pt
from sources import Span

_TITLE_LAYOUT, _TEXT_LAYOUT, _TITLE_ONLY_LAYOUT = 0, 1, 5
_TEXT_POINTS = (24, 22, 20, 18, 16, 14)
_TABLE_POINTS = (18, 16, 14, 12)
_GAP = 20


@dataclass(frozen=True)
class Box:
    """A place on a slide of 960 by 540 points."""

    left: float = 48
    top: float = 120
    width: float = 864
    height: float = 385

    def lengths(self) -> tuple[int, ...]:
        return tuple(Pt(each) for each in (self.left, self.top, self.width, self.height))


@dataclass(frozen=True)
class Line:
    spans: list[Span]
    depth: int = 0
    is_bullet: bool = False
    first_number: int | None = None
    """The number with which the line's list begins, if it is numbered."""


@dataclass
class Content:
    title: str
    lines: list[Line] = field(default_factory=list)
    pictures: list[Span] = field(default_factory=list)
    tables: list[list[list[Node]]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def add(self, block: Node, depth: int = 0, parent_list: Node | None = None) -> None:
        match block.type:
            case "paragraph" | "heading":
                spans = list(sources.spans(block, Span(bold=block.type == "heading")))
                self.pictures += [each for each in spans if each.picture]
                words = [each for each in spans if not each.picture]
                while words and not words[-1].text.strip():
                    words.pop()
                kind = parent_list.type if parent_list else ""
                first_number = (
                    int(parent_list.attrs.get("start", 1)) if parent_list and kind == "ordered_list" else None
                )
                if words:
                    self.lines.append(Line(words, min(max(depth - 1, 0), 4), kind == "bullet_list", first_number))
            case "bullet_list" | "ordered_list":
                for item in block.children:
                    for index, each in enumerate(item.children):
                        self.add(each, depth + 1, None if index else block)
            case "fence" | "code_block":
                self.lines.append(Line([Span(block.content.rstrip("\n"), code=True)]))
            case "blockquote":
                self.notes += [sources.plain(each) for each in block.walk() if each.type == "paragraph"]
            case "table":
                self.tables.append(sources.table_rows(block))

    def too_full(self) -> ValueError:
        return ValueError(f'The slide "{self.title}" holds too much. Shorten it, or split it with another heading.')


def make_deck(source: Path, result: Path) -> None:
    slides: list[Content] = []
    for block in sources.read_markdown(source):
        if block.type == "heading" and (block.tag in ("h1", "h2") or not slides):
            slides.append(Content(sources.plain(block)))
        elif slides:
            slides[-1].add(block)
        elif block.type != "hr":
            raise ValueError(f"{source} must begin with a heading, such as: # The title")
    deck = _empty_deck()
    for content in slides:
        slide = _add_slide(deck, content, source.parent)
        if content.notes:
            slide.notes_slide.notes_text_frame.text = "\n".join(content.notes)
    deck.save(str(result))


def _empty_deck() -> Presentation:
    """Return python-pptx's template, widened from 4:3 to 16:9, with dark blue titles."""
    deck = pptx.Presentation()
    deck.slide_width, deck.slide_height = Pt(960), Pt(540)
    deck.element.find(qn("p:sldSz")).attrib.pop("type", None)
    for layout in (deck.slide_master, *deck.slide_layouts):
        for position in layout.element.iter(qn("a:xfrm")):
            position.x, position.cx = position.x * 4 // 3, position.cx * 4 // 3
    title = deck.slide_master.element.find(f".//{qn('p:titleStyle')}/{qn('a:lvl1pPr')}")
    title.set("algn", "l")
    font = title.find(qn("a:defRPr"))
    font.attrib.update({"sz": "3400", "b": "1"})
    fill = font.find(qn("a:solidFill"))
    fill.clear()
    SubElement(fill, qn("a:srgbClr"), val=sources.DARK_BLUE)
    properties = deck.core_properties
    properties.author = properties.last_modified_by = properties.comments = properties.title = ""
    properties.created = properties.modified = datetime.now(UTC)
    return deck


def _add_slide(deck: Presentation, content: Content, folder: Path) -> Slide:
    has_list = any(each.is_bullet or each.first_number is not None for each in content.lines)
    is_short = len(content.lines) <= 2 and not (has_list or content.pictures or content.tables)
    is_cover = is_short and (not deck.slides or not content.lines)
    layout = _TITLE_LAYOUT if is_cover else _TEXT_LAYOUT if content.lines else _TITLE_ONLY_LAYOUT
    slide = deck.slides.add_slide(deck.slide_layouts[layout])
    title, heading = slide.shapes.title, [Line([Span(content.title)])]
    points = _fitting_points(content, heading, title.width.pt, title.height.pt, (44 if is_cover else 34, 28, 24, 20))
    _fill(title.text_frame.paragraphs[0], heading[0].spans, points)
    if is_cover:
        title.text_frame.paragraphs[0].alignment = PP_ALIGN.CENTER
        subtitle = slide.placeholders[1]
        if content.lines:
            _add_text(
                slide, content, Box(*(x.pt for x in (subtitle.left, subtitle.top, subtitle.width, subtitle.height)))
            )
        else:
            subtitle.element.getparent().remove(subtitle.element)
        return slide

    box = Box()
    if content.pictures:
        width = box.width / 2 if content.lines or content.tables else box.width
        _add_pictures(slide, content.pictures, Box(box.left + box.width - width, width=width), folder)
        box = Box(width=box.width - width - _GAP)
    if content.lines:
        height = _text_height(content.lines, box.width, 20) if content.tables else box.height
        _add_text(slide, content, Box(width=box.width, height=height))
        box = Box(top=box.top + height, width=box.width, height=box.height - height)
    for rows in content.tables:
        height = _add_table(slide, content, rows, box) + _GAP
        box = Box(top=box.top + height, width=box.width, height=box.height - height)
    return slide


def _add_text(slide: Slide, content: Content, box: Box) -> None:
    shape = slide.placeholders[1]
    shape.left, shape.top, shape.width, shape.height = box.lengths()
    points = _fitting_points(content, content.lines, box.width, box.height, _TEXT_POINTS)
    for index, line in enumerate(content.lines):
        paragraph = shape.text_frame.add_paragraph() if index else shape.text_frame.paragraphs[0]
        paragraph.level = line.depth
        properties = paragraph._p.get_or_add_pPr()
        if line.first_number is not None:
            properties.attrib.update({"marL": str(Pt(36 * (line.depth + 1))), "indent": str(Pt(-36))})
            SubElement(properties, qn("a:buAutoNum"), type="arabicPeriod", startAt=str(max(line.first_number, 1)))
        elif not line.is_bullet:
            properties.attrib.update({"marL": "0", "indent": "0"})
            SubElement(properties, qn("a:buNone"))
        _fill(paragraph, line.spans, points - 2 * bool(line.depth))


def _add_pictures(slide: Slide, pictures: list[Span], box: Box, folder: Path) -> None:
    share = box.width / len(pictures)
    for index, picture in enumerate(pictures):
        data, width, height = sources.load_picture(folder, picture.picture)
        scale = min(max(share - _GAP, 1) / width, box.height / height)
        left = box.left + share * index + (share - width * scale) / 2
        shape = slide.shapes.add_picture(data, *Box(left, box.top, width * scale, height * scale).lengths())
        shape.element.nvPicPr.cNvPr.set("descr", picture.text)


def _add_table(slide: Slide, content: Content, rows: list[list[Node]], box: Box) -> float:
    """Add the table in the largest type that fits, and return its height."""
    widths = [box.width * share for share in sources.column_shares(rows)]
    for points in _TABLE_POINTS:
        line_counts = [
            max(_line_count(sources.plain(x), widths[at] - 15, points) for at, x in enumerate(r)) for r in rows
        ]
        heights = [count * points * 1.3 + 8 for count in line_counts]
        if sum(heights) <= box.height:
            break
    else:
        raise content.too_full()
    table = slide.shapes.add_table(len(rows), len(widths), *box.lengths()).table
    for column, width in zip(table.columns, widths, strict=True):
        column.width = Pt(width)
    for row, nodes, height in zip(table.rows, rows, heights, strict=True):
        row.height = Pt(height)
        for cell, node in zip(row.cells, nodes, strict=True):
            cell.vertical_anchor = MSO_ANCHOR.MIDDLE
            paragraph = cell.text_frame.paragraphs[0]
            paragraph.alignment = PP_ALIGN[sources.alignment(node)]
            _fill(paragraph, list(sources.spans(node)) or [Span(" ")], points)
    return sum(heights)


def _fill(paragraph: Paragraph, spans: list[Span], points: int) -> None:
    for span in spans:
        for index, text in enumerate(span.text.split("\n")):
            if index:
                paragraph.add_line_break()
            if not text:
                continue
            run = paragraph.add_run()
            run.text, run.font.size = text, Pt(points)
            run.font.bold, run.font.italic = span.bold or None, span.italic or None
            properties = run._r.get_or_add_rPr()
            if span.struck:
                properties.set("strike", "sngStrike")
            if span.code:
                run.font.name = sources.CODE_FONT
            if sources.text_width(text) > len(text):
                properties.set("lang", "zh-CN")
                properties.append(parse_xml(f'<a:ea {nsdecls("a")} typeface="{sources.CHINESE_FONT}"/>'))
            if span.link:
                run.hyperlink.address = span.link


def _fitting_points(content: Content, lines: list[Line], width: float, height: float, sizes: tuple[int, ...]) -> int:
    """Return the largest size of type that fits. PowerPoint itself shrinks text only once someone edits it."""
    for points in sizes:
        if _text_height(lines, width, points) <= height:
            return points
    raise content.too_full()


def _text_height(lines: list[Line], width: float, points: int) -> float:
    texts = ("".join(span.text for span in line.spans) for line in lines)
    count = sum(_line_count(x, width - 50 - 32 * line.depth, points) for x, line in zip(texts, lines, strict=True))
    return (count * 1.25 + len(lines) * 0.25) * points + 8


def _line_count(text: str, width: float, points: int) -> int:
    letters_per_line = max(width / (0.52 * points), 1)
    return sum(max(math.ceil(sources.text_width(each) / letters_per_line), 1) for each in text.split("\n"))
