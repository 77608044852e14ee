"""Finds what the owner asked the agent to remember, or it promised to, and is not saved yet."""

import json
from collections.abc import Iterator
from dataclasses import dataclass

from yabby.core.events import Outcome, ToolStarted
from yabby.core.journal.state import CallState, SessionState
from yabby.core.language.remembering import (
    MAX_MEMORY_CHARACTERS,
    covers_request,
    forbids_saving,
    is_translation,
    names_a_file_in,
    refers_to_previous_message,
    retells,
    surely_promises_to_remember,
)
from yabby.core.values import FILES, Action, Effect, Label

_TOOLS_THAT_NOTIFY = ("remember", "add_rule")


@dataclass(frozen=True)
class UnsavedMemory:
    who: str
    text: str
    label: Label
    lasting: bool
    """Whether it goes to MEMORY.md, and not to the day's note."""


@dataclass(frozen=True)
class UnsavedMemories:
    """A step that saves memories. All fields are empty for a promise with none of the owner's words to save."""

    entries: tuple[UnsavedMemory, ...] = ()
    written_to: tuple[str, ...] = ()
    """The files that the model saved to itself, with tools that give the owner no notice."""
    preferences: tuple[str, ...] = ()
    """Standing instructions that the model has saved nowhere, and that become advisory rules."""


def claims_to_remember(state: SessionState) -> bool:
    """The plainest wordings count even if the look misses them: a needless note costs less than a lost one."""
    turn = state.turn
    is_found = bool(turn.replies_read and turn.replies_read.claims_to_remember and turn.unchecked_replies)
    return is_found or any(map(surely_promises_to_remember, turn.unchecked_replies))


def has_saved(state: SessionState) -> bool:
    """Whether the turn has written to the agent's memory, its rules or a self file."""
    return bool(state.turn.self_files_written) or any(map(_saves, state.successful_calls()))


def unsaved_memories(state: SessionState) -> UnsavedMemories | None:
    turn, readings = state.turn, state.turn.messages_read
    requests = [text for each in readings for text in each.to_remember]
    preferences = tuple(x for each in readings for x in each.preferences if not _is_preference_written(state, x))
    if not requests and (not claims_to_remember(state) or any(map(forbids_saving, turn.unchecked_messages))):
        return UnsavedMemories(preferences=preferences) if preferences else None
    saving = [each for each in state.successful_calls() if _saves(each)]
    files = tuple(dict.fromkeys(each.action.target for each in saving if each.tool not in _TOOLS_THAT_NOTIFY))
    is_kept = has_saved(state) or any(each.instructions for each in readings)
    if requests:
        entries = [x for request in requests if not _is_written(state, (x := _entry(state, request)).text)]
    else:
        entries = [] if is_kept else _claimed(state)
    unsaved = UnsavedMemories(tuple(entries), files, preferences)
    return unsaved if unsaved != UnsavedMemories() or not (requests or is_kept) else None


def _is_written(state: SessionState, request: str) -> bool:
    """Whether the turn has saved the fact where later conversations find it, or in a file that the owner has named."""
    texts = [*state.turn.self_files_written.values()]
    requests = sum(len(each.to_remember) for each in state.turn.messages_read)
    is_each_saved = sum(each.tool == "remember" for each in state.successful_calls()) >= requests
    for call, action, text in _writes(state):
        if call.reply.label is Label.UNTRUSTED and call.call.name == "remember":
            texts += [request] if retells(action.target, request) else []  # the tool has saved the owner's own words
        elif call.call.name == "remember" and is_each_saved and is_translation(action.target, request):
            texts.append(request)
        elif _is_lasting(call) or names_a_file_in(request, action.target):
            texts.append(text)
    return covers_request("\n".join(texts), request)


def _is_preference_written(state: SessionState, preference: str) -> bool:
    """Whether the model has kept an instruction itself. In a rule or a file on its manner, it may use other words."""
    saving = filter(_saves, state.successful_calls())
    about_manner = [each for each in saving if each.tool == "add_rule" or each.action.effect is Effect.SELF]
    files = {*(each.action.target for each in about_manner), *state.turn.self_files_written}
    return any(each.casefold() != "memory.md" for each in files) or _is_written(state, preference)


def _writes(state: SessionState) -> Iterator[tuple[CallState, Action, str]]:
    """Yield the turn's successful calls that did more than look, each with its arguments as plain text."""
    for each in state.turn.calls:
        is_done = each.result and each.result.outcome is Outcome.OK
        if each.started and is_done and each.started.action.effect is not Effect.LOOK:
            arguments = json.loads(each.call.arguments.strip() or "{}", strict=False)
            yield each, each.started.action, json.dumps(arguments, ensure_ascii=False)


def _is_lasting(call: CallState) -> bool:
    """Whether a call has saved something that later conversations are given. An untrusted note is only searched."""
    is_trusted = call.reply.label is Label.OWNER or call.approved or call.listed_as
    return bool(is_trusted and call.started and _saves(call.started))


def _claimed(state: SessionState) -> list[UnsavedMemory]:
    """Return what a claim to remember is about: the facts that the owner stated or, if none is known, their words."""
    if facts := [text for each in state.turn.messages_read for text in each.facts]:
        return [UnsavedMemory("The owner", each, Label.OWNER, _may_write_memory(state)) for each in facts]
    texts = [each[:MAX_MEMORY_CHARACTERS] for each in state.turn.unchecked_messages]
    return [UnsavedMemory("The owner", text, Label.OWNER, lasting=False) for text in texts]


def _may_write_memory(state: SessionState) -> bool:
    """A change to MEMORY.md that waits for the owner would no longer fit the file."""
    return not any(each.action.rewrite for each in state.approvals)


def _entry(state: SessionState, request: str) -> UnsavedMemory:
    lasting = _may_write_memory(state)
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
