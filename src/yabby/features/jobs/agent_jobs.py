"""`AgentJobs`: the jobs as one session's model may see and change them. Its methods raise `UsageError`."""

from dataclasses import dataclass, replace
from datetime import timedelta
from hashlib import sha256
from itertools import islice, pairwise

from yabby.core.errors import UsageError
from yabby.core.journal.follow_ups import JOB_TOOLS, REMINDER_SIGN, ReminderJobs, UpcomingJob
from yabby.core.language.sentences import own_words
from yabby.core.links import links_in
from yabby.core.notices import Notice
from yabby.core.protocols import Clock
from yabby.core.schedules import Schedule
from yabby.core.skill_file import parse_invocation
from yabby.core.text import format_moment, one_line
from yabby.core.tool import Conversation
from yabby.core.values import Address, Label, weakest
from yabby.features.jobs.job_kind import JobKinds
from yabby.features.jobs.late_warning import LateWarnings
from yabby.features.jobs.model import Job, JobRecord, JobSpec, JobState
from yabby.features.jobs.reminders import SessionReminders
from yabby.features.jobs.service import NO_GATEWAY, JobService
from yabby.features.jobs.store import JobStore
from yabby.sessions.agent_factory import TurnModels
from yabby.shared.host_process import HostProcess
from yabby.shared.model_registry import ModelRegistry
from yabby.store.journal import Journal

SHORTEST_INTERVAL = timedelta(minutes=1)
MAX_DEPTH = 3
MAX_IN_A_GROUP = 20
MAX_REMINDERS_A_RUN = 10
MAX_LISTED = 100
MAX_DESCRIBED = 30
MAX_RUNS, RUNS_OF_EACH, MAX_RUNS_OF_ONE = 20, 3, 10


