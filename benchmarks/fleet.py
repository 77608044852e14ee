"""How far one gateway goes: many agents with a job each, all due in the same second. Linux only.

.venv/bin/python benchmarks/fleet.py [COUNT ...]
"""

import asyncio
import statistics
import sys
import tempfile
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path

from peer_agents.agents import Yabby
from peer_agents.measures import HELLO
from peer_agents.model import Model, Script
from peer_agents.running import Failed, Running, started
from yabby.app import App
from yabby.config.home import Home
from yabby.features.jobs.model import JobSpec
from yabby.features.jobs.service import JobService
from yabby.features.jobs.store import JobStore
from yabby.sessions.session import GatewayFinder
from yabby.shared.agents import Agents

JOB = "Write today's summary."
SCRIPT = Script("The summary is written.", (("write", {"path": "summary.md", "content": "All is well.\n"}),))


class Fleet(Yabby):
    port, serve = 9912, ("gateway", "--port", "9912")


async def run_jobs(running: Running, app: App) -> tuple[float, float]:
    """The seconds until all are done, and the longest that a chat's turn took meanwhile."""
    for each in app.config.current.agents:
        app.services[Agents].named(each)  # its first use is stored, which would make the jobs late
    running.model.scripts[JOB], due = (
        SCRIPT,
        datetime.now(UTC) + timedelta(seconds=3 + len(app.config.current.agents) / 100),
    )
    jobs = [
        app.services[JobService].draft(JobSpec(at=due.isoformat(), message=JOB, agent=each))
        for each in app.config.current.agents
    ]
    with app.store.transaction():
        for job in jobs:
            app.services[JobService].add(job)
    await app.services[GatewayFinder]().ask("nudge")
    await asyncio.sleep((due - datetime.now(UTC)).total_seconds() + 0.1)
    waits = []
    while app.services[JobStore].due() or app.services[JobStore].running():
        waits.append(await running.turn("hello", "meanwhile", HELLO))
        await asyncio.sleep(0.25)
    took = (datetime.now(UTC) - due).total_seconds()
    ends = [run.status for job in jobs for run in app.services[JobStore].runs(job.id, 2)]
    if ends != ["ok"] * len(jobs) or not all(
        (each / "summary.md").exists() for each in app.config.current.workspaces.values()
    ):
        raise Failed(f"Not every job ran once: {set(ends)}")
    return took, max(waits, default=0)


async def measure(count: int, folder: Path) -> str:
    agent, model = Fleet(Home.of({}).cache / "peers", folder), Model(Fleet.tools)
    agent.set_up()
    with (folder / ".yabby/config.toml").open("a") as settings:
        settings.writelines(f'[agents.a{n}]\nmodel = "mock/mock"\n' for n in range(1, count))
    began = time.perf_counter()
    async with model.serving(), started(agent, model, agent.serve) as running:
        await running.until_ready()
        await running.turn("hello", "chat", HELLO)
        start, before = time.perf_counter() - began, running.megabytes()
        turn = statistics.median([await running.turn("hello", "chat", HELLO) for _ in range(20)])
        app = App(agent.environment | {"YABBY_HOME": str(folder / ".yabby")})
        try:
            took, wait = await run_jobs(running, app)
        finally:
            await app.close()
        after, files = running.megabytes(), running.process.num_fds()
        await asyncio.sleep(10)
        used = running.cpu_seconds()
        await asyncio.sleep(20)
        idle = 100 * (running.cpu_seconds() - used) / 20
    cells = [f"{count:,}", f"{start:.1f}", f"{1000 * turn:.0f}", f"{took:.1f}", f"{wait:.1f}"]
    return f"| {' | '.join([*cells, f'{before:.0f}', f'{after:.0f}', str(files), f'{idle:.2f}'])} |"


if __name__ == "__main__":
    print("| Agents | First reply, s | Warm turn, ms | All jobs, s | Slowest turn meanwhile, s ", end="")
    print("| RSS before, MB | RSS after, MB | Open files | Idle CPU, % |")
    for each in map(int, sys.argv[1:] or (1, 100, 1000)):
        with tempfile.TemporaryDirectory() as home:
            print(asyncio.run(measure(each, Path(home))), flush=True)
