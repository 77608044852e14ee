"""The side of a `yabby.models.workers.Worker` that runs in the worker's own process."""

import os
import queue
import threading
from collections.abc import Callable
from typing import Any

from yabby.core.notices import Notice
from yabby.parent_pipe import ParentPipe


class RefusalError(Exception):
    """A worker's failure whose message is shown to the owner as it is."""


def serve(answer: Callable[[Any], dict[str, Any]]) -> None:
    """Answer requests in the worker's process, until one fails or yabby closes the pipe."""
    parent, requests = ParentPipe(), queue.SimpleQueue[object]()

    def listen() -> None:
        for request in parent.messages():
            requests.put(request)
        os._exit(0)

    threading.Thread(target=listen, daemon=True).start()
    os.nice(10)
    try:
        while True:
            parent.send(**answer(requests.get()))
    except Exception as error:  # the hub, the disk and the model's files each have errors of their own
        cause = (
            Notice.of(error)
            if isinstance(error, RefusalError)
            else Notice.joined(": ", [type(error).__name__, Notice.of(error)])
        )
        parent.send(error=cause.map(lambda text: text[:500]))
        os._exit(1)
