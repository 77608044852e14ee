"""Collects the facts for `yabby status` from the home's files. A running gateway adds what only it knows."""

from dataclasses import dataclass

from yabby.config import routing
from yabby.config.source import ConfigSource
from yabby.config.warnings import ConfigWarnings
from yabby.features.jobs.service import JobService
from yabby.models import catalog
from yabby.shared.daily_budget import DailyBudget
from yabby.shared.halt import HaltSwitch
from yabby.shared.open_approvals import OpenApprovals
from yabby.store.store import Store


@dataclass
class HomeStatus:
    _config: ConfigSource
    _store: Store
    _halt: HaltSwitch
    _approvals: OpenApprovals
    _budget: DailyBudget
    _job_service: JobService
    _warnings: ConfigWarnings

    def report(self) -> dict[str, object]:
        config, store = self._config.current, self._store
        accounts = routing.accounts(config.settings)
        return {
            "halted": self._halt.is_on,
            "agents": {name: each.model or catalog.default(config.providers) for name, each in config.agents.items()},
            "channels": [{"name": name, "state": "off", "since": None, "fault": None} for name in accounts],
            "working": [],
            "unfinished": len(store.unfinished_sessions()),
            "inbox": sum(not x.message.report for each in store.inbox.backlog() for x in store.inbox.waiting(*each)),
            "outbox": sum(store.outbox.backlog().values()),
            "undelivered": [
                {**vars(each), "at": each.at.astimezone(config.timezone).isoformat(timespec="seconds")}
                for each in store.outbox.failures()
            ],
            "approvals": len(self._approvals.all()),
            "jobs": sum(bool(each.next_run) for each in self._job_service.own()),
            "waiting": len(store.timers.sessions()),
            "capped": [name for name in config.agents if self._budget.reached(name)],
            "pairing": len(store.pairings.all()),
            "warnings": self._warnings.all(),
        }
