"""The cards of offers. A skill's card has every line of the file that a yes would write, and is never cut short."""

import difflib
from collections.abc import Callable
from dataclasses import replace
from pathlib import PurePosixPath

from yabby.core.cards import Card, hold_card
from yabby.core.changes import Hold
from yabby.core.notices import Notice
from yabby.core.text_file import decode_any
from yabby.features.learning.draft import is_hidden
from yabby.features.learning.moves import ARCHIVE, moves_by_item
from yabby.features.skills.install.findings import findings


def skill_card(hold: Hold, blob: Callable[[str], bytes]) -> Card:
    [written] = hold.changes
    path, name = written.path, PurePosixPath(written.path).parent.name
    before, after = (blob(each.content) if each else b"" for each in (written.before, written.after))
    old, new = (_visible(decode_any(each).plain).splitlines() for each in (before, after))
    lines: list[str] = [_visible(path)]
    if found := findings({"SKILL.md": after}):
        lines.append(Notice("Check these lines with care:"))
        for each in found:
            lines += [str(replace(each, text="")), Notice.joined("", ["    ", Notice.of(each.text).map(_visible)])]
    lines += list(difflib.unified_diff(old, new, n=len(old), lineterm=""))[2:]
    if written.before:
        question = Notice("shall I change the skill {name} like this?", name=_visible(name))
    else:
        question = Notice("shall I keep this as the new skill {name}?", name=name)
    card = hold_card(hold, Notice.lines(lines))
    return replace(card, question=question, reason=Notice.of(card.reason).map(_visible), arguments={"paths": [path]})


def archive_card(hold: Hold) -> Card:
    items = list(map(_visible, moves_by_item(hold.changes)))
    template = "Nothing is deleted. They move to {folder} in skills/ or tools/, and /undo brings them back."
    card = hold_card(hold, Notice.lines([*items, Notice(template, folder=ARCHIVE)]))
    return replace(card, question=Notice("shall I archive these skills and tools?"), arguments={"paths": items})


def _visible(text: str) -> str:
    """Spell out hidden characters. A draft has none, but the file that it replaces and the names of pages may."""
    return "".join(ascii(each)[1:-1] if is_hidden(each) else each for each in text)
