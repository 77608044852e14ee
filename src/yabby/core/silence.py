"""The two words with which a model says that it has nothing to say. Nobody ever gets to read them."""

import re

CONTROL_WORDS = ("HEARTBEAT_OK", "NO_REPLY")

_WORD = "(?:{})".format("|".join(each.replace("_", r"\\?_") for each in CONTROL_WORDS))
_OPEN, _CLOSE = r"""[*_~"'“「\[(<【]""", r"""[*_~"'”」\])>】.。!！]"""
_ALONE = re.compile(rf"[\W_]*(?:(?:{_WORD}|HEARTBEAT OK)[\W_]*)+", re.I)
# In backticks or in an address it is being talked about, not said.
_AMONG_WORDS = re.compile(rf"(?<![A-Za-z0-9_`/@]){_OPEN}{{0,4}}{_WORD}(?![A-Za-z0-9`@]|_[A-Za-z0-9]){_CLOSE}{{0,4}}")
_STARTS = "|".join(word[:n].replace("_", r"\\?_") + r"\\?" for word in CONTROL_WORDS for n in range(1, len(word) + 1))
_MAY_BE_ALONE = re.compile(rf"[\W_]*(?:{_WORD}[\W_]*)*(?:{_STARTS}|HEARTBEAT (?:OK?\W*)?)?", re.I)
_MAY_BEGIN = re.compile(rf"(?:{_OPEN}{{0,4}}(?:{_WORD}{_CLOSE}{{0,4}}|{_STARTS})|(?<![\w*]){_OPEN}{{1,4}})\Z")
_LONGEST_ALONE = 200

_ALL_CLEAR = re.compile(
    r"\b(?:fine|ok(?:ay)?|good|well|clear|quiet|normal|healthy|nothing|none|no|unchanged|checked|bye|as expected)\b|"
    r"正常|一切|安好|良好|[没沒][有事什问問]|[无無]|已[检檢]查|[检檢]查完|好的|再[见見]",
    re.I,
)
_ALARM = re.compile(
    r"\b(?:but|however|except|although|urgent\w*|alert|warning|attention|fail\w*|errors?|down|overdue|due|expir\w+|"
    r"problems?|issues?|broken|full|low|not|cannot|unable|please|needs?|should|must|remind\w*|longer|unread)\b|n't|"
    r"[?？⚠❗🚨]|但|不[过過]|除了|注意|警告|[紧緊]急|失[败敗]|[错錯][误誤]|[异異]常|[问問][题題]|到期|逾期|[请請]|"
    r"需要|提醒|[无無]法|不足|已[满滿]",
    re.I,
)
_DENIED = re.compile(
    r"\b(?:no|nothing|none|zero)\b(?! longer| response| space| answer)[^,.;!\n]*?(?=\bbut\b|\bexcept\b|[,.;!\n]|$)|"
    r"(?:[没沒]有?|[无無](?!法)|未[发發][现現]|不需要)[^，。；！但\n]*",
    re.I,
)
_LONGEST_ALL_CLEAR = 300


def audible(text: str) -> str:
    if len(text) < _LONGEST_ALONE and _ALONE.fullmatch(text):
        return ""
    rest, count = _AMONG_WORDS.subn("", text)
    return rest.strip() if count else text


def worth_reporting(text: str) -> str:
    """For a reply that nobody asked for. What comes with a control word goes too, unless it may be an alert."""
    plain = re.sub(rf"`+({_WORD})`+", r"\1", text)
    if (rest := audible(plain)) == plain or len(rest) > _LONGEST_ALL_CLEAR or _ALARM.search(_DENIED.sub("", rest)):
        return rest
    return "" if _ALL_CLEAR.search(rest) or len(re.findall(r"[a-z]+|\w", rest, re.I)) < 3 else rest


class Muffler:
    """`audible` for a reply that is still streaming. It holds back whatever may turn out to be a control word."""

    def __init__(self) -> None:
        self._last = self._held = ""

    def more(self, delta: str) -> str:
        self._held += delta
        if not self._last and len(self._held) < _LONGEST_ALONE and _MAY_BE_ALONE.fullmatch(self._held):
            return ""
        doubtful = _MAY_BEGIN.search(self._held, max(0, len(self._held) - 30))
        return self._release(doubtful.start() if doubtful else len(self._held))

    def rest(self) -> str:
        return self._release(len(self._held)) if self._last else audible(self._held)

    def _release(self, length: int) -> str:
        text, start, end = self._last + self._held, len(self._last), len(self._last) + length
        pieces = []
        for found in [each for each in _AMONG_WORDS.finditer(text, start) if each.start() < end]:
            pieces.append(text[start : found.start()])
            start, end = found.end(), max(end, found.end())
        self._last, self._held = text[:end][-1:], text[end:]
        return "".join([*pieces, text[start:end]])
