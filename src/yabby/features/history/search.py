"""Finds the conversations whose title or messages have some words, in any letter case and either Chinese script."""

import json
from collections.abc import Callable
from dataclasses import dataclass

from yabby.core.events import Event, MessageReceived, ModelReplied, NoteAdded, NoticeCopied
from yabby.core.language.terms import fold, without_accents
from yabby.core.messages import NO_WORDS
from yabby.store.codec import decode
from yabby.store.conversations import Conversations
from yabby.store.event_reader import SessionName
from yabby.ui.web.attachment_notes import attached_path
from yabby.ui.web.files import name_of
from yabby.ui.web.markdown import LONGEST_FORMATTED
from yabby.ui.web.matches import Snippet, as_one_line, snippet, spans_of_words

MAX_FOUND = 50
MAX_WORDS = 20
_SNIPPET_WIDTH = 120


@dataclass(frozen=True)
class MessageMatch:
    seq: int
    snippet: Snippet


def words_of(query: str) -> list[str]:
    return fold(query).split()[:MAX_WORDS]


def newest_matches(
    conversations: Conversations, words: list[str], translate: Callable[[str], str]
) -> dict[SessionName, MessageMatch]:
    """Return each conversation's newest message that has all the words. This reads every message, and so blocks."""
    found: dict[SessionName, MessageMatch] = {}
    as_stored = [json.dumps(each, ensure_ascii=False)[1:-1] for each in words]
    needs_folding = not all(each.isascii() for each in words)  # folding Chinese is the slow part
    for name, seq, stored in conversations.spoken():
        if name in found or not (stored[0] == NoticeCopied.kind or _may_match(stored[-1], as_stored, needs_folding)):
            continue
        if match := _match(_shown_text(decode(*stored), translate), words):
            found[name] = MessageMatch(seq, match)
            if len(found) == MAX_FOUND:
                break
    return found


def _match(markdown: str, words: list[str]) -> Snippet | None:
    """Return the match in the text as it is read or, for a word that only its markup has, as it was written."""
    if not (in_the_source := spans_of_words(source := " ".join(markdown.split()), words)):
        return None
    spans = spans_of_words(line := as_one_line(markdown[:LONGEST_FORMATTED]), words)
    return snippet(line, spans, _SNIPPET_WIDTH) if spans else snippet(source, in_the_source, _SNIPPET_WIDTH)


def _may_match(payload: str, words: list[str], needs_folding: bool) -> bool:
    folded = fold(payload) if needs_folding else without_accents(payload).casefold()
    return all(each in folded for each in words)


def _shown_text(event: Event, translate: Callable[[str], str]) -> str:
    match event:
        case MessageReceived() if event.text != NO_WORDS:
            return event.text
        case ModelReplied():
            return event.visible_text
        case NoticeCopied():
            return translate(event.text)
        case NoteAdded(report=True):
            return " ".join(line[1:] for line in event.text.split("\n") if line.startswith(">"))
        case NoteAdded():
            return name_of(attached_path(event.text) or "")
    return ""
