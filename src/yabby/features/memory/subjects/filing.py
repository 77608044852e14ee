"""`PageFiler`: puts lines on the subjects' pages, and writes the pages so that each line keeps its label.

The model only says which numbered line goes under which subject and topic. Code copies the line and adds its citation,
so a page has nothing that a note does not say. The model sees only the owner's lines, so the names and topics that it
chooses are the owner's too. An untrusted line goes on a page by the subject's name alone, and never replaces a fact.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from pydantic import BaseModel, ValidationInfo, field_validator
from pydantic_core import PydanticUseDefault

from yabby.core.language.terms import fold
from yabby.core.notices import Notice
from yabby.core.text_file import decode
from yabby.core.tool import ToolError
from yabby.core.values import Label
from yabby.features.files.paths import encode_for_file
from yabby.features.memory.index.sources import Sources
from yabby.features.memory.notes import SAVE_AS_UTF8, Notes
from yabby.features.memory.subject_page import FOLDER, PageEntry, SubjectPage, is_page, plain_name
from yabby.features.memory.subjects.note_lines import NoteLines, newest_that_mention
from yabby.runtime.changes.tracker import ChangeTracker

MIN_DAYS = 2
"""The days on which the notes must tell of a subject before it gets a page."""
MAX_PAGES, MAX_EARLIER, MAX_UNTRUSTED = 300, 12, 5


class FiledSubject(BaseModel):
    """The model's answer for one subject. The numbers are those of the lines that it was shown."""

    name: str = ""
    also_called: list[str] = []
    facts: dict[str, list[int]] = {}
    events: dict[str, list[int]] = {}

    @field_validator("*", mode="before")
    @classmethod
    def _mend_slips(cls, given: object, info: ValidationInfo) -> object:
        """Take null for an empty value, and a single value for a list."""
        if not given:
            raise PydanticUseDefault
        if isinstance(given, dict):
            return {topic: re.findall(r"-?[0-9]{1,6}", str(numbers)) for topic, numbers in given.items()}
        return given.split(",") if isinstance(given, str) and info.field_name == "also_called" else given


@dataclass
class _OpenPage:
    path: str
    page: SubjectPage
    data: bytes = b""
    untrusted: set[str] = field(default_factory=set)
    """Its lines that are not the owner's."""

    def is_owners(self, line: str) -> bool:
        return line.strip() not in self.untrusted


