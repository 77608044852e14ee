"""Asks which of the owner's sentences are standing instructions, or facts to keep. It is shown nothing else."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from pydantic import RootModel

from yabby.core.events import MessagesRead
from yabby.core.language.hints.messages import is_unfamiliar_statement, may_ask_to_remember, may_instruct
from yabby.core.language.remembering import sure_request_to_remember
from yabby.core.language.sentences import own_words, sentences
from yabby.core.language.standing_instructions import (
    MAX_INSTRUCTION_CHARACTERS,
    is_surely_standing,
    standing_sentences,
)
from yabby.core.policy.rules import predicate_of
from yabby.core.second_look.look import Look, around, numbered

MAX_SENTENCES = 30
_MAX_TYPED_SENTENCES = 6

Kind = Literal["chat", "request", "rule", "task_rule", "remember", "fact", "part"]


@dataclass(frozen=True)
class UnreadMessage:
    """A message of the owner's that has had no second look."""

    text: str

    @cached_property
    def sentences(self) -> list[str]:
        """Its own sentences. Of a very long one there is only the end, where an instruction may have been added."""
        return [each[-MAX_INSTRUCTION_CHARACTERS:] for each in sentences(own_words(self.text))]

    @cached_property
    def hinted(self) -> list[int]:
        """The indexes of the sentences that deserve a look."""
        signs = [may_instruct, is_surely_standing, sure_request_to_remember]
        if 1 < len(self.sentences) <= _MAX_TYPED_SENTENCES:  # a request may have a rule beside it
            signs.append(is_unfamiliar_statement)
        return [at for at, each in enumerate(self.sentences) if any(sign(each) for sign in signs)]

    def to_show(self) -> list[str]:
        """Return the sentences for the look. In a long paste, the owner's own are mostly at the start and the end."""
        last = len(self.sentences) - 1
        from_the_ends = sorted(self.hinted or [0, last], key=lambda at: min(at, last - at))
        return around(from_the_ends, self.sentences, MAX_SENTENCES)


class MessageAnswer(RootModel[dict[str, Kind]]):
    """The kind of each sentence, by its number."""


@dataclass(frozen=True)
class Reading:
    event: MessagesRead
    rules: Sequence[str]
    """Those of the event's instructions that are meant for good."""


def message_look(shown: Sequence[str]) -> Look[MessageAnswer]:
    return Look("read_message", numbered("The owner wrote", shown), MessageAnswer)


def reading_of(answer: MessageAnswer, shown: Sequence[str]) -> Reading | None:
    """Return what the answer has found, or None if it is about none of the sentences."""
    given = [answer.root.get(str(number)) for number in range(1, len(shown) + 1)]
    if not any(given):
        return None
    found = _with_their_parts(list(map(_corrected, given, shown)), shown)

    def texts(*wanted: str) -> tuple[str, ...]:
        return tuple(text for kind, text in found if kind in wanted)

    event = MessagesRead(
        answered_for=tuple(shown),
        instructions=texts("rule", "task_rule"),
        to_remember=texts("remember"),
        facts=texts("fact"),
    )
    return Reading(event, texts("rule"))


def reading_by_patterns(messages: Sequence[str]) -> Reading:
    """Return what is sure without a look."""
    standing = tuple(each for message in messages for each in standing_sentences(message))
    requests = tuple(each for each in map(sure_request_to_remember, messages) if each)
    return Reading(MessagesRead(instructions=standing, to_remember=requests), list(filter(predicate_of, standing)))


def _corrected(kind: Kind | None, sentence: str) -> Kind:
    if is_surely_standing(sentence) and predicate_of(sentence):  # no answer takes away a rule that code can enforce
        return "rule"
    if kind == "fact" and may_ask_to_remember(sentence):  # small models take "note that X" for the fact alone
        return "remember"
    return kind or "chat"


def _with_their_parts(kinds: Sequence[str], shown: Sequence[str]) -> list[tuple[str, str]]:
    """Join each "part" to the rule or fact before it or, if there is none, to the one after it."""
    found: list[tuple[str, str]] = []
    leading: list[str] = []
    is_open = False
    for kind, text in zip(kinds, shown, strict=True):
        if kind == "part" and is_open:
            found[-1] = found[-1][0], f"{found[-1][1]} {text}"
        elif kind == "part":
            leading.append(text)
        else:
            found.append((kind, " ".join([*leading, text])))
            leading, is_open = [], kind not in ("chat", "request")
    return found
