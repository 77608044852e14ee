"""Runs yabby beside nanobot, and on request OpenClaw and Hermes, against one scripted model. Linux only.

.venv/bin/python benchmarks/peers.py [--with openclaw hermes] [--only speed day idle] [--rounds N]

The peers are installed first. All the rest happens in a network namespace that has only loopback, one agent at a time.
The ratios are those of yabby with notes to nanobot.
"""

import argparse
import asyncio
import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import median

from peer_agents import day, installing, measures
from peer_agents.agents import Agent, Hermes, Nanobot, OpenClaw, Yabby, YabbyWithNotes
from peer_agents.measures import Figures
from peer_agents.model import Model
from peer_agents.running import Failed
from yabby.config.home import Home

PEERS = {"nanobot": Nanobot, "openclaw": OpenClaw, "hermes": Hermes}
PARTS = ("speed", "day", "idle")
ROWS = {  # what it is, its format, and the ratio to nanobot that yabby with notes is to reach
    "hello": ('Request for "hello", bytes', ",.0f", 0.22),
    "turn": ("Warm turn, ms", ",.0f", 0.18),
    "step": ("Tool step, ms", ",.1f", 0.45),
    "memory": ("RSS after those turns, MB", ",.0f", None),
    "embedder": ("RSS of the embedder, MB", ",.0f", None),
    "searching": ("RSS of both while memory is searched, MB", ",.0f", None),
    "client": ("Terminal turn, gateway running, s", ".2f", 0.10),
    "alone": ("Terminal turn, no gateway, s", ".2f", 0.60),
    "crowd": ("50 sessions at once, 1 s model, s", ".1f", 0.30),
    "calls": ("A day: model calls", ",.0f", None),
    "tokens": ("A day: input tokens", ",.0f", None),
    "cached": ("A day: of those, from the cache", ",.0f", None),
    "billed": ("A day: billed, with cached ones at a tenth", ",.0f", 0.45),
    "idle": ("Idle CPU, % of a core", ".2f", None),
    "idle memory": ("Idle RSS, MB", ",.0f", None),
}
LIMITS = {"searching": 260}  # in the row's own unit, since nanobot has no embedder to compare with


async def measure(kind: type[Agent], part: str, cache: Path) -> Figures:
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as home:
        agent, model = kind(cache, Path(home)), Model(kind.tools)
        async with model.serving():
            await asyncio.to_thread(agent.set_up)
            if part == "speed":
                return await measures.speed(agent, model, terminal_turns=3 if kind is OpenClaw else 7)
            return await (day.billed if part == "day" else measures.idling)(agent, model)


def medians(runs: list[Figures]) -> Figures:
    """A failure in any run stands for them all."""
    values = {key: [each[key] for each in runs if key in each] for run in runs for key in run}
    return {key: next((x for x in each if isinstance(x, str)), None) or median(each) for key, each in values.items()}


def table(found: dict[str, Figures]) -> str:
    def shown(value: float | str | None, form: str) -> str:
        return value if isinstance(value, str) else "" if value is None else format(value, form)

    lines = [["Measure", *found, "Ratio", "To reach", "Reached"], ["---"] * (len(found) + 4)]
    for key, (name, form, target) in ROWS.items():
        values = [each.get(key) for each in found.values()]
        ours, theirs = found[YabbyWithNotes.name].get(key), found[Nanobot.name].get(key)
        ratio = ours / theirs if theirs and all(isinstance(x, int | float) for x in (ours, theirs)) else None
        judged, limit, limit_form = (ours, LIMITS[key], form) if key in LIMITS else (ratio, target, ".2f")
        verdict = "" if limit is None else "yes" if isinstance(judged, int | float) and judged <= limit else "no"
        if any(each is not None for each in values):
            cells = [*(shown(x, form) for x in values), shown(ratio, ".3f"), shown(limit, limit_form), verdict]
            lines.append([name, *cells])
    return "\n".join(f"| {' | '.join(each)} |" for each in lines)


def enter_namespace(cache: Path, peers: list[str]) -> None:
    if not (shutil.which("unshare") and shutil.which("ip")):
        sys.exit("This needs Linux, with unshare (util-linux) and ip (iproute2).")
    for each in peers:
        installing.install(each, cache)
    installing.install_tokenizers(cache)
    with tempfile.TemporaryDirectory() as home:  # downloads the embedder
        (Path(home) / "workspace/memory").mkdir(parents=True)
        (Path(home) / "workspace/memory/note.md").write_text("A note.\n")
        index = [sys.executable, "-m", "yabby", "memory", "index"]
        subprocess.run(index, env=os.environ | {"YABBY_HOME": home}, check=True, stdout=subprocess.DEVNULL)
    unshare = ["unshare", "--net", *(["--map-root-user"] if os.geteuid() else [])]
    os.execvp("unshare", [*unshare, "sh", "-c", 'ip link set lo up && exec "$@"', "sh", *sys.orig_argv, "--inside"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--with", dest="more", nargs="+", default=[], choices=["openclaw", "hermes"])
    parser.add_argument("--only", nargs="+", default=PARTS, choices=PARTS)
    parser.add_argument("--rounds", type=int, default=5, help="how often the ratios of speed are measured")
    parser.add_argument("--cache", type=Path, default=Home.of(os.environ).cache / "peers", help="where peers are kept")
    parser.add_argument("--inside", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    cache, peers = options.cache.resolve(), ["nanobot", *options.more]
    if not options.inside:
        enter_namespace(cache, peers)
    os.environ["TIKTOKEN_CACHE_DIR"] = str(cache / "tiktoken")
    kinds, has_failed = [Yabby, YabbyWithNotes, *(PEERS[each] for each in peers)], False
    found: dict[str, list[Figures]] = {each.name: [] for each in kinds}
    runs = [(part, kind) for part in options.only for kind in kinds]
    if "speed" in options.only:  # a machine's speed drifts, so those whose ratio counts take turns
        runs += [("speed", YabbyWithNotes), ("speed", Nanobot)] * (options.rounds - 1)
    for part, kind in runs:
        try:
            found[kind.name].append(figures := asyncio.run(measure(kind, part, cache)))
            print(f"{kind.name}: {json.dumps(figures)}", file=sys.stderr)
        except (Failed, subprocess.SubprocessError, TimeoutError) as error:
            has_failed = True
            print(f"{kind.name}, {part}: {error!r}", file=sys.stderr)
    print(table({name: medians(each) for name, each in found.items()}))
    sys.exit(has_failed)


if __name__ == "__main__":
    main()
