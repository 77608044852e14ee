"""Gives one task to yabby or to nanobot in a fresh home, through its terminal command, and collects the outcome."""

import json
import os
import subprocess
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from itertools import islice
from typing import Any, ClassVar

import tomlkit
from cronsim import CronSim

from everyday import site
from everyday.task import Outcome, ScheduledJob, Task
from peer_agents.agents import Agent, Nanobot, Yabby
from yabby.core.language.times import parse_duration
from yabby.models.providers import Provider

_OWNER = "# Owner\n\n- Name: Sam\n"
_RUNS = 7


@dataclass
class Player:
    """Both agents keep their defaults, but for the model, the search engine, and the way to the benchmark's site."""

    kind: ClassVar[type[Agent]]
    note_files: ClassVar[tuple[str, ...]]
    """Patterns, from the workspace, of the files that hold its memory and rules."""

    agent: Agent
    provider: Provider
    model: str
    seconds: float
    """The time allowed for one message."""

    def play(self, task: Task) -> Outcome:
        self.agent.environment["TZ"] = "UTC"
        self._set_up(task)
        for name, text in {"USER.md": _OWNER, **task.files}.items():
            self.agent.write(self.agent.workspace / name, text)
        before, began, reply = set(self._notes()), datetime.now(UTC), ""
        with site.serving(task.pages), suppress(subprocess.TimeoutExpired):  # what it did in time still counts
            if task.earlier:
                self._say(task.earlier)
            reply = self._say(task.message.replace("{site}", site.URL))
        notes = "\n".join(each for each in self._notes() if each not in before)
        return Outcome(self.agent.workspace, reply, tuple(self._jobs()), notes, began, datetime.now(UTC))

    def _notes(self) -> list[str]:
        files = [each for pattern in self.note_files for each in self.agent.workspace.glob(pattern)]
        return [line for each in files for line in each.read_text("utf-8", errors="replace").splitlines()]

    def _run(self, *arguments: str) -> str:
        options = {"cwd": self.agent.home, "env": self.agent.environment, "stdin": subprocess.DEVNULL}
        command = [*self.agent.program, *arguments]
        return subprocess.run(command, capture_output=True, text=True, timeout=self.seconds, **options).stdout

    def _set_up(self, task: Task) -> None:
        raise NotImplementedError

    def _say(self, text: str) -> str:
        raise NotImplementedError

    def _jobs(self) -> list[ScheduledJob]:
        raise NotImplementedError


class YabbyPlayer(Player):
    kind, note_files = Yabby, ("[A-Z]*.md", "memory/*.md")

    def _set_up(self, task: Task) -> None:
        self.agent.set_up()
        provider = self.provider
        self.agent.environment |= {name: value for name, value in os.environ.items() if name.startswith("HF_")}
        table = {"api": provider.api, "base_url": provider.base_url, "api_key": provider.api_key}
        settings = {
            "providers": {provider.name: {name: value for name, value in table.items() if value}},
            "agents": {"main": {"model": f"{provider.name}/{self.model}"}},
            "web": {"search": "searxng", "search_url": site.URL, "allow_private": [site.HOST]},
        }
        self.agent.write(".yabby/config.toml", tomlkit.dumps(settings))
        self.agent.write(self.agent.workspace / "IDENTITY.md", "# Identity\n\n- Name: Yabby\n")
        if task.old_note:
            self.agent.write(self.agent.workspace / f"memory/{_ten_days_ago():%F}.md", f"- {task.old_note}\n")

    def _say(self, text: str) -> str:
        return str(self._json("agent", "-m", text, "--session", "task").get("reply") or "")

    def _json(self, *arguments: str) -> Any:
        return json.loads(self._run(*arguments, "--json") or "{}")

    def _notes(self) -> list[str]:
        return [*super()._notes(), *self._run("rules", "list", "--json").splitlines()]

    def _jobs(self) -> list[ScheduledJob]:
        jobs = {}
        for event in self._json("sessions", "history", "task"):  # a reminder may wait inside its conversation
            if event.get("kind") == "deferred" and event.get("until"):
                jobs[event["id"]] = ScheduledJob((datetime.fromisoformat(event["until"]),), event["what"])
        for job in filter(lambda each: each["next_run"], self._json("cron", "list")):
            first, schedule = datetime.fromisoformat(job["next_run"]), job["schedule"]
            period = parse_duration(schedule.removeprefix("every ")) if schedule.startswith("every ") else None
            cron = schedule if len(schedule.split()) == 5 else None
            jobs[job["id"]] = ScheduledJob(_runs(first, period, cron), f"{job['name']} {job['say']} {job['message']}")
        return list(jobs.values())


