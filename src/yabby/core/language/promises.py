"""Recognises a promise to check again or to remind, and its time, in English or Chinese."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, tzinfo
from typing import Literal

from yabby.core.language import times
from yabby.core.language.sentences import own_words, sentences
from yabby.core.schedules import Schedule

_MAX_CHARACTERS = 4_000
_MAX_SENTENCE = 500

# The patterns are for `times.normalize_text` text, in which numbers are digits: 一下 is 1下.
_WILL = (
    r"(?:\b(?:i|we)(?:'ll| will| shall|'m going to| am going to| plan to)|\band will|\blet me|(?:^|[,;:—–-] )\W*will)\b"
)
_BETWEEN = r"(?:(?! (?:not|never|no longer|explain|describe|cover|discuss|say|mention)\b)[^.!?]){0,70}?"
_YOU = "(?:[你您]|大家)"
_REMINDS = re.compile(
    rf"{_WILL}{_BETWEEN}\b(?:remind(?! you that)|(?:ping|nudge|buzz|poke|wake) you(?! (?:when|once|as soon|if))|"
    r"(?:send|give) you a (?:\w+ )?(?:reminder|nudge|ping|shout|heads.up))|"
    r"\bi(?:'ve| have|'ll| will|'m| am)? (?:now |just )?(?:set(?:ting)?|"
    r"scheduled?|created?|add(?:ed)?)(?: up)? (?:an?|the|your|1) "
    r"(?:[\w-]+ ){0,2}(?:reminder|timer|alarm)|"
    r"\bi won't let you forget|"
    r"\b(?:reminder|timer|alarm) (?:is |has been )?(?:set|scheduled)\b|"
    r"\byou(?:'ll| will) (?:get a reminder|be reminded)|"
    rf"(?:[会會将將我就]|到[时時]候?|回[头頭]|[准準按][时時]|[后後点點分半钟鐘时時]|\d|"
    rf"[天早晚午上])[我就再会會来來都]{{0,3}} ?(?:提醒|叫醒?|喊){_YOU}|"
    r"已[经經]?.{0,4}[设設][置定好].{0,16}(?:提醒|[闹鬧][钟鐘])|(?:提醒|[闹鬧][钟鐘])已[经經]?[设設]"
)
_CHECK_VERB = (
    r"(?:re-?check|check|look|try|retry|poll|verify|fetch|follow up|circle back|report back|come back|be back|revisit|"
    r"get back to you|resume|continue|see (?:if|whether|how)|(?:ping|notify|message|text|tell|alert|update|send) you|"
    r"let you know|again|(?:an? |1 )update)"
)
_CHECK_VERB_IN_CHINESE = (
    r"(?:[检檢]查|查|看|[确確][认認]|[试試]|跟[进進]|回[来來报報复覆]|[汇匯][报報]|[继繼][续續]|刷新|下[载載]|取|check|"
    rf"更新[进進]度|通知{_YOU}|告[诉訴]{_YOU}|"
    rf"[发發传傳][给給]?{_YOU}|[跟和]{_YOU}[说說讲講]|核[实實对對])"
)
_CHECKS = re.compile(
    rf"{_WILL}{_BETWEEN}\b{_CHECK_VERB}\b|(?:^|[,;:—–-] )\W*(?:expect an update|"
    rf"re-?checking|checking|retrying|trying again)\b"
)
_CHECKS_IN_CHINESE = re.compile(
    rf"(?:[后後再会會将將点點就我儿兒时時钟鐘]|[过過等].{{1,8}})"
    rf"(?:把.{{1,8}}|"
    rf"[我再会會来來去就帮幫为為替跟向给給你您重新次自动動尝嘗马馬上第1时時间間立刻 ,]{{0,8}}){_CHECK_VERB_IN_CHINESE}|"
    r"我[^,]{0,12}再(?![见見说說三也])\w"
)
# Whatever the verb: what it says that it will do after a delay, or for the owner once something has happened.
_DELAY = (
    r"\b(?:in|after|wait|give it) (?:about |another |~)?[\d.]+(?: ?[-–] ?\d+)? ?(?:s|sec|m|min|h|hour|day|week)[a-z]*\b"
)
_NOT_AN_ACT = (
    r"(?! (?:\w+ly )?(?:not|never|assume|explain|say|note|keep|use|be|need|guess|bet|admit|start with|suggest|put)\b)"
)
_DOES_LATER = re.compile(
    rf"{_WILL}{_NOT_AN_ACT}(?:(?!\b(?:that|how|which|you can|you should|to)\b)[^,;:.!?]){{0,50}}{_DELAY}|"
    rf"{_DELAY},? {_WILL}{_NOT_AN_ACT}|\bnext (?:check|update|"
    rf"attempt)\b.{{0,8}}{_DELAY}|\byou(?:'ll| will) hear from me\b|"
    rf"{_WILL} (?:share|report|post|send)\b(?=.*\b(?:when|once|as soon as)\b)|^(?:when|"
    rf"once|as soon as)\b.{{0,50}}{_WILL} (?:share|report|post|send)\b|"
    rf"(?:[钟鐘时時秒天][之以]?[后後]|[点點]前?[后後]?),? ?(?:我[再会會就来來]?(?![们們的已刚剛])\w|"
    rf"[再就]?[给給向帮幫为為替跟]{_YOU})"
)
_KEEPS_WATCH = re.compile(
    rf"{_WILL} (?:keep (?:checking|an eye|watching|you posted|you updated)|monitor)|"
    r"我[会會]?(?:持[续續]|[继繼][续續]|1直|[帮幫][你您])(?:[关關]注|留意|跟[进進]|盯|追[踪蹤]|[监監][控测測])"
)
_LATER = re.compile(
    r"\b(?:later|shortly|soon|in a (?:bit|while|little while|moment)|check back|periodically)\b|"
    r"\b(?:when|once|as soon as|the moment) (?:it|they|that|the|there|he|she)\b|"
    r"稍[后後]|稍?晚[点點些]|1[会會]|[过過等待][会會]|等1?下|回[头頭]|"
    r"(?:完成?|好了|[结結]束)(?:[之以]?[后後]|,? ?我)|"
    r"1有|有(?:更新|消息|[结結]果|[进進]展)|等[^,]{2,12},? ?我再"
)
_NOT_MINE = re.compile(
    r"\b(?:if you(?:'d| would)? (?:like|want|wish|prefer|need)|want me to|shall i|should i|let me know|tell me|"
    r"just say|next time|whenever you|when you|once you|if you (?:send|give|tell|ask))\b|"
    r"如果[你您]?(?:需要|[愿願]意|想|要)|需要我|要不要|要我|可以|建[议議]|[无無]法|不能|不[会會]|不再|[没沒][有办辦]?法|告[诉訴]我|"
    r"(?<![申邀])[请請](?!稍[等候]|放心|耐心|求)|(?:^|,)[你您](?!好|的|放心)[^我]*$|(?:[他她它]|系[统統]|[说說])[^我,]*$"
)
# Chinese leaves the subject out, so "in 5 minutes, look again" may be advice. These show that it is not.
_MINE_IN_CHINESE = re.compile(
    rf"我|再[来來]|[帮幫为為替给給跟向知诉訴]{_YOU}|[还還仍正]在|[还還尚][没沒未]|中[,，。]|稍[等候]|"
    r"^(?:好的?|嗯|行|收到|那)?,? ?(?:大?[约約概])?[过過等待]? ?(?:\d|稍|[会會])"
)
_QUOTED = r'"[^"]*"|“[^”]*”|「[^」]*」'
_SUBJECT_LINE = re.compile(r"^\W*(?:subject|主[题題旨])\W*[:：]", re.I | re.M)
_WRITES_FOR_OTHERS = re.compile(
    r"\b(?:translate|proofread|rewrite|rephrase|draft|how do (?:i|you) say|"
    r"write (?:me )?an? (?:\w+ )?(?:e-?mail|message|reply|letter|"
    r"story))\b|翻[译譯]|[润潤]色|起草|怎[么麼][说說]|[写寫]一?[封篇段]",
    re.I,
)
_AHEAD = re.compile(
    r"(?:\b(?:in|after|within|wait(?:ing)?(?: for)?|every|give (?:it|me)|"
    r"(?:set|timer|alarm|reminder) for)|[过過等待隔每]|需要|[给給]我)"
    r"(?: ?(?:about|around|roughly|approximately|another|just|~|大?[约約概]|[个個上]))* ?$"
)
_AHEAD_BEHIND = re.compile(r" ?(?:左右)?(?:[之以]?[后後内內]|later\b|from now\b|timer\b)")
_BEFORE, _BEFORE_BEHIND = re.compile(r"提[前早] ?$|前 ?$"), re.compile(r" (?:before|ahead|early|earlier|in advance)")
_RECURS = re.compile(r"\b(?:every|each|daily|weekly|monthly|hourly|on weekdays)\b|每|天天")
_CLAUSE_END = re.compile(r"[,;](?! ?\d{4})| so | because |—")
_NO_SUBJECT = re.compile(
    r"\b(?:remind\w*|will|shall|you|your|the|that|this|and|for|about|please|sure|okay|yes|set|have|just|can|could|"
    r"would|really|still|again|then|forget|don't|today|tomorrow|tonight|every|next|noon|morning|evening|afternoon|"
    r"\w+days?|days?|seconds?|minutes?|hours?|thanks|course|promised?|right)\b|"
    r"提醒|[记記]得|[我你您的了吗嗎吧呢会會好请請在再后後分钟鐘小时時点點半天明今早晚上下午每是对對放心嗯到候]"
)


@dataclass(frozen=True)
class Promise:
    kind: Literal["check", "reminder"]
    sentence: str
    schedule: Schedule | None

    @property
    def says_again(self) -> bool:
        return bool(re.search("again|another|再|又", self.sentence))


def writes_for_others(message: str) -> bool:
    """Whether a message asks for a draft or a translation, whose promises are then not the agent's own."""
    asks = re.search(r"remind (?:me|us)|提醒我", re.sub(_QUOTED, "", own_words(message[:_MAX_CHARACTERS])), re.I)
    return bool(_WRITES_FOR_OTHERS.search(message[:200])) and not asks


