"""What the owner asked it to remember, or it said that it would, and is not written. No model takes part."""

import json
import re
from dataclasses import dataclass

from yabby.core.events import Outcome, ToolStarted
from yabby.core.rules import FILES
from yabby.core.text import sentences
from yabby.core.turn import Standing
from yabby.core.values import Effect

MOST_CHARACTERS = 2_000
_SHORT = 500
_SAY_SO_THEMSELVES = ("remember", "add_rule")

_ASKS = re.compile(
    r"(?:^|[,;:—–-] ?|\b(?:please|pls|and|also|just|always|so|but|now|oh|ok|okay|hey|you to|you should|you must|"
    r"(?:can|could|will|would) you(?: please)?) )\W*"
    r"(?:remember\b(?! when\b| me\W*$)|memori[sz]e\b|(?:don'?t|do not|never) (?:ever )?forget\b|"
    r"(?:keep|bear) (?:\w+ )?in mind\b|(?:make|take) (?:a )?note\b|note (?:that|this|down|to self)\b|"
    r"(?:write|jot) (?:this|that|it) down\b|"
    r"(?:save|store|add|commit|put)\b.{0,80}\b(?:to|in) (?:your )?(?:memory|notes)\b|"
    r"for (?:future|later) reference\b)",
    re.I,
)
_ASKS_IN_CHINESE = re.compile(
    r"(?<![没沒能难難好不我])[记記](?:住|牢|好(?!了)|[着著]|一?下(?!了))(?![了不的])|牢[记記]|[帮幫给給替]我[记記]|"
    r"(?:[别別]|不要|不[许許])忘|(?:^|[请請要，,：: ])[记記]得|"
    r"(?:存|[写寫]|加)[到进進入].{0,4}(?:[记記][忆憶]|[笔筆][记記])"
)
_ONLY_WONDERS = re.compile(
    r"^\W*(?:do|did|don't|have) you\b|^\W*remember\b.*\?$|^\W*(?:can|could) you remember (?:wh|how|if)", re.I
)
_WONDERS_IN_CHINESE = re.compile(
    r"(?<!好)(?<!可以)(?<!行)[吗嗎么麼][?？]?$|[记記]不[记記]得|怎[么麼样樣]|如何|(?:不用|不必|不要|[别別])[记記]"
)
_POLITE_IN_CHINESE = re.compile(r"(?:能|可以|[帮幫]我).{0,4}[记記](?:住|一?下)")
_PROMISES = re.compile(
    r"\bI(?:'ll| will| shall|'m going to| am going to) (?:(?!not\b|never\b)\w+ ){0,3}"
    r"(?:remember|(?:keep|bear) .{0,30}?in mind|make a note|note (?:that|this|it))|"
    r"\bI(?: won't| will not|(?:'ll| will) never) forget|"
    r"\bI(?:'ve| have)? (?:now |just )?(?:noted|memori[sz]ed|made a note|(?:written|wrote|jotted) (?:\w+ )?down)|"
    r"\b(?:saved|stored|added|committed|recorded|written)\b.{0,40}\b(?:to|in) (?:my |long-term )?(?:memory|notes)\b|"
    r"\bI(?:'ve| have) updated my (?:memory|notes)|^\W*(?:(?:ok|okay|got it|duly)\W+)?(?:noted|remembered)\b|"
    r"(?<![没沒法能不请請你要])[记記](?:住|下|好)[了啦]|"
    r"(?:我|一定|[会會]|已[经經]?)(?:[帮幫为為]你|牢牢|好好)?[记記](?:住|下|[着著]|在心)|"
    r"[会會][记記]得|已[经經]?(?:[帮幫为為]你)?[记記][录錄]|(?:我|[会會]|已)牢[记記]|不[会會]忘",
    re.I,
)
_DENIES = re.compile(
    r"\b(?:not|cannot|can't|haven't|nothing|if)\b(?! forget)|(?:不[会會能]|[无無]法|[没沒][有法]?)[记記]", re.I
)
_EMPTY_WORDS = re.compile(
    r"\b(?:remember|forget|please|that|this|the|and|you|your|for|don't|keep|mind|note|make|can|could|down|write|"
    r"memory|save|okay|too|also|just|said|what|now)\b|[记記]住|[记記]得|[记記]一?下|[别別]忘了?|"
    r"[请請帮幫我你的了吧这這那个個哦啊]",
    re.I,
)


