"""Has a real model file a set's notes on subjects' pages, as the reflection does, and saves them as `SET.pages.json`.

.venv/bin/python benchmarks/recall/write_pages.py SET --url URL --model ID

The model sees the notes, and never the set's questions.
"""

import argparse
import asyncio
import json
import os
import tempfile
from pathlib import Path

from notes import lay_out, set_file

from yabby.app import App
from yabby.features.memory.reflection_job import Reflect
from yabby.features.memory.subject_page import FOLDER

SETTINGS = """
[providers.served]
base_url = "{url}"
[agents.main]
model = "served/{model}"
[memory]
embeddings = "off"
"""
NIGHTS = 3  # enough for the sets' lines


async def reflect(home: Path) -> None:
    app = App({**os.environ, "YABBY_HOME": str(home)})
    for _ in range(NIGHTS):
        await app.session().say("Good night.")  # there is no reflection on a day without a word
        result, _ = await app.session("reflection").run(Reflect(str(app.config.today())))
        print(*result.notices, sep="\n")
    await app.close()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("set")
    parser.add_argument("--url", required=True, help="an OpenAI-compatible server")
    parser.add_argument("--model", required=True)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        lay_out(home := Path(scratch), json.loads((path := set_file(options.set)).read_bytes())["files"])
        (home / "config.toml").write_text(SETTINGS.format(url=options.url, model=options.model))
        asyncio.run(reflect(home))
        pages = {f"{FOLDER}/{each.name}": each.read_text() for each in sorted((home / "workspace" / FOLDER).iterdir())}
    path.with_suffix(".pages.json").write_text(json.dumps(pages, ensure_ascii=False, indent=1) + "\n")


if __name__ == "__main__":
    main()
