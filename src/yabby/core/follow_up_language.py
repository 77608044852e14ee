"""Recognises a promise to look again or to remind, and a result that says "not yet", in English or Chinese."""

import re
from datetime import datetime, tzinfo
from typing import Literal

from yabby.core import times
from yabby.core.schedules import Schedule
from yabby.core.text import own_words, sentences

Kind = Literal["check", "reminder"]

_WILL = (
    r"(?:\b(?:i|we)(?:'ll| will| shall|'m going to| am going to| plan to)|\blet me|\blet's|(?:^|[,;:—–-] )\W*will)\b"
)
_BETWEEN = r"(?:(?! (?:not|never|no longer)\b)[^.!?]){0,70}?"
_REMINDS = re.compile(
    rf"{_WILL}{_BETWEEN}\b(?:remind|nudge you|wake you|(?:send|give) you a (?:\w+ )?(?:reminder|nudge|ping|heads.up))|"
    r"\b(?:i(?:'ve| have)? (?:now |just )?(?:set|scheduled|created|added)(?: up)? (?:an?|"
    r"the|your) (?:[\w-]+ ){0,2}(?:reminder|timer|alarm))|"
    r"\b(?:reminder|timer|alarm) (?:is |has been )?(?:set|scheduled)\b|"
    r"\byou(?:'ll| will) (?:get a reminder|be reminded)|"
    r"(?:[会會将將]|到[时時]候?|[准準按][时時]|[后後点點分半]|\d|我[来來]|"
    r"[天早晚午上])[我就再会會来來]{0,3} ?(?:提醒|叫醒?)[你您大]|"
    r"已[经經]?.{0,4}[设設][置定好].{0,16}(?:提醒|[闹鬧][钟鐘])|提醒已[经經]?[设設]"
)
_TELLS = re.compile(
    rf"{_WILL}{_BETWEEN}\b(?:(?:ping|notify|message|text|tell|alert|update) you|let you know)|"
    r"(?:通知|告[诉訴]|回[复覆报報]|[汇匯][报報][给給]?)[你您]"
)
_LOOK = (
    r"(?:re-?check|check|look|try|retry|poll|verify|follow up|circle back|"
    r"report back|come back|get back to you|be back|"
    r"revisit|resume|continue|see (?:if|whether|how))"
)
_LOOK_IN_CHINESE = (
    r"(?:[检檢]查|查看|查[询詢]?|看|[确確][认認]|重?[试試]|[尝嘗][试試]|跟[进進]|回[来來]|[继繼][续續]|刷新|下[载載])"
)
_CHECKS = re.compile(
    rf"{_WILL}{_BETWEEN}\b{_LOOK}\b|(?:^|[,;:—–-] )\W*(?:re-?checking|checking|retrying|trying again)\b|"
    rf"(?:[后後]|再|[会會将將点點]|[过過等].{{1,8}}|"
    rf"[儿兒])[我再会會来來去就帮幫为為替你您重新次自动動 ,]{{0,8}}{_LOOK_IN_CHINESE}"
)
_KEEPS_WATCH = re.compile(
    rf"{_WILL} (?:keep (?:checking|an eye|watching|you posted|you updated)|"
    rf"monitor)|我[会會](?:持[续續]|[继繼][续續])(?:[关關]注|留意|跟[进進])"
)
_LATER = re.compile(
    r"\b(?:later|shortly|soon|in a (?:bit|while|little while|moment)|check back|periodically)\b|"
    r"\b(?:when|once|as soon as) (?:it|they|that|the)\b.{0,40}\b(?:ready|done|finish\w*|complete\w*|up)\b|"
    r"稍[后後]|稍?晚[点點些]|[过過等待]1?[会會]|1[会會]|等1?下|回[头頭]|(?:完成?|好了?|[结結]束)[之以]?[后後]"
)
_NOT_MINE = re.compile(
    r"\b(?:if you(?:'d| would)? (?:like|want|wish|prefer|need)|want me to|shall i|should i|let me know|tell me|"
    r"just say|next time|whenever you|when you|once you|if you (?:send|give|tell|ask))\b|"
    r"如果[你您]?(?:需要|[愿願]意|想|要)|需要我|要不要|要我|可以|建[议議]|[无無]法|不能|不[会會]|不再|[没沒][有办辦]?法|告[诉訴]我|"
    r"(?<![申邀])[请請](?!稍[等候]|放心|耐心|求)|(?:^|,)[你您](?!好|的|放心)"
)
_WRITES_FOR_OTHERS = re.compile(
    r"\b(?:translate|proofread|rewrite|rephrase|draft|how do (?:i|you) say|"
    r"write (?:me )?an? (?:\w+ )?(?:e-?mail|message|reply|letter|story))\b|"
    r"翻[译譯]|[润潤]色|起草|怎[么麼][说說]|[写寫]一?[封篇段]",
    re.I,
)
_AHEAD = re.compile(
    r"(?:\b(?:in|after|within|wait(?:ing)?(?: for)?|every|give it)|[过過等待隔每])(?: ?(?:about|"
    r"around|roughly|approximately|another|just|~|大?[约約概]|[个個上]))* ?$"
)
_AHEAD_BEHIND = re.compile(r" ?(?:左右)?(?:[之以]?[后後内內]|later\b|from now\b|timer\b)")
_RECURS = re.compile(r"\b(?:every|each|daily|weekly|monthly|hourly|on weekdays)\b|每|天天")
_NOT_YET = re.compile(
    r"\bstill (?:being )?(?:generat|download|process|upload|render|transcod|"
    r"encod|build|prepar|convert|export|runn|pend|load)\w*|"
    r"\b(?:is|are) (?:currently |now )?(?:being (?:generated|downloaded|processed|prepared|rendered|uploaded|created)|"
    r"generating|downloading|processing|rendering|uploading|in progress)\b|"
    r"\b(?:status|state)\W{1,6}(?:pending|processing|queued|running|in.progress|generating|downloading|rendering)\b|"
    r"\b(?:generating|downloading|processing|rendering|uploading)\b.{0,40}(?:\.\.\.|…|\b\d\d?(?:\.\d+)?%)|"
    r"\bnot (?:yet )?ready\b|\b(?:generation|download|upload) in progress\b|"
    r"\b(?:please wait|(?:try again|check back|come back) (?:later|in))\b|"
    r"(?:正在|[还還仍]在)(?:生成|[产產]生|下[载載]|[处處]理|上[传傳]|渲染|[转轉][码碼换換檔]|排[队隊]|[制製]作)|"
    r"(?:生成|[产產]生|下[载載]|[处處]理|上[传傳]|渲染|[转轉][码碼换換檔]|排[队隊]|[制製]作)中(?![文国國心])|[请請]稍[候等后後]|尚未(?:完成|就[绪緒])",
    re.I,
)
_READ_AT_EACH_END = 4_000


