"""`VersionEraser`: finds and erases a phrase in one version of a file after another, working only on what differs.

Deltas let a large file have thousands of versions, and searching each whole would take hours.
"""

from collections.abc import Callable

from yabby.core.erasing import Eraser
from yabby.core.text import fix_surrogates
from yabby.core.text_file import decode_any

PIECE_BYTES = 16_000
_KEY_BYTES = 200


class VersionEraser:
    def __init__(self, eraser: Eraser, erase: Callable[[bytes], bytes] = bytes) -> None:
        """`erase` takes whole lines, and returns them without the phrase. Only `erased` needs it."""
        self._eraser, self._erase = eraser, erase
        self._originals, self._searched = _Splitter(), _Splitter()
        self._has_phrase: dict[tuple[bytes, bytes], bool] = {}
        self._erased: dict[bytes, bytes] = {}

    def is_in(self, data: bytes) -> bool:
        if not (pieces := self._searched.split(data)):
            return self._is_in_whole(data)
        known, self._has_phrase, end = self._has_phrase, {}, 0
        for piece in pieces:
            end += len(piece)
            # The phrase may wrap into the next piece.
            key = piece, data[end : _line_end(data, end + self._eraser.max_span_bytes)]
            self._has_phrase[key] = known[key] if key in known else self._is_in_whole(b"".join(key))
        return any(self._has_phrase.values())

    def erased(self, data: bytes) -> bytes:
        if not (pieces := self._originals.split(data)):
            return self._erase(data)
        known = self._erased
        self._erased = {each: known[each] if each in known else self._erase(each) for each in pieces}
        erased = b"".join(self._erased[each] for each in pieces)
        return self._erase(data) if self.is_in(erased) else erased  # it is left where it spans two pieces

    def _is_in_whole(self, data: bytes) -> bool:
        return self._eraser.is_in(fix_surrogates(decode_any(data).text))


class _Splitter:
    """Splits texts at line ends, into the pieces of the text before wherever those are found again."""

    def __init__(self) -> None:
        self._by_start: dict[bytes, bytes] = {}

    def split(self, data: bytes) -> list[bytes]:
        """Return no pieces for a short text, or for one that is not UTF-8, whose parts cannot be decoded apart."""
        if len(data) <= PIECE_BYTES:
            return []
        pieces, start = [], 0
        while start < len(data):
            if not (piece := self._known_at(data, start)):
                end = _line_end(data, start)
                while end < min(len(data), start + PIECE_BYTES) and not self._known_at(data, end):
                    end = _line_end(data, end)
                if not _is_utf8(piece := data[start:end]):
                    return []
            pieces.append(piece)
            start += len(piece)
        self._by_start = {each[:_KEY_BYTES]: each for each in pieces if each.endswith(b"\n")}
        return pieces

    def _known_at(self, data: bytes, start: int) -> bytes | None:
        piece = self._by_start.get(data[start : start + _KEY_BYTES])
        return piece if piece and data.startswith(piece, start) else None


def _line_end(data: bytes, start: int) -> int:
    return data.find(b"\n", start) + 1 or len(data)


def _is_utf8(data: bytes) -> bool:
    try:
        return "\0" not in data.decode()
    except UnicodeDecodeError:
        return False
