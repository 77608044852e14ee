"""The `cron` tool."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated, Any, ClassVar, Literal

from pydantic import Field

from yabby.core.errors import UsageError
from yabby.core.language.remembering import has_only_words_of
from yabby.core.language.sentences import own_words
from yabby.core.notices import Notice
from yabby.core.tool import CallKey, Conversation, Output, Tool, ToolError, with_synonyms
from yabby.core.values import Action, Effect, Label, Permit, Recovery, Text
from yabby.features.jobs.agent_jobs import AgentJobs
from yabby.features.jobs.model import Job, JobSpec, JobState
from yabby.features.shell.arguments import Command

JOBS = "jobs"

_OTHER_NAMES = {
    "add": "create",
    "update": "edit",
    "rm": "remove",
    "delete": "remove",
    "enable": "resume",
    "disable": "pause",
}
_STATES: dict[str, JobState] = {"pause": "paused", "resume": "active", "remove": "removed"}


class Cron(Tool):
    """Schedule a reminder, or a job for later or for every day, hour or week. create takes a name, one of schedule,
    every and at, and one of say, message and command. The other actions take an id. With no id, runs lists
    the recent runs of all jobs."""

    name: ClassVar[str] = "cron"
    for_subagents: ClassVar[bool] = False
    reports_live_state: ClassVar[bool] = False
    recovery: ClassVar[Recovery] = Recovery.KEYED
    changes_files: ClassVar[bool] = False
    public: ClassVar[bool] = True  # in a group the tool reaches only that chat's own reminders

    do: Annotated[
        Literal["create", "list", "edit", "pause", "resume", "remove", "runs"],
        with_synonyms(_OTHER_NAMES),
    ] = Field(default="create", alias="action")
    id: str | None = None
    title: Text | None = Field(default=None, alias="name")
    schedule: str | None = Field(default=None, description="Cron expression, in the owner's time: 0 12 * * *")
    every: str | None = Field(default=None, description="Such as 30m")
    at: str | None = Field(default=None, description="Once: 20m, or 2030-05-01 09:00")
    timezone: str | None = Field(default=None, description="Only if it is not the owner's")
    say: Text | None = Field(default=None, description="Sent as it is. Best for a plain reminder")
    message: Text | None = Field(default=None, description="A whole task for you; the run sees none of this chat")
    command: Command | None = Field(
        default=None, description="Sandboxed. What it prints is sent or, with message, given to you. No output, no run"
    )
    skill: str | None = Field(default=None, description="To run, in place of a message or with it")
    parameters: dict[str, Any] | None = Field(default=None, description="For the skill")
    model: str | None = None
    grants: list[str] | None = Field(default=None, description='What it may do unasked: "fetch example.org", or browse')

    def action(self, jobs: AgentJobs, conversation: Conversation) -> Action:
        if self.do in ("list", "runs"):
            return Action(effect=Effect.LOOK, verb="list", target=Notice("jobs"))
        with _refusals():
            job = None if self.do == "create" else jobs.find(self.id or self.title or "").job
        target = self.title or (job.name if job else self.say or self.message or self.skill or self.command or "")
        verb = "schedule" if self.do == "create" else self.do
        action = Action(effect=Effect.UNDOABLE, account=JOBS, verb=f"{verb} the job", target=target)
        risks, permits = [], tuple[Permit, ...]()
        if self.do not in ("pause", "remove"):
            # New words or times for a job that has grants would put those grants to a new use.
            given = self.grants if self.do != "resume" else None
            if job and (chat := jobs.audience(job)):
                risks = [Notice("someone other than the owner would read it")]
                permits = (Permit(verb="message", target=str(chat)),)
            elif grants := list(map(str, job.permits if job else ())) if given is None else given:
                risks = [Notice("its runs could {what} without asking", what=Notice.joined(" and ", grants))]
        if job and not jobs.is_from_this_turn(job):
            caution = Notice.joined(", and ", [Notice("it changes one of the owner's jobs ({id})", id=job.id), *risks])
            # The owner's own message can allow this, unless the job has grants or other readers.
            is_requestable = not risks and self._keeps_to(job, own_words(conversation.message))
            permits = (Permit(verb=action.verb, target=job.id),) if is_requestable else ()
            return action.model_copy(update={"effect": Effect.SELF, "caution": caution, "permits": permits})
        if risks:
            return action.model_copy(update={"effect": Effect.REACH_OUT, "caution": risks[0], "permits": permits})
        return action

    def _keeps_to(self, job: Job, message: str) -> bool:
        """Whether the call leaves the job of the kind that it is, and gives it no word but its own or the owner's."""
        if self.command or self.skill or self.parameters or self.model or (self.message and not job.message):
            return False
        known = f"{message} {job.name} {job.say} {job.message}"
        return all(has_only_words_of(each, known) for each in (self.title, self.say, self.message) if each)

    async def run(self, jobs: AgentJobs, key: CallKey, conversation: Conversation) -> Output:
        name = self.id or self.title or ""
        with _refusals():
            if self.do in ("list", "runs"):
                return Output(*(jobs.runs(name) if self.do == "runs" else jobs.listing()))
            if self.do == "create":
                text, label = jobs.create(key, self._spec(), conversation)
            elif self.do == "edit":
                text, label = jobs.edit(name, self._spec(), conversation)
            else:
                text, label = jobs.switch(name, _STATES[self.do], conversation)
        return Output(text, label, notice=text, notice_is_public=True)

    def _spec(self) -> JobSpec:
        given = self.model_dump(include={"every", "at", "timezone", "say", "message", "command", "model", "skill"})
        given |= {"name": self.title, "cron": self.schedule}
        grants = None if self.grants is None else tuple(self.grants)
        parameters = tuple(f"{name}={value}" for name, value in (self.parameters or {}).items()) or None
        return JobSpec(**{name: value or None for name, value in given.items()}, grants=grants, parameters=parameters)


@contextmanager
def _refusals() -> Iterator[None]:
    try:
        yield
    except UsageError as error:
        raise ToolError(f"Nothing was changed. {error}", Label.OWNER) from None
