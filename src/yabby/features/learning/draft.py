"""`SkillDraft`: what the model proposes as a skill. It is untrusted, and gives only a name and two texts."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from unicodedata import category

from pydantic import BaseModel

from yabby.core import skill_file
from yabby.features.memory.json_answers import answer_in

MAX_CHARACTERS = 6_000
"""The most that a proposed SKILL.md may have, so that its card can show it all and a person will read it."""
ALIKE_FROM = 0.5

# Variation selectors, fillers and blanks, which show nothing although Unicode files them as marks, letters or symbols.
_BLANK = re.compile(
    "[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u2800\u3164\ufe00-\ufe0f\uffa0\ufffc\U0001d159\U000e0100-\U000e01ef]"
)
_EMOJI_STYLE = re.compile("(?<![\ufe00-\ufe0f])\ufe0f")


class _Answer(BaseModel):
    name: str | None = None
    description: str | None = None
    instructions: str | list[str] | None = None


def is_hidden(character: str) -> bool:
    is_control = category(character) in ("Cc", "Cf", "Cs", "Co", "Cn", "Zl", "Zp") and character not in "\n\t"
    return is_control or bool(_BLANK.match(character))


def _plain(text: str) -> str:
    """Return the text without hidden characters, and without gaps wide enough to push the rest out of sight."""
    text = "".join(" " if category(each) == "Zs" else each for each in text if not is_hidden(each))
    text = re.sub(r"[ \t]{25,}", " ", "\n".join(line.rstrip() for line in text.split("\n")))
    return re.sub(r"\n{3,}", "\n\n", text).strip()


@dataclass(frozen=True)
class SkillDraft:
    name: str
    description: str
    body: str
    had_hidden_characters: bool

    @classmethod
    def parse(cls, reply: str, mask: Callable[[str], str]) -> "SkillDraft | None":
        """Return the draft in a reply, or None if it has none that can be used."""
        if not (answer := answer_in(reply, _Answer)):
            return None
        body = "\n".join(answer.instructions) if isinstance(answer.instructions, list) else answer.instructions or ""
        given = [
            _EMOJI_STYLE.sub("", x.replace("\r\n", "\n")) for x in (answer.name or "", answer.description or "", body)
        ]
        name, description, body = (mask(_plain(each)) for each in given)  # a hidden character may have split a secret
        name, description = skill_file.normalize_name(name), " ".join(description.split())
        is_whole = body and 0 < len(description) <= skill_file.MAX_DESCRIPTION
        if not (is_whole and re.fullmatch(skill_file.NAME, name) and len(name.encode()) < 200):
            return None
        return cls(name, description, body, any(map(is_hidden, "".join(given))))

    def file(self, before: str = "") -> str:
        """Return its SKILL.md. Code writes the header, which keeps what `before` has and gains nothing."""
        return skill_file.format_skill_file(self.name, self.description, self.body, skill_file.Needs(), before)

    def added_to(self, body: str) -> list[str]:
        """Return the lines of its instructions that `body` lacks."""
        there = set(map(str.strip, body.split("\n")))
        return [each for each in map(str.strip, self.body.split("\n")) if each and each not in there]


def are_alike(one: list[str], other: list[str]) -> bool:
    """Whether two texts share most of their pairs of words. A Chinese character counts as a word."""
    first, second = (set(pairwise(re.findall(r"[a-z]+|[^\W\d_]", " ".join(x).casefold()))) for x in (one, other))
    return bool(first and second) and len(first & second) >= ALIKE_FROM * len(first | second)