class PageFiler:
    """Call the constructor and `save` through `ChangeTracker.run`, which locks the folder."""

    def __init__(self, tracker: ChangeTracker, notes: Notes, sources: Sources) -> None:
        self._tracker, self._notes = tracker, notes
        tracker.catch_up(quietly=True)
        self.lines = NoteLines(sources, tracker.approved)
        self._paths = set(map(str.casefold, self.lines.paths))
        opened = []
        for path in filter(is_page, self.lines.paths):
            with suppress(ToolError):  # a rule protects it, or it cannot be read
                opened.append(self._open(path))
        self._pages = [each for each in opened if each.page.names and each.is_owners(each.page.title)]
        # Forgetting one of a subject's names takes the whole title.
        self._untitled = {x.path.casefold(): x for x in opened if not x.page.title and x.page.entries()}

    def may_write(self, path: str) -> bool:
        try:
            self._notes.read(path)
        except ToolError:
            return False
        return True

    def _open(self, path: str) -> _OpenPage:
        text = decode(data := self._notes.read(path)).plain
        owners = self._tracker.approved.note_lines(self._tracker.workspace.root / path) or ()
        return _OpenPage(path, SubjectPage(text), data, {x.strip() for x in text.split("\n")}.difference(owners))

    def filed(self) -> set[tuple[str, str]]:
        """Return the sources of the entries that are on a page."""
        return {entry.source for each in self._pages for _, entry in each.page.entries()}

    def outlines(self) -> Iterator[str]:
        """Yield a line for the model on each page, the most recently used first."""
        for each in sorted(self._pages, key=lambda each: each.page.last_day, reverse=True):
            topics = [x.topic for x in each.page.sections if x.topic and each.is_owners(x.heading)]
            yield f"{each.page.title.lstrip('# ')}: {', '.join(topics)}"

    def file(self, subject: FiledSubject, shown: Sequence[PageEntry]) -> list[PageEntry]:
        """File a subject's lines. If that starts its page, return earlier lines with its name, to be filed next."""
        names = [each for each in map(plain_name, [subject.name.partition("(")[0], *subject.also_called]) if each]
        topics = [
            (plain_name(topic), [shown[at - 1] for at in numbers if 0 < at <= len(shown)], is_fact)
            for is_fact, by_topic in ((False, subject.events), (True, subject.facts))
            for topic, numbers in by_topic.items()
        ]
        if not (names and (entries := [x for _, each, _ in topics for x in each])):
            return []
        others = list[PageEntry]()
        if not (opened := next((x for x in self._pages if fold(names[0]) in map(fold, x.page.names)), None)):
            others = [x for x in newest_that_mention(names, self.lines.trusted, MAX_EARLIER) if x not in shown]
            if len({each.day for each in (*entries, *others)}) < MIN_DAYS or not (opened := self._start(names[0])):
                return []
        opened.page.add_names(names)
        for topic, lines, is_fact in (each for each in topics if each[1]):
            section = opened.page.add(topic, lines)
            if is_fact and topic:
                section.strike_out_earlier(opened.is_owners)
        return others

    def _start(self, name: str) -> _OpenPage | None:
        workspace = self._tracker.workspace
        path = workspace.show(workspace.locate(f"{FOLDER}/{name}.md"))
        if not (opened := self._untitled.pop(path.casefold(), None)):
            is_free = path.casefold() not in self._paths and len(self._pages) < MAX_PAGES
            if not (is_free and is_page(path) and self.may_write(path)):
                return None
            opened = _OpenPage(path, SubjectPage(""))
        self._paths.add(path.casefold())
        self._pages.append(opened)
        return opened

    def drop_outdated(self, was_copied: Callable[[PageEntry], bool]) -> None:
        """Drop the copies of lines that have left their note. An entry that the owner has reworded stays."""
        for opened in self._pages:
            own = [(line, entry) for line, entry in opened.page.entries() if opened.is_owners(line)]
            opened.page.remove([line for line, entry in own if self.lines.lacks(entry) and was_copied(entry)])
            opened.page.restore_newest(opened.is_owners)

    def save(self, title: str, key: str) -> tuple[list[str], list[Notice]]:
        """Write the pages that have changed. Return their subjects, and why any could not be written."""
        self._tracker.catch_up(quietly=True)
        changed, problems = [], []
        for opened in self._pages:
            try:
                if self._save(opened, title, key):
                    changed.append(opened.page.names[0])
            except ToolError as error:
                problems.append(Notice.of(error))
        return changed, problems

    def _save(self, opened: _OpenPage, title: str, key: str) -> bool:
        """Write the owner's lines first and the untrusted ones after, since one write has one label."""
        page, before = opened.page, opened.data
        if self._notes.read(opened.path) != before:
            raise ToolError(Notice("{name} was changed meanwhile, and is left as it is.", name=opened.path))
        page.remove([each for each in page.surplus() if opened.is_owners(each)])
        self._write(opened, Label.OWNER, title, key)
        wanted = newest_that_mention(page.names, self.lines.untrusted, MAX_UNTRUSTED)
        kept = {each.source for each in wanted}
        page.remove([x for x, entry in page.entries() if not opened.is_owners(x) and entry.source not in kept])
        page.add("", wanted)
        self._write(opened, Label.UNTRUSTED, title, key)
        return opened.data != before

    def _write(self, opened: _OpenPage, label: Label, title: str, key: str) -> None:
        file = decode(opened.data)
        if str(opened.page).split() != file.plain.split():
            text = str(opened.page).replace("\n", file.line_end)
            opened.data = encode_for_file(opened.path, file.encode, text, SAVE_AS_UTF8)
            self._notes.rewrite(opened.path, opened.data, title, key, label)
