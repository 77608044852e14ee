"""`DayLog`: words a day for the reflection. It has only code's words, numbers, and text whose label is the owner's."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from datetime import tzinfo

from yabby.core.events import SUBAGENT_PREFIX, MessageReceived, ModelFailed, ModelReplied, Status
from yabby.core.text import compact_json, one_line, quote
from yabby.core.values import Label
from yabby.features.extensions.source import SERVER_SEPARATOR
from yabby.features.jobs.model import Job, JobRun
from yabby.features.memory.day_tasks import DayCall, DayTask

MAX_FAILURES, MAX_JOBS, MAX_REPORTS = 8, 20, 3


@dataclass(frozen=True)
class JobWork:
    job: Job
    runs: Sequence[JobRun]
    tasks: Sequence[DayTask]


@dataclass(frozen=True)
class DayLog:
    tasks: Sequence[DayTask]
    """The owner's tasks. The log numbers them from 1."""
    other_work: Sequence[DayTask]
    """That of sub-agents and webhooks, and what went on from the day before."""
    jobs: Sequence[JobWork]
    tools: Collection[str]
    """The names that may be shown: those of yabby's tools, and of the agent's approved ones."""
    servers: Collection[str]
    """The MCP servers in the settings."""
    zone: tzinfo

    def lines(self) -> Iterator[str]:
        for number, task in enumerate(self.tasks, 1):
            yield from self._said_in(task, number)
            yield from self._facts([task])
            if task.status is Status.STOPPED:
                yield "The task was stopped."
        if facts := list(self._facts(self.other_work)):
            yield "\n".join(["Other work, such as that of sub-agents and webhooks:", *facts])
        for task in (each for each in self.other_work if not each.session.startswith(SUBAGENT_PREFIX)):
            yield from self._said_in(task, 0)
        failing_first = sorted(self.jobs, key=lambda work: all(each.status != "failed" for each in work.runs))
        yield from ("\n".join(self._job_lines(each)) for each in failing_first[:MAX_JOBS])
        if len(self.jobs) > MAX_JOBS:
            yield f"{len(self.jobs) - MAX_JOBS} more jobs ran."

    def _said_in(self, task: DayTask, number: int) -> Iterator[str]:
        for each in task.entries:
            match each.event:
                case MessageReceived(by_owner=True, text=text):
                    yield f"[{each.at.astimezone(self.zone):%H:%M}, task {number}] The owner:\n{quote(text)}"
                case ModelReplied(label=Label.OWNER) as reply if reply.visible_text:
                    yield f"You:\n{quote(one_line(reply.visible_text, 400))}"

    def _job_lines(self, work: JobWork) -> Iterator[str]:
        job, runs = work.job, work.runs
        title = f"The job “{one_line(job.name, 80)}”" if job.label is Label.OWNER else "A job whose name is left out"
        statuses = Counter(each.status for each in runs for _ in range(min(each.slots, 10_000)))
        reports = [each.report for each in runs if each.report.said or each.report.sent]
        yield (
            f"{f'The {job.built_in}' if job.built_in else title}, from {runs[0].at.astimezone(self.zone):%Y-%m-%d} on. "
            f"Runs: {', '.join(f'{count} {status}' for status, count in statuses.items())}. Reports: {len(reports)}."
        )
        yield from self._facts(work.tasks)
        trusted = [each.said or each.sent for each in reports if each.label is job.label is Label.OWNER]
        for text in list(dict.fromkeys(trusted))[-MAX_REPORTS:]:
            yield f"It reported:\n{quote(one_line(text, 400))}"

    def _facts(self, tasks: Sequence[DayTask]) -> Iterator[str]:
        calls = [call for task in tasks for call in task.calls]
        if used := Counter(self._name(each) for each in calls):
            yield f"Calls: {', '.join(f'{name} ({count})' for name, count in used.most_common())}."
        failures: dict[tuple[str, str], list[DayCall]] = {}
        for each in (each for each in calls if each.failure):
            failures.setdefault((self._name(each), each.failure), []).append(each)
        for (name, how), alike in sorted(failures.items(), key=lambda each: -len(each[1]))[:MAX_FAILURES]:
            times = "once" if len(alike) == 1 else f"{len(alike)} times"
            yield "\n".join([f"Failed {times}: {name}, {how}.", *_example(alike)])
        failed = [event for task in tasks if task.status is Status.FAILED for event in task.events]
        if faults := Counter(each.fault for each in failed if isinstance(each, ModelFailed)):
            yield f"The model gave no answer: {', '.join(f'{fault} ({count})' for fault, count in faults.items())}."
        if count := sum(each.status is Status.FAILED for each in tasks):
            yield f"Turns that ended in failure: {count}."

    def _name(self, call: DayCall) -> str:
        if call.tool in self.tools:
            return call.tool
        server = next((x for x in self.servers if call.tool.startswith(f"{x.lower()}{SERVER_SEPARATOR}")), None)
        return f"a tool of the MCP server {server}" if server else "another tool"


def _example(calls: Sequence[DayCall]) -> Iterator[str]:
    """Quote the last call that was made before any untrusted text. An error can repeat its call, so needs both."""
    for each in [each for each in calls if each.label is Label.OWNER][-1:]:
        yield quote(one_line(compact_json(each.arguments), 200))
        if each.result and each.result.label is Label.OWNER and not each.is_refused:
            yield quote(one_line(each.result.text, 200))
