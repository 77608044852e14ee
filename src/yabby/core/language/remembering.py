"""Compares a saved fact with the owner's words, and has the few wordings that surely ask or promise to remember.

Those wordings decide when the second look gives no answer.
"""

import re
from collections.abc import Iterator

from yabby.core.language.sentences import own_words, sentences

MAX_MEMORY_CHARACTERS = 2_000
_SHORT_MESSAGE, _MAX_REQUESTS = 500, 100

_ASKS = re.compile(
    r"(?:^\W{0,9}|[,;:—–] ?)(?:(?:please|pls|btw|and|also|oh|ok),? ){0,3}(?:remember(?: (?:that|this|these|my|"
    r"i|it)\b|[:,])|"
    r"(?:don'?t|do not) forget(?: (?:that|i|my)\b|:)|keep in mind\b|make a note\b)|"
    r"(?:^\W{0,9}|[，,；;：:] ?)(?:[请請你]|[帮幫]我|一定|要){0,4}(?:[记記]住(?![了吗嗎没沒的])|[记記]一下|"
    r"[别別]忘了[，,：:我])",
    re.I,
)
_FORBIDS = re.compile(
    r"\b(?:don'?t|do not|never|no need to) (?:\w+ )?(?:save|remember|store|record|note|write \w+ down)\b|"
    r"\boff the record\b|(?:不用|不必|不要|[别別])(?:[记記]|保?存)",
    re.I,
)
_PROMISES = re.compile(
    r"\bI(?:'ll| will) (?:remember|keep (?:that|this|it) in mind)\b|\bI won't forget\b|\bI(?:'ve| have) made a note\b|"
    r"\bsaved (?:that |it )?to (?:my )?memory\b|"
    r"(?:^\W{0,9}|[，,] ?)(?:我|已[经經]?|[会會]|一定|牢牢){1,5}[记記][住下]|^\W{0,9}[记記][住下][了啦]",
    re.I,
)
_ABOUT_THE_OWNER = re.compile(
    r"\b(?:owner|user|call(?:ed)?|name[d]?|them|they|their|her|him|his|she)\b|主人|用[户戶]", re.I
)
_STATES_A_FACT = re.compile(
    r"\b(?:is|are|am|was|has|have|lives|likes|works)\b|'[sm] |是|叫|住在|喜[欢歡]|[过過]敏", re.I
)
_FILLER_WORDS = re.compile(
    r"\b(?:remember|forget|please|that|this|the|and|you|your|for|don't|keep|mind|note|make|can|could|down|write|"
    r"memory|save|okay|too|also|just|good|are|have|has|with|from|now|always)\b|"
    r"[记記]住|[记記]得|[记記]一?下|[别別]忘了?|[请請帮幫我你的了吧这這那个個哦啊是对對]",
    re.I,
)
_OTHER_SCRIPT = re.compile(r"[\u0370-\u1cff\u3040-\ud7af]")
_ANY_WORD = re.compile(r"[\u3040-\ud7af]|[^\W_\u3040-\ud7af]+")
_JOINING_WORDS = "a an the and to your you it s is time reminder 的了和该該要记記得啦喔哦时時间間到"
_INTO = r"(?:\b(?:in|into|to)(?: \w+){0,2} |[到在进進].{0,4})"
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


def sure_request_to_remember(message: str) -> str | None:
    """Return what a message asks to remember: all of a short one, and what follows each request in a long one."""
    text = own_words(message)
    parts = list(sentences(text.replace("’", "'")))
    indexes = [at for at, each in enumerate(parts) if _ASKS.search(each) and not each.endswith(("?", "？", "吗", "嗎"))]
    if not indexes or len(text) <= _SHORT_MESSAGE:
        return text.strip() if indexes else None
    wanted = sorted({x for at in indexes[:_MAX_REQUESTS] for x in _near(parts, at)})
    return " ".join(parts[each] for each in wanted)[:MAX_MEMORY_CHARACTERS]


def _near(parts: list[str], at: int) -> Iterator[int]:
    is_list = parts[at].endswith((":", "："))
    yield from range(
        max(0, at - refers_to_previous_message(parts[at])), len(parts) if is_list else min(len(parts), at + 3)
    )


def surely_promises_to_remember(reply: str) -> bool:
    return any(_PROMISES.search(x) and not x.endswith(("?", "？")) for x in sentences(reply.replace("’", "'")))


def sentence_that_states(fact: str, message: str) -> str | None:
    """Return the message's sentence that has the fact word for word, as a whole clause."""
    wanted = fact.casefold().strip(" .。!！")
    for sentence in sentences(own_words(message)):
        clauses = re.split(r"[,;:，；：] ?", plain := sentence.casefold().rstrip(".。!！"))
        if wanted in (plain, *clauses) and _STATES_A_FACT.search(wanted) and not plain.endswith(("?", "？")):
            return sentence
    return None


def _content_words(text: str) -> set[str]:
    rest = _FILLER_WORDS.sub(" ", text.casefold())
    words = {each[:5] for each in re.findall(r"[^\W\d_\u3040-\uffff]{3,}", rest)}
    return words | set(re.findall(r"[^\x00-\u3040\uff00-\uffef]", rest))


def covers_request(written: str, request: str) -> bool:
    """Whether the saved text covers a request. It may reword it, but not leave out a number or half of it."""
    wanted, numbers = _content_words(request), set(re.findall(r"\d+", request))
    has_words = len(wanted & _content_words(written)) >= len(wanted) / 2
    return bool(written) and has_words and numbers <= set(re.findall(r"\d+", written))


def draws_on(line: str, sources: str) -> bool:
    """Whether most of a line's words, after any label such as "Name:", are words of the sources."""
    words = _all_words(re.sub(r"^[^:：]{1,20}[:：](?!//)", "", line))
    return bool(words) and len(words & _all_words(sources)) >= len(words) / 2


def shares_words(text: str, other: str) -> bool:
    return bool(_content_words(text) & _content_words(other))


def _all_words(text: str) -> set[str]:
    """Return the content words, and the short names and numbers that those leave out."""
    return _content_words(_ABOUT_THE_OWNER.sub(" ", text)) | set(re.findall(r"\b[A-Z][a-z]\b|\d+", text))


def retells(text: str, sentence: str) -> bool:
    """Whether a text says what a sentence does, and not much more."""
    words = _content_words(text)
    return bool(words) and len(words & _content_words(sentence)) >= len(words) / 2


def is_translation(text: str, request: str) -> bool:
    """Whether a text may be a request of one sentence in another script. No number may be lost."""
    is_other_script = bool(_OTHER_SCRIPT.search(text)) != bool(_OTHER_SCRIPT.search(request))
    has_the_numbers = set(re.findall(r"\d+", request)) <= set(re.findall(r"\d+", text))
    return is_other_script and has_the_numbers and len(list(sentences(request))) == 1


def has_only_words_of(text: str, sources: str) -> bool:
    """Whether every word of a text, even a "not", stands in the sources. Words that only join others are let pass."""
    own, known = (set(_ANY_WORD.findall(each.casefold())) for each in (text, f"{sources} {_JOINING_WORDS}"))
    return own <= known


def names_a_file_in(request: str, target: str) -> bool:
    """Whether a request says to save in a file that a call's target has, as "bike.md" and "in my bike notes" do."""
    said, files = request.casefold(), re.finditer(r"([^\s/>\"'.]{2,})\.\w{1,4}\b", target[:2_000].casefold())
    return any(each[0] in said or re.search(f"{_INTO}{re.escape(each[1])}", said) for each in files)
