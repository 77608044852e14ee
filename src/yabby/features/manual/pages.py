"""Finds the manual's pages, and splits each at its headings."""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

PARTS = ("start", "guides", "reference")
"""The folders of docs/ that are for owners. pyproject.toml copies them into the wheel."""

_LEFT_OUT = ("reference/figures",)  # measurements, which mention every subject and explain none
_LOCAL_LINK = re.compile(r"(?<=\]\()([\w./-]+\.md)?(#[\w-]+)?(?=\))")


@dataclass(frozen=True)
class ManualSection:
    page: str
    headings: tuple[str, ...]
    """The page's title, then the headings that the section is under, then its own."""
    text: str

    @property
    def anchor(self) -> str:
        """The heading as a link spells it."""
        return re.sub(r"[^\w -]", "", self.headings[-1].lower()).replace(" ", "-")

    @property
    def name(self) -> str:
        return f"{self.page}#{self.anchor}"


@dataclass(frozen=True)
class ManualPage:
    name: str
    """Its path in docs/, such as "guides/jobs"."""
    sections: tuple[ManualSection, ...]

    @property
    def title(self) -> str:
        return self.sections[0].headings[0]


@cache
def installed_pages() -> tuple[ManualPage, ...]:
    """Return the pages that a wheel has beside this module, or that a checkout has in its docs folder."""
    here = Path(__file__).resolve().parent
    root = packaged if (packaged := here / "docs").is_dir() else here.parents[3] / "docs"
    files = [each for part in PARTS for each in sorted((root / part).rglob("*.md")) if not _is_translated(each)]
    named = {each.relative_to(root).with_suffix("").as_posix(): each for each in files}
    return tuple(
        ManualPage(name, sections)
        for name, file in named.items()
        if name not in _LEFT_OUT and (sections := tuple(_sections(name, file.read_text("utf-8"))))
    )


def _is_translated(page: Path) -> bool:
    """A page in Chinese would match every Chinese question better than the English page that answers it."""
    return page.name.endswith(".zh.md")


def _sections(page: str, text: str) -> Iterator[ManualSection]:
    from markdown_it import MarkdownIt

    text = _LOCAL_LINK.sub(partial(_as_a_query, page), text)
    tokens, lines = MarkdownIt().disable("inline").parse(text), text.split("\n")
    found = [(x.map, int(x.tag[1]), tokens[at + 1].content) for at, x in enumerate(tokens) if x.type == "heading_open"]
    starts = [(span, depth, heading) for span, depth, heading in found if span]
    ends, headings = [*(span[0] for span, _, _ in starts), len(lines)][1:], tuple[str, ...]()
    for (span, depth, heading), end in zip(starts, ends, strict=True):
        headings = (*headings[: depth - 1], heading)
        yield ManualSection(page, headings, "\n".join(lines[span[1] : end]).strip())


def _as_a_query(page: str, link: re.Match[str]) -> str:
    """Spell a link's target as the query that reads it, since a section is shown without its page."""
    path, anchor = link.groups("")
    target = posixpath.normpath(posixpath.join(posixpath.dirname(page), path)).removesuffix(".md") if path else page
    return f"{target}{anchor}" if path or anchor else ""
