"""The `exec` tool."""

import re
from typing import ClassVar

from pydantic import Field

from yabby.core.script_file import is_script
from yabby.core.text import one_line
from yabby.core.tool import NO_OUTPUT, OutputBudget, ScriptDraft, Tool, ToolError
from yabby.core.values import Action
from yabby.features.shell.arguments import Command, Hosts
from yabby.features.shell.cleanup import DiskCleanup
from yabby.features.shell.launch import Launcher
from yabby.features.shell.running import RunningCommand
from yabby.store.journal import Journal
from yabby.workspace import Workspace

DEFAULT_TIMEOUT = 120
MAX_TIMEOUT = 24 * 3600

_NO_SYNTAX = re.compile(r"""'[^']*'|"(?:[^"\\]|\\.)*"|\\.|(?<!\S)#.*|\(\([^()]*\)\)""")
"""Quoted text, comments and arithmetic, in which & starts nothing."""
_IN_THE_BACKGROUND = re.compile(r"(?<![^;&|\n])((?:>&\d|&>|[^;&|\n])*+)(?<![&>|])&(?![&>])(?=\s|$|;|\))")


class Exec(Tool):
    """Run a bash command in the workspace, in a sandbox with no input. $HOME and /tmp last; pip, npm -g and cargo
    install there. All that it started ends with it: for a server or long job, find the process tool."""

    name: ClassVar[str] = "exec"
    only_affects_files: ClassVar[bool] = True
    listed: ClassVar[bool] = True

    command: Command
    timeout: float | None = Field(default=None, ge=0, description=f"Seconds, default {DEFAULT_TIMEOUT}")
    network: bool | None = Field(default=None, description="Allow http(s) to the URLs it names")
    hosts: Hosts | None = Field(default=None, description="More hosts to allow")
    host: bool | None = Field(default=None, description="Leave the sandbox; asks the owner")

    def action(self, launcher: Launcher) -> Action:
        return launcher.action(self.command, self.network, self.hosts, bool(self.host))

    def draft(self) -> ScriptDraft | None:
        """Return the script that the command saves or holds, if any."""
        saved = re.search(r"(?:>|\btee) *[\"']?([\w./-]+\.\w+)", self.command)
        if saved and is_script(saved[1], b""):
            return ScriptDraft(saved[1], self.command)
        is_inline = re.search(r"\b(?:python3?|node|bash|ruby)\b[ -]*(?:<<|-[ce] )", self.command)
        return ScriptDraft("", self.command) if is_inline else None

    async def run(
        self,
        launcher: Launcher,
        action: Action,
        budget: OutputBudget,
        cleanup: DiskCleanup,
        workspace: Workspace,
        journal: Journal,
    ) -> str:
        running = await launcher.start(action)
        await wait_until_ended(running, self.timeout)
        if left := _left_in_the_background(self.command):
            running.remarks.append(f"`{left}` was ended with the command. To keep it running, use the process tool.")
        tmp = workspace.command_folders.tmp if workspace.command_folders else None
        if deleted := await cleanup.enforce_cap(journal.agent, tmp):
            running.remarks.append(deleted)
        return result_of(running, budget) or NO_OUTPUT


def _left_in_the_background(command: str) -> str | None:
    unquoted = _NO_SYNTAX.sub(lambda found: "_" * len(found[0]), command.partition("<<")[0])
    last = next(reversed(list(_IN_THE_BACKGROUND.finditer(unquoted))), None) if "&" in unquoted else None
    if not last or re.search(r"\b(?:wait|p?kill)\b", unquoted[last.end() :]):
        return None
    return one_line(command[last.start(1) : last.end(1)].strip(" ("), 80)


async def wait_until_ended(running: RunningCommand, timeout: float | None) -> None:
    """Wait for the command, and end it when its time has run out."""
    process, seconds = running.process, min(timeout or DEFAULT_TIMEOUT, MAX_TIMEOUT)
    try:
        if await process.wait(seconds):
            return
        if ports := ", ".join(map(str, await process.listeners())):
            advice = f"It was a server, on port {ports}. Start it with the process tool."
        else:
            advice = "Give it a longer timeout, or run it in the background with the process tool."
        running.timeout_note = f"Ended after {seconds:g} s. {advice}"
    finally:
        await process.kill()


def result_of(running: RunningCommand, budget: int) -> str:
    """Return what a command that has ended has printed. Raises `ToolError` if it has failed."""
    output, code = running.take_output(budget), running.process.exit_code
    remarks = [f"Exit code {code}."] if code else []
    remarks = [running.timeout_note] if running.timeout_note else remarks + running.hints_about(output)
    text = (f"{output}\n[{' '.join(remarks)}]" if remarks else output).lstrip("\n")
    if running.timeout_note or code:
        raise ToolError(text)
    return text
