"""Finds what the owner asked the agent to remember, or it promised to, and is not saved yet."""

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

_TOOLS_THAT_NOTIFY = ("remember", "add_rule")


@dataclass(frozen=True)
class UnsavedMemory:
    who: str
    text: str
    label: Label
    lasting: bool
    """Whether the owner asked for it, so that it goes to MEMORY.md and not to the day's note."""


@dataclass(frozen=True)
class UnsavedMemories:
    """A step that saves memories. Both fields are empty for a promise with none of the owner's words to save."""

    entries: tuple[UnsavedMemory, ...]
    written_to: tuple[str, ...]
    """The files that the model saved to itself, with tools that give the owner no notice."""


def unsaved_memories(state: SessionState) -> UnsavedMemories | None:
    turn = state.turn
    requests = list(filter(None, map(request_to_remember, turn.unchecked_messages)))
    is_promised = any(map(promises_to_remember, turn.unchecked_replies))
    if not requests and (not is_promised or any(map(forbids_saving, turn.unchecked_messages))):
        return None
    finished = [x for x in turn.calls if x.result and x.result.outcome is Outcome.OK]
    saving = [(x.started, x.call) for x in finished if x.started and _saves(x.started)]
    written = "\n".join(json.dumps(json.loads(x.arguments, strict=False), ensure_ascii=False) for _, x in saving)
    files = tuple(dict.fromkeys(each.action.target for each, _ in saving if each.tool not in _TOOLS_THAT_NOTIFY))
    entries = [each for request in requests if not covers_request(written, (each := _entry(state, request)).text)]
    if not requests and not saving:
        texts = [each[:MAX_MEMORY_CHARACTERS] for each in turn.unchecked_messages]
        entries = [UnsavedMemory("The owner", text, Label.OWNER, lasting=False) for text in texts]
    return UnsavedMemories(tuple(entries), files) if entries or files or not saving else None


def _entry(state: SessionState, request: str) -> UnsavedMemory:
    # A change to MEMORY.md that waits for the owner would no longer fit the file.
    lasting = not any(each.action.rewrite for each in state.approvals)
    if not refers_to_previous_message(request) or not state.previous_owner_text:
        return UnsavedMemory("The owner", request, Label.OWNER, lasting)
    if (answer := state.reply_before_owner_text) and state.previous_owner_text.rstrip().endswith(("?", "？")):
        who = f"Asked “{state.previous_owner_text[:200]}”, I"
        return UnsavedMemory(who, answer.text[:MAX_MEMORY_CHARACTERS], answer.label, lasting)
    return UnsavedMemory("The owner", state.previous_owner_text[:MAX_MEMORY_CHARACTERS], Label.OWNER, lasting)


def _saves(started: ToolStarted) -> bool:
    action = started.action
    is_memory = action.target.casefold().startswith("memory/") or action.effect is Effect.SELF
    is_written = action.account == FILES and action.effect is not Effect.LOOK
    return started.tool in _TOOLS_THAT_NOTIFY or (is_written and is_memory)
