"""Memory, wired up: each agent's search, the embedder that they share, and a session's view of both."""

import os
import re
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING

from yabby.core.memory import Embedder, Hit, Recalled, Weights
from yabby.core.text import one_line
from yabby.core.text_file import file_text
from yabby.core.values import Label
from yabby.memory import Finder, Shelf
from yabby.memory.sources import SESSIONS
from yabby.memory.terms import terms
from yabby.models.embedding import DEFAULT, LocalEmbedder, RemoteEmbedder
from yabby.models.providers import LOCAL
from yabby.runtime.keeper import Keeper
from yabby.runtime.notes import Notes

if TYPE_CHECKING:
    from yabby.app.app import App
    from yabby.store import Journal

PATIENCE = 0.15
"""Seconds that a turn gives a model which is already running to embed a query."""
MOST_RECALLED = 5
LONGEST_RECALLED = 500


class Library:
    def __init__(self, app: "App") -> None:
        self._app, self._thread = app, ThreadPoolExecutor(1, "index")
        self._finders: dict[str, Finder] = {}
        self._embedders: dict[object, Embedder] = {}

    async def close(self) -> None:
        for each in (*self._finders.values(), *self._embedders.values()):
            await each.close()  # type: ignore[attr-defined]
        self._thread.shutdown()

    def path(self, agent: str) -> Path:
        return self._app.home.index / f"{agent}-1.db"  # the number changes with the way that text is split

    def finder(self, agent: str) -> Finder:
        return self._finders.setdefault(agent, Finder(self.path(agent), self._thread))

    def embedder(self) -> Embedder | None:
        now = self._app.config
        name, _, model = now.settings.memory.embeddings.partition("/")
        if name.lower() == "off" or not now.settings.memory.semantic_weight:
            return None
        provider = now.providers[name.lower()]
        if (provider, model) not in self._embedders:
            cache = self._app.home.cache / "embeddings"
            is_local = provider.name == LOCAL
            self._embedders[provider, model] = (
                LocalEmbedder(model or DEFAULT, cache) if is_local else RemoteEmbedder(provider, model)
            )
        return self._embedders[provider, model]

    def shelf(self, agent: str) -> Shelf:
        app, now = self._app, self._app.config
        workspace = Path(os.path.realpath(now.workspaces.get(agent) or app.home.workspace(agent)))
        folders = [each for each, problem in self.folders(agent) if not problem]
        return Shelf(workspace, folders, app.store.transcripts(agent), now.timezone, now.secrets)

    def folders(self, agent: str) -> list[tuple[Path, str | None]]:
        """One in the workspace is taken as it is spelled, since a command could make it a link to anywhere."""
        now, found = self._app.config, []
        for name in now.agents[agent].memory_folders if agent in now.agents else ():
            workspace = Path(os.path.realpath(now.workspaces[agent]))
            spelled = Path(os.path.abspath(workspace / os.path.expanduser(name)))
            path = spelled if spelled.is_relative_to(workspace) else Path(os.path.realpath(spelled))
            problem = None if path.is_dir() else f"{path} cannot be searched: there is no such folder."
            if not path.is_relative_to(workspace) and path.is_relative_to(self._app.home.root):
                problem = f"{path} cannot be searched: it is in yabby's home, and is not this agent's."
            found.append((path, problem))
        return found

    def today(self) -> date:
        return self._app.clock.now().astimezone(self._app.config.timezone).date()

    async def search(
        self, agent: str, query: str, limit: int, patience: float | None, conversations: bool = True
    ) -> list[Hit]:
        table, finder, shelf, embedder = (
            self._app.config.settings.memory,
            self.finder(agent),
            self.shelf(agent),
            self.embedder(),
        )
        options = {
            "weights": Weights(table.lexical_weight, table.semantic_weight),
            "embedder": embedder,
            "patience": patience,
        }
        hits = await finder.search(shelf, query, self.today(), limit, **options, conversations=conversations)  # type: ignore[arg-type]
        if embedder and patience is not None:
            finder.fill_later(shelf, embedder)
        return hits


