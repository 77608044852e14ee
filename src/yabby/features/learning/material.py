"""Words a task for the call that drafts a skill. Unlike the reflection's day log, this has untrusted text."""

from collections.abc import Iterator, Sequence

from yabby.core.events import MessageReceived, ModelReplied
from yabby.core.text import compact_json, cut_middle, estimate_tokens, one_line, quote
from yabby.features.extensions.source import first_that_fit
from yabby.features.learning.draft import MAX_CHARACTERS
from yabby.features.memory.day_tasks import DayCall, DayTask
from yabby.features.skills.catalog import SkillStatus


def changeable(own: dict[str, SkillStatus], tasks: Sequence[DayTask], tokens: int) -> dict[str, SkillStatus]:
    """Return the own skills that the call is shown in full, those that the tasks name first. Only these can change."""
    texts = [compact_json(call.arguments) for task in tasks for call in task.calls]
    texts += (each.text for task in tasks for each in task.events if isinstance(each, MessageReceived))
    named, chosen = "\n".join(texts).casefold(), {}
    for path, each in sorted(own.items(), key=lambda item: item[1].skill.folder.name.casefold() not in named):
        if len(text := each.skill.file.text) <= MAX_CHARACTERS and (size := estimate_tokens(text)) <= tokens:
            chosen[path], tokens = each, tokens - size
    return chosen


def drafting_material(
    tasks: Sequence[DayTask],
    shown: Sequence[SkillStatus],
    approved: Sequence[SkillStatus],
    unwanted: Sequence[str],
    window: int,
) -> str:
    others = [x for x in approved if x.skill.path not in {each.skill.path for each in shown}]
    listed = first_that_fit((one_line(f"{x.name}: {x.skill.file.description}", 150) for x in others), window // 20)
    head, left_out, tail = cut_middle("\n".join(line for task in tasks for line in _lines(task)), window // 3)
    parts = [f"Your skill {each.name}, which you may change:\n{quote(each.skill.file.text)}" for each in shown]
    for heading, lines in (("Skills that you cannot change", listed), ("The owner has not wanted these", unwanted)):
        parts += ["\n".join([f"{heading}:", *map(quote, lines)])] if lines else []
    gap = f"\n[{left_out:,} characters are left out]\n> " if left_out else ""
    return "\n\n".join([*parts, f"The task:\n{head}{gap}{tail}"])


def _lines(task: DayTask) -> Iterator[str]:
    calls = (each for each in task.calls if each.arguments is not None)
    for event in task.events:
        if isinstance(event, MessageReceived) and event.by_owner:
            yield f"The owner:\n{quote(one_line(event.text, 2_000))}"
        elif isinstance(event, ModelReplied):
            if event.visible_text:
                yield f"You:\n{quote(one_line(event.visible_text, 600))}"
            yield from (_call(next(calls)) for _ in event.calls)


def _call(call: DayCall) -> str:
    """Word a call. The result of one that worked is left out: a skill needs the command, and not the page."""
    made = quote(one_line(f"{call.tool} {compact_json(call.arguments)}", 1_000))
    if not call.result:
        return f"A call that has not ended:\n{made}"
    if not call.failure:
        return f"A call that worked:\n{made}"
    return f"A call that failed ({call.failure}):\n{made}\n{quote(one_line(call.result.text[-300:], 300))}"
