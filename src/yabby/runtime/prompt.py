"""Brings the journal up to date with the workspace at the start of a turn, without rewriting the prompt's prefix."""

import difflib
from collections.abc import Sequence
from datetime import date
from functools import cache
from importlib.resources import files

from yabby.core.events import Event, FilesChanged, NoticeGiven, PromptFrozen
from yabby.core.render import render
from yabby.core.values import Label, Section, weakest
from yabby.runtime.agent import Agent
from yabby.workspace.prompt_files import prompt_files

MAX_FILE_TOKENS = 8_000


@cache
def _instructions() -> Section:
    text = (files(__package__) / "prompts" / "system.md").read_text("utf-8").strip()
    return Section(kind="instructions", name="instructions", text=text, label=Label.OWNER)


def catch_up(agent: Agent, events: Sequence[Event], today: date) -> list[Event]:
    """The events that make the model's view of its files and tools current."""
    tokens = min(MAX_FILE_TOKENS, agent.open_model(agent.models[0]).context_window // 16)
    loaded = {agent.secrets.masked(each.section): each.notices for each in prompt_files(agent.workspace, today, tokens)}
    seen, tools, instructions = render(events), agent.toolbox.specs(), agent.secrets.masked(_instructions())

    # A new conversation, or a yabby whose own part of the prompt has changed.
    if seen.system[:1] != (instructions,) or seen.tools != tools:
        frozen = PromptFrozen(
            sections=(instructions, *loaded), tools=tools, label=weakest([each.label for each in loaded])
        )
        return [frozen, *(NoticeGiven(text=text) for notices in loaded.values() for text in notices)]

    before = {each.name: each for each in seen.files}
    changed = [each for each in loaded if before.get(each.name) != each]
    present = {each.name for each in loaded}
    gone = [each for each in seen.files if each.name not in present]
    if not changed and not gone:
        return []
    lines = [_change(before.get(each.name), each) for each in changed]
    for each in gone:
        reason = "is no longer among your recent notes" if each.kind == "daily_note" else "is now empty or deleted"
        lines.append(f"{each.name} {reason}.")
    note = FilesChanged(
        sections=tuple(changed),
        removed=tuple(each.name for each in gone),
        text="\n".join(lines),
        label=weakest([each.label for each in changed]),
    )
    return [note, *(NoticeGiven(text=text) for each in changed for text in loaded[each])]


def _change(old: Section | None, new: Section) -> str:
    """The whole file or, where that is much shorter, a diff."""
    whole = f"{new.name} now reads:\n{new}"
    if old is None:
        return whole
    diff = "\n".join(list(difflib.unified_diff(old.text.split("\n"), new.text.split("\n"), n=1, lineterm=""))[2:])
    return f"{new.name} has changed:\n{diff}" if 0 < len(diff) < len(new.text) // 2 else whole
