"""`AgentStatus`: words one agent's state for its model. All text from outside passes through an `OutsideText`."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from typing import Any, TypeVar

from yabby import __version__
from yabby.config.source import ConfigSource
from yabby.config.warnings import ConfigWarnings
from yabby.core.cards import Card
from yabby.core.events import SUBAGENT_PREFIX, Deferred
from yabby.core.language.times import span_of_days
from yabby.core.protocols import Clock
from yabby.core.text import format_moment
from yabby.core.values import Label, Usage
from yabby.features.status.job_status import JobStatus
from yabby.features.status.outside_text import OutsideText
from yabby.runtime.tools.catalog import ToolCatalog
from yabby.sessions.agent_factory import TurnModels
from yabby.shared.daily_budget import DailyBudget
from yabby.shared.halt import HaltSwitch
from yabby.shared.host_process import HostProcess
from yabby.shared.model_registry import ModelRegistry
from yabby.shared.open_approvals import OpenApprovals
from yabby.store.journal import Journal
from yabby.store.outbox import DeliveryFailure
from yabby.store.policy import Grant
from yabby.store.store import Store

T = TypeVar("T")

_PLAIN_NAME = re.compile(r"[\w.@:/*+-]{1,100}", re.A)


@dataclass
class AgentStatus:
    _config: ConfigSource
    _store: Store
    _clock: Clock
    _journal: Journal
    _process: HostProcess
    _halt: HaltSwitch
    _budget: DailyBudget
    _approvals: OpenApprovals
    _warnings: ConfigWarnings
    _models: ModelRegistry
    _turn_models: TurnModels
    _jobs: JobStatus
    _catalog: ToolCatalog

    def lines(self, outside: OutsideText, most: int) -> Iterator[str]:
        """Yield the report, with up to `most` entries in each list."""
        agent, live = self._journal.agent, self._process.gateway.status()

        def listed(title: str, items: Sequence[T], line: Callable[[OutsideText, T], str]) -> Iterator[str]:
            yield f"{title}:" if items else f"{title}: none."
            yield from (f"- {line(outside, each)}" for each in items[:most])
            if len(items) > most:
                yield f"- and {len(items) - most:,} more"

        yield from self._basics(live.get("since"))
        yield from self._spending()
        channels = {each["name"]: each for each in live.get("channels", ())}
        yield from listed("Channels", list(self._config.current.accounts), partial(self._channel, channels))
        yield from self._accounts()
        yield from listed("Built-in jobs", self._jobs.built_in(), self._jobs.built_in_line)
        yield from listed("Jobs", self._jobs.own(), self._jobs.job_line)
        yield from listed("Recent runs, newest first", self._jobs.recent_runs(), self._jobs.run_line)
        yield from listed("Waits", self._waits(), self._wait)
        yield from listed("Open approval cards", [x for x in self._approvals.all() if x.agent == agent], self._card)
        yield from listed("Grants (allowed without asking)", self._store.grants.all(agent)[::-1], _grant)
        yield from listed("Messages that could not be delivered", self._store.outbox.failures(), self._undelivered)
        of_settings = self._warnings.all()
        warnings = [*of_settings, *(each for each in live.get("warnings", ()) if each not in of_settings)]
        yield from listed("Warnings", warnings, lambda _, x: outside.optional(x, _owners_if(x in of_settings)))

    def _basics(self, since: str | None) -> Iterator[str]:
        agent, zone, (model, *fallbacks) = self._journal.agent, self._config.current.timezone, self._turn_models
        yield f"yabby {__version__}, agent {agent}. It is {self._clock.now().astimezone(zone):%a %Y-%m-%d %H:%M}."
        yield f"Time zone: {zone}."
        usual = self._models.model_of(agent)
        chosen = "" if usual == model else f" in this conversation, otherwise {usual}"
        yield f"Model: {model}{chosen}. Fallbacks: {', '.join(fallbacks) or 'none'}."
        if since:
            yield f"Gateway: running since {self._time(datetime.fromisoformat(since))}."
        else:
            yield "Gateway: not running, so no chat app is answered and no job runs. `yabby start` starts it."
        if self._halt.is_on:
            yield "Halted: nothing runs until the owner says /resume."

    def _spending(self) -> Iterator[str]:
        agent, config, today = self._journal.agent, self._config.current, self._config.today()
        everyones = self._store.spending.between(*span_of_days(today, today, config.timezone))
        own, table = [each for each in everyones if each.agent == agent], config.agents[agent]
        calls = sum(each.calls for each in own)
        yield f"Spent today: {sum((each.usage for each in own), Usage())}. Model calls: {calls:,}."
        if any(each.usage.cost is None for each in own):
            yield "Calls to a model that has no price are not in the cost."
        if free := sorted({each.model for each in own if each.usage.cost == 0 and each.usage.uncached_tokens}):
            yield (
                f"Counted as free: {', '.join(free)}. If that is wrong, as for a paid model behind a relay, the limits "
                "in dollars do not hold until providers.NAME.input_price and output_price are set."
            )
        if len(everyones) > len(own):
            yield f"All agents together: {sum((each.usage for each in everyones), Usage())}."
        used = self._budget.spent_today(agent)
        yield (
            f"Daily cap on unattended work: ${used.cost or 0:.2f} of ${table.daily_cost:.2f} used, and "
            f"{used.uncached_tokens:,} of {table.daily_tokens:,} uncached tokens."
            + (" It is reached, so that work is paused until midnight." if self._budget.reached(agent) else "")
        )

    def _accounts(self) -> Iterator[str]:
        settings, agent = self._config.current.settings, self._journal.agent
        servers = [name for name, table in settings.mcp.items() if table.serves(agent)]
        yield f"Mailbox: {settings.mail.address or 'none'}. Calendars: {', '.join(settings.calendars) or 'none'}."
        yield f"MCP servers: {', '.join(servers) or 'none'}."

    def _channel(self, live: dict[str, Any], outside: OutsideText, name: str) -> str:
        title = f"{name} (agent {self._config.current.accounts[name].table.agent})"
        if not (channel := live.get(name)):
            return f"{title}: not connected"
        line = f"{title}: {channel['state']} since {self._time(datetime.fromisoformat(channel['since']))}"
        if channel["fault"] and channel["state"] == "failing":
            return f"{line}: {outside.needed(channel['fault'])}"
        return f"{line}. An earlier fault: {outside.optional(channel['fault'])}" if channel["fault"] else line

    def _waits(self) -> list[tuple[str, Deferred]]:
        journals = [self._store.journal(*x) for x in self._store.timers.sessions() if x[0] == self._journal.agent]
        return [(each.key, wait.event) for each in journals for wait in each.state.waits.values()]

    def _wait(self, outside: OutsideText, entry: tuple[str, Deferred]) -> str:
        key, wait = entry
        until = f" until {self._time(wait.until)}" if wait.until else ""
        what = f": {outside.optional(wait.what, wait.label)}" if wait.what else ""
        return f"{'sub-agent' if wait.reason == 'child' else wait.reason}{until}, in {self._place(outside, key)}{what}"

    def _card(self, outside: OutsideText, card: Card) -> str:
        expires = f", until {self._time(card.expires)}" if card.expires else ""
        tool = outside.optional(card.tool, _owners_if(any(card.tool == each.name for each in self._catalog.tools)))
        details = (
            "the reflection's proposal, which /approvals shows" if card.is_offer else outside.optional(card.details)
        )
        what = f"{tool}: {details}. It asks because {outside.optional(card.reason)}"
        return f"number {card.number}, in {self._place(outside, card.session)}{expires}: {what}"

    def _undelivered(self, outside: OutsideText, failure: DeliveryFailure) -> str:
        return f"{self._time(failure.at)}, on {failure.chat.partition(':')[0]}: {outside.optional(failure.cause)}"

    def _place(self, outside: OutsideText, key: str) -> str:
        if key == self._journal.key:
            return "this conversation"
        if key.startswith(SUBAGENT_PREFIX):
            return "a sub-agent's session"
        return f"session {outside.optional(key, _owners_if(not key.startswith('hook:')))}"  # a webhook chooses its key

    def _time(self, moment: datetime) -> str:
        return format_moment(moment, self._clock.now(), self._config.current.timezone)


def _grant(outside: OutsideText, grant: Grant) -> str:
    """The owner has approved each grant, but a model may have chosen its words, and a path can hold a sentence."""
    verb, target = grant.permit.verb, grant.permit.target
    return f"{grant.id}: {verb} {outside.optional(target, _owners_if(bool(_PLAIN_NAME.fullmatch(target))))}"


def _owners_if(condition: bool) -> Label:
    return Label.OWNER if condition else Label.UNTRUSTED
