"""Holds a reply to the limits while it streams. Replies that stream at the same time count against each other."""

from collections.abc import Callable
from dataclasses import dataclass
from weakref import WeakKeyDictionary

from yabby.core.limits import reached
from yabby.core.values import Usage
from yabby.runtime.agent import Agent
from yabby.runtime.clerk import Clerk

_streaming: WeakKeyDictionary[Clerk, set["Budget"]] = WeakKeyDictionary()
"""The replies whose usage is in no journal yet, for each home. The clerk is what a home's agents have in common."""


@dataclass(eq=False)
class Budget:
    """What one reply may use."""

    agent: Agent
    spent: Callable[[], Usage]
    """What counts toward the agent's limits for a turn, as far as it is journalled."""
    purse: str = ""
    """Names the limits that it shares with sub-agents."""
    unattended: bool = False
    """Whether the daily cap holds for it."""
    _claimed: Usage = Usage()  # noqa: RUF009  # it is immutable

    def claim(self, usage: Usage, prompt: Usage) -> str | None:
        """Note what the reply has used so far. Returns the limit that this has reached, if any.

        Its `prompt` is left out until it ends. Else a limit below the price of one prompt would allow no answer at all.
        """
        cost = (usage.cost or 0) - (prompt.cost or 0)
        self._claimed = Usage(output_tokens=usage.output_tokens, cost=cost)
        (streaming := _streaming.setdefault(self.agent.keeper.clerk, set())).add(self)
        sharing = [each for each in streaming if each is self or (self.purse and each.purse == self.purse)]
        if limit := reached(sum((each._claimed for each in sharing), self.spent()), self.agent.limits):
            return f"the limit of {limit}"
        return "the day's cap on unattended work" if self.unattended and self.agent.paused_until() else None

    def release(self) -> None:
        """The reply has ended, and its usage goes into the journal."""
        _streaming.get(self.agent.keeper.clerk, set()).discard(self)


def unattended_so_far(clerk: Clerk, agent: str) -> Usage:
    """What the agent's unattended replies that are still streaming have used."""
    own = (each for each in _streaming.get(clerk, ()) if each.unattended and each.agent.keeper.agent == agent)
    return sum((each._claimed for each in own), Usage())
