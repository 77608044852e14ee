"""`CommandHomes`: gives each sandboxed command its lasting $HOME and its conversation's /tmp."""

import os
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from yabby.config.home import Home
from yabby.core.tool import ToolError
from yabby.core.values import Label
from yabby.features.shell import support_files
from yabby.features.shell.startup_files import remove_startup_files
from yabby.sandbox.options import SandboxOptions
from yabby.sandbox.shell import Shell
from yabby.workspace import Workspace
from yabby.workspace.disk import open_folder, replace_file

# These exist from the start, so that an install is no change for undo to list.
_USUAL_FOLDERS = (".config", ".local/state", ".local/share")


@dataclass
class CommandHomes:
    _home: Home
    _workspace: Workspace
    _shell: Shell

    def make(self, skill: str = "") -> Path | None:
        """Return the home of the agent, or of one of its skills. Returns None if the disk has no room for it."""
        if not (folders := self._workspace.command_folders):
            return None
        home = folders.skill_home(skill) if skill else folders.home
        try:
            for each in () if home.exists() else _USUAL_FOLDERS:
                (home / each).mkdir(0o700, parents=True, exist_ok=True)
            os.chmod(home, 0o700)  # an earlier command may have locked everyone out
        except OSError:
            return None
        return home

    def give(self, options: SandboxOptions, skill: str) -> list[str]:
        """Set up the folders for one command. Returns the start-up files that had to be removed."""
        options.home, options.tmp = self.make(skill), self._tmp()
        if support := self._support:
            options.shown.append(support)
            options.fallback_programs = support / "bin"
            options.variables |= support_files.variables_for(support)
        if not options.home:
            return []
        self._link_owners_packages(options.home)
        try:
            return remove_startup_files(options.home, options.tmp)
        except OSError as error:
            problem = f"Not run: a start-up file in $HOME could not be removed ({error})."
            raise ToolError(f"{problem} Delete it with host=true.", Label.UNTRUSTED) from None

    def _tmp(self) -> Path | None:
        if not (self._workspace.command_folders and (tmp := self._workspace.command_folders.tmp)):
            return None
        try:
            tmp.mkdir(0o700, parents=True, exist_ok=True)
            os.chmod(tmp, 0o700)  # this also sets the ctime, which tells when it was last used
        except OSError:
            return None
        return tmp

    @cached_property
    def _support(self) -> Path | None:
        with suppress(OSError):
            return support_files.support_folder(
                self._home.command_support, self._shell.environment, self._shell.mounts.lent
            )
        return None

    def _link_owners_packages(self, home: Path) -> None:
        """Let Python find what the owner has installed with `pip install --user`, although $HOME is another."""
        for packages in self._shell.toolchains.user_packages:
            if not os.path.lexists(file := home.joinpath(*packages.parts[-4:], "owner.pth")):
                with suppress(OSError), open_folder(file.parent, create=True):
                    replace_file(file, os.fsencode(f"{packages}\n"), durable=False)
