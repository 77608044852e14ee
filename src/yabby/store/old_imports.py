"""Corrects the labels of conversations that yabby 0.1.0 imported, which took forwarded messages for the owner's."""

from collections.abc import Iterator
from contextlib import closing
from hashlib import sha256
from pathlib import Path

from yabby.core.events import Compacted, ConversationStarted, Event, Forgot, MessageReceived, ModelReplied
from yabby.core.prompt import instructions
from yabby.core.protocols import Clock
from yabby.core.values import Label
from yabby.store.codec import encode
from yabby.store.database import SESSION_ID, delete_database
from yabby.store.import_writer import ImportWriter
from yabby.store.journal import JournalEntry
from yabby.store.store import Store

CORRECTED = "corrected the labels of imported messages"
UNSURE_SENDER = "a chat in OpenClaw, where your owner typed or forwarded it"


def correct_old_imports(store: Store, path: Path, indexes: Path, clock: Clock) -> None:
    """Relabel once, and only in a home that has had an import. `path` is the file of `store`."""
    any_import = "SELECT 1 FROM done_once WHERE name GLOB 'imported *' LIMIT 1"
    if not store.was_done(CORRECTED) and store.database.rows(any_import):
        with closing(_OldImports(path, clock)) as old:
            old.correct(indexes)


class _OldImports(ImportWriter):
    def correct(self, indexes: Path) -> None:
        with self.transaction():
            if self.was_done(CORRECTED):  # by another process, meanwhile
                return
            marks = self.marks()
            changed = [self._correct_session(each.agent, each.key, marks) for each in self.sessions()]
            for index in indexes.glob("*.db") if any(changed) else ():  # it has the old labels, and is built again
                delete_database(index)
            self.mark_done(CORRECTED)

    def _correct_session(self, agent: str, key: str, marks: set[str]) -> bool:
        """Relabel one session. An import writes only at its start, and leaves a mark for the length it then has."""
        length, public = self.extent(agent, key)
        imported = next((n for n in range(length, 0, -1) if _end_mark(agent, key, n) in marks), 0)
        entries = self.journal(agent, key).entries() if imported else []
        corrections = list(_corrections(entries, imported))
        query = (
            f"UPDATE events SET kind = ?, version = ?, label = ?, payload = ? WHERE session = {SESSION_ID} AND seq = ?"
        )
        self.database.many(query, [(*encode(event), agent, key, seq) for seq, event in corrections])
        if corrections and length > imported:  # a provider may have signed the prompt as it was
            self.add_history(agent, key, public, [(entries[-1].at, Forgot())])
        return bool(corrections)


def _end_mark(agent: str, key: str, length: int) -> str:
    """Return the mark of an import's end, as 0.1.0 wrote it."""
    return sha256(ascii(("session", agent, key, str(length))).encode()).hexdigest()[:24]


def _corrections(entries: list[JournalEntry], imported: int) -> Iterator[tuple[int, Event]]:
    """Yield the relabelled events. No imported message stays the owner's, since its app is not recorded."""
    is_tainted, unsure = False, set[str]()
    for entry in entries:
        event, update = entry.event, dict[str, object]()
        if isinstance(event, ConversationStarted):
            is_tainted, unsure = False, set()
        elif isinstance(event, MessageReceived) and event.by_owner:
            given = {each.text for each in instructions.in_force([event])}
            if entry.seq <= imported:
                is_tainted, unsure = True, unsure | given
                update = {"label": Label.UNTRUSTED, "sender": UNSURE_SENDER}
            else:
                unsure -= given
        elif is_tainted and isinstance(event, ModelReplied):
            update = {"label": Label.UNTRUSTED}
        elif is_tainted and isinstance(event, Compacted):
            kept = tuple(each for each in event.instructions if each.text not in unsure)
            update = {"label": Label.UNTRUSTED, "instructions": kept}
        if update and (corrected := event.model_copy(update=update)) != event:
            yield entry.seq, corrected
