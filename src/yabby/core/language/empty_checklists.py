"""Recognises a HEARTBEAT.md that has nothing to do, in English or Chinese."""

import re
from unicodedata import normalize

from yabby.core.language.sentences import sentences

_NOT_TEXT = re.compile(
    r"~~[^~\n]+~~|^[ \t]*#+\S*[ \t]*$|"
    r"\A\s*---\n(?:[\w-]+:.*\n|[ \t-].*\n)+?---$|<!--(?s:.*?)(?:-->|\Z)|^[ \t]*(?:#(?![^#\s])|//|\[//\]:|```|~~~).*|"
    r"^[^\s*+-].*\n=+[ \t]*$|^[ \t]*(?:[-*+]|\d+[.)]) +\[[xX✓✔]\].*",
    re.M,
)
_UNDERLINED = re.compile(r"^[^\s*+-].{0,30}(?<![.!?。])\n-{3,}[ \t]*$", re.M)
_MARKER = re.compile(r"^[\W\d_]+|[\W_]+$")
_CLAUSE_END = re.compile(r"[;；—–]| - |，(?!回[复覆])|,(?! (?:reply|respond|answer|say)\b)")
_NOW = (
    r"(?:(?:for|right|just) now|currently|yet|today|this week|here|at (?:the moment|"
    r"this time|present)|for the (?:moment|time being))"
)
_TO_DO = (
    r"(?:(?:left )?to (?:do|check|report|monitor|watch|be done)(?: on)?|"
    r"(?:is |are )?(?:needed|required|necessary|pending|"
    r"scheduled|planned|defined|configured|set)|needs? (?:doing|attention|to be done))"
)
_DO = r"(?:[执執进進]行|做|[处處]理|[检檢]查|[采採]取|[办辦])"
_THING = r"(?:操作|事[情项項]?|任[务務]|[动動]作|行[动動]|工作|[内內]容|[项項]目|[检檢]查)"
_NOTHING = re.compile(
    rf"(?:{_NOW} )?(?:there(?:'s| is| are) |i have |you have )?(?:{_NOW} )?(?:nothing|"
    rf"none|(?:left |intentionally )*(?:empty|blank)|n a|idle|"
    r"no (?:\w+ ){0,2}(?:tasks?|actions?|checks?|items?|work|jobs?|to ?dos?|follow ups?|reminders?)|"
    r"do nothing|take no action|skip(?: (?:this|it|the heartbeat))?|"
    r"(?:no need|you don't need|you do not need) to do anything|(?:don't|"
    r"do not) do anything|all (?:done|clear|caught up))"
    rf"(?: {_TO_DO})?(?: {_NOW})*|"
    r"(?:if (?:there is )?nothing(?: \w+){0,3} |otherwise )?(?:(?:just|simply|always|please) )?(?:(?:reply|"
    r"respond|answer|say|return)(?: with)?(?: only)? )?heartbeat.?ok|"
    r"(?:this|the) (?:file|list|checklist) is (?:\w+ ){0,2}(?:empty|blank)|keep this file empty.*|add tasks below.*|"
    r"(?:目前|[当當]前|[暂暫][时時]?|尚|[现現]在|今天|[这這][里裡])*(?:"
    rf"(?:[无無]需|[无無][须須]|不需要?|不用|不必|不要){_DO}?(?:任何)?{_THING}?|什[么麼][都也](?:不用|不要|不必|[别別]|不)做|(?:清[单單]|列表)?[是为為已]?[留清]?空[白的]?|"
    rf"(?:[没沒]有?|[无無])(?:任何|什[么麼])?(?:需要|要|待|定期|心跳|剩[余餘下]的?|其[他它]|{_DO}的?)*{_THING}?(?:(?:可|要|需要)?{_DO})?|"
    rf"(?:所有|全部)?{_THING}?[都均已经經]+{_DO}?完成?)了?|保持(?:安[静靜]|沉默)(?:即可)?|"
    r"(?:如果[没沒]有?事情? ?)?(?:直接|只需|[请請])?(?:回[复覆答]|返回) ?heartbeat.?ok(?: ?即可)?"
)


def has_work(text: str) -> bool:
    """Whether a checklist has a task. Headings, comments, ticked or empty items and "nothing to do" are none."""
    rest = _UNDERLINED.sub("", _NOT_TEXT.sub("", text))
    clauses = (clause for each in sentences(rest) for clause in _CLAUSE_END.split(each))
    plain = (normalize("NFKC", clause).lower().replace("’", "'") for clause in clauses)
    words = (re.sub(r"[^\w']+", " ", _MARKER.sub("", clause)) for clause in plain)
    return any(each and not (len(each) < 200 and _NOTHING.fullmatch(each)) for each in words)
