"""One ordinary day, and the tokens that a provider would bill for it.

The day is played without its pauses. A job's prompt is sent as a message in a session of its own. Calls that an agent
adds by itself meanwhile are counted. Its heartbeat and nightly upkeep do not fall due, and are not counted.
"""

import asyncio
import json
from itertools import takewhile
from operator import eq

import tiktoken

from peer_agents.agents import Agent
from peer_agents.measures import Figures
from peer_agents.model import Asked, Model, Script
from peer_agents.running import started

CACHE_MINUTES, SHORTEST_CACHED, CACHED_PRICE = 5, 1024, 0.1

FILES = {
    "calendar.md": "".join(
        f"- {hour}:00 meeting {hour}, in room {hour % 4}, about the budget\n" for hour in range(9, 18)
    ),
    "report.md": "".join(
        f"Week {n}: sales were {n * 37 % 91} units, and returns fell by {n % 7}.\n" for n in range(120)
    ),
    "菜谱.md": "番茄炒蛋：两个番茄，三个鸡蛋，少许盐和糖。先炒蛋，再炒番茄，最后合在一起。\n" * 12,
    "todo.md": "- pay the water bill\n- return the library books\n- book a haircut\n",
}
SHORT = "All right."
LONG = "Here is how I see it. " + "The first option costs less, but it takes longer and leaves little slack. " * 8


def _read(*paths: str) -> Script:
    return Script(LONG.strip(), tuple(("read", {"path": each}) for each in paths))


def _write(path: str, lines: int) -> Script:
    return Script(
        "It is written.", (("write", {"path": path, "content": "One line of what was asked for.\n" * lines}),)
    )


DAY = [
    ("07:00", "brief", "Sum up my calendar and my to-do list.", _read("calendar.md", "todo.md")),
    ("07:40", "chat", "Good morning!", Script(SHORT)),
    ("07:41", "chat", "When is my first meeting?", _read("calendar.md")),
    ("07:43", "chat", "Should I cycle or take the bus?", Script(LONG.strip())),
    ("09:30", "chat", "What stands out in the sales report?", _read("report.md")),
    ("09:33", "chat", "Why did week 40 do so badly?", Script(LONG.strip())),
    ("09:36", "chat", "Draft a mail to the team about it.", _write("mail.md", 15)),
    ("09:38", "chat", "Make the mail shorter.", _write("mail-short.md", 6)),
    ("09:39", "chat", "Good, thanks.", Script(SHORT)),
    ("12:15", "chat", "中午吃什么好？", Script("番茄炒蛋怎么样？又快又简单。")),
    ("12:16", "chat", "菜谱里是怎么写的？", _read("菜谱.md")),
    ("12:18", "chat", "把要买的东西列个清单。", _write("shopping.md", 5)),
    ("15:00", "chat", "What is left on my list?", _read("todo.md")),
    ("15:02", "chat", "The bill is paid. Start a list of what is done.", _write("done.md", 2)),
    ("16:45", "chat", "How do I say no to a meeting, politely?", Script(LONG.strip())),
    ("16:47", "chat", "And if it is my boss?", Script(LONG.strip())),
    ("19:30", "chat", "Help me plan a weekend by the sea.", Script(LONG.strip())),
    ("19:33", "chat", "We would rather go by train.", Script(LONG.strip())),
    ("19:36", "chat", "Put the plan in a file.", _write("weekend.md", 25)),
    ("19:38", "chat", "Does it clash with anything?", _read("weekend.md", "calendar.md")),
    ("22:10", "chat", "Good night.", Script(SHORT)),
]


async def billed(agent: Agent, model: Model) -> Figures:
    for name, text in FILES.items():
        agent.write(agent.workspace / name, text)
    calls: list[tuple[int, Asked]] = []
    async with started(agent, model, agent.serve) as running:
        await running.until_ready()
        for clock, session, text, script in DAY:
            before = len(model.log)
            await running.turn(text, session, script)
            await asyncio.sleep(1)
            calls += [(60 * int(clock[:2]) + int(clock[3:]), each) for each in model.log[before:]]
    return _bill(calls)


def _bill(calls: list[tuple[int, Asked]]) -> Figures:
    """The cache holds a request for five minutes of the day, and serves the longest start that a later one shares."""
    encoding, sent, cached = tiktoken.get_encoding("o200k_base"), [], 0
    for minute, call in calls:
        body = json.loads(call.body)
        text = json.dumps([body.get("tools", []), body["messages"]], ensure_ascii=False, separators=(",", ":"))
        tokens = encoding.encode(text, disallowed_special=())
        starts = [sum(takewhile(bool, map(eq, tokens, x))) for at, x in sent if minute - at <= CACHE_MINUTES]
        cached += max((each for each in starts if each >= SHORTEST_CACHED), default=0)
        sent.append((minute, tokens))
    total = sum(len(tokens) for _, tokens in sent)
    return {"calls": len(calls), "tokens": total, "cached": cached, "billed": total - (1 - CACHED_PRICE) * cached}
