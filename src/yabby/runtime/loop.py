"""The loop: perform the next step, and append what happened. It keeps no state that a restart would lose."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace

from yabby.core.events import (
    ChatJoined,
    ConversationStarted,
    Event,
    MessageReceived,
    ModelAsked,
    ModelFailed,
    ModelReplied,
    NoticeGiven,
    Status,
)
from yabby.core.kit import Invocation
from yabby.core.messages import Said, Source
from yabby.core.promises import Owed
from yabby.core.protocols import Clock, ModelError
from yabby.core.render import render
from yabby.core.request import Request
from yabby.core.retries import rest_seconds
from yabby.core.secrets import Secrets
from yabby.core.silence import Muffler
from yabby.core.steps import AskModel, Conclude, MakeRoom, Plan, Record, RunTool, next_step
from yabby.core.values import Call, Fault
from yabby.core.waking import stamp
from yabby.runtime import following_up, offering, pricing, remembering
from yabby.runtime.agent import Agent
from yabby.runtime.attempt import Attempt
from yabby.runtime.budget import Budget
from yabby.runtime.calls import Caller
from yabby.runtime.compactor import Compactor
from yabby.runtime.prompt import catch_up
from yabby.runtime.watcher import Watcher
from yabby.store import Journal, Store


class Loop:
    """Cancelling `advance` is like a crash: the next `advance` takes the turn up again."""

    def __init__(self, agent: Agent, store: Store, journal: Journal, clock: Clock, watcher: Watcher) -> None:
        self._agent, self._store, self._journal, self._clock, self._watcher = agent, store, journal, clock, watcher
        self._caller = Caller(agent, journal, clock, self.append, lambda: self._plan().spent)
        self._unmasked: dict[str, Call] = {}  # the journal masks secrets, but a call must run as it was written
        self.compactor = Compactor(agent, journal, clock, self.append, self._budget)
        self.chores: list[Callable[[], Awaitable[None]]] = []
        """Done between two steps, or alone if no turn is under way, and stopped as a turn is."""
        self._recalled_for: MessageReceived | None = None
        self._rendered: tuple[tuple[int, str], Request] | None = None

    def append(self, *events: Event, taken: Sequence[int] = ()) -> None:
        masked = [self._agent.secrets.masked(event) for event in events]
        options = {"taken": taken} if taken else {}  # a wrapper of `Journal.append` need not know of the inbox
        self._journal.append(self._clock.now(), *masked, **options)
        for event in masked:
            self._watcher.event(event)
        pricing.tell_of_assumed_prices(masked, self._store, self._journal, self.append)

    def receive(self, text: str, model: str | None = None, folders: tuple[str, ...] = ()) -> None:
        """Journal a message from the owner. It starts a turn, or joins the one under way."""
        self.hear([Said(text)], Source(), model, folders)

    def hear(
        self,
        messages: Sequence[Said],
        source: Source,
        model: str | None = None,
        folders: tuple[str, ...] = (),
        joining: bool = False,
    ) -> None:
        """While another loop runs the turn that they are `joining`, the prompt must stay as it is."""
        events = [] if joining else self.news_of_files()
        self.append(*events, *self._received(messages, source, model, folders), taken=source.rows)

    def assign(self, task: Said, source: Source, model: str | None, then: Sequence[Event]) -> None:
        """A fresh conversation. With events that come `then` in place of the model's, it needs no prompt."""
        prompt = [] if then else catch_up(self._agent, [], self._clock.now().astimezone(self._agent.timezone).date())
        self.append(ConversationStarted(), *prompt, *self._received([task], source, model, ()), *then)

    def _received(
        self, messages: Sequence[Said], source: Source, model: str | None, folders: tuple[str, ...]
    ) -> list[Event]:
        facts = {
            "local_time": stamp(self._clock.now().astimezone(self._agent.timezone)),
            "model": model,
            "folders": folders,
        }
        events: list[Event] = []
        kit, notices = self._agent.toolbox.kit, list[NoticeGiven]()
        for each in messages:
            said = {name: getattr(each, name) for name in ("text", "label", "sender", "task", "unattended")}
            invoked = (kit.invocation(each) if kit else None) or Invocation(())
            message = MessageReceived.model_validate(facts | said | {"call": invoked.call})
            events += [*each.notes, *invoked.notes, message]
            notices += invoked.notices
        return [*events, *([ChatJoined(chat=source.chat)] if source.chat else []), *notices]

    def news_of_files(self) -> list[Event]:
        return catch_up(self._agent, self._journal.events, self._clock.now().astimezone(self._agent.timezone).date())

    def preview(self) -> tuple[Request, list[str]]:
        """What the model would get next, short of the owner's message, and the notices that would come with it."""
        update = self.news_of_files()
        request = self._agent.model.fit(render([*self._journal.events, *update]))
        return request, [each.text for each in update if isinstance(each, NoticeGiven)]

    async def advance(self) -> None:
        """Run until nothing more can be done without the owner."""
        while True:
            while self.chores:
                await self.chores.pop(0)()
            await self._journal.until_writable()
            match next_step(self._journal.standing, self._plan()):
                case None:
                    return
                case Record(events):
                    self.append(*events)
                case Conclude(notices, status):
                    *kept, ended = following_up.conclude(self._agent, self._journal.standing, self._clock.now(), status)
                    self.append(*((*notices, *kept) if status is Status.DONE else (*kept, *notices)), ended)
                case AskModel() as ask:
                    await self._prepare_or_ask(ask)
                case MakeRoom(model):
                    await self.compactor.after_overflow(model)
                case Owed() as owed if self._agent.memory:
                    self.append(
                        *await remembering.keep(self._agent.memory, owed, len(self._journal.standing.turn.unsaved))
                    )
                case RunTool() as run:
                    # Lets a stop in, even among tools that never wait. It could come in while the model was asked.
                    await asyncio.sleep(0 if isinstance(self._journal.events[-1], ModelReplied) else 0.001)
                    await self._caller.perform(self._unmasked.get(run.call.id, run.call), run)

    async def _prepare_or_ask(self, step: AskModel) -> None:
        """Preparing takes time and changes the journal, so after it the next step is worked out again."""
        now = self._journal.standing
        if self._agent.memory and now.message is not self._recalled_for and now.message_at > now.asked_at:
            self._recalled_for = now.message
            recalled = await remembering.recall(self._agent.memory, self._journal)
            if recalled := [*recalled, *await offering.offers(self._agent.toolbox.kit, self._journal)]:
                self.append(*recalled)
        elif not await self.compactor.before(step.model, self._request(step.model)):
            await (self._ask_in_turn() if now.turn.unattended else self._ask(step))

    def _request(self, model: str) -> Request:
        """What `model` gets if it is asked now. It is rendered once for each state of the journal."""
        if not self._rendered or self._rendered[0] != (self._journal.seq, model):
            request = render([*self._journal.events, ModelAsked(model=model)])
            self._rendered = (self._journal.seq, model), replace(request, cache_key=self._journal.digest)
        return self._rendered[1]

    def _plan(self) -> Plan:
        now = self._journal.standing
        return Plan(
            self._agent.models,
            {*self._store.resting_models(self._clock.now()), *self.compactor.consultant.stalled},
            self._agent.limits,
            bool(self._agent.memory),
            self._store.spending.of_purse(now.task.purse) if now.task and now.task.purse else None,
            self._agent.paused_until() if now.turn.unattended and now.turn.status is None else None,
            keeps_promises=True,
        )

    def _budget(self) -> Budget | None:
        """For the next reply. There is none between turns."""
        now = self._journal.standing
        if now.turn.status is not None:
            return None
        if purse := now.task and now.task.purse:
            return Budget(self._agent, lambda: self._store.spending.of_purse(purse), purse, now.turn.unattended)
        return Budget(self._agent, lambda: now.turn.usage, self._journal.purse, now.turn.unattended)

    async def _ask_in_turn(self) -> None:
        """A few at a time, and each after a fresh look at the cap. Else jobs that are due together all pass it."""
        async with self._agent.turnstile:
            if isinstance(step := next_step(self._journal.standing, self._plan()), AskModel):
                await self._ask(step)

    async def _ask(self, step: AskModel) -> None:
        await self._clock.sleep(step.wait)
        if self._journal.standing.commands or not (budget := self._budget()):
            return  # a command that has just come in goes first
        request = self._request(step.model)
        self.append(*([NoticeGiven(text=step.notice)] if step.notice else []), ModelAsked(model=step.model))
        listener, began = _Listener(self._agent.secrets, self._watcher, self.append), self._clock.now()
        attempt = Attempt(listener, budget)

        def record(error: ModelError) -> None:
            failure = ModelFailed(
                model=step.model,
                fault=error.fault,
                cause=str(error),
                usage=error.usage,
                retry_after=error.retry_after,
                seconds=(self._clock.now() - began).total_seconds(),
                assumed_price=attempt.assumed_price,
            )
            rest = rest_seconds(failure, self._journal.standing.turn.failures)
            self.append(failure.model_copy(update={"rest_seconds": rest}))

        try:
            reply = await attempt.run(self._agent.open_model(step.model), request, record)
        except ModelError:
            return
        listener.finish()
        await self._journal.until_writable()
        replied = ModelReplied(
            model=step.model,
            parts=tuple(part for part in reply.parts if not isinstance(part, Call) or part.name.strip()),
            usage=reply.usage,
            cut=reply.cut,
            assumed_price=attempt.assumed_price,
            label=request.label,
        )
        if replied.text or replied.calls:
            self._unmasked = {call.id: call for call in replied.calls}
            self.append(replied)
        else:
            cause = "it reached its output limit before it said anything" if reply.cut else "its reply was empty"
            record(ModelError(Fault.EMPTY, cause, usage=reply.usage))


class _Listener:
    def __init__(self, secrets: Secrets, watcher: Watcher, append: Callable[[Event], None]) -> None:
        self._secrets, self._watcher, self._append = secrets, watcher, append
        self._held = ""  # what may turn out to be the start of a secret
        self._muffler = Muffler()

    def text(self, delta: str) -> None:
        shown, self._held = self._secrets.mask_stream(self._held + delta)
        self._watcher.text(self._muffler.more(shown))

    def finish(self) -> None:
        self._watcher.text(self._muffler.more(self._held) + self._muffler.rest())

    def notice(self, text: str) -> None:
        self._append(NoticeGiven(text=text))

    def progress(self, task: str, done: int, total: int) -> None:
        self._watcher.progress(task, done, total)