def says_not_yet(result: str) -> bool:
    return bool(_NOT_YET.search(f"{result[:_READ_AT_EACH_END]}\n{result[-_READ_AT_EACH_END:]}"))


def writes_for_others(message: str) -> bool:
    """The reply to such a message speaks in someone else's name."""
    return bool(_WRITES_FOR_OTHERS.search(message[:200]))


def promise_in(reply: str, now: datetime, zone: tzinfo) -> tuple[Kind, str] | None:
    """The first promise, and its sentence. To look is one only if it is put off."""
    for sentence in sentences(own_words(reply[-_READ_AT_EACH_END:])):
        words = times.plain(re.sub(r'"[^"]*"|“[^”]*”|「[^」]*」', "…", sentence))
        if len(words) > 500 or words.rstrip(" )").endswith(("?", "吗", "嗎")) or _NOT_MINE.search(_own_part(words)):
            continue
        if _REMINDS.search(words):
            return "reminder", sentence
        is_put_off = _LATER.search(words) or schedule_in(sentence, now, zone)
        if _KEEPS_WATCH.search(words) or (is_put_off and (_CHECKS.search(words) or _TELLS.search(words))):
            return "check", sentence
    return None


def _own_part(words: str) -> str:
    """Up to the end of the clause with the promise: "I'll look in an hour, let me know if that is too late"."""
    found = _REMINDS.search(words) or _CHECKS.search(words) or _TELLS.search(words)
    return words[: found.end()] if found else words


def schedule_in(text: str, now: datetime, zone: tzinfo) -> Schedule | None:
    """When a sentence says that something will be done."""
    words = times.plain(
        re.sub(r"\b(every|each) (hour|minute)\b|每(?=[个個]?小[时時])", r"\1 1 \2" if text.isascii() else "每1", text)
    )
    for span, match in reversed(times.lengths_in(words)):
        before, is_clock = words[: match.start()], re.search(r"[点點时時]$", words[: match.start()])
        if span and not is_clock and (_AHEAD.search(before) or _AHEAD_BEHIND.match(words, match.end())):
            return Schedule(at=now + span, every=span if _RECURS.search(before[-8:]) else None)
    if not (found := times.moment_in(words, now, zone)) or found.moment <= now:
        return None
    if not _RECURS.search(words):
        return Schedule(at=found.moment)
    local = found.moment.astimezone(zone)
    if re.search(r"weekdays?\b|workday|工作日", words):
        days = "1-5"
    elif re.search(r"\b(?:every|each) (?:day|morning|afternoon|evening|night)|daily|每[天日早晚]|天天", words):
        days = "*"
    elif re.search(
        r"\b(?:every|each) \w+day\b(?!,? (?:and|or|\w+day))|每[个個]?(?:[周週]|"
        r"星期|[礼禮]拜)[1-7日天](?! ?[、和到至,1-7] ?[周週星1-7])",
        words,
    ):
        days = str(local.isoweekday())
    else:
        return None
    return Schedule(cron=f"{local.minute} {local.hour} * * {days}")
