"""`yabby import`: imports another agent's home, and prints a report."""

import asyncio
import os
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Annotated

from yabby.app.remote import Remote
from yabby.config.home import Home
from yabby.config.system_clock import SystemClock
from yabby.core.errors import YabbyError
from yabby.core.notices import Notice
from yabby.importers.openclaw.run import import_openclaw
from yabby.importers.report import ImportedItem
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

    def listed(items: Iterable[ImportedItem]) -> list[str]:
        return [Notice.joined(": ", [Notice.in_context("imported", each.kind), each.what]) for each in items]

    omissions = [Notice("{what}\n      {why} {advice}", **each._asdict()) for each in report.not_imported]
    parts: dict[str, Sequence[str]] = {
        Notice("Would be imported") if dry_run else Notice("Imported"): listed(report.imported)
        or [Notice("nothing new")],
        Notice("Already there"): listed(report.already_there),
        Notice("Not imported"): omissions,
        Notice("Please note"): report.notes,
    }
    blocks = [
        Notice.lines([title, *(Notice("  - {line}", line=each) for each in lines), ""])
        for title, lines in parts.items()
        if lines
    ]
    if dry_run:
        blocks.append(Notice("This was a dry run: nothing was changed."))
    print_result(as_json, {"status": "done", "dry_run": dry_run, **report.fields()}, Notice.lines(blocks))
