"""`SkillMentions`: finds where a command names a skill's files, and which of those mean the skill's copy."""

import os
import shlex
from collections.abc import Collection
from pathlib import Path

from yabby.features.skills.command_text import SimpleCommand, Word, simple_commands, with_replacements
from yabby.features.skills.copies import has_newer_data, is_code_file
from yabby.features.skills.folders import Skill


class SkillMentions:
    """A step uses the skill if it runs its scripts, installs or reads. Any other may be meant to edit the skill."""

    def __init__(self, command: str, skill: Skill, copy: Path, workspace: Path) -> None:
        self._command, self._skill, self._copy = command, skill, copy
        self._names: dict[Word, str] = {}
        """The name within the skill of each word that leads into it from outside."""
        self.used: set[Word] = set()
        """The words with which the command uses the skill."""
        self.data: set[Word] = set()
        """The words of other steps that name data which the scripts keep in the copy."""
        self.may_edit = False
        self._current, self._has_run = workspace, False
        self._entered_by: set[Word] = set()
        """The operand of the `cd` that has led into the skill."""
        for part in simple_commands(command):
            self._add_step(part)

    def _add_step(self, part: SimpleCommand) -> None:
        own = {word: name for word in part.words if (name := self._name_of(self._current / word.value)) is not None}
        is_inside = self._name_of(self._current) is not None
        from_outside = {word for word in own if not is_inside or os.path.isabs(word.value)}
        self._names |= {word: own[word] for word in from_outside}
        if part.name == "cd":
            self._current = Path(os.path.normpath(self._current / part.words[-1].value))
            self._entered_by = from_outside or self._entered_by
            self.used |= from_outside
        elif own and self._is_a_use(part, own):
            self.used |= from_outside
            self._has_run |= part.script in own
        elif own:
            data = {word for word, name in own.items() if self._is_data(name)}
            self.data |= data & from_outside
            self.may_edit |= any(x not in data and x != part.program and not x.value.startswith("-") for x in own)
            if is_inside and any(is_code_file(self._skill, name) for name in own.values()):
                self.used -= self._entered_by  # in the copy, a change to the code would seem to work and not last

    def moved_to_the_copy(self, words: Collection[Word]) -> str:
        """Return the command with these words' paths in the copy."""
        return with_replacements(self._command, {x: shlex.quote(str(self._copy / self._names[x])) for x in words})

    def _name_of(self, path: Path) -> str | None:
        normal = f"{os.path.normpath(path)}/"
        folders = [f"{each}/" for each in (self._skill.folder, self._skill.path.parent)]
        return next((normal.removeprefix(each).rstrip("/") for each in folders if normal.startswith(each)), None)

    def _is_a_use(self, part: SimpleCommand, own: dict[Word, str]) -> bool:
        outputs = [name for word, name in own.items() if word.is_output]
        if part.script in own and os.path.isfile(self._skill.folder / own[part.script]):
            return not any(is_code_file(self._skill, each) for each in outputs)
        return not outputs and (part.installs or part.only_reads or part.name in ("echo", "export", ""))

    def _is_data(self, name: str) -> bool:
        """A script that has run earlier in the command may have made or changed any file that is no code."""
        is_plain_file = not (is_code_file(self._skill, name) or os.path.isdir(self._skill.folder / name))
        return has_newer_data(self._skill, self._copy, name) or (self._has_run and is_plain_file)
