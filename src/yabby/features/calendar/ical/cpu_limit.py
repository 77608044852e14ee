"""Limits the processor time of a block of code in the main thread."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager


class CpuLimitReached(BaseException):
    """It is no `Exception`, so that a library which skips bad values cannot swallow it."""


@contextmanager
def cpu_limit(seconds: float) -> Iterator[None]:
    """Raise `CpuLimitReached` in the block after `seconds`. Limits cannot be nested. It also decorates functions."""

    def interrupt(*_: object) -> None:
        raise CpuLimitReached("it takes too long to work out")

    signal.signal(signal.SIGPROF, interrupt)
    signal.setitimer(signal.ITIMER_PROF, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
