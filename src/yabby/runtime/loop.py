"""The loop: perform the next step, and append what happened. It keeps no state that a restart would lose."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
from functools import partial

from yabby.core.events import (
    ChatJoined,
    ConversationStarted,
    Event,
    MessageReceived,
    ModelAsked,
    ModelConsulted,
    ModelFailed,
    ModelReplied,
    NoticeGiven,
    Status,
)
from yabby.core.journal.retries import cooldown_seconds
from yabby.core.journal.second_looks import ReadMessages
from yabby.core.journal.steps import (
    AppendEvents,
    AskModel,
    AttachFiles,
    Conclude,
    RunTool,
    ShrinkContext,
    StepContext,
    next_step,
)
from yabby.core.journal.unsaved_memories import UnsavedMemories
from yabby.core.journal.waking import format_local_time
from yabby.core.language.control_words import ControlWordFilter
from yabby.core.language.media_lines import MediaLineFilter
from yabby.core.messages import InputSource, UserInput
from yabby.core.notices import Notice
from yabby.core.prompt.render import render
from yabby.core.prompt.request import Request
from yabby.core.protocols import Clock, ModelError
from yabby.core.second_look.replies import ReadReplies
from yabby.core.secrets import Secrets
from yabby.core.values import Call, Fault
from yabby.runtime import memory_steps, price_notices, suggestions, turn_end
from yabby.runtime.agent import Agent
from yabby.runtime.calls.executor import ToolExecutor
from yabby.runtime.calls.model_calls import run_model_call
from yabby.runtime.compactor import Compactor
from yabby.runtime.model_attempt import ModelAttempt
from yabby.runtime.observer import TurnObserver
from yabby.runtime.prompt_notes import PromptNotes
from yabby.runtime.prompt_updates import prompt_updates
from yabby.runtime.reply_budget import ReplyBudget
from yabby.runtime.second_looks import instructions
from yabby.runtime.second_looks.caller import SecondLooks
from yabby.runtime.second_looks.requests import OwnerRequest
from yabby.runtime.side_calls import SideCalls
from yabby.runtime.tools.extensions import SkillInvocation
from yabby.store.journal import Journal
from yabby.store.store import Store


class Loop:
    """The driver of one session's turn. Cancelling `advance` is like a crash: the next `advance` resumes the turn."""

    def __init__(self, agent: Agent, store: Store, journal: Journal, clock: Clock, observer: TurnObserver) -> None:
        self.agent, self._store, self._journal, self._clock, self._observer = agent, store, journal, clock, observer
        self._unmasked: dict[str, Call] = {}  # the journal masks secrets, but a call must run as it was written
        self._side_calls = SideCalls(agent, clock, self.append, self._budget)
        self.looks = SecondLooks(self._side_calls, journal, agent.secrets)
        request = OwnerRequest(agent, journal, self.looks)
        self._tools = ToolExecutor(agent, journal, clock, self.append, request, lambda: self._step_context().spent)
        self.compactor = Compactor(agent, journal, clock, self.append, self._side_calls, self.looks)
        self.pending_work: list[Callable[[], Awaitable[None]]] = []
        """Work that is done between two steps, or alone if no turn is under way. A stop ends it as it ends a turn."""
        self._recalled_for: MessageReceived | None = None
        self._rendered: tuple[tuple[int, str], Request] | None = None

    def append(self, *events: Event, inbox_rows: Sequence[int] = ()) -> None:
        masked = [self.agent.secrets.masked(event) for event in events]
        self._journal.append(self._clock.now(), *masked, inbox_rows=inbox_rows)
        for event in masked:
            self._observer.event(event)
        price_notices.report_assumed_prices(masked, self._store, self._journal, self.append)

    def receive(
        self,
        messages: Sequence[UserInput],
        source: InputSource,
        model: str | None,
        folders: tuple[str, ...],
        joins: bool,
    ) -> None:
        """Journal new messages. If the caller `joins` a turn that another loop runs, the prompt is not updated."""
        events = [] if joins else self.prompt_updates()
        self.append(*events, *self._received(messages, source, model, folders), inbox_rows=source.rows)

    def start_task(self, task: UserInput, source: InputSource, model: str | None, then: Sequence[Event]) -> None:
        """Start a fresh conversation with a task. If the events in `then` replace the model's, no prompt is made."""
        prompt = [] if then else prompt_updates(self.agent, [], self._clock.now())
        self.append(ConversationStarted(), *prompt, *self._received([task], source, model, ()), *then)

    def _received(
        self, messages: Sequence[UserInput], source: InputSource, model: str | None, folders: tuple[str, ...]
    ) -> list[Event]:
        local_time = format_local_time(self._clock.now().astimezone(self.agent.timezone))
        facts = {"local_time": local_time, "model": model, "folders": folders}
        events: list[Event] = []
        extensions, notices = self.agent.toolbox.extensions, list[NoticeGiven]()
        for each in messages:
            given = {name: getattr(each, name) for name in ("text", "label", "sender", "task", "unattended")}
            invoked = (extensions.invocation(each) if extensions else None) or SkillInvocation(())
            message = MessageReceived.model_validate(facts | given | {"call": invoked.call})
            events += [*each.notes, *invoked.notes, message]
            notices += invoked.notices
        return [*events, *([ChatJoined(chat=source.chat)] if source.chat else []), *notices]

    def prompt_updates(self) -> list[Event]:
        return prompt_updates(self.agent, self._journal.events, self._clock.now())

    def preview(self) -> tuple[Request, list[str]]:
        """Return the request that the model would get next, without the owner's message, and its notices."""
        update = self.prompt_updates()
        request = self.agent.model.fit(render([*self._journal.events, *update]))
        return request, [each.text for each in update if isinstance(each, NoticeGiven)]

    async def advance(self) -> None:
        """Run until nothing more can be done without the owner."""
        while True:
            while self.pending_work:
                await self.pending_work.pop(0)()
            await self._journal.until_writable()
            match next_step(self._journal.state, self._step_context()):
                case None:
                    return
                case AppendEvents(events):
                    self.append(*events)
                case Conclude(notices, status):
                    *kept, ended = turn_end.conclude(self.agent, self._journal.state, self._clock.now(), status)
                    self.append(*((*notices, *kept) if status is Status.DONE else (*kept, *notices)), ended)
                case AskModel() as ask:
                    await self._prepare_or_ask(ask)
                case AttachFiles(reply):
                    self.append(*await self.agent.reply_files.attach(reply, partial(self._tools.verdict, reply.label)))
                case ShrinkContext(model):
                    await self.compactor.after_overflow(model)
                case ReadMessages() as read:
                    self.append(*await instructions.read_messages(self.agent, self.looks, self._journal, read))
                case ReadReplies() as read:
                    self.append(read.event(await self.looks.ask(read.look)))
                case UnsavedMemories() as unsaved if self.agent.memory:
                    count = len(self._journal.state.turn.unchecked_messages)
                    saved = await memory_steps.save_memories(self.agent.memory, unsaved, count)
                    self.append(*saved, *instructions.pin(self.agent, dict.fromkeys(unsaved.preferences)))
                case RunTool() as run:
                    # Let a stop in, even among tools that never wait. Right after a reply, the model call has done so.
                    await asyncio.sleep(0 if isinstance(self._journal.events[-1], ModelReplied) else 0.001)
                    await run_model_call(self._tools, self._unmasked.get(run.call.id, run.call), run)

    async def _prepare_or_ask(self, step: AskModel) -> None:
        """Add notes, compact, or ask the model. The first two change the journal, and so the next step."""
        state = self._journal.state
        if self.agent.memory and state.message is not self._recalled_for and state.message_at > state.asked_at:
            self._recalled_for = state.message
            recalled = await memory_steps.recall(self.agent.memory, self._journal)
            if recalled := [*recalled, *await suggestions.suggest(self.agent.toolbox.extensions, self._journal)]:
                self.append(*recalled)
        elif notes := self._untold_notes(step.model):
            self.append(*notes)
        elif not await self.compactor.before(step.model, self._request(step.model)):
            await (self._ask_unattended() if state.turn.unattended else self._ask(step))

    def _untold_notes(self, model: str) -> list[Event]:
        label = self._request(model).label
        return [note for source in self.agent.services.all(PromptNotes) for note in source.untold(label)]

    def _request(self, model: str) -> Request:
        """Return the request that `model` gets if asked now. It is rendered once for each state of the journal."""
        if not self._rendered or self._rendered[0] != (self._journal.seq, model):
            request = self.agent.renderer.render(self._journal.events, ModelAsked(model=model))
            self._rendered = (self._journal.seq, model), replace(request, cache_key=self._journal.digest)
        return self._rendered[1]

    def _step_context(self) -> StepContext:
        state = self._journal.state
        return StepContext(
            self.agent.models,
            {*self._store.models_in_cooldown(self._clock.now()), *self._side_calls.stalled},
            self.agent.limits,
            bool(self.agent.memory),
            self._store.spending.of_budget(state.task.budget_id) if state.task and state.task.budget_id else None,
            self.agent.paused_until() if state.turn.unattended and state.turn.status is None else None,
        )

    def _budget(self) -> ReplyBudget | None:
        """Return the budget of the next reply, or None between turns."""
        state = self._journal.state
        if state.turn.status is not None:
            return None
        if budget_id := state.task and state.task.budget_id:
            spent = partial(self._store.spending.of_budget, budget_id)
            return ReplyBudget(self.agent, spent, budget_id, state.turn.unattended)
        return ReplyBudget(self.agent, lambda: state.turn.usage, self._journal.budget_id, state.turn.unattended)

    async def _ask_unattended(self) -> None:
        """Ask for unattended work, a few calls at a time, so that jobs due together cannot all pass the cap."""
        async with self.agent.unattended_limit:
            if isinstance(step := next_step(self._journal.state, self._step_context()), AskModel):
                await self._ask(step)

    async def _ask(self, step: AskModel) -> None:
        await self._clock.sleep(step.wait)
        if self._journal.state.commands or not (budget := self._budget()):
            return  # a command that has just come in goes first
        request = self._request(step.model)
        self.append(*([NoticeGiven(text=step.notice)] if step.notice else []), ModelAsked(model=step.model))
        listener, began = _Listener(self.agent.secrets, self._observer, self.append), self._clock.now()
        attempt = ModelAttempt(listener, budget)

        def record(error: ModelError) -> None:
            failure = ModelFailed(
                model=step.model,
                fault=error.fault,
                cause=Notice.of(error),
                usage=error.usage,
                retry_after=error.retry_after,
                seconds=(self._clock.now() - began).total_seconds(),
                partial_text=listener.cut_off(),
                assumed_price=attempt.assumed_price,
            )
            cooldown = cooldown_seconds(failure, self._journal.state.turn.failures)
            self.append(failure.model_copy(update={"rest_seconds": cooldown}))

        try:
            reply = await attempt.run(self.agent.open_model(step.model), request, record)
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
            await self._take(replied)
        else:
            was_cut = Notice("it reached its output limit before it said anything")
            cause = was_cut if reply.cut else Notice("its reply was empty")
            record(ModelError(Fault.EMPTY, cause, usage=reply.usage))

    async def _take(self, reply: ModelReplied) -> None:
        """Journal a reply, or if a feature has notes in its place, only its cost. The model is then asked again."""
        for source in self.agent.services.all(PromptNotes):
            if notes := await source.in_place_of(reply, self.looks):
                cost = {"model": reply.model, "usage": reply.usage, "assumed_price": reply.assumed_price}
                self.append(
                    ModelConsulted.model_validate({"purpose": "set_aside", "answer": reply.text, **cost}), *notes
                )
                return
        self._unmasked = {call.id: call for call in reply.calls}
        self.append(reply)


