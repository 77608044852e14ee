"""`WallClockTimer`: sleeps until a time, or until it is notified.

asyncio's own timers stand still while a laptop sleeps. Linux has one that goes by the wall clock. Elsewhere the sleep
is cut into minutes, so that a job is at most that late after the lid opens.
"""

import asyncio
import ctypes
import os
import struct
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from yabby.shared.tasks import wait_for

_MAX_SLEEP_SECONDS = 60.0
_TFD_TIMER_ABSTIME = 1
_TFD_TIMER_CANCEL_ON_SET = 2  # also fire when the clock is set, since what is due next may then differ


class WallClockTimer:
    def __init__(self) -> None:
        self._fired, self._timer = asyncio.Event(), -1

    @contextmanager
    def opened(self) -> Iterator[None]:
        if sys.platform == "linux":
            self._libc = ctypes.CDLL(None)
            self._timer = self._libc.timerfd_create(time.CLOCK_REALTIME, os.O_NONBLOCK | os.O_CLOEXEC)
        with ExitStack() as stack:
            if self._timer >= 0:
                stack.callback(os.close, self._timer)
                (loop := asyncio.get_running_loop()).add_reader(self._timer, self._fired.set)
                stack.callback(loop.remove_reader, self._timer)
            yield

    def notify(self) -> None:
        self._fired.set()

    async def sleep(self, seconds: float | None) -> None:
        """Sleep, or return at once if `notify` was called since the last sleep."""
        if self._timer < 0:
            await wait_for(self._fired, None if seconds is None else min(seconds, _MAX_SLEEP_SECONDS))
        else:
            self._set(0 if seconds is None else time.time_ns() + int(seconds * 1e9) + 1_000_000)
            await self._fired.wait()
            self._set(0)  # disarms the timer, which also makes it unreadable again
        self._fired.clear()

    def _set(self, nanoseconds: int) -> None:
        flags = _TFD_TIMER_ABSTIME | (_TFD_TIMER_CANCEL_ON_SET if nanoseconds else 0)
        self._libc.timerfd_settime(self._timer, flags, struct.pack("4l", 0, 0, *divmod(nanoseconds, 10**9)), None)
