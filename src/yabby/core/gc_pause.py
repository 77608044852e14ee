"""Makes large imports quicker."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def paused_gc() -> Iterator[None]:
    """An import makes many objects and almost no garbage, so the collector would only walk them again and again."""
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