@dataclass
class AgentJobs(ReminderJobs):
    """A group's session sees only its own jobs. A job's or a webhook's run can add only jobs that will end."""

    _clock: Clock
    _jobs: JobStore
    _kinds: JobKinds
    _process: HostProcess
    _models: ModelRegistry
    _journal: Journal
    _service: JobService
    _reminders: SessionReminders
    _turn_models: TurnModels
    _warnings: LateWarnings

    def _visible(self, everything: bool = False) -> list[JobRecord]:
        agent, key, public = self._journal.agent, self._journal.key, self._journal.public
        own = [each for each in self._service.own(everything) if each.job.agent == agent]
        return [x for x in own if not public or (x.job.session == key and x.job.chat and not x.job.chat.private)]

    def find(self, name: str) -> JobRecord:
        return self._service.find(name, [*self._visible(everything=True), *self._reminders.waiting()])

    def _stored(self, name: str) -> JobRecord:
        """Find a job. A reminder that waits in the conversation becomes a job first, so that it can be changed."""
        record = self.find(name)
        self._reminders.make_jobs([record.job.id])
        return record

    def is_from_this_turn(self, job: Job) -> bool:
        made = [each for each in self._journal.state.successful_calls() if each.tool in JOB_TOOLS]
        return any(self._origin(each.call_id)["id"] == job.id for each in made)

    def listing(self) -> tuple[str, Label]:
        jobs = [*self._visible(), *self._reminders.waiting()]
        lines = list(map(self._service.line, jobs[-MAX_LISTED:]))
        if len(jobs) > MAX_LISTED:
            lines.append(f"And {len(jobs) - MAX_LISTED} more.")
        return "\n".join(lines) or Notice("There are no jobs."), weakest([each.job.label for each in jobs])

    def runs(self, name: str) -> tuple[str, Label]:
        """List one job's runs or, with no name, the latest of every job. The built-in jobs count too."""
        agent, now, lines, labels = self._journal.agent, self._clock.now(), [], []
        built_in = [] if self._journal.public else [x for x in self._jobs.all() if x.job.built_in]
        jobs = {x.job.id: x.job for x in (*self._visible(everything=True), *built_in) if x.job.agent == agent}
        if not (name := name.strip()):
            runs = [each for each in self._jobs.latest_runs(agent, RUNS_OF_EACH) if each.job in jobs][:MAX_RUNS]
        elif not self._journal.public and self._kinds.built_in_title(kind := name.lower().removesuffix(f":{agent}")):
            runs = self._jobs.runs(f"{kind}:{agent}", MAX_RUNS_OF_ONE)
        else:
            runs = self._jobs.runs(self.find(name).job.id, MAX_RUNS_OF_ONE)
        for run, job in ((each, jobs[each.job]) for each in runs):
            title = "" if name else f" {job.built_in}" if job.built_in else f" {job.id} “{job.name}”"
            times = f" {run.slots:,} times" if run.slots > 1 else ""
            outcome = one_line(run.report.cause or run.report.said, 300)
            line = f"{format_moment(run.slot, now, self._service.zone(job))}{title} {run.status}{times}"
            lines.append(f"{line}: {outcome}" if outcome else line)
            labels += [job.label, run.report.label] if outcome else [job.label]
        return "\n".join(lines) or ("It has not run yet." if name else "No job has run yet."), weakest(labels)

    def audience(self, job: Job) -> Address | None:
        return job.chat if job.chat and not job.chat.private and not self._journal.public else None

    def upcoming(self) -> list[UpcomingJob]:
        session = self._origin("")["session"]
        jobs = [(each.next_run, each.job) for each in self._visible() if each.job.session == session]
        return [UpcomingJob(at, f"{job.name} {job.say or job.message}", job.schedule.recurs) for at, job in jobs if at]

    def described(self) -> dict[str, str]:
        jobs = [each.job for each in (*self._visible(), *self._reminders.waiting())][-MAX_DESCRIBED:]
        # The name and the text of a job that was written after untrusted text may be a stranger's.
        own = {x.id: f"{x.name}: {one_line(x.say or x.message, 100)}" for x in jobs if x.label is Label.OWNER}
        words = {job.id: own.get(job.id) or job.request for job in jobs}
        return {x.id: f"{words[x.id]} ({x.schedule.text(self._service.zone(x))})" for x in jobs if words[x.id]}

    def create(self, key: str, spec: JobSpec, conversation: Conversation) -> tuple[Notice, Label]:
        self._require_owner(conversation)
        links = tuple(links_in(spec.message or "").intersection(conversation.links))
        facts = self._origin(key) | {"links": links, "request": one_line(own_words(conversation.message), 200)}
        return self._add(self._service.draft(self._checked(spec), conversation.label, **facts))

    def remind(self, text: str, label: Label, schedule: Schedule) -> Notice:
        facts = self._origin(f"{self._journal.digest} {self._journal.seq} {schedule!r}") | {"schedule": schedule}
        message = self._journal.state.message
        facts["request"] = one_line(own_words(message.text), 200) if message and message.by_owner else ""
        spec = JobSpec(name=one_line(text, 40), say=f"{REMINDER_SIGN} {text}")
        return self._add(self._service.draft(spec, label, **facts))[0]

    def edit(self, name: str, spec: JobSpec, conversation: Conversation) -> tuple[Notice, Label]:
        self._require_owner(conversation, loosens=True)
        before = self._stored(name)
        links = (*before.job.links, *links_in(spec.message or "").intersection(conversation.links))
        with_links = before.job.model_copy(update={"links": links})
        job = self._service.changed(with_links, self._checked(spec), conversation.label)
        self._check_pace(job)
        record, line = self._service.edit(job), self._service.line
        changed = Notice("Changed job {job}\nIt was {before}", job=line(record), before=line(before))
        return self._with_warning(changed, record), job.label

    def switch(self, name: str, state: JobState, conversation: Conversation) -> tuple[Notice, Label]:
        self._require_owner(conversation, loosens=state == "active")
        job = (record := self._service.switch(self._stored(name).job.id, state, conversation.label)).job
        lines = [self._service.change_notice(record, state)]
        if state != "active" and not self._journal.public:
            lines.append(Notice("To take that back: yabby cron resume {id}", id=job.id))
        return Notice.lines(lines), job.label

    def _require_owner(self, conversation: Conversation, loosens: bool = False) -> None:
        if self._journal.public and not conversation.message:
            raise UsageError(Notice("Here only the owner can have jobs made or changed."))
        if loosens and self._is_unattended():
            raise UsageError(
                Notice("A run that nobody watches cannot edit or resume a job. Tell the owner what should change.")
            )

    def _is_unattended(self) -> bool:
        """Whether this turn is a job's run or a webhook's."""
        message = self._journal.state.message
        return bool(message and (message.task or message.unattended))

    def _checked(self, spec: JobSpec) -> JobSpec:
        if self._journal.public and (spec.message or spec.command or spec.grants or spec.model):
            raise UsageError(Notice("Here a job can only send a fixed text. Use say."))
        name = spec.skill or (parse_invocation(spec.message or "") or [""])[0]
        if name and (skill := self._service.skill(name, self._journal.agent)) and not skill.skill.file.for_model:
            raise UsageError(
                Notice("Only the owner can schedule that skill, with: yabby cron create --skill {name}", name=name)
            )
        model = spec.model and self._models.allowed_for(self._journal.agent, self._turn_models, spec.model)
        return replace(spec, model=model)

    def _origin(self, key: str) -> dict[str, object]:
        journal, state = self._journal, self._journal.state
        chat = state.turn.chat if state.turn.chat and state.turn.chat.channel else None
        maker = self._jobs.get(state.task.job) if state.task else None
        return {
            "id": sha256(key.encode()).hexdigest()[:8],
            "agent": journal.agent,
            "chat": chat,
            "session": maker.job.session if maker else journal.key,
            "depth": state.task.depth + 1 if state.task else 0,
            "made_by": journal.budget_id if self._is_unattended() else "",
        }

    def _check_pace(self, job: Job) -> None:
        slots = islice(job.schedule.slots(self._clock.now(), self._service.zone(job)), 5)
        if any(following - earlier < SHORTEST_INTERVAL for earlier, following in pairwise(slots)):
            raise UsageError(Notice("A job that is made in a chat runs at most once a minute."))

    def _add(self, job: Job) -> tuple[Notice, Label]:
        jobs, alike = self._visible(), {"id", "name", "label", "links", "depth", "made_by", "request"}
        for each in jobs:
            is_same = each.next_run and each.job.model_dump(exclude=alike) == job.model_dump(exclude=alike)
            if is_same or each.job.id == job.id:
                return Notice("This is scheduled already, as job {job}", job=self._service.line(each)), each.job.label
        if self._jobs.get(job.id):
            return Notice("That job was made already, and has run."), Label.OWNER
        self._check_pace(job)
        if self._journal.public and len(jobs) >= MAX_IN_A_GROUP:
            raise UsageError(Notice("This chat has {limit} reminders already.", limit=MAX_IN_A_GROUP))
        if job.made_by:
            self._check_unattended_limits(job)
        record = self._service.add(job)
        scheduled = self._with_warning(Notice("Scheduled job {job}", job=self._service.line(record)), record)
        return scheduled if self._process.is_gateway else Notice.lines([scheduled, NO_GATEWAY]), job.label

    def _with_warning(self, notice: Notice, record: JobRecord) -> Notice:
        warning = self._warnings.for_job(record, asked_in=self._journal.state.turn.chat)
        return Notice.lines([notice, warning]) if warning else notice

    def _check_unattended_limits(self, job: Job) -> None:
        others = [each.job for each in self._visible(everything=True) if each.job.made_by == job.made_by]
        if job.schedule.recurs:
            raise UsageError(
                Notice("A run that nobody watches cannot make a job that repeats. Propose it to the owner.")
            )
        if job.say and len(others) >= MAX_REMINDERS_A_RUN:
            raise UsageError(Notice("A run that nobody watches can set {limit} reminders.", limit=MAX_REMINDERS_A_RUN))
        if not job.say and (job.depth > MAX_DEPTH or not all(each.say for each in others)):
            raise UsageError(
                Notice(
                    "A run that nobody watches can make one more job, and such a chain ends after {limit}. Do "
                    "the task now.",
                    limit=MAX_DEPTH,
                )
            )
