"""`yabby import`: imports another agent's home, and prints a report."""

import asyncio
import os
from contextlib import suppress
from typing import Annotated

from yabby.app.remote import Remote
from yabby.config.home import Home
from yabby.config.system_clock import SystemClock
from yabby.core.errors import YabbyError
from yabby.importers.openclaw.run import import_openclaw
from yabby.ui.terminal.command import Json, argument, command, option
from yabby.ui.terminal.output import print_result


@command("import openclaw", opens_home=False)
def from_openclaw(
    home: Home,
    folder: Annotated[str, argument("DIR", "OpenClaw's home. It is only read.")] = "~/.openclaw",
    dry_run: Annotated[bool, option("--dry-run", help="Say what would happen, and change nothing.")] = False,
    as_json: Json = False,
) -> None:
    """Bring an OpenClaw home over, and list what could not come."""
    report = import_openclaw(folder, os.environ, SystemClock(), dry_run)
    if not dry_run and (gateway := Remote.find(home)):
        with suppress(YabbyError):  # a gateway that has just gone down finds the jobs at its next start
            asyncio.run(gateway.ask("nudge"))
    imported = [f"{x.kind}: {x.what}" for x in report.imported]
    parts = {
        "Would be imported" if dry_run else "Imported": imported or ["nothing new"],
        "Already there": [f"{x.kind}: {x.what}" for x in report.already_there],
        "Not imported": [f"{x.what}\n      {x.why} {x.advice}" for x in report.not_imported],
        "Please note": report.notes,
    }
    blocks = ["\n".join([title, *(f"  - {each}" for each in lines), ""]) for title, lines in parts.items() if lines]
    if dry_run:
        blocks.append("This was a dry run: nothing was changed.")
    print_result(as_json, {"status": "done", "dry_run": dry_run, **report.fields()}, "\n".join(blocks))
