"""Works out from the journal which versions of files the model has seen."""

from collections.abc import Sequence
from contextlib import suppress

from yabby.core.events import (
    Compacted,
    Event,
    MessageReceived,
    ModelReplied,
    Outcome,
    OutputsPruned,
    ToolFinished,
    ToolStarted,
)
from yabby.core.prompt.render import render
from yabby.core.secrets import Secrets
from yabby.core.tool import seen_part, version_of
from yabby.core.values import Label
from yabby.workspace.prompt_files import prompt_text


def has_seen(call_id: str, events: Sequence[Event], secrets: Secrets, name: str, data: bytes) -> bool:
    """Whether the model had the file's content, from a result or from its prompt, when it wrote the call."""
    version, seen = version_of(name, data), _versions(call_id, events)
    if version in seen or {seen_part(version, True, False), seen_part(version, False, True)} <= seen:
        return True
    section = next((each for each in render(events).files if each.name == name), None)
    with suppress(ValueError):
        return section is not None and section.text == secrets.mask(prompt_text(data))
    return False


def _versions(call_id: str, events: Sequence[Event]) -> set[str]:
    """Return the versions seen. In the call's own reply only writes count, since the model has no results yet."""
    versions, writes, is_same_reply = dict[str, str](), set[str](), False
    for event in events:
        match event:
            case Compacted():
                versions.clear()
            case OutputsPruned():
                cut = {*event.trimmed, *event.cleared}
                versions = {call: version for call, version in versions.items() if call not in cut}
            case ModelReplied():
                is_same_reply = is_same_reply or any(each.id == call_id for each in event.calls)
            case ToolStarted() if event.action.verb != "read":
                writes.add(event.call_id)
            case ToolFinished() if not is_same_reply or (event.call_id in writes and event.outcome is Outcome.OK):
                versions[event.call_id] = event.seen
    return set(versions.values())


def is_named_by_the_owner(name: str, events: Sequence[Event]) -> bool:
    """Whether a file's name stands in the owner's messages, or in calls that were made on their word alone."""
    own = (each for each in events if each.label is Label.OWNER)
    texts = (text for each in own for text in _words_of(each))
    return any(name in each for each in texts)


def _words_of(event: Event) -> list[str]:
    if isinstance(event, ModelReplied):
        return [each.arguments for each in event.calls]
    return [event.text] if isinstance(event, MessageReceived) else []
