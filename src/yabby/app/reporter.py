"""What a job's chat is sent: a run's words, its notices, and its failures. Call it in the run's transaction."""

from collections.abc import Collection
from dataclasses import replace
from datetime import timedelta
from typing import TYPE_CHECKING, Literal

from yabby.app import directory, post
from yabby.app.home import MAIN
from yabby.core import times
from yabby.core.jobs import PAUSE_AFTER_FAILURES, Job, Listed, Report, Run, RunStatus, back_off
from yabby.core.messages import OWNER, Letter
from yabby.core.reports import Account
from yabby.core.silence import audible
from yabby.core.text import one_line
from yabby.core.values import Address, Label, weakest

if TYPE_CHECKING:
    from yabby.app.app import App

TELL_AGAIN_AFTER_FAILURES = 3
MOST_KEPT_CHARACTERS = 4_000
SAME_ALERT_AGAIN_AFTER = timedelta(hours=24)


class Reporter:
    def __init__(self, app: "App") -> None:
        self._app, self._jobs = app, app.store.jobs

    def chat(self, job: Job) -> Address:
        """The one that made it, while that is let in, else the agent's first owner's."""
        settings = self._app.config.settings
        account = directory.accounts(settings).get(job.chat.channel) if job.chat else None
        if job.chat and account and account.admits(job.chat):
            return directory.rebound(settings, job.agent, job.chat)
        return directory.owner_chat(settings, job.agent)

    def tell(self, job: Job, text: str, quiet: bool = False) -> None:
        chat = self.chat(job)
        letter = Letter(kind="notice", text=self._app.config.secrets.mask(text), quiet=quiet)
        self._app.store.outbox.post(job.agent, chat if chat.private else OWNER, letter)

    def say(self, job: Job, run: Run) -> Report:
        self._send(job, run, "text", audible(job.say), job.label)
        return run.report.model_copy(update={"said": job.say[:MOST_KEPT_CHARACTERS]})

    def report(self, job: Job, run: Run, account: Account, is_over: bool) -> Report:
        """Send what has come of the run since it was last reported."""
        alerts = self._jobs.runs_that_spoke(job.id, run.at - SAME_ALERT_AGAIN_AFTER) if job.built_in else []
        told, held_back = {each.report.said for each in alerts}, False
        for words in [words for seq, words in account.words if seq > run.told_seq]:
            if not (held_back := words[:MOST_KEPT_CHARACTERS] in told):
                self._send(job, run, "reply", words, account.label, account.links)
        output = "" if job.message else account.output
        if is_over and account.status == "ok":
            self._send(job, run, "text", output, account.label)
        self._pass_on_notices(job, run, account)
        return Report(
            label=account.label,
            late=run.report.late,
            said=("\n\n".join(words for _, words in account.words) or output)[:MOST_KEPT_CHARACTERS],
            held_back=held_back,
            did=tuple(account.did[-10:]),
            has_acted=account.has_acted,
            notices=tuple(text for _, text in account.notices[-20:]),
            cause=account.cause[-MOST_KEPT_CHARACTERS:] if is_over else "",
        )

    def _pass_on_notices(self, job: Job, run: Run, account: Account) -> None:
        """One such as that on a file which is too long would otherwise come with every run."""
        if fresh := [] if _is_watched(run) else [text for seq, text in account.notices if seq > run.told_seq]:
            known = {x for each in self._jobs.runs_that_took_place(job.id, 1) for x in each.report.notices}
            if fresh := [each for each in dict.fromkeys(fresh) if each not in known or each in account.job_changes]:
                self.tell(job, "\n".join([f"From {_title(job)}:", *fresh]), quiet=True)

    def _send(
        self, job: Job, run: Run, kind: Literal["reply", "text"], words: str, label: Label, found: Collection[str] = ()
    ) -> None:
        app, chat = self._app, self.chat(job)
        if not words or not job.delivers:
            return
        key = "" if job.chat and not job.chat.private else job.session
        if _is_watched(run) and not (chat.channel and (app.resident or app.gateway())):
            chat = OWNER  # it is in the terminal, and would reach a chat only hours later
        else:
            due = times.shown(run.slot, app.clock.now(), app.jobs.zone(job))
            text = words + f"\n\n(This is late: it was due at {due}.)" * run.report.late
            app.store.outbox.post(job.agent, chat, Letter(kind=kind, text=text, session=key or MAIN))
        source = "Your heartbeat" if job.built_in else f"Your job “{job.name}” ({job.id})"
        source += f", whose task is “{one_line(job.message, 500)}”," * bool(job.message)
        post.note(
            app, job.agent, chat, source, words, weakest([label, job.label]), key, found
        )  # it may have been edited

    def ended(self, job: Job, run: Run, status: RunStatus, cause: str) -> None:
        """`run` is as it was before its last report."""
        listed = self._jobs.get(job.id)
        if status == "stopped" and not _is_watched(run):
            self.tell(job, f"From {_title(job)}: {cause}")
        elif status == "failed" and run.manual and not _is_watched(run):
            self.tell(job, f"A run of {_title(job)} failed. {one_line(cause, 1000)}")
        elif status == "failed" and listed and not run.manual:
            self._jobs.save(listed := self._rested(replace(listed, failures=listed.failures + 1)))
            self._tell_of_failure(listed, one_line(cause, 1000))
        elif status in ("ok", "skipped") and listed and listed.failures:
            self._jobs.save(replace(listed, failures=0))

    def _tell_of_failure(self, listed: Listed, cause: str) -> None:
        job = listed.job
        title = f"T{_title(job)[1:]}"
        in_a_row = f"{title} has failed {listed.failures} times in a row"
        if listed.state == "paused" and listed.failures >= PAUSE_AFTER_FAILURES:
            self.tell(job, f"{in_a_row}, and is paused. {cause}\nTo go on: yabby cron resume {job.id}")
        elif listed.failures == TELL_AGAIN_AFTER_FAILURES and listed.next_run:
            when = times.shown(listed.next_run, self._app.clock.now(), self._app.jobs.zone(job))
            self.tell(job, f"{in_a_row}. {cause}\nIt is next tried at {when}. More failures are in `yabby cron runs`.")
        elif listed.failures == 1 or not job.schedule.recurs:
            task = f"\nIts task was: {one_line(job.message, 500)}" * bool(job.message and not job.schedule.recurs)
            self.tell(job, f"{title} failed. {cause}{task}")

    def _rested(self, listed: Listed) -> Listed:
        job, zone, first = listed.job, self._app.jobs.zone(listed.job), listed.next_run
        if not first or not job.schedule.recurs or job.built_in == "reflection":
            return listed
        if listed.failures >= PAUSE_AFTER_FAILURES and not job.built_in:
            return replace(listed, state="paused", next_run=None)
        until = self._app.clock.now() + back_off(
            job.schedule.every or job.schedule.gap_after(first, zone), listed.failures
        )
        if listed.failures == 1 or until <= first:
            return listed
        if job.built_in:
            return replace(listed, next_run=until)
        skipped = job.schedule.count(first, until, zone)
        self._jobs.write_off(job, first, skipped, "skipped", "It was resting after failures.")
        return replace(listed, next_run=job.schedule.after(until - timedelta.resolution, zone))


def _is_watched(run: Run) -> bool:
    """Whoever runs a job by hand sees its first turn in their terminal."""
    return run.manual and run.told_seq == run.first_seq


def _title(job: Job) -> str:
    return f"the {job.built_in} of {job.agent}" if job.built_in else f"the job “{job.name}”"
