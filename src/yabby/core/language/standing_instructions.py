"""The few wordings that are surely standing instructions. They decide only when the second look gives no answer."""

import re
from collections.abc import Iterator

from yabby.core.language.sentences import own_words, sentences

MAX_INSTRUCTION_CHARACTERS = 500

_OPENING = r"(?:^\W*|[,;:—–] ?)(?:(?:please|pls|and|but|also|ok|okay|oh|btw|you must|you should),? ){0,3}"
_FROM_NOW_ON = re.compile(
    rf"{_OPENING}(?:(?:from now on|going forward|in (?:the )?future),? (?!(?:the|i|we|he|she|they|it|my)\b)\w|"
    r"(?:always|never|don'?t ever|do not ever) (?!(?:mind|again|been|heard|seen|knew|thought|\w+ed)\b)\w)|"
    r"(?:^\W*|[，,：:] ?)(?:[请請你]|[记記]住)?(?:以[后後]|今[后後]|"
    r"[从從](?:[现現]在[开開]始|[现現]在起|今[以往][后後]))"
    r"[^我他她]{0,12}(?:都|一律|[请請]|不要|不[许許准]|[别別]|先[问問]|叫我)|"
    r"(?:^\W*|[，,：:] ?)(?:[请請你])?(?:永[远遠]|任何[时時]候都?)(?:不要|不[许許准]|[别別])",
    re.I,
)
_ASK_FIRST = re.compile(
    rf"{_OPENING}(?:ask(?: me)?|check with me|confirm with me)(?: first)? before\b|"
    r"\b(?:don'?t|do not)\b.{0,60}\bwithout (?:asking|my (?:approval|permission|ok))\b|"
    r"^[^他她]*前[^他她]{0,12}(?:先[问問]|[问問][过過]?我|(?:[跟和让讓]|[给給])我(?:[确確][认認]|[过過]目)|[经經][过過]?我同意)(?![^，,]*[吗嗎])|"
    r"[没沒]有?(?:[经經][过過])?我的?(?:同意|允[许許]|批准|[点點][头頭]).{0,12}不",
    re.I,
)


def is_surely_standing(sentence: str) -> bool:
    plain = sentence.replace("’", "'")
    return not plain.endswith(("?", "？")) and bool(_FROM_NOW_ON.search(plain) or _ASK_FIRST.search(plain))


def standing_sentences(message: str) -> Iterator[str]:
    for sentence in sentences(own_words(message)):
        if len(sentence) <= MAX_INSTRUCTION_CHARACTERS and is_surely_standing(sentence):
            yield sentence
