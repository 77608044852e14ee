"""Tries a chat app's credentials for real, for `yabby channels add` and `yabby doctor`."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from yabby.channels import Channel, ChannelError, Credentials
from yabby.channels.kinds import adapter
from yabby.core.errors import YabbyError
from yabby.core.notices import Notice


@asynccontextmanager
async def opened_channel(kind: str, credentials: Credentials) -> AsyncIterator[Channel]:
    """Open an adapter without a gateway. Its errors become `YabbyError`."""
    try:
        channel = adapter(kind)(credentials)
        try:
            yield channel
        finally:
            with suppress(ChannelError):
                await channel.close()
    except ChannelError as error:
        raise YabbyError(Notice.of(error)) from None


async def try_channel(kind: str, credentials: Credentials) -> str:
    """Check the credentials, and return the account's name. Raises `YabbyError`."""
    async with opened_channel(kind, credentials) as channel:
        return await channel.check()
