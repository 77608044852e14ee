"""Parses a rule's sentence, in English or Chinese. The second look reads only those that this cannot.

Words that are not understood, as in "never delete mail from my boss", may narrow the rule in ways that the gate cannot
see. The rule then covers the wider case, and asks where it would have refused.
"""

import re
from typing import Literal, NamedTuple

from yabby.core.values import CALENDAR, COMMANDS, FILES, WEB

# The words for each kind of action, which classify both a rule's verbs and a tool's.
ACTION_VERBS = {
    "delete": r"delet\w*|remov\w*|eras\w*|trash\w*|wip(?:e|ing)|purg\w*|destroy\w*|rm|[删刪]除?|清[空除]|移除",
    "send": r"send\w*|post(?:ing)?|publish\w*|upload\w*|shar(?:e|ing)|forward\w*|reply(?:ing)?|"
    r"[发發][送布佈]?|寄|上[传傳]|[转轉][发發寄]|分享|回[复覆]",
    "change": r"chang\w*|edit\w*|modif\w*|(?:over)?writ(?:e|ing)|alter(?:ing)?|updat\w*|touch(?:ing)?|"
    r"修改|更改|改[动動]?|[编編][辑輯]|覆[盖蓋]|[动動碰]",
    "spend": r"spend\w*|pay(?:ing|ments?)?|buy\w*|purchas\w*|花[钱錢]|付[款钱錢]|支付|[购購]?[买買]|下[单單]",
    "read": r"read(?:ing)?|fetch\w*|visit\w*|open(?:ing)?|brows\w*|[读讀]取?|查看|打[开開]|[访訪][问問]|[浏瀏][览覽]",
    "search": r"search\w*|搜[索尋]",
    "run": r"run(?:ning)?|execut\w*|start(?:ing)?|[运運执執]行",
}

_NO_ASKING = r"(?:don'?t|do not|never|no need to|needn'?t|stop) (?:ever |need to |have to )?(?:ask|check|confirm)\w*"
_NO_ASKING += r"|(?:不用|不必|不要|不需要?|[别別]|[无無]需)再?先?(?:[问問]|[询詢][问問]|[确確][认認])"
_ASK = r"ask\w*|check\w* with|confirm\w*|permission|approv\w*|consent|unless|until|without|"
_ASK += r"(?<![访訪])[询詢]?[问問][过過]?|[确確][认認]|同意|批准|[许許]可|允[许許]|[点點][头頭]|[过過]目|除非"
_NEVER = r"never|don'?t|do not|must not|mustn'?t|may not|can ?not|can't|should not|shouldn'?t|no|not allowed|forbidden|"
_NEVER += r"deny|nothing|不[要许許准得能可]以?|禁止|[别別勿]|[绝絕]不|永不"
_SUBJECTS = {
    "mail": r"e-?mails?|g?mails?|inbox|mailbox|(?:[电電]子)?[邮郵][件箱]|信[件箱]",
    "calendar": r"calendars?|appointments?|meetings?|日[历曆程]|行事[历曆]",
    FILES: r"files?|folders?|director(?:y|ies)|documents?|photos?|notes?|"
    r"文件[夹夾]?|[档檔]案|[资資]料[夹夾]|目[录錄]|文[档檔]|照片|[笔筆][记記]",
    WEB: r"web|internet|online|network|(?:web)?sites?|[上联聯][网網]|[网網][页頁站络絡路]",
    COMMANDS: r"(?:shell )?commands?|shell|scripts?|命令|指令|[脚腳]本",
}
_USE = r"us(?:e|ing)|access\w*|go(?:ing)?|使用"
_FILLER = r"always|ever|please|first|before|me|my|i|you|your|the|an?|any\w*|all|every\w*|of|in|on|to|from|under|inside|"
_FILLER += r"or|and|for|at|it|them|are|money|things?|stuff|from now on|"
_FILLER += r"任何|所有|[东東]西|之?前|先|我|你|的|[请請]|要|都|永[远遠]|一定|"
_FILLER += r"必[须須]|[绝絕][对對]|以[后後]|[里裡]面?|中|下|或者?|和|把|千[万萬]"
# Words that name an action only in a rule on the calendar.
_CALENDAR_VERBS = {
    "send": r"invit(?:e|es|ing|ations?)|邀[请請]函?",
    "delete": r"cancel\w*|clear(?:ing)?|取消|[删刪]掉",
    "change": r"mov(?:e|ing)|reschedul\w*|改期|挪[动動]?|移[动動]|[调調]整",
    "add": r"add(?:ing)?|put(?:ting)?|creat\w*|schedul(?:e|ing)|book(?:ing)?|添?加入?|新[建增]|[创創]建|建立|安排",
}
_CALENDAR_NOUNS = r"events?|[会會][议議]|行程|事件|活[动動]"
_CALENDAR_FILLER = r"new|people|others|someone|[别別他]?人|上面?|往|到|[给給]|向|在|[帮幫]"
_ENDINGS = "(?:com|org|net|io|cn|tw|hk|uk|edu|gov|co|dev|app|ai|tv)"
_SITE = rf"(?:https?://)?(?:www\.)?((?:[a-z0-9-]+\.)+{_ENDINGS})(?!\.?\w)/?"
_PATH = r"""["`“「]([^"`”」]+)["`”」]|([\w*~./-]*/[a-z0-9_*.-]*|[\w*.-]*\.[a-z][a-z0-9]*)"""
_VISITS = r"visit|brows|fetch|https?://|[访訪][问問]|[浏瀏][览覽]"
_KINDS_OF_FILE = r"documents?|photos?|notes?|文[档檔]|照片|[笔筆][记記]"
# A clause that permits something, up to the next one.
_ALLOWING = (
    rf"(?:{_NO_ASKING}|(?<=[,;，；]) ?(?:but )?(?:just|only|instead|you (?:can|may)|只|可以)).*?(?:[,;，；]| but |但|$)"
)


