"""Reads a source file, and the parts of Markdown that documents and decks share."""

import io
import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from urllib.parse import unquote

import chardet
from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode as Node
from pi_heif import register_heif_opener
from PIL import Image, ImageOps

CHINESE_FONT = "Microsoft YaHei"
"""It comes with Office on Windows and macOS, and has simplified and traditional characters."""
CODE_FONT = "Consolas"
DARK_BLUE = "1F3864"

_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "cp1252", "gb18030", "big5hkscs")  # what Excel and Notepad save
_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


@dataclass(frozen=True)
class Span:
    """A piece of text in one style, or a picture with its caption."""

    text: str = ""
    bold: bool = False
    italic: bool = False
    struck: bool = False
    code: bool = False
    link: str = ""
    picture: str = ""


def without_controls(text: str) -> str:
    return _NOT_IN_XML.sub("", text)


def read_text(source: Path) -> str:
    data = source.read_bytes()
    found = chardet.detect(data, include_encodings=_ENCODINGS, no_match_encoding=None, compat_names=False)
    if not found["encoding"]:
        raise ValueError(f"{source} is not text. Write the source as Markdown, CSV or JSON.")
    return without_controls(data.decode(found["encoding"]).removeprefix("\ufeff"))


def read_markdown(source: Path) -> list[Node]:
    # Without underlined headings, "---" right below a line is a break too.
    parser = MarkdownIt("commonmark", {"html": False}).enable(["table", "strikethrough"]).disable("lheading")
    if not (blocks := Node(parser.parse(read_text(source))).children):
        raise ValueError(f"{source} is empty.")
    return blocks


def spans(parent: Node, style: Span | None = None) -> Iterator[Span]:
    style = style or Span()
    for node in parent.children:
        match node.type:
            case "text":
                # CommonMark leaves the stars in "**注意：**请", since no space follows the punctuation.
                pieces = re.split(r"\*\*(\S(?:.*?\S)?)\*\*", re.sub(r"<br ?/?>", "\n", node.content))
                for index, piece in enumerate(pieces):
                    if piece:
                        yield replace(style, text=piece, bold=style.bold or index % 2 == 1)
            case "softbreak" | "hardbreak":
                yield replace(style, text="\n")
            case "code_inline":
                yield replace(style, text=node.content, code=True)
            case "image":
                yield Span(node.content, picture=unquote(str(node.attrs["src"])))
            case "strong":
                yield from spans(node, replace(style, bold=True))
            case "em":
                yield from spans(node, replace(style, italic=True))
            case "s":
                yield from spans(node, replace(style, struck=True))
            case "link":
                yield from spans(node, replace(style, link=str(node.attrs["href"])))
            case _:
                yield from spans(node, style)


def plain(node: Node) -> str:
    return "".join(each.text for each in spans(node))


def table_rows(table: Node) -> list[list[Node]]:
    return [row.children for section in table.children for row in section.children]


def alignment(cell: Node) -> str:
    """Return "LEFT", "CENTER" or "RIGHT"."""
    return str(cell.attrs.get("style", "left")).rpartition(":")[2].upper()


def column_shares(rows: list[list[Node]]) -> list[float]:
    """Return each column's share of a table's width, by the length of its texts."""
    longest = [max(text_width(plain(cell)) for cell in column) for column in zip(*rows, strict=True)]
    widths = [min(each, 40) + 4 for each in longest]
    return [each / sum(widths) for each in widths]


def text_width(text: str) -> int:
    """Return the width in Latin letters, of which a Chinese character takes two."""
    return sum(2 if unicodedata.east_asian_width(each) in "WF" else 1 for each in text)


def load_picture(folder: Path, name: str) -> tuple[io.BytesIO, int, int]:
    """Return a picture upright and in a format that Office shows, with its width and height in pixels."""
    if not (folder / name).is_file():
        raise ValueError(f"The picture {name} is not in {folder.resolve()}. It must be a file, not a web address.")
    register_heif_opener()
    with Image.open(folder / name) as stored:
        is_photo = stored.format in ("JPEG", "MPO", "HEIF")
        upright = ImageOps.exif_transpose(stored).convert("RGB" if is_photo else "RGBA")
    upright.thumbnail((2400, 2400))
    upright.save(data := io.BytesIO(), "JPEG" if is_photo else "PNG", quality=90)
    return data, upright.width, upright.height
