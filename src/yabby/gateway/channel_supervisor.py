"""`ChannelSupervisor`: keeps each chat app account listening, and tracks the state of its connection."""

import asyncio
import importlib
import logging
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from yabby.channels import Channel, ChannelError, Credentials, Inbound
from yabby.channels.kinds import AdapterFactory, adapter, extra_of
from yabby.channels.listening import first_error, listen_until_it_fails
from yabby.config import routing
from yabby.config.owner_language import OwnerLanguage
from yabby.config.schema import ChannelTable
from yabby.config.source import ConfigSource
from yabby.core.errors import UsageError, YabbyError
from yabby.core.notices import Notice
from yabby.core.protocols import Clock
from yabby.core.services import Services
from yabby.extras import MissingError
from yabby.features.pairing.service import PairingService
from yabby.sessions.chat_commands import ChatCommands
from yabby.shared.host_process import HostProcess
from yabby.shared.notifier import Notifier
from yabby.shared.tasks import Tasks, pause_after, wait_for

Accept = Callable[["AccountConnection", Sequence[Inbound]], None]

LONGEST_WAIT_FOR_BACKLOG = 300
EXTRA_POLL_SECONDS = 5

_STEADY, _A_DAY = timedelta(minutes=1), timedelta(days=1)
_BRIEF_GAP = timedelta(minutes=2)  # longer than any app's heartbeat, at each of which an adapter reports `connected`

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class NumberRequest:
    """A request for the number that the phone shows once it has scanned a QR code."""

    was_wrong: bool
    answer: asyncio.Future[str]


@dataclass
class NumberAnswer:
    account: str
    number: str


@dataclass(eq=False)
class AccountConnection:
    """One account's adapter, and its `Host`."""

    name: str
    credentials: Credentials
    _accept: Accept
    _config: ConfigSource
    _clock: Clock
    _process: HostProcess
    _notifier: Notifier
    _commands: ChatCommands
    _pairing: PairingService
    _language: OwnerLanguage

    def __post_init__(self) -> None:
        self.channel: Channel | None = None
        self.state, self.since = "connecting", self._clock.now()
        self.fault: str | None = None
        """The latest fault, which may have passed."""
        self.mentioned_in: dict[str, None] = {}
        """The groups in which an owner has mentioned the bot. A chat app shows no group's id, so the status does."""
        self.has_connected = asyncio.Event()
        self.is_loaded = asyncio.Event()
        """An event that is set when there is a `channel`, or a `fault` that says why not."""
        self.code: str | None = None
        """The code that the owner must scan, while the state is "linking"."""
        self.codes = 0
        """The number of codes offered so far, by which a page notices a new one."""
        self.number_asked: NumberRequest | None = None
        self._last_connected: datetime | None = None
        self.missed_until: datetime | None = None
        """The end of a time in which messages may have been lost, until the owner has been told."""
        self._spent_quota: tuple[str, datetime] | None = None

    @property
    def commands(self) -> Mapping[str, str]:
        translate = self._language.current().translate
        return {name: translate(each.summary) for name, each in self._commands.items()}

    def translate(self, text: str, chat: str = "") -> str:
        return self._language.of_chat(self.name, chat).translate(text)

    @property
    def people(self) -> Sequence[str]:
        return [*self._table.owners, *self._table.guests]

    @property
    def groups(self) -> Sequence[str]:
        return self._table.groups

    @property
    def _table(self) -> ChannelTable:
        account = self._config.current.accounts.get(self.name)
        return account.table if account else ChannelTable()

    def accept(self, messages: Sequence[Inbound]) -> None:
        if messages:
            self._hear(messages)
            self._accept(self, messages)

    def _hear(self, messages: Sequence[Inbound]) -> None:
        """Note each sender's language first, since even the refusal of a message should be in it."""
        zone = str(self._config.current.timezone)
        for each in (x for x in messages if not x.from_bot and x.forwarded_from is None and x.edited_at is None):
            if each.in_group or each.sender not in self._table.owners:
                self._language.hear_in_chat(self.name, each.chat, each.text, zone)
            else:
                self._language.hear(each.text, zone)

    def connected(self) -> None:
        self.has_connected.set()
        self._last_connected = self._clock.now()
        if self._enter("connected"):
            log.info("%s is connected", self.name)

    def may_have_missed(self) -> None:
        now = self._clock.now()
        if not self._last_connected or now - self._last_connected > _BRIEF_GAP:
            self.missed_until = now

    def offer(self, code: str) -> None:
        if self._enter("linking"):
            log.warning("%s is not linked. Run `yabby channels add`, or open the web app's settings.", self.name)
        self.code, self.codes = code, self.codes + 1
        self._process.gateway.reschedule()

    async def ask_for_number(self, was_wrong: bool) -> str:
        self.number_asked = NumberRequest(was_wrong, asyncio.get_running_loop().create_future())
        self._process.gateway.reschedule()
        try:
            return await self.number_asked.answer
        finally:
            self.number_asked = None
            self._process.gateway.reschedule()

    def linked_by(self, person: str) -> None:
        """Make whoever scanned the code the owner, if there is none. Only the web app and the terminal show it."""
        if not self._table.owners:
            self._pairing.make_owner(self.name, person)

    def report(self, text: str) -> None:
        log.warning("%s: %s", self.name, text)
        chat = routing.admin_chat(self._config.current.settings)
        self._notifier.send(Notice("{account}: {text}", account=self.name, text=text), to=chat, unprompted=True)

    @property
    def spent_quota(self) -> str | None:
        """Return why the quota is spent, for a day. Free replies still go through, so a success shows nothing."""
        return self._spent_quota[0] if self._spent_quota and self._clock.now() - self._spent_quota[1] < _A_DAY else None

    def report_spent_quota(self, cause: str) -> None:
        if not self.spent_quota:
            self._spent_quota = cause, self._clock.now()
            self.report(cause)

    def moved(self, old: str, new: str) -> None:
        if old in self.groups and new not in self.groups:
            template = "The group {old} now has the id {new}. To be answered there, change that in the settings."
            self.report(Notice(template, old=old, new=new))

    def failed(self, error: BaseException) -> None:
        error = first_error(error)
        is_known = isinstance(error, ChannelError | YabbyError)
        fault = self._config.current.secrets.mask(Notice.of(error) if is_known else f"{type(error).__name__}: {error}")
        if self._enter("failing") or fault != self.fault:
            log.warning("%s: %s", self.name, fault, exc_info=None if is_known else error)
        self.fault = fault

    def _enter(self, state: str) -> bool:
        if is_new := state != self.state:
            self.state, self.since, self.code = state, self._clock.now(), None
            self._process.gateway.reschedule()
        return is_new

    async def listen(self, channel: Channel) -> None:
        failures = 0
        try:
            while True:
                try:
                    await listen_until_it_fails(channel, self)
                except Exception as error:  # whatever the error is, the bot must keep listening
                    if self._process.is_closing:
                        return
                    was_steady = self.state == "connected" and self._clock.now() - self.since > _STEADY
                    failures = 0 if was_steady else failures + 1
                    self.failed(error)
                    await self._clock.sleep(getattr(error, "seconds", None) or pause_after(failures))
        finally:
            self.channel = None
            with suppress(Exception):
                await channel.close()


