"""Names the untrusted text in a conversation, so that a card can say what made yabby ask."""

from collections.abc import Iterator, Sequence

from yabby.core.events import (
    Compacted,
    Event,
    MessageReceived,
    ModelReplied,
    NoteAdded,
    NotesRecalled,
    ToolFinished,
    ToolStarted,
    Woke,
)
from yabby.core.notices import Notice
from yabby.core.text import one_line
from yabby.core.values import CALENDAR, FILES, Action, Label

MAX_NAMED = 3


def with_untrusted_sources(reason: str, events: Sequence[Event]) -> Notice:
    """Add the newest sources of untrusted text to the reason for a card."""
    sources = list(dict.fromkeys(reversed(list(_sources(events)))))
    if len(sources) > MAX_NAMED:
        sources[MAX_NAMED:] = [Notice("{n} more", n=len(sources) - MAX_NAMED)]
    named = Notice.joined("; ", sources or [Notice("an earlier part of this conversation")])
    return Notice("{why}, and the agent has read text that you did not write: {sources}", why=reason, sources=named)


def _sources(events: Sequence[Event]) -> Iterator[Notice]:
    calls = {each.call_id: each for each in events if isinstance(each, ToolStarted)}
    for event in (each for each in events if each.label is Label.UNTRUSTED and not isinstance(each, ModelReplied)):
        match event:
            case ToolFinished() if event.call_id in calls:
                yield _result_of(calls[event.call_id].tool, calls[event.call_id].action)
            case ToolFinished():
                yield Notice("an error from a call that did not run")
            case MessageReceived(task=None):
                yield Notice("a message from {sender}", sender=event.sender or Notice("someone else"))
            case MessageReceived():
                yield Notice("its task, which was written after such text")
            case NoteAdded(report=True):
                yield Notice("a job's report")
            case NoteAdded():
                yield Notice("an attachment, a quoted message or a webhook's text")
            case NotesRecalled():
                yield Notice("recalled notes")
            case Woke():
                yield Notice("a background command's output")
            case Compacted():
                yield Notice("an earlier part of this conversation")


def _result_of(tool: str, action: Action) -> Notice:
    target = one_line(action.target, 60)
    if action.verb == "run":
        return Notice("the output of `{command}`", command=target)
    if action.account == FILES:
        return Notice("the workspace's file names") if target == "." else Notice("the file {name}", name=target)
    if action.account == tool == CALENDAR:
        return Notice("the calendar")
    if tool == "web_search":
        return Notice("the search results for “{query}”", query=target)
    if tool == "web_fetch":
        return Notice("the page {address}", address=target)
    if not target or tool in target:  # an MCP call's target is the tool's name and its arguments
        return Notice("what {tool} returned", tool=tool)
    return Notice("what {tool} returned for “{target}”", tool=tool, target=target)
