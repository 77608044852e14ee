"""`yabby cron`. OpenClaw's spellings of the commands and options work too."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal

from yabby.config.source import ConfigSource
from yabby.config.warnings import ConfigWarnings
from yabby.core.errors import HaltedError, UsageError, YabbyError
from yabby.core.events import Status
from yabby.core.notices import Notice
from yabby.core.protocols import Clock
from yabby.core.schedule_words import schedule_in_words
from yabby.core.text import format_moment, one_line
from yabby.features.jobs.command_options import JobOptions
from yabby.features.jobs.job_kind import JobKinds, RunEnd
from yabby.features.jobs.late_warning import LateWarnings
from yabby.features.jobs.model import JobRecord, JobRun, JobSpec, JobState
from yabby.features.jobs.reporter import RunReporter
from yabby.features.jobs.runs import JobRuns, RunJob
from yabby.features.jobs.scheduler import Scheduler
from yabby.features.jobs.service import NO_GATEWAY, JobService, damaged_notice
from yabby.features.jobs.store import JobStore
from yabby.sessions.registry import Sessions
from yabby.sessions.results import TurnResult
from yabby.sessions.session import GatewayFinder
from yabby.shared.daily_budget import DailyBudget
from yabby.shared.halt import HaltSwitch
from yabby.store.store import Store
from yabby.ui.terminal.command import Json, argument, command, option
from yabby.ui.terminal.command_services import CommandServices
from yabby.ui.terminal.output import print_result, table, timestamp, warn
from yabby.ui.terminal.turn_result import EXIT_STATUSES
from yabby.ui.terminal.turns import run_turn, tell_what_is_left

JobId = Annotated[str, argument("JOB", "Its id or its name, from `yabby cron list`.")]


@dataclass
class JobCommands(CommandServices):
    """Finds jobs by the names that the owner types, and describes them."""

    service: JobService
    jobs: JobStore
    config: ConfigSource
    clock: Clock
    halt: HaltSwitch
    find_gateway: GatewayFinder
    _kinds: JobKinds
    _scheduler: Scheduler
    _reporter: RunReporter
    _budget: DailyBudget
    _warnings: ConfigWarnings
    _late_warnings: LateWarnings

    def update_built_in_jobs(self) -> None:
        """A gateway keeps the built-in jobs in step with the settings. Without one they may not exist yet."""
        if not self.find_gateway():
            self._scheduler.settings_changed()

    def find(self, name: str) -> JobRecord:
        if self._kinds.built_in_title(name.lower().partition(":")[0]):
            self.update_built_in_jobs()
            if not any(name.lower() in (each.job.id, each.job.name.lower()) for each in self.jobs.all()):
                raise UsageError(
                    Notice.sentences(
                        Notice("The settings have no {name}, or turn it off.", name=name), *self._warnings.new()
                    )
                )
        return self.service.find(name)

    async def report_change(self, record: JobRecord, what: Literal["new", "changed"] | JobState, as_json: bool) -> None:
        """Print the job, tell the gateway, and warn of whatever would keep the job from running."""
        for warning in self._warnings.new():
            warn(warning)
        print_result(as_json, self.job_fields(record), self.service.change_notice(record, what))
        if gateway := self.find_gateway():
            await gateway.ask("nudge")
        elif record.next_run:
            warn(NO_GATEWAY)
        if record.next_run and record.job.message and (limit := self._budget.reached(record.job.agent)):
            warn(Notice("Unattended work is paused until midnight, at today's cap of {limit}.", limit=limit))
        if may_be_late := self._late_warnings.for_job(record):
            warn(may_be_late)
        if record.next_run and self.halt.is_on:
            warn(Notice.of(HaltedError()))

    async def switch(self, name: str, state: JobState, as_json: bool) -> None:
        await self.report_change(self.service.switch_as_owner(self.find(name).job.id, state), state, as_json)

    def job_fields(self, record: JobRecord) -> dict[str, Any]:
        job, zone = record.job, self.service.zone(record.job)
        last = next(iter(self.jobs.runs(job.id, 1)), None)
        return {
            "id": job.id,
            "name": job.name,
            "schedule": job.schedule.text(zone),
            "timezone": str(zone),
            "next_run": timestamp(record.next_run, zone),
            "state": record.state,
            "enabled": record.state == "active",
            **{x: getattr(job, x) or None for x in ("agent", "model", "say", "command", "message", "skill", "timeout")},
            "grants": list(map(str, job.permits)),
            "to": (str(self._reporter.chat(job)) or Notice("the terminal")) if job.delivers else None,
            "label": job.label,
            "failures": record.failures,
            "last_run": last and timestamp(last.slot, zone),
            "last_status": last and last.status,
        }

    def run_fields(self, run: JobRun) -> dict[str, Any]:
        record = self.jobs.get(run.job)
        zone = self.service.zone(record.job) if record else self.config.current.timezone
        return {
            "id": run.id,
            "job": run.job,
            "name": record and record.job.name,
            "slot": timestamp(run.slot, zone),
            "at": timestamp(run.at, zone),
            "status": run.status,
            "slots": run.slots,
            "late": run.report.late,
            "manual": run.manual,
            "session": record.job.key if record and run.told_seq else None,
            "reply": run.report.said,
            "did": list(run.report.did),
            "notices": list(run.report.notices),
            "cause": run.report.cause or None,
        }


@command("cron list", "ls", "status")
def list_jobs(
    cron: JobCommands,
    as_json: Json = False,
    everything: Annotated[bool, option("--all", help="Also finished and removed ones, and the built-in.")] = False,
) -> None:
    """List the jobs."""
    if everything:
        cron.update_built_in_jobs()
    records = cron.jobs.all() if everything else cron.service.own()
    for key in cron.jobs.damaged():
        warn(damaged_notice(key))
    results, rows = list(map(cron.job_fields, records)), []
    for record, fields in zip(records, results, strict=True):
        job, zone, next_run = record.job, cron.service.zone(record.job), record.next_run
        last = Notice.in_context("state", fields["last_status"] or "")
        coming = format_moment(next_run, cron.clock.now(), zone) if next_run else cron.service.condition(record)
        rows.append(
            [
                job.id,
                one_line(cron.service.title_of(job.key) or job.name, 40),
                job.agent,
                job.schedule_words,
                coming,
                last,
            ]
        )
    text = table(
        [
            Notice.in_context("column", "id"),
            Notice.in_context("column", "name"),
            Notice.in_context("column", "agent"),
            Notice.in_context("column", "schedule"),
            Notice.in_context("column", "next"),
            Notice.in_context("column", "last"),
        ],
        rows,
        if_empty=Notice("There are no jobs."),
    )
    print_result(as_json, results, text)
    if not as_json and any(each.next_run for each in records) and not cron.find_gateway():
        warn(NO_GATEWAY)


@command("cron create", "add")
async def create(
    cron: JobCommands,
    spec: JobOptions,
    paused: Annotated[bool, option("--paused --disabled", help="Do not start it yet.")] = False,
    as_json: Json = False,
) -> None:
    """Add a job. It takes one of --schedule, --every and --at, and one of --message, --skill, --say and --command."""
    record = cron.service.add(cron.service.draft(spec), "paused" if paused else "active")
    await cron.report_change(record, "new", as_json)


@command("cron edit")
async def edit(
    cron: JobCommands,
    key: JobId,
    spec: JobOptions,
    enabled: Annotated[bool | None, option("--enable/--disable")] = None,
    as_json: Json = False,
) -> None:
    """Change what is given, and leave the rest. An empty value clears a thing."""
    if spec == JobSpec() and enabled is None:
        raise UsageError(Notice("Say what to change. `yabby cron edit --help` lists the options."))
    job = cron.service.changeable(cron.find(key).job.id).job
    record = cron.service.edit(cron.service.changed(job, spec))
    if enabled is not None:
        record = cron.service.switch(job.id, "active" if enabled else "paused")
    await cron.report_change(record, "changed", as_json)


@command("cron show", "get")
def show(cron: JobCommands, name: JobId, as_json: Json = False) -> None:
    """Show one job in full."""
    fields = cron.job_fields(record := cron.find(name))
    shown = fields | {key: Notice.in_context("state", fields[key] or "") for key in ("state", "last_status", "label")}
    shown |= {"schedule": schedule_in_words(record.job.schedule), "enabled": None}
    shown |= {"grants": Notice.joined(", ", fields["grants"])}
    lines = [Notice.joined(": ", [Notice.in_context("column", key), value]) for key, value in shown.items() if value]
    print_result(as_json, fields, Notice.lines(lines))


@command("cron run")
async def run_now(
    cron: JobCommands,
    runs: JobRuns,
    sessions: Sessions,
    store: Store,
    name: JobId,
    force: Annotated[bool, option("--force")] = False,
    as_json: Json = False,
) -> int:
    """Run a job now, or the heartbeat, and show the result. Its schedule stays as it is."""
    job = (record := cron.find(name)).job
    if record.state == "removed":
        resume = Notice("`yabby cron resume {id}` brings it back.", id=job.id)
        advice = (
            Notice("See agents.{agent}.{built_in}.", agent=job.agent, built_in=job.built_in) if job.built_in else resume
        )
        raise UsageError(
            Notice("That job is {condition}. {advice}", condition=cron.service.condition(record), advice=advice)
        )
    cron.halt.require_off()
    session, result = sessions.get(job.key, job.agent), TurnResult(job.key)
    with store.transaction():
        unfinished = next(iter(cron.jobs.running(job.id)), None)
        if unfinished and (session.state.turn.status in (Status.WAITING, Status.NEEDS_APPROVAL) or cron.find_gateway()):
            stop = f"yabby stop --session {job.key} --agent {job.agent}"
            raise YabbyError(Notice("Its last run has not ended. To end it: {stop}", stop=stop))
        run = unfinished or runs.claim(job, cron.clock.now(), manual=True)
    if unfinished:
        warn(Notice("Its last run was cut short, and goes on now."))
    if run.status == "running":
        try:
            result = await run_turn(session, RunJob(run.id))
        except UsageError as error:
            runs.end(job, run, RunEnd("failed", run.report.model_copy(update={"cause": Notice.of(error)})))
            raise
        await tell_what_is_left(session, result)
    if gateway := cron.find_gateway():
        await gateway.ask("nudge")
    run = cron.jobs.run(run.id) or cron.jobs.runs(job.id, 1)[0]  # skipped runs in a row are merged into one record
    if run.report.cause and run.report.cause not in result.notices:
        warn(run.report.cause)
    if as_json or run.report.said:
        print_result(as_json, {**cron.run_fields(run), "usage": result.usage.model_dump()}, run.report.said)
    elif run.status == "ok":
        warn(Notice("It had nothing to report."))
    return EXIT_STATUSES[result.status] if run.status == "running" else int(run.status in ("failed", "stopped"))


@command("cron pause", "disable")
async def pause(cron: JobCommands, name: JobId, as_json: Json = False) -> None:
    """Keep a job, and do not run it."""
    await cron.switch(name, "paused", as_json)


@command("cron resume", "enable")
async def resume(cron: JobCommands, name: JobId, as_json: Json = False) -> None:
    """Let a paused job run again, or bring back a removed one."""
    await cron.switch(name, "active", as_json)


@command("cron rm", "remove", "delete")
async def remove(cron: JobCommands, name: JobId, as_json: Json = False) -> None:
    """Remove a job."""
    if name in cron.jobs.damaged():
        cron.jobs.delete(name)
        print_result(as_json, {"id": name, "state": "removed"}, Notice("Removed the damaged job {name}.", name=name))
    else:
        await cron.switch(name, "removed", as_json)


@command("cron runs")
def list_runs(
    cron: JobCommands,
    name: Annotated[str | None, argument("[JOB]", "Or heartbeat, or reflection. By default all.")] = None,
    key: Annotated[str | None, option("--id")] = None,
    limit: Annotated[int, option("--limit", "N", "How many to show.", min=1, max=1_000_000)] = 20,
    as_json: Json = False,
) -> None:
    """Show the latest runs, and the slots that were missed or skipped, with the reason."""
    name = name or key
    runs = cron.jobs.runs(cron.find(name).job.id if name else None, limit)
    results, rows = list(map(cron.run_fields, runs)), []
    for run, fields in zip(runs, results, strict=True):
        times = Notice.plural("{n} time", "{n} times", run.slots)
        marks = {Notice("late"): run.report.late, Notice("by hand"): run.manual, times: run.slots > 1}
        status = Notice.joined(", ", [Notice.in_context("state", run.status), *(x for x in marks if marks[x])])
        due = f"{run.slot.astimezone(cron.config.current.timezone):%Y-%m-%d %H:%M:%S}"
        summary = run.report.cause or run.report.said or Notice.joined("; ", run.report.did)
        rows.append([due, one_line(fields["name"] or run.job, 30), status, one_line(summary, 80)])
    print_result(
        as_json,
        results,
        table(
            [
                Notice.in_context("column", "due"),
                Notice.in_context("column", "job"),
                Notice.in_context("column", "status"),
                "",
            ],
            rows,
            if_empty=Notice("Nothing has run yet."),
        ),
    )
