"""The `install` tool: installs an extra from a chat, where no terminal can take a password."""

import asyncio
import shlex
import shutil
from collections.abc import Iterator, Mapping
from typing import ClassVar

from pydantic import Field

from yabby import processes
from yabby.config.loader import Config
from yabby.core.errors import YabbyError
from yabby.core.notices import Notice
from yabby.core.tool import Output, SetupTool, ToolError
from yabby.core.values import Action, Effect, Label
from yabby.features.install.plan import PARTS, InstallPlan
from yabby.features.install.service import PartInstaller

MAX_SECONDS = 1_200
"""The time that one command, or the download of the speech models, may take."""

_PURPOSES = {
    "browser": Notice("The browser, with which the agent uses web sites"),
    "speech": Notice("Speech, to transcribe voice notes and read aloud on this computer"),
    "video": Notice("What making videos needs"),
    "screen": Notice("What taking screenshots needs"),
}
_NO_QUESTIONS = {"DEBIAN_FRONTEND": "noninteractive", "NONINTERACTIVE": "1", "PIP_NO_INPUT": "1", "NO_COLOR": "1"}


class InstallPart(SetupTool):
    """Install an optional part (extra) of yabby that is missing: the browser, speech, video, or a chat app's library.
    The owner gets a card, so do not ask first. It works at once, with no restart."""

    name: ClassVar[str] = "install"

    part: str = Field(description=", ".join(PARTS))

    async def action(self, installer: PartInstaller) -> Action:
        plan = await self._plan(installer)
        if not (plan.extras or _system_commands(plan)):  # there is nothing that a yes could make happen
            return Action(effect=Effect.LOOK, verb="look at", target=plan.part)
        return Action(
            effect=Effect.SETUP,
            verb="install",
            target=plan.part,
            details=Notice.lines(_described(plan)),
            caution=Notice("it installs software on this computer, outside the sandbox"),
        )

    async def run(self, action: Action, installer: PartInstaller, config: Config) -> Output:
        if installer.lock.locked() and action.effect is Effect.SETUP:
            raise ToolError("Not run: another install is under way. Try again when it has ended.", Label.OWNER)
        if action.effect is Effect.LOOK:
            plan = await self._plan(installer)
            if plan.programs:
                return _left_to_the_owner(plan, "")
            return Output(f"{plan.part} is installed already.", Label.OWNER)
        async with installer.lock:
            plan = await self._plan(installer)
            if Notice.lines(_described(plan)) != action.details:
                raise ToolError("Not run: what is missing has just changed. Call install again.", Label.OWNER)
            return await _carry_out(plan, installer, {**config.command_environment, **_NO_QUESTIONS})

    async def _plan(self, installer: PartInstaller) -> InstallPlan:
        try:
            return await installer.plan(self.part)
        except YabbyError as error:
            raise ToolError(f"Not run. {error}", Label.OWNER) from None


def _system_commands(plan: InstallPlan) -> list[list[str]]:
    """Return the system's commands that can run here. With -n, sudo fails where it would ask for a password."""
    try:
        lines = plan.system_commands()
    except YabbyError:
        return []
    return [["sudo", "-n", *x[1:]] if x[0] == "sudo" else x for x in lines if shutil.which(x[0])]


def _described(plan: InstallPlan) -> Iterator[str]:
    for_the_system = _system_commands(plan)
    yield _PURPOSES.get(plan.part) or Notice("What the chat app {name} needs", name=plan.part)
    if plan.extras:
        yield Notice("Python packages for: {names}", names=Notice.joined(", ", plan.extras))
    if plan.programs:
        template = "From the system's packages: {names}" if for_the_system else "Left for you to install: {names}"
        yield Notice(template, names=Notice.joined(", ", plan.programs))
    if "speech" in PARTS[plan.part]:
        yield Notice("It also downloads the speech models, unless your settings name hosted ones.")
    yield Notice("It runs:")
    yield from map(shlex.join, [*plan.python_commands(), *for_the_system])
    if any(each[0] == "sudo" for each in for_the_system):
        yield Notice("If sudo needs a password, you are told the line to run yourself.")


async def _carry_out(plan: InstallPlan, installer: PartInstaller, environment: Mapping[str, str]) -> Output:
    with installer.installing_packages(plan):
        if failure := await _first_failure(plan.python_commands(), environment):
            raise ToolError(f"{plan.part} is not installed. {failure}")
    for_the_system, remark = _system_commands(plan), ""
    failure = await _first_failure(for_the_system, environment)
    try:
        async with asyncio.timeout(MAX_SECONDS):
            await installer.fetch_models(plan)
    except (YabbyError, TimeoutError):
        remark = " The speech models could not be downloaded now, and will be at their first use."
    if failure or (plan.programs and not for_the_system):
        return _left_to_the_owner(plan, failure)
    notice = Notice.sentences(Notice("{part} is installed.", part=plan.part), plan.upgrade_warning())
    return Output(f"{plan.part} is installed, and can be used now.{remark}", Label.OWNER, notice=notice)


async def _first_failure(commands: list[list[str]], environment: Mapping[str, str]) -> str:
    """Run the commands until one fails. Return what went wrong, or "" if none does."""
    for line in commands:
        try:
            status, output = await processes.run_unattended(line, environment, MAX_SECONDS)
        except TimeoutError:
            return f"`{shlex.join(line)}` did not finish within {MAX_SECONDS} s."
        except OSError as error:
            return f"{line[0]} cannot be run: {error.strerror}."
        if status:
            return f"`{shlex.join(line)}` failed. Its output ends:\n{output}"
    return ""


def _left_to_the_owner(plan: InstallPlan, failure: str) -> Output:
    """Tell the owner in a notice, so that the line they are to run as root is not in the model's words."""
    try:
        lines = plan.system_commands()
    except YabbyError as error:
        advice = Notice.of(error)
    else:
        lacks_sudo = lines[0][0] == "sudo" and not shutil.which("sudo")
        template = "Run this as root: {line}" if lacks_sudo else "Run this in a terminal: {line}"
        advice = Notice(template, line=" && ".join(shlex.join(each[1:] if lacks_sudo else each) for each in lines))
    lack = Notice("{part} still needs {names}.", part=plan.part, names=Notice.joined(", ", plan.programs))
    notice = Notice.sentences(plan.upgrade_warning(), lack, advice)
    text = f"Any Python packages are in place. The owner has been told: {notice}\n{failure}"
    return Output(text.strip(), Label.UNTRUSTED if failure else Label.OWNER, notice=notice)
