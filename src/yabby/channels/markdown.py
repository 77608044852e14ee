"""Converts a model's markdown to styled text that reads well on a phone."""

import io
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from markdown_it.tree import SyntaxTreeNode
from rich.cells import cell_len

from yabby.channels import Rich, Span, Style
from yabby.channels.markdown_parser import PARSER, is_too_deep, loses_cells

WIDEST_TABLE = 40  # columns of fixed-width text that a phone shows without wrapping
LONGEST_HIDDEN_LINK = 1_000

_STYLES: dict[str, Style] = {"strong": "bold", "em": "italic", "s": "strike", "heading": "bold", "blockquote": "quote"}


def styled(markdown: str, widest_table: int = WIDEST_TABLE) -> Rich:
    """Convert markdown to styled text. Whatever cannot be parsed without loss stays as it is."""
    tokens, writer = PARSER.parse(markdown), _RichWriter(re.split(r"\r\n?|\n", markdown), widest_table)
    if is_too_deep(tokens):
        return Rich(markdown)
    writer.blocks(SyntaxTreeNode(tokens).children)
    rich = writer.finish()
    return rich if rich.text.strip() else Rich(markdown)


class _RichWriter:
    def __init__(self, source: Sequence[str] = (), widest_table: int = WIDEST_TABLE) -> None:
        self._source, self._widest_table = source, widest_table
        self._text = io.StringIO()
        self._spans: list[Span] = []
        self._open: list[Style] = []

    def finish(self) -> Rich:
        return Rich(self._text.getvalue(), tuple(sorted(self._spans, key=lambda each: (each.start, -each.end))))

    def write(self, text: str) -> None:
        self._text.write(text)

    @contextmanager
    def style(self, style: Style, value: str = "") -> Iterator[None]:
        start = self._text.tell()
        self._open.append(style)
        yield
        self._open.pop()
        if self._text.tell() > start and style not in self._open:
            self._spans.append(Span(style, start, self._text.tell(), value))

    def blocks(self, nodes: Sequence[SyntaxTreeNode], indent: str = "") -> None:
        for at, node in enumerate(nodes):
            if at:
                self.write("\n" if indent else "\n\n")
                self.write(indent if node.type == "paragraph" else "")
            self._block(node, indent)

    def _block(self, node: SyntaxTreeNode, indent: str) -> None:
        match node.type:
            case "fence" | "code_block":
                with self.style("block", next(iter(node.info.split()), "")):
                    self.write(node.content.rstrip("\n"))
            case "bullet_list" | "ordered_list":
                numbers = [item.info for item in node.children]
                if numbers[0] and len(set(numbers)) == 1:  # 1. 1. 1.
                    numbers = [str(int(numbers[0]) + at) for at in range(len(numbers))]
                for at, item in enumerate(node.children):
                    mark = f"{numbers[at]}{item.markup}" if numbers[at] else "+" if item.markup == "+" else "•"
                    self.write(f"\n{indent}{mark} " if at else f"{indent}{mark} ")
                    self.blocks(item.children, f"{indent}   ")
            case "blockquote":
                with self.style("quote"):
                    self.blocks(node.children, indent)
            case "table":
                rows = [row.children for part in node.children for row in part.children]
                lines = self._source[slice(*node.map or (0, 0))]
                if loses_cells(lines, len(rows[0])):
                    with self.style("block"):
                        self.write("\n".join(lines))
                else:
                    self._table(rows)
            case "hr":
                self.write("———")
            case _:
                self.inline(node)

    def inline(self, node: SyntaxTreeNode) -> None:
        if node.type in _STYLES:
            with self.style(_STYLES[node.type]):
                self._children(node)
        elif node.type == "code_inline":
            with self.style("code"):
                self.write(node.content)
        elif node.type in ("link", "image"):
            self._link(node, str(node.attrs.get("href") or node.attrs.get("src") or ""))
        elif node.type in ("softbreak", "hardbreak"):
            self.write("\n")
        elif node.children:
            self._children(node)
        elif node.token:
            self.write(node.content)

    def _children(self, node: SyntaxTreeNode) -> None:
        for child in node.children:
            self.inline(child)

    def _link(self, node: SyntaxTreeNode, url: str) -> None:
        """Write a link. A picture becomes a link too, since showing it would fetch its address unasked."""
        label = _text(node.children)
        if not label or PARSER.normalizeLink(label) == url or node.markup == "autolink":
            self.write(label or url)
        elif url.startswith(("http://", "https://")) and len(url) <= LONGEST_HIDDEN_LINK:
            with self.style("link", url):
                self._children(node)
        else:
            self._children(node)
            self.write(f" ({PARSER.normalizeLinkText(url)})" if url else "")

    def _table(self, rows: list[list[SyntaxTreeNode]]) -> None:
        texts = [[_text([cell]) for cell in row] for row in rows]
        widths = [max(map(cell_len, column)) for column in zip(*texts, strict=True)]
        if len(rows) == 1 or sum(widths) + 2 * (len(widths) - 1) <= self._widest_table:
            texts.insert(1, ["-" * width for width in widths])
            lines = ["  ".join(x + " " * (n - cell_len(x)) for x, n in zip(row, widths, strict=True)) for row in texts]
            with self.style("block"):
                self.write("\n".join(map(str.rstrip, lines)))
            return
        for at, row in enumerate(rows[1:]):  # too wide, so each row becomes a few lines
            for column, (heading, cell) in enumerate(zip(texts[0], row, strict=True)):
                self.write("\n" if column else "\n\n" if at else "")
                with self.style("bold"):
                    self.write(heading and f"{heading}: ")
                self.inline(cell)


def _text(nodes: Sequence[SyntaxTreeNode]) -> str:
    writer = _RichWriter()
    for node in nodes:
        writer.inline(node)
    return writer.finish().plain().text
