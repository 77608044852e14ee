"""What the home's files can tell `yabby status`. The gateway adds what only it knows."""

from yabby.app import allowance, directory
from yabby.app.app import App
from yabby.models import catalog


def status(app: App) -> dict[str, object]:
    now, store = app.config, app.store
    return {
        "halted": app.is_halted,
        "agents": {name: each.model or catalog.default(now.providers) for name, each in now.agents.items()},
        "channels": [
            {"name": x, "state": "off", "since": None, "fault": None} for x in directory.accounts(now.settings)
        ],
        "working": [],
        "unfinished": len(store.unfinished_sessions()),
        "inbox": sum(not x.arrival.report for each in store.inbox.backlog() for x in store.inbox.waiting(*each)),
        "outbox": sum(store.outbox.backlog().values()),
        "undelivered": [
            {**vars(each), "at": each.at.astimezone(now.timezone).isoformat(timespec="seconds")}
            for each in store.outbox.failures()
        ],
        "approvals": len(app.approvals()),
        "jobs": sum(bool(each.next_run) for each in app.jobs.own()),
        "waiting": len(store.timers.sessions()),
        "capped": [name for name in now.agents if allowance.reached(app, name)],
        "pairing": len(store.pairings.all()),
        "warnings": app.warnings,
    }