def is_about(text: str, reminder: str, share: float = 1) -> bool:
    """Whether the reminder has at least that `share` of the text's content words."""
    return len((subject := _subject(text)) & _subject(reminder)) >= len(subject) * share


def _subject(text: str) -> set[str]:
    return set(re.findall(r"[a-z]{3,}|[\u4e00-\u9fff]", _NO_SUBJECT.sub(" ", times.normalize_text(text))))


def promises_in(reply: str, now: datetime, zone: tzinfo, asked: str = "") -> Iterator[Promise]:
    """Yield a reply's promises. A check counts only if it is put off until later.

    The day may be named in the sentence before, or in the message that `asked` for it.
    """
    words = ""
    for sentence in () if _SUBJECT_LINE.search(reply[:200]) else sentences(own_words(reply[-_MAX_CHARACTERS:])):
        before = words
        words = times.normalize_text(re.sub(_QUOTED, "…", sentence[: 2 * _MAX_SENTENCE]))
        if len(words) > _MAX_SENTENCE or words.rstrip(" )").endswith(("?", "吗", "嗎")):
            continue
        reminds, watches = _REMINDS.search(words), _KEEPS_WATCH.search(words)
        in_chinese = _CHECKS_IN_CHINESE.search(words) if _MINE_IN_CHINESE.search(words) else None
        found = reminds or watches or _CHECKS.search(words) or in_chinese or _DOES_LATER.search(words)
        if not found or _NOT_MINE.search(words[: found.end()]):
            continue
        schedule = _schedule_near(words, found.end(), now, zone, (before, times.normalize_text(asked[:_MAX_SENTENCE])))
        if reminds or watches or schedule or _LATER.search(words):
            yield Promise("reminder" if reminds else "check", sentence, schedule)


