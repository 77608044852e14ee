"""Suggests skills and tools that fit a message, and stops a call that would duplicate a script or a skill."""

import os

from yabby.core.changes import digest
from yabby.core.events import Event, MessageReceived, ModelReplied, NoteAdded, ToolFinished
from yabby.core.prompt.render import render
from yabby.core.tool import Tool, ToolError
from yabby.core.values import Label
from yabby.runtime.tools.extensions import Extensions
from yabby.store.journal import Journal

_OFFER = "These may bear on the last message. Read a skill's file before you follow it; find_tools shows a tool."
_HAS_ONE = "Not run: you have something like this already."


async def suggest(extensions: Extensions | None, journal: Journal) -> list[Event]:
    unseen = journal.events[journal.state.asked_at + 1 :]
    if not extensions or not (messages := [each.text for each in unseen if isinstance(each, MessageReceived)]):
        return []

    def known() -> str:
        request = render(journal.events)
        return "\n".join([*(each.text for each in request.files), *request.pieces("note")])

    lines = await extensions.suggestions("\n".join(messages), known)
    return [NoteAdded(text="\n".join([_OFFER, *lines]), label=Label.OWNER)] if lines else []


def check_for_duplicate(extensions: Extensions | None, tool: Tool, journal: Journal) -> None:
    """Raise `ToolError` if the call would write an extension that exists already.

    This happens once per extension in a conversation, and not for one that the model has used there.
    """
    if not extensions or (journal.state.task and journal.state.task.role == "script"):
        return
    if not ((draft := tool.draft()) and (duplicate := extensions.duplicate(draft))):
        return
    replies = [each for each in journal.events if isinstance(each, ModelReplied)]
    results = [each for each in journal.events if isinstance(each, ToolFinished)]
    seen = f"duplicate of {digest(os.fsencode(duplicate.path))[:20]}"
    finished = {each.call_id for each in results}
    is_known = any(duplicate.path in x.arguments for each in replies for x in each.calls if x.id in finished)
    if not (is_known or any(each.seen == seen for each in results)):
        advice = "If it will not do, improve it, or make this call again."
        raise ToolError(f"{_HAS_ONE} {duplicate.text} {advice}", duplicate.label, seen)
