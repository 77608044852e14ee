"""`yabby backup` and `yabby restore`."""

import os
from contextlib import closing
from dataclasses import replace
from datetime import datetime
from itertools import chain, count
from pathlib import Path
from typing import Annotated

from filelock import FileLock, Timeout

from yabby.config import loader
from yabby.config.home import Home
from yabby.config.system_clock import SystemClock
from yabby.core.errors import UsageError, YabbyError
from yabby.core.events import NoticeGiven, Status
from yabby.core.journal.steps import failure_events
from yabby.core.notices import Notice
from yabby.features.backup import archive
from yabby.features.jobs.model import RunReport
from yabby.features.jobs.reminders import move_reminders_to_jobs
from yabby.features.jobs.store import JobStore
from yabby.store.database import damage_in
from yabby.store.store import Store
from yabby.ui.terminal.command import Json, argument, command
from yabby.ui.terminal.output import print_result, warn


@command("backup", opens_home=False)
def backup(
    home: Home,
    where: Annotated[str, argument("[FILE]", "The file to write, or a folder to put it in.")] = ".",
    as_json: Json = False,
) -> int:
    target = Path(os.path.realpath(os.path.expanduser(where)))
    if not home.root.is_dir():
        raise UsageError(Notice("There is no home at {path}.", path=home.root))
    target = target / f"yabby-{_stamp()}.tar.gz" if target.is_dir() or where.endswith("/") else target
    try:
        workspaces = loader.load(home, os.environ).workspaces
    except UsageError as error:
        workspaces = {}
        warn(Notice("{why} So a workspace that lies outside the home is left out.", why=error))
    if any(target.is_relative_to(os.path.realpath(each)) for each in (home.root, *workspaces.values())):
        raise UsageError(
            Notice("A backup holds the secrets, and must not lie in the home or a workspace. Name another place.")
        )
    if os.path.lexists(target) or not target.parent.is_dir():
        raise UsageError(
            Notice("{target} exists already.", target=target)
            if target.parent.is_dir()
            else Notice("{target} is in no folder that exists.", target=target)
        )
    left_out = archive.write(home, workspaces, target)
    for each in left_out:
        warn(Notice("Left out: {name}", name=each))
    size = target.stat().st_size
    text = Notice(
        "Saved {target} ({size} MB). It holds your secrets, so keep it private.",
        target=target,
        size=f"{size / 1000000.0:,.1f}",
    )
    print_result(as_json, {"file": str(target), "bytes": size, "left_out": left_out}, text)
    return int(bool(left_out))


@command("restore", opens_home=False)
def restore(
    home: Home, source: Annotated[Path, argument("FILE", "From `yabby backup`.")], as_json: Json = False
) -> None:
    is_in_use = home.root.is_dir() and any(home.root.iterdir())
    home.root.mkdir(0o700, parents=True, exist_ok=True)
    try:
        with FileLock(home.root / "lock").acquire(blocking=False), archive.scratch_folder(home.root) as scratch:
            (fresh := scratch / "home").mkdir(0o700)
            archive.unpack(source.expanduser(), fresh)
            notices = _drop_unfinished_work(Home(fresh, home.cache))
            if home.halted.exists():
                Home(fresh, home.cache).halted.touch(0o600)
            aside = _unused(home.root / f"before-restore-{_stamp()}") if is_in_use else None
            _swap(home.root, fresh, aside)
    except Timeout:
        raise YabbyError(Notice("yabby is running in this home. End the gateway and any turn first.")) from None
    notices += (
        [Notice("What was there before is in {aside}. Delete it when you are sure.", aside=aside)] if aside else []
    )
    notices += [Notice("Every agent is halted until `yabby resume`.")] if home.halted.exists() else []
    for outside in sorted(home.root.glob(f"{archive.OUTSIDE}*")):
        notices.append(
            Notice(
                "Workspaces that lay outside the home are in {outside}. Move them back if you need them.",
                outside=outside,
            )
        )
    fields = {"home": str(home.root), "before": aside and str(aside), "notices": notices}
    print_result(as_json, fields, Notice.lines([Notice("Restored {path}.", path=home.root), *notices]))


def _unused(path: Path) -> Path:
    """Return the path, with a number added if it is taken, as by another restore in the same second."""
    return next(each for each in chain([path], (Path(f"{path}-{n}") for n in count(2))) if not each.exists())


def _swap(root: Path, fresh: Path, aside: Path | None) -> None:
    """Move the home's files `aside`, and the `fresh` ones in. The folder stays, since it may be a mount point."""
    staying = (fresh.parent, root / "lock", *root.glob("before-restore-*"))
    old = [each for each in root.iterdir() if each not in staying]
    if aside:
        aside.mkdir(0o700)
        for each in old:
            each.rename(aside / each.name)
    for each in list(fresh.iterdir()):
        each.rename(root / each.name)


def _drop_unfinished_work(home: Home) -> list[str]:
    """End what was under way when the backup was made, since it has probably been done since. Returns notices.

    Reminders are kept, because one too many does less harm than one too few.
    """
    for path in filter(os.path.exists, (home.database, home.snapshots)):
        if damage := damage_in(path):
            raise UsageError(
                Notice("The backup's {name} is damaged: {damage}. Nothing was changed.", name=path.name, damage=damage)
            )
    clock, why = SystemClock(), Notice("This was under way when the backup was made, and is not taken up.")
    with closing(Store(home.database, clock)) as store:
        jobs, journals = JobStore(store, clock), [store.journal(*each) for each in store.sessions_under_way()]
        kept = [job for journal in journals for job in move_reminders_to_jobs(journal, store, jobs, clock.now())]
        for journal in (unfinished := [each for each in journals if not each.state.is_over]):
            status = Status.STOPPED if journal.state.waits else Status.FAILED  # only a stop cancels the waits
            journal.append(clock.now(), *failure_events(journal.state, NoticeGiven(text=why), status))
        for run in jobs.running():
            jobs.update(replace(run, status="stopped", report=RunReport(cause=why)))
        for each in (due := [each for each in jobs.due() if not (each.job.schedule.recurs or each.job.say)]):
            jobs.save(replace(each, state="paused", next_run=None))
        waiting = [row.id for each in store.inbox.backlog() for row in store.inbox.waiting(*each)]
        store.inbox.mark_handled(*waiting)
        store.outbox.mark_all_maybe_sent()
    dropped = Notice(
        "Under way at the time, and not taken up: {turns} and {messages}.",
        turns=Notice.plural("{n} turn", "{n} turns", len(unfinished)),
        messages=Notice.plural("{n} waiting message", "{n} waiting messages", len(waiting)),
    )
    paused = Notice(
        "Jobs that were due once, and may have run since, are paused: {names}.",
        names=Notice.joined(", ", (x.job.id for x in due)),
    )
    reminders = [Notice("This reminder goes on as job {id}: {say}", id=each.id, say=each.say) for each in kept]
    return [*([dropped] if unfinished or waiting else []), *([paused] if due else []), *reminders]


def _stamp() -> str:
    return f"{datetime.now().astimezone():%Y%m%d-%H%M%S}"