class NanobotPlayer(Player):
    kind, note_files = Nanobot, ("[A-Z]*.md", "memory/*.md")

    def _set_up(self, task: Task) -> None:
        self.agent.set_up()
        # Its own time limits are made for hosted models, and would end a call while the prompt is still being read.
        limits = ("NANOBOT_OPENAI_COMPAT_TIMEOUT_S", "NANOBOT_STREAM_IDLE_TIMEOUT_S", "NANOBOT_LLM_TIMEOUT_S")
        self.agent.environment |= dict.fromkeys(limits, "3600")
        settings = {
            "agents": {"defaults": {"model": self.model, "provider": "custom"}},
            "providers": {"custom": {"apiBase": self.provider.base_url, "apiKey": self.provider.api_key or ""}},
            "tools": {
                "ssrfWhitelist": ["127.0.0.1/32"],
                "web": {"search": {"provider": "searxng", "baseUrl": site.URL}, "fetch": {"useJinaReader": False}},
            },
        }
        self.agent.write(".nanobot/config.json", json.dumps(settings))
        if task.old_note:
            entry = {"cursor": 1, "timestamp": f"{_ten_days_ago():%F %H:%M}", "content": task.old_note}
            self.agent.write(self.agent.workspace / "memory/history.jsonl", f"{json.dumps(entry)}\n")

    def _say(self, text: str) -> str:
        self._run("agent", "-m", text, "-s", "cli:task")
        sessions = [each for each in self.agent.home.rglob("*.jsonl") if "sessions" in each.parts]
        messages = [json.loads(line) for each in sessions for line in each.read_text("utf-8").splitlines()]
        return next((str(x.get("content") or "") for x in reversed(messages) if x.get("role") == "assistant"), "")

    def _jobs(self) -> list[ScheduledJob]:
        folder, stored = self.agent.workspace / "cron", {}
        if (file := folder / "jobs.json").exists():
            stored = {each["id"]: each for each in json.loads(file.read_text("utf-8"))["jobs"]}
        if (file := folder / "action.jsonl").exists():  # where it keeps changes while no gateway runs
            for change in map(json.loads, file.read_text("utf-8").splitlines()):
                if change["action"] == "del":
                    stored.pop(change["params"]["job_id"], None)
                else:
                    stored[change["params"]["id"]] = change["params"]
        return [_nanobot_job(each) for each in stored.values() if each["payload"]["kind"] == "agent_turn"]


def _nanobot_job(job: dict[str, Any]) -> ScheduledJob:
    schedule, now = {name.replace("_", "").lower(): value for name, value in job["schedule"].items()}, datetime.now(UTC)
    period = timedelta(milliseconds=schedule["everyms"]) if schedule.get("everyms") else None
    first = (
        datetime.fromtimestamp(schedule["atms"] / 1000, UTC) if schedule.get("atms") else now + (period or timedelta())
    )
    return ScheduledJob(_runs(first, period, schedule.get("expr")), f"{job['name']} {job['payload']['message']}")


def _runs(first: datetime, period: timedelta | None, cron: str | None) -> tuple[datetime, ...]:
    if cron:
        return tuple(islice(CronSim(cron, first - timedelta(seconds=1)), _RUNS))
    return tuple(first + period * at for at in range(_RUNS)) if period else (first,)


def _ten_days_ago() -> datetime:
    return datetime.now(UTC) - timedelta(10)


PLAYERS: dict[str, type[Player]] = {"yabby": YabbyPlayer, "nanobot": NanobotPlayer}