def subjects_in(words: str) -> list[str]:
    """Return the accounts that a tool's name or description mentions."""
    kinds = {name: _SUBJECTS[name] for name in ("mail", "calendar", FILES)}
    kinds["mail"] += r"|\w*mail|imap|smtp|outlook"
    kinds["calendar"] += r"|caldav|gcal|events?"
    kinds[FILES] += r"|filesystem|drive"
    return [name for name, each in kinds.items() if re.search(rf"(?<![a-z])(?:{each})(?![a-z])", words.casefold())]


class ParsedRule(NamedTuple):
    mode: Literal["ask", "never"]
    subjects: list[str]
    verbs: list[str]
    targets: list[str]


def action_verbs_of(word: str) -> set[str]:
    """Return the keys of `ACTION_VERBS` that a word stands for."""
    return {verb for verb, words in ACTION_VERBS.items() if re.fullmatch(words, word, re.I)}


def targets_in(words: str, subjects: list[str]) -> list[str]:
    """Return the paths in the words if the rule is on files alone, or the sites if it is on the web alone."""
    if subjects == [FILES]:
        return [quoted or bare.rstrip(".") for quoted, bare in re.findall(_PATH, words.casefold())]
    return re.findall(_SITE, words.casefold(), re.A) if subjects == [WEB] else []


