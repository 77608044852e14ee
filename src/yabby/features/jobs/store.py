"""`JobStore`: reads and writes the tables of jobs and runs."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta
from typing import Any

from yabby.core.notices import Notice, stored_json
from yabby.core.protocols import Clock
from yabby.features.jobs.model import Job, JobRecord, JobRun, RunReport, RunStatus
from yabby.store.erasure import Erasure
from yabby.store.event_reader import END
from yabby.store.store import Store

KEPT_FOR, ALWAYS_KEPT = timedelta(days=30), 100

_JOB = "SELECT payload, state, next_run, zone, failures FROM jobs"
_RUN = "SELECT id, job, agent, slot, at, status, slots, manual, first_seq, told_seq, payload FROM runs"
_IS_FREE = "state = 'active' AND id NOT IN (SELECT job FROM runs WHERE status = 'running')"


class JobStore:
    """The stored jobs and runs. A row that cannot be read stays as it is, and only `damaged` reports it."""

    def __init__(self, store: Store, clock: Clock) -> None:
        self._rows, self.transaction, self._clock = store.database.rows, store.transaction, clock

    def all(self) -> list[JobRecord]:
        return self._select("ORDER BY rowid")

    def get(self, key: str) -> JobRecord | None:
        return next(iter(self._select("WHERE id = ?", key)), None)

    def count(self, agent: str) -> int:
        """Count the agent's active and paused jobs, apart from the built-in ones."""
        where = "state IN ('active', 'paused') AND instr(payload, ?) AND id NOT LIKE '%:%'"
        return int(self._rows(f"SELECT count(*) FROM jobs WHERE {where}", f'"agent":"{agent}"')[0][0])

    def has_coming(self, agent: str, session: str) -> bool:
        """Whether a job that was made in the session is still to run."""
        made_there = "json_extract(payload, '$.agent') = ? AND json_extract(payload, '$.session') = ?"
        query = f"SELECT 1 FROM jobs WHERE state = 'active' AND CASE WHEN json_valid(payload) THEN {made_there} END"
        return bool(self._rows(f"{query} LIMIT 1", agent, session))

    def damaged(self) -> list[str]:
        return [key for key, *row in self._rows(_JOB.replace("SELECT", "SELECT id,")) if not _record(row)]

    def due(self) -> list[JobRecord]:
        """Return the jobs that are due and have no run under way."""
        return self._select(f"WHERE {_IS_FREE} AND next_run <= ? ORDER BY next_run", self._clock.now().timestamp())

    def next_time(self, after: datetime) -> datetime | None:
        query = f"SELECT min(next_run) FROM jobs WHERE {_IS_FREE} AND next_run > ?"
        return _time(self._rows(query, after.timestamp())[0][0])

    def save(self, record: JobRecord) -> None:
        self._rows(
            "INSERT INTO jobs (id, payload, state, next_run, zone, failures, changed) VALUES (?, ?, ?, ?, ?, ?, ?) "
            "ON CONFLICT (id) DO UPDATE "
            "SET (payload, state, next_run, zone, failures, changed) = (?2, ?3, ?4, ?5, ?6, ?7)",
            *(record.job.id, stored_json(record.job), record.state),
            *(record.next_run and record.next_run.timestamp(), record.zone, record.failures),
            self._clock.now().timestamp(),
        )

    def delete(self, key: str) -> None:
        self._rows("DELETE FROM jobs WHERE id = ?", key)

    def add_run(
        self, job: Job, slot: datetime, status: RunStatus, report: RunReport, slots: int, manual: bool, seq: int
    ) -> JobRun:
        """Record a new run. Call this in the transaction that moves the job on to its next slot."""
        now = self._clock.now()
        [(key,)] = self._rows(
            "INSERT INTO runs (job, agent, slot, at, status, slots, manual, first_seq, told_seq, payload) "
            "VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?) RETURNING id",
            *(job.id, job.agent, slot.timestamp(), now.timestamp(), status, slots, manual, seq, seq),
            stored_json(report),
        )
        return JobRun(key, job.id, job.agent, slot, now, status, slots, manual, seq, seq, report)

    def record_not_run(self, job: Job, first: datetime, slots: int, status: RunStatus, cause: str) -> None:
        last = next(iter(self.runs(job.id, 1)), None)
        if last and (last.status, last.report.cause) == (status, cause) and status == "skipped":
            now = self._clock.now().timestamp()
            self._rows("UPDATE runs SET slots = slots + ?, at = ? WHERE id = ?", slots, now, last.id)
        elif slots:
            self.add_run(job, first, status, RunReport(cause=cause), slots, manual=False, seq=0)

    def update(self, run: JobRun) -> None:
        values = (run.status, run.told_seq, stored_json(run.report), run.id)
        self._rows("UPDATE runs SET status = ?, told_seq = ?, payload = ? WHERE id = ?", *values)

    def run(self, key: int) -> JobRun | None:
        return next(map(_run, self._rows(f"{_RUN} WHERE id = ?", key)), None)

    def runs(self, job: str | None, limit: int) -> list[JobRun]:
        """Return the runs of one job or of all, newest first."""
        where = "WHERE job = ?" if job else "WHERE ? IS NULL"
        return list(map(_run, self._rows(f"{_RUN} {where} ORDER BY id DESC LIMIT ?", job, limit)))

    def latest_runs(self, agent: str, of_each: int) -> list[JobRun]:
        """Return the last few runs of each of the agent's jobs, newest first, so that a frequent job hides no other."""
        places = "SELECT id, row_number() OVER (PARTITION BY job ORDER BY id DESC) AS place FROM runs WHERE agent = ?"
        query = f"{_RUN} WHERE id IN (SELECT id FROM ({places}) WHERE place <= ?) ORDER BY at DESC, id DESC"
        return list(map(_run, self._rows(query, agent, of_each)))

    def completed_runs(self, job: str, limit: int) -> list[JobRun]:
        query = f"{_RUN} WHERE job = ? AND status IN ('ok', 'failed', 'stopped') ORDER BY id DESC LIMIT ?"
        return list(map(_run, self._rows(query, job, limit)))

    def runs_with_output(self, job: str, since: datetime) -> list[JobRun]:
        """Return up to a hundred runs that have sent the owner something, newest first."""
        query = f"""{_RUN} WHERE job = ? AND at > ? AND status != 'running' AND NOT instr(payload, '"said":""')"""
        query += " AND NOT instr(payload, ?) ORDER BY id DESC LIMIT 100"
        return list(map(_run, self._rows(query, job, since.timestamp(), '"held_back":true')))

    def runs_during(self, agent: str, start: datetime, end: datetime) -> list[JobRun]:
        """Return an agent's runs from that time, oldest first."""
        query = f"{_RUN} WHERE agent = ? AND at >= ? AND at < ? ORDER BY id"
        return list(map(_run, self._rows(query, agent, start.timestamp(), end.timestamp())))

    def first_since(self, job: str, since: datetime) -> datetime | None:
        """Return the slot of the job's oldest run from that time on."""
        return _time(self._rows("SELECT min(slot) FROM runs WHERE job = ? AND slot >= ?", job, since.timestamp())[0][0])

    def has_run(self, job: str, slot: datetime) -> bool:
        query = "SELECT 1 FROM runs WHERE job = ? AND slot = ? AND NOT manual AND status NOT IN ('missed', 'skipped')"
        return bool(self._rows(query, job, slot.timestamp()))

    def mark_manual_after(self, time: datetime) -> set[str]:
        """Count the runs from after that time as made by hand, which frees their slots. Return their jobs' ids."""
        query = "UPDATE runs SET manual = 1 WHERE at > ? AND NOT manual AND status != 'running' RETURNING job"
        return {job for (job,) in self._rows(query, time.timestamp())}

    def running(self, job: str | None = None) -> list[JobRun]:
        where = "AND job = ?" if job else "AND ? IS NULL"
        return list(map(_run, self._rows(f"{_RUN} WHERE status = 'running' {where} ORDER BY id", job)))

    def drop_run(self, key: int) -> None:
        self._rows("DELETE FROM runs WHERE id = ?", key)

    def prune(self) -> None:
        """Delete the records of old runs and of ended jobs."""
        oldest = (self._clock.now() - KEPT_FOR).timestamp()
        for record in self.all():
            job, is_over = record.job, record.state in ("done", "removed")
            surplus = "SELECT id FROM runs WHERE job = ? ORDER BY id DESC LIMIT -1 OFFSET ?"
            self._rows(f"DELETE FROM runs WHERE id IN ({surplus}) AND at < ?", job.id, ALWAYS_KEPT, oldest)
            if is_over and self._rows("DELETE FROM jobs WHERE id = ? AND changed < ? RETURNING id", job.id, oldest):
                self._rows("DELETE FROM runs WHERE job = ?", job.id)

    def first_kept_seq(self, job: str, agent: str) -> int:
        """Return the place in the job's journal after which the runs still have their records."""
        query = "SELECT min(first_seq) FROM runs WHERE job = ? AND agent = ? AND status NOT IN ('missed', 'skipped')"
        [(seq,)] = self._rows(query, job, agent)
        return END if seq is None else int(seq)

    def matching(self, erasure: Erasure) -> list[str]:
        """Return the ids of the owner's jobs that hold the phrase which is being erased."""
        return [each.job.id for each in self.all() if not each.job.built_in and erasure.erased(each.job) != each.job]

    def erase(self, erasure: Erasure) -> None:
        """Erase the phrase from jobs and runs. A job that had it is removed, since the rest may mean something else."""
        erasure.erase_from("runs", RunReport)
        for key in self.matching(erasure):
            self._rows("UPDATE jobs SET state = 'removed', next_run = NULL WHERE id = ?", key)
        erasure.erase_from("jobs", Job, "id NOT LIKE '%:%'")

    def finished_in(self, agent: str, session: str) -> list[Job]:
        """Return the jobs that were made in a session and will not run again."""
        return [x.job for x in self.all() if (x.job.agent, x.job.session) == (agent, session) and self._is_over(x)]

    def _is_over(self, record: JobRecord) -> bool:
        return record.state in ("done", "removed") and not self.running(record.job.id)

    def erase_conversation(self, agent: str, session: str) -> None:
        """Erase what jobs hold of a session that is being deleted. A job that is still to run stays."""
        for record in [each for each in self.all() if each.job.agent == agent]:
            job = record.job
            if job.session == session and self._is_over(record):
                self.delete(job.id)
                self._rows("DELETE FROM runs WHERE job = ?", job.id)
            elif job.session == session:
                self.save(replace(record, job=job.model_copy(update={"request": ""})))
            if job.key == session:  # that its runs took place is kept
                query = "UPDATE runs SET payload = ? WHERE job = ? AND status != 'running'"
                self._rows(query, stored_json(RunReport()), job.id)

    def _select(self, rest: str, *arguments: object) -> list[JobRecord]:
        return list(filter(None, map(_record, self._rows(f"{_JOB} {rest}", *arguments))))


def _time(seconds: float | None) -> datetime | None:
    return None if seconds is None else datetime.fromtimestamp(seconds, UTC)


def _record(row: Any) -> JobRecord | None:
    payload, state, next_run, zone, failures = row
    try:
        return JobRecord(Job.model_validate_json(payload), state, _time(next_run), zone, failures)
    except (ValueError, TypeError, OverflowError):
        return None


def _run(row: Any) -> JobRun:
    key, job, agent, slot, at, status, slots, manual, first_seq, told_seq, payload = row
    try:
        report = RunReport.model_validate_json(payload)
    except ValueError:
        report = RunReport(cause=Notice("Its record was damaged on disk."))
    slot, at = datetime.fromtimestamp(slot, UTC), datetime.fromtimestamp(at, UTC)
    return JobRun(key, job, agent, slot, at, status, slots, bool(manual), first_seq, told_seq, report)
