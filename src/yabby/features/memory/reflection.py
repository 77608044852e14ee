"""`Reflection`: has the model write the day's diary and lessons, and update MEMORY.md.

The model sees only what is the owner's: their words, their files, and the runtime's account of what was done. So all
that it writes is the owner's too, and no page that was read during the day can get into MEMORY.md.
"""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date

from pydantic import BaseModel, field_validator

from yabby.core.cards import Card
from yabby.core.changes import diff
from yabby.core.errors import YabbyError
from yabby.core.language.agent_names import agent_names_in
from yabby.core.language.hints.corrections import may_correct
from yabby.core.notices import Notice
from yabby.core.protocols import ModelError
from yabby.core.text import cut_middle, one_line, quote
from yabby.core.text_file import decode, file_text
from yabby.core.tool import ToolError
from yabby.core.values import Label
from yabby.features.files.paths import encode_for_file
from yabby.features.memory.day_log import DayLog
from yabby.features.memory.day_tasks import DayTask
from yabby.features.memory.json_answers import answer_in
from yabby.features.memory.notes import MEMORY, SAVE_AS_UTF8, Notes
from yabby.runtime.agent import Agent
from yabby.runtime.side_calls import SideCalls, portions
from yabby.workspace import PROMPT_FILES, matching_names

MAX_LINES = 30


class _Answer(BaseModel):
    diary: list[str] | str = []
    lessons: list[str] | str = []
    add: list[str] = []
    drop: list[int] = []
    conflicts: list[str] = []
    corrected: object = None
    """The numbers of tasks. Any form will do, since a slip here must not cost the diary."""

    @field_validator("*", mode="before")
    @classmethod
    def _none_is_empty(cls, given: object) -> object:
        return given or []


@dataclass(frozen=True)
class Remark:
    notice: Notice
    is_routine: bool = False
    """Whether every reflection says this. A nightly one that says nothing else is not reported to the owner."""
    card: Card | None = None
    """The card that it speaks of. It may hold untrusted text, so it is shown and never put in a run's report."""