def parse_rule(sentence: str) -> ParsedRule | None:
    """Return what a rule restricts, or None if it is not about actions that the gate can see."""
    rest = sentence.casefold().replace("’", "'")

    def consume(words: str) -> bool:
        nonlocal rest
        rest, was_there = _without(words, rest)
        return was_there

    rest = re.sub(_ALLOWING, " ", rest)  # a rule can only tighten the gate
    rest = re.sub(r"\b(you|before|never|don'?t|not) e-?mail(?:ing)?\b", r"\1 send mail", rest)
    site = _SITE.replace(_ENDINGS, "[a-z]{2,}") if re.search(_VISITS, rest) else _SITE
    sites = re.findall(site, rest, re.A)
    rest = re.sub(site, " ", rest, flags=re.A)
    edits = re.search(r"\b(?:edit|modif|overwrit)", rest)
    if not re.search("|".join(ACTION_VERBS.values()), re.sub(_PATH, " ", rest)):
        rest = re.sub(
            "|".join(ACTION_VERBS.values()), r"\g<0> ", rest, count=1
        )  # Chinese has no space between verb and path
    paths = [quoted or bare.rstrip(".") for quoted, bare in re.findall(_PATH, rest)]
    rest = re.sub(_PATH, " ", rest)

    without_asking = bool(re.search(r"\bwithout\b|\bunless\b|\buntil\b", rest))
    asks, never = consume(_ASK), consume(_NEVER)
    if not (never or (asks and not without_asking)):
        return None
    if not (paths or sites) and (calendar_rule := _calendar_rule(rest, "ask" if asks else "never")):
        return calendar_rule
    some_files = bool(re.search(_KINDS_OF_FILE, rest))
    subjects = [name for name, words in _SUBJECTS.items() if consume(words)]
    verbs = [name for name, words in ACTION_VERBS.items() if consume(words)]
    uses = consume(_USE)
    consume(_FILLER)
    unknown = re.findall(r"\w+", rest)
    if edits and len(unknown) == 1 and not (subjects or paths or sites):
        paths, unknown = unknown, []  # as in "never edit Makefile"
    narrowed = bool(unknown) or (some_files and not paths)
    if len(verbs) > 1 and "run" in verbs and COMMANDS not in subjects:
        verbs.remove("run")  # "never run rm" is about deleting

    if paths and set(subjects) <= {FILES}:
        subjects, targets = [FILES], paths
    elif sites and set(subjects) <= {WEB}:
        subjects, targets = [WEB], sites
    else:
        targets, narrowed = [], narrowed or bool(paths or sites)
    if "change" in verbs and "delete" not in verbs:
        verbs.append("delete")
    whole_subject = (uses or ":" in sentence or WEB in subjects) and not narrowed
    if not _is_enforceable(subjects, verbs, whole_subject):
        return None
    if not subjects and narrowed and not {"spend", "delete", *(["send"] if asks else [])}.issuperset(verbs):
        return None  # "never write long replies" is about words, not actions
    return ParsedRule("ask" if asks or narrowed else "never", subjects, verbs, targets)


def _without(words: str, text: str) -> tuple[str, bool]:
    """Return the text without these words, and whether it had any."""
    rest, count = re.subn(rf"(?:(?<![a-z])|(?![a-z]))(?:{words})(?:(?![a-z])|(?<![a-z]))", " ", text)
    return rest, bool(count)


def _calendar_rule(words: str, mode: Literal["ask", "never"]) -> ParsedRule | None:
    """Return the rule if the words are about the calendar alone, and all of them are understood."""
    rest, names_calendar = _without(f"{_SUBJECTS[CALENDAR]}|{_CALENDAR_NOUNS}", words)
    found = {}
    for verb, pattern in _CALENDAR_VERBS.items():
        rest, found[verb] = _without(pattern, rest)
    invites, moves = found["send"], found["change"]
    for verb, covered in (("delete", ["delete"]), ("send", ["send"]), ("change", ["change", "delete"])):
        rest, is_named = _without(ACTION_VERBS[verb], rest)
        found |= dict.fromkeys(covered if is_named else (), True)
    verbs = [verb for verb in ("send", "change", "delete", "add") if found[verb]]
    if not (verbs and (names_calendar or invites)) or re.search(
        r"\w", _without(f"{_FILLER}|{_CALENDAR_FILLER}", rest)[0]
    ):
        return None
    return ParsedRule("ask" if moves else mode, [CALENDAR], verbs, [])  # the gate cannot tell a move from other changes


def _is_enforceable(subjects: list[str], verbs: list[str], whole_subject: bool) -> bool:
    if FILES in subjects and not {"change", "delete"}.issuperset(verbs or ["read"]):
        return False  # a command can read or pass on any file that it sees, and leave no trace
    return bool(verbs) or (bool(subjects) and whole_subject)
