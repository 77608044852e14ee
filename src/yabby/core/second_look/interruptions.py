"""Asks whether a message that came during some work means that work to stop."""

from collections.abc import Sequence
from typing import Literal

from yabby.core.second_look.look import Look, shown
from yabby.core.values import Value


class InterruptionAnswer(Value):
    wants: Literal["stop", "change", "continue"]


def interruption_look(request: str, messages: Sequence[str]) -> Look[InterruptionAnswer]:
    """`request` is the owner's message that began the work, or empty if they did not begin it."""
    task = shown("The assistant is working on this request", request or "(a routine task)", 300)
    return Look(
        "read_interruption", f"{task}\n{shown('Now the owner writes', chr(10).join(messages))}", InterruptionAnswer
    )
