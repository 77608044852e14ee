"""Registers the jobs feature, and defines its chat command /jobs."""

from yabby.core.errors import UsageError
from yabby.core.notices import Notice
from yabby.features.feature import Feature
from yabby.features.jobs.agent_jobs import AgentJobs
from yabby.features.jobs.earlier_reports import EarlierReports
from yabby.features.jobs.job_kind import JobKinds
from yabby.features.jobs.kinds import find_job_kinds
from yabby.features.jobs.late_warning import LateWarnings, WaitWarnings
from yabby.features.jobs.model import JobState
from yabby.features.jobs.pruning import RunPruner
from yabby.features.jobs.remind_tool import Remind
from yabby.features.jobs.reminders import SessionReminders
from yabby.features.jobs.reporter import RunReporter
from yabby.features.jobs.runs import JobRuns, JobSessionHooks, RunJob
from yabby.features.jobs.scheduler import Scheduler
from yabby.features.jobs.service import JobService
from yabby.features.jobs.store import JobStore
from yabby.features.jobs.tool import Cron
from yabby.sessions.chat_commands import ChatCommand
from yabby.sessions.turn import Turn

_STATES: dict[str, JobState] = {"pause": "paused", "resume": "active", "rm": "removed", "remove": "removed"}


async def _jobs(turn: Turn, argument: str, jobs: JobService, reminders: SessionReminders) -> None:
    """List the scheduled jobs. /jobs pause ID, resume ID and rm ID change one."""
    own = [each for each in jobs.own(everything=bool(argument)) if each.job.agent == turn.journal.agent]
    own += reminders.waiting()
    match argument.split(maxsplit=1):
        case []:
            turn.tell(Notice.lines(map(jobs.line, own)) or Notice("There are no jobs."))
        case [verb, name] if verb.lower() in _STATES:
            reminders.make_jobs([key := jobs.find(name, own).job.id])
            turn.tell(Notice("Job {job}", job=jobs.line(jobs.switch(key, _STATES[verb.lower()]))))
        case _:
            raise UsageError(Notice("Say /jobs to list them, or /jobs pause, resume or rm with a job's id."))


FEATURE = Feature(
    tools=[Cron, Remind],
    chat_commands=[ChatCommand("jobs", _jobs, scans_files=False, survives_stop=True)],
    requests=[RunJob],
    services=[
        JobStore,
        JobKinds,
        JobService,
        JobRuns,
        RunReporter,
        LateWarnings,
        Scheduler,
        RunPruner,
        *find_job_kinds(),
    ],
    session_services=[JobSessionHooks, SessionReminders, WaitWarnings],
    turn_services=[AgentJobs, EarlierReports],
)
