"""What the owner asked it to remember, or it said that it would, and is not written. No model takes part."""

import json
from dataclasses import dataclass

from yabby.core.events import Outcome, ToolStarted
from yabby.core.journal.state import SessionState
from yabby.core.language.remembering import (
    MAX_MEMORY_CHARACTERS,
    covers_request,
    forbids_saving,
    promises_to_remember,
    refers_to_previous_message,
    request_to_remember,
)
from yabby.core.values import FILES, Effect, Label

_SAY_SO_THEMSELVES = ("remember", "add_rule")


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
    wishes = list(filter(None, map(request_to_remember, turn.unsaved)))
    if not wishes and (any(map(forbids_saving, turn.unsaved)) or not any(map(promises_to_remember, turn.words))):
        return None
    finished = [x for x in turn.calls if x.result and x.result.outcome is Outcome.OK]
    saving = [(x.started, x.call) for x in finished if x.started and _saves(x.started)]
    written = "\n".join(json.dumps(json.loads(x.arguments, strict=False), ensure_ascii=False) for _, x in saving)
    files = tuple(dict.fromkeys(each.action.target for each, _ in saving if each.tool not in _SAY_SO_THEMSELVES))
    entries = [each for wish in wishes if not covers_request(written, (each := _entry(now, wish)).text)]
    if not wishes and not saving:
        entries = [
            UnsavedMemory("The owner", each[:MAX_MEMORY_CHARACTERS], Label.OWNER, lasting=False)
            for each in turn.unsaved
        ]
    return UnsavedMemories(tuple(entries), files) if entries or files or not saving else None


def _entry(now: SessionState, wish: str) -> UnsavedMemory:
    # A change to MEMORY.md that waits for the owner would no longer fit the file.
    lasting = not any(each.action.rewrite for each in now.approvals)
    if not refers_to_previous_message(wish) or not now.said_before:
        return UnsavedMemory("The owner", wish, Label.OWNER, lasting)
    if (answer := now.answered_before) and now.said_before.rstrip().endswith(("?", "？")):
        return UnsavedMemory(
            f"Asked “{now.said_before[:200]}”, I", answer.text[:MAX_MEMORY_CHARACTERS], answer.label, lasting
        )
    return UnsavedMemory("The owner", now.said_before[:MAX_MEMORY_CHARACTERS], Label.OWNER, lasting)


def _saves(started: ToolStarted) -> bool:
    action = started.action
    is_memory = action.target.casefold().startswith("memory/") or action.effect is Effect.SELF
    is_written = action.account == FILES and action.effect is not Effect.LOOK
    return started.tool in _SAY_SO_THEMSELVES or (is_written and is_memory)
