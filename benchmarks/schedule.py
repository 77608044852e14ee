"""What an idle gateway costs, how punctual it is, and how it takes many jobs and sub-agents at once. Linux only.

.venv/bin/python benchmarks/schedule.py
"""

import asyncio
import re
import statistics
import sys
import tempfile
import time
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path

from yabby.features.jobs.service import JobService
from yabby.features.jobs.store import JobStore

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from support.gateway_homes import GatewayProcess
from support.model_apis.base import ApiReply, use
from support.polling import until
from yabby.app import App
from yabby.features.jobs.model import JobSpec

IDLE_SECONDS = 120


def wakes(pid: int) -> int:
    """How often any of the process's threads has gone to sleep."""
    threads = (each.read_text() for each in Path(f"/proc/{pid}/task").glob("*/status"))
    return sum(int(re.search(r"^voluntary_ctxt_switches:\s*(\d+)", each, re.M)[1]) for each in threads)


async def run_jobs(served: GatewayProcess, seconds: list[float], **what: str) -> list[tuple[datetime, datetime]]:
    """Returns each job's slot and claim, once all have run."""
    app, start = App(served.environment), datetime.now(UTC)
    jobs = [
        app.services[JobService].draft(JobSpec(at=(start + timedelta(seconds=each)).isoformat(), **what))
        for each in seconds
    ]
    with app.store.transaction():
        for job in jobs:
            app.services[JobService].add(job)
    await served.remote.ask("nudge")
    while app.services[JobService].own() or app.services[JobStore].running():
        await asyncio.sleep(0.25)
    runs = [run for job in jobs for run in app.services[JobStore].runs(job.id, 2)]
    assert [each.status for each in runs] == ["ok"] * len(jobs)
    await app.close()
    return [(each.slot, each.at) for each in runs]


def main(served: GatewayProcess) -> None:
    served.table = ""  # a chat app's long poll wakes it too
    served.configure()
    served.serve()
    served.run("agent", "-m", "hello")
    time.sleep(30)  # for the connection to the model to be closed
    before = wakes(served.process.pid)
    time.sleep(IDLE_SECONDS)
    print(f"Idle for {IDLE_SECONDS} s: woken {wakes(served.process.pid) - before} times")

    lags = [(at - slot).total_seconds() for slot, at in asyncio.run(run_jobs(served, [*range(2, 23)], say="tea"))]
    print(f"A reminder is claimed after a median of {statistics.median(lags):.3f} s, and at most {max(lags):.3f} s")

    for count in (100, 1000):
        slot = asyncio.run(run_jobs(served, [10] * count, message="Work"))[0][0]
        print(f"{count:,} model jobs in one second: all done after {(datetime.now(UTC) - slot).total_seconds():.1f} s")

    slow = replace(served.server.render(ApiReply("Gist."), {"model": "test"}), seconds=1)
    served.server.script(
        ApiReply(calls=[x for n in range(80) for x in use("sessions_spawn", task=f"paper {n}").calls]), *[slow] * 80
    )
    asked, began = len(served.server.requests), time.monotonic()
    served.start("agent", "-m", "survey", "--session", "survey")
    until(lambda: len(served.server.requests) == asked + 82)
    print(f"80 one-second sub-agents, 8 at once: {time.monotonic() - began:.1f} s")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        home = GatewayProcess(Path(folder))
        try:
            main(home)
        finally:
            home.close()
