"""Which versions of files the model has seen, worked out from the journal."""

from collections.abc import Sequence
from contextlib import suppress

from yabby.core.events import Compacted, Event, ModelReplied, Outcome, ToolFinished, ToolStarted
from yabby.core.prompt.render import render
from yabby.core.secrets import Secrets
from yabby.core.tool import seen_part, version_of
from yabby.workspace.prompt_files import prompt_text


def has_seen(call_id: str, events: Sequence[Event], secrets: Secrets, name: str, data: bytes) -> bool:
    """Whether, when it wrote that call, the model had the file's content from a result or from its prompt."""
    version, seen = version_of(name, data), _versions(call_id, events)
    if version in seen or {seen_part(version, True, False), seen_part(version, False, True)} <= seen:
        return True
    section = next((each for each in render(events).files if each.name == name), None)
    with suppress(ValueError):
        return section is not None and section.text == secrets.mask(prompt_text(data))
    return False


def _versions(call_id: str, events: Sequence[Event]) -> set[str]:
    """Of the calls in the same reply only the writes count, since the model has not had their results yet."""
    versions, writes, is_same_reply = set[str](), set[str](), False
    for event in events:
        match event:
            case Compacted():
                versions.clear()
            case ModelReplied():
                is_same_reply = is_same_reply or any(each.id == call_id for each in event.calls)
            case ToolStarted() if event.action.verb != "read":
                writes.add(event.call_id)
            case ToolFinished() if not is_same_reply or (event.call_id in writes and event.outcome is Outcome.OK):
                versions.add(event.seen)
    return versions
