"""The skill folders that are there, and what each says that it is for."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import yaml

from yabby.core.text import file_text, one_line
from yabby.workspace.disk import read_file
from yabby.workspace.folder import spellings

MAX_DEPTH = 6
_FRONT_MATTER = re.compile(r"\s*---[ \t]*\n(.*?)\n---", re.S)


@dataclass(frozen=True)
class Skill:
    name: str
    description: str
    path: Path
    problem: str = ""


def skills_in(homes: Sequence[Path]) -> list[Skill]:
    """Those under `skills` in each of these folders. Of two with one name the first counts."""
    found: dict[str, Skill] = {}
    for root in [each for home in homes for each in spellings(home, "skills")]:
        for folder, inner, _ in os.walk(root):
            files = spellings(Path(folder), "SKILL.md")
            is_last = files or len(Path(folder).relative_to(root).parts) >= MAX_DEPTH
            inner[:] = [] if is_last else sorted(each for each in inner if not each.startswith("."))
            for skill in map(_read, files[:1]):
                found.setdefault(skill.name.casefold(), skill)
    return sorted(found.values(), key=lambda each: each.name.casefold())


def _read(path: Path) -> Skill:
    try:
        head = _FRONT_MATTER.match(file_text(read_file(Path(os.path.realpath(path.parent)) / path.name, 1)))
        fields = yaml.load(head[1], yaml.BaseLoader) if head else None
    except (OSError, UnicodeError, yaml.YAMLError, RecursionError) as error:
        return Skill(path.parent.name, "", path, one_line(getattr(error, "strerror", None) or str(error), 200))
    texts = {str(key).lower(): x for key, x in fields.items() if isinstance(x, str)} if isinstance(fields, dict) else {}
    description = one_line(texts.get("description", ""), 1024)
    return Skill(texts.get("name") or path.parent.name, description, path, "It has no description." * (not description))
