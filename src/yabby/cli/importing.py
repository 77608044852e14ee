"""`yabby import`."""

import asyncio
import os
from contextlib import suppress

from yabby.app.app import SystemClock
from yabby.app.home import Home
from yabby.app.remote import Remote
from yabby.cli.output import out, print_json
from yabby.core.errors import YabbyError
from yabby.importers.openclaw import bring_over
from yabby.importers.report import Report


def from_openclaw(folder: str, dry_run: bool, as_json: bool) -> None:
    report = bring_over(folder, os.environ, SystemClock(), dry_run)
    if not dry_run and (gateway := Remote.find(Home.of(os.environ))):
        with suppress(YabbyError):  # one that has just gone down finds the jobs at its next start
            asyncio.run(gateway.ask("nudge"))
    if as_json:
        print_json({"status": "done", "dry_run": dry_run, **report.fields()})
    else:
        _show(report, dry_run)
        if dry_run:
            out("This was a dry run: nothing was changed.")


def _show(report: Report, dry_run: bool) -> None:
    came = "Would be imported" if dry_run else "Imported"
    parts = {
        came: [f"{x.kind}: {x.what}" for x in report.imported] or ["nothing new"],
        "Already there": [f"{x.kind}: {x.what}" for x in report.already_there],
        "Not imported": [f"{x.what}\n      {x.why} {x.advice}" for x in report.not_imported],
        "Please note": report.notes,
    }
    for heading, lines in parts.items():
        if lines:
            out("\n".join([heading, *(f"  - {each}" for each in lines), ""]))
