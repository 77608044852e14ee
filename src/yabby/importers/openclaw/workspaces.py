"""Copies each agent's files, adding its heartbeat's text and its name where OpenClaw kept those elsewhere."""

import os
import re
from contextlib import suppress
from pathlib import Path

from yabby.config.loader import Config
from yabby.core.errors import UsageError
from yabby.core.notices import Notice
from yabby.importers.copying import FolderCopier
from yabby.importers.openclaw.agent_list import AgentList, SourceAgent
from yabby.importers.openclaw.heartbeat import Heartbeats
from yabby.importers.openclaw.source_home import OLD_HOME, SourceHome, read_text
from yabby.importers.report import NotImportedError, comma_list
from yabby.importers.target import ImportTarget
from yabby.workspace import SELF_FILES, has_self_name, is_note, spellings

_UNUSED = {
    "BOOT.md": Notice("yabby runs nothing at its start. Make a job of it with `yabby cron create`."),
    "BOOTSTRAP.md": Notice("yabby does not read it. Put what you want of it in AGENTS.md."),
}


def copy_workspaces(
    source: SourceHome, agents: AgentList, heartbeats: Heartbeats, config: Config, target: ImportTarget
) -> None:
    done: set[Path] = set()
    for agent in agents.all:
        if not (destination := config.workspaces.get(agent.name)):
            continue
        copier = FolderCopier(target, destination, is_workspace=True)
        if copier.root in done and not heartbeats.texts.get(agent.id):
            continue
        with source.report.catching(
            Notice("The workspace of {name}, {workspace}", name=agent.name, workspace=agent.workspace)
        ):
            if copier.root.is_relative_to(source.root) or copier.root == Path(os.path.realpath(agent.workspace)):
                why = Notice("yabby's settings already name a folder of OpenClaw's for it")
                raise NotImportedError(why, Notice("Nothing is needed."))
            replaced = _write_heartbeat(source, agent, heartbeats, copier)
            if copier.root not in done:
                _write_identity(agent, copier)
                _copy(source, agent, copier, target, skip=replaced)
        done.add(copier.root)
        copier.report_counts("workspace", Notice("{name}, in {destination}", name=agent.name, destination=destination))


def _copy(source: SourceHome, agent: SourceAgent, copier: FolderCopier, target: ImportTarget, skip: list[str]) -> None:
    folder, report = Path(os.path.realpath(agent.workspace)), source.report
    if not folder.is_dir():
        if agent.own["workspace"] or agent.name == "main":
            raise NotImportedError(Notice("There is no such folder"), Notice("Put it there, and import again."))
        return
    if not folder.is_relative_to(source.root):
        report.notes.append(
            Notice(
                "The workspace of {name} is copied from {folder}, outside OpenClaw's home.",
                name=agent.name,
                folder=folder,
            )
        )
    if source.root.is_relative_to(folder) or target.home.root.is_relative_to(folder):
        skip += [each for each in os.listdir(folder) if not (has_self_name(each) or is_note(f"{each}/"))]
        why = Notice("It holds a whole home with its secrets, so only the agent's own files, notes and skills came")
        report.skip(
            Notice("The rest of {folder}", folder=folder),
            why,
            Notice("Lend the folders that it needs in agents.{name}.folders.", name=agent.name),
        )
    copier.folder(folder, skip=[*skip, ".agents/skills"])
    taken = {x.name for each in spellings(folder, "skills") if each.is_dir() for x in each.iterdir()}
    for each in agent.other_skill_folders:
        if each.is_relative_to(agent.workspace) and not Path(os.path.realpath(each)).is_relative_to(folder):
            report.skip(
                str(each), Notice("It is a link that leads out of the workspace"), Notice("Add it to skills.folders.")
            )
            continue
        copier.folder(each, "skills", skip=taken)
        if hidden := sorted(taken.intersection(names := os.listdir(each))):
            why = Notice("Other skills of those names come first")
            report.skip(
                Notice("{listed} in {name}", listed=comma_list(hidden), name=each),
                why,
                Notice("Copy any by hand."),
            )
        taken.update(names)
    for name, advice in _UNUSED.items():
        if spellings(folder, name):
            report.notes.append(
                Notice("{name} of {other} is copied, but {advice}", name=name, other=agent.name, advice=advice)
            )
    if stale := [x.name for name in SELF_FILES for x in spellings(folder, name) if re.search(OLD_HOME, _text(x))]:
        report.notes.append(
            Notice(
                "Paths in OpenClaw's home are named in {listed} of {name}. Update them.",
                listed=comma_list(stale),
                name=agent.name,
            )
        )


def _write_heartbeat(source: SourceHome, agent: SourceAgent, heartbeats: Heartbeats, copier: FolderCopier) -> list[str]:
    """Write HEARTBEAT.md, and return the names of the files that it replaces."""
    scratch, prompt = heartbeats.texts.get(agent.id), heartbeats.prompt(agent)
    files = spellings(agent.workspace, "HEARTBEAT.md")
    if scratch is None and not prompt:
        return []
    old = _text(files[0]) if files else ""
    if scratch is not None and old.strip() not in ("", scratch.strip()):
        why = Notice("OpenClaw had gone over to a newer text in its database, which is used")
        source.report.skip(source.name(files[0]), why, Notice("Add what you still want of it to HEARTBEAT.md."))
    text = old if scratch is None else scratch
    text = f"{prompt}\n\n{text}" if prompt else text
    copier.text("HEARTBEAT.md", text, Notice("The heartbeat's text of {name}", name=agent.name))
    return [each.name for each in files if scratch is not None or old]


def _write_identity(agent: SourceAgent, copier: FolderCopier) -> None:
    identity = {key: agent.own["identity"][key].text() for key in ("name", "emoji", "theme")}
    identity["name"] = identity["name"] or agent.own["name"].text()
    agent.own["name"].mark_read()
    lines = [f"- {key.title()}: {' '.join(x.split())}\n" for key, x in identity.items() if x and x != agent.id]
    if lines and not spellings(agent.workspace, "IDENTITY.md"):
        copier.text(
            "IDENTITY.md", "".join(["# Identity\n\n", *lines]), Notice("The identity of {name}", name=agent.name)
        )


def _text(path: Path) -> str:
    """Return a file's text, or nothing for a link or an unreadable file."""
    with suppress(UsageError):
        return "" if path.is_symlink() else read_text(path)
    return ""
