"""`yabby skills`, but for the commands that need the owner's approval."""

import os
import re
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path

from yabby.app import App, installing, wiring
from yabby.app.commands import COMMANDS
from yabby.app.skills import BUILT_IN, Shelved, SkillShelf
from yabby.cli.output import out, print_json, table, warn
from yabby.core import skill_file, vetting
from yabby.core.errors import UsageError
from yabby.core.text import one_line
from yabby.core.text_file import decode_any
from yabby.exchange import Hub
from yabby.exchange.sources import of_folder
from yabby.workspace.disk import replace_file
from yabby.workspace.skills import is_skill_file

_HOLDS_SECRETS = re.compile(r"(?:^|/)\.env(?!\.(?:example|sample|template))(?:\.\w+)?$", re.I)
_STEPS = """# Steps

1. Say here what to do, step by step.

<!-- Scripts go in scripts/, and long material in references/. -->"""


def shelf_of(app: App, agent: str) -> SkillShelf:
    keeper = wiring.build_keeper(app, agent := app.agent_named(agent), "")
    keeper.catch_up(quietly=True)
    return SkillShelf(app, agent, keeper.workspace, keeper.approved)


def find(shelf: SkillShelf, name: str) -> Shelved:
    if not (found := shelf.named(name.lstrip("/")) or shelf.named(name.rpartition("/")[2])):
        raise UsageError(f"There is no skill {name!r}. `yabby skills list --all` shows them.")
    return found


def _fields(app: App, each: Shelved) -> dict[str, object]:
    file, mask = each.skill.file, app.config.secrets.mask
    return {
        "name": each.name,
        "description": mask(file.description),
        "path": str(each.skill.path),
        "ready": not each.problem,
        "reason": each.problem or None,
        "place": each.place,
        "source": (each.record and each.record.source) or None,
        "version": (each.record and each.record.version) or None,
        "needs": asdict(file.needs),
        "hides": list(map(str, each.hides)),
    }


def list_skills(app: App, agent: str, as_json: bool, everything: bool = False) -> None:
    every = sorted(shelf_of(app, agent).all(), key=lambda each: each.name.casefold())
    listed = [each for each in every if everything or each.place != BUILT_IN]
    if as_json:
        print_json([_fields(app, each) for each in listed])
        return
    if listed:
        about = [x.problem or one_line(app.config.secrets.mask(x.skill.file.description), 80) for x in listed]
        rows = [[x.name, "no" if x.problem else "yes", x.place, y] for x, y in zip(listed, about, strict=True)]
        table([["name", "ready", "in", ""], *rows])
    else:
        out("There are no skills of your own. `yabby skills search WORDS` finds some, and `new NAME` starts one.")
    if not everything and (built_in := [each.name for each in every if each.place == BUILT_IN]):
        out(f"Built in: {', '.join(built_in)}. `yabby skills list --all` says which are ready.")


def show(app: App, agent: str, name: str, as_json: bool) -> None:
    each = find(shelf := shelf_of(app, agent), name)
    rights, text = list[str](), app.config.secrets.mask(each.skill.file.text)
    with suppress(OSError, ValueError):
        rights = shelf.profile(each.skill).lines()
    if as_json:
        print_json({**_fields(app, each), "profile": rights, "text": text})
        return
    command = skill_file.same_name(each.name)
    lines = [
        str(each.skill.path),
        each.problem or f"It is ready. /{'skill ' * (command in COMMANDS)}{command} runs it.",
    ]
    lines += [f"From {each.record.source} {each.record.version}"] if each.record and each.record.source else []
    lines += [f"It hides {path}" for path in each.hides]
    lines += [f"Its commands can {x}" for x in rights]
    lines += [
        f"Its author says: {x}" for x in each.skill.file.needs.installers if each.problem and each.place != BUILT_IN
    ]
    out(vetting.visible("\n".join([*lines, "", text.rstrip()])))


def new(app: App, agent: str, name: str, description: str, shared: bool, as_json: bool) -> None:
    if not re.fullmatch(skill_file.NAME, name := skill_file.same_name(name)):
        raise UsageError(f"A skill's name has up to {skill_file.MAX_NAME} letters, digits and hyphens.")
    shelf, workspace = shelf_of(app, agent), wiring.build_keeper(app, app.agent_named(agent), "").workspace
    folder = Path(os.path.realpath(app.home.skills / name)) if shared else workspace.locate(f"skills/{name}")
    old = found if (found := shelf.named(name)) and found.place != BUILT_IN else None
    if old or os.path.lexists(folder):
        raise UsageError(f"{old.skill.path if old else folder} is there already.")
    replace_file(path := folder / "SKILL.md", _template(name, description).encode())
    print_json({"name": name, "path": str(path)}) if as_json else out(str(path))
    warn(
        "Write its steps there. It works from the next turn" + ("." if description else ", once it has a description.")
    )


def _template(name: str, description: str) -> str:
    text = skill_file.written(name, description, _STEPS, skill_file.Needs())
    return (
        text
        if description.strip()
        else text.replace("\n---", "\n# What it does, and when to use it:\ndescription:\n---", 1)
    )


def search(app: App, words: str, limit: int, as_json: bool) -> None:
    found = Hub(app.config.settings.skills.hub).search(words, limit)
    if as_json:
        print_json([{"name": x.reference, "version": x.version, "description": x.summary} for x in found])
    elif found:
        rows = [
            [one_line(x.reference, 100), one_line(x.version or "", 20), one_line(x.summary or "", 80)] for x in found
        ]
        table([["name", "version", ""], *rows])
        warn("Anyone can publish there. `yabby skills install NAME` shows you one before it installs it.")
    else:
        out("Nothing was found.")


def remove(app: App, agent: str, name: str, as_json: bool) -> None:
    place = installing.remove(app, each := find(shelf_of(app, agent), name))
    told = f"Removed {each.skill.path.parent}. It is kept in {place}"
    told += "".join(f"\n{path} now counts in its place." for path in each.hides[:1])
    print_json({"name": each.name, "kept_in": str(place)}) if as_json else out(told)


def pack(app: App, agent: str, name: str, output: str, as_json: bool) -> None:
    given = Path(os.path.realpath(os.path.expanduser(name)))
    is_folder = given.is_dir() and any(map(is_skill_file, os.listdir(given)))
    bundle = of_folder(given if is_folder else find(shelf_of(app, agent), name).skill.folder)
    if problem := bundle.file.problem:
        raise UsageError(f"Nothing was packed. {problem}")
    for path, data in bundle.files.items():
        text = decode_any(data).text
        if app.config.secrets.mask(text) != text or _HOLDS_SECRETS.search(path) or "PRIVATE KEY-----" in text:
            raise UsageError(f"Nothing was packed: {path} holds a secret. Take it out first.")
    top = re.sub(r"[^\w-]+", "-", skill_file.same_name(bundle.file.name))
    target = Path(os.path.realpath(os.path.expanduser(output or f"{top}.zip")))
    target = target / f"{top}.zip" if target.is_dir() or output.endswith("/") else target
    if target.exists():
        raise UsageError(f"{target} is there already. Remove it, or name another file with --output.")
    replace_file(target, bundle.zipped(top))
    print_json({"file": str(target), "files": sorted(bundle.files)}) if as_json else out(str(target))
