"""`ModelAttempt`: makes one model request, ends it if it stalls or passes a limit, and tracks what it used."""

import asyncio
from collections.abc import Callable
from contextlib import suppress

from yabby.core.notices import Notice
from yabby.core.prompt.request import Request
from yabby.core.protocols import Model, ModelError, ModelListener, Pace, Reply
from yabby.core.text import estimate_tokens
from yabby.core.values import Fault, Usage
from yabby.runtime.reply_budget import ReplyBudget

LONGEST_SECONDS = 3600.0
SPARED_TOKENS = 500
"""A reply this short may finish whatever the limits are, since its prompt is paid for and costs more."""

_TOKENS_BETWEEN_CHECKS = 100
_PIECE = 400
"""The characters that are estimated together. Each estimate rounds up, which over single deltas would add up."""


class ModelAttempt:
    """One request, and the model's listener for it. What is meant for people is passed on to `listener`."""

    def __init__(self, listener: ModelListener, budget: ReplyBudget, spared: int = SPARED_TOKENS) -> None:
        self._show, self.notice, self.progress = listener.text, listener.notice, listener.progress
        self._has_shown_text = False
        self.assumed_price = ""
        self._budget, self._check_at = budget, spared
        self._estimate: Callable[[int], Usage] | None = None
        self._tokens, self._earlier_tokens, self._piece = 0, 0, ""
        self._pace, self._began_at, self._deadline = Pace(0, 0, 1), 0.0, 0.0
        self._timer: asyncio.TimerHandle | None = None
        self._timeout = asyncio.timeout(None)

    @property
    def usage(self) -> Usage:
        """Return an estimate of what the request has used so far."""
        return self._estimate(self._tokens) if self._estimate else Usage()

    async def run(self, model: Model, request: Request, record: Callable[[ModelError], None]) -> Reply:
        """Return the reply. A failure, or a stop after anything was used or shown, goes to `record` and is raised."""
        try:
            return await self._complete(model, request)
        except ModelError as error:
            record(error)
            raise
        except asyncio.CancelledError:
            if self._estimate or self._has_shown_text:
                with suppress(Exception):  # a stop must go through even if the journal cannot be written
                    record(ModelError(Fault.INTERRUPTED, Notice("it was stopped"), usage=self.usage))
            raise

    async def _complete(self, model: Model, request: Request) -> Reply:
        try:
            async with self._timeout:
                return await model.complete(model.fit(request), self)
        except TimeoutError:
            if not self._timeout.expired():
                raise
            raise ModelError(Fault.STALLED, self._why_stalled(), usage=self.usage) from None
        except ModelError as error:
            if self._tokens and error.usage == Usage():  # providers do not bill a request that they turn away
                error.usage = self.usage
            raise
        finally:
            self._budget.release()
            if self._timer:
                self._timer.cancel()

    def text(self, delta: str) -> None:
        self._has_shown_text |= bool(delta)
        self._show(delta)

    def on_request(self, estimate: Callable[[int], Usage], pace: Pace) -> None:
        self._estimate, self._pace, self._began_at = estimate, pace, _now()
        self._deadline = self._began_at + pace.reading_seconds + pace.quiet_seconds
        self._watch()

    def on_output(self, delta: str) -> None:
        self._piece += delta
        before, self._tokens = self._tokens, self._earlier_tokens + estimate_tokens(self._piece)
        if len(self._piece) >= _PIECE:
            self._earlier_tokens, self._piece = self._tokens, ""
        # Each token extends the deadline a little, so a very slow reply times out as a silent one does.
        earned = (self._tokens - before) / self._pace.tokens_per_second
        self._deadline = max(self._deadline, min(self._deadline + earned, _now() + self._pace.quiet_seconds))
        if self._estimate and self._tokens > self._check_at:
            self._check_at = self._tokens + _TOKENS_BETWEEN_CHECKS
            if limit := self._budget.claim(self.usage, prompt=self._estimate(0)):
                raise ModelError(Fault.LIMIT, Notice("its reply was ended at {limit}", limit=limit))

    def allow_silence(self, seconds: float) -> None:
        self._deadline = max(self._deadline, _now() + seconds)

    def on_assumed_price(self, price: str) -> None:
        self.assumed_price = price

    def _watch(self) -> None:
        """Time out at the deadline. The deadline only moves later, so one timer that checks again is enough."""
        if (due := min(self._deadline, self._began_at + LONGEST_SECONDS)) > _now():
            self._timer = asyncio.get_running_loop().call_at(due, self._watch)
        else:
            self._timeout.reschedule(due)

    def _why_stalled(self) -> str:
        seconds = _now() - self._began_at
        if not self._tokens:
            return Notice("it wrote nothing in {seconds} seconds", seconds=f"{seconds:,.0f}")
        return Notice.plural(
            "its reply was unfinished after {seconds} seconds and about {n} token",
            "its reply was unfinished after {seconds} seconds and about {n} tokens",
            self._tokens,
            seconds=f"{seconds:,.0f}",
        )


def _now() -> float:
    """Return the event loop's time, which a change of the system's clock does not move."""
    return asyncio.get_running_loop().time()
