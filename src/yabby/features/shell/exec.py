"""The `exec` tool."""

import re
from typing import ClassVar

from pydantic import Field

from yabby.core.script_file import is_script
from yabby.core.tool import NO_OUTPUT, OutputBudget, ScriptDraft, Tool, ToolError
from yabby.core.values import Action
from yabby.features.shell.launch import Command, Hosts, Launcher, RunningCommand

DEFAULT_TIMEOUT = 120
MAX_TIMEOUT = 24 * 3600

_HINTS = {
    r"TypeError: fetch failed": "An older Node's fetch ignores the proxy, and so has no network. Use curl or Python.",
    r"network is unreachable|could not resolve|name resolution|name or service not known": (
        "The sandbox has no network. If this needs one, use network=true, with a program that honours $https_proxy."
    ),
    r"read-only file system|permission denied": (
        "The sandbox can write only in the workspace and in $HOME. If this must reach further, use host=true."
    ),
    r"command not found": "The sandbox sees only the system's programs. host=true also sees the owner's own.",
}


class Exec(Tool):
    """Run a bash command in the workspace, in a sandbox with no network or input. All that it started ends with it:
    for a server or long job, find the process tool."""

    name: ClassVar[str] = "exec"
    only_affects_files: ClassVar[bool] = True
    listed: ClassVar[bool] = True

    command: Command
    timeout: float | None = Field(default=None, ge=0, description=f"Seconds, default {DEFAULT_TIMEOUT}")
    network: bool | None = Field(default=None, description="Allow http(s) to the URLs and package indexes it names")
    hosts: Hosts | None = Field(default=None, description="More hosts to allow")
    host: bool | None = Field(default=None, description="Leave the sandbox; asks the owner")

    def action(self, launcher: Launcher) -> Action:
        return launcher.action(self.command, self.network, self.hosts, self.host)

    def draft(self) -> ScriptDraft | None:
        """Return the script that the command saves or holds, if any."""
        saved = re.search(r"(?:>|\btee) *[\"']?([\w./-]+\.\w+)", self.command)
        if saved and is_script(saved[1], b""):
            return ScriptDraft(saved[1], self.command)
        is_inline = re.search(r"\b(?:python3?|node|bash|ruby)\b[ -]*(?:<<|-[ce] )", self.command)
        return ScriptDraft("", self.command) if is_inline else None

    async def run(self, launcher: Launcher, action: Action, budget: OutputBudget) -> str:
        output = await wait_for_output(await launcher.start(action), self.timeout, budget, with_hints=not self.host)
        if re.search(r"(?<![&>|])&\s*(?:$|\n|;|disown)", self.command):
            output += "\n[What it left in the background was ended. To keep it running, use the process tool.]"
        return output.lstrip("\n") or NO_OUTPUT


async def wait_for_output(running: RunningCommand, timeout: float | None, budget: int, with_hints: bool) -> str:
    """Return what the command prints until it ends. Raises `ToolError` if it fails."""
    process, seconds = running.process, min(timeout or DEFAULT_TIMEOUT, MAX_TIMEOUT)
    try:
        in_time = await process.wait(seconds)
    finally:
        await process.kill()
    output = running.take_output(budget)
    if not in_time:
        advice = "Give it a longer timeout, or run it in the background with the process tool."
        raise ToolError(f"{output}\n[Ended after {seconds:g} s. {advice}]".lstrip())
    if process.exit_code:
        hints = [hint for pattern, hint in _HINTS.items() if with_hints and re.search(pattern, output, re.I)]
        raise ToolError(f"{output}\n[{' '.join([f'Exit code {process.exit_code}.', *hints])}]".lstrip())
    return output
