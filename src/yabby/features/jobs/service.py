"""`JobService`: makes, finds and changes jobs. The command line, the web app and the `cron` tool all use it."""

import re
from collections.abc import Collection
from dataclasses import dataclass, replace
from datetime import tzinfo
from functools import reduce
from itertools import takewhile
from secrets import token_hex
from typing import Any, Literal
from zoneinfo import ZoneInfo

from yabby.config import routing
from yabby.config.home import MAIN
from yabby.config.schema import zone_named
from yabby.config.source import ConfigSource
from yabby.core.errors import UsageError
from yabby.core.language.schedule_text import parse_schedule
from yabby.core.links import links_in
from yabby.core.notices import Notice
from yabby.core.protocols import Clock
from yabby.core.schedules import Schedule
from yabby.core.skill_file import normalize_name, parse_invocation
from yabby.core.text import fix_surrogates, format_moment, one_line
from yabby.core.values import Address, Label, Permit, weakest
from yabby.features.jobs.job_kind import JobKinds
from yabby.features.jobs.model import Job, JobRecord, JobSpec, JobState
from yabby.features.jobs.runs import JobRuns
from yabby.features.jobs.store import JobStore
from yabby.features.shell.arguments import sites_named
from yabby.features.shell.exec import MAX_TIMEOUT
from yabby.features.skills.catalog import SkillStatus
from yabby.features.skills.service import Skills
from yabby.shared.agents import Agents
from yabby.shared.daily_budget import DailyBudget
from yabby.shared.host_process import HostProcess
from yabby.shared.model_registry import ModelRegistry
from yabby.ui.job_titles import JobTitles

MAX_JOBS = 1_000
MAX_NAME = 100
MAX_CHARACTERS = 20_000
NO_GATEWAY = Notice("Jobs run only while the gateway does. Start it with `yabby start`, or `yabby service install`.")
_LIVE = ("active", "paused")
_TEXTS = ("say", "command", "message")

_PARAMETER = re.compile(r"[\w -]+=")


def damaged_notice(key: str) -> Notice:
    return Notice("The job {id} is damaged on disk, and does not run. Make it again, then: yabby cron rm {id}", id=key)


