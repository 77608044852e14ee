"""`LateWarnings`: warns, when a reminder is made, that its chat app may refuse a message which nobody has asked for."""

from dataclasses import dataclass
from datetime import datetime

from yabby.channels.specs import app_or_account, spec_of
from yabby.config import routing
from yabby.config.source import ConfigSource
from yabby.core.events import Deferred, Event
from yabby.core.notices import Notice
from yabby.core.protocols import Clock
from yabby.core.values import Address
from yabby.features.jobs.model import JobRecord
from yabby.features.jobs.reporter import RunReporter
from yabby.sessions.hooks import SessionHooks
from yabby.shared.notifier import Notifier
from yabby.shared.push_subscriptions import PushSubscriptions
from yabby.store.journal import Journal


@dataclass
class LateWarnings:
    _config: ConfigSource
    _clock: Clock
    _reporter: RunReporter
    _push: PushSubscriptions

    def for_job(self, record: JobRecord, asked_in: Address | None = None) -> Notice | None:
        """Return the warning on a new or changed job, if any. `asked_in` is the chat of the message that led to it."""
        job, chat = record.job, self._reporter.chat(record.job)
        if not (job.delivers and record.next_run):
            return None
        return self.for_message(chat, record.next_run if chat == asked_in and not job.schedule.recurs else None)

    def for_message(self, chat: Address, due: datetime | None) -> Notice | None:
        """Return the warning on a later message. Give `due` only if someone has just written in that chat."""
        spec = spec_of(chat.channel)
        if not (spec and spec.reply_window) or (due and due - self._clock.now() <= spec.reply_window):
            return None
        risk = Notice("{app} may refuse a message that comes long after your last one there.", app=spec.title)
        return Notice.sentences(risk, self._what_then(chat))

    def _what_then(self, chat: Address) -> Notice:
        settings = self._config.current.settings
        if others := routing.other_chats_of_owner(settings, chat):
            return Notice("Then this goes to {app} instead.", app=app_or_account(others[0], beside=chat))
        waits = Notice("Then this waits for your next message.")
        if not routing.is_web_app_user(settings, chat):
            return waits
        if self._push.all():
            return Notice("Then the web app notifies you, and this waits for your next message.")
        advice = Notice("To have it on time, add another chat app, or turn on notifications in the web app.")
        return Notice.sentences(waits, advice)


@dataclass
class WaitWarnings(SessionHooks):
    """Gives the same warning for a reminder or a check that waits in the conversation, and is no job."""

    _journal: Journal
    _warnings: LateWarnings
    _notifier: Notifier

    def event(self, event: Event) -> None:
        turn = self._journal.state.turn
        if not (isinstance(event, Deferred) and event.reason in ("reminder", "wait", "check") and event.until):
            return
        if turn.chat and not turn.unattended and (warning := self._warnings.for_message(turn.chat, event.until)):
            self._notifier.send(warning, self._journal.agent, turn.chat, key=f"late-warning-{event.id}")
