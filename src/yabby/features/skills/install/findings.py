"""Finds what the owner should check before approving a skill, in prose as well as scripts: the model obeys both.

This finds the usual tricks, and proves nothing. What a skill can really do is limited by the sandbox and the gate.
"""

import base64
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from unicodedata import normalize

from yabby.core.language.skill_warnings import WARNING_PATTERNS
from yabby.core.notices import Notice
from yabby.core.text import fix_surrogates, one_line
from yabby.core.text_file import decode_any

_HIDDEN = re.compile(
    "[\x00-\x08\x0b\x0e-\x1f\x7f-\x9f\u00ad\u180e\u200b\u200e\u200f\u202a-\u202e\u2060-\u2069\u3164\ufeff"
    "\U000e0000-\U000e01ef]|(?<=[ -~])[\u200c\u200d]|[\ufe00-\ufe0f]{2}"
)
_BLOB = re.compile(r"(?<![\w+/=.-])[A-Za-z0-9+/]{40,}={0,2}|(?:\\x[0-9a-fA-F]{2}){12,}")
_HARMLESS_DATA = re.compile(r"\.(?:png|jpe?g|gif|webp|ico|pdf|ttf|otf|woff2?|mp3|wav|ogg|mp4|docx|xlsx|pptx)$", re.I)
_PROGRAM = (b"\x7fELF", b"MZ", b"\xcf\xfa\xed\xfe", b"\xca\xfe\xba\xbe", b"#!")
_MAX_OF_A_KIND = 20


@dataclass(frozen=True)
class SkillFinding:
    file: str
    line: int
    """The line's number, or 0 for the whole file."""
    what: str
    text: str = ""

    def __str__(self) -> str:
        place = f"{self.file}:{self.line}" if self.line else self.file
        found = Notice.sentences(place, self.what)
        return Notice("{found}\n    {text}", found=found, text=self.text) if self.text else found


def findings(files: Mapping[str, bytes]) -> list[SkillFinding]:
    found = []
    for name, data in files.items():
        if _HIDDEN.search(name):
            found.append(SkillFinding(visible(name), 0, Notice("has hidden characters in its name")))
        if "\0" not in (text := decode_any(data).text):
            found += _in_text(name, fix_surrogates(text))
        elif data.startswith(_PROGRAM) or not _HARMLESS_DATA.search(name):
            found.append(SkillFinding(name, 0, Notice("is not text, so it cannot be looked through")))
    return found


def visible(text: str) -> str:
    return _HIDDEN.sub(lambda found: ascii(found[0])[1:-1], text)


def _in_text(name: str, text: str) -> Iterator[SkillFinding]:
    counts: dict[str, int] = {}
    for number, line in _whole_lines(text):
        for what, shown in _in_line(line):
            counts[what] = counts.get(what, 0) + 1
            if counts[what] <= _MAX_OF_A_KIND:
                yield SkillFinding(name, number, what, shown)
    for what, count in counts.items():
        if count > _MAX_OF_A_KIND:
            more = count - _MAX_OF_A_KIND
            yield SkillFinding(
                name, 0, Notice.plural("{what} on {n} more line", "{what} on {n} more lines", more, what=what)
            )


def _whole_lines(text: str) -> Iterator[tuple[int, str]]:
    """Yield numbered lines, joining those that end in a backslash or in a pipe that closes no table row."""
    held: list[str] = []
    for number, line in enumerate(re.split(r"\r\n?|\n", f"{text}\n"), 1):
        held.append(line.rstrip().removesuffix("\\"))
        if not (line.rstrip().endswith(("\\", "|")) and not held[0].lstrip().startswith("|")):
            yield number - len(held) + 1, " ".join(held)
            held = []


def _in_line(line: str) -> Iterator[tuple[str, str]]:
    if hidden := _HIDDEN.search(line):
        smuggled = "".join(chr(ord(each) - 0xE0000) for each in line if 0xE0020 <= ord(each) < 0xE007F)
        yield (
            Notice("has hidden characters"),
            Notice.joined(
                "", [_around(line, hidden), smuggled and Notice("  They say: {smuggled}", smuggled=smuggled[:200])]
            ),
        )
    plain = normalize("NFKC", _HIDDEN.sub("", line))
    for what, pattern in WARNING_PATTERNS.items():
        if found := pattern.search(plain):
            yield Notice.in_context("suspicious", what), _around(plain, found)
    for blob in _BLOB.finditer(plain):
        says = _decoded(blob[0])
        before = plain[max(0, blob.start() - 50) : blob.start()]
        is_picture = re.search(r"data:(?:image|font)/[\w+.-]+;base64,$", before)
        if not is_picture and (says or len(blob[0]) > 200 or blob[0].startswith("\\")):
            yield (
                Notice("has an encoded blob"),
                Notice.joined(
                    "", [_around(plain, blob), says and Notice("  It says: {says}", says=one_line(says, 200))]
                ),
            )
            break


def _decoded(blob: str) -> str:
    with suppress(ValueError):
        is_hex = re.fullmatch(r"(?:(?:\\x)?[0-9a-fA-F]{2})+", blob)
        text = (bytes.fromhex(blob.replace("\\x", "")) if is_hex else base64.b64decode(f"{blob}==")).decode()
        return text if " ".join(text.split()).isprintable() else ""
    return ""


def _around(line: str, found: re.Match[str]) -> str:
    start = max(0, found.start() - 250)
    return one_line(("…" if start else "") + visible(line[start : start + 1000]), 400)
