"""Runs an adapter's `listen`, and reconnects at once when the service ends a connection as a matter of routine."""

import asyncio
import time
from typing import NoReturn

from yabby.channels import Channel, ChannelError, Host, Reconnect
from yabby.core.notices import Notice

STEADY_SECONDS = 60


async def listen_until_it_fails(channel: Channel, host: Host) -> NoReturn:
    """Raise the fault that ends it. A second routine reconnect within a minute is a fault too."""
    last_reconnect, task = float("-inf"), asyncio.current_task()
    while True:
        try:
            await asyncio.create_task(channel.listen(host))  # a task of its own, so that `cancelling` is ours alone
            fault: BaseException = ChannelError(Notice("The connection was closed."))
        except Exception as error:
            fault = first_error(error)
        if task and task.cancelling():  # a task group that fails swallows a cancellation
            raise asyncio.CancelledError
        if not isinstance(fault, Reconnect) or time.monotonic() - last_reconnect < STEADY_SECONDS:
            raise fault
        last_reconnect = time.monotonic()


def first_error(error: BaseException) -> BaseException:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return error