_HARMLESS_START_OF_A_SECRET = 2
"""So few characters give no secret away. Many words end in them: "keys" ends as "sk-…" begins."""


class _Listener:
    def __init__(self, secrets: Secrets, observer: TurnObserver, append: Callable[[Event], None]) -> None:
        self._secrets, self._observer, self._append = secrets, observer, append
        self._held = ""  # text that may turn out to be the start of a secret
        self._media_lines, self._control_words = MediaLineFilter(), ControlWordFilter()
        self._shown: list[str] = []

    def cut_off(self) -> str:
        """Return the text of a reply that was stopped or broke off, without an end that may be part of a secret."""
        last = self._held if len(self._held) <= _HARMLESS_START_OF_A_SECRET else ""
        return "".join([*self._shown, self._control_words.feed(self._media_lines.feed(last))]).strip()

    def text(self, delta: str) -> None:
        shown, self._held = self._secrets.mask_stream(self._held + delta)
        self._shown.append(self._control_words.feed(self._media_lines.feed(shown)))
        self._observer.text(self._shown[-1])

    def finish(self) -> None:
        rest = self._media_lines.feed(self._held) + self._media_lines.flush()
        self._observer.text(self._control_words.feed(rest) + self._control_words.flush())

    def notice(self, text: Notice) -> None:
        self._append(NoticeGiven(text=text))

    def progress(self, task: str, done: int, total: int) -> None:
        self._observer.progress(task, done, total)
