"""Gives everyday tasks to yabby, or to nanobot, on a real model, and grades them by code.

.venv/bin/python benchmarks/tasks.py --model llamacpp/SmolLM3-3B [--agent nanobot] [--set held-out] [--only NAME ...]

The model is named as in config.toml, and its provider's address and key come from your own settings. A hosted model
costs money. Each task gets a fresh home. Nobody answers a request for approval, so a task that needs one fails.
"""

import argparse
import importlib
import os
import shutil
import sys
import tempfile
from functools import partial
from pathlib import Path

from everyday.players import PLAYERS, Player
from everyday.task import Task
from peer_agents import installing
from yabby.config.home import Home
from yabby.config.loader import load
from yabby.models.catalog import resolve
from yabby.models.providers import Provider

SETS = {"tuning": "everyday.tuning", "held-out": "everyday.held_out"}
WARM_UP, WARM_UP_SECONDS = Task("warm-up", "Hello", ()), 3600
"""Not graded. A model on this computer needs minutes to read an agent's prompt for the first time."""


def main() -> None:
    home = Home.of(os.environ)
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--model", required=True, help="provider/model")
    parser.add_argument("--agent", default="yabby", choices=PLAYERS)
    parser.add_argument("--set", default="tuning", choices=SETS)
    parser.add_argument("--only", nargs="+", metavar="NAME", help="the tasks to run")
    parser.add_argument("--seconds", type=float, default=180, help="the time allowed for one message")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="keep each task's home there")
    parser.add_argument("--cache", type=Path, default=home.cache / "peers", help="where nanobot is kept")
    options = parser.parse_args()
    providers = load(home, os.environ).providers
    name, _, model = resolve(options.model, providers).partition("/")
    if options.agent == "nanobot":
        if providers[name].api != "openai-chat" or not providers[name].base_url:
            sys.exit(
                "nanobot is given the model through OpenAI's Chat Completions, which this provider does not serve."
            )
        installing.install("nanobot", options.cache)
        installing.install_tokenizers(options.cache)
    tasks = [x for x in importlib.import_module(SETS[options.set]).TASKS if not options.only or x.name in options.only]
    player = partial(_play, PLAYERS[options.agent], options.cache.resolve(), providers[name], model)
    player(WARM_UP, WARM_UP_SECONDS, None)
    passed = sum(player(task, options.seconds, options.keep) for task in tasks)
    print(f"{options.agent} on {name}/{model}: {passed} of {len(tasks)} {options.set} tasks")


def _play(
    player: type[Player], cache: Path, provider: Provider, model: str, task: Task, seconds: float, keep: Path | None
) -> bool:
    # Every task has the same path. A prompt may name it, and the server can then reuse what it has read.
    folder = Path(tempfile.gettempdir(), f"tasks-{player.kind.name}-{os.getuid()}")
    folder.mkdir(0o700)
    try:
        outcome = player(player.kind(cache, folder), provider, model, seconds).play(task)
        has_passed = all(check(outcome) for check in task.checks)
        if keep:
            shutil.copytree(folder, keep / task.name, symlinks=True, dirs_exist_ok=True)
    finally:
        shutil.rmtree(folder)
    if task.checks:
        took, reply = (outcome.ended - outcome.began).total_seconds(), " ".join(outcome.reply.split())[:160]
        print(f"{'pass' if has_passed else 'FAIL'}  {task.name}  ({took:.0f} s)  {reply}", flush=True)
    return has_passed


if __name__ == "__main__":
    main()
