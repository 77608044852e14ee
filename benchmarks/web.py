"""How long a short and a long chat take to open in Chromium, and how long the other pages take to be made.

.venv/bin/python benchmarks/web.py
"""

import asyncio
import statistics
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from support.gateway_homes import GatewayHome
from support.web_app import OwnerBrowser, chromium
from yabby.core.events import MessageReceived
from yabby.testing import calls, says

ROUNDS = 21
REPLY = "Here is **the list**:\n\n| Item | Count |\n|---|--:|\n| Tea | 2 |\n\n```python\nprint('done')\n```"
PAGES = (
    *("/xray?session=5000", "/memory", "/files", "/activity", "/schedule", "/usage", "/settings", "/sessions"),
    *("/sessions?q=absent", "/sessions?q=没有"),  # a search that finds nothing reads every message
)
SHOWN_AFTER = "performance.getEntriesByType('navigation')[0].loadEventEnd"


async def fill(resident: GatewayHome) -> None:
    """Each session is named by its size, and is one real turn over and over."""
    resident.put("list.txt", "tea\n" * 50)
    for _ in range(2):
        resident.model.script(calls("read", path="list.txt"), says(REPLY))
        await resident.say("What is on my list?", "pattern")
    events = resident.app.session("pattern").journal.events
    start = max(at for at, each in enumerate(events) if isinstance(each, MessageReceived))
    for size in (50, 5_000, 50_000):
        turns = events[start:] * -(-(size - start) // (len(events) - start))
        resident.app.store.journal("main", str(size)).append(resident.clock.now(), *events[:start], *turns)


async def main(resident: GatewayHome) -> None:
    await resident.start()
    await fill(resident)
    await resident.restart()
    async with chromium() as browser:
        page = await OwnerBrowser(browser, resident).open("/usage")
        times: dict[str, list[float]] = {"50": [], "5000": [], "50000": []}
        for _ in range(ROUNDS):
            for size, found in times.items():
                await page.goto(f"/chat?session={size}")
                found.append(await (await page.wait_for_function(SHOWN_AFTER)).json_value())
                await asyncio.sleep(0.2)
    for size, found in times.items():
        print(f"A chat of {int(size):,} events opens in {statistics.median(found):.0f} ms")
    for path in PAGES:
        seconds = []
        for _ in range(5):
            began = time.monotonic()
            (await resident.http.get(path)).raise_for_status()
            seconds.append(time.monotonic() - began)
        print(f"{path} is made in {1000 * statistics.median(seconds):.0f} ms")
    await resident.end()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        asyncio.run(main(GatewayHome(Path(folder))))
