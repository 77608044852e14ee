"""`SubjectPages`: the part of the reflection that has the model file the notes' new lines on the subjects' pages."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from itertools import accumulate

from pydantic import BaseModel

from yabby.core.changes import abbreviated_list
from yabby.core.notices import Notice
from yabby.core.protocols import ModelError
from yabby.core.text import cut_middle, estimate_tokens, quote
from yabby.features.memory.json_answers import answer_in
from yabby.features.memory.notes import Notes
from yabby.features.memory.reflection import Remark
from yabby.features.memory.service import MemoryService
from yabby.features.memory.subject_page import PageEntry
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
        sources, prefix = self._memory.sources(tracker.agent), f"{tracker.agent} filed the note "
        filer = await tracker.run(lambda: PageFiler(tracker, notes, sources))
        if sum(bool(each.owners) for each in filer.notes) < MIN_NOTES:
            return []
        done = set(self._store.done_starting_with(prefix))
        new = [each for each in filer.notes if each.day > day - OLDEST_NOTE and prefix + each.version not in done]
        filer.drop_outdated(new)
        waiting = filer.unfiled([entry for note in new for entry in note.owners][::-1])
        for _ in range(MAX_CALLS):
            if not (shown := _first_that_fit(waiting, agent.usable_window() // 3)[::-1]):
                break
            if (subjects := await _ask(side_calls, filer, shown, agent.usable_window() // 5)) is None:
                notice = Notice("The pages on people and projects are not up to date: the model gave no usable answer.")
                remarks.append(Remark(notice, is_routine=True))
                break
            earlier = [each for subject in subjects for each in filer.file(subject, shown)]
            waiting = list(dict.fromkeys([*waiting[len(shown) :], *filer.unfiled(earlier)]))
        changed, problems = await tracker.run(lambda: filer.save(Notice("reflection on {day}", day=day), key))
        if not problems:
            left = {each.note for each in waiting}
            with self._store.transaction():
                for note in (each for each in new if each.name not in left):
                    self._store.mark_done(prefix + note.version)
        if changed:
            notice = Notice("Updated the pages on {subjects}.", subjects=abbreviated_list(changed, 10))
            remarks.append(Remark(notice, is_routine=True))
        return [*remarks, *(Remark(each, is_routine=True) for each in problems)]


def _first_that_fit(entries: Sequence[PageEntry], tokens: int) -> list[PageEntry]:
    sizes = accumulate(estimate_tokens(each.text) + 10 for each in entries[:LINES_PER_CALL])
    return [entry for entry, size in zip(entries, sizes, strict=False) if size <= tokens]


async def _ask(
    side_calls: SideCalls, filer: PageFiler, shown: Sequence[PageEntry], tokens_for_pages: int
) -> list[FiledSubject] | None:
    pages = cut_middle("\n".join(filer.outlines()), tokens_for_pages)[0] or "None yet."
    lines = "\n".join(f"{at}| {each.day} {each.text}" for at, each in enumerate(shown, 1))
    try:
        reply = await side_calls.ask("subjects", f"Pages and their topics:\n{quote(pages)}\n\nLines:\n{quote(lines)}")
    except ModelError:
        return None
    return answer.subjects if (answer := answer_in(reply, _Answer)) else None
