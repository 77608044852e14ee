"""Hints that a reply may promise something for later, or claim that something was saved."""

import re

from yabby.core.language.hints.forms import (
    is_a_question,
    is_other_language,
    may_state_a_fact,
    opens_with_agreement,
    plain,
)
from yabby.core.language.sentences import own_words, sentences

_PROMISES = re.compile(
    r"\b(?:i|we)(?:'ll| will| shall| won't|'m (?:going|gonna|keeping|watching|on it)| am going| plan| intend)\b|"
    r"\b(?:let me(?! know)|(?:and|then) will|you(?:'ll| will) (?:get|have|hear|be|receive)|from me|with me|expect an?|"
    r"stand by|stay tuned|remind\w*|nudge|ping|heads.up|timer|alarm|(?:re)?(?:check|try|look)ing (?:back|again|in)|"
    r"back (?:to you|in \w+)|keep you|update (?:to follow|coming)|on my (?:list|radar))\b|(?:^|[,;:—–-] )\W*will\b|"
    r"我(?![们們的觉覺认認建]|[刚剛已没沒不])[^,。]{0,14}(?:[会會再将將就来來去]|[帮幫给給跟替][你您]|盯|留意|追[踪蹤]|[关關]注|通知|提醒)|"
    r"(?:提醒|通知|告[诉訴]|叫醒?|喊|催|敲|戳|嗌|call|ping|[发發传傳寄][给給]?|回[复覆报報]|整理[给給])[你您]|[跟和同][你您][说說讲講]|[话話]你知|"
    r"交[给給]我|稍[后後等候]|回[头頭]|到[时時]|[迟遲]啲|(?:[钟鐘时時秒][之以]?[后後]|[会會][儿兒]).{0,4}再|[设設][好置定].{0,12}(?:提醒|[闹鬧])"
)
_REMINDS = re.compile(
    r"remind|ping|nudge|wake|alarm|timer|提醒|[叫喊]醒?[你您]|[闹鬧]|リマインド|record|rappel|erinner"
)
_ONLY_OFFERS = re.compile(r"\bif you(?:'d)? (?:like|want)|\bwant me to\b|^\W*(?:paste|send me|tell me)\b")
_CLAIMS_TO_REMEMBER = re.compile(
    r"\b(?:remember\w*|memor\w+|forget|not(?:ed|es?)|saved|stored|filed|logged|record\w*|jott\w+|mind|profile|"
    r"(?:locked|pencil\w+) in|on file|tucked|(?:hang|hold) on ?to|(?:it|that|this) down|for next time|future)\b|"
    r"[记記忘存]|[备備][注註]|心[上里裡]|[脑腦]|[资資]料|留[着著下]"
)
_PROMISES_IN_OTHER_LANGUAGES = re.compile(
    r"\b(?:avis\w+|record\w+|ricord\w+|lembr\w+|rappel\w+|erinner\w+|herinner\w+|melde|pr[ée]viens|volver[ée]|"
    r"напомн\w+|сообщу|проверю|sẽ|nanti|hatırlat\w+)\b|(?:後|明日|たら).*(?:します|しますね)|リマインド|게요|겠습니다|سأ"
)
_LATER = re.compile(
    r"\b(?:when|once|if|as soon|the (?:moment|second|minute)|until|after|before|then|later|soon|next|tomorrow|tonight|"
    r"morning|evening|noon|midnight|\w+day|hour\w*|min\w*|week\w*|at|by|in|will|gonna|com(?:e|ing)|follow)\b|'ll\b|"
    r"\d:\d\d|[后後时時前点點明晚早周週号號等完即将將会會钟鐘就到]"
)
_YOU_OR_I = re.compile(r"\b(?:i|me|my|you|your|ya|lemme)\b|[你您我]")
_UNFINISHED = re.compile(r"\b(?:still|yet|so far|left|on it|pending|next)\b|[还還][没沒在剩说說]|未|仲|[后後][续續]")
_FUTURE = re.compile(r"\b(?:will|gonna)\b|'ll\b|[将將会會再]")
_QUOTED = re.compile(r'`[^`]*`|["“「][^"”」]*["”」]')
_WIDE = re.compile(r"[\u3040-\u9fff\uac00-\ud7af]")
_SHORT_REPLY, _BARE_ANSWER, _MAX_CHARACTERS = 130, 20, 4_000


def may_promise(sentence: str) -> bool:
    """Whether a sentence of a reply may promise to do something later."""
    text = plain(sentence)
    is_ruled_out = text.endswith(("?", "？")) or _ONLY_OFFERS.search(text)
    return not is_ruled_out and bool(_PROMISES.search(text) or _PROMISES_IN_OTHER_LANGUAGES.search(text))


def may_promise_a_reminder(sentence: str) -> bool:
    return bool(_REMINDS.search(plain(sentence))) and may_promise(sentence)


def has_the_form_of_a_promise(message: str, reply: str) -> bool:
    """Whether a reply names a later time, and someone who is to act. Of a long reply, only the end counts."""
    if not _is_short(reply):
        ending = _statements(reply[-_MAX_CHARACTERS:])[-2:]
        return any(_FUTURE.search(each) and _LATER.search(each) and _YOU_OR_I.search(each) for each in ending)
    text = " ".join(_statements(reply))
    involves_the_agent = _YOU_OR_I.search(text) or _UNFINISHED.search(text) or opens_with_agreement(text)
    return bool((involves_the_agent and _LATER.search(text)) or _REMINDS.search(plain(message[:_MAX_CHARACTERS])))


def may_claim_to_remember(message: str, reply: str, has_used_tools: bool) -> bool:
    """Whether the reply may say that the message was saved.

    Any short reply to a fact about the owner may. After tools were used, the message was a task and not a fact.
    """
    said, answer = plain(own_words(message[:_MAX_CHARACTERS])), _statements(reply[:_MAX_CHARACTERS])
    is_personal = not has_used_tools and any(map(may_state_a_fact, _statements(said)))
    claims = [at for at, each in enumerate(answer) if _CLAIMS_TO_REMEMBER.search(each)]
    if is_a_question(said):
        return bool(_YOU_OR_I.search(said)) and any(_YOU_OR_I.search(answer[at]) for at in claims)
    if _is_short(reply):
        return bool(claims) or (is_personal and not reply.rstrip().endswith(("?", "？")))
    return any((at < 2 and is_personal) or _YOU_OR_I.search(answer[at]) for at in claims)


def is_short_and_unfamiliar(message: str, reply: str) -> bool:
    """Whether a reply is short, and in a language that the other hints know too little of."""
    text = " ".join(_statements(reply)) if _is_short(reply) else ""
    is_bare_answer = is_a_question(plain(message[-_MAX_CHARACTERS:])) and len(text.split()) < 3
    if not text or (is_bare_answer and _size(text) <= _BARE_ANSWER):
        return False
    is_other = is_other_language(text)
    return len(re.findall(r"[a-z]{3,}", text)) > 2 if is_other is None else is_other


def _is_short(reply: str) -> bool:
    return len(reply) <= _SHORT_REPLY and _size(reply) <= _SHORT_REPLY


def _size(text: str) -> int:
    """Return the length in letters. A character of Chinese, Japanese or Korean says as much as three."""
    return len(text) + 2 * len(_WIDE.findall(text))


def _statements(text: str) -> list[str]:
    """Return the sentences that are no questions, as plain text and without what they quote."""
    return [each for each in sentences(_QUOTED.sub("", plain(own_words(text)))) if not each.endswith(("?", "？"))]
