"""Finds the file that a skill's author meant by a path such as `scripts/x.py` or `~/.claude/skills/NAME/x.py`.

Published skills are written for other programs, which keep them elsewhere. A path is replaced only if it leads nowhere
as it is written, and only where a command runs, reads or enters it. What a command deletes or makes is never replaced.
"""

import os
import re
import shlex
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from yabby.features.skills.command_text import SimpleCommand, Word, simple_commands, with_replacements
from yabby.features.skills.folders import Skill
from yabby.workspace import Workspace
from yabby.workspace.disk import open_file

_OWN_FOLDER = re.compile(r"(?:\{\{?base_?dir\}?\}|\$?\{?(?:\w+_)?SKILL_(?:DIR|ROOT|PATH)\}?)(?:/(.*))?", re.I)
_INTERPRETERS = {".py": "python3", ".sh": "bash", ".js": "node", ".mjs": "node", ".cjs": "node", ".rb": "ruby"}


@dataclass
class PublishedPaths:
    """Make one for each command or path, since it remembers which skills had been read."""

    _workspace: Workspace
    _skills: Sequence[Skill]
    _find_recently_read: Callable[[], Sequence[Skill]]
    _copy_of: Callable[[Skill], Path | None]

    def in_command(self, command: str) -> str:
        """Return the command with real paths, and with an interpreter before each script that is not executable."""
        parts, replacements = simple_commands(command), dict[Word, str]()
        outputs = {word.value for part in parts for word in part.words if word.is_output}
        current: Path | None = self._workspace.root
        for part in parts:
            for word in _inputs_of(part):
                if real := None if word.value in outputs else self._meant_by(word, part, current):
                    replacements[word] = shlex.quote(str(real))
                path = real or (current / word.value if current else None)
                if word == part.program and "/" in word.value and path and (runner := self._interpreter(path)):
                    replacements[word] = f"{runner} {shlex.quote(str(path))}"
                if part.name == "cd" and word != part.program:
                    current = path if path and os.path.isdir(path) else None
        return with_replacements(command, replacements)

    def locate(self, path: str) -> Path | None:
        """Return the skill's file that a path for the `read` tool means, where it leads nowhere as it is written."""
        return self._by_folder(path) or self._file_in(self._recently_read, path)

    @cached_property
    def _recently_read(self) -> Sequence[Skill]:
        return self._find_recently_read()

    def _meant_by(self, word: Word, part: SimpleCommand, current: Path | None) -> Path | None:
        path = word.value
        if not re.search("[/.]|SKILL|Dir", path) or re.search(r"\0|://|\A-", path) or self._may_exist(path, current):
            return None
        if found := self._by_folder(path):
            return found
        is_run = word == part.script and (word != part.program or "/" in path)
        if current != self._workspace.root or not (is_run or part.only_reads or part.installs) or "." not in path:
            return None
        if found := self._file_in(self._recently_read, path):
            return found
        if is_run and path.removeprefix("./").startswith("scripts/"):
            return self._file_in(self._only_one_with(path), path)
        return None

    def _may_exist(self, path: str, current: Path | None) -> bool:
        """Whether a path may lead somewhere for the command. Another program's folder in the owner's home does not."""
        if home := re.match(r"(?:~|\$HOME|\$\{HOME\})/+", path):
            return not path[home.end() :].startswith(
                "."
            )  # other programs keep their skills under names such as .claude
        if not os.path.isabs(path):
            return os.path.lexists(current / path) if current else not re.match(r"[$\{]|SKILL_", path)
        is_in_a_skill = any(Path(path).is_relative_to(each.folder) for each in self._skills)
        return is_in_a_skill or path.startswith("/tmp/") or self._workspace.can_read(Path(path))

    def _by_folder(self, path: str) -> Path | None:
        """Return the file for a path that names the skill's folder, by a placeholder or as `…skills/NAME`."""
        if placeholder := _OWN_FOLDER.fullmatch(path):
            rest = placeholder[1] or ""
            return self._file_in(self._recently_read, rest) or self._file_in(self._only_one_with(rest), rest)
        names = path.split("/")
        if "skills" not in names:
            return None
        after = len(names) - names[::-1].index("skills")
        if after > 1 and not re.match(r"[~$/]|\.\.?/skills/|\.\w", path):  # such as repo/skills/NAME, before a clone
            return None
        for at in range(after, min(after + 3, len(names))):  # some programs sort skills into categories
            named = [each for each in self._skills if names[at] in (each.name, each.path.parent.name)]
            if found := self._file_in(named, "/".join(names[at + 1 :])):
                return found
        return None

    def _only_one_with(self, name: str) -> list[Skill]:
        holders = [each for each in self._skills if name and os.path.lexists(each.folder / name)]
        return holders if len(holders) == 1 else []

    def _file_in(self, skills: Sequence[Skill], name: str) -> Path | None:
        """Return the file in the first skill that has it, or whose scripts have made it in its copy."""
        if name.startswith("/") or ".." in name.split("/"):
            return None
        for skill in skills:
            if any(os.path.lexists(folder / name) for folder in (skill.folder, self._copy_of(skill)) if folder):
                return skill.folder / name
        return None

    def _interpreter(self, script: Path) -> str | None:
        script = Path(os.path.realpath(script))
        if os.access(script, os.X_OK) or not any(script.is_relative_to(each.folder) for each in self._skills):
            return None
        with suppress(OSError), open_file(script) as file:
            if (line := file.readline(200)).startswith(b"#!") and (words := os.fsdecode(line[2:]).split()):
                return shlex.join(words)
            return _INTERPRETERS.get(script.suffix.lower())
        return None


def _inputs_of(part: SimpleCommand) -> Sequence[Word]:
    """Return the words that may name something that the command runs, reads or enters."""
    words = [each for each in part.words if not each.is_output]
    if part.name == "cp":
        return words[:-1]
    runs_a_file = part.script != part.program or bool(re.match(r"(?!/(?:usr/)?s?bin/).*/", part.name))
    if runs_a_file or part.only_reads or part.installs or part.name in ("cd", "export", ""):
        return words
    return []
