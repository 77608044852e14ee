"""Rewrites state.db so that a phrase is nowhere in it. This is the one exception to "append only"."""

from dataclasses import dataclass
from typing import TypeVar

from yabby.core.erasing import ERASED_MARK, Eraser
from yabby.core.events import Event, ModelReplied, Unreadable
from yabby.core.messages import InboxMessage, OutboxMessage
from yabby.core.notices import Notice, stored_json
from yabby.core.values import SIGNATURE_KEYS, Call, Part, Value
from yabby.store.codec import decode, encode
from yabby.store.database import Database

V = TypeVar("V", bound=Value)


@dataclass(frozen=True)
class Rewritten:
    agent: str
    key: str
    session: int
    seq: int
    event: Event


class Erasure:
    def __init__(self, database: Database, eraser: Eraser) -> None:
        self._rows, self._eraser = database.rows, eraser

    def events(self) -> list[Rewritten]:
        """Return what each event that has the phrase would become, and change nothing."""
        found = []
        for session, agent, key in self._rows("SELECT id, agent, key FROM sessions"):
            query = "SELECT seq, kind, version, label, payload FROM events WHERE session = ?"
            for seq, *row in [each for each in self._rows(query, session) if self._may_hold_phrase(each[-1])]:
                event = decode(*row)
                is_in_damaged_row = isinstance(event, Unreadable) and self._eraser.is_in(row[-1])
                if (erased := self.erased(event)) != event or is_in_damaged_row:
                    if isinstance(erased, ModelReplied) and isinstance(event, ModelReplied):
                        parts = tuple(map(_without_signatures, erased.parts, event.parts))
                        erased = erased.model_copy(update={"parts": parts})
                    found.append(Rewritten(agent, key, session, seq, erased))
        return found

    def rules(self) -> list[int]:
        return [key for key, text in self._rows("SELECT id, text FROM rules") if self._eraser.is_in(text)]

    def titles(self) -> list[int]:
        """Return the sessions to which the owner has given a title that has the phrase."""
        titles = self._rows("SELECT id, title FROM sessions WHERE title != ''")
        return [session for session, title in titles if self._eraser.is_in(title)]

    def apply(self, events: list[Rewritten]) -> None:
        """Rewrite the events, and erase the phrase from the other tables. Call this in a transaction."""
        for each in events:
            query = "UPDATE events SET kind = ?, version = ?, label = ?, payload = ? WHERE session = ? AND seq = ?"
            self._rows(query, *encode(each.event), each.session, each.seq)
        for key in self.rules():
            self._rows("DELETE FROM rules WHERE id = ?", key)
        for row, action, reason in self._rows("SELECT rowid, action, reason FROM acts"):
            if self._eraser.is_in(f"{Notice.from_column(action)}\n{(reason := Notice.from_column(reason))}"):
                column = reason.map(self._eraser.text).to_column()
                self._rows("UPDATE acts SET action = ?, reason = ? WHERE rowid = ?", ERASED_MARK, column, row)
        self.erase_from("inbox", InboxMessage)
        self.erase_from("outbox", OutboxMessage)
        self.erase_from("unread", OutboxMessage)
        for session in self.titles():
            self._rows("UPDATE sessions SET title = '' WHERE id = ?", session)

    def erase_from(self, table: str, kind: type[Value], where: str = "payload IS NOT NULL") -> None:
        for row, payload in self._rows(f"SELECT id, payload FROM {table} WHERE {where}"):
            if self._may_hold_phrase(payload):
                try:
                    erased = stored_json(self.erased(kind.model_validate_json(payload)))
                except ValueError:  # it is damaged
                    erased = self._eraser.text(payload)
                self._rows(f"UPDATE {table} SET payload = ? WHERE id = ?", erased, row)

    def _may_hold_phrase(self, payload: str) -> bool:
        """Whether a payload may have the phrase. In a notice it can span the template and a value."""
        return self._eraser.may_be_in(payload) or '"template":' in payload

    def erased(self, value: V) -> V:
        return type(value).model_validate(value.model_dump(), context={"mask": self._eraser.text})


def _without_signatures(part: Part, original: Part) -> Part:
    """Drop a provider's encrypted state, which may hold the phrase too. A call keeps its tool's name."""
    name = {"name": original.name} if isinstance(original, Call) else {}
    state = {key: each for key, each in part.state.items() if key not in SIGNATURE_KEYS}
    return part.model_copy(update={"state": state, **name})
