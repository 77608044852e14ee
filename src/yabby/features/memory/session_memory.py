"""`SessionMemory`: recall, search and remembering, as one private session's turn uses them."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace

from yabby.config.source import ConfigSource
from yabby.core.language.memory_cues import is_small_talk
from yabby.core.language.terms import terms
from yabby.core.memory import Memory, MemoryHit, RecalledNotes
from yabby.core.text import one_line
from yabby.core.text_file import file_text
from yabby.core.values import Label
from yabby.features.memory.index.sources import SESSIONS
from yabby.features.memory.notes import Notes
from yabby.features.memory.service import EMBEDDING_TIMEOUT, MemoryService
from yabby.runtime.changes.tracker import ChangeTracker
from yabby.store.journal import Journal
from yabby.store.snapshots.store import Snapshots
from yabby.store.store import Store

MAX_RECALLED = 5
LONGEST_RECALLED = 500


@dataclass
class SessionMemory(Memory):
    _config: ConfigSource
    _store: Store
    _snapshots: Snapshots
    _journal: Journal
    _memory: MemoryService
    _tracker: ChangeTracker

    def __post_init__(self) -> None:
        self._notes = Notes(self._tracker, self._store.rules(self._journal.agent).all, self._config.today)

    async def search(self, query: str, limit: int) -> list[MemoryHit]:
        """Search, leaving out this turn's messages, which are in view and would match their own question best."""
        journal = self._journal
        hits = await self._memory.search(journal.agent, query, limit + 10, EMBEDDING_TIMEOUT)
        own, since = f"{SESSIONS}{journal.key}", int(journal.turn_key)
        return self._checked(each for each in hits if not (each.path == own and each.line >= since))[:limit]

    async def recall(self, message: str, known: Callable[[], tuple[str, Label]]) -> RecalledNotes:
        budget, found = self._config.current.settings.memory.recall_characters, list[MemoryHit]()
        if not budget or not self._has_notes():
            return RecalledNotes()
        if is_small_talk(message, self._config.today()):
            self._memory.embed_later(self._journal.agent)
            return RecalledNotes()
        hits = await self._memory.search(self._journal.agent, message, 20, EMBEDDING_TIMEOUT, conversations=False)
        relevant = self._checked(each for each in hits if each.is_relevant)
        in_view, context = known() if relevant else ("", Label.OWNER)
        matching = [each for each in relevant if each.text not in in_view]
        relevant = [each for each in matching if not self._is_withheld(each, context)]
        for hit in relevant:
            if hit.score >= relevant[0].score - 0.4 * abs(relevant[0].score):
                short = replace(hit, text=_around_match(hit.text, message))
                is_new = short.text not in in_view and all(each.text != short.text for each in found)
                if is_new and len(str(short)) <= budget and len(found) < MAX_RECALLED:
                    found.append(short)
                    budget -= len(str(short))
        return RecalledNotes(found, has_untrusted=len(relevant) < len(matching))

    def _has_notes(self) -> bool:
        """Whether the agent has any notes. A new agent has none, and so need not load the search at all."""
        root, table = self._tracker.workspace.root, self._config.current.agents.get(self._journal.agent)
        return bool(table and table.memory_folders) or self._notes.has_more_than_the_template(root)

    def _checked(self, hits: Iterable[MemoryHit]) -> list[MemoryHit]:
        """Label the hits. What a page says of their history counts only if those lines of it are the owner's."""
        checked = []
        for hit in map(self._labelled, hits):
            if all(self._labelled(each).label is Label.OWNER for each in hit.history):
                checked.append(hit)
            elif not hit.is_successor:
                checked.append(replace(hit, replaced_on=None))
        return checked

    def _labelled(self, hit: MemoryHit) -> MemoryHit:
        if not hit.digest:
            return hit
        approved, snapshots, real = self._tracker.approved, self._snapshots, self._tracker.workspace.root / hit.path
        is_owners = approved.digest(real) == hit.digest
        if not is_owners and (owners := approved.note_lines(real)) and snapshots.has(hit.digest):
            is_owners = file_text(snapshots.blob(hit.digest)).split("\n")[hit.line - 1].strip() in owners
        return replace(hit, label=Label.OWNER if is_owners else Label.UNTRUSTED)

    def _is_withheld(self, hit: MemoryHit, context: Label) -> bool:
        """Whether to hold back a note. One written on a stranger's word must not enter a trusted chat unasked."""
        if hit.label is Label.OWNER:
            return False
        workspace = self._tracker.workspace
        is_held = self._tracker.approved.self_file_matcher()(hit.path)
        return is_held or (context is Label.OWNER and workspace.holds(workspace.root / hit.path))

    async def remember(self, lines: Sequence[str], label: Label, lasting: bool = True) -> str:
        journal, masked = self._journal, list(map(self._config.current.secrets.mask, lines))
        message, key = journal.state.message, journal.turn_key
        title = one_line(message.text if message else "", 100)
        return await self._tracker.run(lambda: self._notes.add(masked, label, lasting, title, key))


def _around_match(text: str, message: str) -> str:
    """Cut a long line down to the sentences that share most with the message."""
    if len(text) <= LONGEST_RECALLED:
        return text
    asked, starts = set(terms(message[:2000])), [0, *(x.end() for x in re.finditer(r"[.!?] |[。！？；]", text))]
    shared, start = max((len(asked.intersection(terms(text[at : at + LONGEST_RECALLED]))), at) for at in starts)
    return f"…{one_line(text[start:], LONGEST_RECALLED)}" if shared and start else one_line(text, LONGEST_RECALLED)
