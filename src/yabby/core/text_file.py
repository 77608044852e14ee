"""Decodes and encodes text files in whatever encoding people saved them. No other module does so."""

import codecs
import re
from collections import defaultdict, deque
from contextlib import suppress
from dataclasses import dataclass, replace

from yabby.core.notices import Notice

# What Notepad and Excel write in English, Chinese, Japanese, Korean and Russian, by chardet's names. Each encoding
# that is added makes a short file more likely to be taken for the wrong one.
_CANDIDATES = ("utf-16", "utf-16-le", "utf-16-be", "cp1252", "gb18030", "big5hkscs", "cp932", "cp949", "cp1251")
_WINDOWS_VARIANT = {"gb18030": "gbk", "big5hkscs": "cp950"}
_NAMES = {
    "utf-16-le": "UTF-16",
    "utf-16-be": "UTF-16",
    "cp1252": "Windows-1252",
    "cp1251": "Windows-1251",
    "cp950": "Big5",
    "big5hkscs": "Big5",
    "cp932": "Shift JIS",
    "cp949": "EUC-KR",
}
_UNDECODED = re.compile("[\udc80-\udcff]")
_LIKELY_MEANT = "[\u00c0-\u00ff\u2000-\u9fff\uff00-\uffef]"  # seldom needed, and slow to compile
_SAMPLE_BYTES = 100_000


class EncodingError(UnicodeError):
    """A file cannot be decoded or encoded. The message is a sentence about it, without a full stop."""


@dataclass(frozen=True)
class TextFile:
    text: str
    """The content without a byte order mark, and with the file's own line ends."""
    codec: str = "utf-8"
    has_bom: bool = False
    is_damaged: bool = False
    """Whether the encoding is unknown, so that only ASCII can safely be added."""

    @property
    def plain(self) -> str:
        """The text with a plain newline for every kind of line end."""
        if "\r" not in self.text:  # much quicker to find out than that there is nothing to replace
            return self.text
        return self.text.replace("\r\n", "\n").replace("\r", "\n")

    @property
    def line_end(self) -> str:
        """The line end that most of its lines have."""
        return "\r\n" if "\r" in self.text and 2 * self.text.count("\r\n") > self.text.count("\n") else "\n"

    @property
    def encoding(self) -> str:
        """The encoding's everyday name."""
        return _NAMES.get(self.codec, self.codec.upper())

    @property
    def is_utf8(self) -> bool:
        return self.codec == "utf-8"

    def with_its_line_ends(self, text: str) -> str:
        return re.sub(r"\r?\n", self.line_end, text)

    def edited(self, plain: str) -> str:
        """Return an edit of the `plain` text with line ends. A line that was there before keeps its own."""
        if "\r" not in self.text:
            return plain
        ends: defaultdict[str, deque[str]] = defaultdict(deque)
        for line, end in re.findall(r"([^\r\n]*+)(\r\n?|\n)", f"{self.text}{self.line_end}"):
            ends[line].append(end)
        usual, (*lines, last) = self.line_end, plain.split("\n")
        return "".join(line + (ends[line].popleft() if ends[line] else usual) for line in lines) + last

    def encode(self, text: str) -> bytes:
        """Return the file's bytes if it held `text`. Raises `EncodingError` if its encoding lacks a character."""
        try:
            return (f"\ufeff{text}" if self.has_bom else text).encode(self.codec, "surrogateescape")
        except UnicodeEncodeError as error:
            lacking = error.object[error.start]
            template = "It is saved as {encoding}, which cannot hold “{character}”"
            raise EncodingError(Notice(template, encoding=self.encoding, character=lacking)) from None

    def encode_appended(self, text: str) -> bytes:
        """Return the bytes that add `text` to the file on a line of its own, with the file's line ends."""
        gap = "" if self.text[-1:] in "\r\n" else "\n"
        return self.encode_inserted(self.with_its_line_ends(gap + text))

    def encode_inserted(self, text: str) -> bytes:
        """Return the bytes for `text` somewhere inside the file."""
        if self.is_damaged and not text.isascii():
            raise EncodingError(Notice("Its encoding is mixed or unknown, so only ASCII can be added"))
        return TextFile("", self.codec).encode(text)


def decode(data: bytes, *, is_partial: bool = False) -> TextFile:
    """Decode a file, or raise `EncodingError`. If it `is_partial`, the data may end inside a character."""
    as_utf8 = _read_as(data, "utf-8", is_partial, "surrogateescape")
    undecoded = None if as_utf8.text.isascii() else _UNDECODED.search(as_utf8.text)
    if not undecoded and "\0" not in as_utf8.text:  # UTF-16 of plain letters is valid UTF-8, but for its NULs
        return as_utf8
    sample = data
    if undecoded and "\0" not in as_utf8.text:
        line = as_utf8.text.count("\n", 0, undecoded.start())
        if _is_mostly_decoded(as_utf8.text):  # any other encoding would turn all of it into nonsense
            raise EncodingError(Notice("It is UTF-8, but line {line} is damaged or in another encoding", line=line + 1))
        sample = data.split(b"\n", line)[-1]  # the lines before it tell nothing
    for codec in _likely_codecs(sample):
        with suppress(UnicodeError):
            if "\0" not in (found := _read_as(data, codec, is_partial)).text:
                return found
    raise EncodingError(Notice("It is not text, or its encoding is unknown"))


def decode_any(data: bytes, *, is_partial: bool = False) -> TextFile:
    """Decode a file. What is not text is read as UTF-8, with a lone surrogate for each byte that does not fit."""
    try:
        return decode(data, is_partial=is_partial)
    except EncodingError:
        return replace(_read_as(data, "utf-8", is_partial, "surrogateescape"), is_damaged=True)


def file_text(data: bytes) -> str:
    """Return a file's text, for a reader that writes nothing back. Raises `EncodingError`."""
    return decode(data).plain


def _likely_codecs(sample: bytes) -> list[str]:
    import chardet  # only for a file that is not UTF-8, since it takes 40 MB

    # Cyrillic comes in words. A lone byte among plain letters is £ or é.
    candidates = [x for x in _CANDIDATES if x != "cp1251" or re.search(rb"[\xc0-\xff]{3}", sample[:_SAMPLE_BYTES])]
    found = chardet.detect(
        sample, max_bytes=_SAMPLE_BYTES, include_encodings=candidates, no_match_encoding=None, compat_names=False
    )["encoding"]
    if found == "utf-16":
        return ["utf-16-be" if sample.startswith(codecs.BOM_UTF16_BE) else "utf-16-le"]
    return [_WINDOWS_VARIANT.get(found, found), found] if found else []


def _read_as(data: bytes, codec: str, is_partial: bool, errors: str = "strict") -> TextFile:
    text = codecs.getincrementaldecoder(codec)(errors).decode(data, final=not is_partial)
    return TextFile(text.removeprefix("\ufeff"), codec, text.startswith("\ufeff"))


def _is_mostly_decoded(text: str) -> bool:
    """Whether text is mostly UTF-8. Pairs of GBK bytes often decode by chance, but seldom as Latin or Chinese."""
    undecoded, beyond_ascii = _UNDECODED.subn("", text)[1], len(text) - len(text.encode("ascii", "ignore"))
    return re.subn(_LIKELY_MEANT, "", text)[1] > undecoded or beyond_ascii > 10 * undecoded
