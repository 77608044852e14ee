"""Starts the reflection on a day, either as the built-in nightly job or when the owner asks for it."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date, datetime, timedelta, tzinfo

from yabby.config.schema import OFF, AgentTable
from yabby.config.source import ConfigSource
from yabby.core.errors import HaltedError, YabbyError
from yabby.core.events import MessageReceived, Status
from yabby.core.language.times import minute_of_day, span_of_days
from yabby.core.memory import TranscriptEntry
from yabby.core.notices import Notice
from yabby.core.protocols import Clock
from yabby.core.schedules import Due, Schedule
from yabby.features.jobs.job_kind import ActiveRun, JobKind, RunEnd
from yabby.features.jobs.model import Job, RunReport, RunStatus
from yabby.features.jobs.store import JobStore
from yabby.features.memory.day_log import DayLog, JobWork
from yabby.features.memory.day_tasks import TASK_KINDS, DayTask, tasks_in
from yabby.features.memory.follow_up import ReflectedDay, ReflectionFollowUp
from yabby.features.memory.notes import Notes
from yabby.features.memory.reflection import Reflection, Remark
from yabby.features.memory.subjects.update import SubjectPages
from yabby.runtime.agent import Agent
from yabby.runtime.loop import Loop
from yabby.runtime.side_calls import SideCalls
from yabby.runtime.tools.catalog import ToolCatalog
from yabby.sessions.requests import SessionRequest
from yabby.sessions.turn import Turn
from yabby.shared.daily_budget import CAP_REACHED, DailyBudget
from yabby.store.snapshots.store import Snapshots
from yabby.store.store import Store

MAX_DAYS_MADE_UP = 7


@dataclass
class Reflections:
    _jobs: JobStore
    _catalog: ToolCatalog
    _pages: SubjectPages
    _follow_ups: Iterable[ReflectionFollowUp]
    _config: ConfigSource
    _snapshots: Snapshots
    _store: Store
    _clock: Clock

    def has_news(self, agent: str, day: date) -> bool:
        return bool((mark := self._mark(agent, day)) and not self._store.was_done(mark))

    async def reflect(self, turn: Turn, day: date) -> list[Remark]:
        """Return what to tell the owner, which is nothing if the reflection was stopped. Raises `YabbyError`."""
        agent, remarks = turn.agent, list[Remark]()
        if not (mark := self._mark(turn.journal.agent, day)):
            return [Remark(Notice("There is nothing to reflect on for {day}.", day=day))]
        if self._store.was_done(mark):
            return [Remark(Notice("There is nothing new to reflect on for {day}.", day=day))]

        async def work(loop: Loop) -> None:
            notes = Notes(agent.tracker, agent.rules, self._config.today)
            side_calls = SideCalls(agent, self._clock, loop.append)
            log, reflection = self._log(agent, day), Reflection(agent, notes, side_calls, day, mark)
            found = await reflection.run(log)
            self._store.mark_done(mark)
            remarks.extend([Remark(Notice("Reflected on {day}.", day=day), is_routine=True), *found])
            remarks.extend(await self._pages.update(agent, notes, side_calls, day, mark))
            for newest in self._snapshots.change_sets(turn.journal.agent)[:1]:
                if self._snapshots.key_of(newest.id) == mark:
                    remarks.append(Remark(Notice("To take that back: /undo {id}", id=newest.id), is_routine=True))
            reflected = self._reflected_day(agent, day, reflection.corrected)
            for each in self._follow_ups:
                remarks.extend(await each.after_day(agent, side_calls, reflected))

        await turn.run_side_work(work)
        return remarks

    async def follow_up(self, turn: Turn) -> list[Remark]:
        """Do what ends each run, whether or not there was a day to reflect on."""
        return [remark for each in self._follow_ups for remark in await each.after_run(turn.agent)]

    def _reflected_day(self, agent: Agent, day: date, corrected: list[DayTask]) -> ReflectedDay:
        span = span_of_days(day - timedelta(1), day, agent.timezone)
        entries = self._store.transcripts(agent.tracker.agent).during(*span, TASK_KINDS)
        tasks = [each for each in tasks_in(entries) if each.is_owners]
        starts = {(each.session, each.entries[0].seq) for each in corrected}
        return ReflectedDay(day, tasks, [x for x in tasks if any((x.session, y.seq) in starts for y in x.entries)])

    def _mark(self, agent: str, day: date) -> str | None:
        """Return the mark that records the day's reflection, if the owner said anything on it."""
        count = len(self._owners_messages(agent, day, day))
        return f"{agent} reflected on {day} after {count} messages" if count else None

    def _owners_messages(self, agent: str, first: date, last: date) -> list[TranscriptEntry]:
        span = span_of_days(first, last, self._config.current.timezone)
        during = self._store.transcripts(agent).during(*span, (MessageReceived.kind,))
        return [x for x in during if not x.public and isinstance(x.event, MessageReceived) and x.event.by_owner]

    def _log(self, agent: Agent, day: date) -> DayLog:
        """Return the day, with the jobs of the days before it that had no reflection since the owner said nothing."""
        name, zone, transcripts = agent.tracker.agent, agent.timezone, self._store.transcripts(agent.tracker.agent)
        first = day - timedelta(MAX_DAYS_MADE_UP)
        for each in self._owners_messages(name, first, day - timedelta(1)):
            first = max(first, each.at.astimezone(zone).date() + timedelta(1))
        since, (start, end) = span_of_days(first, day, zone)[0], span_of_days(day, day, zone)
        tasks = tasks_in(transcripts.during(start, end, TASK_KINDS))
        since_then = [*tasks_in(transcripts.during(since, start, TASK_KINDS)), *tasks]
        runs, jobs = self._jobs.runs_during(name, since, end), []
        for job in (each.job for each in self._jobs.all() if each.job.kind != ReflectionJob.name):
            own = [each for each in runs if each.job == job.id]
            if any(each.status != "skipped" for each in own):
                jobs.append(JobWork(job, own, [each for each in since_then if each.job == job.id]))
        scripts = agent.toolbox.extensions.script_names() if agent.toolbox.extensions else []
        return DayLog(
            tasks=[each for each in tasks if each.is_owners],
            other_work=[each for each in tasks if not (each.is_owners or each.job)],
            jobs=jobs,
            tools={*(each.name for each in self._catalog.tools), *agent.toolbox.tools, *scripts},
            servers=self._config.current.settings.mcp,
            zone=zone,
        )


