"""`RunningCommand`: a command that has been started, and what the model is told of it besides its output."""

import re
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from yabby.features.shell.hints import Hints
from yabby.features.shell.network_needs import FULL_ACCESS
from yabby.features.shell.startup_files import remove_startup_files
from yabby.net.command_proxy import CommandProxy
from yabby.sandbox.process import CommandProcess

_WAS_BLOCKED = (
    "It was not allowed to change a file of which undo has no copy. If that is needed, "
    "do just that part with exec, and the owner is asked."
)
_MORE_THAN_DOWNLOADS = (
    "This command may only download packages, without credentials. If it must do more at a package index, "
    f"run it again with network=true and the comment `{FULL_ACCESS}` at its end, and the owner is asked if need be."
)


@dataclass
class RunningCommand:
    command: str
    process: CommandProcess
    proxy: CommandProxy | None
    hints: Hints | None
    """None outside the sandbox."""
    skill: str = ""
    remarks: list[str] = field(default_factory=list)
    timeout_note: str = ""
    """What to say if it was ended because its time ran out."""

    def clean_home(self, home: Path, tmp: Path | None) -> None:
        with suppress(OSError):  # the next command tries again, and does not run if it fails
            self.report_removed(remove_startup_files(home, tmp))

    def report_removed(self, startup_files: list[str]) -> None:
        if startup_files:
            self.remarks.append(
                f"Removed {', '.join(startup_files[:5])}: start-up and settings files do not last in $HOME. "
                "Give such settings as options or variables, or in the project."
            )

    def take_output(self, budget: int) -> str:
        remarks = [*([_WAS_BLOCKED] if self.process.blocked() else []), *self.remarks]
        if self.proxy and self.proxy.refusals:
            remarks.append(" ".join([*self.proxy.refusals, *self._advice(self.proxy)]))
            self.proxy.refusals.clear()
        self.remarks.clear()
        return self.process.take_output(budget).rstrip() + "".join(f"\n[{each}]" for each in remarks)

    def hints_about(self, output: str) -> list[str]:
        """Return what the sandbox has to do with a failure. In a pipe, the exit code does not show one."""
        may_have_failed = self.process.exit_code or "|" in self.command
        if not (self.hints and may_have_failed) or self.process.blocked():
            return []
        hints = self.hints.about(self.command, output)
        return hints if self.process.exit_code or not hints else ["In case that was an error:", *hints]

    def _advice(self, proxy: CommandProxy) -> list[str]:
        if self.skill:
            return [
                f"A key goes there only if the owner agrees. Call the skills tool: approve {self.skill}, with hosts."
            ]
        is_offline = all(re.search("could not be resolved|did not accept", each) for each in proxy.refusals)
        return [_MORE_THAN_DOWNLOADS] if proxy.only_downloads and not is_offline else []