@dataclass
class JobService(JobTitles):
    _config: ConfigSource
    _clock: Clock
    _jobs: JobStore
    _process: HostProcess
    _models: ModelRegistry
    _agents: Agents
    _budget: DailyBudget
    _runs: JobRuns
    _kinds: JobKinds
    _skills: Skills

    def zone(self, job: Job) -> tzinfo:
        return job.zone(self._config.current.timezone)

    def title_of(self, key: str) -> str | None:
        record = self._jobs.get(key.removeprefix("cron:")) if key.startswith("cron:") else None
        return record.job.name if record else self._kinds.built_in_title(key)

    def own(self, everything: bool = False) -> list[JobRecord]:
        """Return the jobs that are not built in. Those that are over or removed are included only with `everything`."""
        running = {each.job for each in self._jobs.running()}
        jobs = [each for each in self._jobs.all() if not each.job.built_in]
        return [x for x in jobs if everything or x.state in _LIVE or (x.state == "done" and x.job.id in running)]

    def condition(self, record: JobRecord) -> str:
        """Return the state to show for a job that has no next run."""
        if record.state == "done" and self._jobs.running(record.job.id):
            return Notice("paused at the daily cap") if self._budget.reached(record.job.agent) else Notice("under way")
        return Notice.in_context("state", "off" if record.job.built_in and record.state != "paused" else record.state)

    def find(self, name: str, among: Collection[JobRecord] | None = None) -> JobRecord:
        """Find a job by id, or by name in any letter case."""
        every, wanted = self._jobs.all() if among is None else among, name.strip().casefold()
        named = [x for x in every if wanted == x.job.id]
        named = named or [x for x in every if x.job.name.casefold() == wanted and not x.job.built_in]
        named = named or [x for x in every if x.job.id == f"{wanted}:{MAIN}"]
        if len(found := [x for x in named if x.state in _LIVE] or named[-1:]) > 1:
            ids = ", ".join(each.job.id for each in found)
            raise UsageError(Notice("Several jobs have that name. Give one of these ids: {ids}.", ids=ids))
        if not found:
            raise UsageError(
                Notice("There is no job {name}. The list of jobs gives their ids.", name=repr(one_line(name, 60)))
            )
        return found[0]

    def draft(self, spec: JobSpec, label: Label = Label.OWNER, **facts: Any) -> Job:
        """Return a new job, checked and not saved. `facts` are further fields."""
        words = spec.say or spec.skill or spec.message or spec.command or ""
        blank = {"id": token_hex(4), "name": one_line(words, 40), "agent": MAIN, "schedule": Schedule(), **facts}
        return self.changed(Job.model_validate({**blank, "label": label}), spec, label)

    def changed(self, job: Job, spec: JobSpec, label: Label = Label.OWNER) -> Job:
        fields, spec = job.model_dump(), _with_its_skill(job, spec)
        if spec.timezone is not None:
            try:
                fields["timezone"] = zone_named(spec.timezone.strip()) if spec.timezone.strip() else None
            except ValueError as error:
                raise UsageError(Notice("{why}.", why=error)) from None
        if job.schedule == Schedule() or (spec.cron, spec.every, spec.at) != (None, None, None):
            zone = ZoneInfo(fields["timezone"]) if fields["timezone"] else self._config.current.timezone
            fields["schedule"] = parse_schedule(spec.cron, spec.every, spec.at, self._clock.now(), zone)
        texts = {x: fix_surrogates(text).strip() for x in _TEXTS if (text := getattr(spec, x)) is not None}
        if any(texts.values()):  # a text to send takes the place of a task, and the other way round
            fields |= dict.fromkeys(_TEXTS if texts.get("say") else ["say"], "")
        fields |= texts | ({"name": " ".join(fix_surrogates(spec.name).split())} if spec.name is not None else {})
        fields["label"] = weakest([job.label, label])
        fields["links"] = (*job.links, *(links_in(job.message) if job.label is Label.OWNER else ()))
        fields["agent"] = self._agents.named(spec.agent or job.agent)
        if spec.message is not None or spec.say:
            fields["skill"] = self._skill_in(fields["message"], fields["agent"], must=bool(spec.skill))
        if spec.model is not None:
            fields["model"] = None if spec.model.lower() in ("", "default") else self._models.resolve(spec.model)
        if spec.grants is not None:
            fields["permits"] = tuple(dict.fromkeys(_permit(each) for each in spec.grants if each.strip()))
        if spec.to is not None:
            fields["chat"] = self._chat(fields["agent"], spec.to)
        fields |= {x: value for x in ("timeout", "delivers", "custom_kind") if (value := getattr(spec, x)) is not None}
        job = Job.model_validate(fields)
        self._check(job)
        return job.model_copy(update={"links": tuple(sorted(links_in(job.message).intersection(job.links)))})

    def _skill_in(self, message: str, agent: str, must: bool) -> str:
        if not (named := parse_invocation(message)):
            return ""
        if not (found := self.skill(named[0], agent)) and must:
            raise UsageError(
                Notice("There is no skill {name}. `yabby skills list --all` shows them.", name=repr(named[0]))
            )
        return named[0] if found else ""

    def skill(self, name: str, agent: str) -> SkillStatus | None:
        return self._skills.catalog(agent).named(name.lstrip("/"))

    def _check(self, job: Job) -> None:
        if not (job.say or job.command or job.message) or (job.say and (job.command or job.message)):
            raise UsageError(
                Notice(
                    "Give a message for the model, or a text to say, or a command. Only a command and a message "
                    "go together."
                )
            )
        if not 0 < len(job.name) <= MAX_NAME:
            raise UsageError(Notice("A job's name is 1 to {limit} characters.", limit=MAX_NAME))
        if max(len(getattr(job, each)) for each in _TEXTS) > MAX_CHARACTERS or "\0" in job.command:
            raise UsageError(
                Notice(
                    "A job's text may have {limit} characters. Put a longer one in a file, and name that.",
                    limit=f"{MAX_CHARACTERS:,}",
                )
            )
        if job.timeout is not None and not 0 < job.timeout <= MAX_TIMEOUT:
            raise UsageError(Notice("A timeout is more than 0 and at most {limit} seconds.", limit=f"{MAX_TIMEOUT:,}"))
        if job.chat and not job.chat.private and not job.say:
            raise UsageError(
                Notice("A group or a guest can be sent only a fixed text, since a run sees the owner's files.")
            )
        if self._config.current.secrets.masked(job) != job:
            raise UsageError(Notice("It holds one of your secrets, which would be stored and shown to the model."))

    def _chat(self, agent: str, to: str) -> Address | None:
        if to.strip().lower() in ("", "last", "owner"):
            return None
        known = [x for account in self._config.current.accounts.values() for x in account.chats_of(agent)]
        place, _, thread = to.rpartition(":")
        if not (chat := routing.chat_named(known, to)) and place and (chat := routing.chat_named(known, place)):
            chat = chat.model_copy(update={"thread": thread}) if place.endswith(chat.chat) else None
        if not chat:
            names = Notice.joined(", ", map(str, known)) or Notice("it has none")
            raise UsageError(
                Notice("{to} names none of the chats of {agent}: {names}.", to=repr(to), agent=agent, names=names)
            )
        return chat

    def add(self, job: Job, state: JobState = "active") -> JobRecord:
        if self._jobs.count(job.agent) >= MAX_JOBS:
            raise UsageError(Notice("An agent can have {limit} jobs. Remove one first.", limit=f"{MAX_JOBS:,}"))
        return self._save(self.new_record(job, state))

    def edit(self, job: Job) -> JobRecord:
        """Save a changed job. Its next run stays unless its times changed; a new time reactivates a one-time job."""
        with self._jobs.transaction():
            record = self.changeable(job.id)
            if record.job.schedule == job.schedule and (record.job.timezone == job.timezone or not job.schedule.cron):
                return self._save(replace(record, job=job))
            return self._save(self.new_record(job, "active" if record.state == "done" else record.state))

    def switch(self, key: str, state: JobState, label: Label = Label.OWNER) -> JobRecord:
        """Pause, resume or remove a job, and end an open run.

        Only a one-time job makes up for a slot missed in a pause.
        """
        with self._jobs.transaction():
            if (record := self.changeable(key)).state == state and not record.failures:
                return record
            job, is_active = record.job, state == "active"
            has_run = not job.schedule.recurs and job.schedule.at and self._jobs.has_run(key, job.schedule.at)
            if has_run and state != "removed" and (is_active or not self._jobs.running(key)):
                raise UsageError(Notice("That job has run already. Edit it to give it a new time."))
            job = self.changed(job, JobSpec(), label) if is_active else job
            record = self._save(self.new_record(job, state))
        for run in self._jobs.running(key):
            self._runs.reconcile(run)
        return record

    def switch_as_owner(self, key: str, state: JobState) -> JobRecord:
        """Switch a job for the owner, who unlike the agent may also pause a built-in one. Its setting stays."""
        record = self._jobs.get(key)
        if not (record and record.job.built_in) or "removed" in (state, record.state):
            return self.switch(key, state)
        if record.state != state:
            record = self._save(replace(self.new_record(record.job, state), zone=record.zone))
        for run in self._jobs.running(key):
            self._runs.reconcile(run)
        return record

    def changeable(self, key: str) -> JobRecord:
        record = self.find(key, list(filter(None, [self._jobs.get(key)])))
        if record.job.built_in:
            setting = f"agents.{record.job.agent}.{record.job.built_in}"
            raise UsageError(
                Notice("That is built in. The setting {setting} changes it, or turns it off.", setting=setting)
            )
        return record

    def new_record(self, job: Job, state: JobState = "active") -> JobRecord:
        """Return the record of a job that enters `state` now. A one-time job's next run may be in the past."""
        zone, next_run = self.zone(job), None
        if state == "active":
            next_run = self._kinds.of(job).next_slot(job, self._clock.now(), zone) or job.schedule.at
        return JobRecord(job, state, next_run, str(zone))

    def _save(self, record: JobRecord) -> JobRecord:
        self._jobs.save(record)
        self._process.gateway.reschedule()
        return record

    def change_notice(self, record: JobRecord, what: Literal["new", "changed"] | JobState) -> Notice:
        """Word that a job is new, was changed, or has entered a state."""
        job = self.line(record)
        notices = {
            "new": Notice("Scheduled job {job}", job=job),
            "paused": Notice("Paused job {job}", job=job),
            "active": Notice("Resumed job {job}", job=job),
            "removed": Notice("Removed job {job}", job=job),
        }
        return notices.get(what) or Notice("Changed job {job}", job=job)

    def line(self, record: JobRecord) -> str:
        """Return one line with all that the owner needs to judge the job by."""
        job, zone = record.job, self.zone(record.job)
        next_run = record.next_run and format_moment(record.next_run, self._clock.now(), zone)
        facts: list[str] = [
            job.schedule_words,
            Notice("next {time}", time=next_run) if next_run else self.condition(record),
        ]
        facts += [Notice("may {permit}", permit=each) for each in job.permits]
        if job.model:
            facts.append(Notice("on {model}", model=job.model))
        say, command, task = (one_line(getattr(job, each), 200) for each in _TEXTS)
        return Notice.sentences(
            Notice.in_context(
                "job", "{id} “{name}” ({facts}).", id=job.id, name=job.name, facts=reduce(_and_then, facts)
            ),
            say and Notice("Says: {text}", text=say),
            command and Notice("Runs: {command}", command=command),
            task and Notice("Task: {task}", task=task),
        )