@dataclass(frozen=True)
class Reflect(SessionRequest[None]):
    """A request to reflect on one day. It costs no model call if the owner has said nothing new on that day."""

    wire_name, joins = "reflect", False

    day: str

    async def run(self, turn: Turn, reflections: Reflections) -> None:
        remarks = await reflections.reflect(turn, date.fromisoformat(self.day))
        if turn.result.status is not Status.STOPPED:
            remarks += await reflections.follow_up(turn)
        if remarks:
            turn.tell(Notice.lines(each.notice for each in remarks))
        for card in (each.card for each in remarks if each.card):
            turn.tell(card.notice, card.id)


@dataclass
class ReflectionJob(JobKind):
    name = "reflection"
    title = Notice("Nightly reflection")
    backs_off = False

    _reflections: Reflections
    _budget: DailyBudget
    _clock: Clock

    def built_in_job(self, agent: str, table: AgentTable) -> Job | None:
        hour, minute = divmod((minute_of_day(table.reflection) or 0) % 1440, 60)
        return None if table.reflection == OFF else self.make_built_in(agent, Schedule(cron=f"{minute} {hour} * * *"))

    def due(self, job: Job, first: datetime, now: datetime, zone: tzinfo) -> Due:
        """Return one run, which makes up for all that were missed."""
        return Due(first, 0, self.next_slot(job, now, zone))

    async def start(self, active: ActiveRun) -> RunEnd:
        end = await self._reflect(active)
        if end.status != "stopped":
            await self._reflections.follow_up(active.turn)  # its cards are all that the owner needs to see of it
        return end

    async def _reflect(self, active: ActiveRun) -> RunEnd:
        turn, agent, remarks = active.turn, active.job.agent, list[Remark]()
        if not (days := [each for each in self._days(active) if self._reflections.has_news(agent, each)]):
            return RunEnd.skipped(Notice("You had said nothing that day."))
        for day in days:
            if not active.run.manual and self._budget.must_pause(agent):
                cause = Notice("{why} To make up for it: yabby memory reflect {day}", why=CAP_REACHED, day=day)
                return RunEnd.skipped(cause)
            try:
                remarks += await self._reflections.reflect(turn, day)
            except HaltedError:
                raise
            except YabbyError as error:
                cause = Notice("{why} To try again: yabby memory reflect {day}", why=error, day=day)
                return RunEnd("failed", RunReport(cause=cause, said=Notice.lines(each.notice for each in remarks)))
            if turn.result.status is Status.STOPPED:
                break
        text, is_usual = Notice.lines(each.notice for each in remarks), all(each.is_routine for each in remarks)
        status: RunStatus = "stopped" if turn.result.status is Status.STOPPED else "ok"
        return RunEnd(status, RunReport(said=text), None if is_usual else text)

    def _days(self, active: ActiveRun) -> list[date]:
        """Return the slot's day and the days that have been missed since. A slot before noon is for the day before."""
        zone = active.turn.agent.timezone
        slot, now = active.run.slot.astimezone(zone), self._clock.now().astimezone(zone)
        first = now.date() if active.run.manual else (slot - timedelta(hours=12)).date()
        return [first + timedelta(n) for n in range(max(0, (now - slot).days) + 1)][:MAX_DAYS_MADE_UP]
