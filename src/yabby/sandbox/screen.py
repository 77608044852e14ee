"""`Screen`: reduces a command's output to what a terminal would show, so that a progress bar takes one line."""

import re

_KEPT_BYTES = 16_000
_CONTROL = re.compile(rb"(\r(?![\r\n])|\x08|\x1b\[[0-?]{0,40}[ -/]?[@-~]|\x1b\][^\a\x1b\n]{0,2000}(?:\a|\x1b\\))")
_UNFINISHED = re.compile(rb"(?:\r|\x1b(?:\[[0-?]{0,40})?)\Z")
_LAST_CHARACTER = re.compile(rb"(?:[\xc0-\xff][\x80-\xbf]{1,3}|[^\n])\Z")


class Screen:
    """The end of the output, which may still be drawn over. Colours and other escape sequences are dropped."""

    def __init__(self) -> None:
        self.redraws = 0
        self._text, self._unfinished = bytearray(), b""
        self._is_at_line_start = False

    def feed(self, data: bytes) -> bytes:
        """Take more output, and return the part that is now too far back to change."""
        data, self._unfinished = self._unfinished + data, b""
        if b"\r" in data or b"\x1b" in data or b"\x08" in data:
            if unfinished := _UNFINISHED.search(data, max(0, len(data) - 50)):
                data, self._unfinished = data[: unfinished.start()], unfinished[0]
            for at, part in enumerate(_CONTROL.split(data)):
                (self._obey if at % 2 else self._print)(part)
        else:
            self._print(data)
        settled = bytes(self._text[:-_KEPT_BYTES])
        del self._text[:-_KEPT_BYTES]
        return settled

    def take(self) -> bytes:
        """Return and clear the rest."""
        text, self._text = bytes(self._text), bytearray()
        return text

    def _print(self, text: bytes) -> None:
        if text := text.rstrip(b"\r"):  # the first of several, of which `_obey` gets the last
            if self._is_at_line_start and not text.startswith((b"\n", b"\r")):
                self._erase(lines_above=0)
            self._text += text
            self._is_at_line_start = False

    def _obey(self, control: bytes) -> None:
        number, letter = control[2:-1], control[-1:]
        if control == b"\x08":
            if last := _LAST_CHARACTER.search(self._text, max(0, len(self._text) - 4)):
                del self._text[last.start() :]
        elif letter in b"\rGD":
            self._is_at_line_start = True
        elif letter in b"AF":
            self._erase(lines_above=int(number) if number.isdigit() else 1)
        elif letter == b"K" and (number == b"2" or self._is_at_line_start):
            self._erase(lines_above=0)

    def _erase(self, lines_above: int) -> None:
        start = self._text.rfind(b"\n") + 1
        while lines_above and start:
            start, lines_above = self._text.rfind(b"\n", 0, start - 1) + 1, lines_above - 1
        self.redraws += bool(self._text[start:].strip())
        del self._text[start:]
