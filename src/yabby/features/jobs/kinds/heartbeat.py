"""The built-in job that works through HEARTBEAT.md every so often. It costs nothing while that file has no tasks."""

from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta, tzinfo

from yabby.config.schema import AgentTable, heartbeat_of
from yabby.core.errors import UsageError
from yabby.core.events import NoteAdded
from yabby.core.language.empty_checklists import has_work
from yabby.core.language.schedule_text import parse_active_hours
from yabby.core.notices import Notice
from yabby.core.schedules import Due, Schedule
from yabby.core.text import cut_middle, one_line, quote
from yabby.core.values import Label, weakest
from yabby.features.jobs.job_kind import ActiveRun, JobKind, RunEnd
from yabby.features.jobs.model import Job
from yabby.features.jobs.store import JobStore
from yabby.runtime.prompt_updates import MAX_FILE_TOKENS
from yabby.shared.daily_budget import CAP_REACHED, DailyBudget
from yabby.workspace import matching_names
from yabby.workspace.prompt_files import prompt_text

MAX_EARLIER_RUNS = 8
REPORTS_MATTER_FOR = timedelta(days=3)
MAX_WEBHOOKS = 20

_ONLY_NEWS = "There is nothing to do but look at what has come in."
_EPOCH = datetime(2000, 1, 1, tzinfo=UTC)


@dataclass
class HeartbeatJob(JobKind):
    name = "heartbeat"
    title = Notice("Heartbeat")

    _jobs: JobStore
    _budget: DailyBudget

    def built_in_job(self, agent: str, table: AgentTable) -> Job | None:
        with suppress(UsageError):  # the settings' warnings report it
            if interval := heartbeat_of(table):
                schedule = Schedule(at=_EPOCH, every=interval)
                return self.make_built_in(agent, schedule, hours=table.active_hours, model=table.heartbeat_model)
        return None

    def next_slot(self, job: Job, after: datetime, zone: tzinfo) -> datetime | None:
        return parse_active_hours(job.hours).first_from(after + (job.schedule.every or timedelta()), zone)

    def due(self, job: Job, first: datetime, now: datetime, zone: tzinfo) -> Due:
        """Return one run, which makes up for all that were missed, as soon as the active hours allow."""
        opens = parse_active_hours(job.hours).first_from(now, zone)
        return Due(first, 0, self.next_slot(job, now, zone)) if opens == now else Due(None, 0, opens)

    async def start(self, active: ActiveRun) -> RunEnd | None:
        agent, journal, texts = active.turn.agent, active.turn.journal, []
        top_level = [each for each in agent.tracker.approved.nodes() if "/" not in each]
        for name in matching_names(top_level, "HEARTBEAT.md"):
            try:
                texts.append(prompt_text(agent.tracker.approved.read(name)))
            except ValueError as error:
                return RunEnd.failed(Notice("{name} cannot be read. {why}.", name=name, why=error))
        unseen = journal.events[max(journal.state.asked_at, journal.state.message_at) + 1 :]
        news = [x for x in unseen if isinstance(x, NoteAdded) and x.label is Label.UNTRUSTED][-MAX_WEBHOOKS:]
        if not (texts := list(filter(has_work, texts))) and not news:
            return RunEnd.skipped(Notice("HEARTBEAT.md has nothing to do."))
        if not active.run.manual and self._budget.must_pause(active.job.agent):
            return RunEnd.skipped(CAP_REACHED)
        text, left_out, tail = cut_middle("\n\n".join(texts) or _ONLY_NEWS, min(MAX_FILE_TOKENS, agent.window() // 8))
        if left_out:
            text += f"\n[Too long: {left_out:,} characters are left out. Use read to see them.]\n{tail}"
        await active.prompt(text, [*self._earlier_runs(active.job, agent.timezone), *news], role="heartbeat")
        return None

    def _earlier_runs(self, job: Job, zone: tzinfo) -> list[NoteAdded]:
        if not (runs := self._jobs.completed_runs(job.id, MAX_EARLIER_RUNS)):
            return []
        # Reports to the owner are recalled for longer than checks, or the agent would tell the owner again.
        spoke = self._jobs.runs_with_output(job.id, runs[0].at - REPORTS_MATTER_FOR)
        kept = {each.id: each for each in [*spoke[:MAX_EARLIER_RUNS], *runs] if each.report.said or each.report.did}
        lines = [f"The last heartbeat was at {runs[0].at.astimezone(zone):%a %Y-%m-%d %H:%M}."]
        for _, run in sorted(kept.items()):
            parts = {"did": "; ".join(run.report.did), "told the owner": run.report.said}
            what = " and ".join(f"{verb}: {one_line(text, 400)}" for verb, text in parts.items() if text)
            lines.append(quote(f"{run.at.astimezone(zone):%a %H:%M} you {what}"))
        return [NoteAdded(text="\n".join([*lines, ""]), label=weakest([each.report.label for each in kept.values()]))]
