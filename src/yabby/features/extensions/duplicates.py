"""Detects that the agent is about to write a script or a skill that it has already."""

import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache

from yabby.core.changes import Node
from yabby.core.language.terms import is_distinctive, term_set, terms
from yabby.core.script_file import is_script
from yabby.core.text_file import decode_any
from yabby.core.tool import ScriptDraft
from yabby.features.extensions.matching import words_of
from yabby.runtime.tools.extensions import Duplicate

MAX_SCRIPTS = 300
"""The most loose scripts of a workspace that are compared, the shallowest first."""

_LONGEST = 50_000
_FILLER = "new old my tmp temp test final fixed copy script tool helper run do v py sh"
_BOILERPLATE = """import def return print main name sys os json open true false none else elif try except args argv str
int len usr bin env bash python python3 echo fi esac local const let var function require console log exit eof cat self
range path file stdin load set description arguments string integer"""
_SKIPPED = re.compile(r"(?:^|/)(?:\.|node_modules/|venv/|site-packages/)|^(?:skills|tools|inbox)/", re.I)


@dataclass(frozen=True)
class Fingerprint:
    name: frozenset[str]
    description: frozenset[str]
    text: frozenset[str]

    @classmethod
    def of(cls, name: str, description: str, text: str) -> "Fingerprint":
        named = frozenset(each for each in words_of(name) if not each.isdecimal()) - term_set(_FILLER)
        words = frozenset(each for each in words_of(text[:_LONGEST]) if len(each) > 1 and not each.isdecimal())
        return cls(named, frozenset(filter(is_distinctive, terms(description))), words - term_set(_BOILERPLATE))

    def likeness(self, other: "Fingerprint", is_kept: bool) -> float:
        """Return a score, where 1 or more is a duplicate. A one-word name counts only for a saved tool or skill."""
        same_name = self.name == other.name and len(self.name) >= (1 if is_kept else 2)
        described = _overlap(self.description, other.description, 3) / 0.6
        return max(1.5 if same_name else 0, described, _overlap(self.text, other.text, 8) / 0.55)


def _overlap(one: frozenset[str], other: frozenset[str], least: int) -> float:
    shared = len(one & other)
    return shared / len(one | other) if shared >= least else 0


def name_of(draft: ScriptDraft) -> str:
    return os.path.basename(os.path.dirname(draft.path) if draft.is_skill else os.path.splitext(draft.path)[0])


def closest(
    draft: ScriptDraft, kept: Sequence[tuple[Fingerprint, Duplicate]], loose: Sequence[tuple[Fingerprint, Duplicate]]
) -> Duplicate | None:
    own = Fingerprint.of(name_of(draft), draft.description, draft.text)
    for group in (kept, loose):
        scored = [(own.likeness(fingerprint, group is kept), duplicate) for fingerprint, duplicate in group]
        if (best := max(scored, key=lambda each: each[0], default=None)) and best[0] >= 1:
            return best[1]
    return None


@lru_cache(maxsize=10 * MAX_SCRIPTS)
def fingerprint_of(path: str, digest: str, description: str, blob: Callable[[str], bytes]) -> Fingerprint:
    text = decode_any(blob(digest)[:_LONGEST], is_partial=True).text
    return Fingerprint.of(name_of(ScriptDraft(path, "")), description, text)


def loose_scripts(nodes: Mapping[str, tuple[int, Node]]) -> Iterator[tuple[str, str]]:
    """Yield the path and digest of scripts that are neither a tool nor part of a skill."""
    found = [(x, y.content) for x, (_, y) in list(nodes.items()) if y.kind == "file" and is_script(x, b"")]
    kept = (each for each in found if not _SKIPPED.search(each[0]))
    yield from sorted(kept, key=lambda each: (each[0].count("/"), each[0]))[:MAX_SCRIPTS]
