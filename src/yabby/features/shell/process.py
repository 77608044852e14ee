"""The `process` tool, which starts, polls and ends background commands."""

from secrets import token_hex
from typing import Annotated, ClassVar, Literal

from pydantic import Field

from yabby.core.file_guard import NoCopyError
from yabby.core.notices import Notice
from yabby.core.protocols import Clock
from yabby.core.tool import OutputBudget, Tool, ToolError, with_synonyms
from yabby.core.values import Action, Effect, Label, Text
from yabby.features.shell.arguments import Command, Hosts
from yabby.features.shell.background import BackgroundCommand, BackgroundCommands
from yabby.features.shell.launch import Launcher
from yabby.shared.host_process import HostProcess

MAX_RUNNING = 16
MAX_WAIT = 600
MAX_PORTS_SHOWN = 5


class ProcessTool(Tool):
    """Run a long command or a server in the background, in the sandbox. start takes a command and gives an id;
    poll gives new output; write sends input; close ends the input; kill ends the command; list shows all.
    You are woken when it ends. Your commands and browser reach a server at localhost; poll gives the owner's link."""

    name: ClassVar[str] = "process"
    for_subagents: ClassVar[bool] = False

    do: Annotated[Literal["start", "poll", "write", "close", "kill", "list"], with_synonyms({"stop": "kill"})] = Field(
        alias="action"
    )
    command: Command | None = None
    network: bool | None = Field(default=None, description="For start: as for exec")
    hosts: Hosts | None = None
    id: str | None = None
    input: Text | None = Field(default=None, description="For write; end a line with \\n")
    wait: float | None = Field(default=None, ge=0, description="Seconds to wait for it to end; poll's default is 10")

    def action(self, launcher: Launcher, background: BackgroundCommands) -> Action:
        if self.do == "list":
            return Action(effect=Effect.LOOK, verb="list", target=Notice("background commands"))
        if self.do == "start":
            if not self.command:
                raise ToolError("start needs a command.", Label.OWNER)
            return launcher.action(self.command, self.network, self.hosts, lingers=True)
        started = self._find(background)
        if self.do == "write":
            if not self.input:
                raise ToolError("write needs input.", Label.OWNER)
            # Typing into a shell is as grave as starting one.
            typing = {"verb": f"run in process {started.id}", "target": self.input, "lingers": False}
            return started.action.model_copy(update=typing)
        effect = Effect.LOOK if self.do == "poll" else Effect.UNDOABLE
        return Action(effect=effect, verb=self.do, target=Notice("process {id}", id=started.id))

    async def run(
        self,
        launcher: Launcher,
        action: Action,
        background: BackgroundCommands,
        clock: Clock,
        budget: OutputBudget,
        host: HostProcess,
    ) -> str:
        if self.do == "list":
            commands = list(background.by_id.values())
            lines = [f"{x.summary(clock.now())}{await _about_servers(x, launcher, host)}" for x in commands]
            return "\n".join(lines) or "There are no background commands."
        guard = launcher.shell.guard
        if self.do == "start":
            if len(background.running()) >= MAX_RUNNING:
                raise ToolError(f"{MAX_RUNNING} commands are running already. Kill one first.", Label.OWNER)
            running = await launcher.start(action, takes_input=True)
            key = f"p{token_hex(2)}"  # random, since no id outlives a restart
            started = BackgroundCommand(key, running, clock.now(), action, frozenset(guard.protected))
            background.add(started)
        else:
            started = self._find(background)
        if self.do == "write":
            if exposed := {file: name for file, name in guard.protected.items() if file not in started.protected}:
                raise NoCopyError(exposed, is_known=False)
            if not started.process.write(self.input or ""):
                raise ToolError(f"Process {started.id} takes no more input. Poll it, or start it again.", Label.OWNER)
        if self.do == "close":
            started.process.close_input()
        if self.do == "kill":
            await started.process.kill()
        wait = self.wait if self.wait is not None else 10 if self.do == "poll" else 0.5
        await started.process.wait(min(wait, MAX_WAIT))
        servers = await _about_servers(started, launcher, host)
        if started.process.exit_code is not None:
            await started.process.wait(0)  # for its last output, if it has only just ended
            background.unreported.discard(started.id)
        return f"{started.take_output(budget)}\n[{started.state(clock.now())}.]{servers}".lstrip("\n")

    def _find(self, background: BackgroundCommands) -> BackgroundCommand:
        if self.id not in background.by_id:
            known = ", ".join(background.by_id) or "none"
            advice = "Background commands end when yabby exits, so you may need to start it again."
            raise ToolError(f"There is no process with id {self.id!r}; known ids: {known}. {advice}", Label.OWNER)
        return background.by_id[self.id]


async def _about_servers(command: BackgroundCommand, launcher: Launcher, host: HostProcess) -> str:
    """Return a line for each port on which the command listens, with the link for the owner."""
    servers, lines = launcher.servers, []
    for port in list(await command.process.listeners() if servers.is_own(command.process) else ())[:MAX_PORTS_SHOWN]:
        link = await servers.link_for_the_owner(port)
        lines.append(f"\n[You reach it at http://localhost:{port}/. The owner's link, on this computer only: {link}]")
    if lines and not host.is_gateway:
        lines.append("\n[No gateway is running, so this server ends when the owner's `yabby` command exits. Say so.]")
    return "".join(lines)