@dataclass(frozen=True)
class Owed:
    asked: tuple[str, ...]
    """The owner's words that they asked it to remember."""
    promised: tuple[str, ...]
    """Those that only the reply said it would."""
    written_to: tuple[str, ...]
    """The files that the model itself saved to, with tools that say nothing of it."""


def owed(now: Standing) -> Owed | None:
    """None if nothing is left to write or confirm. An empty one is a promise with none of the owner's words to save."""
    turn = now.turn
    wishes = list(filter(None, map(_wish, turn.unsaved)))
    if not wishes and not any(map(_promises, turn.words)):
        return None
    finished = [x for calls in turn.rounds for x in calls if x.result and x.result.outcome is Outcome.OK]
    saving = [(x.started, x.call) for x in finished if x.started and _saves(x.started)]
    written = "\n".join(json.dumps(json.loads(x.arguments, strict=False), ensure_ascii=False) for _, x in saving)
    files = tuple(dict.fromkeys(each.action.target for each, _ in saving if each.tool not in _SAY_SO_THEMSELVES))
    # "Remember that." is about what came before it.
    wishes = [each if _words(each) else now.said_before[:MOST_CHARACTERS] or each for each in wishes]
    asked = tuple(each for each in wishes if not _covers(written, each))
    promised = () if wishes or saving else tuple(each[:MOST_CHARACTERS] for each in turn.unsaved)
    return Owed(asked, promised, files) if asked or files or not saving else None


def _wish(message: str) -> str | None:
    """A short message whole; of a long one, what follows each request."""
    text = message.replace("’", "'")
    if not re.search(r"remember|memor|forget|mind|note|down|reference|[记記忘]", text, re.I):
        return None
    parts = list(sentences(text))
    places = [at for at, each in enumerate(parts) if _asks(each)]
    if not places or len(message) <= _SHORT:
        return message if places else None
    near = sorted({x for at in places for x in range(at - (not _words(parts[at])), at + 3) if 0 <= x < len(parts)})
    return " ".join(parts[each] for each in near)[:MOST_CHARACTERS]


def _asks(sentence: str) -> bool:
    if _ASKS.search(sentence):
        return not _ONLY_WONDERS.search(sentence)
    is_request = _ASKS_IN_CHINESE.search(sentence) and not _WONDERS_IN_CHINESE.search(sentence)
    return bool(is_request or (_POLITE_IN_CHINESE.search(sentence) and not re.search("怎|如何|多少|不用", sentence)))


def _promises(reply: str) -> bool:
    found = (each for each in sentences(reply.replace("’", "'")) if _PROMISES.search(each))
    return any(not _DENIES.search(each) and not each.endswith(("?", "？")) for each in found)


def _saves(started: ToolStarted) -> bool:
    action = started.action
    is_memory = action.target.casefold().startswith("memory/") or action.effect is Effect.SELF
    return started.tool in _SAY_SO_THEMSELVES or (
        action.account == FILES and action.effect is not Effect.LOOK and is_memory
    )


def _words(text: str) -> set[str]:
    rest = _EMPTY_WORDS.sub(" ", text.casefold())
    return {each[:5] for each in re.findall(r"[a-z]{3,}|\d+", rest)} | set(
        re.findall(r"(?=([^\x00-\u3040\uff00-\uffef]{2}))", rest)
    )


def _covers(written: str, wish: str) -> bool:
    """The model may put it in its own words, but not leave out a number or save something else."""
    wanted, has = _words(wish), _words(written)
    return (
        bool(written) and (bool(wanted & has) or not wanted) and all(x in written for x in re.findall(r"\d{3,}", wish))
    )
