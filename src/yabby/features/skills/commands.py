"""The `yabby skills` commands that need no review. The others are in `install/commands.py`."""

import os
import re
from contextlib import suppress
from pathlib import Path
from typing import Annotated

from yabby.config.source import ConfigSource
from yabby.core import skill_file
from yabby.core.errors import UsageError
from yabby.core.notices import Notice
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
from yabby.ui.terminal.command import AgentId, Json, argument, command, option
from yabby.ui.terminal.output import print_result, table, translated, warn
from yabby.workspace.disk import replace_file

SkillName = Annotated[str, argument("NAME", "From `yabby skills list`.")]
_HOLDS_SECRETS = re.compile(r"(?:^|/)\.env(?!\.(?:example|sample|template))(?:\.\w+)?$", re.I)
_STEPS = """# Steps

1. Say here what to do, step by step.

<!-- Scripts go in scripts/, and long material in references/. -->"""


@command("skills list")
def list_skills(
    skills: SkillLookup,
    as_json: Json = False,
    agent: AgentId = "main",
    everything: Annotated[bool, option("--all", help="Also the built-in ones.")] = False,
) -> None:
    """List the skills, and why any cannot be used."""
    every = sorted(skills.catalog(agent).all(), key=lambda each: each.name.casefold())
    listed = [each for each in every if everything or each.place != BUILT_IN]
    shown, rows = list(map(skills.fields, listed)), []
    for status, each in zip(listed, shown, strict=True):
        about = each["reason"] or one_line(skills.config.current.secrets.mask(status.summary), 80)
        rows.append(
            [
                each["name"],
                Notice("yes") if each["ready"] else Notice("no"),
                Notice.in_context("place", each["place"]),
                about,
            ]
        )
    advice = Notice(
        "There are no skills of your own. `yabby skills search WORDS` finds some, and `new NAME` starts one."
    )
    text = table(
        [
            Notice.in_context("column", "name"),
            Notice.in_context("column", "ready"),
            Notice.in_context("column", "in"),
            "",
        ],
        rows,
        if_empty=advice,
    )
    if not everything and (built_in := [each.name for each in every if each.place == BUILT_IN]):
        text = Notice.lines(
            [
                text,
                Notice(
                    "Built in: {names}. `yabby skills list --all` says which are ready.",
                    names=Notice.joined(", ", built_in),
                ),
            ]
        )
    print_result(as_json, shown, text)


@command("skills show")
def show(
    skills: SkillLookup, chat_commands: ChatCommands, name: SkillName, agent: AgentId = "main", as_json: Json = False
) -> None:
    """Show a skill: what it needs, what it gets, and its text."""
    status = find_skill(catalog := skills.catalog(agent), name)
    profile, text = list[str](), skills.config.current.secrets.mask(status.skill.file.text)
    with suppress(OSError, ValueError):
        profile = catalog.profile(status.skill).lines()
    word = skill_file.normalize_name(status.name)
    typed = f"/skill {word}" if word in chat_commands else f"/{word}"
    lines = [str(status.skill.path), status.problem or Notice("It is ready. {typed} runs it.", typed=typed)]
    if status.record and status.record.source:
        lines.append(Notice("From {source} {version}", source=status.record.source, version=status.record.version))
    lines += [
        *(Notice("It hides {path}", path=path) for path in status.hides),
        *(Notice("Its commands can {action}", action=action) for action in profile),
    ]
    if status.problem and status.place != BUILT_IN:
        lines += [Notice("Its author says: {name}", name=each) for each in status.skill.file.needs.installers]
    fields = {**skills.fields(status), "profile": profile, "text": text}
    print_result(as_json, fields, visible(translated(Notice.lines([*lines, "", text.rstrip()]))))


