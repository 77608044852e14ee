"""Carries out the `yabby skills` commands that need no review. The others are in `install/cli.py`."""

import os
import re
from contextlib import suppress
from pathlib import Path

from yabby.config.source import ConfigSource
from yabby.core import skill_file
from yabby.core.errors import UsageError
from yabby.core.text import one_line
from yabby.core.text_file import decode_any
from yabby.features.skills.catalog import BUILT_IN
from yabby.features.skills.folders import is_skill_file
from yabby.features.skills.install.findings import visible
from yabby.features.skills.install.hub import Hub
from yabby.features.skills.install.installer import SkillInstaller
from yabby.features.skills.install.sources import of_folder
from yabby.features.skills.lookup import SkillLookup, find_skill
from yabby.sessions.chat_commands import ChatCommands
from yabby.shared.workspaces import Workspaces
from yabby.ui.terminal.output import print_result, table, warn
from yabby.workspace.disk import replace_file

_HOLDS_SECRETS = re.compile(r"(?:^|/)\.env(?!\.(?:example|sample|template))(?:\.\w+)?$", re.I)
_STEPS = """# Steps

1. Say here what to do, step by step.

<!-- Scripts go in scripts/, and long material in references/. -->"""


def list_skills(agent: str, everything: bool, as_json: bool, skills: SkillLookup) -> None:
    every = sorted(skills.catalog(agent).all(), key=lambda each: each.name.casefold())
    shown, rows = [skills.fields(each) for each in every if everything or each.place != BUILT_IN], []
    for each in shown:
        about = each["reason"] or one_line(each["description"], 80)
        rows.append([each["name"], "yes" if each["ready"] else "no", each["place"], about])
    advice = "There are no skills of your own. `yabby skills search WORDS` finds some, and `new NAME` starts one."
    text = table(["name", "ready", "in", ""], rows, if_empty=advice)
    if not everything and (built_in := [each.name for each in every if each.place == BUILT_IN]):
        text += f"\nBuilt in: {', '.join(built_in)}. `yabby skills list --all` says which are ready."
    print_result(as_json, shown, text)


def show(agent: str, name: str, as_json: bool, skills: SkillLookup, chat_commands: ChatCommands) -> None:
    status = find_skill(catalog := skills.catalog(agent), name)
    profile, text = list[str](), skills.config.current.secrets.mask(status.skill.file.text)
    with suppress(OSError, ValueError):
        profile = catalog.profile(status.skill).lines()
    command = skill_file.normalize_name(status.name)
    command = f"/skill {command}" if command in chat_commands else f"/{command}"
    lines = [str(status.skill.path), status.problem or f"It is ready. {command} runs it."]
    if status.record and status.record.source:
        lines.append(f"From {status.record.source} {status.record.version}")
    lines += [*(f"It hides {path}" for path in status.hides), *(f"Its commands can {each}" for each in profile)]
    if status.problem and status.place != BUILT_IN:
        lines += [f"Its author says: {each}" for each in status.skill.file.needs.installers]
    fields = {**skills.fields(status), "profile": profile, "text": text}
    print_result(as_json, fields, visible("\n".join([*lines, "", text.rstrip()])))


def new(
    agent: str, name: str, description: str, shared: bool, as_json: bool, skills: SkillLookup, workspaces: Workspaces
) -> None:
    if not re.fullmatch(skill_file.NAME, name := skill_file.normalize_name(name)):
        raise UsageError(f"A skill's name has up to {skill_file.MAX_NAME} letters, digits and hyphens.")
    old = found if (found := skills.catalog(agent).named(name)) and found.place != BUILT_IN else None
    workspace, home = workspaces.open(agent.lower()), skills.config.home
    folder = Path(os.path.realpath(home.skills / name)) if shared else workspace.locate(f"skills/{name}")
    if old or os.path.lexists(folder):
        raise UsageError(f"{old.skill.path if old else folder} is there already.")
    text = skill_file.format_skill_file(name, description, _STEPS, skill_file.Needs())
    if not description.strip():
        text = text.replace("\n---", "\n# What it does, and when to use it:\ndescription:\n---", 1)
    replace_file(path := folder / "SKILL.md", text.encode())
    print_result(as_json, {"name": name, "path": str(path)}, str(path))
    warn(f"Write its steps there. It works from the next turn{'' if description else ', once it has a description'}.")


def search(words: str, limit: int, as_json: bool, config: ConfigSource) -> None:
    found = Hub(config.current.settings.skills.hub).search(words, limit)
    fields = [{"name": each.reference, "version": each.version, "description": each.summary} for each in found]
    rows = [[one_line(x.reference, 100), one_line(x.version or "", 20), one_line(x.summary or "", 80)] for x in found]
    print_result(as_json, fields, table(["name", "version", ""], rows, if_empty="Nothing was found."))
    if found and not as_json:
        warn("Anyone can publish there. `yabby skills install NAME` shows you one before it installs it.")


def remove(agent: str, name: str, as_json: bool, skills: SkillLookup, installer: SkillInstaller) -> None:
    kept_in = installer.remove(status := find_skill(skills.catalog(agent), name))
    text = f"Removed {status.skill.path.parent}. It is kept in {kept_in}"
    if status.hides:
        text += f"\n{status.hides[0]} now counts in its place."
    print_result(as_json, {"name": status.name, "kept_in": str(kept_in)}, text)


def pack(agent: str, name: str, output: str, as_json: bool, skills: SkillLookup) -> None:
    given, mask = Path(os.path.realpath(os.path.expanduser(name))), skills.config.current.secrets.mask
    is_folder = given.is_dir() and any(map(is_skill_file, os.listdir(given)))
    bundle = of_folder(given if is_folder else find_skill(skills.catalog(agent), name).skill.folder)
    if problem := bundle.file.problem:
        raise UsageError(f"Nothing was packed. {problem}")
    for path, data in bundle.files.items():
        if mask(text := decode_any(data).text) != text or _HOLDS_SECRETS.search(path) or "PRIVATE KEY-----" in text:
            raise UsageError(f"Nothing was packed: {path} holds a secret. Take it out first.")
    top = re.sub(r"[^\w-]+", "-", skill_file.normalize_name(bundle.file.name))
    target = Path(os.path.realpath(os.path.expanduser(output or f"{top}.zip")))
    target = target / f"{top}.zip" if target.is_dir() or output.endswith("/") else target
    if target.exists():
        raise UsageError(f"{target} is there already. Remove it, or name another file with --output.")
    replace_file(target, bundle.zipped(top))
    print_result(as_json, {"file": str(target), "files": sorted(bundle.files)}, str(target))