def time_asked_for(message: str, now: datetime, zone: tzinfo) -> Schedule | None:
    words = times.normalize_text(message[:_MAX_SENTENCE])
    asks = re.search(r"remind|ping|wake|提醒|叫|喊", words)
    return _schedule_near(words, asks.end() if asks else 0, now, zone)


def _schedule_near(words: str, at: int, now: datetime, zone: tzinfo, around: Sequence[str] = ()) -> Schedule | None:
    """Read the time of the promise at `at`. Its own clause counts first, since another may time the event itself."""
    ends = list(_CLAUSE_END.finditer(words))
    start = max((each.end() for each in ends if each.end() < at), default=0)
    end = min((each.start() for each in ends if each.start() >= at), default=len(words))
    clause, rest = words[start:end], f"{words[:start]} {words[end:]}"
    for span, match in times.durations_in(clause):
        if _BEFORE.search(clause[: match.start()]) or _BEFORE_BEHIND.match(clause, match.end()):
            event = times.moment_in(f"{clause.replace(match[0], ' ')} {rest}", now, zone, is_spoken=True)
            is_clear = event and event.has_hour and event.moment - span > now and not _RECURS.search(words)
            return Schedule(at=event.moment - span) if event and is_clear else None
    own = times.moment_in(clause, now, zone, is_spoken=True)
    if own and own.has_hour and not times.names_a_day(clause):
        # Its day, and whether it is the evening, may be elsewhere.
        days = (x for x in (rest, *around) if times.names_a_day(x) or _RECURS.search(x))
        clause = f"{clause} {times.without_the_hour(next(days, rest))}"
    return _schedule_in(clause, now, zone) or (None if own and own.has_hour else _schedule_in(words, now, zone))


