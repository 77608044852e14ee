"""`SubjectPage`: reads and changes the Markdown of a page on one subject. Lines of any other form are left as they are.

    # Lulu (my daughter, 露露)

    ## bedtime
    - Lulu can stay up until 8:30 now ([2026-10-01](../2026-10-01.md))
    - ~~Lulu's bedtime is 7:30~~ ([2026-05-04](../2026-05-04.md))

An entry is a copy of a note's line. Under a topic the newest comes first, and one that is struck out has been replaced.
"""

import posixpath
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from functools import cached_property
from urllib.parse import quote, unquote

from yabby.core.language.dates import date_in
from yabby.core.language.terms import fold
from yabby.workspace import NOTES_FOLDER

FOLDER = f"{NOTES_FOLDER}/subjects"
MAX_NAMES, MAX_ENTRIES = 8, 60
LONGEST_NAME, LONGEST_ENTRY = 40, 500

_TITLE = re.compile(r"#\s+([^(（]+)(?:[(（](.*)[)）])?")
_TOPIC = re.compile(r"##+\s+(.+)")
_ENTRY = re.compile(r"[-*+] (~~)?(.+)(?(1)~~) \(\[([\d-]{10})\]\((\S+)\)\)")


def is_page(path: str) -> bool:
    return path.casefold().startswith(f"{FOLDER}/")


def entry_text(line: str) -> str:
    """Return a note's line without its bullet."""
    return re.sub(r"^[-*+] +", "", line)


def plain_name(text: str) -> str:
    """Return a name or a topic without the signs that mean something in a page, or in a file's name."""
    return " ".join(re.sub(r"[^\w'’&·-]", " ", text).split())[:LONGEST_NAME].strip()


@dataclass(frozen=True)
class PageEntry:
    text: str
    day: date
    note: str
    """The path of the note that it cites, in the workspace."""
    is_replaced: bool = False
    heading: str = field(default="", compare=False)
    """The heading under which the line stands in its note. It is not kept on the page."""

    @classmethod
    def parse(cls, line: str) -> "PageEntry | None":
        if not ((found := _ENTRY.fullmatch(line.strip())) and (day := date_in(found[3]))):
            return None
        return cls(found[2], day, posixpath.normpath(f"{FOLDER}/{unquote(found[4])}"), bool(found[1]))

    @property
    def source(self) -> tuple[str, str]:
        return self.note.casefold(), self.text

    @cached_property
    def folded(self) -> str:
        return fold(self.text)

    def __str__(self) -> str:
        link = quote(f"../{self.note.partition('/')[2]}")
        return f"- {f'~~{self.text}~~' if self.is_replaced else self.text} ([{self.day}]({link}))"


@dataclass
class PageSection:
    heading: str
    """The line that starts the section. The first section's is the page's title, or empty if it has none."""
    lines: list[str] = field(default_factory=list)

    @property
    def topic(self) -> str:
        return plain_name(found[1]) if (found := _TOPIC.fullmatch(self.heading.strip())) else ""

    def entries(self) -> Iterator[tuple[str, PageEntry]]:
        return ((line, entry) for line in self.lines if (entry := PageEntry.parse(line)))

    def strike_out_earlier(self, may_change: Callable[[str], bool]) -> None:
        """Mark the entries from before the section's last day as replaced."""
        own = {line: entry for line, entry in self.entries() if may_change(line)}
        last = max((each.day for each in own.values()), default=date.min)
        struck = {line: str(replace(x, is_replaced=True)) for line, x in own.items() if x.day < last}
        self.lines = [struck.get(line, line) for line in self.lines]


class SubjectPage:
    def __init__(self, text: str) -> None:
        lines = text.rstrip().split("\n")
        self.sections = [PageSection(lines.pop(0) if _TITLE.fullmatch(lines[0].strip()) else "")]
        for line in lines:
            if _TOPIC.fullmatch(line.strip()):
                self.sections.append(PageSection(line))
            else:
                self.sections[-1].lines.append(line)

    def __str__(self) -> str:
        return "\n\n".join("\n".join([x.heading, *x.lines]).strip("\n") for x in self.sections).lstrip("\n") + "\n"

    @property
    def title(self) -> str:
        return self.sections[0].heading.strip()

    @property
    def names(self) -> list[str]:
        """The subject's name, and then what else the notes call it."""
        found = _TITLE.fullmatch(self.title)
        return list(filter(None, map(plain_name, [found[1], *re.split("[,，、]", found[2] or "")]))) if found else []

    @property
    def last_day(self) -> date:
        return max((entry.day for _, entry in self.entries()), default=date.min)

    def add_names(self, more: Sequence[str]) -> None:
        by_spelling: dict[str, str] = {}
        for each in (*self.names, *more):
            by_spelling.setdefault(fold(each), each)
        if (names := list(by_spelling.values())[:MAX_NAMES]) != self.names:
            self.sections[0].heading = f"# {names[0]}" + (f" ({', '.join(names[1:])})" if names[1:] else "")

    def entries(self) -> list[tuple[str, PageEntry]]:
        """Return each entry with the line on which it stands."""
        return [each for section in self.sections for each in section.entries()]

    def add(self, topic: str, entries: Sequence[PageEntry]) -> PageSection:
        """Put entries that the page lacks under a topic, or under the title if there is none."""
        section = next((each for each in self.sections if fold(each.topic) == fold(topic)), None)
        if not section:
            self.sections.append(section := PageSection(f"## {topic}"))
        there = {entry.source for _, entry in self.entries()}
        for entry in (each for each in dict.fromkeys(entries) if each.source not in there):
            listed = [(at, x) for at, line in enumerate(section.lines) if (x := PageEntry.parse(line))]
            end = max((at for at, line in enumerate(section.lines, 1) if line.strip()), default=0)  # before blank lines
            section.lines.insert(next((at for at, x in listed if x.day <= entry.day), end), str(entry))
        return section

    def restore_newest(self, may_change: Callable[[str], bool]) -> None:
        """Take the mark off a replaced entry whose successor has gone."""
        for section in self.sections:
            newest = next((each for each in section.entries() if may_change(each[0])), None)
            if newest and newest[1].is_replaced:
                section.lines[section.lines.index(newest[0])] = str(replace(newest[1], is_replaced=False))

    def remove(self, lines: Sequence[str]) -> None:
        for section in self.sections:
            section.lines = [each for each in section.lines if each not in lines]

    def surplus(self) -> list[str]:
        """Return the oldest entries that make the page too long. The newest of each topic goes last."""
        ages = [(at == 0, entry.day, line) for x in self.sections for at, (line, entry) in enumerate(x.entries())]
        return [line for *_, line in sorted(ages)[:-MAX_ENTRIES]]
