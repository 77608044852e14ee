"""`yabby cron`."""

from datetime import datetime, tzinfo

from yabby.app import App, TurnResult, allowance
from yabby.app.errands import Perform
from yabby.app.jobs import DAMAGED, NO_GATEWAY
from yabby.app.scheduler import Scheduler
from yabby.cli.display import Display
from yabby.cli.output import out, print_json, table, warn
from yabby.cli.turn import EXIT, stoppable, tell_what_is_left
from yabby.core import times
from yabby.core.errors import HaltedError, UsageError, YabbyError
from yabby.core.events import Status
from yabby.core.jobs import Listed, Order, Run, State
from yabby.core.text import one_line


def _iso(moment: datetime | None, zone: tzinfo) -> str | None:
    return moment.astimezone(zone).isoformat(timespec="seconds") if moment else None


def _fields(app: App, listed: Listed) -> dict[str, object]:
    job, zone = listed.job, app.jobs.zone(listed.job)
    last = next(iter(app.store.jobs.runs(job.id, 1)), None)
    return {
        "id": job.id,
        "name": job.name,
        "schedule": job.schedule.text(zone),
        "timezone": str(zone),
        "next_run": _iso(listed.next_run, zone),
        "state": listed.state,
        "enabled": listed.state == "active",
        **{x: getattr(job, x) or None for x in ("agent", "model", "say", "command", "message", "skill", "timeout")},
        "grants": list(map(str, job.permits)),
        "to": (str(app.runs.reporter.chat(job)) or "the terminal") if job.delivers else None,
        "label": job.label,
        "failures": listed.failures,
        "last_run": last and _iso(last.slot, zone),
        "last_status": last and last.status,
    }


def _with_built_in(app: App) -> None:
    """The gateway keeps them up to date. Without one they may not be there yet."""
    if not app.gateway():
        Scheduler(app).follow_settings()


def _find(app: App, name: str) -> Listed:
    if name.lower().startswith(("heartbeat", "reflection")):
        _with_built_in(app)
        if not any(name.lower() in (x.job.id, x.job.name.lower()) for x in app.store.jobs.all()):
            raise UsageError(" ".join([f"The settings have no {name}, or turn it off.", *app.reload()]))
    return app.jobs.find(name)


async def _tell(app: App, verb: str, listed: Listed, as_json: bool) -> int:
    for warning in app.reload():
        warn(warning)
    if as_json:
        print_json(_fields(app, listed))
    else:
        out(f"{verb} job {app.jobs.line(listed)}")
    if gateway := app.gateway():
        await gateway.ask("nudge")
    elif listed.next_run:
        warn(NO_GATEWAY)
    if listed.next_run and listed.job.message and (limit := allowance.reached(app, listed.job.agent)):
        warn(f"Unattended work is paused until midnight, at today's cap of {limit}.")
    if listed.next_run and app.is_halted:
        warn(str(HaltedError()))
    return 0


async def create(app: App, order: Order, paused: bool, as_json: bool) -> int:
    return await _tell(app, "Scheduled", app.jobs.add(app.jobs.draft(order), "paused" if paused else "active"), as_json)


async def edit(app: App, name: str, order: Order, enabled: bool | None, as_json: bool) -> int:
    if order == Order() and enabled is None:
        raise UsageError("Say what to change. `yabby cron edit --help` lists the options.")
    listed = app.jobs.edit(app.jobs.changed(app.jobs.changeable(_find(app, name).job.id).job, order))
    if enabled is not None:
        listed = app.jobs.switch(listed.job.id, "active" if enabled else "paused")
    return await _tell(app, "Changed", listed, as_json)


async def switch(app: App, name: str, state: State, as_json: bool) -> int:
    if state == "removed" and name in app.store.jobs.damaged():
        app.store.jobs.delete(name)
        print_json({"id": name, "state": state}) if as_json else out(f"Removed the damaged job {name}.")
        return 0
    verb = {"paused": "Paused", "active": "Resumed"}.get(state, "Removed")
    return await _tell(app, verb, app.jobs.switch_as_owner(_find(app, name).job.id, state), as_json)


