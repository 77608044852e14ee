"""`yabby install`: installs an extra's Python packages, and the system's programs that go with it."""

import importlib
import shlex
import subprocess
import sys
from contextlib import AbstractContextManager, nullcontext
from typing import Annotated

from yabby.core.errors import YabbyError
from yabby.core.notices import Notice
from yabby.features.install.plan import InstallPlan
from yabby.features.install.service import PartInstaller
from yabby.ui.terminal.command import argument, command, option
from yabby.ui.terminal.output import out, warn


@command("install")
async def run(
    installer: PartInstaller,
    part: Annotated[str, argument("PART", "browser, speech, screen, video, or a chat app, such as slack.")],
    is_dry: Annotated[bool, option("--dry-run", help="Only print the commands.")] = False,
) -> None:
    plan = await installer.plan(part)
    if is_dry:
        for line in [*plan.python_commands(), *plan.system_commands()]:
            out(shlex.join(line))
        return
    carry_out(plan, installer.installing_packages(plan))
    await installer.fetch_models(plan, warn)
    out(Notice("{part} is ready. A running gateway need not be restarted.", part=plan.part))


def carry_out(plan: InstallPlan, around_the_packages: AbstractContextManager[None] | None = None) -> None:
    """Run the plan's commands in the terminal, where sudo can ask for a password."""
    for_the_system = plan.system_commands()
    with around_the_packages or nullcontext():
        for line in plan.python_commands():
            _run(line, plan.part)
    importlib.invalidate_caches()
    for line in for_the_system:
        _run(line, plan.part)
    if warning := plan.upgrade_warning():
        warn(warning)


def _run(line: list[str], part: str) -> None:
    out(shlex.join(line))
    sys.stdout.flush()
    try:
        if subprocess.run(line, check=False).returncode:
            raise YabbyError(Notice("That command failed, so {part} is not ready.", part=part))
    except OSError as error:
        template = "{program} cannot be run ({why}), so {part} is not ready."
        problem = Notice(template, program=line[0], why=error.strerror, part=part)
        advice = Notice("Run the rest of that line as root.") if line[0] == "sudo" else ""
        raise YabbyError(Notice.sentences(problem, advice)) from None
