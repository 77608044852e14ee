"""The `manual` tool."""

import asyncio
from collections.abc import Sequence
from typing import ClassVar

from pydantic import Field

from yabby.core.notices import Notice
from yabby.core.text import one_line
from yabby.core.tool import Output, OutputBudget, Tool, ToolError
from yabby.core.values import Action, Effect, Label, Recovery
from yabby.features.manual.pages import ManualPage, ManualSection, installed_pages
from yabby.features.manual.search import installed_index

MAX_SHOWN = 4
MAX_NAMED = 6
SEARCH_BYTES = 9_000
"""The most that a search returns, since it stays in the conversation. A page that is asked for may be longer."""

_MAX_QUERY = 1_000
_ROOM_FOR_NAMES = 400


class ReadManual(Tool):
    """Search the manual of yabby, the program that runs you: how to set up, change or use any of its features,
    settings and commands. Use this documentation for help with any question about yourself."""

    name: ClassVar[str] = "manual"
    recovery: ClassVar[Recovery] = Recovery.REPEAT
    overridable: ClassVar[bool] = True
    reports_live_state: ClassVar[bool] = False

    query: str = Field(default="", description="A question, keywords, or a page's name. Empty lists the pages")

    def action(self) -> Action:
        return Action(effect=Effect.LOOK, verb="look at", target=Notice("the manual"))

    async def run(self, budget: OutputBudget) -> Output:
        # The result never quotes the query, which a stranger's text may have dictated.
        return Output(await asyncio.to_thread(_answer, self.query.strip()[:_MAX_QUERY], budget), Label.OWNER)


def _answer(query: str, budget: int) -> str:
    if not (pages := installed_pages()):
        raise ToolError("This copy of yabby was installed without its manual.", Label.OWNER)
    if not query:
        return _contents(pages, budget)
    if sections := _named(pages, query):
        return _shown(sections, len(sections), budget, in_order=True)
    if found := installed_index().search(query):
        return _shown(found[: MAX_SHOWN + MAX_NAMED], MAX_SHOWN, min(budget, SEARCH_BYTES), in_order=False)
    nothing = "Nothing fits. Try other words, in English, or a page.\n"
    return nothing + _contents(pages, budget - len(nothing))


def _contents(pages: Sequence[ManualPage], budget: int) -> str:
    lines = ["The manual's pages. Give one's name as the query to read it.", *(f"{x.name}: {x.title}" for x in pages)]
    return _cut("\n".join(lines), budget)


def _named(pages: Sequence[ManualPage], query: str) -> Sequence[ManualSection]:
    """Return the sections of the page, or under the heading, that the query names, as "guides/jobs#heartbeat" does."""
    name, _, anchor = query.lower().partition("#")
    name = name.strip().removeprefix("docs/").removesuffix(".md").strip("/")
    named = [each for each in pages if name in _names_of(each)]
    if len(named) != 1:
        return ()
    sections = named[0].sections
    if top := next((each.headings for each in sections if each.anchor == anchor.strip()), None):
        return [each for each in sections if each.headings[: len(top)] == top]
    return sections


def _names_of(page: ManualPage) -> set[str]:
    paths = (page.name.lower(), page.name.lower().removesuffix("/readme"))
    return {page.title.lower(), *paths, *(x.partition("/")[2] for x in paths), *(x.rpartition("/")[2] for x in paths)}


def _shown(sections: Sequence[ManualSection], most: int, budget: int, in_order: bool) -> str:
    """Return up to `most` sections that fit, and name the others. Only the first may be cut short."""
    parts: list[str] = []
    left: list[str] = []
    room = budget - min(_ROOM_FOR_NAMES, budget // 3)
    for each in sections:
        part = f"## {' > '.join(each.headings)} ({each.name})\n{each.text}\n\n"
        part = part if parts else _cut(part, room)
        if len(parts) < most and len(part.encode()) <= room and not (in_order and left):
            parts.append(part)
            room -= len(part.encode())
        else:
            left.append(each.name)
    text = "".join(parts)
    more = f"More, each to be given as the query: {', '.join(left)}" if left else ""
    return (text + one_line(more, max(1, budget - len(text.encode()) - 2))).strip()


def _cut(text: str, budget: int) -> str:
    mark = "\n[Cut short.]\n"
    if len(text.encode()) <= budget:
        return text
    return text.encode()[: max(0, budget - len(mark))].decode(errors="ignore") + mark
