"""Calls a function when a watched file changes, so that the gateway need not poll the settings or the halt file."""

import asyncio
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from watchdog import events
from watchdog.observers import Observer

# Where a closed file is reported, a modified one is not asked for: each write to the database would be one.
_WRITTEN = events.FileClosedEvent if sys.platform == "linux" else events.FileModifiedEvent
_NAME_CHANGES = (events.FileMovedEvent, events.FileCreatedEvent, events.FileDeletedEvent)


@contextmanager
def watching(paths: Sequence[Path], on_change: Callable[[], None]) -> Iterator[bool]:
    """Watch the paths, and give whether that works. The system may have run out of watches."""
    loop, names = asyncio.get_running_loop(), {name for each in paths for name in (str(each), os.path.realpath(each))}

    class Handler(events.FileSystemEventHandler):
        def on_any_event(self, event: events.FileSystemEvent) -> None:
            if names & {event.src_path, event.dest_path}:
                loop.call_soon_threadsafe(loop.call_later, 0.2, on_change)  # an editor may save in several steps

    observer = Observer()
    try:
        for folder in set(map(os.path.dirname, names)):
            observer.schedule(Handler(), folder, event_filter=[_WRITTEN, *_NAME_CHANGES])
        observer.start()
    except OSError:
        observer.unschedule_all()
        yield False
        return
    try:
        yield True
    finally:
        observer.stop()
        observer.join()
