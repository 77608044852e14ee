"""`ReplyBudget`: holds one reply to the spending limits while it streams."""

from collections.abc import Callable

from yabby.core.journal.limits import spending_limit_reached
from yabby.core.notices import Notice
from yabby.core.values import Usage
from yabby.runtime.agent import Agent
from yabby.runtime.streaming_replies import StreamingUsage


class ReplyBudget:
    def __init__(self, agent: Agent, spent: Callable[[], Usage], budget_id: str = "", unattended: bool = False) -> None:
        """`spent` gives the journalled usage that counts toward the turn's limits.

        Replies with the same `budget_id` count against each other. An `unattended` one also counts toward
        the daily cap.
        """
        self._agent, self._spent = agent, spent
        self._own = StreamingUsage(agent.tracker.agent, budget_id, unattended)

    def claim(self, usage: Usage, prompt: Usage) -> str | None:
        """Note what the reply has used so far, and return the limit that this has reached, if any.

        The `prompt` is left out until the reply ends. Otherwise a limit below the price of one prompt would allow no
        answer.
        """
        agent, own = self._agent, self._own
        own.usage = Usage(output_tokens=usage.output_tokens, cost=(usage.cost or 0) - (prompt.cost or 0))
        agent.streaming.add(own)
        if limit := spending_limit_reached(self._spent() + agent.streaming.sharing_limits_with(own), agent.limits):
            return Notice("the limit of {limit}", limit=limit)
        return Notice("the day's cap on unattended work") if own.unattended and agent.paused_until() else None

    def release(self) -> None:
        """Call this when the reply has ended, and its usage goes into the journal."""
        self._agent.streaming.discard(self._own)
