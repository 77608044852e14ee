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
from yabby.core.text import cut_middle
from yabby.core.values import Label
from yabby.features.jobs.job_kind import ActiveRun, JobKind, RunEnd
from yabby.features.jobs.model import Job
from yabby.runtime.prompt_updates import MAX_FILE_TOKENS
from yabby.shared.daily_budget import CAP_REACHED, DailyBudget
from yabby.workspace import matching_names
from yabby.workspace.prompt_files import prompt_text

MAX_WEBHOOKS = 20

_ONLY_NEWS = "There is nothing to do but look at what has come in."
_EPOCH = datetime(2000, 1, 1, tzinfo=UTC)


@dataclass
class HeartbeatJob(JobKind):
    name = "heartbeat"
    title = Notice("Heartbeat")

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
        notes = [each for each in unseen if isinstance(each, NoteAdded) and not each.report]
        news = [each for each in notes if each.label is Label.UNTRUSTED][-MAX_WEBHOOKS:]
        if not (texts := list(filter(has_work, texts))) and not news:
            return RunEnd.skipped(Notice("HEARTBEAT.md has nothing to do."))
        if not active.run.manual and self._budget.must_pause(active.job.agent):
            return RunEnd.skipped(CAP_REACHED)
        text, left_out, tail = cut_middle("\n\n".join(texts) or _ONLY_NEWS, min(MAX_FILE_TOKENS, agent.window() // 8))
        if left_out:
            text += f"\n[Too long: {left_out:,} characters are left out. Use read to see them.]\n{tail}"
        await active.prompt(text, news, role="heartbeat")
        return None
