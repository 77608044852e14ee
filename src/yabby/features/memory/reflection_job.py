"""Starts the reflection on a day, either as the built-in nightly job or when the owner asks for it."""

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
from yabby.features.jobs.job_kind import ActiveRun, JobKind, JobKinds, RunEnd
from yabby.features.jobs.model import Job, RunReport, RunStatus
from yabby.features.memory import reflection
from yabby.features.memory.notes import Notes
from yabby.features.memory.reflection import Reflection, Remark
from yabby.runtime.loop import Loop
from yabby.runtime.side_calls import SideCalls
from yabby.sessions.requests import SessionRequest
from yabby.sessions.turn import Turn
from yabby.shared.daily_budget import CAP_REACHED, DailyBudget
from yabby.store.snapshots.store import Snapshots
from yabby.store.store import Store

MAX_DAYS_MADE_UP = 7


@dataclass
class Reflections:
    _kinds: JobKinds
    _config: ConfigSource
    _snapshots: Snapshots
    _store: Store
    _clock: Clock

    def has_news(self, agent: str, day: date) -> bool:
        return bool((mark := self._material(agent, day)[1]) and not self._store.was_done(mark))

    async def reflect(self, turn: Turn, day: date) -> list[Remark]:
        """Return what to tell the owner, which is nothing if the reflection was stopped. Raises `YabbyError`."""
        agent, remarks = turn.agent, list[Remark]()
        entries, mark = self._material(turn.journal.agent, day)
        if not mark:
            return [Remark(Notice("There is nothing to reflect on for {day}.", day=day))]
        if self._store.was_done(mark):
            return [Remark(Notice("There is nothing new to reflect on for {day}.", day=day))]

        async def work(loop: Loop) -> None:
            notes = Notes(agent.tracker, agent.rules, self._config.today)
            side_calls = SideCalls(agent, self._clock, loop.append)
            found = await Reflection(agent, notes, side_calls, day, mark).run(entries)
            self._store.mark_done(mark)
            remarks.extend([Remark(Notice("Reflected on {day}.", day=day), is_routine=True), *found])
            for newest in self._snapshots.change_sets(turn.journal.agent)[:1]:
                if self._snapshots.key_of(newest.id) == mark:
                    remarks.append(Remark(Notice("To take that back: /undo {id}", id=newest.id), is_routine=True))

        await turn.run_side_work(work)
        return remarks

    def _material(self, agent: str, day: date) -> tuple[list[TranscriptEntry], str | None]:
        """Return what happened on the day, and the mark that records its reflection if the owner said anything."""
        span = span_of_days(day, day, self._config.current.timezone)
        during = self._store.transcripts(agent).during(*span, reflection.KINDS)
        entries = [each for each in during if not each.public and not self._kinds.is_routine(each)]
        count = sum(isinstance(each.event, MessageReceived) and each.event.by_owner for each in entries)
        return entries, f"{agent} reflected on {day} after {count} messages" if count else None


@dataclass(frozen=True)
class Reflect(SessionRequest[None]):
    """A request to reflect on one day. It costs no model call if the owner has said nothing new on that day."""

    wire_name, joins = "reflect", False

    day: str

    async def run(self, turn: Turn, reflections: Reflections) -> None:
        if remarks := await reflections.reflect(turn, date.fromisoformat(self.day)):
            turn.tell(Notice.lines(each.notice for each in remarks))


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