def list_jobs(app: App, everything: bool, as_json: bool) -> None:
    if everything:
        _with_built_in(app)
    jobs, now = app.store.jobs.all() if everything else app.jobs.own(), app.clock.now()
    for key in app.store.jobs.damaged():
        warn(DAMAGED.format(key))
    if as_json:
        print_json([_fields(app, each) for each in jobs])
        return
    rows = []
    for each in jobs:
        job, zone, fields = each.job, app.jobs.zone(each.job), _fields(app, each)
        when = (job.schedule.text(zone) if job.schedule.recurs else "once") + f" {job.timezone}" * bool(job.timezone)
        coming = times.shown(each.next_run, now, zone) if each.next_run else app.jobs.condition(each)
        rows.append([job.id, one_line(job.name, 40), job.agent, when, coming, str(fields["last_status"] or "")])
    table([["id", "name", "agent", "schedule", "next", "last"], *rows]) if rows else out("There are no jobs.")
    if any(each.next_run for each in jobs) and not app.gateway():
        warn(NO_GATEWAY)


def show(app: App, name: str, as_json: bool) -> None:
    fields = _fields(app, _find(app, name))
    if as_json:
        print_json(fields)
    else:
        out(
            "\n".join(
                f"{x}: {', '.join(y) if isinstance(y, list) else y}" for x, y in fields.items() if y and x != "enabled"
            )
        )


def _run_fields(app: App, run: Run) -> dict[str, object]:
    listed = app.store.jobs.get(run.job)
    zone = app.jobs.zone(listed.job) if listed else app.config.timezone
    return {
        "id": run.id,
        "job": run.job,
        "name": listed and listed.job.name,
        "slot": _iso(run.slot, zone),
        "at": _iso(run.at, zone),
        "status": run.status,
        "slots": run.slots,
        "late": run.report.late,
        "manual": run.manual,
        "session": listed.job.key if listed and run.told_seq else None,
        "reply": run.report.said,
        "did": list(run.report.did),
        "notices": list(run.report.notices),
        "cause": run.report.cause or None,
    }


def runs(app: App, name: str | None, limit: int, as_json: bool) -> None:
    found = app.store.jobs.runs(_find(app, name).job.id if name else None, limit)
    if as_json:
        print_json([_run_fields(app, each) for each in found])
        return
    rows = []
    for run in found:
        fields, marks = (
            _run_fields(app, run),
            {"late": run.report.late, "by hand": run.manual, f"{run.slots:,} times": run.slots > 1},
        )
        status = ", ".join([run.status, *(mark for mark, holds in marks.items() if holds)])
        when = f"{run.slot.astimezone(app.config.timezone):%Y-%m-%d %H:%M:%S}"
        rows.append(
            [
                when,
                one_line(str(fields["name"] or run.job), 30),
                status,
                one_line(run.report.cause or run.report.said or "; ".join(run.report.did), 80),
            ]
        )
    table([["due", "job", "status", ""], *rows]) if rows else out("Nothing has run yet.")


async def run(app: App, name: str, as_json: bool) -> int:
    job, jobs = (listed := _find(app, name)).job, app.store.jobs
    if listed.state == "removed":
        way_back = (
            f"See agents.{job.agent}.{job.built_in}."
            if job.built_in
            else f"`yabby cron resume {job.id}` brings it back."
        )
        raise UsageError(f"That job is {app.jobs.condition(listed)}. {way_back}")
    if app.is_halted:
        raise HaltedError
    session = app.session(job.key, job.agent)
    with app.store.transaction():
        claimed = next(iter(jobs.running(job.id)), None)
        is_open, is_waiting = bool(claimed), session.standing.turn.status in (Status.WAITING, Status.NEEDS_APPROVAL)
        if is_open and (is_waiting or app.gateway()):
            raise YabbyError(
                f"Its last run has not ended. To end it: yabby stop --session {job.key} --agent {job.agent}"
            )
        claimed = claimed or app.runs.claim(job, app.clock.now(), manual=True)
    result = TurnResult(job.key)
    if is_open:
        warn("Its last run was cut short, and goes on now.")
    if claimed.status == "running":

        async def perform(display: Display) -> TurnResult:
            return (await session.run(Perform(claimed.id), display))[0]

        try:
            with Display(stderr=True, replies=False) as display:
                result = await stoppable(session, perform(display))
        except UsageError as error:
            app.runs.settle(job, claimed, "failed", claimed.report.model_copy(update={"cause": str(error)}))
            raise
        await tell_what_is_left(session, result)
    if gateway := app.gateway():
        await gateway.ask("nudge")
    ended = jobs.run(claimed.id) or jobs.runs(job.id, 1)[0]  # one that was skipped is counted with the others
    if ended.report.cause and ended.report.cause not in result.notices:
        warn(ended.report.cause)
    if as_json:
        print_json({**_run_fields(app, ended), "usage": result.usage.model_dump()})
    elif ended.report.said:
        out(ended.report.said)
    elif ended.status == "ok":
        warn("It had nothing to report.")
    return 1 if ended.status in ("failed", "stopped") else EXIT[result.status] if ended.status == "running" else 0
