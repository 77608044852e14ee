"""An agent's processes, seen from outside."""

import asyncio
import subprocess
import time
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress

import aiohttp
import psutil

from peer_agents.agents import Agent
from peer_agents.model import Model, Script

PATIENCE = 600
EMBEDDER = "yabby.models.embedding.worker"


class Failed(Exception):
    pass


class Running:
    def __init__(self, agent: Agent, model: Model, process: psutil.Process, http: aiohttp.ClientSession) -> None:
        self.agent, self.model, self.process, self._http = agent, model, process, http

    async def until_ready(self) -> None:
        async with asyncio.timeout(PATIENCE):
            while self.process.status() != psutil.STATUS_ZOMBIE:
                with suppress(aiohttp.ClientError):
                    async with self._http.get(self.agent.ready) as response:
                        if response.ok:
                            return
                await asyncio.sleep(0.02)
        raise Failed(f"{self.agent.name} did not start: {(self.agent.home / 'output').read_text()[-2000:]}")

    async def turn(self, text: str, session: str, script: Script) -> float:
        """The seconds that it takes through the HTTP API. The reply must be the script's."""
        self.model.scripts[text] = script
        (body, headers), began = self.agent.request(text, session), time.perf_counter()
        async with self._http.post("/v1/chat/completions", json=body, headers=headers) as response:
            answer = await response.json(content_type=None)
        if not response.ok or script.reply not in answer["choices"][0]["message"]["content"]:
            raise Failed(f"{self.agent.name} answered {text!r} with {response.status} {answer}")
        return time.perf_counter() - began

    def processes(self) -> list[psutil.Process]:
        found = [self.process, *self.process.children(recursive=True)]
        return [each for each in found if each.status() != psutil.STATUS_ZOMBIE]

    def megabytes(self, of_embedder: bool = False) -> float:
        return sum(x.memory_info().rss for x in self.processes() if (EMBEDDER in x.cmdline()) == of_embedder) / 1e6

    def cpu_seconds(self) -> float:
        return sum(sum(each.cpu_times()[:4]) for each in self.processes())


@asynccontextmanager
async def started(agent: Agent, model: Model, arguments: Sequence[str]) -> AsyncIterator[Running]:
    with (agent.home / "output").open("a") as output:
        streams = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": output}
        process = psutil.Popen([*agent.program, *arguments], cwd=agent.home, env=agent.environment, **streams)
    limits = {"timeout": aiohttp.ClientTimeout(PATIENCE), "connector": aiohttp.TCPConnector(limit=0)}
    try:
        async with aiohttp.ClientSession(f"http://127.0.0.1:{agent.port}", **limits) as http:
            yield Running(agent, model, process, http)
    finally:
        family = [process, *process.children(recursive=True)]
        process.terminate()
        for each in (await asyncio.to_thread(psutil.wait_procs, family, 20))[1]:
            each.kill()


async def terminal_turn(agent: Agent, model: Model, session: str, has_gateway: bool) -> float:
    """The seconds from starting the command to its end."""
    model.scripts["hello"] = script = Script("Hello there.")
    command, began = [*agent.program, *agent.terminal("hello", session, has_gateway)], time.perf_counter()
    options = {"cwd": agent.home, "env": agent.environment, "stdin": subprocess.DEVNULL, "timeout": PATIENCE}
    done = await asyncio.to_thread(subprocess.run, command, capture_output=True, text=True, **options)
    if done.returncode or script.reply not in done.stdout:
        raise Failed(f"{agent.name} in a terminal: {done.stdout[-1000:]}{done.stderr[-1000:]}")
    return time.perf_counter() - began
