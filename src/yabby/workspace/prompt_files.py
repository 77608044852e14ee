"""Reads the workspace files that go into the prompt. Whatever is cut or left out, model and owner are both told."""

import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import date, timedelta
from pathlib import Path

from yabby.core.notices import Notice
from yabby.core.text import cut_middle
from yabby.core.text_file import EncodingError, file_text
from yabby.core.values import Label, Section
from yabby.workspace import NOTES_FOLDER, PROMPT_FILES, Workspace, matching_names, spellings, templates
from yabby.workspace.approved import Approved
from yabby.workspace.disk import read_file

MAX_MEGABYTES = 20
PUBLIC_FILES = ("IDENTITY.md", "GUESTS.md")
_MORE_LINES = "[It has more lines, written after reading text from outside. memory_search finds them.]"
CHILD_FILES = ("system.txt", "AGENTS.md", "TOOLS.md")


@dataclass(frozen=True)
class PromptFile:
    section: Section
    notices: tuple[Notice, ...]


def prompt_files(
    workspace: Workspace, approved: Approved, today: date, tokens: int, public: bool = False, role: str | None = None
) -> Iterator[PromptFile]:
    """Yield the approved self files, then the owner's lines of yesterday's and today's notes, each within `tokens`.

    Empty files are left out. A heartbeat gets no notes, and a sub-agent gets only the files on how to work.
    """

    def self_file(name: str) -> str:
        return prompt_text(approved.read(name))

    def note(name: str) -> str:
        real = Path(os.path.realpath(workspace.root / name))
        if not real.is_relative_to(workspace.root):
            raise ValueError(
                Notice("It is a link that leads out of the workspace")
            )  # a command could point one at .env
        text = prompt_text(data := read_file(real, MAX_MEGABYTES))
        if approved.label(real, data) is Label.OWNER:
            return text
        owners = {"", *(approved.note_lines(real) or ())}
        return "\n".join([*(line for line in text.split("\n") if line.strip() in owners), _MORE_LINES]).strip()

    top = [path for path in approved.nodes() if "/" not in path]
    for name in PUBLIC_FILES if public else CHILD_FILES if role == "child" else PROMPT_FILES:
        for found in _load(matching_names(top, name), self_file, tokens, template=templates().get(name)):
            if not (public and name == "IDENTITY.md" and found.section.kind == "template"):
                yield found
    if not (public or role in ("heartbeat", "child")):
        for names in note_names(workspace, today - timedelta(1), today):
            yield from _load(names, note, tokens, daily=True)


def note_names(workspace: Workspace, *days: date) -> list[list[str]]:
    """Return the days' existing notes, with one list of spellings for each way of writing a date."""
    ways = dict.fromkeys(f"{x}.md" for day in days for x in (day, f"{day.year}-{day.month}-{day.day}", f"{day:%Y%m%d}"))
    folders = [each for each in spellings(workspace.root, NOTES_FOLDER) if os.access(f"{each}/.", os.R_OK)]
    notes = [(folder, name) for folder in folders for name in os.listdir(folder) if name.lower() in ways]
    found = [[workspace.show(folder / name) for folder, name in notes if name.lower() == way] for way in ways]
    return list(filter(None, found))


def _load(
    names: list[str], read: Callable[[str], str], tokens: int, template: str | None = None, daily: bool = False
) -> Iterator[PromptFile]:
    if not names:
        return
    name, *others = names
    clash = "Both {name} and {other} exist, and only {name} is used. Merge them."
    notices = [Notice(clash, name=name, other=other) for other in others]
    try:
        text = read(name)
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", None) or error
        text = f"[This file could not be loaded. {cause}.]"
        notices.append(Notice("{name} is left out of the prompt. {cause}.", name=name, cause=cause))
    if not text and not notices:
        return
    head, left_out, tail = cut_middle(text, tokens)
    if left_out:
        text = f"{head}\n[Too long: {left_out:,} characters are left out here. Use read to see them.]\n{tail}"
        template_text = (
            "{name} is too long for the prompt (the limit is about {tokens} tokens), so {left_out} characters "
            "in its middle are left out. The file is unchanged. Shorten it to have all of it seen."
        )
        notices.append(Notice(template_text, name=name, tokens=f"{tokens:,}", left_out=f"{left_out:,}"))
    section = Section(
        kind="daily_note" if daily else "template" if template and text == template.strip() else "file",
        name=name,
        text=text,
        label=Label.OWNER,
    )
    yield PromptFile(section, tuple(notices))


def prompt_text(data: bytes) -> str:
    try:
        return file_text(data).strip()
    except EncodingError as error:
        raise ValueError(Notice("{why}: save it as UTF-8", why=error)) from None