def _and_then(first: str, second: str) -> Notice:
    return Notice.in_context("clauses", "{first}, {second}", first=first, second=second)


def _permit(text: str) -> Permit:
    verb, target, *_ = (*re.split(r"[\s:=]+", text.strip(), maxsplit=1), "")
    try:
        if verb.lower() not in ("fetch", "browse", "connect", "message") or not target:
            raise ValueError
        site = target if verb.lower() == "message" else sites_named(target, wildcard=verb.lower() != "connect")
    except ValueError:
        raise UsageError(
            Notice(
                '{text} is no grant. Write "fetch SITE", "browse SITE", "connect SITE" or "message CHAT".',
                text=repr(text),
            )
        ) from None
    return Permit(verb=verb.lower(), target=site)


def _with_its_skill(job: Job, spec: JobSpec) -> JobSpec:
    """Turn a skill, its parameters and the task into the message `/name`, with a parameter on each line."""
    name = job.skill if spec.skill is None else spec.skill
    is_whole = spec.say or (spec.message and parse_invocation(spec.message) and not (spec.skill or spec.parameters))
    if spec.parameters and not name:
        raise UsageError(Notice("Parameters are for a skill. Name one."))
    if is_whole or not (name or job.skill) or (spec.skill, spec.parameters, spec.message) == (None, None, None):
        return spec
    if odd := next((each for each in spec.parameters or () if not _PARAMETER.match(each)), None):
        raise UsageError(Notice("A parameter is NAME=VALUE, and {odd} is not.", odd=repr(odd)))
    named = parse_invocation(job.message) if job.skill else None
    lines = (named[1] if named else job.message).split("\n")
    old = list(takewhile(_PARAMETER.match, lines)) if job.skill else []
    rest = "\n".join(lines[len(old) :]) if spec.message is None else spec.message
    if not name:
        return replace(spec, message=rest)
    given = [*(old if normalize_name(name) == normalize_name(job.skill) else ()), *(spec.parameters or ())]
    values = {x.partition("=")[0]: " ".join(x.splitlines()) for x in given}
    kept = [each for each in values.values() if each.partition("=")[2]]
    return replace(spec, skill=name, message="\n".join([f"/{normalize_name(name.lstrip('/'))}", *kept, rest]))
