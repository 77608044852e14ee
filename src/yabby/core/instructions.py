"""The owner's standing instructions in a conversation. Code picks them out, so no summary can lose or bend one.

It would rather keep a sentence too many: one that was meant for a single task costs only a few tokens.
"""

import re
from collections.abc import Iterator, Sequence

from yabby.core.events import Compacted, Event, InstructionDropped, MessageReceived
from yabby.core.rule_language import predicate_of
from yabby.core.text import estimate_tokens, sentences
from yabby.core.values import Instruction, Label

LONGEST = 500
_SHORT_MESSAGE = 600

_OPENING = r"(?:^|[,;:—–] ?|\b(?:please|and|but|so|just|also|you(?: to)?) )\W*"
_LASTING = re.compile(
    r"from now on|from here on|going forward|in (?:the )?future|henceforth|until (?:I|further)|at all times|"
    r"\b(?:whenever|every time|each time|any time) (?:you|I)\b|\b(?:standing|ground|house) (?:rule|instruction|order)|"
    rf"under no circumstances|on no account|{_OPENING}(?:always|never|no matter)\b|"
    r"\b(?:before|without|unless|until)\b.{0,50}\b(?:ask\w*|check\w*|confirm\w*|approv\w*|permission|"
    r"consent|say so|ok)\b|"
    r"\b(?:ask|check with|confirm with|tell) me (?:first|before)|"
    r"\bmy (?:approval|permission|consent|go-ahead|sign-off)|"
    r"以[后後]|今[后後]|往[后後]|[从從][现現今]|永[远遠不]|始[终終]|一律|每次|每[当當]|任何[时時]候|"
    r"[绝絕][对對]?不|千[万萬]|[严嚴]禁|"
    r"先(?:[问問]|跟我|和我|[征徵]|[确確][认認])|"
    r"(?:未[经經]|[经經][过過]?|得到|等)我.{0,4}(?:同意|允[许許]|[确確][认認]|批准)",
    re.I,
)
_ORDERS = re.compile(
    rf"{_OPENING}(?:don'?t|do not|stop \w+ing|avoid|only|make sure|be sure|no more|refrain|stick to|remember to|"
    r"(?:reply|answer|respond|write|speak|talk)\b.{0,20}\bin|call me|address me|"
    r"keep (?:it|your|all|every|replies|answers)|"
    r"leave\b.{0,40}\balone|stay (?:out|away))\b|\byou(?: are|'re)? (?:must|should|shall|may|can'?t|"
    r"cannot|not (?:allowed|to)|have to|need to)|"
    r"\bI (?:want|need|expect|prefer|don'?t want|do not want|would like|'d like) you|"
    r"\bI(?: always|'d)? (?:prefer|rather)\b|"
    r"\b(?:propose|suggest|draft|read|look)[ -]only|\b\w+ nothing\W*$|\boff[ -]limits|hands off|^\W*rules?\b|"
    r"不要|不[许許准得]|不可以?|不能|禁止|切勿|[请請]勿|"
    r"(?<![特分个個区區告类類级級性差识識])[别別](?![人的墅处處])|必[须須]|[务務]必|一定要|"
    r"只[能许許准可用提做读讀]|都要|要先|[请請]?用.{1,6}(?:回[答复覆]|交流|[写寫])|叫我|[称稱]呼我|"
    r"[规規][则則矩]|[记記]住",
    re.I,
)
_OF_OTHERS = re.compile(r"\b(?:must|mustn't|shall|should|never|always|not allowed|forbidden|prohibited)\b", re.I)
_NO_ORDER = re.compile(r"^\W*(?:never mind|don'?t worry|不要[紧緊]|[别別][担擔]心|[别別]客[气氣])\W*$", re.I)
_ITEM = re.compile(r"\s*(?:[-*+•]|\d{1,2}[.)、])\s*")


def in_force(events: Sequence[Event]) -> list[Instruction]:
    """Oldest first: those that the last compaction kept, and those said since."""
    kept: dict[str, Instruction] = {}
    start = max((at for at, each in enumerate(events) if isinstance(each, Compacted)), default=0)
    for event in events[start:]:
        match event:
            case Compacted():
                kept = {each.text: each for each in event.instructions}
            case MessageReceived(label=Label.OWNER):
                for each in _said_in(event.text):
                    kept.pop(each.text, None)
                    kept[each.text] = each
            case InstructionDropped():
                kept.pop(event.text, None)
    return list(kept.values())


def within(instructions: Sequence[Instruction], tokens: int) -> tuple[list[Instruction], list[Instruction]]:
    """Those that fit, and those that do not. The surest go first and, among them, the oldest and the newest in turn:
    neither a first order nor a last word can then be crowded out by a long paste between them."""
    ranked: list[Instruction] = []
    for strength in sorted({each.strength for each in instructions}, reverse=True):
        alike = [each for each in instructions if each.strength == strength]
        ranked += dict.fromkeys(each for pair in zip(reversed(alike), alike, strict=True) for each in pair)
    fitting = set()
    for each in ranked:
        if (size := estimate_tokens(each.text) + 2) <= tokens:
            fitting.add(each)
            tokens -= size
    return [each for each in instructions if each in fitting], [each for each in instructions if each not in fitting]


def _said_in(message: str) -> Iterator[Instruction]:
    bonus, of_list = int(len(message) <= _SHORT_MESSAGE), 0
    for line in filter(str.strip, message.splitlines()):
        if of_list and (item := _ITEM.match(line)):
            yield Instruction(text=line[item.end() :].strip()[:LONGEST], strength=of_list + bonus)
            continue
        strength = 0
        for sentence in sentences(line):
            strength, text = _judge(sentence)
            if strength:
                yield Instruction(text=text, strength=strength + bonus)
        of_list = strength if line.rstrip().endswith((":", "：")) else 0


def _judge(sentence: str) -> tuple[int, str]:
    """How surely it is one, and its words. Of a very long sentence, those around the telling phrase."""
    plain = sentence.replace("’", "'")
    lasts, orders = _LASTING.search(plain), _ORDERS.search(plain)
    if not (found := lasts or orders or _OF_OTHERS.search(plain)) or _NO_ORDER.match(plain):
        return 0, ""
    start = max(0, found.start() - LONGEST // 3) if len(sentence) > LONGEST else 0
    text = sentence[start : start + LONGEST]
    if sentence.endswith(("?", "？")) and not lasts:
        return 0, ""
    if not (lasts or orders):  # "Invoices must go to Anna", but also "I have never been there"
        return (
            (0, "")
            if re.search(r"\b(?:I|we|he|she|they)(?:'\w+| \w+)? (?:never|always|should|must)", plain, re.I)
            else (1, text)
        )
    return 3 + 2 * bool(lasts) + 2 * bool(predicate_of(text)), text
