"""What skills cost a turn, and what a script's call to a tool costs.

.venv/bin/python benchmarks/skills.py
"""

import asyncio
import os
import statistics
import tempfile
from pathlib import Path

from memory import WORDS, chance, milliseconds, sentence
from yabby.app import App
from yabby.testing import ScriptedModel, calls


def open_home(home: Path) -> tuple[App, ScriptedModel]:
    (home / "config.toml").write_text('[memory]\nembeddings = "off"\n')
    environment, model = {"YABBY_HOME": str(home), "PATH": os.environ["PATH"]}, ScriptedModel()
    return App(environment, models={"local/default": model}), model


async def turns(home: Path, count: int) -> None:
    for number in range(count):
        name = f"{chance.choice(WORDS)}-{number}"
        (folder := home / "skills" / name).mkdir(parents=True)
        (folder / "SKILL.md").write_text(f"---\nname: {name}\ndescription: {sentence(30)}\n---\n{sentence(500)}\n")
    app, model = open_home(home)
    first = await milliseconds(app.session().say("hello"))
    times = [await milliseconds(app.session().say(sentence(15))) for _ in range(21)]
    print(
        f"{count:,} skills: hello is {model.requests[0].size:,} tokens; a turn takes "
        f"{statistics.median(times):.0f} ms, and a process's first {first:.0f} ms"
    )
    await app.close()


async def script(home: Path, count: int) -> None:
    (tools := home / "workspace" / "tools").mkdir(parents=True)
    loop = f"""for n in $(seq {count}); do call_tool read '{{"path": "SOUL.md"}}' >/dev/null || exit; done; echo OK"""
    (tools / "loop.sh").write_text(f"# description: Loops.\n{loop}\n")
    app, model = open_home(home)
    await app.session().say("hello")
    model.script(calls("loop"))
    spent = await milliseconds(app.session().say("go"))
    assert model.requests[-1].messages[-1].text == "OK"
    print(f"A script that makes {count} calls: {spent / count:.0f} ms each")
    await app.close()


if __name__ == "__main__":
    for part, count in ((turns, 0), (turns, 10), (turns, 300), (turns, 1_000), (script, 100), (script, 900)):
        with tempfile.TemporaryDirectory() as scratch:
            asyncio.run(part(Path(scratch), count))
