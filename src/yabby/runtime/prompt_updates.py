"""Updates the prompt from the workspace at the start of a turn, without rewriting the prompt's cached prefix."""

import difflib
from collections.abc import Sequence
from datetime import datetime
from functools import cache
from importlib.resources import files

from yabby.core.events import Event, FilesChanged, NoticeGiven, PromptFrozen
from yabby.core.policy.rules import Rule
from yabby.core.values import Label, Section, weakest
from yabby.runtime.agent import Agent
from yabby.workspace.prompt_files import prompt_files

MAX_FILE_TOKENS = 8_000

_GONE = {"daily_note": "{} is no longer among your recent notes.", "setting": "You now have no {}."}


@cache
def prompt_named(name: str) -> str:
    return (files(__package__) / "prompts" / f"{name}.md").read_text("utf-8").strip()


def _instructions(public: bool, role: str | None) -> Section:
    names = ["public" if public else "system", *([role] if role else [])]
    text = "\n".join(map(prompt_named, names))
    return Section(kind="instructions", name="instructions", text=text, label=Label.OWNER)


def _pinned(rules: Sequence[Rule]) -> list[Section]:
    text = "\n".join(
        [
            "The owner's rules, which always hold. If two conflict, follow the later:",
            *(f"{each.id}. {each.text}" for each in rules),
        ]
    )
    return [Section(kind="rules", name="rules", text=text, label=Label.OWNER)] if rules else []


def prompt_updates(agent: Agent, events: Sequence[Event], now: datetime) -> list[Event]:
    """Return the events that make the model's view of its files and tools current."""
    tokens, today = min(MAX_FILE_TOKENS, agent.window() // 16), now.astimezone(agent.timezone).date()
    role = agent.task.role.replace("script", "job") if agent.task else None
    found = prompt_files(agent.workspace, agent.tracker.approved, today, tokens, agent.public, role)
    extensions = agent.toolbox.extensions
    settings = [*agent.settings, *map(agent.secrets.masked, extensions.sections() if extensions else ())]
    loaded = {agent.secrets.masked(each.section): each.notices for each in found} | dict.fromkeys(settings, ())
    seen, tools = agent.renderer.render(events), agent.toolbox.specs()
    rules = [] if agent.public else _pinned(agent.rules())  # a guest could have them recited; the gate applies them
    fixed = [agent.secrets.masked(each) for each in (_instructions(agent.public, role), *rules)]

    # Start a new prompt for a new conversation, new instructions or tools, or changed rules. That is worth losing the
    # cache: a rule must be in the system prompt, and one that the owner has dropped must not.
    if [each for each in seen.system if each.kind in ("instructions", "rules")] != fixed or seen.tools != tools:
        frozen = PromptFrozen(sections=(*fixed, *loaded), tools=tools, label=weakest([each.label for each in loaded]))
        return [frozen, *(NoticeGiven(text=text) for notices in loaded.values() for text in notices)]

    before = {each.name: each for each in seen.files if each.kind != "rules"}
    changed = [each for each in loaded if before.get(each.name) != each]
    present = {each.name for each in loaded}
    gone = [each for each in before.values() if each.name not in present]
    if not changed and not gone:
        return []
    lines = [_change(before.get(each.name), each) for each in changed]
    lines += [_GONE.get(each.kind, "{} is now empty or deleted.").format(each.name) for each in gone]
    removed, label = tuple(each.name for each in gone), weakest([each.label for each in changed])
    note = FilesChanged(sections=tuple(changed), removed=removed, text="\n".join(lines), label=label)
    return [note, *(NoticeGiven(text=text) for each in changed for text in loaded[each])]


def _change(old: Section | None, new: Section) -> str:
    """Describe a changed section by its whole text or, where that is much shorter, by a diff."""
    if new.kind == "setting":
        return new.text
    whole = f"{new.name} now reads:\n{new}"
    if old is None:
        return whole
    diff = "\n".join(list(difflib.unified_diff(old.text.split("\n"), new.text.split("\n"), n=1, lineterm=""))[2:])
    return f"{new.name} has changed:\n{diff}" if 0 < len(diff) < len(new.text) // 2 else whole
