"""What a small change to a large file costs, and what months of heartbeats leave in the home.

.venv/bin/python benchmarks/growth.py [saves | heartbeats]
"""

import asyncio
import random
import sqlite3
import statistics
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Awaitable, Callable
from contextlib import closing
from pathlib import Path

from yabby.core.prompt.request import Request, ToolMessage
from yabby.core.protocols import ModelListener, Reply
from yabby.testing import calls, says

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from support.fake_models import HoldableModel
from support.gateway_homes import GatewayHome
from support.homes import Home

FILE_BYTES, SAVES = 5_000_000, 10
HEARTBEATS_A_DAY, MONTHS = 6, 3
HEARTBEATS_A_YEAR = 48 * 365
"""At the default interval. The benchmark's own is longer, so that it ends within minutes."""

chance = random.Random(1)
WORDS = ["".join(chance.choices("abcdefghiklmnoprstuw", k=chance.randint(3, 9))) for _ in range(30_000)]


def sentence() -> str:
    return " ".join(chance.choices(WORDS, k=11))


def large_text() -> str:
    return "".join(f"- {sentence()}\n" for _ in range(FILE_BYTES // 80))


def stored_bytes(home: Home) -> Counter[str]:
    """Return the bytes of each database's tables, and of all other files. Free pages are reused, so do not count."""
    sizes = Counter[str]()
    for path in (each for each in home.root.rglob("*") if each.is_file()):
        if path.suffix == ".db":
            with closing(sqlite3.connect(path)) as database:
                pages, free, size = (
                    database.execute(f"PRAGMA {each}").fetchone()[0]
                    for each in ("page_count", "freelist_count", "page_size")
                )
            sizes[path.name if path.parent == home.root else "index"] += (pages - free) * size
        elif not path.name.endswith(("-wal", "-shm")):
            sizes["other files"] += path.stat().st_size
    return sizes


def growth(before: Counter[str], after: Counter[str], count: int) -> str:
    return ", ".join(f"{name} {(after[name] - before[name]) / count:,.0f} B" for name in sorted(after))


async def measure(home: Home, title: str, save: Callable[[], Awaitable[object]]) -> None:
    await asyncio.sleep(2)  # a file that has only just changed is always read again
    await save()
    before, times = stored_bytes(home), []
    for _ in range(SAVES):
        began = time.perf_counter()
        await save()
        times.append(1000 * (time.perf_counter() - began))
    print(f"{title}: median {statistics.median(times):,.0f} ms a turn; {growth(before, stored_bytes(home), SAVES)}")


async def saves(folder: Path) -> None:
    home = Home(folder)
    for name in ("MEMORY.md", "memory/projects.md", "table.csv"):
        home.put(name, large_text())

    async def turn(*replies: Reply) -> None:
        """Each turn has a conversation of its own, whose prompt is built anew."""
        home.clock.advance(60)
        home.model.script(*replies, says("Done."))
        result = await home.say("go on", session=sentence())
        assert result.status == "done", result
        assert not any(each.startswith(("Error", "Not")) for each in home.results()), home.results()

    def some_line(name: str) -> str:
        text = home.text(name)
        start = text.index("\n", chance.randrange(FILE_BYTES // 4, FILE_BYTES // 2)) + 1
        return text[start : text.index("\n", start)]

    def edit(name: str) -> Awaitable[None]:
        return turn(calls("edit", path=name, old_text=some_line(name), new_text=f"- {sentence()}"))

    async def edit_by_hand() -> None:
        home.put("MEMORY.md", home.text("MEMORY.md").replace(some_line("MEMORY.md"), f"- {sentence()}"))
        await turn()

    await measure(home, "No save", turn)
    await measure(home, "`remember` into MEMORY.md", lambda: turn(calls("remember", text=sentence())))
    await measure(home, "The owner edits a line of MEMORY.md", edit_by_hand)
    for name in ("MEMORY.md", "memory/projects.md", "table.csv"):
        await measure(home, f"`edit` of a line of {name}", lambda name=name: edit(name))
    for name in ("table.csv", "memory/projects.md"):
        append = calls("exec", command=f"date +%N >> {name}")
        await measure(home, f"A command appends to {name}", lambda append=append: turn(append))
    await home.close()


class ChecksWithACommand(HoldableModel):
    command = ""

    async def complete(self, request: Request, listener: ModelListener) -> Reply:
        if not request.tools or any(isinstance(each, ToolMessage) for each in request.messages):
            return says("HEARTBEAT_OK")
        return calls("exec", command=self.command)


async def heartbeats(folder: Path, command: str) -> None:
    home = GatewayHome(folder)
    home.model = ChecksWithACommand()
    home.model.command = command
    home.configure(agent=f'heartbeat = "{24 // HEARTBEATS_A_DAY}h"\nactive_hours = "00:00-24:00"')
    home.put("HEARTBEAT.md", "- Tell me if the disk is nearly full.\n")
    await home.start()
    print(f"Heartbeats that run `{command}`:")
    for month in range(1, MONTHS + 1):
        before = stored_bytes(home)
        assert await home.run_for(30 * 86_400) == []
        after, count = stored_bytes(home), 30 * HEARTBEATS_A_DAY
        assert home.runs("heartbeat:main")[-1].report.did[0] == f"run {command}"
        yearly = (after.total() - before.total()) / count * HEARTBEATS_A_YEAR / 1e6
        print(f"  month {month}, each: {growth(before, after, count)}; {yearly:.1f} MB a year at one every 30 minutes")
    await home.end()


if __name__ == "__main__":
    parts = {
        "saves": [saves],
        "heartbeats": [lambda x: heartbeats(x, "df -h"), lambda x: heartbeats(x, "date +%N > last-check.txt")],
    }
    for part in (each for name in sys.argv[1:] or parts for each in parts[name]):
        with tempfile.TemporaryDirectory() as scratch:
            asyncio.run(part(Path(scratch)))
