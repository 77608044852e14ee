"""Reads the time of a promise, and has the few wordings that are surely promises.

Those wordings decide only when the second look gives no answer.
"""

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
_I_WILL = r"(?:\bi(?:'ll| will| shall|'m going to)|\blet me)(?: also| then)? "
_REMINDS = re.compile(
    rf"{_I_WILL}(?:(?:remind|ping|buzz|nudge|wake) you\b(?! (?:that|when|once|if))|send you a reminder)|"
    r"\bi(?:'ve| have) set (?:a|1|the) reminder|(?:我[会會]?[^,]{0,16}|[后後][会會]?)提醒[你您]"
)
_CHECKS = re.compile(
    rf"{_I_WILL}(?:check|look|try|retry|get back to you|let you know)\b|"
    r"(?:我[^,]{0,12}再[来來]?|[后後]我?再[来來])(?:[检檢]查|[确確][认認]|[查看试試])|[后後]我[会會]通知[你您]"
)
_LATER = re.compile(r"\b(?:later|shortly|(?:when|once) it)\b|稍[后後]|[后後]我[会會]")
_NOT_A_PROMISE = re.compile(
    r"\b(?:if|whenever|next time|from now on)\b|如果|以[后後]|需要|要我|可以|建[议議]|"
    r"[无無]法|[没沒][有办辦]?法|不[能会會再]|已[经經]|[说說]"
)
_QUOTED = r'"[^"]*"|“[^”]*”|「[^」]*」'
_WRITES_FOR_OTHERS = re.compile(
    r"\b(?:translate|proofread|rewrite|rephrase|draft|how do (?:i|you) say|write)\b|"
    r"翻[译譯]|[润潤]色|起草|怎[么麼][说說]|[写寫]",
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


def is_about(text: str, reminder: str, share: float = 1) -> bool:
    """Whether the reminder has at least that `share` of the text's content words."""
    return len((subject := _subject(text)) & _subject(reminder)) >= len(subject) * share


def _subject(text: str) -> set[str]:
    return set(
        re.findall(r"[^\W\d_\u3400-\u9fff]{3,}|[\u3400-\u9fff]", _NO_SUBJECT.sub(" ", times.normalize_text(text)))
    )


def sure_promises(reply: str, now: datetime, zone: tzinfo, asked: str = "") -> Iterator[Promise]:
    """Yield a reply's plainest promises. A check counts only if it is put off until later.

    The day may be named in the sentence before, or in the message that `asked` for it.
    """
    if _writes_for_others(asked):
        return
    words = ""
    for sentence in sentences(own_words(reply[-_MAX_CHARACTERS:])):
        before = words
        words = times.normalize_text(re.sub(_QUOTED, "…", sentence[: 2 * _MAX_SENTENCE]))
        if len(words) > _MAX_SENTENCE or words.rstrip(" )").endswith(("?", "吗", "嗎")):
            continue
        reminds = _REMINDS.search(words)
        if not (found := reminds or _CHECKS.search(words)) or _NOT_A_PROMISE.search(words[: found.end()]):
            continue
        schedule = _schedule_near(words, found.end(), now, zone, (before, times.normalize_text(asked[:_MAX_SENTENCE])))
        if reminds or schedule or _LATER.search(words):
            yield Promise("reminder" if reminds else "check", sentence, schedule)


def _writes_for_others(message: str) -> bool:
    """Whether a message asks for a draft or a translation, whose promises are then not the agent's own."""
    asks = re.search(r"remind (?:me|us)|提醒我", re.sub(_QUOTED, "", own_words(message[:_MAX_CHARACTERS])), re.I)
    return bool(_WRITES_FOR_OTHERS.search(message[:200])) and not asks


def schedule_named(text: str, now: datetime, zone: tzinfo) -> Schedule | None:
    """Return the time that a phrase such as "in 10 minutes" or "every Monday at 07:00" names."""
    return _schedule_in(times.normalize_text(text[:_MAX_SENTENCE]), now, zone)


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
