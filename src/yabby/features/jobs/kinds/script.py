"""The kind of job that runs a command. If it has a message too, the model gets that and what the command prints."""

import json
import re
from dataclasses import dataclass

from yabby.core.events import ModelReplied, NoteAdded
from yabby.core.text import quote
from yabby.core.values import Call, Label
from yabby.features.jobs.job_kind import ActiveRun, JobKind, RunEnd
from yabby.features.jobs.kinds.prompt import skill_problem
from yabby.features.jobs.model import Job
from yabby.features.jobs.run_summary import RunSummary
from yabby.shared.daily_budget import CAP_REACHED, DailyBudget


@dataclass
class ScriptJob(JobKind):
    name = "script"

    _budget: DailyBudget

    async def start(self, active: ActiveRun) -> RunEnd | None:
        job = active.job
        if not active.summary.task:
            if problem := skill_problem(active):
                return RunEnd.failed(problem)
            reply = ModelReplied(model="", parts=(_exec_call(job),), label=job.label)
            await active.turn.start_task(active.task("script", job.command), None, reply)
        elif job.schedule.recurs and not active.run.manual and self._budget.must_pause(job.agent):
            return RunEnd.skipped(CAP_REACHED)
        else:
            printed = f"This job's script printed:\n{quote(active.summary.output)}\n"
            await active.prompt(job.message, [NoteAdded(text=printed, label=Label.UNTRUSTED)])
        return None

    def needs_another_turn(self, job: Job, summary: RunSummary) -> bool:
        has_printed = summary.task and summary.task.role == "script" and summary.status == "ok" and summary.output
        return bool(has_printed and job.message)


def _exec_call(job: Job) -> Call:
    """Return the command as an `exec` call, so that it meets the gate, the sandbox and the snapshots."""
    hosts = [each.target for each in job.permits if each.verb == "connect"]
    network = bool(re.search(r"https?://[\w\[]", job.command, re.I))
    arguments = {"command": job.command, "timeout": job.timeout, "hosts": hosts, "network": network}
    return Call(name="exec", arguments=json.dumps({x: y for x, y in arguments.items() if y}, ensure_ascii=False))
