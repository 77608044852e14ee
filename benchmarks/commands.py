"""Measures what a sandboxed `true` costs: as an `exec` call from its start to its result, with its snapshots.

Usage: python benchmarks/commands.py [CALLS]

It uses only documented names, so that it can be run on an older checkout too.
"""

import asyncio
import os
import statistics
import sys
import tempfile
import time
from pathlib import Path

from yabby.app import App
from yabby.core.events import Event, ToolFinished, ToolStarted
from yabby.runtime.observer import TurnObserver
from yabby.testing import ScriptedModel, calls, says

SETTINGS = """
sandbox = "{kind}"
[memory]
embeddings = "off"
[providers.mock]
base_url = "http://127.0.0.1:9/v1"
[agents.main]
model = "mock/test"
"""


class Stopwatch(TurnObserver):
    def __init__(self) -> None:
        self.seconds: list[float] = []
        self._started = 0.0

    def event(self, event: Event) -> None:
        if isinstance(event, ToolStarted):
            self._started = time.perf_counter()
        elif isinstance(event, ToolFinished):
            assert event.outcome == "ok", event
            self.seconds.append(time.perf_counter() - self._started)


async def measure(kind: str, count: int) -> float:
    """Return the median in milliseconds. The home is not under /tmp, where it would need more mounts."""
    with tempfile.TemporaryDirectory(dir=Path.home(), prefix=".yabby-benchmark-") as folder:
        Path(folder, "config.toml").write_text(SETTINGS.format(kind=kind))
        model, stopwatch = ScriptedModel(), Stopwatch()
        app = App({**os.environ, "YABBY_HOME": folder}, models={"mock/test": model})
        try:
            for _ in range(count):
                model.script(calls("exec", command="true"), says("Done."))
                await app.session().say("go", stopwatch)
        finally:
            await app.close()
    return statistics.median(stopwatch.seconds) * 1000


if __name__ == "__main__":
    for each in ("bubblewrap", "landlock"):
        print(f"{each}: {asyncio.run(measure(each, int(sys.argv[1]) if sys.argv[1:] else 100)):.1f} ms")
