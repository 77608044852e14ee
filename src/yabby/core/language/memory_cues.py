"""The phrases in a query or a note by which memory search ranks lines."""

import re
from datetime import date

from yabby.core.language.dates import periods
from yabby.core.language.terms import is_distinctive, terms

MENTIONS_TIME = re.compile(
    r"\b(?:yesterday|tomorrow|ago|last|next|recently|week(?:end)?s?|months?|years?)\b"
    r"|\b(?:mon|tues|wednes|thurs|fri|satur|sun)day\b|[昨前明后後]天|[上下]个?個?[周週月]|[去明]年",
    re.I,
)
MENTIONS_CHANGE = re.compile(
    r"\b(?:now|new|changed|moved|switched|updated|raised|no longer|"
    r"went (?:up|down)|instead)\b|[新换換改搬涨漲]|[现現]在|不再",
    re.I,
)

ASKS_WHEN = re.compile(r"\b(?:when|how long|what (?:date|day))\b|[什甚][么麼][时時]候|哪一?天|[几幾]月|多久", re.I)
ASKS_ABOUT_THE_PAST = re.compile(
    r"\b(?:first|original|used to|previous|before|old)\b|第一次|最初|以前|之前|原来|原來", re.I
)
ASKS_FOR_THE_LATEST = re.compile(
    r"\b(?:now|nowadays|currently|current|latest|these days|at the moment)\b|[现現]在|目前|最新|如今|[当當]前", re.I
)
FIRST_PERSON = re.compile(r"\b(?:I|my|mine|we|our)\b|(?<![帮幫给給替诉訴])[我咱]", re.I)
GENERAL_REQUEST = re.compile(
    r"^\W*(?:please )?(?:write|make|translate|explain|define|calculate|convert|"
    r"list|recommend|why (?:is|are|do)|who inv)|"
    r"[写寫]一|翻[译譯]|解[释釋]|[计計]算|推[荐薦]|[发發]明|[为為][什甚]",
    re.I,
)
_NAME_OR_NUMBER = re.compile(r"(?<=[\w,;] |.[^\x00-\x7f])[A-Z][A-Za-z]+|\d{3,}")
QUESTION = re.compile(r"[?？]|\b(?:what|who|where|how)\b|[什甚][么麼]|[哪吗嗎谁誰啥]", re.I)


def is_small_talk(message: str, today: date) -> bool:
    """Whether a message has nothing to look up: only everyday words, and no question about the owner or a day."""
    if len(message) > 200 or any(is_distinctive(each) or each.isdecimal() for each in terms(message)):
        return False
    return not (QUESTION.search(message) and (FIRST_PERSON.search(message) or periods(message, today)[0]))


def exact_terms(text: str) -> set[str]:
    """Return the terms of longer numbers, and of words with a capital inside a sentence. No other word will do."""
    return {term for each in _NAME_OR_NUMBER.findall(text) for term in terms(each)}


def capitalised_terms(text: str) -> set[str]:
    return {term for each in re.findall(r"[A-Z][A-Za-z]+", text) for term in terms(each)}
