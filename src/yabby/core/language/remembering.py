"""Recognises a request to remember, and a promise to, in English or Chinese."""

import re
from collections.abc import Iterator

from yabby.core.language.sentences import own_words, sentences

MAX_MEMORY_CHARACTERS = 2_000
_SHORT_MESSAGE = 500

_LEAD = r"(?:^\W*|[,;:—–(-] ?|\b(?:please|pls|btw|and|also|just|always|so|but|now|oh|ok|okay|hey|to|you|should|must) )"
_ASKS = re.compile(
    rf"{_LEAD}(?:remember\b|memori[sz]e\b|(?:don'?t|do not|never) (?:ever )?forget\b(?! to\b)|"
    r"(?:keep|bear) (?:\w+ )?in mind\b|(?:make|take) (?:a )?note(?::| of| that| about|\W*$)|"
    r"note(?::| (?:that|this|down|to self|my)\b)|(?:write|jot) (?:(?:this|that|it) )?down\b|"
    r"(?:save|store|keep) (?:this|that)(?: for later|:)|update your (?:memory|notes)|for (?:future|later) reference\b|"
    r"(?:save|store|add|commit|put)\b.{0,80}\b(?:to (?:your )?memory|(?:in|to) your (?:memory|notes))\b)|"
    r"\bremember (?:that|this|it)\W*$",
    re.I,
)
_RECALLS = re.compile(
    r"\b(?:(?:do|did|don't|if|whether) you|I|we|he|she|they) (?:(?!want|need|"
    r"like)[\w']+ ){0,2}(?:remember|memori[sz]e)|"
    r"\bhow\b.{0,20}\b(?:remember|memori[sz]e)|\byou remember (?:wh|how|if)|"
    r"(?<!you )(?<!please )\bremember\b(?!,|:).*\?$",
    re.I,
)
_TAG = re.compile(
    r"[,，] ?(?:ok(?:ay)?|right|will you|got it|好[吗嗎不]|行[吗嗎]|可以[吗嗎]|知道了?[吗嗎])[?？]?$", re.I
)
_NOTE = "(?<![忘笔筆日登标標游遊惦传傳没沒难難不])[记記]"
_OPENS_IN_CHINESE = re.compile(
    rf"^\W*(?:[请請你]|[帮幫给給替]我|一定|要|[务務]必)*(?:{_NOTE}住|牢[记記])(?!了?[吗嗎没沒]|[了的]\W*$)"
)
_ASKS_IN_CHINESE = re.compile(
    rf"(?<![能好])(?<!^我){_NOTE}(?:住|牢|好(?!了)|[着著]|[录錄]?一下|下(?![了载載午]))(?![了不的])|牢[记記]|"
    r"(?:[别別]|不要|不[许許])忘|(?:^|[请請要，,：: ])[记記]得(?!上次|小[时時]候|"
    r"以前|那)|[请請][记記][录錄]|^[备備]忘[：:]|"
    r"保存一下我的|存起[来來][：:]|(?:[存写寫加][到进進入]|更新一?下?).{0,4}[记記][忆憶]|[写寫][到进進]你的[笔筆][记記]"
)
_WONDERS_IN_CHINESE = re.compile(r"[吗嗎么麼呢?？]$|[记記]不[记記]得|[什甚][么麼]|怎[么麼样樣]|如何")
_POLITE_IN_CHINESE = re.compile(rf"(?:你能|可以|[帮幫]我|能不能).{{0,4}}{_NOTE}(?:住|一下)(?!多少)")
_FORBIDS = re.compile(
    r"\b(?:don'?t|do not|never|no need to) (?:\w+ )?(?:save|remember|store|record|note|write \w+ down)\b|"
    r"\boff the record\b|(?:不用|不必|不要|[别別])(?:[记記]|保?存)",
    re.I,
)
_PROMISES = re.compile(
    r"(?:\bI(?:'ll| will| shall|'m going to| am going to)|^\W*will) (?:(?!not\b|never\b)\w+ ){0,3}"
    r"(?:remember|(?:keep|bear) .{0,30}?in mind|make a note|(?:note|save) (?:that|this|it)\b(?! (?:to|as|in) [\w/]+\.)|"
    r"write \w+ down|add .{0,30}to my (?:memory|notes))|"
    r"\bI(?: won't| will not|(?:'ll| will) never) forget|"
    r"(?<!as )\bI(?:'ve| have)? (?:now |just )?(?:noted|memori[sz]ed|made a note|"
    r"(?:written|wrote|jotted) (?:\w+ )?down)|"
    r"\b(?:saved|stored|added|committed|recorded|written)\b.{0,40}\b(?:to (?:my )?|in my )(?:\S+ )?(?:memory|notes)\b|"
    r"\bI(?:'ve| have) (?:updated my (?:memory|notes)|saved (?:that|this|it)\W*$)|\bmemory updated|"
    r"^\W*(?:(?:ok|okay|got it|duly|sure|done)\W+)*(?:noted|remembered|saved)(?:\W*$|[,:;—–-]| that\b| for\b)|"
    r"(?<![没沒法能不请請你要])[记記](?:住|下|[录錄]?好)[了啦]|[会會][记記]得|(?:我|[会會]|已)牢[记記]|我.{0,3}不[会會]忘|"
    r"(?:我|[会會]|已[经經]?)(?:一定|[帮幫为為]你|牢牢|好好|把.{1,4})*[记記](?:住|下|[着著]|在心)|"
    r"已[经經]?(?:[帮幫为為]你)?[记記][录錄](?!到)|已[经經]?(?:保?存[到入进進]|更新).{0,3}[记記][忆憶]",
    re.I,
)
_DENIES = re.compile(r"\b(?:not|cannot|can't|haven't|nothing|if|whether)\b|不[会會能]?$|[无無]法|[没沒][有法]?$", re.I)
_FILLER_WORDS = re.compile(
    r"\b(?:remember|forget|please|that|this|the|and|you|your|for|don't|keep|mind|note|make|can|could|down|write|"
    r"memory|save|okay|too|also|just|good|are|have|has|with|from|now|always)\b|"
    r"[记記]住|[记記]得|[记記]一?下|[别別]忘了?|[请請帮幫我你的了吧这這那个個哦啊是对對]",
    re.I,
)
_ABOUT_THE_LAST = re.compile(
    r"\W*(?:(?:please|ok|and|can you|could you|remember|note|make a note of|keep|"
    r"in mind|write|down|don't forget|that|this"
    r"|it|too|for me|for later|[请請帮幫我你把一下哦啊了吧]|[这這那][个個点點些]?|[记記][住得]?|[别別]忘)\W*)+",
    re.I,
)


