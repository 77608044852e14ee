"""Finds the file that a skill's author meant by a path such as `scripts/x.py` or `~/.claude/skills/NAME/x.py`.

Published skills are written for other programs, which keep them elsewhere. A path is only ever replaced if it leads
nowhere as it is written.
"""

import os
import re
import shlex
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from yabby.features.skills.command_text import SimpleCommand, Word, simple_commands, with_replacements
from yabby.features.skills.folders import Skill
from yabby.workspace import Workspace
from yabby.workspace.disk import open_file

_OWN_FOLDER = re.compile(r"(?:\{\{?base_?dir\}?\}|\$?\{?(?:\w+_)?SKILL_(?:DIR|ROOT|PATH)\}?)(?:/(.*))?", re.I)
_INTERPRETERS = {".py": "python3", ".sh": "bash", ".js": "node", ".mjs": "node", ".cjs": "node", ".rb": "ruby"}


@dataclass
class PublishedPaths:
    _workspace: Workspace
    _skills: Callable[[], Sequence[Skill]]
    _recently_read: Callable[[], Sequence[Skill]]
    """Returns the skills that the conversation has read, the latest first."""
    _copy_of: Callable[[Skill], Path | None]

    def in_command(self, command: str) -> str:
        """Return the command with real paths, and with an interpreter before each script that is not executable."""
        parts, replacements = simple_commands(command), dict[Word, str]()
        outputs = {word.value for part in parts for word in part.words if word.is_output}
        current: Path | None = self._workspace.root
        for part in parts:
            for word in part.words:
                real = None if word.value in outputs else self._meant_by(word, part, current)
                if real:
                    replacements[word] = shlex.quote(str(real))
                path = real or (current / word.value if current else None)
                if word == part.program and "/" in word.value and path and (runner := self._interpreter(path)):
                    replacements[word] = f"{runner} {shlex.quote(str(path))}"
                if part.name == "cd" and word != part.program:
                    current = path if path and os.path.isdir(path) else None
        return with_replacements(command, replacements)

    def locate(self, path: str) -> Path | None:
        """Return the skill's file that a path for the `read` tool means."""
        if os.path.lexists(self._workspace.locate(path)):
            return None
        return self._by_folder(path) or self._first(self._recently_read(), path)

    def _meant_by(self, word: Word, part: SimpleCommand, current: Path | None) -> Path | None:
        path = word.value
        if part.name in ("echo", "printf"):  # their words are text
            return None
        if not path or "\0" in path or path.startswith("-") or self._exists(path, current):
            return None
        if found := self._by_folder(path):
            return found
        is_run = word == part.script and (word != part.program or "/" in path)
        if current != self._workspace.root or not (is_run or part.only_reads or part.installs) or "." not in path:
            return None
        if found := self._first(self._recently_read(), path):
            return found
        if is_run and path.removeprefix("./").startswith("scripts/"):
            holders = [each for each in self._skills() if os.path.isfile(each.folder / path)]
            return self._first(holders, path) if len(holders) == 1 else None
        return None

    def _exists(self, path: str, current: Path | None) -> bool:
        if os.path.isabs(path):
            return os.path.lexists(path) and self._can_be_seen(Path(path))
        return bool(current and os.path.lexists(current / path))

    def _can_be_seen(self, path: Path) -> bool:
        """Another program's copy of the skill may exist in the owner's home, where no command can read it."""
        return self._workspace.can_read(path) or any(path.is_relative_to(each.folder) for each in self._skills())

    def _by_folder(self, path: str) -> Path | None:
        """Return the file for a path that names the skill's folder, by a placeholder or as `…skills/NAME`."""
        if placeholder := _OWN_FOLDER.fullmatch(path):
            rest = placeholder[1] or ""
            holders = (x for x in self._skills() if rest and os.path.lexists(x.folder / rest))
            return self._first(self._recently_read(), rest) or self._first(_if_only_one(holders), rest)
        names = path.split("/")
        if "skills" not in names:
            return None
        after = len(names) - names[::-1].index("skills")
        for at in range(after, min(after + 3, len(names))):  # some programs sort skills into categories
            named = [each for each in self._skills() if names[at] in (each.name, each.path.parent.name)]
            # A skill may keep its data under such a path in $HOME, so there only what it has brought is replaced.
            if found := self._first(named, "/".join(names[at + 1 :]), or_kept=not path.startswith(("~", "$"))):
                return found
        return None

    def _first(self, skills: Sequence[Skill], rest: str, or_kept: bool = True) -> Path | None:
        """Return the file in the first skill that has it, or whose scripts have made it."""
        if rest.startswith("/") or ".." in rest.split("/"):
            return None
        for skill in skills:
            for folder in filter(None, (skill.folder, self._copy_of(skill) if or_kept else None)):
                if os.path.lexists(folder / rest):
                    return folder / rest
        return None

    def _interpreter(self, script: Path) -> str | None:
        script = Path(os.path.realpath(script))
        if os.access(script, os.X_OK) or not any(script.is_relative_to(each.folder) for each in self._skills()):
            return None
        with suppress(OSError), open_file(script) as file:
            if (line := file.readline(200)).startswith(b"#!") and (words := os.fsdecode(line[2:]).split()):
                return shlex.join(words)
            return _INTERPRETERS.get(script.suffix.lower())
        return None


def _if_only_one(skills: Iterator[Skill]) -> list[Skill]:
    found = list(skills)
    return found if len(found) == 1 else []
