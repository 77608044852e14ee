"""Helpers that poll until a condition holds, and fail the test if it never does."""

import asyncio
import time


def until(holds, seconds=60):
    """Block until `holds()` is true."""
    deadline = time.monotonic() + seconds
    while not holds():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)


async def eventually(holds):
    """Wait until `holds()` is true, calling it in a thread so that it may block."""
    await asyncio.to_thread(until, holds)


async def soon(holds):
    """Wait until `holds()` is true, calling it in the event loop, and return its value."""
    deadline = time.monotonic() + 30
    while not (value := holds()):
        assert time.monotonic() < deadline, "it never happened"
        await asyncio.sleep(0.005)
    return value
