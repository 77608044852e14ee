"""The owner's standing instructions in a conversation. Code keeps their words, so no summary can lose or alter one."""

from collections.abc import Sequence

from yabby.core.events import Compacted, Event, InstructionDropped, MessageReceived, MessagesRead
from yabby.core.language.standing_instructions import standing_sentences
from yabby.core.policy.rules import predicate_of
from yabby.core.second_look.owner_messages import UnreadMessage
from yabby.core.text import estimate_tokens
from yabby.core.values import Instruction

_CONFIRMED, _LESS_SURE, _RESTRICTS_ACTIONS = 9, 5, 2
"""What an instruction's strength is made of."""


def in_force(events: Sequence[Event]) -> list[Instruction]:
    """Return the instructions that the last compaction kept and those given since, oldest first.

    A sentence that only a pattern has found stays until a second look has answered for it.
    """
    kept: dict[str, Instruction] = {}
    unconfirmed: set[str] = set()

    def keep(text: str, strength: int) -> None:
        kept.pop(text, None)
        kept[text] = Instruction(text=text, strength=strength + (_RESTRICTS_ACTIONS if predicate_of(text) else 0))

    for event in _since_the_last_compaction(events):
        match event:
            case Compacted():
                kept.update({each.text: each for each in event.instructions})
            case MessageReceived(by_owner=True):
                for text in standing_sentences(event.text):
                    unconfirmed.update({text} - kept.keys())
                    keep(text, _LESS_SURE)
            case MessagesRead() if event.answered_for:
                for text in unconfirmed.intersection(event.answered_for):
                    kept.pop(text, None)
                unconfirmed.difference_update(event.answered_for)
                for text in event.instructions:
                    keep(text, _LESS_SURE if event.is_late else _CONFIRMED)
            case InstructionDropped():
                kept.pop(event.text, None)
    return list(kept.values())


def unread_sentences(events: Sequence[Event]) -> list[str]:
    """Return the owner's sentences that may be instructions, and that no second look has answered for."""
    unread: dict[str, None] = {}
    for event in _since_the_last_compaction(events):
        match event:
            case MessageReceived(by_owner=True):
                message = UnreadMessage(event.text)
                unread |= dict.fromkeys(message.sentences[at] for at in message.hinted)
            case MessagesRead():
                unread = {each: None for each in unread if each not in event.answered_for}
            case InstructionDropped():
                unread.pop(event.text, None)
    return list(unread)


def _since_the_last_compaction(events: Sequence[Event]) -> Sequence[Event]:
    return events[max((at for at, each in enumerate(events) if isinstance(each, Compacted)), default=0) :]


def split_by_budget(instructions: Sequence[Instruction], tokens: int) -> tuple[list[Instruction], list[Instruction]]:
    """Return the instructions that fit in `tokens`, and those that do not.

    The strongest go first and, among equals, the newest and the oldest in turn. A long paste can then crowd out neither
    the first instruction nor the last.
    """
    ranked: list[Instruction] = []
    for strength in sorted({each.strength for each in instructions}, reverse=True):
        alike = [each for each in instructions if each.strength == strength]
        ranked += dict.fromkeys(each for pair in zip(reversed(alike), alike, strict=True) for each in pair)
    fitting = set()
    for each in ranked:
        if (size := estimate_tokens(each.text) + 2) <= tokens:
            fitting.add(each)
            tokens -= size
    return [each for each in instructions if each in fitting], [each for each in instructions if each not in fitting]
