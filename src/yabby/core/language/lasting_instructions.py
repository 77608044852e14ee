"""Recognises the owner's sentences that should outlast one task, such as "never mail my boss".

It errs toward finding too many, since one that was meant for a single task costs only a few tokens.
"""

import re
from collections.abc import Iterator

from yabby.core.language.rule_sentences import parse_rule
from yabby.core.language.sentences import own_words, sentences
from yabby.core.values import Instruction

MAX_INSTRUCTION_CHARACTERS = 500
_SHORT_MESSAGE = 250
"""The length up to which a message is kept whole, so that "it" and "except" keep their meaning."""
_OPENING = r"(?:^|[,;:—–(] ?|\b(?:please|pls|and|but|so|just|also|ok|okay|hey|actually|now|you|to) )\W*"
_LASTING = re.compile(
    r"from (?:now|here|today) on|going forward|in (?:the )?future|henceforth|until (?:I|further)|at all times|"
    r"starting (?:today|now)|next time|for the rest of|by default|\b(?:standing|ground|house) (?:rule|instruction)|"
    r"\b(?:whenever|every time|each time|any time) (?:you|I)\b|\bwhen I say\b|"
    rf"{_OPENING}(?:always|no matter)\b|"
    r"以[后後]|今[后後]|往[后後]|[从從][现現今]|永[远遠]|始[终終]|一律|每次|每[当當]|任何[时時]候|凡是|下次|默[认認]|"
    r"(?:之[后後]|接下[来來]).{0,6}(?:都|所有)",
    re.I,
)
_FORBIDS = re.compile(
    r"(?<!\bi )(?<!\bthey )(?<!\bhe )(?<!\bshe )(?<!'ve )(?<!have )(?<!has )(?<!had )(?<!was )(?<!\bis )"
    r"\b(?:don'?t|do not|never|must not|mustn'?t)\b(?! (?:know|think|mind|worry|understand|care)\b)|"
    rf"{_OPENING}(?:stop \w+ing|avoid|only|no more|no \w+(?:ing|s)\b|refrain|hold off|not \w+|stay (?:out|away)|"
    r"leave\b.{0,40}\balone|wait for|run it by|get my)\b|\byou(?: are|'re)? (?:may not|can'?t|cannot|shouldn'?t|not )|"
    r"\bI (?:don'?t|do not|never) want\b|\b(?:propose|suggest|draft|read|look)[ -]only|\b\w+ nothing\W*$|"
    r"\boff[ -]limits|hands off|under no circumstances|on no account|"
    r"\binstead of\b|\b(?:private|secret|between us)\W*$|"
    r"\b(?:before|without|unless|until)\b.{0,50}\b(?:ask\w*|check\w*|confirm\w*|approv\w*|permission|consent|say|ok)\b|"
    r"\b(?:ask|check|confirm|let me know|tell me|warn me)\b.{0,30}\b(?:first|before)\b|"
    r"\bmy (?:approval|permission|consent|go-ahead|sign-off|ok|okay)\b|"
    r"不要(?![紧緊])|不[许許准得用]|不可以?|不能|[严嚴]禁|禁止|勿|[绝絕][对對]?不|永不|千[万萬]|保密|只.{1,8}[，,]不|"
    r"(?<![特分个個区區告类類级級性差识識])[别別](?![人的墅处處担擔客])|只[能许許准可用提做读讀]|"
    r"(?:先|前.{0,6})(?:[问問]|跟我|和我|[征徵]|[确確][认認])|[问問]我|我的?.{0,4}(?:同意|允[许許]|批准)",
    re.I,
)
_PREFERS = re.compile(
    rf"{_OPENING}(?:use|be|keep|cc|prefer|treat|assume|make sure|stick to|remember to|call me|address me|"
    r"(?:reply|answer|respond|write|speak|talk)\b.{0,20}\bin)\b|\bI(?: always|'d| would)? (?:prefer|rather)\b|"
    r"^\W*(?:rules?\b|(?:if|when)\b.{5,80}, (?!I\b|it\b|the\b|we\b))|"
    # These take an earlier one back.
    r"\b(?:fine|ok|okay|allowed) (?:now|again)\b|\byou (?:can|may) (?:now|"
    r"go ahead)|\b(?:ignore|forget) (?:what I|that|my)|"
    r"一定要|都要|都用|要先|所有.{1,6}用|[请請](?:使?用|[说說])|用.{1,6}(?:回[答复覆]|交流)|回[答复覆].{1,4}[点點]|叫我|[称稱]呼我|"
    r"[规規][则則矩]|[记記][住得]|[现現]在可以|可以.{1,8}了",
    re.I,
)
# Weak signs: they are in "Invoices must go to Anna", but also in many a single task or pasted text.
_MAY_BE = re.compile(
    r"(?<!\bi )\b(?:must|shall|should|always|forbidden|prohibited)\b(?! (?:delete|send))|必[须須]|[务務]必", re.I
)
_ONE_TASK = re.compile(r"^\W*你(?:必[须須]|[务務]必)把")
_ONLY_ASKS = re.compile(
    r"^\W*(?:wh\w+|how|is|are|was|do|does|did|should|have)\b(?! not)(?!.*, ?(?:ok|okay)\?$).*\?$|"
    r"(?:[什甚][么麼]|怎[么麼样樣]|哪|要不要|能不能).*[?？]$",
    re.I,
)
_ITEM = re.compile(r"\s*(?:(?:[-*+•]|\d{1,2}[.)、])\s*|(?=.{1,40}$))")
_WRAPPED = re.compile(r"(?<=[a-z,]) *\r?\n(?=[a-z])")

