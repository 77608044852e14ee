"""The kind of job that gives the model a task, which may be to run a skill."""

from yabby.core.notices import Notice
from yabby.core.skill_file import parse_invocation
from yabby.core.values import Label
from yabby.features.jobs.job_kind import ActiveRun, JobKind, RunEnd
from yabby.features.skills.session_skills import SessionSkills


class PromptJob(JobKind):
    name = "prompt"

    async def start(self, active: ActiveRun) -> RunEnd | None:
        if problem := skill_problem(active):
            return RunEnd.failed(problem)
        await active.prompt(active.job.message)
        return None


def skill_problem(active: ActiveRun) -> Notice | None:
    """Return why the job's skill cannot be run, if so. Without the skill, the model would make the job up."""
    job, services = active.job, active.turn.agent.services
    if active.turn.agent.public or not (named := parse_invocation(job.message)):
        return None
    if skill := services[SessionSkills].named(named[0]):
        return skill.invocation_problem(by_owner=job.label is Label.OWNER, is_job=True)
    return Notice("There is no skill {name} any more.", name=job.skill) if job.skill else None
