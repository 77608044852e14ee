"""The `process` tool: commands that go on while the agent does something else."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from secrets import token_hex
from typing import ClassVar, Literal

from pydantic import Field

from yabby.core.file_guard import FileId, NoCopyError
from yabby.core.protocols import Clock
from yabby.core.text import one_line
from yabby.core.tool import OutputBudget, Tool, ToolError
from yabby.core.values import Action, Effect, Label, Text
from yabby.net import Addresses
from yabby.sandbox.process import Process
from yabby.sandbox.shell import Shell
from yabby.tools.commands import Command, Hosts, Running, command_action, start

MAX_RUNNING = 16
MAX_KEPT = 100
MAX_WAIT = 600


@dataclass(frozen=True)
class Job:
    id: str
    running: Running
    started: datetime
    action: Action
    protected: frozenset[FileId]
    """The files that its sandbox protects. That was fixed at its start."""

    @property
    def process(self) -> Process:
        return self.running.process

    def state(self, now: datetime) -> str:
        if self.process.exit_code is None:
            return f"Process {self.id} has been running for {(now - self.started).total_seconds():.0f} s"
        return f"Process {self.id} has ended with exit code {self.process.exit_code}"


class Background:
    """A service: one session's background commands. They end when it is stopped, and when yabby exits."""

    def __init__(self, on_end: Callable[[], None] = lambda: None) -> None:
        self._on_end = on_end
        self.untold: set[str] = set()
        """The ids of those whose end the model has not seen, and should."""
        self.jobs: dict[str, Job] = {}
        self._has_run = False
        self._signalled: dict[str, str] = {}

    def running(self) -> list[Job]:
        return [job for job in list(self.jobs.values()) if job.process.exit_code is None]  # a scan's thread asks too

    def add(self, job: Job) -> None:
        ended = [each.id for each in self.jobs.values() if each.process.exit_code is not None]
        for old in ended[:-MAX_KEPT]:
            del self.jobs[old]
            self.untold.discard(old)
        self.jobs[job.id], self._has_run = job, True
        self.untold.add(job.id)
        job.process.at_exit(self._on_end)

    def ended_untold(self) -> list[Job]:
        return [job for job in self.jobs.values() if job.id in self.untold and job.process.exit_code is not None]

    def tell_of(self, job: Job, budget: int, now: datetime) -> str:
        self.untold.discard(job.id)
        return f"{job.state(now)}: {one_line(job.action.target, 200)}\n{job.running.take_output(budget)}".rstrip()

    def has_just_ended(self) -> bool:
        """True once, after the last running command has ended."""
        had_run, self._has_run = self._has_run, bool(self.running())
        return had_run and not self._has_run

    async def end_all(self) -> list[str]:
        """Returns the commands that were still running."""
        self.signal_all()
        await asyncio.gather(*(job.process.kill() for job in self.jobs.values()))
        commands, self._signalled = list(self._signalled.values()), {}
        return commands

    def signal_all(self) -> None:
        """End them without waiting. The next `end_all` names them."""
        self.untold.clear()
        for job in self.running():
            self._signalled[job.id] = job.action.target
            job.process.terminate()


class ProcessTool(Tool):
    """Run a long command or a server in the background, in the sandbox. start takes a command and gives an id;
    poll gives new output; write sends input; close ends the input; kill ends the command; list shows all.
    You are woken when it ends."""

    name: ClassVar[str] = "process"

    do: Literal["start", "poll", "write", "close", "kill", "list"] = Field(alias="action")
    command: Command | None = None
    network: bool | None = Field(default=None, description="For start: as for exec")
    hosts: Hosts | None = None
    id: str | None = None
    input: Text | None = Field(default=None, description="For write; end a line with \\n")
    wait: float | None = Field(default=None, ge=0, description="Seconds to wait for it to end; poll's default is 10")

    def action(self, shell: Shell, background: Background) -> Action:
        if self.do == "list":
            return Action(effect=Effect.LOOK, verb="list", target="background commands")
        if self.do == "start":
            if not self.command:
                raise ToolError("start needs a command.", Label.OWNER)
            return command_action(shell, self.command, self.network, self.hosts).model_copy(update={"lingers": True})
        job = self._job(background)
        if self.do == "write":
            if not self.input:
                raise ToolError("write needs input.", Label.OWNER)
            # Typing into a shell is as grave as starting one.
            typing = {"verb": f"run in process {job.id}", "target": self.input, "lingers": False}
            return job.action.model_copy(update=typing)
        effect = Effect.LOOK if self.do == "poll" else Effect.UNDOABLE
        return Action(effect=effect, verb=self.do, target=f"process {job.id}")

    async def run(
        self,
        shell: Shell,
        addresses: Addresses,
        action: Action,
        background: Background,
        clock: Clock,
        budget: OutputBudget,
    ) -> str:
        if self.do == "list":
            lines = [
                f"{job.state(clock.now())}: {one_line(job.action.target, 200)}" for job in background.jobs.values()
            ]
            return "\n".join(lines) or "There are no background commands."
        job = (
            await self._start(shell, addresses, action, background, clock)
            if self.do == "start"
            else self._job(background)
        )
        if self.do == "write" and (
            exposed := {x: y for x, y in shell.guard.protected.items() if x not in job.protected}
        ):
            raise NoCopyError(exposed, is_known=False)
        if self.do == "write" and not job.process.write(self.input or ""):
            raise ToolError(f"Process {job.id} takes no more input. Poll it, or start it again.", Label.OWNER)
        if self.do == "close":
            job.process.close_input()
        if self.do == "kill":
            await job.process.kill()
        wait = self.wait if self.wait is not None else 10 if self.do == "poll" else 0.5
        await job.process.wait(min(wait, MAX_WAIT))
        if job.process.exit_code is not None:
            background.untold.discard(job.id)
        return f"{job.running.take_output(budget)}\n[{job.state(clock.now())}.]".lstrip("\n")

    async def _start(
        self, shell: Shell, addresses: Addresses, action: Action, background: Background, clock: Clock
    ) -> Job:
        if len(background.running()) >= MAX_RUNNING:
            raise ToolError(f"{MAX_RUNNING} commands are running already. Kill one first.", Label.OWNER)
        running = await start(shell, addresses, action, takes_input=True)
        key = f"p{token_hex(2)}"  # random, since no id outlives a restart
        job = Job(key, running, clock.now(), action, frozenset(shell.guard.protected))
        background.add(job)
        return job

    def _job(self, background: Background) -> Job:
        if self.id not in background.jobs:
            known = ", ".join(background.jobs) or "none"
            raise ToolError(
                f"There is no process with id {self.id!r}; known ids: {known}. "
                "Background commands end when yabby exits, so you may need to start it again.",
                Label.OWNER,
            )
        return background.jobs[self.id]
