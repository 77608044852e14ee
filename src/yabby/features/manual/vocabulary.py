"""Turns a question in English or Chinese into the terms that the manual, which is in English, would use.

Two sources say what a word means. `words.toml` lists owners' words for the manual's. For a Chinese word that is not
there, yabby's own messages and their translations are compared: the English term that goes with it is its meaning.
"""

import re
import tomllib
from collections import Counter
from functools import cache
from pathlib import Path

from yabby.core.language.terms import fold, is_cjk, is_distinctive, term_set, terms
from yabby.translations import SIMPLIFIED, language

Meaning = dict[str, float]
"""The terms that one word of a question may stand for, each with a weight of up to 1."""

_OTHER_WORD = 0.8
"""The weight of the manual's word for an English one, which may itself be what was meant."""
_FROM_THE_CATALOGUE = 0.7
_LEAST_AGREEMENT = 0.25
"""The Dice coefficient from which a Chinese word and an English term are taken for translations."""


def meanings(question: str) -> list[Meaning]:
    question = fold(question)
    weights = {each: 1.0 for each in terms(question) if not is_cjk(each)}
    for word in [each for each in _listed() if each.isascii() and _has_english(question, each)]:
        weights = dict.fromkeys(_listed()[word], _OTHER_WORD) | weights
    chinese = re.compile("|".join(sorted((re.escape(x) for x in _listed() if not x.isascii()), key=len, reverse=True)))
    weights |= {each: 1.0 for word in chinese.findall(question) for each in _listed()[word]}
    unlisted = [x for x in dict.fromkeys(terms(chinese.sub(" ", question))) if is_cjk(x) and is_distinctive(x)]
    return [*({term: weight} for term, weight in weights.items()), *filter(None, map(_translations, unlisted))]


def _has_english(question: str, word: str) -> bool:
    """A single word counts in any of its forms. A phrase such as "log in" would lose its small words as terms."""
    if " " in word:
        return bool(re.search(rf"\b{re.escape(word)}\b", question, re.A))
    return bool(term_set(word)) and term_set(word) <= set(terms(question))


@cache
def _listed() -> dict[str, list[str]]:
    """Return the manual's terms for each word of words.toml."""
    listed: dict[str, list[str]] = {}
    for meant, words in tomllib.loads(Path(__file__).with_name("words.toml").read_text("utf-8")).items():
        for word in words.split(","):
            listed.setdefault(fold(word.strip()), []).extend(terms(meant))
    return listed


def _translations(word: str) -> Meaning:
    messages, overall = _messages()
    beside = [english for english, chinese in messages if word in chinese]
    together = Counter(each for english in beside for each in english)
    agreement = {each: 2 * n / (len(beside) + overall[each]) for each, n in together.items() if n > 1}
    best = sorted(agreement, key=lambda each: (-agreement[each], each))[:2]
    return {x: _FROM_THE_CATALOGUE * agreement[x] ** 0.5 for x in best if agreement[x] >= _LEAST_AGREEMENT}


@cache
def _messages() -> tuple[list[tuple[set[str], str]], Counter[str]]:
    """Return each message's English terms with its Chinese, and in how many messages each term is."""
    messages = [
        (set(terms(re.sub(r"\{\w+\}|`[^`]*`", " ", english))), chinese)
        for english, chinese in language(SIMPLIFIED).messages()
    ]
    return messages, Counter(each for english, _ in messages for each in english)
