"""Search in ten years of made-up notes, and the cost of a turn in a very long session.

.venv/bin/python benchmarks/memory.py
"""

import asyncio
import random
import re
import statistics
import tempfile
import time
import tracemalloc
from collections.abc import Awaitable, Sequence
from datetime import date, timedelta
from itertools import accumulate
from pathlib import Path

import numpy as np

from yabby.app import App
from yabby.core.memory import Embedding
from yabby.core.prompt.request import Request
from yabby.core.protocols import ModelListener, Reply
from yabby.features.memory.service import MemoryService
from yabby.shared.embedders import Embedders
from yabby.testing import ScriptedModel, says

DAYS, LINES = 3_650, 100_000
chance = random.Random(1)
WORDS = ["".join(chance.choices("abcdefghiklmnoprstuw", k=chance.randint(3, 9))) for _ in range(30_000)]
HAN = [chr(each) for each in chance.sample(range(0x4E00, 0x9FA5), 3_000)]
ZIPF = list(accumulate(1 / (rank + 3) for rank in range(len(WORDS))))


def sentence(words: int) -> str:
    """Half are English-like and half Chinese-like, with the usual skew toward common words."""
    if chance.random() < 0.5:
        return " ".join(chance.choices(WORDS, cum_weights=ZIPF, k=words))
    return "".join(chance.choices(HAN, cum_weights=ZIPF[: len(HAN)], k=2 * words))


class Noise:
    """Stands in for the embedding model, whose own time does not depend on the number of notes."""

    name, batch_size, needs_download, seconds_to_start = "noise", 64, False, 0

    async def embed(self, texts: Sequence[str]) -> list[Embedding]:
        noise, found = np.random.default_rng(chance.getrandbits(32)), []
        for text in texts:
            spans = [each.span() for each in re.finditer(r"[a-z]{1,6}|\S\S?", text)]
            tokens = noise.standard_normal((len(spans), 384), np.float32)
            found.append(Embedding(tokens.mean(axis=0).tobytes(), tokens.tobytes(), spans))
        return found


class Model(ScriptedModel):
    async def complete(self, request: Request, listener: ModelListener) -> Reply:
        return says(sentence(20))


async def milliseconds(work: Awaitable[object]) -> float:
    began = time.perf_counter()
    await work
    return 1000 * (time.perf_counter() - began)


async def search(home: Path) -> None:
    (folder := home / "workspace" / "memory").mkdir(parents=True)
    for day in range(DAYS):
        lines = [f"- {sentence(15)}\n" for _ in range(day, LINES, DAYS)]
        (note := folder / f"{date(2017, 1, 1) + timedelta(day)}.md").write_text("".join(lines))
    await asyncio.sleep(2)  # a file that has only just changed is always read again
    app = App({"YABBY_HOME": str(home)})
    searcher, sources = app.services[MemoryService].searcher("main"), app.services[MemoryService].sources("main")
    print(f"First index of {LINES:,} lines: {await milliseconds(searcher.catch_up(sources)) / 1000:.0f} s")
    for embedder in (None, Noise()):
        app.services[Embedders].current = lambda embedder=embedder: embedder
        if embedder:
            await searcher.fill(embedder)
        queries = [sentence(7) + chance.choice(["", "", " in May 2021"]) for _ in range(101)]
        times = sorted(
            [await milliseconds(app.services[MemoryService].search("main", each, 10, None)) for each in queries][1:]
        )
        print(f"Warm search, {'with' if embedder else 'no'} vectors: median {times[50]:.0f} ms, 95% {times[95]:.0f} ms")
    note.write_text(f"- a new line\n{note.read_text()}")
    began, facts = time.perf_counter(), await searcher.catch_up(sources)
    print(f"An edit: {facts['indexed']} line indexed, {1000 * (time.perf_counter() - began):.0f} ms")
    print(f"The index takes {app.services[MemoryService].path('main').stat().st_size / 1e6:.0f} MB")
    await app.close()
    app = App({"YABBY_HOME": str(home)})
    first = await milliseconds(app.services[MemoryService].search("main", "a line", 10, None))
    print(f"First search after a start: {first:.0f} ms")
    await app.close()


async def long_session(home: Path) -> None:
    """Cost rises and falls with each compaction, so each figure is for the 300 turns up to it."""
    app = App({"YABBY_HOME": str(home)}, models={"local/default": Model()})
    times, held = [], []
    for turn in range(1, 5_001):
        times.append(await milliseconds(app.session().say(sentence(20))))
        if turn % 20 == 0:
            tracemalloc.start()
            journal = app.store.journal("main", "main")
            held.append((tracemalloc.get_traced_memory()[0], len(journal.events)))
            tracemalloc.stop()
        if turn in (500, 5_000):
            (size, events), resident = max(held[-15:]), int(Path("/proc/self/statm").read_text().split()[1]) * 4096
            print(f"Turns up to {turn:,}: {statistics.median(times[-300:]):.1f} ms each")
            print(f"  session: {size / 1e6:.1f} MB in {events} events; process {resident / 1e6:.0f} MB")
    await app.close()


if __name__ == "__main__":
    for part in (long_session, search):
        with tempfile.TemporaryDirectory() as scratch:
            (Path(scratch) / "config.toml").write_text('[memory]\nembeddings = "off"\n')
            asyncio.run(part(Path(scratch)))
