"""The chat command /jobs."""

from yabby.core.errors import UsageError
from yabby.core.notices import Notice
from yabby.features.jobs.model import JobState
from yabby.features.jobs.reminders import SessionReminders
from yabby.features.jobs.service import JobService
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
            raise UsageError("Say /jobs to list them, or /jobs pause, resume or rm with a job's id.")


JOBS_COMMAND = ChatCommand("jobs", _jobs, scans_files=False, survives_stop=True)