@dataclass(frozen=True)
class Reflection:
    agent: Agent
    notes: Notes
    side_calls: SideCalls
    day: date
    key: str
    """The key of the reflection's change set."""
    corrected: list[DayTask] = field(default_factory=list)
    """The tasks in which `run` has found that the owner corrected the agent."""

    async def run(self, log: DayLog) -> list[Remark]:
        """Reflect, and return what to tell the owner. After a `YabbyError`, what earlier portions wrote stays."""
        window, notices = self.agent.usable_window(), list[Remark]()
        conflicts = list(_name_conflicts(self._files()))
        for portion in portions(log.lines(), window // 3):
            files = self._files()
            facts = files.pop(MEMORY, "").split("\n")
            shown = {MEMORY: "\n".join(f"{at}| {line}" for at, line in enumerate(facts, 1) if line.strip()), **files}
            sizes = {name: window // (5 if name == MEMORY else 40) for name in shown}
            material = [
                f"{name}:\n{quote(' … '.join(cut_middle(text, sizes[name])[::2]).rstrip(' …'))}"
                for name, text in shown.items()
            ]
            answer = await self._ask("\n\n".join([*material, f"What happened on {self.day}:\n{portion}"]))
            outdated = [facts[at - 1] for at in dict.fromkeys(answer.drop) if 0 < at <= len(facts)]
            notices += await self.agent.tracker.run(lambda: self._write(answer, outdated))  # noqa: B023
            conflicts += _lines(answer.conflicts)
            self.corrected.extend(_corrected(answer, log.tasks))
        return [*notices, *(Remark(Notice("These disagree: {what}", what=each)) for each in dict.fromkeys(conflicts))]

    def _files(self) -> dict[str, str]:
        approved, found = self.agent.tracker.approved, {}
        for name in PROMPT_FILES:
            with suppress(ValueError, IndexError):
                found[name] = file_text(approved.read(matching_names(approved.nodes(), name)[0]))
        return found

    async def _ask(self, material: str) -> _Answer:
        try:
            if answer := answer_in(await self.side_calls.ask("reflection", material), _Answer):
                return answer
            why = Notice("the model did not answer in the form asked for.")
        except ModelError as error:
            why = Notice.of(error)
        raise YabbyError(Notice("The reflection on {day} failed: {why}", day=self.day, why=why))

    def _write(self, answer: _Answer, outdated: list[str]) -> list[Remark]:
        self.agent.tracker.catch_up(quietly=True)
        title, notices = Notice("reflection on {day}", day=self.day), []
        entry = []
        for heading, lines in (("Diary", _lines(answer.diary)), ("Lessons", _lines(answer.lessons))):
            entry += [f"## {heading}", *(f"- {each}" for each in lines)] if lines else []
        try:
            if entry:
                self.notes.append(name := self.notes.note_of(self.day), entry, Label.OWNER, title, self.key)
                notices.append(Remark(Notice("Wrote the diary to {name}.", name=name), is_routine=True))
        except ToolError as error:
            notices.append(Remark(Notice.of(error)))
        try:
            notices += (Remark(Notice.of(each)) for each in self._update_memory(_lines(answer.add), outdated, title))
        except ToolError as error:
            notices.append(Remark(Notice.of(error)))
        return notices

    def _update_memory(self, new: list[str], outdated: list[str], title: str) -> Iterator[str]:
        """Add and drop lines of MEMORY.md. Lines are dropped by their text, so anything written meanwhile stays."""
        workspace = self.agent.workspace
        before = self.notes.read(name := workspace.show(workspace.locate(MEMORY)))
        file = decode(before)
        lines, ending = file.text.splitlines(keepends=True), file.line_end
        there = [each.strip(" \r\n") for each in lines]
        gone = {each.strip() for each in outdated if each.strip() and not each.lstrip().startswith("#")}
        if len(gone) > max(5, sum(map(bool, there)) // 4):
            template = "The model would have dropped {n} lines of {name} at once, so none was dropped."
            yield Notice(template, n=len(gone), name=name)
            gone = set()
        kept = "".join(line for line, text in zip(lines, there, strict=True) if text not in gone)
        added = "".join(f"- {each}{ending}" for each in new if f"- {each}" not in set(there) - gone)
        gap = ending if added and kept[-1:] not in "\r\n" else ""
        if (after := encode_for_file(name, file.encode, kept + gap + added, SAVE_AS_UTF8)) != before:
            self.notes.rewrite(name, after, title, self.key)
            yield diff(name, before, after)


def _corrected(answer: _Answer, tasks: Sequence[DayTask]) -> list[DayTask]:
    """Return the tasks that the answer names. A small model may leave the field out, and plain wordings then count."""
    if answer.corrected is None:
        return [task for task in tasks if any(map(may_correct, task.owners_words))]
    numbers = re.findall(r"[0-9]+", str(answer.corrected))
    return [task for at, task in enumerate(tasks, 1) if str(at) in numbers]


def _lines(given: list[str] | str) -> list[str]:
    texts = (one_line(each, 500).lstrip("-*# ") for each in (given.splitlines() if isinstance(given, str) else given))
    return list(dict.fromkeys(filter(None, texts)))[:MAX_LINES]


def _name_conflicts(files: dict[str, str]) -> Iterator[str]:
    """Yield a conflict if the files give the agent two names. This common one is found without the model."""
    names: dict[str, tuple[str, str]] = {}
    for file in [each for each in ("IDENTITY.md", "SOUL.md", "AGENTS.md", "system.txt") if each in files]:
        for name in agent_names_in(files[file], has_name_field=file in ("IDENTITY.md", "SOUL.md")):
            names.setdefault(name.casefold(), (name, file))
    if len(names) > 1:
        each_name = Notice.joined(
            " and ", [Notice("{name} in {file}", name=name, file=file) for name, file in names.values()]
        )
        yield Notice("the agent's name is {names}.", names=each_name)
