"""`PushSender`: pushes each unread message and open card to every subscribed browser, once.

Each subscription records how far it has been told, so a restart or a failed request loses nothing. While the owner is
using a tab, pushes are held. Their next input there shows that they have had the toast, and no push follows.
"""

import asyncio
import importlib
import logging
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import TYPE_CHECKING

from yabby.config.owner_language import OwnerLanguage
from yabby.core.errors import YabbyError
from yabby.core.notices import Notice
from yabby.core.protocols import Clock
from yabby.core.services import Services
from yabby.core.text import one_line
from yabby.features.push.errors import PushError
from yabby.shared.due_work import DueWork
from yabby.shared.host_process import HostProcess
from yabby.shared.push_subscriptions import PushSubscriptions, Subscription
from yabby.shared.tasks import Tasks
from yabby.ui.web.feed import Feed
from yabby.ui.web.logins import Logins

if TYPE_CHECKING:
    from yabby.features.push.pending import PendingPushes

PAUSE_SECONDS = 0.5
"""The wait before a push, so that messages which come together are counted together."""

_FIRST_RETRY, _LONGEST_RETRY = timedelta(seconds=10), timedelta(minutes=30)

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class PushFailure:
    cause: Notice
    count: int
    """The failures in a row."""
    retry_at: datetime


@dataclass
class PushSender(DueWork):
    _subscriptions: PushSubscriptions
    _feed: Feed
    _logins: Logins
    _language: OwnerLanguage
    _process: HostProcess
    _clock: Clock
    _services: Services
    tasks: Tasks = field(default_factory=Tasks, init=False)
    failures: dict[str, PushFailure] = field(default_factory=dict, init=False)
    """The last failure of each login's subscription, until a push to it succeeds."""
    _is_due: bool = False
    _is_running: bool = False
    _hold_ends: asyncio.TimerHandle | None = None

    def run_due(self) -> None:
        """Look soon for something to push. This can be called inside a transaction."""
        self._is_due = bool(self._subscriptions.all()) and not self._process.is_closing
        if self._is_due and not self._is_running:
            self._is_running = True
            self.tasks.start(self._run())

    def next_time(self, after: datetime) -> datetime | None:
        return min((each.retry_at for each in self.failures.values() if each.retry_at > after), default=None)

    def subscribe(self, subscription: Subscription) -> None:
        """Add a browser. What is waiting already is on its screen, and is not pushed."""
        self.failures.pop(subscription.login, None)
        self._subscriptions.save(self._pending().all_told(subscription))

    def mark_seen(self) -> None:
        """Push nothing of what waits now, because the owner has had its toast."""
        for each in self._subscriptions.all():
            self._subscriptions.save(self._pending().all_told(each))

    def current(self) -> tuple[Subscription, ...]:
        """Return the subscriptions, after dropping those whose login has ended."""
        self._subscriptions.remove(lambda each: not self._logins.is_current(each.login))
        return self._subscriptions.all()

    async def alert(self, notice: Notice) -> None:
        """Push a notice without using the database, which may be what is failing."""
        for each in self.current():
            with suppress(YabbyError):
                await self.send_notice(each, notice)

    async def send_notice(self, subscription: Subscription, notice: Notice) -> None:
        """Push a notice that leads to the Settings page. Raises `YabbyError`."""
        text = one_line(self._language.translate(notice), 500)
        await self._send(subscription, {"id": "notice", "title": "yabby", "text": text, "address": "/settings"})

    async def _run(self) -> None:
        try:
            while self._is_due:
                await asyncio.sleep(PAUSE_SECONDS)
                self._is_due = False
                if self._hold_ends:
                    self._hold_ends.cancel()
                if seconds := self._feed.seconds_attended():
                    self._hold_ends = asyncio.get_running_loop().call_later(seconds, self.run_due)
                else:
                    await asyncio.gather(*map(self._serve, self.current()))
        except YabbyError as error:  # the database cannot be read, and the next tick tries again
            log.warning("Nothing could be pushed: %s", error)
        finally:
            self._is_running = False

    def _pending(self) -> "PendingPushes":
        from yabby.features.push.pending import PendingPushes  # it loads the markdown parser

        return self._services.call(PendingPushes, self._language.current())

    async def _serve(self, subscription: Subscription) -> None:
        if (failure := self.failures.get(subscription.login)) and failure.retry_at > self._clock.now():
            return
        for payload, told in self._pending().pushes(subscription):
            if payload and not await self._is_dealt_with(subscription, payload):
                return
            if self._subscriptions.of_login(subscription.login) != subscription:  # it has ended, or the owner is back
                return
            self._subscriptions.save(subscription := told)

    async def _is_dealt_with(self, subscription: Subscription, payload: Mapping[str, object]) -> bool:
        """Send a push, and return False if it is to be tried again."""
        try:
            await self._send(subscription, payload)
        except PushError as error:
            log.warning("A push was not delivered: %s", error)
            return error.is_final
        return True

    async def _send(self, subscription: Subscription, payload: Mapping[str, object]) -> None:
        web_push = await asyncio.to_thread(importlib.import_module, "yabby.features.push.web_push")
        try:
            await asyncio.to_thread(web_push.send, subscription, self._subscriptions.private_key(), payload)
        except PushError as error:
            self._record(subscription, error)
            raise
        self.failures.pop(subscription.login, None)

    def _record(self, subscription: Subscription, error: PushError) -> None:
        if error.is_gone:
            self._subscriptions.remove(lambda each: each.endpoint == subscription.endpoint)
            return
        count = 1 + (earlier.count if (earlier := self.failures.get(subscription.login)) else 0)
        wait = max(_FIRST_RETRY * 2 ** min(count - 1, 10), timedelta(seconds=min(error.retry_after, 86_400)))
        retry_at = self._clock.now() + min(wait, _LONGEST_RETRY)
        self.failures[subscription.login] = PushFailure(Notice.of(error), count, retry_at)
        self._process.gateway.reschedule()
