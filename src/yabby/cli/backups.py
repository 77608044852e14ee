"""`yabby backup` and `yabby restore`."""

import os
import sys
from contextlib import closing
from dataclasses import replace
from datetime import datetime
from pathlib import Path

from filelock import FileLock, Timeout

from yabby.app import Home, archive, config, reminders
from yabby.app.app import SystemClock
from yabby.cli.output import out, print_json, warn
from yabby.core.errors import UsageError, YabbyError
from yabby.core.events import NoticeGiven, Status
from yabby.core.jobs import Report
from yabby.core.steps import giving_up
from yabby.store import Store
from yabby.store.database import damage_in


def make(where: str, as_json: bool) -> None:
    home, target = Home.of(os.environ), Path(os.path.realpath(os.path.expanduser(where)))
    if not home.root.is_dir():
        raise UsageError(f"There is no home at {home.root}.")
    target = target / f"yabby-{_stamp()}.tar.gz" if target.is_dir() or where.endswith("/") else target
    try:
        workspaces = config.load(home, os.environ).workspaces
    except UsageError as error:
        workspaces = {}
        warn(f"{error} So a workspace that lies outside the home is left out.")
    if any(target.is_relative_to(os.path.realpath(each)) for each in (home.root, *workspaces.values())):
        raise UsageError("A backup holds the secrets, and must not lie in the home or a workspace. Name another place.")
    if os.path.lexists(target) or not target.parent.is_dir():
        raise UsageError(f"{target} {'exists already' if target.parent.is_dir() else 'is in no folder that exists'}.")
    left_out = archive.write(home, workspaces, target)
    for each in left_out:
        warn(f"Left out: {each}")
    if as_json:
        print_json({"file": str(target), "bytes": target.stat().st_size, "left_out": left_out})
    else:
        out(f"Saved {target} ({target.stat().st_size / 1e6:,.1f} MB). It holds your secrets, so keep it private.")
    sys.exit(int(bool(left_out)))


def restore(source: Path, as_json: bool) -> None:
    home = Home.of(os.environ)
    is_in_use = home.root.is_dir() and any(home.root.iterdir())
    home.root.mkdir(0o700, parents=True, exist_ok=True)
    try:
        with (
            FileLock(home.root / "lock").acquire(blocking=False),
            archive.scratch_folder(home.root) as scratch,
        ):
            (fresh := scratch / "home").mkdir(0o700)
            archive.unpack(source.expanduser(), fresh)
            notices = _settle(Home(fresh, home.cache))
            if home.halted.exists():
                Home(fresh, home.cache).halted.touch(0o600)
            aside = home.root / f"before-restore-{_stamp()}" if is_in_use else None
            _swap(home.root, fresh, aside)
    except Timeout:
        raise YabbyError("yabby is running in this home. End the gateway and any turn first.") from None
    notices += [f"What was there before is in {aside}. Delete it when you are sure."] if aside else []
    notices += ["Every agent is halted until `yabby resume`."] * home.halted.exists()
    for outside in sorted(home.root.glob(f"{archive.OUTSIDE}*")):
        notices.append(f"Workspaces that lay outside the home are in {outside}. Move them back if you need them.")
    if as_json:
        print_json({"home": str(home.root), "before": aside and str(aside), "notices": notices})
    else:
        out("\n".join([f"Restored {home.root}.", *notices]))


def _swap(root: Path, fresh: Path, aside: Path | None) -> None:
    """The home's own folder stays, since it may be a mount point."""
    old = [
        x for x in root.iterdir() if x not in (fresh.parent, root / "lock") and not x.name.startswith("before-restore-")
    ]
    if aside:
        aside.mkdir(0o700)
        for each in old:
            each.rename(aside / each.name)
    for each in list(fresh.iterdir()):
        each.rename(root / each.name)


def _settle(home: Home) -> list[str]:
    """Whatever was under way when the backup was made has probably been done since, so none of it is taken up.

    Reminders are the exception, since one too many does less harm than one too few.
    """
    for path in filter(os.path.exists, (home.database, home.snapshots)):
        if damage := damage_in(path):
            raise UsageError(f"The backup's {path.name} is damaged: {damage}. Nothing was changed.")
    clock, why = SystemClock(), NoticeGiven(text="This was under way when the backup was made, and is not taken up.")
    with closing(Store(home.database, clock)) as store:
        sessions = store.sessions_under_way()
        journals, before = [store.journal(*each) for each in sessions], len(store.jobs.all())
        for journal in journals:
            reminders.make_jobs(store, journal, clock.now())
        kept = [each.job for each in store.jobs.all()[before:]]
        for journal in (journals := [each for each in journals if not each.standing.is_over]):
            status = Status.STOPPED if journal.standing.later else Status.FAILED  # only a stop calls off what waits
            journal.append(clock.now(), *giving_up(journal.standing, why, status))
        for run in store.jobs.running():
            store.jobs.update(replace(run, status="stopped", report=Report(cause=why.text)))
        due = [each for each in store.jobs.due() if not (each.job.schedule.recurs or each.job.say)]
        for each in due:
            store.jobs.save(replace(each, state="paused", next_run=None))
        waiting = [row.id for each in store.inbox.backlog() for row in store.inbox.waiting(*each)]
        store.inbox.settle(*waiting)
        store.outbox.doubt_all()
    dropped = f"Under way at the time, and not taken up: {len(journals)} turns and {len(waiting)} waiting messages."
    paused = f"Jobs that were due once, and may have run since, are paused: {', '.join(x.job.id for x in due)}."
    promised = [f"This reminder goes on as job {each.id}: {each.say}" for each in kept]
    return [dropped] * bool(journals or waiting) + [paused] * bool(due) + promised


def _stamp() -> str:
    return f"{datetime.now().astimezone():%Y%m%d-%H%M%S}"
