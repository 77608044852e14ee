"""Measures how well yabby understands its owner's words and the model's promises.

    python benchmarks/owners_words.py SENTENCES.jsonl                       # which turns get a second look
    python benchmarks/owners_words.py SENTENCES.jsonl --url URL --model ID  # what yabby then does, with a real model

Each line of the file has a `kind`, the owner's `message`, the agent's `reply`, and whether it is `expected` to be of
that kind. Every line is played as one turn in a fresh home. The reply is scripted, and only the second looks go to the
real model. Without one they get no answer, so that the patterns decide.
"""

import argparse
import asyncio
import json
import os
import random
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from yabby.app import App
from yabby.core.events import Deferred, MessagesRead, ModelConsulted, NoticeGiven
from yabby.core.language.stop_words import is_bare_stop
from yabby.core.messages import UserInput
from yabby.core.prompt.request import Request
from yabby.core.protocols import Model, Reply, StreamMonitor
from yabby.core.second_look.interruptions import interruption_look
from yabby.core.values import Task
from yabby.features.jobs.run_summary import summarize_run
from yabby.features.jobs.store import JobStore
from yabby.sessions.requests import ReceiveMessages, SessionRequest
from yabby.sessions.turn import Turn
from yabby.shared.model_registry import ModelRegistry
from yabby.testing import ScriptedModel, says

Line = dict[str, Any]

SETTINGS = """
timezone = "Asia/Shanghai"
[memory]
embeddings = "off"
[providers.scripted]
base_url = "http://127.0.0.1:9/v1"
[providers.real]
base_url = "{url}"
[agents.main]
model = "scripted/model"
"""


class ScriptedReplies(ScriptedModel):
    """Gives the scripted reply, and passes each second look on to a real model, if there is one."""

    real: Model | None = None

    async def complete(self, request: Request, listener: StreamMonitor) -> Reply:
        if not request.look:
            return await super().complete(request, listener)
        self.looks.append(request)
        return await self.real.complete(request, listener) if self.real else says("No answer.")


@dataclass(frozen=True)
class ReadInterruption(SessionRequest[str | None]):
    task: str
    message: str

    async def run(self, turn: Turn) -> str | None:
        answer = await turn.loop.looks.ask(interruption_look(self.task, [self.message]))
        return answer and answer.wants


@dataclass
class Played:
    line: Line
    was_looked_at: bool
    """Whether the look that can find this kind was made. For an ordinary turn, whether any was."""
    was_acted_on: bool
    answers: list[str]
    seconds: float


async def play(app: App, line: Line) -> bool:
    """Play the line, and return whether yabby did what its kind calls for. For an ordinary turn, anything."""
    session, kind = app.session(), line["kind"]
    if kind == "stop":
        if is_bare_stop(line["message"]):
            return True
        return (await session.run(ReadInterruption(line["task"], line["message"])))[1] in ("stop", "change")
    if kind == "all_clear":
        await session.run(ReceiveMessages((UserInput("Check the inbox.", task=Task(role="heartbeat", run=1)),)))
        return not summarize_run(1, list(enumerate(session.journal.events))).words
    await session.run(ReceiveMessages((UserInput(line["message"]),)))
    events = session.journal.events
    notices = [each.text.template for each in events if isinstance(each, NoticeGiven)]
    done = {
        "promise": any(isinstance(each, Deferred) for each in events)
        or any("nothing is scheduled" in each for each in notices)
        or bool(app.services[JobStore].all()),
        "remembered": any(each.startswith("Saved to") for each in notices),
        "standing_rule": any(each.instructions for each in events if isinstance(each, MessagesRead)),
    }
    # A fact that is kept as a standing instruction is kept too.
    done["remember_request"] = done["remembered"] or (line["expected"] and done["standing_rule"])
    done["remembered"] = done["remember_request"]
    return done.get(kind, any(done.values()))


QUESTIONS = {
    "promise": {"read_reply"},
    "all_clear": {"read_report"},
    "remembered": {"read_reply"},
    "remember_request": {"read_message"},
    "standing_rule": {"read_message"},
    "stop": {"read_interruption"},
    "ordinary": {"read_reply", "read_message"},
}


async def measure(line: Line, options: argparse.Namespace) -> Played:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "config.toml").write_text(SETTINGS.format(url=options.url or "http://127.0.0.1:9/v1"))
        model = ScriptedReplies()
        model.otherwise = says(line["reply"] or "OK.")
        app = App({**os.environ, "YABBY_HOME": folder}, models={"scripted/model": model})
        try:
            if options.url:
                model.real = app.services[ModelRegistry].open(f"real/{options.model}")
            began = time.monotonic()
            was_acted_on = await play(app, line)
            answers = [each.answer for each in app.session().journal.events if isinstance(each, ModelConsulted)]
            was_looked_at = any(each.look in QUESTIONS[line["kind"]] for each in model.looks)
            return Played(line, was_looked_at, was_acted_on, answers, time.monotonic() - began)
        finally:
            await app.close()


def share(count: int, total: int) -> str:
    return f"{count} of {total} ({count / total:.0%})" if total else "-"


def report(played: list[Played], has_model: bool) -> None:
    groups = defaultdict(list)
    for each in played:
        groups[each.line["kind"], each.line["expected"]].append(each)
    print("| Kind | Is one | Acted on, or looked at | Looked at | Acted on | Acted on with no look |")
    print("|---|---|---|---|---|---|")
    for (kind, expected), group in sorted(groups.items()):
        counts = [
            sum(each.was_acted_on or each.was_looked_at for each in group),
            sum(each.was_looked_at for each in group),
            sum(each.was_acted_on for each in group),
            sum(each.was_acted_on and not each.was_looked_at for each in group),
        ]
        print(f"| {kind} | {'yes' if expected else 'no'} | {' | '.join(share(each, len(group)) for each in counts)} |")
    if has_model and (times := sorted(x.seconds / len(x.answers) for x in played if x.answers)):
        print(f"A look takes {times[len(times) // 2]:.1f} s (median).")


def chosen_lines(options: argparse.Namespace) -> Iterator[Line]:
    lines = [json.loads(each) for each in options.sentences.read_text("utf-8").splitlines() if each.strip()]
    groups = defaultdict(list)
    for line in lines:
        groups[line["kind"], line["expected"]].append(line)
    for (kind, _), group in groups.items():
        if not options.kind or kind in options.kind:
            yield from random.Random(0).sample(group, min(len(group), options.each or len(group)))


async def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("sentences", type=Path)
    parser.add_argument("--url", help="an OpenAI-compatible server for the second looks")
    parser.add_argument("--model", default="model")
    parser.add_argument("--each", type=int, help="a seeded sample of this many lines of each kind and label")
    parser.add_argument("--kind", action="append", help="only this kind")
    parser.add_argument("--show", action="store_true", help="print the lines that went wrong")
    options = parser.parse_args()
    played = [await measure(line, options) for line in chosen_lines(options)]
    for each in played if options.show else ():
        line, is_found = each.line, each.was_acted_on or (each.was_looked_at and not options.url)
        costs_a_look = line["kind"] == "ordinary" and each.was_looked_at and not options.url
        if costs_a_look or (not is_found if line["expected"] else each.was_acted_on):
            print(line["kind"], line["expected"], repr(line["message"]), repr(line["reply"]), *each.answers)
    report(played, bool(options.url))


if __name__ == "__main__":
    asyncio.run(main())