def forbids_saving(message: str) -> bool:
    return bool(_FORBIDS.search(message.replace("’", "'")))


def refers_to_previous_message(request: str) -> bool:
    """Whether a request has no content of its own, as "Remember that." has none."""
    return len(request) < 50 and bool(_ABOUT_THE_LAST.fullmatch(request.replace("’", "'")))


def request_to_remember(message: str) -> str | None:
    """Return what a message asks to remember: all of a short one, and what follows each request in a long one."""
    text = own_words(message)
    if not re.search(r"remember|memor|forget|mind|note|down|reference|save|store|keep|[记記忘存]", text, re.I):
        return None
    parts = list(sentences(text))
    indexes = [at for at, each in enumerate(parts) if _asks(each.replace("’", "'"))]
    if not indexes or len(text) <= _SHORT_MESSAGE:
        return text.strip() if indexes else None
    return " ".join(parts[each] for each in sorted({x for at in indexes for x in _near(parts, at)}))[
        :MAX_MEMORY_CHARACTERS
    ]


def _near(parts: list[str], at: int) -> Iterator[int]:
    is_list = parts[at].endswith((":", "："))
    yield from range(
        max(0, at - refers_to_previous_message(parts[at])), len(parts) if is_list else min(len(parts), at + 3)
    )


def _asks(sentence: str) -> bool:
    sentence = _TAG.sub("", sentence)
    if _FORBIDS.search(sentence):
        return False
    if _ASKS.search(sentence):
        return not _RECALLS.search(sentence)
    if _OPENS_IN_CHINESE.search(sentence) or (_POLITE_IN_CHINESE.search(sentence) and "怎" not in sentence):
        return True
    return bool(_ASKS_IN_CHINESE.search(sentence) and not _WONDERS_IN_CHINESE.search(sentence))


def promises_to_remember(reply: str) -> bool:
    for sentence in sentences(reply.replace("’", "'")):
        found = _PROMISES.search(sentence)
        if found and not _DENIES.search(sentence[: found.start()]) and not sentence.endswith(("?", "？")):
            return True
    return False


def _content_words(text: str) -> set[str]:
    rest = _FILLER_WORDS.sub(" ", text.casefold())
    return {each[:5] for each in re.findall(r"[a-z]{3,}", rest)} | set(re.findall(r"[^\x00-\u3040\uff00-\uffef]", rest))


def covers_request(written: str, request: str) -> bool:
    """Whether the saved text covers a request. It may reword it, but not leave out a number or half of it."""
    wanted, numbers = _content_words(request), set(re.findall(r"\d+", request))
    has_words = len(wanted & _content_words(written)) >= len(wanted) / 2
    return bool(written) and has_words and numbers <= set(re.findall(r"\d+", written))
