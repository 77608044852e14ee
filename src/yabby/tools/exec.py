"""The `exec` tool."""

import re
from typing import Annotated, ClassVar

from pydantic import AfterValidator, Field

from yabby.core.tool import OutputBudget, Tool, ToolError
from yabby.core.values import Action, Effect, Text
from yabby.sandbox import Kind, Shell
from yabby.tools.paths import no_null

DEFAULT_TIMEOUT = 120
MAX_TIMEOUT = 24 * 3600
MAX_COMMAND_BYTES = 100_000  # Linux allows one argument 128 KiB

_HINTS = {
    r"network is unreachable|could not resolve|name resolution|name or service not known": (
        "The sandbox has no network. If this needs one, run it with network=true."
    ),
    r"read-only file system|permission denied": (
        "The sandbox can write only in the workspace and in $HOME. If this must reach further, use host=true."
    ),
    r"command not found": "The sandbox sees only the system's programs. host=true also sees the owner's own.",
}


def _short_enough(command: str) -> str:
    if len(command.encode()) > MAX_COMMAND_BYTES:
        raise ValueError(f"is longer than {MAX_COMMAND_BYTES:,} bytes: write it to a file, and run that")
    return command


Command = Annotated[Text, AfterValidator(no_null), AfterValidator(_short_enough)]


def command_action(shell: Shell, command: str, network: bool = False, host: bool = False) -> Action:
    if host:
        caution = "it would run outside the sandbox, with the owner's full rights"
    elif shell.kind is Kind.NONE:
        caution = "this computer has no working sandbox, so it would run with the owner's full rights"
    elif network:
        # Reaching out is milder than this only if private addresses are refused, and here they are not.
        caution = "it could reach any address, those of this computer and the local network included"
    else:
        return Action(effect=Effect.UNDOABLE, verb="run", target=command)
    return Action(effect=Effect.IRREVERSIBLE, verb="run", target=command, caution=caution)


class Exec(Tool):
    """Run a bash command in the workspace, in a sandbox with no network or input. All that it started ends with it:
    for a server or long job, find the process tool."""

    name: ClassVar[str] = "exec"
    listed: ClassVar[bool] = True

    command: Command
    timeout: float | None = Field(default=None, ge=0, description=f"Seconds, default {DEFAULT_TIMEOUT}")
    network: bool | None = Field(default=None, description="Allow the network; asks the owner")
    host: bool | None = Field(default=None, description="Leave the sandbox; asks the owner")

    def action(self, shell: Shell) -> Action:
        return command_action(shell, self.command, bool(self.network), bool(self.host))

    async def run(self, shell: Shell, budget: OutputBudget) -> str:
        seconds = min(self.timeout or DEFAULT_TIMEOUT, MAX_TIMEOUT)
        process = await shell.start(self.command, network=bool(self.network), host=bool(self.host))
        try:
            in_time = await process.wait(seconds)
        finally:
            await process.kill()
        output = process.take_output(budget).rstrip()
        if not in_time:
            advice = "Give it a longer timeout, or run it in the background with the process tool."
            raise ToolError(f"{output}\n[Ended after {seconds:g} s. {advice}]".lstrip())
        if process.exit_code:
            hints = [hint for pattern, hint in _HINTS.items() if re.search(pattern, output, re.I) and not self.host]
            raise ToolError(f"{output}\n[{' '.join([f'Exit code {process.exit_code}.', *hints])}]".lstrip())
        if re.search(r"(?<![&>|])&\s*(?:$|\n|;|disown)", self.command):
            output += "\n[What it left in the background was ended. To keep it running, use the process tool.]"
        return output.lstrip("\n") or "[Done, with no output.]"
