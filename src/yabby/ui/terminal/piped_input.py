"""Reads text that is piped into a command, in whatever encoding its file was saved."""

import os
import sys
from collections.abc import Iterator

from yabby.core.errors import UsageError
from yabby.core.notices import Notice
from yabby.core.text_file import EncodingError, TextFile, decode
from yabby.ui.terminal.output import warn

_LINE_ENDS = (b"\n", b"\n\0")


def text(data: bytes) -> str:
    file = _decoded(data)
    _warn_of_encoding(file)
    return file.text


def lines() -> Iterator[str]:
    """Yield the lines of standard input, each as soon as it has arrived."""
    before = TextFile("")
    for data in _whole_lines():
        file = _decoded(data if before.is_utf8 else before.encode("") + data)  # only the first has a byte order mark
        if file.encoding != before.encoding:
            _warn_of_encoding(file)
        before = before if file.is_utf8 else file
        yield from file.plain.removesuffix("\n").split("\n")


def _whole_lines() -> Iterator[bytes]:
    """Yield all complete lines that have arrived at once, since an encoding is easier to tell from more text."""
    waiting = bytearray()
    while more := os.read(sys.stdin.fileno(), 1 << 20):
        waiting += more
        if waiting.endswith(_LINE_ENDS):
            yield bytes(waiting)
            waiting.clear()
    if waiting:
        yield bytes(waiting)


def _decoded(data: bytes) -> TextFile:
    try:
        return decode(data)
    except EncodingError as error:
        raise UsageError(Notice("The input cannot be read. {why}.", why=error)) from None


def _warn_of_encoding(file: TextFile) -> None:
    if not file.is_utf8:
        warn(Notice("The input was read as {encoding}.", encoding=file.encoding))
