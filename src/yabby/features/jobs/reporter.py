"""`RunReporter`: sends a run's replies, notices and failures to the job's chat. Call it in the run's transaction."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from typing import Literal

from yabby.config import routing
from yabby.config.home import MAIN
from yabby.config.source import ConfigSource
from yabby.core.language.control_words import visible_text
from yabby.core.messages import OWNER, OutboxMessage
from yabby.core.notices import Notice
from yabby.core.protocols import Clock
from yabby.core.text import format_moment, one_line
from yabby.core.values import Address, Label, ReplyFile, Task, weakest
from yabby.features.jobs.job_kind import JobKinds
from yabby.features.jobs.model import PAUSE_AFTER_FAILURES, Job, JobRecord, JobRun, RunReport, RunStatus, back_off
from yabby.features.jobs.run_summary import RunSummary
from yabby.features.jobs.store import JobStore
from yabby.features.messaging.chat_notes import ChatNotes
from yabby.runtime.reply_files import ReportChats
from yabby.sessions.session import GatewayFinder
from yabby.shared.host_process import HostProcess
from yabby.shared.notifier import Notifier
from yabby.store.store import Store

TELL_AGAIN_AFTER_FAILURES = 3
MAX_KEPT_CHARACTERS = 4_000
SAME_ALERT_AGAIN_AFTER = timedelta(hours=24)


@dataclass
class RunReporter(ReportChats):
    _config: ConfigSource
    _store: Store
    _clock: Clock
    _jobs: JobStore
    _process: HostProcess
    _notifier: Notifier
    _kinds: JobKinds
    _chat_notes: ChatNotes
    _find_gateway: GatewayFinder

    def chat(self, job: Job) -> Address:
        """Return the chat that made the job while it has access, or else that of the agent's first owner."""
        settings = self._config.current.settings
        account = routing.accounts(settings).get(job.chat.channel) if job.chat else None
        if job.chat and account and account.admits(job.chat):
            return routing.rebound(settings, job.agent, job.chat)
        return routing.owner_chat(settings, job.agent)

    def chat_of(self, task: Task) -> Address | None:
        record = self._jobs.get(task.job)
        return self.chat(record.job) if record and record.job.delivers else None

    def session_of(self, task: Task) -> str:
        return _made_in(record.job) if (record := self._jobs.get(task.job)) else ""

    def format_time(self, job: Job, moment: datetime) -> str:
        return format_moment(moment, self._clock.now(), job.zone(self._config.current.timezone))

    def tell(self, job: Job, notice: Notice, quiet: bool = False) -> None:
        chat = self.chat(job)
        self._notifier.report(notice, job.agent, chat if chat.private else OWNER, _made_in(job), quiet=quiet)

    def send_fixed_text(self, job: Job, run: JobRun) -> RunReport:
        self._send(job, run, "text", visible_text(job.say), job.label, found=())
        return run.report.model_copy(update={"said": job.say[:MAX_KEPT_CHARACTERS]})

    def report(self, job: Job, run: JobRun, summary: RunSummary, is_over: bool) -> RunReport:
        """Send what has come of the run since it was last reported."""
        alerts = self._jobs.runs_with_output(job.id, run.at - SAME_ALERT_AGAIN_AFTER) if job.built_in else []
        told, held_back = {each.report.said for each in alerts}, False
        for words in [words for seq, words in summary.words if seq > run.told_seq]:
            if not (held_back := words[:MAX_KEPT_CHARACTERS] in told):
                self._send(job, run, "reply", words, summary.label, summary.links)
        if not held_back:
            self._send_files(job, run, [each for seq, each in summary.files if seq > run.told_seq], summary.label)
        output = "" if job.message else summary.output
        if is_over and summary.status == "ok":
            self._send(job, run, "text", output, summary.label, found=())
        self._pass_on_notices(job, run, summary)
        return RunReport(
            label=summary.label,
            late=run.report.late,
            said=("\n\n".join(words for _, words in summary.words) or output)[:MAX_KEPT_CHARACTERS],
            sent="\n\n".join(summary.sent)[:MAX_KEPT_CHARACTERS],
            held_back=held_back,
            did=tuple(summary.did[-10:]),
            notices=tuple(text for _, text in summary.notices[-20:]),
            cause=_for_the_owner(summary.cause).map(lambda text: text[-MAX_KEPT_CHARACTERS:]) if is_over else "",
        )

    def _pass_on_notices(self, job: Job, run: JobRun, summary: RunSummary) -> None:
        """Send the run's new notices. A repeated one, such as on a file that is too long, is sent only once."""
        if fresh := [] if _is_watched(run) else [text for seq, text in summary.notices if seq > run.told_seq]:
            known = {x for each in self._jobs.completed_runs(job.id, 1) for x in each.report.notices}
            if fresh := [each for each in dict.fromkeys(fresh) if each not in known or each in summary.job_changes]:
                self.tell(job, Notice.lines([Notice("From {job}:", job=_title(job)), *fresh]), quiet=True)

    def _send(
        self, job: Job, run: JobRun, kind: Literal["reply", "text"], words: str, label: Label, found: Collection[str]
    ) -> None:
        text = words
        if words and run.report.late:
            due = self.format_time(job, run.slot)
            text = Notice.lines([words, "", Notice("(This is late: it was due at {due}.)", due=due)])
        self._deliver(job, run, [OutboxMessage(kind=kind, text=text)] if words else [], words, label, found)

    def _send_files(self, job: Job, run: JobRun, files: Sequence[ReplyFile], label: Label) -> None:
        links = "\n".join(f"[{each.name}](<{each.path}>)" for each in files)  # by which the web app shows them
        self._deliver(job, run, OutboxMessage.of_files(files), links, label, found=())

    def _deliver(
        self, job: Job, run: JobRun, messages: Sequence[OutboxMessage], words: str, label: Label, found: Collection[str]
    ) -> None:
        """Queue the messages, and note their `words` in the chat's own session."""
        if not messages or not job.delivers:
            return
        chat, key = self.chat(job), "" if job.chat and not job.chat.private else job.session
        label = weakest([label, job.label])  # the job may have been edited since the run began
        own = self._chat_notes.session_of(chat)
        shown_in = _made_in(job) or (own[1] if own and own[0] == job.agent else key) or MAIN
        if _is_watched(run) and not (chat.channel and (self._process.is_gateway or self._find_gateway())):
            chat, own = OWNER, None  # the terminal shows the text, which would reach a chat only hours later
        else:
            for each in messages:
                message = each.model_copy(update={"session": shown_in, "unprompted": True, "label": label})
                self._store.outbox.add(job.agent, chat, message)
        source = f"Your {job.built_in}" if job.built_in else f"Your job “{job.name}” ({job.id})"
        source += f", whose task is “{one_line(job.message, 500)}”," if job.message else ""
        self._chat_notes.add(job.agent, chat, source, words, label, found, key)
        if own and own != (job.agent, shown_in) and _made_in(job):
            self._chat_notes.add(job.agent, OWNER, source, words, label, found, shown_in)

    def ended(self, job: Job, run: JobRun, status: RunStatus, cause: str) -> None:
        """Count and report the end of a run. `run` is as it was before its last report."""
        record, why = self._jobs.get(job.id), Notice.of(cause).map(lambda text: one_line(text, 1000))
        if status == "stopped" and not _is_watched(run):
            self.tell(job, Notice("From {job}: {cause}", job=_title(job), cause=cause))
        elif status == "failed" and run.manual and not _is_watched(run):
            self.tell(job, Notice("A run of {job} failed. {why}", job=_title(job), why=why))
        elif status == "failed" and record and not run.manual:
            self._jobs.save(record := self._with_back_off(replace(record, failures=record.failures + 1)))
            self._tell_of_failure(record, why)
        elif status in ("ok", "skipped") and record and record.failures:
            self._jobs.save(replace(record, failures=0))

    def _tell_of_failure(self, record: JobRecord, cause: str) -> None:
        job = record.job
        title = Notice("The job “{name}”", name=job.name)
        if job.built_in:
            title = Notice("The {kind} of {agent}", kind=Notice.in_context("job kind", job.built_in), agent=job.agent)
        if record.state == "paused" and record.failures >= PAUSE_AFTER_FAILURES:
            template = "{job} has failed {n} times in a row, and is paused. {why}\nTo go on: yabby cron resume {id}"
            self.tell(job, Notice(template, job=title, n=record.failures, why=cause, id=job.id))
        elif record.failures == TELL_AGAIN_AFTER_FAILURES and record.next_run:
            when = self.format_time(job, record.next_run)
            next_try = Notice("It is next tried at {time}. More failures are in `yabby cron runs`.", time=when)
            failed = Notice("{job} has failed {n} times in a row. {why}", job=title, n=record.failures, why=cause)
            self.tell(job, Notice.lines([failed, next_try]))
        elif record.failures == 1 or not job.schedule.recurs:
            by_name = Notice("The job “{name}” failed. {why}", name=job.name, why=cause)
            lines = [Notice("{job} failed. {why}", job=title, why=cause) if job.built_in else by_name]
            if job.message and not job.schedule.recurs:
                lines.append(Notice("Its task was: {task}", task=one_line(job.message, 500)))
            self.tell(job, Notice.lines(lines))

    def _with_back_off(self, record: JobRecord) -> JobRecord:
        job, zone, first = record.job, record.job.zone(self._config.current.timezone), record.next_run
        if not first or not job.schedule.recurs or not self._kinds.of(job).backs_off:
            return record
        if record.failures >= PAUSE_AFTER_FAILURES and not job.built_in:
            return replace(record, state="paused", next_run=None)
        until = self._clock.now() + back_off(job.schedule.every or job.schedule.gap_after(first, zone), record.failures)
        if record.failures == 1 or until <= first:
            return record
        if job.built_in:
            return replace(record, next_run=until)
        skipped = job.schedule.count(first, until, zone)
        self._jobs.record_not_run(job, first, skipped, "skipped", Notice("It was resting after failures."))
        return replace(record, next_run=job.schedule.after(until - timedelta.resolution, zone))


def _made_in(job: Job) -> str:
    """Return the session that made the job, if that was in the web app or a terminal."""
    return "" if job.chat else job.session


def _is_watched(run: JobRun) -> bool:
    """Whether someone sees the run in their terminal, as they do the first turn of a run that they started."""
    return run.manual and run.told_seq == run.first_seq


def _for_the_owner(cause: str) -> Notice:
    """A script that fails leaves a tool's result as the cause, which is worded for the model."""
    if found := re.fullmatch(r"(?s)(.*)\[Exit code (-?\d+)\.\]", cause):
        return Notice.joined("", [found[1], Notice("[Exit code {code}.]", code=found[2])])
    return Notice.of(cause)


def _title(job: Job) -> str:
    if job.built_in:
        return Notice("the {kind} of {agent}", kind=Notice.in_context("job kind", job.built_in), agent=job.agent)
    return Notice("the job “{name}”", name=job.name)
