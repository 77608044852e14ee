"""Asks which of the owner's sentences are standing instructions, or facts to keep. It is shown nothing else."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from yabby.core.events import MessagesRead
from yabby.core.language.hints import may_instruct
from yabby.core.language.remembering import sure_request_to_remember
from yabby.core.language.sentences import own_words, sentences
from yabby.core.language.standing_instructions import MAX_INSTRUCTION_CHARACTERS, standing_sentences
from yabby.core.policy.rules import Predicate, predicate_from_parts, predicate_of
from yabby.core.second_look.look import Look, around, numbered, picked
from yabby.core.values import Value

MAX_SENTENCES = 30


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
        return [at for at, each in enumerate(self.sentences) if may_instruct(each)]

    def to_show(self) -> list[str]:
        """Return the sentences for the look. In a long paste, the owner's own are mostly at the start and the end."""
        last = len(self.sentences) - 1
        from_the_ends = sorted(self.hinted or [0, last], key=lambda at: min(at, last - at))
        return around(from_the_ends, self.sentences, MAX_SENTENCES)


class _Instruction(Value):
    sentences: list[int]
    lasts: Literal["always", "task"]
    mode: Literal["ask", "never", "other"]
    actions: tuple[str, ...] = ()
    on: tuple[str, ...] = ()
    only: str = ""


class MessageAnswer(Value):
    instructions: list[_Instruction]
    remember: tuple[int, ...] = ()
    facts: tuple[int, ...] = ()


@dataclass(frozen=True)
class Reading:
    event: MessagesRead
    rules: dict[str, Predicate]
    """The instructions that are meant for good, and that the gate can enforce."""


def message_look(shown: Sequence[str]) -> Look[MessageAnswer]:
    return Look("read_message", numbered("The owner wrote", shown), MessageAnswer)


def reading_of(answer: MessageAnswer, shown: Sequence[str]) -> Reading:
    texts = {text: each for each in answer.instructions if (text := " ".join(picked(each.sentences, shown)))}
    lasting = {text: _predicate(text, each) for text, each in texts.items() if each.lasts == "always"}
    instructing = {number for each in answer.instructions for number in each.sentences}
    asked = set(answer.remember) - instructing
    event = MessagesRead(
        answered_for=tuple(shown),
        instructions=tuple(texts),
        preferences=tuple(text for text, predicate in lasting.items() if not predicate),
        to_remember=(" ".join(picked(asked, shown)),) if picked(asked, shown) else (),
        facts=tuple(picked(set(answer.facts) - instructing - asked, shown)),
    )
    return Reading(event, {text: predicate for text, predicate in lasting.items() if predicate})


def reading_by_patterns(messages: Sequence[str]) -> Reading:
    """Return what is sure without a look."""
    standing = {each: predicate_of(each) for message in messages for each in standing_sentences(message)}
    requests = [each for each in map(sure_request_to_remember, messages) if each]
    event = MessagesRead(instructions=tuple(standing), to_remember=tuple(requests))
    return Reading(event, {text: predicate for text, predicate in standing.items() if predicate})


def rule_predicate(answer: MessageAnswer, sentence: str) -> Predicate | None:
    """Return the predicate for a sentence that the owner has given as a rule, and that the look was shown alone."""
    return _predicate(sentence, answer.instructions[0]) if answer.instructions else None


def _predicate(text: str, read: _Instruction) -> Predicate | None:
    """The parser goes first, so that no model can weaken a rule which code understands."""
    if (parsed := predicate_of(text)) or read.mode == "other":
        return parsed
    return predicate_from_parts(text, read.mode, read.actions, read.on, read.only)
