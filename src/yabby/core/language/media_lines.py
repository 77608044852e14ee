"""Finds the `MEDIA:` lines with which skills written for OpenClaw have a reply name its files, and hides them."""

import re
from urllib.parse import unquote

_LINE = re.compile(r" {0,3}(MEDIA):[ \t]*(\S.{0,4000}?)\s*", re.I)
_MAY_BECOME_ONE = re.compile(r" {0,3}(?:M|ME|MED|MEDI|MEDIA|MEDIA:.*)?", re.I)
_FENCE = re.compile(r"\s*(?:(?:[-*+]|\d+[.)]) +)?(`{3,}(?=[^`]*\Z)|~{3,})(.*)", re.S)
_QUOTED = re.compile(r""""([^"]+)"|'([^']+)'|`([^`]+)`""")
_ROOT = r"(?:\.{0,2}/|~/|file:/)"
_ENDING = r"\.\d?[A-Za-z][A-Za-z0-9]{0,9}"
# A name can have spaces, so a further file begins only where a new path does.
_BETWEEN_PATHS = re.compile(rf"(?<=\w),?\s+(?={_ROOT})")
_WEB_ADDRESS = re.compile(r"https?://\S+", re.I)
_FILE_SCHEME = re.compile(r"\Afile:(?://(?:localhost)?)?(?=/)", re.I)


def split_media_lines(text: str) -> tuple[str, list[str]]:
    """Return the text without its `MEDIA:` lines, and the paths that they name."""
    if "media:" not in text.lower():
        return text, []
    lines = MediaLineFilter()
    rest = lines.feed(text) + lines.flush()
    return rest.strip() if lines.paths else rest, list(dict.fromkeys(lines.paths))


class MediaLineFilter:
    """`split_media_lines` for a reply that is still streaming. It holds back a line that may become a `MEDIA:` line."""

    def __init__(self) -> None:
        self.paths: list[str] = []
        self._line = self._fence = ""
        self._shown = 0
        """How much of the current line has been passed on."""

    def feed(self, delta: str) -> str:
        *complete, self._line = (self._line + delta).split("\n")
        shown = "".join(self._end_line(each, "\n") for each in complete)
        if self._fence or not _MAY_BECOME_ONE.fullmatch(self._line):
            shown, self._shown = shown + self._line[self._shown :], len(self._line)
        return shown

    def flush(self) -> str:
        line, self._line = self._line, ""
        return self._end_line(line, "")

    def _end_line(self, line: str, end: str) -> str:
        """Return what is still to be shown of a complete line. A web address is never fetched, and stays as a link."""
        rest, self._shown = line[self._shown :] + end, 0
        if fence := _FENCE.fullmatch(line):
            closes = self._fence and fence[1].startswith(self._fence) and not fence[2].strip()
            self._fence = "" if closes else self._fence or fence[1]
        if self._fence or not (found := _LINE.fullmatch(line)):
            return rest
        names = _names_in(found[2])
        if found[1].isupper() and all(map(_WEB_ADDRESS.fullmatch, names)):
            return " ".join(names) + end
        if not all(_is_a_path(each, must_have_a_root=not found[1].isupper()) for each in names):
            return rest
        self.paths += [unquote(_FILE_SCHEME.sub("", x)) if _FILE_SCHEME.match(x) else x for x in names]
        return ""


def _names_in(text: str) -> list[str]:
    if (quoted := _QUOTED.findall(text)) and not _QUOTED.sub("", text).strip(" ,."):
        return ["".join(each) for each in quoted]
    return _BETWEEN_PATHS.split(text.rstrip(".,;。，") or text)


def _is_a_path(name: str, must_have_a_root: bool) -> bool:
    """Tell a path from prose, such as "Media: mostly bbc.com"."""
    if "\0" in unquote(name) or _WEB_ADDRESS.search(name):
        return False
    return bool(re.match(_ROOT, name, re.I) or (not must_have_a_root and re.search(rf"{_ENDING}\Z", name)))
