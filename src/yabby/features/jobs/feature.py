"""Registers the jobs feature."""

from yabby.features.feature import Feature
from yabby.features.jobs.agent_jobs import AgentJobs
from yabby.features.jobs.chat_commands import JOBS_COMMAND
from yabby.features.jobs.job_kind import JobKinds
from yabby.features.jobs.kinds import find_job_kinds
from yabby.features.jobs.names import JobNames
from yabby.features.jobs.reminders import SessionReminders
from yabby.features.jobs.reporter import RunReporter
from yabby.features.jobs.runs import JobRuns, JobSessionHooks, RunJob
from yabby.features.jobs.scheduler import Scheduler
from yabby.features.jobs.service import JobService
from yabby.features.jobs.store import JobStore
from yabby.features.jobs.tool import Cron

FEATURE = Feature(
    tools=[Cron],
    chat_commands=[JOBS_COMMAND],
    requests=[RunJob],
    services=[JobStore, JobKinds, JobService, JobRuns, RunReporter, Scheduler, JobNames, *find_job_kinds()],
    session_services=[JobSessionHooks, SessionReminders],
    turn_services=[AgentJobs],
)