class SessionMemory:
    def __init__(self, app: "App", journal: "Journal", keeper: Keeper) -> None:
        self._app, self._library, self._journal, self._keeper = app, app.library, journal, keeper
        self._notes = Notes(keeper, app.store.rules(journal.agent).all, app.library.today)

    async def search(self, query: str, limit: int) -> list[Hit]:
        """What this turn has said is in view already, and would be the best match for its own question."""
        journal = self._journal
        hits = await self._library.search(journal.agent, query, limit + 10, PATIENCE)
        own, since = f"{SESSIONS}{journal.key}", int(journal.turn_key)
        return [self._labelled(each) for each in hits if not (each.path == own and each.line >= since)][:limit]

    async def recall(self, message: str, known: Callable[[], tuple[str, Label]]) -> Recalled:
        room, found = self._app.config.settings.memory.recall_characters, list[Hit]()
        if not room or not self._has_notes():
            return Recalled()
        hits = await self._library.search(self._journal.agent, message, 20, PATIENCE, conversations=False)
        relevant = [self._labelled(each) for each in hits if each.is_relevant]
        in_view, context = known() if relevant else ("", Label.OWNER)
        matching = [each for each in relevant if each.text not in in_view]
        relevant = [each for each in matching if not self._is_withheld(each, context)]
        for hit in relevant:
            if hit.score >= 0.6 * relevant[0].score:
                short = replace(hit, text=_around_match(hit.text, message))
                if short.text in in_view:
                    continue
                if len(str(short)) <= room and len(found) < MOST_RECALLED and all(x.text != short.text for x in found):
                    found.append(short)
                    room -= len(str(short))
        return Recalled(found, has_untrusted=len(relevant) < len(matching))

    def _has_notes(self) -> bool:
        """A new agent has none, and so need not load the search at all."""
        root, table = self._keeper.workspace.root, self._app.config.agents.get(self._journal.agent)
        return bool(table and table.memory_folders) or self._notes.has_more_than_the_template(root)

    def _labelled(self, hit: Hit) -> Hit:
        if not hit.digest:
            return hit
        approved, snapshots, real = self._keeper.approved, self._app.snapshots, self._keeper.workspace.root / hit.path
        is_owners = approved.digest(real) == hit.digest
        if not is_owners and (owners := approved.note_lines(real)) and snapshots.has(hit.digest):
            is_owners = file_text(snapshots.blob(hit.digest)).split("\n")[hit.line - 1].strip() in owners
        return replace(hit, label=Label.OWNER if is_owners else Label.UNTRUSTED)

    def _is_withheld(self, hit: Hit, context: Label) -> bool:
        """What the agent may have written on a stranger's word must not come unasked into a clean conversation."""
        if hit.label is Label.OWNER:
            return False
        workspace = self._keeper.workspace
        is_held = self._keeper.approved.self_test()(hit.path)
        return is_held or (context is Label.OWNER and workspace.holds(workspace.root / hit.path))

    async def remember(self, lines: Sequence[str], label: Label, lasting: bool = True) -> str:
        journal, masked = self._journal, list(map(self._app.config.secrets.mask, lines))
        message, key = journal.standing.message, journal.turn_key
        title = one_line(message.text if message else "", 100)
        return await self._keeper.run(lambda: self._notes.add(masked, label, lasting, title, key))


def _around_match(text: str, message: str) -> str:
    """Of a long line, the sentences that share most with the message."""
    if len(text) <= LONGEST_RECALLED:
        return text
    asked, starts = set(terms(message[:2000])), [0, *(x.end() for x in re.finditer(r"[.!?] |[。！？；]", text))]
    shared, start = max((len(asked.intersection(terms(text[at : at + LONGEST_RECALLED]))), at) for at in starts)
    start *= bool(shared)
    return f"{'…' * bool(start)}{one_line(text[start:], LONGEST_RECALLED)}"
