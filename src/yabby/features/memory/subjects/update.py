"""`SubjectPages`: the part of the reflection that has the model file the notes' new lines on the subjects' pages."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from itertools import accumulate

from pydantic import BaseModel

from yabby.core.changes import abbreviated_list, digest
from yabby.core.notices import Notice
from yabby.core.protocols import ModelError
from yabby.core.text import cut_middle, estimate_tokens, one_line, quote
from yabby.features.memory.json_answers import answer_in
from yabby.features.memory.notes import Notes
from yabby.features.memory.reflection import Remark
from yabby.features.memory.service import MemoryService
from yabby.features.memory.subject_page import FOLDER, PageEntry
from yabby.features.memory.subjects.filing import FiledSubject, PageFiler
from yabby.runtime.agent import Agent
from yabby.runtime.side_calls import SideCalls
from yabby.store.store import Store

MIN_NOTES = 3
"""With fewer daily notes nothing can be said to recur, and the model is not asked."""
OLDEST_NOTE = timedelta(365)
LINES_PER_CALL, MAX_CALLS = 150, 4


class _Answer(BaseModel):
    subjects: list[FiledSubject]


@dataclass
class SubjectPages:
    _memory: MemoryService
    _store: Store

    async def update(self, agent: Agent, notes: Notes, side_calls: SideCalls, day: date, key: str) -> list[Remark]:
        """File what is new, the newest first. What is left, or fails, waits for the next reflection."""
        tracker, remarks = agent.tracker, list[Remark]()
        sources, prefix = self._memory.sources(tracker.agent), f"{tracker.agent} filed the line "
        filer = await tracker.run(lambda: PageFiler(tracker, notes, sources))
        is_allowed = filer.may_write(f"{FOLDER}/any.md")  # a made-up page, to find a rule against the whole folder
        if len({each.note for each in filer.lines.trusted}) < MIN_NOTES or not is_allowed:
            return []

        def mark(entry: PageEntry) -> str:
            """Return the mark that records that the model has answered for this line."""
            return prefix + digest("\n".join(entry.source).encode())[:16]

        done, filed = set(self._store.done_starting_with(prefix)), filer.filed()
        filer.drop_outdated(lambda entry: mark(entry) in done)
        since = day - OLDEST_NOTE
        new = [each for each in reversed(filer.lines.trusted) if each.day > since and mark(each) not in done]
        waiting = [each for each in dict.fromkeys(new) if each.source not in filed]
        answered = [each for each in new if each.source in filed]  # on a page, but a crash or a fault left no mark
        for _ in range(MAX_CALLS):
            if not (shown := _first_that_fit(waiting, agent.usable_window() // 3)[::-1]):
                break
            if (subjects := await _ask(side_calls, filer, shown, agent.usable_window() // 5)) is None:
                notice = Notice("The pages on people and projects are not up to date: the model gave no usable answer.")
                remarks.append(Remark(notice, is_routine=True))
                break
            earlier = [each for subject in subjects for each in filer.file(subject, shown)]
            answered, filed = [*answered, *shown], filer.filed()
            waiting = list(dict.fromkeys([*waiting[len(shown) :], *(x for x in earlier if x.source not in filed)]))
        changed, problems = await tracker.run(lambda: filer.save(Notice("reflection on {day}", day=day), key))
        if not problems:
            with self._store.transaction():
                for entry in answered:
                    self._store.mark_done(mark(entry))
        if changed:
            notice = Notice("Updated the pages on {subjects}.", subjects=abbreviated_list(changed, 10))
            remarks.append(Remark(notice, is_routine=True))
        return [*remarks, *(Remark(each, is_routine=True) for each in problems)]


def _shown(entry: PageEntry) -> str:
    return f"{entry.day} {f'[{one_line(entry.heading, 60)}] ' if entry.heading else ''}{entry.text}"


def _first_that_fit(entries: Sequence[PageEntry], tokens: int) -> list[PageEntry]:
    sizes = accumulate(estimate_tokens(_shown(each)) + 5 for each in entries[:LINES_PER_CALL])
    return [entry for entry, size in zip(entries, sizes, strict=False) if size <= tokens]


async def _ask(
    side_calls: SideCalls, filer: PageFiler, shown: Sequence[PageEntry], tokens_for_pages: int
) -> list[FiledSubject] | None:
    pages = cut_middle("\n".join(filer.outlines()), tokens_for_pages)[0] or "None yet."
    lines = "\n".join(f"{at}| {_shown(each)}" for at, each in enumerate(shown, 1))
    try:
        reply = await side_calls.ask("subjects", f"Pages and their topics:\n{quote(pages)}\n\nLines:\n{quote(lines)}")
    except ModelError:
        return None
    return answer.subjects if (answer := answer_in(reply, _Answer)) else None