@dataclass
class ChannelSupervisor:
    _config: ConfigSource
    _services: Services
    by_name: dict[str, AccountConnection] = field(default_factory=dict)
    tasks: Tasks = field(default_factory=Tasks, init=False)
    _listening: dict[AccountConnection, asyncio.Task[None]] = field(default_factory=dict)

    def start(self, accept: Accept, on_loaded: Callable[[], None], adapters: Mapping[str, AdapterFactory]) -> None:
        self._accept, self._on_loaded, self._adapters, self._began = accept, on_loaded, adapters, time.monotonic()

    def channel(self, name: str) -> Channel | None:
        return self.by_name[name].channel if name in self.by_name else None

    def give_number(self, given: NumberAnswer) -> None:
        """Pass on the number that a phone shows after it has scanned an account's QR code."""
        asked = connection.number_asked if (connection := self.by_name.get(given.account)) else None
        if not asked or asked.answer.done():
            raise UsageError(Notice("That account is not waiting to be linked."))
        asked.answer.set_result(given.number)

    async def wait_for_backlog(self, name: str) -> bool:
        """Wait briefly for the account's first connection, and return whether there was anything to wait for.

        Once the gateway has run for some minutes, nothing waits.
        """
        connection, left = self.by_name.get(name), self._began + LONGEST_WAIT_FOR_BACKLOG - time.monotonic()
        if not connection or connection.has_connected.is_set() or left <= 0:
            return False
        if connection.is_loaded.is_set() and not connection.channel:
            return False
        await wait_for(connection.has_connected, min(left, 1))
        return True

    def follow_settings(self) -> None:
        """Connect new accounts, drop removed ones, and reconnect those whose credentials have changed."""
        accounts = self._config.current.accounts
        wanted = {name: each.credentials_in(self._config.home) for name, each in accounts.items()}
        for name, connection in list(self.by_name.items()):
            if wanted.get(name) != connection.credentials:
                del self.by_name[name]
                if connection in self._listening:
                    self._listening.pop(connection).cancel()
        for name in [each for each in accounts if each not in self.by_name]:
            self.by_name[name] = connection = self._services.call(AccountConnection, name, wanted[name], self._accept)
            kind = accounts[name].kind
            if extra_of(kind) and kind not in self._adapters:
                self._listening[connection] = self.tasks.start(self._load(connection, kind))
            else:
                self._open(connection, kind)

    async def _load(self, connection: AccountConnection, kind: str) -> None:
        """Import a chat app's library in a thread, since that takes seconds and a stop must not wait for it."""
        while True:
            try:
                await asyncio.to_thread(adapter, kind)
            except YabbyError as error:
                connection.failed(error)
                connection.is_loaded.set()
                if not isinstance(error, MissingError):
                    return
                await asyncio.sleep(EXTRA_POLL_SECONDS)
                importlib.invalidate_caches()
            else:
                self._open(connection, kind)
                self._on_loaded()
                return

    def _open(self, connection: AccountConnection, kind: str) -> None:
        try:
            connection.channel = (self._adapters.get(kind) or adapter(kind))(connection.credentials)
        except Exception as error:  # the other accounts can still work
            connection.failed(error)
        else:
            self._listening[connection] = self.tasks.start(connection.listen(connection.channel))
        connection.is_loaded.set()
