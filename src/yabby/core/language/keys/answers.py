"""Reads the owner's answer when yabby has asked for a key or a password, which can have any form."""

import re

from yabby.core.language.keys.forms import keys_in, without_markup
from yabby.core.language.keys.labels import app_passwords_in
from yabby.core.language.keys.randomness import could_be_a_password, looks_random, without_punctuation
from yabby.core.language.short_answers import card_answer_in
from yabby.core.language.stop_words import is_bare_stop

_DECLINING = re.compile(
    r"(?:cancel|skip(?: it)?|never ?mind|forget it|not now|later|"
    r"取消|跳[过過]|先不[了用要]?|以[后後]再[说說])[\s.!。！]*",
    re.I,
)
_COMMAND = re.compile(r"[/／][A-Za-z]+(?:\s.*)?", re.S)
_A_REPLY = re.compile(
    r"(?:tomorrow|tonight|(?:mon|tues|wednes|thurs|fri|satur|sun)day|whatever|anything|something|nothing|thank-?you|"
    r"understood|searching|checking|looking|finished|seriously|actually|password|telegram|whatsapp|calendar|"
    r"settings|instructions|(?:ha|hm|m|h){4,}|\d\d?:\d\d ?[ap]m|\d{4}-\d\d-\d\d)[.!]*|[A-Za-z']*\?[?!]*|\W+",
    re.I,
)
"""What an owner may well say by itself, and hardly has for a password. As a secret it would be masked everywhere."""
_SECRET = r"(?:pass(?:word|code|wd|phrase)|\b(?:key|token|secret|pw)\b|[密秘金][码碼钥鑰]|[权權][码碼杖]|令牌)"
_OFFERING = r"(?:\b(?:here(?: you go| it is|'s| is)?|it(?:'s| is)|try)|[给給]你|[这這就]是|[试試]{2})"
_IS = r"(?: is\b|[:：=是为為])"
_GIVEN = re.compile(
    rf"(?:{_SECRET}(?: for \S+(?= ))?|(?P<offer>{_OFFERING})){_IS}*\s*(?P<value>[!-~]{{8,}})", re.I | re.A
)
_SPELLED_OUT = re.compile(rf"(?:pass(?:word|phrase)|密[码碼]){_IS}+ ?([A-Za-z]{{8,}})[.。]?$", re.I)
_A_STATE = re.compile(r"\w+(?:ed|ing|where|able)|incorrect|required|different|optional|necessary", re.I)
"""As in "the password is incorrect"."""
_A_NAME = re.compile(r"[A-Za-z]+\d?(?:[-/.][A-Za-z]*\d*[a-z]?)+")
"""Such as a model's."""
_A_CALENDAR = re.compile(r"^webcal|\.ics\b|ical|calendar|dav\b", re.I)
_SHORTEST_WORD, _SHORTEST_KEY = 8, 16


def declines(message: str) -> bool:
    answer = card_answer_in(message)
    return bool(_DECLINING.fullmatch(message.strip()) or is_bare_stop(message) or (answer and answer.word == "no"))


def address_in(message: str, is_next: bool) -> str | None:
    """Return the calendar's address that a message gives. Any other link counts only by itself, and at once."""
    links = map(without_punctuation, re.findall(r"(?i:https?|webcals?)://[!-;=?-{}~]+", message))
    return next((x for x in links if _A_CALENDAR.search(x) or (is_next and x == without_markup(message))), None)


def secret_in(message: str, is_next: bool, may_be_a_word: bool = True) -> str | None:
    """Return the secret that a message gives, or None if the message is about something else.

    `is_next` says that nothing has been said since the question. Only then is an ordinary word the answer, and only
    if the secret `may_be_a_word`, as a password may and an API key may not.
    """
    text, takes_words = without_markup(message), is_next and may_be_a_word
    if declines(text) or card_answer_in(text) or _COMMAND.fullmatch(text) or _A_REPLY.fullmatch(text):
        return None
    if keys := keys_in(text):
        return keys[0].value
    if re.fullmatch(r"[!-~]{4,}", text) and "://" not in text:
        is_a_word = (takes_words or (is_next and not text.isalpha())) and len(text) >= _SHORTEST_WORD
        return text if is_a_word or could_be_a_password(text) else None
    if takes_words and text != message.strip() and len(text) >= _SHORTEST_WORD and "\n" not in text:
        return text  # a passphrase, in quotes
    return _in_a_sentence(text, is_next)


def _in_a_sentence(text: str, is_next: bool) -> str | None:
    """Return a word that the sentence gives as the secret. A flight's number or a model's name is none."""
    if not (is_next or re.search(_SECRET, text, re.I | re.A)):
        return None
    if grouped := app_passwords_in(text):
        return grouped[0]
    for each in _GIVEN.finditer(text):
        word = without_punctuation(each["value"])
        if could_be_a_password(word) and not (each["offer"] and _A_NAME.fullmatch(word)):
            return word
    words = [without_punctuation(each) for each in re.findall(r"[!-~]+", text)]
    if unmistakable := [each for each in words if _is_unmistakable(each)]:
        return max(unmistakable, key=len)
    spelled = _SPELLED_OUT.search(text)
    return spelled[1] if spelled and not _A_STATE.fullmatch(spelled[1]) else None


def _is_unmistakable(word: str) -> bool:
    """Whether a word can hardly be anything but a secret, wherever it stands in a sentence."""
    if len(word) < _SHORTEST_WORD or _A_NAME.fullmatch(word) or not could_be_a_password(word):
        return False
    is_mixed = all(re.search(each, word) for each in ("[a-z]", r"\d", "[A-Z!#$%&*@^]"))
    is_a_code = word.isalpha() and len(re.findall("[aeiou]", word, re.I)) < len(word) / 3  # as QQ Mail gives them
    return is_mixed or (len(word) >= _SHORTEST_KEY and (is_a_code or looks_random(word)))
