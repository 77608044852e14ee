"""Recalls relevant notes before the model is asked, and saves what a turn should have remembered but did not."""

import logging

from yabby.core.errors import YabbyError
from yabby.core.events import Event, MessageReceived, NotesRecalled, NoticeGiven, PromisesKept
from yabby.core.journal.unsaved_memories import UnsavedMemories
from yabby.core.memory import Memory, saved_notice
from yabby.core.notices import Notice
from yabby.core.prompt.render import render
from yabby.core.text import quote
from yabby.core.tool import ToolError
from yabby.core.values import Label, weakest
from yabby.store.journal import Journal

_MORE = "(Notes that were written after reading outside text match too. memory_search shows them.)"

log = logging.getLogger(__name__)


async def recall(memory: Memory, journal: Journal) -> list[Event]:
    """Return the notes that match the owner's or a job's messages which no request has carried yet."""
    unseen = journal.events[journal.state.asked_at + 1 :]
    if not (messages := [x.text for x in unseen if isinstance(x, MessageReceived) and _brings_notes(x)]):
        return []

    def known() -> tuple[str, Label]:
        request = render(journal.events)
        return "\n".join([*(each.text for each in request.files), *request.pieces("recall")]), request.label

    try:
        recalled = await memory.recall("\n".join(messages), known)
    except (YabbyError, OSError) as error:  # the turn is worth more than its notes
        log.warning("No notes could be recalled: %s", error)
        return []
    lines = [*map(str, recalled.hits), *([_MORE] if recalled.has_untrusted else [])]
    label = weakest([each.label for each in recalled.hits])
    return [NotesRecalled(text=quote("\n".join(lines)), label=label)] if lines else []


def _brings_notes(message: MessageReceived) -> bool:
    return message.task.role == "job" if message.task else message.label is Label.OWNER


async def save_memories(memory: Memory, unsaved: UnsavedMemories, messages: int) -> list[Event]:
    """Save the owner's facts in MEMORY.md, and other words that the model offered to keep in the day's note."""
    notices = [Notice("Saved in {name}.", name=", ".join(unsaved.written_to))] if unsaved.written_to else []
    for each in unsaved.entries:
        try:
            name = await memory.remember([f"{each.who} said: {each.text}"], each.label, each.lasting)
            notices.append(saved_notice(name, each.text))
        except ToolError as error:
            notices.append(Notice.of(error))
    if not (notices or unsaved.preferences):
        notices = [Notice("It said that it would remember, but nothing was saved: those were not your words.")]
    return [PromisesKept(messages=messages), *(NoticeGiven(text=each) for each in notices)]
