"""How often the gateway offers the right skill beside a message, and how often it offers one needlessly.

.venv/bin/python benchmarks/recall/skill_offers.py [SET] [--made-up 450] [--words]

The skills are those in OpenClaw's npm package, which this fetches with npm, and any number of made-up ones.
"""

import argparse
import asyncio
import itertools
import json
import os
import re
import subprocess
import tarfile
import tempfile
from pathlib import Path
from statistics import fmean
from typing import Any

from notes import set_file

from yabby.app import App
from yabby.config.home import Home
from yabby.core import skill_file
from yabby.features.extensions.embeddings import ExtensionEmbeddings
from yabby.testing import ScriptedModel

PACKAGE = "openclaw@2026.9.6"
THINGS = "invoice photo playlist recipe flight parcel podcast budget ticket contract lamp garden diary stock map"
DEEDS = "archive compare export translate rename audit schedule share print merge tag backup sort chart sync"


def published_skills() -> dict[str, tuple[str, str]]:
    """Return each skill's description and body. Its requirements are left out, so that it can be offered here."""
    (cache := Home.of(os.environ).cache / "peers").mkdir(parents=True, exist_ok=True)
    if not (archive := cache / f"{PACKAGE.replace('@', '-')}.tgz").exists():
        subprocess.run(["npm", "pack", "--silent", PACKAGE], cwd=cache, check=True, stdout=subprocess.DEVNULL)
    skills = {}
    with tarfile.open(archive) as package:
        for member in package:
            if found := re.fullmatch(r"package/skills/([^/]+)/SKILL\.md", member.name):
                skill = skill_file.read(package.extractfile(member).read(), found[1])
                skills[found[1]] = skill.description, skill.body
    return skills


def made_up_skills(count: int) -> dict[str, tuple[str, str]]:
    return {
        f"{deed}-{thing}-{place}": (f"Use when the user wants to {deed} a {thing} at the {place}.", "Go step by step.")
        for place, deed, thing in list(itertools.product(("home", "office"), DEEDS.split(), THINGS.split()))[:count]
    }


async def offers(home: Path, messages: list[dict[str, Any]]) -> list[list[str]]:
    model, found = ScriptedModel(), []
    app = App({**os.environ, "YABBY_HOME": str(home)}, models={"local/default": model}, is_gateway=True)
    await app.session("first").say("hello")
    while app.services[ExtensionEmbeddings].is_filling:
        await asyncio.sleep(0.2)
    for number, each in enumerate(messages):
        before = len(model.requests)
        await app.session(str(number)).say(each["text"])
        found.append(re.findall(r"^- (\S+) \(", "\n".join(model.requests[before].pieces("note")), re.M))
    await app.close()
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("set", nargs="?", default="skills-held-out")
    parser.add_argument("--made-up", type=int, default=450)
    parser.add_argument("--words", action="store_true", help="match by words alone")
    options = parser.parse_args()
    messages = json.loads(set_file(options.set).read_bytes())["messages"]
    with tempfile.TemporaryDirectory() as home:
        for name, (description, body) in (published_skills() | made_up_skills(options.made_up)).items():
            (folder := Path(home, "skills", name)).mkdir(parents=True)
            (folder / "SKILL.md").write_text(f"---\nname: {name}\ndescription: {json.dumps(description)}\n---\n{body}")
        Path(home, "config.toml").write_text(f'[memory]\nembeddings = "{"off" if options.words else "local"}"\n')
        results = list(zip(messages, asyncio.run(offers(Path(home), messages)), strict=True))
    for language in ("en", "zh"):
        right = [
            bool({*x["skills"]} & {*offered}) for x, offered in results if x["skills"] and x["language"] == language
        ]
        print(f"{language}: the right skill for {sum(right)} of {len(right)}")
    needless = [bool(offered) for each, offered in results if not each["skills"]]
    print(f"Needless offers: {sum(needless)} of {len(needless)}")
    print(f"Skills in an offer: {fmean(len(offered) for _, offered in results if offered):.1f}")


if __name__ == "__main__":
    main()
