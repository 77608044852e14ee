"""Splits text into the terms that memory search indexes.

English words are stemmed. Chinese, Japanese and Korean have no spaces to go by, or glue endings on, so they give each
character and each pair. Traditional characters are folded to simplified ones. A change here needs a new index format.
"""

import math
import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator
from functools import cache, lru_cache

_CJK = "\u3041-\u30fa\u30fc\u3400-\u9fff\uac00-\ud7a3\U00020000-\U000323af"
_PIECES = re.compile(rf"([{_CJK}]+)|(\d+)|((?:(?![{_CJK}])[^\W\d_])+(?:'[a-z]+)?)")
_HAN = re.compile("[\u3400-\u9fff]")
_ACCENTS = re.compile("[\u0300-\u036f]")
_MAX_WORD = 40

_STOP_WORDS = frozenset(
    re.findall(
        r"\w+",
        """a about after again all also am an and any are as at be because been before being both but by can could did
        didn do does doesn doing don done during each for from had has have having he her here hers herself him himself
        his how i if in into is isn it its itself just me might more most my myself no nor not of off on once only or
        other our ours out over own same shall she should so some such than that the their theirs them themselves then
        there these they this those through to too until up us very was wasn we were what when where which while who
        whom whose why will with would you your yours yourself""",
    )
)
# The stemmer knows only regular forms.
_FORMS = """
become became, begin began begun, break broke broken, bring brought, build built, buy bought, catch caught, child
children, choose chose chosen, come came, draw drew drawn, drink drank drunk, drive drove driven, eat ate eaten, fall
fell fallen, feed fed, feel felt, find found, fly flew flown, foot feet, get got gotten, forget forgot forgotten, give
gave given, go went gone goes, grow grew grown, hear heard, hold held, keep kept, know knew known, lend lent, lose
lost, make made, man men, meet met, pay paid, person people, ride rode ridden, run ran, say said, see saw seen, sell
sold, send sent, sing sang sung, sit sat, sleep slept, speak spoke spoken, spend spent, steal stole stolen, swim swam,
take took taken, teach taught, tell told, think thought, throw threw thrown, tooth teeth, wake woke, wear wore worn,
win won, woman women, write wrote written
"""
_IRREGULAR = {form: forms[0] for forms in map(str.split, _FORMS.split(",")) for form in forms[1:]}
_FILLER_CHARACTERS = frozenset("的了是在我你他她它们这那哪什么吗呢吧啊呀和与或也都就还又很把被个些有不")
# Words that turn up in any message, and so do not show that a note is about the same thing.
_EVERYDAY = """
ago already always another answer anything around ask back bad best better big bit call change check come continue day
different done easy end enough even evening ever every everything explain feel few find fine first get give go good
great happen hear hello help hey hi hour idea keep kind know last late later let like list little long look lot make
many maybe mean minute month morning much need never new next nice night note nothing now number ok okay old one open
part people place please pretty put question quick read real really right run say see set short show small something
soon sorry sound start still stuff sure take talk tell thank thing think three time today tomorrow tonight try turn
two type use want way week well wonder word work write yeah year yes yesterday yet
"""
_EVERYDAY_CHINESE = """
今天 明天 昨天 现在 时候 时间 早上 上午 中午 下午 晚上 今晚 最近 以前 以后 之前 之后 已经 一下 一起 一点 一直 可以
可能 应该 需要 知道 觉得 感觉 告诉 帮忙 谢谢 怎样 如何 多少 为何 因为 所以 但是 如果 然后 继续 开始 完成 东西 事情
问题 看看 解释 非常 真正 没事 麻烦 请问 早安 晚安 工作 情况 内容 具体
"""


def fold(text: str) -> str:
    """Remove the differences of letter case, width, accents and Chinese script."""
    if text.isascii():
        return text.lower()
    text = without_accents(text).casefold()
    return (_simplify()(text) if _HAN.search(text) else text).replace("’", "'")


def without_accents(text: str) -> str:
    """Remove accents, and give full-width letters their usual form."""
    return unicodedata.normalize("NFC", _ACCENTS.sub("", unicodedata.normalize("NFKD", text)))


def terms(text: str) -> list[str]:
    return list(_terms(fold(text)))


def placed_terms(text: str) -> Iterator[tuple[int, int, str]]:
    """Yield the terms, each with where it starts and ends in `text`."""
    for piece in _PIECES.finditer(text):
        start, folded = piece.start(), fold(piece[0])
        if piece[1] and len(folded) == len(piece[0]):
            for size in (1, 2):
                yield from (
                    (start + at, start + at + size, folded[at : at + size]) for at in range(len(folded) - size + 1)
                )
        else:
            yield from ((start, piece.end(), each) for each in _terms(folded))


def _terms(folded: str) -> Iterator[str]:
    for cjk, digits, word in _PIECES.findall(folded):
        if cjk:
            yield from cjk
            yield from map(str.__add__, cjk, cjk[1:])
        elif digits:
            yield digits[:_MAX_WORD].lstrip("0") or "0"
        elif (word := word.partition("'")[0][:_MAX_WORD]) not in _STOP_WORDS:
            yield _stem(word)


def mentions(names: Iterable[str]) -> Callable[[str], bool]:
    """Return a test of whether a folded text has one of the names as whole words. One character is no name."""
    folded = [each for each in map(fold, names) if len(each) > 1]
    whole = re.compile("|".join(rf"(?<![a-z]){re.escape(x)}(?![a-z])" if x.isascii() else re.escape(x) for x in folded))
    return lambda text: any(each in text for each in folded) and bool(whole.search(text))


def rarity(having: int, among: int) -> float:
    """Return BM25's inverse document frequency of a term that `having` of `among` texts have."""
    return math.log(1 + (max(among - having, 0) + 0.5) / (having + 0.5))


def is_cjk(term: str) -> bool:
    return term[0] >= "\u3041" and bool(_PIECES.match(term)[1])  # type: ignore[index]


def has_content(term: str) -> bool:
    return _FILLER_CHARACTERS.isdisjoint(term)


def is_distinctive(term: str) -> bool:
    """Whether two texts that share this term are likely to be about the same thing."""
    if is_cjk(term):
        return len(term) == 2 and _FILLER_CHARACTERS.isdisjoint(term) and term not in term_set(_EVERYDAY_CHINESE)
    return len(term) > (2 if term.isdecimal() else 1) and term not in term_set(_EVERYDAY)


@cache
def term_set(words: str) -> frozenset[str]:
    """Return the terms of a fixed word list. This runs at first use, so that an import does not load the stemmer."""
    return frozenset(terms(words))


@lru_cache(maxsize=50_000)
def _stem(word: str) -> str:
    """Stem a word. A stemmer keeps state, so each call makes its own."""
    import snowballstemmer

    return str(snowballstemmer.stemmer("english").stemWord(_IRREGULAR.get(word, word)))


@cache
def _simplify() -> Callable[[str], str]:
    from opencc import OpenCC

    convert: Callable[[str], str] = OpenCC("tw2s").convert
    return lambda text: convert(text.replace("\0", " "))
