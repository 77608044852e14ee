"""Speed and memory. Each measure checks that the work was really done."""

import asyncio
import statistics
import sys
import time
from itertools import pairwise

from peer_agents.agents import Agent
from peer_agents.model import Model, Script
from peer_agents.running import Failed, Running, started, terminal_turn

Figures = dict[str, float | str]

HELLO = Script("Hello there.")
STEPS, SESSIONS, IDLE_SECONDS, SETTLING_SECONDS = 20, 50, 60, 30


async def speed(agent: Agent, model: Model, terminal_turns: int) -> Figures:
    found: Figures = {}
    await terminal_turn(agent, model, "first", has_gateway=False)  # fills its caches of compiled code
    found["alone"] = await _terminal(agent, model, terminal_turns, has_gateway=False)
    async with started(agent, model, agent.serve) as running:
        await running.until_ready()
        await running.turn("hello", "warming", HELLO)
        await running.turn("hello", "warm", HELLO)
        found["hello"] = len(next(each for each in reversed(model.log) if each.is_scripted).body)
        found["turn"] = 1000 * statistics.median([await running.turn("hello", "warm", HELLO) for _ in range(20)])
        found["step"] = 1000 * statistics.median([gap for n in range(3) for gap in await _read_loop(running, n)])
        found["memory"], found["embedder"] = running.megabytes(), running.megabytes(of_embedder=True)
        if agent.has_embedder and not found["embedder"]:
            raise Failed(f"{agent.name} ran without its embedder")
        if agent.has_embedder:
            found["searching"] = await _peak_while_searching(running)
        found["client"] = await _terminal(agent, model, terminal_turns, has_gateway=True)
        found["crowd"] = await _crowd(running)
    return found


async def idling(agent: Agent, model: Model) -> Figures:
    async with started(agent, model, agent.reside or agent.serve) as running:
        if not agent.reside:
            await running.until_ready()
        await asyncio.sleep(SETTLING_SECONDS)
        before = running.cpu_seconds()
        await asyncio.sleep(IDLE_SECONDS)
        return {"idle": 100 * (running.cpu_seconds() - before) / IDLE_SECONDS, "idle memory": running.megabytes()}


async def _terminal(agent: Agent, model: Model, times: int, has_gateway: bool) -> float:
    return statistics.median([await terminal_turn(agent, model, f"t{has_gateway}", has_gateway) for _ in range(times)])


async def _read_loop(running: Running, number: int) -> list[float]:
    """The gaps between the requests of a turn that reads twenty files, one at a time."""
    files = {f"loop/{number}-{n}.txt": f"This is page {n} of book {number}." for n in range(STEPS)}
    for name, text in files.items():
        running.agent.write(running.agent.workspace / name, text)
    script, before = Script("All read.", tuple(("read", {"path": name}) for name in files)), len(running.model.log)
    await running.turn(f"Read book {number}", f"loop{number}", script)
    asked = [each for each in running.model.log[before:] if each.is_scripted]
    if len(asked) != STEPS + 1 or not all(text.encode() in asked[-1].body for text in files.values()):
        raise Failed(f"{running.agent.name} did not read all {STEPS} files")
    await asyncio.sleep(4)  # some review a long turn in the background
    return [later.at - earlier.at for earlier, later in pairwise(asked)]


async def _peak_while_searching(running: Running) -> float:
    """The most megabytes that the gateway and its embedder hold together, in turns that each search the notes."""
    peak = 0.0
    for days in range(1, 11):
        question = f"How long did I spend on the garden and the tax return {days} days ago?"
        turn = asyncio.create_task(running.turn(question, f"search{days}", HELLO))
        while not turn.done():
            await asyncio.sleep(0.002)
            peak = max(peak, running.megabytes() + running.megabytes(of_embedder=True))
        await turn
    return peak


async def _crowd(running: Running) -> float | str:
    slow, began = Script("Thought it over.", seconds=1), time.perf_counter()
    turns = (running.turn("Think it over", f"crowd{n}", slow) for n in range(SESSIONS))
    if failed := [x for x in await asyncio.gather(*turns, return_exceptions=True) if isinstance(x, Exception)]:
        print(f"{running.agent.name}, in a crowd: {failed[0]!r}", file=sys.stderr)
        return f"{len(failed)} refused"
    return time.perf_counter() - began