@command("skills new")
def new(
    skills: SkillLookup,
    workspaces: Workspaces,
    name: Annotated[str, argument("NAME", "Such as weekly-report.")],
    description: Annotated[str, option("--description", "TEXT", "What it does, and when to use it.")] = "",
    shared: Annotated[bool, option("--shared", help="For every agent.")] = False,
    agent: AgentId = "main",
    as_json: Json = False,
) -> None:
    """Start a skill, for you to fill in."""
    if not re.fullmatch(skill_file.NAME, name := skill_file.normalize_name(name)):
        raise UsageError(
            Notice("A skill's name has up to {limit} letters, digits and hyphens.", limit=skill_file.MAX_NAME)
        )
    old = found if (found := skills.catalog(agent).named(name)) and found.place != BUILT_IN else None
    workspace, home = workspaces.open(agent.lower()), skills.config.home
    folder = Path(os.path.realpath(home.skills / name)) if shared else workspace.locate(f"skills/{name}")
    if old or os.path.lexists(folder):
        raise UsageError(Notice("{path} is there already.", path=old.skill.path if old else folder))
    text = skill_file.format_skill_file(name, description, _STEPS, skill_file.Needs())
    if not description.strip():
        text = text.replace("\n---", "\n# What it does, and when to use it:\ndescription:\n---", 1)
    replace_file(path := folder / "SKILL.md", text.encode())
    print_result(as_json, {"name": name, "path": str(path)}, str(path))
    warn(
        Notice("Write its steps there. It works from the next turn.")
        if description
        else Notice("Write its steps there. It works from the next turn, once it has a description.")
    )


@command("skills search")
async def search(
    config: ConfigSource,
    words: Annotated[list[str], argument("WORDS", "What to look for.")],
    limit: Annotated[int, option("--limit", "N", "How many to show.", min=1, max=100)] = 15,
    as_json: Json = False,
) -> None:
    """Search ClawHub."""
    found = await Hub(config.current.settings.skills.hub).search(" ".join(words), limit)
    fields = [{"name": each.reference, "version": each.version, "description": each.summary} for each in found]
    rows = [[one_line(x.reference, 100), one_line(x.version or "", 20), one_line(x.summary or "", 80)] for x in found]
    print_result(
        as_json,
        fields,
        table(
            [Notice.in_context("column", "name"), Notice.in_context("column", "version"), ""],
            rows,
            if_empty=Notice("Nothing was found."),
        ),
    )
    if found and not as_json:
        warn(Notice("Anyone can publish there. `yabby skills install NAME` shows you one before it installs it."))


@command("skills remove", "rm", "uninstall")
def remove(
    skills: SkillLookup, installer: SkillInstaller, name: SkillName, agent: AgentId = "main", as_json: Json = False
) -> None:
    """Move a skill to skills-removed/ in the home."""
    kept_in = installer.remove(status := find_skill(skills.catalog(agent), name))
    text = Notice("Removed {parent}. It is kept in {kept_in}", parent=status.skill.path.parent, kept_in=kept_in)
    if status.hides:
        text = Notice.lines([text, Notice("{hides} now counts in its place.", hides=status.hides[0])])
    print_result(as_json, {"name": status.name, "kept_in": str(kept_in)}, text)


@command("skills pack")
def pack(
    skills: SkillLookup,
    name: Annotated[str, argument("NAME", "A skill's name, or a folder.")],
    output: Annotated[str, option("--output -o", "FILE", "By default NAME.zip.")] = "",
    agent: AgentId = "main",
    as_json: Json = False,
) -> None:
    """Make a zip file that others can install."""
    given, mask = Path(os.path.realpath(os.path.expanduser(name))), skills.config.current.secrets.mask
    is_folder = given.is_dir() and any(map(is_skill_file, os.listdir(given)))
    bundle = of_folder(given if is_folder else find_skill(skills.catalog(agent), name).skill.folder)
    if problem := bundle.file.problem:
        raise UsageError(Notice("Nothing was packed. {why}", why=problem))
    for path, data in bundle.files.items():
        if mask(text := decode_any(data).text) != text or _HOLDS_SECRETS.search(path) or "PRIVATE KEY-----" in text:
            raise UsageError(Notice("Nothing was packed: {path} holds a secret. Take it out first.", path=path))
    top = re.sub(r"[^\w-]+", "-", skill_file.normalize_name(bundle.file.name))
    target = Path(os.path.realpath(os.path.expanduser(output or f"{top}.zip")))
    target = target / f"{top}.zip" if target.is_dir() or output.endswith("/") else target
    if target.exists():
        raise UsageError(
            Notice("{target} is there already. Remove it, or name another file with --output.", target=target)
        )
    replace_file(target, bundle.zipped(top))
    print_result(as_json, {"file": str(target), "files": sorted(bundle.files)}, str(target))
