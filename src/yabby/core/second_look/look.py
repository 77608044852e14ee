"""`Look`: one question for a second look, and the type of its answer."""

import json
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Generic, Literal, TypeVar, get_args

from pydantic import BaseModel

from yabby.core.text import cut_middle, quote

A = TypeVar("A", bound=BaseModel)

Purpose = Literal[
    "read_interruption",
    "read_message",
    "read_repeat",
    "read_reply",
    "read_report",
    "read_request",
    "read_rule",
    "write_self_files",
]
PURPOSES = get_args(Purpose)


@dataclass(frozen=True)
class Look(Generic[A]):
    purpose: Purpose
    """The name of the question's prompt, in `runtime/second_looks/prompts`."""
    material: str
    answer_type: type[A]

    def parse(self, reply: str) -> A | None:
        """Return the first JSON object in the reply, or None if there is none of the right form."""
        text = re.sub(r"(?s)\A.*</think>", "", reply)
        try:
            end = json.JSONDecoder().raw_decode(text := text[text.index("{") :])[1]
            return self.answer_type.model_validate_json(text[:end])
        except (ValueError, RecursionError):
            return None


def shown(heading: str, text: str, tokens: int = 500) -> str:
    """Return a text under a heading, quoted so that none of its lines can pass for the program's."""
    head, left_out, tail = cut_middle(text, tokens)
    return f"{heading}:\n{quote(f'{head} … {tail}' if left_out else head)}"


def numbered(heading: str, lines: Iterable[str]) -> str:
    """Return lines that an answer can name by number. So what code acts on is never a model's retelling."""
    return "\n".join([f"{heading}:", *(f"> {n}. {' '.join(each.split())}" for n, each in enumerate(lines, 1))])


def around(chosen: Iterable[int], lines: Sequence[str], most: int) -> list[str]:
    """Return all of a few lines. Of more, return the `chosen` ones and, while there is room, their neighbours."""
    if len(lines) <= most:
        return list(lines)
    indexes = list(chosen)
    ranked = dict.fromkeys(at + step for step in (0, 1, -1, 2) for at in indexes if 0 <= at + step < len(lines))
    return [lines[at] for at in sorted(list(ranked)[:most])]
