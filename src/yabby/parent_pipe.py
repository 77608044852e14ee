"""`ParentPipe`: a child process's end of `yabby.processes.ChildProcess`.

It stands apart so that a child need not import asyncio, which costs time and memory.
"""

import json
import os
import threading
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from yabby.core.notices import Notice


class ParentPipe:
    """A child's connection to yabby. It takes over stdout, so whatever a library prints goes to stderr instead."""

    def __init__(self) -> None:
        self._output, self._sending = os.fdopen(os.dup(1), "w"), threading.Lock()
        os.dup2(2, 1)

    def send(self, **message: object) -> None:
        """Send one message, from any thread. It is dropped if yabby has gone."""
        with self._sending, suppress(BrokenPipeError):
            stored = {key: x.to_stored() if isinstance(x, Notice) else x for key, x in message.items()}
            print(json.dumps(stored), file=self._output, flush=True)

    def messages(self) -> Iterator[Any]:
        """Yield yabby's messages until it closes the pipe or dies. The child should then exit."""
        with open(0, "rb", closefd=False) as lines:
            yield from map(json.loads, lines)
