"""Reads the owner's answer when yabby has asked for a key or a password, which can have any form."""

import re

from yabby.core.language.keys.forms import app_passwords_in, could_be_a_password, keys_in, without_punctuation
from yabby.core.language.short_answers import card_answer_in
from yabby.core.language.stop_words import is_bare_stop

_DECLINING = re.compile(
    r"(?:cancel|skip(?: it)?|never ?mind|forget it|not now|later|"
    r"取消|跳[过過]|先不[了用要]?|以[后後]再[说說])[\s.!。！]*",
    re.I,
)
_NAMES_A_SECRET = re.compile(
    r"pass(?:word|code|wd)|\b(?:key|token|secret|pw)\b|[密秘金][码碼钥鑰]|[权權][码碼杖]|令牌", re.I
)
_SPELLED_OUT = re.compile(r"(?:password is|password:|密[码碼][是为為:：]+) ?(\S{8,}?)[.。]?", re.I)
_SHORTEST_WORD = 8


def declines(message: str) -> bool:
    answer = card_answer_in(message)
    return bool(_DECLINING.fullmatch(message.strip()) or is_bare_stop(message) or (answer and answer.word == "no"))


def secret_in(message: str, is_next: bool, is_address: bool) -> str | None:
    """Return the secret that a message gives, or None if the message is about something else.

    `is_next` says that nothing has been said since the question, so that even an ordinary word is the answer.
    """
    text = message.strip()
    if declines(text) or card_answer_in(text) or re.fullmatch(r"[/／][A-Za-z]+(?:\s.*)?", text, re.S):
        return None
    if is_address:
        return next(map(without_punctuation, re.findall(r"(?i:https?|webcals?)://[!-~]+", text)), None)
    if keys := keys_in(text):
        return keys[0].value
    if re.fullmatch(r"[!-~]{4,}", lone := text.strip("`“”「」\ufeff\u200b")) and "://" not in lone:
        return lone if could_be_a_password(lone) or (is_next and len(lone) >= _SHORTEST_WORD) else None
    if not (is_next or _NAMES_A_SECRET.search(text)):
        return None
    if grouped := app_passwords_in(text):
        return grouped[0]
    words = [without_punctuation(each) for each in re.findall(r"[!-~]+", text)]
    if unusual := [each for each in words if len(each) >= _SHORTEST_WORD and could_be_a_password(each)]:
        return max(unusual, key=len)
    spelled = re.search(rf"{_SPELLED_OUT.pattern}$", text, re.I)
    return spelled[1] if spelled and spelled[1].isascii() else None
