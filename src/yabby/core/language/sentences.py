"""Splits text into sentences, and tells a writer's own words from the ones that they quote."""

import re
from collections.abc import Iterator

_QUOTED = re.compile(r"^ *>.*|```(?s:.*?)```", re.M)
_HANDED_OVER = re.compile(
    r"(\A.{0,40}?(?:\b(?:summari[sz]e|translate|proofread|rewrite|draft|"
    r"reply to|fix this)\b|翻[译譯]|[总總][结結]|[润潤]色)"
    r".{0,60}?(?:(?!(?<=\d):\d)[:：](?!//)|"
    r"(?:\b(?:this|these|following|below)|一下|以下|[这這][个個段篇封])[^\w\n]{0,2}(?=\n)))(?s:.*)",
    re.I,
)
_WRAPPED = re.compile(r"(?<=[a-z,]) *\r?\n(?=[a-z])")
_SENTENCE_END = re.compile(r"(?<=[.!?])(?<!\b[A-Za-z]\.)(?<!\b(?:Mr|Ms|Dr|St|vs)\.)(?<!\bMrs\.)\s|(?<=[。！？])|\n")


def sentences(text: str) -> Iterator[str]:
    return filter(None, map(str.strip, _SENTENCE_END.split(text)))


def own_words(message: str) -> str:
    """Remove what is quoted, fenced, or handed over to be translated or the like, and join wrapped lines."""
    return _WRAPPED.sub(" ", _HANDED_OVER.sub(r"\1", _QUOTED.sub("", message)))
