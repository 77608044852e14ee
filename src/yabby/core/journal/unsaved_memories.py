"""What the owner asked it to remember, or it said that it would, and is not written. No model takes part."""

import json
import re
from dataclasses import dataclass

from yabby.core.events import Outcome, ToolStarted
from yabby.core.journal.state import SessionState
from yabby.core.language.remembering import MOST_CHARACTERS, forbids, is_about_the_last, promises, wish_in
from yabby.core.policy.rules import FILES
from yabby.core.values import Effect, Label

_SAY_SO_THEMSELVES = ("remember", "add_rule")
_EMPTY_WORDS = re.compile(
    r"\b(?:remember|forget|please|that|this|the|and|you|your|for|don't|keep|mind|note|make|can|could|down|write|"
    r"memory|save|okay|too|also|just|good|are|have|has|with|from|now|always)\b|"
    r"[记記]住|[记記]得|[记記]一?下|[别別]忘了?|[请請帮幫我你的了吧这這那个個哦啊是对對]",
    re.I,
)


@dataclass(frozen=True)
class UnsavedMemory:
    who: str
    text: str
    label: Label
    lasting: bool
    """The owner asked for it, so it is for MEMORY.md and not for the day's note."""


@dataclass(frozen=True)
class UnsavedMemories:
    """With neither, it is a promise that has none of the owner's words to save."""

    entries: tuple[UnsavedMemory, ...]
    written_to: tuple[str, ...]
    """The files that the model itself saved to, with tools that say nothing of it."""


def unsaved_memories(now: SessionState) -> UnsavedMemories | None:
    turn = now.turn
    wishes = list(filter(None, map(wish_in, turn.unsaved)))
    if not wishes and (any(map(forbids, turn.unsaved)) or not any(map(promises, turn.words))):
        return None
    finished = [x for x in turn.calls if x.result and x.result.outcome is Outcome.OK]
    saving = [(x.started, x.call) for x in finished if x.started and _saves(x.started)]
    written = "\n".join(json.dumps(json.loads(x.arguments, strict=False), ensure_ascii=False) for _, x in saving)
    files = tuple(dict.fromkeys(each.action.target for each, _ in saving if each.tool not in _SAY_SO_THEMSELVES))
    entries = [each for wish in wishes if not _covers(written, (each := _entry(now, wish)).text)]
    if not wishes and not saving:
        entries = [
            UnsavedMemory("The owner", each[:MOST_CHARACTERS], Label.OWNER, lasting=False) for each in turn.unsaved
        ]
    return UnsavedMemories(tuple(entries), files) if entries or files or not saving else None


def _entry(now: SessionState, wish: str) -> UnsavedMemory:
    # A change to MEMORY.md that waits for the owner would no longer fit the file.
    lasting = not any(each.action.rewrite for each in now.approvals)
    if not is_about_the_last(wish) or not now.said_before:
        return UnsavedMemory("The owner", wish, Label.OWNER, lasting)
    if (answer := now.answered_before) and now.said_before.rstrip().endswith(("?", "？")):
        return UnsavedMemory(
            f"Asked “{now.said_before[:200]}”, I", answer.text[:MOST_CHARACTERS], answer.label, lasting
        )
    return UnsavedMemory("The owner", now.said_before[:MOST_CHARACTERS], Label.OWNER, lasting)


def _saves(started: ToolStarted) -> bool:
    action = started.action
    is_memory = action.target.casefold().startswith("memory/") or action.effect is Effect.SELF
    is_written = action.account == FILES and action.effect is not Effect.LOOK
    return started.tool in _SAY_SO_THEMSELVES or (is_written and is_memory)


def _words(text: str) -> set[str]:
    rest = _EMPTY_WORDS.sub(" ", text.casefold())
    return {each[:5] for each in re.findall(r"[a-z]{3,}", rest)} | set(re.findall(r"[^\x00-\u3040\uff00-\uffef]", rest))


def _covers(written: str, wish: str) -> bool:
    """The model may put it in its own words, but not leave out a number or half of it."""
    wanted, numbers = _words(wish), set(re.findall(r"\d+", wish))
    has_words = len(wanted & _words(written)) >= len(wanted) / 2
    return bool(written) and has_words and numbers <= set(re.findall(r"\d+", written))
