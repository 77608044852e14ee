"""Makes a gateway that starts on a full disk wait for space, and tells the owner without using the database."""

import asyncio
import logging
import shutil
from collections.abc import Mapping
from contextlib import AbstractContextManager, ExitStack, suppress
from datetime import datetime, timedelta

from filelock import FileLock, Timeout

from yabby.channels import ChannelError, Outbound, OutcomeUnknown, Rich
from yabby.channels.kinds import adapter
from yabby.config import routing
from yabby.config.gateway_endpoint import RUNNING_ALREADY, announce_waiting
from yabby.config.home import Home
from yabby.config.owner_language import OwnerLanguage
from yabby.config.routing import ChannelAccount
from yabby.config.source import ConfigSource
from yabby.core.errors import YabbyError
from yabby.core.notices import Notice
from yabby.core.protocols import Clock
from yabby.core.values import Address
from yabby.gateway.delivery.formatting import NOTICE
from yabby.store.disk_space import has_free_space

CANNOT_START = Notice("yabby cannot start, because its disk is full. Free some space, and it starts by itself.")

_POLL_SECONDS, _RETRY_AFTER = 1, 30
_TELL_EVERY = timedelta(hours=1)

log = logging.getLogger(__name__)


def only_gateway(home: Home) -> AbstractContextManager[object]:
    """Take the lock that one gateway at a time can hold. It is released at the end of the `with` block."""
    try:
        return FileLock(home.gateway_lock).acquire(blocking=False)
    except Timeout:
        raise YabbyError(RUNNING_ALREADY) from None


class FullDisk:
    """The wait for disk space. All attempts to start share one instance, so the owner is told only once an hour."""

    def __init__(self, environment: Mapping[str, str], clock: Clock) -> None:
        self._home, self._environment, self._clock = Home.of(environment), environment, clock
        self._told_at: datetime | None = None

    async def wait(self) -> None:
        """Wait until another start is worth trying. No chat app is listened to, so each keeps its messages."""
        with ExitStack() as stack:
            with suppress(OSError):  # without a free inode, not even an empty file can be made
                stack.enter_context(only_gateway(self._home))
                stack.enter_context(announce_waiting(self._home))
            telling = asyncio.create_task(self._keep_telling())
            try:
                await self._wait_for_space()
            finally:
                telling.cancel()
                await asyncio.wait([telling])

    async def _wait_for_space(self) -> None:
        """Wait for more free space than there was, since a migration can need far more than `has_free_space` asks.

        Raising a quota frees no bytes, so after a while this returns anyway.
        """
        folder = next(each for each in (self._home.root, *self._home.root.parents) if each.exists())
        free, waited = shutil.disk_usage(folder).free, 0
        is_retry_due = not has_free_space(folder)
        while True:
            await self._clock.sleep(_POLL_SECONDS)
            waited += _POLL_SECONDS
            is_worth_trying = is_retry_due or waited >= _RETRY_AFTER or shutil.disk_usage(folder).free > free
            if is_worth_trying and has_free_space(folder):
                return

    async def _keep_telling(self) -> None:
        while True:
            if (not self._told_at or self._clock.now() - self._told_at >= _TELL_EVERY) and await self._tell():
                self._told_at = self._clock.now()
            await self._clock.sleep(_RETRY_AFTER)  # after a boot, the network may not be up yet

    async def _tell(self) -> bool:
        """Tell the owner in the usual chat, or else through the first other account that works."""
        try:
            config = ConfigSource(self._home, self._environment, self._clock, is_gateway=True).current
        except YabbyError:  # the start reports broken settings
            return False
        accounts, usual = routing.accounts(config.settings), routing.admin_chat(config.settings)
        others = [x.address(x.table.owners[0]) for x in accounts.values() if x.table.owners]
        for chat in dict.fromkeys([usual, *others]):
            if chat.channel in accounts and await self._send(accounts[chat.channel], chat):
                return True
        return False

    async def _send(self, account: ChannelAccount, chat: Address) -> bool:
        try:
            channel = (await asyncio.to_thread(adapter, account.kind))(account.credentials_in(self._home))
            try:
                text = OwnerLanguage.from_files(self._environment).translate(CANNOT_START)
                await channel.send(Outbound(chat, Rich(f"{NOTICE}{text}")))
            finally:
                await channel.close()
        except OutcomeUnknown:
            return True
        except (ChannelError, YabbyError, OSError) as error:
            log.warning("%s could not tell the owner of the full disk: %s", account.name, type(error).__name__)
            return False
        return True
