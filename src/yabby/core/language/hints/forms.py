"""Tells the form of a text: its language, whether it asks, and whether it agrees. Give it `plain` text."""

import re

_ENGLISH = re.compile(
    r"\b(?:the|and|you|your|it|its|this|that|with|for|of|to|is|are|have|has|not|my|i|i'\w+|will|be|at|from|what|how|"
    r"who|why|which|ok|okay|yes|sure|done|thanks|please|just|can|could|would|should|don'?t|got|all|any|but|when|now|up|"
    r"out|on|or|by|we|they|she|there|here|about|each|since|than|then|some|more|one|two|get|give|make|tell|time|day|"
    r"good|\w+ing|\w{3,}ed|\w{3,}ly)\b"
)
_NOT_ENGLISH = re.compile(
    r"[^\W\d_a-z\u3400-\u9fff]|\b(?:el|la|lo|los|las|de|en|que|por|para|con|una?|uno|del|te|mi|tu|se|le|les|je|pas|"
    r"est|et|du|dans|der|das|und|ich|mir|nicht|ist|bitte|che|non|il|di|sono|na|em|com|het|een|niet|ik|yang|dan|ini|"
    r"aku|saya|nie|jest|och|inte|ang|bir)\b"
)
_HAN, _KANA_OR_HANGUL = re.compile(r"[\u3400-\u9fff]"), re.compile(r"[\u3040-\u30ff\uac00-\ud7af]")
_QUESTION = re.compile(
    r"[?？؟吗嗎][\W_]{0,5}$|^¿|^\W{0,5}(?:(?:wh(?:at|o|y|ere|ich)|how)\b(?! i )|(?:is|are|was|were|does|did|"
    r"do (?:i|you|we))\b)|"
    r"(?:[什甚][么麼]|怎[么麼样樣]|多少|啥(?![时時]候都)|哪[里裡个個些])(?!.{0,12}[都也])"
)
_ASKS_A_FAVOUR = re.compile(
    r"\b(?:can|could|would|will) (?:you|u|we)\b|\bok(?:ay)?\?|可以|能不?能|你能|好[吗嗎]|行[吗嗎]"
)
_ACKNOWLEDGES = re.compile(
    r"\W*(?:(?:ok\w*|kk?|sure|right|alright|got|understood|noted|will|fair|of course|certainly|absolutely|deal|"
    r"agreed|roger|no problem|makes sense|sounds good|sorry|done)\b|"
    r"[好行嗯得遵]|是的|收到|明白|[了瞭]解|知道|[没沒][问問][题題]|$)"
)
_STATES_A_FACT = re.compile(r"\b(?:i|my|our|we|is|are|\w+s me)\b|'s\b|(?<![帮幫给給跟替诉訴])我|(?<![还還])是")


def plain(text: str) -> str:
    return text.casefold().replace("’", "'").replace("，", ",").strip()


def is_other_language(text: str) -> bool | None:
    """Whether the text is in neither English nor Chinese, or None if it gives no sign."""
    if _KANA_OR_HANGUL.search(text) or _HAN.search(text):
        return bool(_KANA_OR_HANGUL.search(text))
    foreign, english = len(_NOT_ENGLISH.findall(text)), len(_ENGLISH.findall(text))
    return foreign >= english if foreign or english else None


def is_a_question(text: str) -> bool:
    return bool(_QUESTION.search(text)) and not _ASKS_A_FAVOUR.search(text)


def has_content(text: str) -> bool:
    """Whether the text is more than a greeting or a bare yes or no."""
    return len(text.split()) > 2 or sum(each.isalpha() and not each.isascii() for each in text) > 4


def opens_with_agreement(text: str) -> bool:
    return bool(_ACKNOWLEDGES.match(text))


def may_state_a_fact(text: str) -> bool:
    """Whether the text is about its writer, or says what something is."""
    return bool(_STATES_A_FACT.search(text))