FROM_NOW_ON = re.compile(
    r"from now on|in future|\balways\b|\bnever\b|以[后後]|今[后後]|[从從][现現]在|永[远遠]|[总總]是", re.I
)


def instructions_in(message: str) -> Iterator[Instruction]:
    own, found = own_words(message), list[Instruction]()
    heading: Instruction | None = None
    for line in filter(str.strip, _WRAPPED.sub(" ", message).splitlines()):
        if heading and (item := _ITEM.match(line)):
            found.append(
                Instruction(text=line[item.end() :].strip()[:MAX_INSTRUCTION_CHARACTERS], strength=heading.strength)
            )
            continue
        parts, heading = list(sentences(line)), None
        for sentence, after in zip(parts, [*parts[1:], ""], strict=True):
            strength, text = _score(sentence)
            if strength:
                if re.match(r"except|unless|but\b|除[了非]|但", after, re.I):
                    text += f" {after[:MAX_INSTRUCTION_CHARACTERS]}"
                is_pasted = len(own) < len(message) and sentence[:20] not in own
                found.append(Instruction(text=text, strength=1 if is_pasted else strength))
                heading = found[-1] if sentence.endswith((":", "：")) else None
    if found and len(message) <= _SHORT_MESSAGE:
        found = [Instruction(text=" ".join(message.split()), strength=max(each.strength for each in found) + 1)]
    yield from found


def _score(sentence: str) -> tuple[int, str]:
    """Return how surely a sentence is an instruction, and its text. A very long one is cut around the key phrase."""
    plain = sentence.replace("’", "'")
    forbids, lasts, prefers = (each.search(plain) for each in (_FORBIDS, _LASTING, _PREFERS))
    found = forbids or lasts or prefers or (not _ONE_TASK.match(plain) and _MAY_BE.search(plain))
    if not found or _ONLY_ASKS.search(plain):
        return 0, ""
    start = max(0, found.start() - MAX_INSTRUCTION_CHARACTERS // 3) if len(sentence) > MAX_INSTRUCTION_CHARACTERS else 0
    text = sentence[start : start + MAX_INSTRUCTION_CHARACTERS]
    weights = [(4, forbids), (4, lasts), (2, prefers and not forbids), (2, parse_rule(text))]
    return 1 + sum(weight for weight, applies in weights if applies), text
