"""Recognises a message that is nothing but "stop", in English or Chinese."""

import re

_STOP = re.compile(
    r"\W*(?:(?:please\W+)?stop(?:\W+(?:it|now|please|stop))*"
    r"|(?:[请請快先]|[马馬]上|立[刻即])*(?:(?:[暂暫]?停(?:止|下[来來]?|一下)?|[别別]做了|住手)[吧啊呀]?\W*)+)\W*",
    re.I,
)


def is_bare_stop(text: str) -> bool:
    return len(text) < 100 and bool(_STOP.fullmatch(text))
