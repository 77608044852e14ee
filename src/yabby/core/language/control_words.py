"""Recognises NO_REPLY and HEARTBEAT_OK, with which a model says that it has nothing to say, and hides them."""

import re

from yabby.core.language.openclaw_markers import MarkerFilter, without_markers

CONTROL_WORDS = ("HEARTBEAT_OK", "NO_REPLY")

_WORD = "(?:{})".format("|".join(each.replace("_", r"\\?_") for each in CONTROL_WORDS))
_OPEN, _CLOSE = r"""[*_~"'“「\[(<【]""", r"""[*_~"'”」\])>】.。!！]"""
_ALONE = re.compile(rf"[\W_]*(?:(?:{_WORD}|HEARTBEAT OK)[\W_]*)+", re.I)
# In backticks or in an address it is being talked about, not said.
_AMONG_WORDS = re.compile(rf"(?<![A-Za-z0-9_`/@]){_OPEN}{{0,4}}{_WORD}(?![A-Za-z0-9`@]|_[A-Za-z0-9]){_CLOSE}{{0,4}}")
_STARTS = "|".join(word[:n].replace("_", r"\\?_") + r"\\?" for word in CONTROL_WORDS for n in range(1, len(word) + 1))
_MAY_BE_ALONE = re.compile(rf"[\W_]*(?:{_WORD}[\W_]*)*(?:{_STARTS}|HEARTBEAT (?:OK?\W*)?)?", re.I)
_MAY_BEGIN = re.compile(rf"(?:{_OPEN}{{0,4}}(?:{_WORD}{_CLOSE}{{0,4}}|{_STARTS})|(?<![\w*]){_OPEN}{{1,4}})\Z")
_MAX_ALONE = 200

# These decide only when the second look gives no answer. To lose an alert is worse than to send a needless word.
_ALL_CLEAR = re.compile(
    r"(?:all|everything)(?: is| looks|'s)? (?:fine|ok|good|well|clear|quiet|normal)|"
    r"nothing (?:new|to (?:do|report)|needs (?:your )?attention)|no (?:news|changes?|updates?|issues|errors)|"
    r"(?:目前)?(?:一切(?:正常|安好)|[没沒]有?(?:事|[问問][题題]|新消息|[变變]化)|[无無][异異]常)",
    re.I,
)
_CLAUSE_END = re.compile(r"[,;!\n，。；！—–]|\.(?!\w)")


def visible_text(text: str) -> str:
    return _without_control_words(without_markers(text))


def _without_control_words(text: str) -> str:
    if len(text) < _MAX_ALONE and _ALONE.fullmatch(text):
        return ""
    rest, count = _AMONG_WORDS.subn("", text)
    return rest.strip() if count else text


def reportable_text(text: str) -> str:
    """Return what to send of a reply that nobody asked for: nothing, if a control word comes with a sure all-clear."""
    rest = _without_control_words(_unquoted(text))
    clauses = (re.sub(r"^[\W_]+|[\W_]+$", "", each) for each in _CLAUSE_END.split(rest))
    return "" if has_control_word(text) and all(_ALL_CLEAR.fullmatch(each) for each in clauses if each) else rest


def has_control_word(text: str) -> bool:
    return _without_control_words(plain := _unquoted(text)) != plain


def _unquoted(text: str) -> str:
    return re.sub(rf"(?<!`)`+({_WORD})`+", r"\1", without_markers(text))


class ControlWordFilter:
    """`visible_text` for a reply that is still streaming. It holds back whatever may become a control word."""

    def __init__(self) -> None:
        self._last = self._held = ""
        self._unmarker = MarkerFilter()

    def feed(self, delta: str) -> str:
        self._held += self._unmarker.feed(delta)
        if not self._last and len(self._held) < _MAX_ALONE and _MAY_BE_ALONE.fullmatch(self._held):
            return ""
        partial = _MAY_BEGIN.search(self._held, max(0, len(self._held) - 30))
        return self._release(partial.start() if partial else len(self._held))

    def flush(self) -> str:
        self._held += self._unmarker.flush()
        return self._release(len(self._held)) if self._last else _without_control_words(self._held)

    def _release(self, length: int) -> str:
        text, start, end = self._last + self._held, len(self._last), len(self._last) + length
        pieces = []
        for found in [each for each in _AMONG_WORDS.finditer(text, start) if each.start() < end]:
            pieces.append(text[start : found.start()])
            start, end = found.end(), max(end, found.end())
        self._last, self._held = text[:end][-1:], text[end:]
        return "".join([*pieces, text[start:end]])
