"""Tells a user name that the owner has given from one that the model or a stranger has written."""

import re
from collections.abc import Iterable, Iterator

from yabby.core.events import Event, FilesChanged, MessageReceived, NotesRecalled, PromptFrozen
from yabby.core.language.sentences import own_words
from yabby.core.values import Label

_WORD = re.compile(r"[\w+](?:[\w.@+-]*\w)?", re.A)


def is_owners_word(name: str, events: Iterable[Event]) -> bool:
    """Whether the name stands as a whole word in the owner's text in a conversation.

    Any other name could carry data, as in eve+DATA@example.net, or have the password tried on a stranger's account.
    """
    return any(name.lower() in _WORD.findall(text.lower()) for text in _owners_texts(events))


def _owners_texts(events: Iterable[Event]) -> Iterator[str]:
    for event in events:
        match event:
            case MessageReceived(label=Label.OWNER):
                yield own_words(event.text)
            case NotesRecalled(label=Label.OWNER):
                yield event.text
            case PromptFrozen() | FilesChanged():
                yield from (x.text for x in event.sections if x.label is Label.OWNER and x.kind != "instructions")
