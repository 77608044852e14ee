"""Recognises a request to be reminded, as opposed to a request for work that takes a while."""

import re

_REMINDS = re.compile(
    r"\bremind|\btimer\b|\balarm\b|\b(?:wake|nudge) me\b|提醒|[叫喊]醒?我|[闹鬧][钟鐘铃鈴]|[计計][时時]", re.I
)
_TELLS = re.compile(r"\b(?:tell|ping|alert|notify|message|text|buzz) me\b|\blet me know\b|(?:通知|告[诉訴])我", re.I)
_DEPENDS_ON_SOMETHING = re.compile(
    r"\b(?:when|once|if|whether|what|how|check|look|done|ready|finish\w*)\b|如果|是否|好了|完|查|看看|[结結]果", re.I
)


def asks_for_a_reminder(message: str) -> bool:
    text = message[:2_000]
    return bool(_REMINDS.search(text) or (_TELLS.search(text) and not _DEPENDS_ON_SOMETHING.search(text)))