def _schedule_in(words: str, now: datetime, zone: tzinfo) -> Schedule | None:
    words = re.sub(r"每(?=[个個]?小[时時])", "每1", words)
    words = re.sub(r"\b(?:every|each) (hour|minute)\b|\b(hour)ly\b", r"every 1 \1\2", words)
    for span, match in reversed(times.durations_in(words)):
        before = words[: match.start()]
        is_ahead = _AHEAD.search(before) or _AHEAD_BEHIND.match(words, match.end())
        if span and is_ahead and not re.search(r"[点點时時]$", before):
            return Schedule(at=now + span, every=span if _RECURS.search(before[-8:]) else None)
    if not (found := times.moment_in(words, now, zone, is_spoken=True)) or found.moment <= now:
        return None
    if not _RECURS.search(words):
        return Schedule(at=found.moment)
    local = found.moment.astimezone(zone)
    weekdays = times.weekdays_in(words)
    if re.search(r"weekdays?\b|workday|工作日|[周週]1 ?[到至]|monday (?:to|through)", words):
        days = "* * 1-5"
    elif re.search(r"\b(?:every|each) month|monthly|每[个個]?月", words):
        days = f"{local.day} * *" if re.search(r"\d ?(?:[日号號]|st|nd|rd|th)", words) else ""
    elif weekdays:
        days = f"* * {','.join(str(each + 1) for each in weekdays)}" if not re.search(r"other|隔|[双雙]", words) else ""
    elif re.search(r"\b(?:every|each) (?:day|morning|afternoon|evening|night)|daily|每[天日早晚]|天天", words):
        days = "* * *"
    else:
        days = ""
    return Schedule(cron=f"{local.minute} {local.hour} {days}") if days else None
