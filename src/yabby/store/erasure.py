"""The one exception to "append only": rewrites what is stored in state.db, so that a phrase is nowhere in it."""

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
        self._database, self._rows, self._eraser = database, database.rows, eraser

    def events(self) -> list[Rewritten]:
        """What each event that has the phrase would become. It changes nothing."""
        found = []
        for session, agent, key in self._rows("SELECT id, agent, key FROM sessions"):
            query = "SELECT seq, kind, version, label, payload FROM events WHERE session = ?"
            for seq, *row in [each for each in self._rows(query, session) if self._may_hold_it(each[-1])]:
                event = decode(*row)
                if (erased := self.erased(event)) != event or (
                    isinstance(event, Unreadable) and self._eraser.is_in(row[-1])
                ):
                    if isinstance(erased, ModelReplied) and isinstance(event, ModelReplied):
                        erased = erased.model_copy(update={"parts": tuple(map(_unsealed, erased.parts, event.parts))})
                    found.append(Rewritten(agent, key, session, seq, erased))
        return found

    def rules(self) -> list[int]:
        return [key for key, text in self._rows("SELECT id, text FROM rules") if self._eraser.is_in(text)]

    def apply(self, events: list[Rewritten]) -> None:
        """Rewrite the events, and erase the phrase from the other tables. Call this in a transaction."""
        for each in events:
            query = "UPDATE events SET kind = ?, version = ?, label = ?, payload = ? WHERE session = ? AND seq = ?"
            self._rows(query, *encode(each.event), each.session, each.seq)
        for key in self.rules():
            self._rows("DELETE FROM rules WHERE id = ?", key)
        for row, action, reason in self._rows("SELECT rowid, action, reason FROM acts"):
            if self._eraser.is_in(f"{action}\n{(reason := Notice.from_column(reason))}"):
                self._rows(
                    "UPDATE acts SET action = ?, reason = ? WHERE rowid = ?",
                    ERASED_MARK,
                    reason.map(self._eraser.text).to_column(),
                    row,
                )
        self.erase_from("inbox", InboxMessage)
        self.erase_from("outbox", OutboxMessage)

    def erase_from(self, box: str, kind: type[Value], where: str = "payload IS NOT NULL") -> None:
        for row, payload in self._rows(f"SELECT id, payload FROM {box} WHERE {where}"):
            if self._may_hold_it(payload):
                try:
                    erased = stored_json(self.erased(kind.model_validate_json(payload)))
                except ValueError:  # it is damaged
                    erased = self._eraser.text(payload)
                self._rows(f"UPDATE {box} SET payload = ? WHERE id = ?", erased, row)

    def _may_hold_it(self, payload: str) -> bool:
        """In a notice, the phrase can span the template and a value, and then does not stand in the JSON."""
        return self._eraser.may_be_in(payload) or '"template":' in payload

    def vacuum(self) -> None:
        self._database.vacuum()

    def erased(self, value: V) -> V:
        return type(value).model_validate(value.model_dump(), context={"mask": self._eraser.text})


def _unsealed(part: Part, was: Part) -> Part:
    """A provider's sealed state may hold the phrase too. A call keeps its tool's name."""
    name = {"name": was.name} if isinstance(was, Call) else {}
    return part.model_copy(
        update={"state": {key: x for key, x in part.state.items() if key not in SIGNATURE_KEYS}, **name}
    )
