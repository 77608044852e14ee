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

# A clause is left unsent only if it is known to say that all is well. To lose an alert is worse than to send a word.
_WELL = r"(?:fine|ok(?:ay)?|good|well|clear|quiet|normal|healthy|unchanged|green|in order|as expected|on track|done)"
_TROUBLE = (
    r"(?:(?:new|urgent|unread|pending|further|other|upcoming|failed|"
    r"overdue) ){0,2}(?:errors?|issues?|problems?|changes?|"
    r"updates?|alerts?|news|actions?|tasks?|events?|warnings?|failures?|messages?|e-?mails?|mail|items?|unread|"
    r"(?<=failed )jobs?)"
)
_NAME = r"(?:(?!(?:is|are|was|were|has|have|it|no|found|saw|that)\b)[\w.-]++ ?){1,5}"
_TAIL = r"(?: (?:here|now|today|so far|for now|right now|found|needed|required|detected|to report))*"
_IN_CHINESE = (
    r"(?:也|目前|[现現]在|今天|[暂暫][时時]?)?(?:[^\s,:：已发發不]{0,8}(?:[:：] ?)?(?:正常|"
    r"安好|良好|如常|在[线線]|[稳穩]定|平[稳穩])|"
    r"(?:\w{1,4}[:：] ?)?(?:[没沒]有?|[无無]|未[发發][现現]|不需要|不用)(?:任何|"
    r"什[么麼]|新的?|[紧緊]急|未[读讀]|需要?|[处處]理|[关關]注|注意|的)*"
    r"(?:[异異]常|[问問][题題]|事[情项項]?|[变變]化|更新|待[办辦]|[错錯][误誤]|[报報][错錯告]|故障|告警|新增|[变變][动動]|操作|打[扰擾]|提醒|通知|消息|[邮郵]件|任[务務]|情[况況])*|"
    r"(?:已[经經]?)?(?:[检檢]查|巡[检檢])(?:[过過了]|完[成毕畢了]?|[邮郵]件|[邮郵信]箱|日[历曆程]|行事[历曆]|[和与與])*|\w{1,4}已?成功完成|.?上次(?:相同|一[样樣])|"
    r"好的?|收到|再[见見]|晚安|不(?:需要|用)?打[扰擾]\w{0,3}|[继繼][续續](?:[观觀]察|[监監]控))了?"
)
_ALL_CLEAR = re.compile(
    rf"(?:{_NAME}(?:: ?|(?:is|are|looks?|seems?) |'s )?)?(?:all |still )?{_WELL}{_TAIL}|"
    rf"(?:{_NAME}: ?|there (?:is|are) )?(?:(?:no|0|zero) {_TROUBLE}(?: or {_TROUBLE})?|"
    rf"none|nothing(?: (?:new|else|urgent|due|changed|"
    rf"has changed|of note|to (?:do|flag|say|add)|(?:needs?|requires?) (?:your )?(?:attention|action)))*){_TAIL}|"
    rf"(?:i (?:have )?)?(?:checked|looked at|reviewed|went through|read)(?: {_NAME})?|{_NAME}(?:checked|succeeded|"
    r"completed successfully)|(?:all )?checks? (?:passed|completed?)|"
    r"already (?:reported|told you)|same as (?:before|(?:the )?last \w+)|"
    rf"(?:good)?bye|hi|hello|thanks|thank you|see you|talk (?:soon|"
    rf"later)|standing by|sure|yes|reply|status|{_IN_CHINESE}",
    re.I,
)
_ALARM = re.compile(r"\b(?:but|however|except|although|not|never)\b|n't|[?？⚠❗🚨]|但|不[过過]|除了|失[败敗]", re.I)
_CLAUSE_END = re.compile(r"[,;!\n，。；！—–]|\.(?!\w)")
_MAX_ALL_CLEAR = 300


def visible_text(text: str) -> str:
    return _without_control_words(without_markers(text))


def _without_control_words(text: str) -> str:
    if len(text) < _MAX_ALONE and _ALONE.fullmatch(text):
        return ""
    rest, count = _AMONG_WORDS.subn("", text)
    return rest.strip() if count else text


def reportable_text(text: str) -> str:
    """Return what to send of a reply that nobody asked for: nothing, if a control word comes with a mere all-clear."""
    plain = re.sub(rf"`+({_WORD})`+", r"\1", without_markers(text))
    if (rest := _without_control_words(plain)) == plain or len(rest) > _MAX_ALL_CLEAR or _ALARM.search(rest):
        return rest
    clauses = (re.sub(r"^[\W_]+|[\W_]+$", "", each) for each in _CLAUSE_END.split(rest))
    return "" if all(_ALL_CLEAR.fullmatch(each) for each in clauses if each) else rest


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
