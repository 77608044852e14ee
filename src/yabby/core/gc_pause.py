"""Speeds up large imports by pausing the garbage collector."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def paused_gc() -> Iterator[None]:
    """Pause the collector. An import makes many objects and almost no garbage, so collecting only wastes time."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if not gc.get_freeze_count():  # moves them to the oldest generation, or the next collection would walk them all
            gc.freeze()
            gc.unfreeze()
        if was_on:
            gc.enable()
