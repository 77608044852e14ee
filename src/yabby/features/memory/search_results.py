"""Prepares a memory search's hits for the Memory page. A line that ranks only for its neighbour goes under that one."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from yabby.core.memory import MemoryHit
from yabby.features.memory.index.sources import SESSIONS
from yabby.ui.web.matches import Snippet, as_one_line, snippet, spans_of_terms
from yabby.ui.web.urls import url
from yabby.ui.web.view import View

_SNIPPET_WIDTH = 240
_NEAR_IN_A_FILE, _NEAR_IN_A_JOURNAL = 8, 30
"""How far apart neighbours can be. Empty lines, and events that are no messages, have numbers too."""


@dataclass
class ShownHit:
    hit: MemoryHit
    snippet: Snippet
    speaker: str
    place: str
    """The file and line, or the conversation's title."""
    address: str
    neighbours: list["ShownHit"] = field(default_factory=list)
    """The lines nearby that were found too, although they have no word of the query."""


def search_results(view: View, query: str, hits: Sequence[MemoryHit]) -> list[ShownHit]:
    results = [_result(view, query, each) for each in hits]
    matching, listed = [each for each in results if each.snippet.spans], []
    for each in results:
        near = [x for x in matching if _is_near(x.hit, each.hit)]
        if near and not (each.snippet.spans or each.hit.is_relevant):
            min(near, key=lambda x: abs(x.hit.line - each.hit.line)).neighbours.append(each)
        else:
            listed.append(each)
    return listed


def _is_near(one: MemoryHit, other: MemoryHit) -> bool:
    return one.path == other.path and abs(one.line - other.line) <= (
        _NEAR_IN_A_FILE if one.digest else _NEAR_IN_A_JOURNAL
    )


def _result(view: View, query: str, hit: MemoryHit) -> ShownHit:
    _, text, speaker = view.language, view.config.secrets.mask(hit.text), ""
    if hit.digest:
        text = re.sub(r"^\s*(?:[-*+]|#+) ", "", text)
    else:
        who, _colon, words = text.partition(": ")
        speaker = {"Owner": _("You:"), "Agent": _("Agent:")}.get(who, _("Someone:"))
        text = as_one_line(words)
    text = " ".join(text.split())
    shown = snippet(text, spans_of_terms(text, query), _SNIPPET_WIDTH)
    if hit.digest:
        address = url("/files", agent=view.agent, path=hit.path, line=hit.line, mark=shown.matched or None)
        return ShownHit(hit, shown, speaker, f"{hit.path}:{hit.line}", address)
    chat = view.agent, hit.path.removeprefix(SESSIONS)
    address = url("/chat", chat, at=hit.line, mark=shown.matched or None)
    return ShownHit(hit, shown, speaker, view.titles.title(chat).text, address)
