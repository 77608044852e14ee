"""`SideCalls`: makes the model calls outside the conversation, such as for a summary or a second look."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial

from yabby.core.events import REFLECTION_PURPOSES, ModelConsulted
from yabby.core.journal.retries import MAX_FAILING_SECONDS
from yabby.core.notices import Notice
from yabby.core.prompt.request import Request, side_request
from yabby.core.protocols import Clock, ModelError
from yabby.core.text import cut_middle, estimate_tokens
from yabby.core.values import Fault, Usage, Words
from yabby.runtime.agent import Agent
from yabby.runtime.model_attempt import ModelAttempt
from yabby.runtime.observer import SilentListener
from yabby.runtime.prompt_updates import prompt_named
from yabby.runtime.reply_budget import ReplyBudget

_PAUSES = (1.0, 4.0)
_SPARED_TOKENS = 4_000
"""A summary may finish whatever the limits are, or a conversation too costly to summarise could never go on."""


def portions(texts: Iterable[str], tokens: int) -> Iterator[str]:
    """Yield `texts` in order, in pieces of at most `tokens`. A text that is too long by itself loses its middle."""
    portion: list[str] = []
    size = 0
    for text in texts:
        head, left_out, tail = cut_middle(text, tokens)
        text = f"{head}\n[{left_out:,} characters are left out]\n{tail}" if left_out else text
        if portion and size + estimate_tokens(text) > tokens:
            yield "\n".join(portion)
            portion, size = [], 0
        portion.append(text)
        size += estimate_tokens(text)
    if portion:
        yield "\n".join(portion)


@dataclass
class SideCalls:
    _agent: Agent
    _clock: Clock
    _append: Callable[..., None]
    _budget: Callable[[], ReplyBudget | None] = lambda: None
    """A function that returns the budget of the turn under way. Without a turn, these calls share one turn's limits."""
    stalled: dict[str, ModelError] = field(default_factory=dict)
    """The models that have stalled, and are not waited for again."""
    _spent: Usage = field(default_factory=Usage)
    _began_under_cap: bool = True

    async def ask(self, purpose: str, material: str, first: str | None = None) -> str:
        """Ask with the prompt named `purpose`, as `send` does."""
        text = self._agent.secrets.mask(f"{material}\n\n{prompt_named(purpose)}")
        return await self.send(purpose, side_request(prompt_named("aside"), text), first)

    async def send(self, purpose: str, request: Request, first: str | None = None) -> str:
        """Return the words of the model `first`, or else of one of the agent's. Raises the last `ModelError`."""
        *others, last = dict.fromkeys([first or self._agent.models[0], *self._agent.models])
        for model in others:
            try:
                return await self._try(model, purpose, request)
            except ModelError as error:
                if error.fault is Fault.LIMIT:
                    raise
        began = self._clock.now()
        for pause in _PAUSES:
            try:
                return await self._try(last, purpose, request)
            except ModelError as error:
                seconds = (self._clock.now() - began).total_seconds()
                if error.fault is not Fault.PASSING or seconds > MAX_FAILING_SECONDS:
                    raise
                await self._clock.sleep(pause)
        return await self._try(last, purpose, request)

    async def _try(self, reference: str, purpose: str, request: Request) -> str:
        if reference in self.stalled:
            raise self.stalled[reference]
        attempt = ModelAttempt(SilentListener(), self._budget() or self._own_budget(purpose), _SPARED_TOKENS)
        [asked] = request.pieces("message")
        consulted = partial(
            ModelConsulted, purpose=purpose, model=reference, instructions=request.system_text, asked=asked
        )

        def record(usage: Usage, answer: str = "", fault: Fault | None = None) -> None:
            self._spent += usage
            self._append(consulted(usage=usage, answer=answer, fault=fault, assumed_price=attempt.assumed_price))

        def record_failure(error: ModelError) -> None:
            if error.fault is Fault.STALLED:
                self.stalled[reference] = error
            if error.usage != Usage():
                record(error.usage, fault=error.fault)

        reply = await attempt.run(self._agent.open_model(reference), request, record_failure)
        text = "\n".join(each.text for each in reply.parts if isinstance(each, Words)).strip()
        record(reply.usage, text)
        if not any(map(str.isalnum, text)):
            raise ModelError(Fault.EMPTY, Notice("its reply was empty"))
        return self._agent.secrets.mask(text)

    def _own_budget(self, purpose: str) -> ReplyBudget:
        """Return a budget outside a turn. Reflection counts toward the daily cap, unless the owner began it past it."""
        if self._spent == Usage():
            self._began_under_cap = not self._agent.paused_until()
        unattended = purpose in REFLECTION_PURPOSES and self._began_under_cap
        return ReplyBudget(self._agent, lambda: self._spent, unattended=unattended)
