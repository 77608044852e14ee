"""From Markdown to a Word document."""

from datetime import UTC, datetime
from pathlib import Path

import docx
import sources
from docx.enum.text import WD_ALIGN_PARAGRAPH
from docx.opc.constants import RELATIONSHIP_TYPE
from docx.oxml import OxmlElement, parse_xml
from docx.oxml.ns import nsdecls, qn
from docx.shared import Inches, Mm, Pt, RGBColor
from docx.text.paragraph import Paragraph
from markdown_it.tree import SyntaxTreeNode as Node

_HEADING_POINTS = {"Heading 1": 20, "Heading 2": 15, "Heading 3": 12}
_EMU_PER_PIXEL = 9525


def make_document(source: Path, result: Path, is_letter: bool) -> None:
    writer = _Writer(source.parent, is_letter)
    for block in sources.read_markdown(source):
        writer.add(block)
    writer.document.save(str(result))


class _Writer:
    def __init__(self, folder: Path, is_letter: bool) -> None:
        self.document, self._folder = docx.Document(), folder
        self._starts_page = False
        properties = self.document.core_properties
        properties.author = properties.comments = ""
        properties.created = properties.modified = datetime.now(UTC)
        page = self.document.sections[0]
        page.page_width, page.page_height = (Inches(8.5), Inches(11)) if is_letter else (Mm(210), Mm(297))
        page.left_margin = page.right_margin = page.top_margin = page.bottom_margin = Inches(1)
        self._width, self._height = page.page_width - Inches(2), page.page_height - Inches(3)
        footer = page.footer.paragraphs[0]
        footer.alignment = WD_ALIGN_PARAGRAPH.CENTER
        footer._p.append(OxmlElement("w:fldSimple", {qn("w:instr"): "PAGE"}))
        self._set_styles()

    def _set_styles(self) -> None:
        styles = self.document.styles
        for name in ("Normal", *(f"Heading {level}" for level in range(1, 7))):
            fonts = styles[name].element.get_or_add_rPr().get_or_add_rFonts()
            fonts.attrib.clear()  # the theme's fonts would win over these
            styles[name].font.name = "Calibri"
            fonts.set(qn("w:eastAsia"), sources.CHINESE_FONT)
            if name != "Normal":
                styles[name].font.color.rgb = RGBColor.from_string(sources.DARK_BLUE)
                styles[name].font.size = Pt(_HEADING_POINTS.get(name, 11))
                styles[name].paragraph_format.space_after = Pt(6)
        styles["Normal"].paragraph_format.space_after = Pt(8)
        styles["Quote"].paragraph_format.left_indent = Inches(0.4)
        for language in styles.element.iter(qn("w:lang")):
            language.set(qn("w:eastAsia"), "zh-CN")  # for Chinese rules on where a line may break
        for setting in self.document.settings.element.iter(qn("w:compatSetting")):
            if setting.get(qn("w:name")) == "compatibilityMode":
                setting.set(qn("w:val"), "15")  # or Word opens the file in compatibility mode

    def add(self, block: Node, style: str | None = None, depth: int = 0) -> None:
        match block.type:
            case "heading":
                self._fill(self._paragraph(f"Heading {block.tag[1]}"), block)
            case "paragraph":
                self._fill(self._paragraph(style, depth), block)
            case "bullet_list" | "ordered_list":
                self._list(block, depth)
            case "blockquote":
                for each in block.children:
                    self.add(each, "Quote", depth)
            case "fence" | "code_block":
                font = self._paragraph(None, depth).add_run(block.content.rstrip("\n")).font
                font.name, font.size = sources.CODE_FONT, Pt(9.5)
            case "table":
                self._table(sources.table_rows(block))
            case "hr":
                self._starts_page = True

    def _paragraph(self, style: str | None, depth: int = 0) -> Paragraph:
        paragraph = self.document.add_paragraph(style=style)
        if depth:
            paragraph.paragraph_format.left_indent = Pt(21 * depth)
        if self._starts_page:
            paragraph.paragraph_format.page_break_before, self._starts_page = True, False
        return paragraph

    def _list(self, block: Node, depth: int) -> None:
        list_id = self._new_list(block, depth)
        for item in block.children:
            paragraph, rest = self._paragraph("List Paragraph"), item.children
            numbering = paragraph._p.get_or_add_pPr().get_or_add_numPr()
            numbering.get_or_add_ilvl().val, numbering.get_or_add_numId().val = min(depth, 8), list_id
            if rest and rest[0].type == "paragraph":
                self._fill(paragraph, rest[0])
                rest = rest[1:]
            for each in rest:
                self.add(each, None, depth + 1)

    def _new_list(self, block: Node, depth: int) -> int:
        """Define a list of its own, so that its numbers do not go on from the list before."""
        numbering = self.document.part.numbering_part.element
        definition_id, level = 100 + len(numbering), min(depth, 8)
        form, label = ("decimal", f"%{level + 1}.") if block.type == "ordered_list" else ("bullet", "•–"[depth % 2])
        definition = f"""<w:abstractNum {nsdecls("w")} w:abstractNumId="{definition_id}"><w:lvl w:ilvl="{level}">
            <w:start w:val="{block.attrs.get("start", 1)}"/><w:numFmt w:val="{form}"/><w:lvlText w:val="{label}"/>
            <w:pPr><w:ind w:left="{420 * (depth + 1)}" w:hanging="420"/></w:pPr></w:lvl></w:abstractNum>"""
        numbering.find(qn("w:num")).addprevious(parse_xml(definition))
        return int(numbering.add_num(definition_id).numId)

    def _table(self, rows: list[list[Node]]) -> None:
        if self._starts_page:
            self._paragraph(None)
        table = self.document.add_table(0, len(rows[0]), "Table Grid")
        table.autofit = False
        for column, share in zip(table.columns, sources.column_shares(rows), strict=True):
            column.width = int(self._width * share)
        for index, row in enumerate(rows):
            for cell, node in zip(table.add_row().cells, row, strict=True):
                paragraph = cell.paragraphs[0]
                paragraph.alignment = WD_ALIGN_PARAGRAPH[sources.alignment(node)]
                paragraph.paragraph_format.space_before = paragraph.paragraph_format.space_after = Pt(2)
                self._fill(paragraph, node, sources.Span(bold=index == 0), cell.width - Pt(12))
                if index == 0:
                    shading = OxmlElement("w:shd", {qn("w:val"): "clear", qn("w:fill"): "DCE6F1"})
                    cell._tc.get_or_add_tcPr().append(shading)
        table.rows[0]._tr.get_or_add_trPr().append(OxmlElement("w:tblHeader"))  # repeated on each page
        self._paragraph(None).paragraph_format.space_after = Pt(0)

    def _fill(self, paragraph: Paragraph, node: Node, style: sources.Span | None = None, width: int = 0) -> None:
        for span in sources.spans(node, style):
            if span.picture:
                self._picture(paragraph, span, width or self._width)
                continue
            run = paragraph.add_run(span.text)
            run.bold, run.italic, run.font.strike = span.bold or None, span.italic or None, span.struck or None
            if span.code:
                run.font.name = sources.CODE_FONT
            if span.link:
                run.underline, run.font.color.rgb = True, RGBColor.from_string("0563C1")
                link_id = paragraph.part.relate_to(span.link, RELATIONSHIP_TYPE.HYPERLINK, is_external=True)
                paragraph._p.append(link := OxmlElement("w:hyperlink", {qn("r:id"): link_id}))
                link.append(run._r)

    def _picture(self, paragraph: Paragraph, span: sources.Span, max_width: int) -> None:
        data, width, height = sources.load_picture(self._folder, span.picture)
        scale = min(_EMU_PER_PIXEL, max_width / width, self._height / height)
        shape = paragraph.add_run().add_picture(data, int(width * scale))
        shape._inline.attrib.update({"distL": "0", "distR": "0"})  # or LibreOffice adds a margin
        shape._inline.docPr.set("descr", span.text)
        if span.text:
            paragraph.add_run(f"\n{span.text}").italic = True
