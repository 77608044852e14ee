"""`OpenApprovals`: lists the tool calls and held file changes that wait for the owner's answer."""

from dataclasses import dataclass, replace

from yabby.config.source import ConfigSource
from yabby.core.cards import Card, call_card, held_work_card
from yabby.core.changes import Hold
from yabby.core.events import ApprovalRequested, WorkHeld
from yabby.core.protocols import Clock
from yabby.shared.offers import Offers
from yabby.shared.workspaces import Workspaces
from yabby.store.event_reader import SessionName
from yabby.store.snapshots.store import Snapshots
from yabby.store.store import Store


@dataclass
class OpenApprovals:
    _config: ConfigSource
    _store: Store
    _snapshots: Snapshots
    _workspaces: Workspaces
    _clock: Clock
    _offers: Offers

    def all(self, only: SessionName | None = None) -> list[Card]:
        """Return the cards of calls and of work on hold, then those of held changes, for all sessions or `only` one."""
        journals = [self._store.journal(*x) for x in self._store.sessions_awaiting_approval() if only in (None, x)]
        holds = [each for each in self._snapshots.holds() if only in (None, (each.agent, each.session))]
        cards = [call_card(asked, each.agent, each.key) for each in journals for asked in each.state.approvals]
        cards += [held_work_card(each.state.held, each.agent, each.key) for each in journals if each.state.held]
        cards += map(self._card_of, holds)
        mask = self._config.current.secrets.mask
        return [replace(x, details=mask(x.details)) for x in cards if not x.expires or x.expires > self._clock.now()]

    def offers(self, agent: str) -> list[Card]:
        """Return the cards that the owner can answer from any of the agent's conversations, by naming them."""
        return [each for each in self.all() if each.is_offer and each.agent == agent]

    def _card_of(self, hold: Hold) -> Card:
        if hold.is_offer:
            return self._offers.card(hold)
        return self._workspaces.tracker(hold.agent, hold.session).card(hold)

    def next_number(self) -> int:
        """Return a number for a new card. Numbers start again from 1 only when no numbered card is open."""
        states = [self._store.journal(*each).state for each in self._store.sessions_awaiting_approval()]
        asked: list[ApprovalRequested | WorkHeld] = [x for each in states for x in (*each.approvals, each.held) if x]
        return 1 + max((each.number for each in asked), default=0)

    def asker(self, approval: str) -> SessionName | None:
        """Return the session that waits for the approval with this id or number."""
        agents = self._config.current.agents
        return next(((x.agent, x.session) for x in self.all() if x.is_called(approval) and x.agent in agents), None)
