"""The book of jobs as one session's model may use it."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import timedelta
from hashlib import sha256
from itertools import islice, pairwise
from typing import TYPE_CHECKING

from yabby.app import reminders
from yabby.app.delegating import allowed_model
from yabby.app.jobs import NO_GATEWAY
from yabby.core import times
from yabby.core.errors import UsageError
from yabby.core.jobs import Coming, Job, Listed, Order, State
from yabby.core.kit import invoked
from yabby.core.links import links_in
from yabby.core.reminders import SIGN
from yabby.core.schedules import Schedule
from yabby.core.text import one_line
from yabby.core.tool import Conversation
from yabby.core.values import Address, Label, weakest

if TYPE_CHECKING:
    from yabby.app.session import Session

SHORTEST_INTERVAL = timedelta(minutes=1)
MAX_DEPTH = 3
MAX_IN_A_GROUP = 20
MAX_REMINDERS_A_RUN = 10
MOST_LISTED = 100

_DONE = {"paused": "Paused", "active": "Resumed", "removed": "Removed"}


class SessionPlanner:
    """A group's session sees only its own jobs. A job's or a webhook's run can add only what cannot go on for ever."""

    def __init__(self, session: "Session", models: Sequence[str]) -> None:
        self._app, self._journal, self._book, self._models = session.app, session.journal, session.app.jobs, models

    def _visible(self, everything: bool = False) -> list[Listed]:
        agent, key, public = self._journal.agent, self._journal.key, self._journal.public
        own = [each for each in self._book.own(everything) if each.job.agent == agent]
        return [x for x in own if not public or (x.job.session == key and x.job.chat and not x.job.chat.private)]

    def find(self, name: str) -> Listed:
        return self._book.find(name, [*self._visible(everything=True), *reminders.waiting_in(self._journal)])

    def _stored(self, name: str) -> Listed:
        """A reminder that waits in the conversation becomes a job, so that it can be changed like one."""
        listed = self.find(name)
        reminders.make_jobs(self._app.store, self._journal, self._app.clock.now(), [listed.job.id])
        return listed

    def is_from_this_turn(self, job: Job) -> bool:
        made = [each for each in self._journal.standing.done_so_far() if each.tool == "cron"]
        return any(self._origin(each.call_id)["id"] == job.id for each in made)

    def listing(self) -> tuple[str, Label]:
        jobs = [*self._visible(), *reminders.waiting_in(self._journal)]
        lines = [
            *map(self._book.line, jobs[-MOST_LISTED:]),
            *[f"And {len(jobs) - MOST_LISTED} older ones."] * (len(jobs) > MOST_LISTED),
        ]
        return "\n".join(lines) or "There are no jobs.", weakest([each.job.label for each in jobs])

    def runs(self, name: str) -> tuple[str, Label]:
        job, now = self.find(name).job, self._app.clock.now()
        runs = self._app.store.jobs.runs(job.id, 10)
        lines = [
            (
                f"{times.shown(x.slot, now, self._book.zone(job))} {x.status}: "
                f"{one_line(x.report.cause or x.report.said, 300)}"
            )
            for x in runs
        ]
        return "\n".join(lines) or "It has not run yet.", weakest([job.label, *(each.report.label for each in runs)])

    def audience(self, job: Job) -> Address | None:
        return job.chat if job.chat and not job.chat.private and not self._journal.public else None

    def coming(self) -> list[Coming]:
        session = self._origin("")["session"]
        jobs = [(each.next_run, each.job) for each in self._visible() if each.job.session == session]
        return [Coming(at, f"{job.name} {job.say or job.message}", job.schedule.recurs) for at, job in jobs if at]

    def create(self, key: str, order: Order, conversation: Conversation) -> tuple[str, Label]:
        self._require_owner(conversation)
        links = tuple(links_in(order.message or "").intersection(conversation.links))
        return self._add(self._book.draft(self._vetted(order), conversation.label, **self._origin(key), links=links))

    def remind(self, text: str, label: Label, schedule: Schedule) -> str:
        facts = self._origin(f"{self._journal.digest} {self._journal.seq} {schedule!r}") | {"schedule": schedule}
        return self._add(self._book.draft(Order(name=one_line(text, 40), say=f"{SIGN} {text}"), label, **facts))[0]

    def edit(self, name: str, order: Order, conversation: Conversation) -> tuple[str, Label]:
        self._require_owner(conversation, loosens=True)
        before = self._stored(name)
        links = (*before.job.links, *links_in(order.message or "").intersection(conversation.links))
        job = self._book.changed(
            before.job.model_copy(update={"links": links}), self._vetted(order), conversation.label
        )
        self._check_pace(job)
        return f"Changed job {self._book.line(self._book.edit(job))}\nIt was {self._book.line(before)}", job.label

    def switch(self, name: str, state: State, conversation: Conversation) -> tuple[str, Label]:
        self._require_owner(conversation, loosens=state == "active")
        job = (listed := self._book.switch(self._stored(name).job.id, state, conversation.label)).job
        way_back = f"\nTo take that back: yabby cron resume {job.id}" * (state != "active" and not self._journal.public)
        return f"{_DONE[state]} job {self._book.line(listed)}{way_back}", job.label

    def _require_owner(self, conversation: Conversation, loosens: bool = False) -> None:
        if self._journal.public and not conversation.message:
            raise UsageError("Here only the owner can have jobs made or changed.")
        if loosens and self._is_unasked():
            raise UsageError(
                "A run that nobody watches cannot edit or resume a job. Tell the owner what should change."
            )

    def _is_unasked(self) -> bool:
        """A job's run, or a webhook's."""
        message = self._journal.standing.message
        return bool(message and (message.task or message.unattended))

    def _vetted(self, order: Order) -> Order:
        if self._journal.public and (order.message or order.command or order.grants or order.model):
            raise UsageError("Here a job can only send a fixed text. Use say.")
        name = order.skill or (invoked(order.message or "") or [""])[0]
        if name and (skill := self._book.skill(name, self._journal.agent)) and not skill.skill.file.for_model:
            raise UsageError(f"Only the owner can schedule that skill, with: yabby cron create --skill {name}")
        model = order.model and allowed_model(self._app, self._journal.agent, self._models, order.model)
        return replace(order, model=model)

    def _origin(self, key: str) -> dict[str, object]:
        journal, now = self._journal, self._journal.standing
        chat = now.turn.chat if now.turn.chat and now.turn.chat.channel else None
        maker = self._app.store.jobs.get(now.task.job) if now.task else None
        return {
            "id": sha256(key.encode()).hexdigest()[:8],
            "agent": journal.agent,
            "chat": chat,
            "session": maker.job.session if maker else journal.key,
            "depth": now.task.depth + 1 if now.task else 0,
            "made_by": journal.purse if self._is_unasked() else "",
        }

    def _check_pace(self, job: Job) -> None:
        slots = islice(job.schedule.slots(self._app.clock.now(), self._book.zone(job)), 5)
        if any(later - earlier < SHORTEST_INTERVAL for earlier, later in pairwise(slots)):
            raise UsageError("A job that is made in a chat runs at most once a minute.")

    def _add(self, job: Job) -> tuple[str, Label]:
        jobs, alike = self._visible(), {"id", "name", "label", "links", "depth", "made_by"}
        for each in jobs:
            if each.job.id == job.id or (
                each.next_run and each.job.model_dump(exclude=alike) == job.model_dump(exclude=alike)
            ):
                return f"This is scheduled already, as job {self._book.line(each)}", each.job.label
        if self._app.store.jobs.get(job.id):
            return "That job was made already, and has run.", Label.OWNER
        self._check_pace(job)
        if self._journal.public and len(jobs) >= MAX_IN_A_GROUP:
            raise UsageError(f"This chat has {MAX_IN_A_GROUP} reminders already.")
        if job.made_by:
            self._check_offspring(job)
        line = self._book.line(self._book.add(job))
        return f"Scheduled job {line}" + f"\n{NO_GATEWAY}" * (not self._app.resident), job.label

    def _check_offspring(self, job: Job) -> None:
        others = [each.job for each in self._visible(everything=True) if each.job.made_by == job.made_by]
        if job.schedule.recurs:
            raise UsageError("A run that nobody watches cannot make a job that repeats. Propose it to the owner.")
        if job.say and len(others) >= MAX_REMINDERS_A_RUN:
            raise UsageError(f"A run that nobody watches can set {MAX_REMINDERS_A_RUN} reminders.")
        if not job.say and (job.depth > MAX_DEPTH or not all(each.say for each in others)):
            raise UsageError(
                f"A run that nobody watches can make one more job, and such "
                f"a chain ends after {MAX_DEPTH}. Do the task now."
            )
