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
        self.data: set[Word] = set()
        """The words that name data which the scripts keep in the copy."""
        self.may_edit = False
        current, entering, has_run = workspace, set[Word](), False
        for part in simple_commands(command):
            own = {word: name for word in part.words if (name := self._name_of(current / word.value)) is not None}
            from_outside = {x for x in own if self._name_of(current) is None or os.path.isabs(x.value)}
            self._names |= {each: own[each] for each in from_outside}
            if part.name == "cd":
                current, entering = Path(os.path.normpath(current / part.words[-1].value)), from_outside or entering
                self.used |= from_outside
            elif own and self._is_a_use(part, own):
                self.used |= from_outside
                has_run |= part.script in own
            elif own:
                data = {word for word, name in own.items() if self._is_data(name, may_be_new=has_run)}
                self.data |= data & from_outside
                if not data.issuperset(each for each in own if each != part.program and each.value[:1] != "-"):
                    self.may_edit = True
                    self.used -= entering if own.keys() - from_outside else set()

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

    def _is_data(self, name: str, may_be_new: bool) -> bool:
        """`may_be_new` says that one of the scripts runs earlier in the command, and may make or change the file."""
        is_plain_file = not (is_code_file(self._skill, name) or os.path.isdir(self._skill.folder / name))
        return has_newer_data(self._skill, self._copy, name) or (may_be_new and is_plain_file)
