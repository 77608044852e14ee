"""The owner's lasting instructions in a conversation. Code picks them out, so no summary can lose or alter one."""

from collections.abc import Sequence

from yabby.core.events import Compacted, Event, InstructionDropped, MessageReceived
from yabby.core.language.lasting_instructions import instructions_in
from yabby.core.text import estimate_tokens
from yabby.core.values import Instruction


def in_force(events: Sequence[Event]) -> list[Instruction]:
    """Return the instructions that the last compaction kept and those given since, oldest first."""
    kept: dict[str, Instruction] = {}
    start = max((at for at, each in enumerate(events) if isinstance(each, Compacted)), default=0)
    for event in events[start:]:
        match event:
            case Compacted():
                kept = {each.text: each for each in event.instructions}
            case MessageReceived(by_owner=True):
                for each in instructions_in(event.text):
                    kept.pop(each.text, None)
                    kept[each.text] = each
            case InstructionDropped():
                kept.pop(event.text, None)
    return list(kept.values())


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
