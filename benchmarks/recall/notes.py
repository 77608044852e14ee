"""How well search and unasked recall find an owner's notes, with the local embedding model.

.venv/bin/python benchmarks/recall/notes.py [SET ...] [--words] [--without-pages]

A set is a name in the folder `sets`, or a file of that form. One with a file `SET.pages.json` beside it also gets those
pages on its subjects, which `write_pages.py` makes.
"""

import argparse
import asyncio
import json
import os
import tempfile
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path
from statistics import fmean
from typing import Any

from yabby.app import App
from yabby.features.memory.service import MemoryService
from yabby.features.memory.tools import MAX_HITS
from yabby.shared.embedders import Embedders
from yabby.testing import ScriptedModel

SETS = Path(__file__).parent / "sets"
DEFAULT = (*(f"paraphrases-held-out-{each}" for each in (1, 2, 3)), "across-days-held-out")


def set_file(name: str) -> Path:
    return Path(name) if name.endswith(".json") else SETS / f"{name}.json"


def lay_out(home: Path, files: Mapping[str, str]) -> None:
    for name, text in files.items():
        (path := home / "workspace" / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)


async def measure(home: Path, questions: list[dict[str, Any]]) -> dict[str, dict[str, list[float]]]:
    """Return each figure's value for each question, by the questions' category."""
    model, found = ScriptedModel(), defaultdict[str, dict[str, list[float]]](lambda: defaultdict(list))
    app = App({**os.environ, "YABBY_HOME": str(home)}, models={"local/default": model})
    memory = app.services[MemoryService]
    await memory.searcher("main").catch_up(memory.sources("main"))
    if embedder := app.services[Embedders].current():
        await memory.searcher("main").fill(embedder)
        assert not memory.searcher("main").fault, memory.searcher("main").fault
    for each in questions:
        each["category"] = {"para": "paraphrase", "cross": "paraphrase"}.get(each["category"], each["category"])
        figures, hits = found[each["category"]], await memory.search("main", each["q"], MAX_HITS, None)
        right = [[hit.path, hit.line] in each["evidence"] for hit in hits]
        figures["lines in a result"].append(len(hits))
        if each["evidence"]:
            figures["first"].append(any(right[:1]))
            figures["in the top five"].append(any(right[:5]))
            figures["share of the evidence"].append(sum(right) / len(each["evidence"]))
    for number, each in enumerate(questions):  # after the searches, which would find these conversations too
        before = len(model.requests)
        await app.session(str(number)).say(each["q"])
        recalled = "\n".join(model.requests[before].pieces("recall"))
        if each["evidence"]:
            shown = [f"{path}:{line} " in recalled for path, line in each["evidence"]]
            found[each["category"]]["share recalled unasked"].append(fmean(shown))
        else:
            found[each["category"]]["got notes unasked"].append(bool(recalled))
    await app.close()
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("sets", nargs="*", default=DEFAULT)
    parser.add_argument("--words", action="store_true", help="search by words alone")
    parser.add_argument("--without-pages", action="store_true")
    options = parser.parse_args()
    for path in map(set_file, options.sets):
        data, pages = json.loads(path.read_bytes()), path.with_suffix(".pages.json")
        with tempfile.TemporaryDirectory() as scratch:
            lay_out(home := Path(scratch), data["files"])
            lay_out(home, json.loads(pages.read_bytes()) if pages.exists() and not options.without_pages else {})
            (home / "config.toml").write_text(f'[memory]\nembeddings = "{"off" if options.words else "local"}"\n')
            print(path.stem)
            for category, figures in asyncio.run(measure(home, data["questions"])).items():
                shown = (
                    f"{name} {sum(values)} of {len(values)}"
                    if type(values[0]) is bool
                    else f"{name} {fmean(values):.2f}"
                    for name, values in figures.items()
                )
                print(f"  {category}: {', '.join(shown)}")


if __name__ == "__main__":
    main()
