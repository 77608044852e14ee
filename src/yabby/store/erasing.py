"""The one exception to "append only": rewrites what is stored in state.db, so that a phrase is nowhere in it."""

from contextlib import suppress
from dataclasses import dataclass
from typing import TypeVar

from yabby.core.erasing import GONE, Eraser
from yabby.core.events import Event, ModelReplied, Unreadable
from yabby.core.jobs import Job, Report
from yabby.core.messages import Arrival, Letter
from yabby.core.values import SEALS, Call, Part, Value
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
            for seq, *row in [each for each in self._rows(query, session) if self._eraser.may_be_in(each[-1])]:
                event = decode(*row)
                if (erased := self._erased(event)) != event or (
                    isinstance(event, Unreadable) and self._eraser.is_in(row[-1])
                ):
                    if isinstance(erased, ModelReplied) and isinstance(event, ModelReplied):
                        erased = erased.model_copy(update={"parts": tuple(map(_unsealed, erased.parts, event.parts))})
                    found.append(Rewritten(agent, key, session, seq, erased))
        return found

    def rules(self) -> list[int]:
        return [key for key, text in self._rows("SELECT id, text FROM rules") if self._eraser.is_in(text)]

    def jobs(self) -> list[str]:
        """Not the built-in ones, which hold no words of anyone's."""
        found = []
        for key, payload in self._rows("SELECT id, payload FROM jobs WHERE id NOT LIKE '%:%'"):
            with suppress(ValueError):
                found += [key] * (self._erased(job := Job.model_validate_json(payload)) != job)
        return found

    def apply(self, events: list[Rewritten]) -> None:
        with self._database.transaction():
            for each in events:
                query = "UPDATE events SET kind = ?, version = ?, label = ?, payload = ? WHERE session = ? AND seq = ?"
                self._rows(query, *encode(each.event), each.session, each.seq)
            for key in self.rules():
                self._rows("DELETE FROM rules WHERE id = ?", key)
            for row, action, reason in self._rows("SELECT rowid, action, reason FROM acts"):
                if self._eraser.is_in(f"{action}\n{reason}"):
                    self._rows(
                        "UPDATE acts SET action = ?, reason = ? WHERE rowid = ?", GONE, self._eraser.text(reason), row
                    )
            self._erase_from("inbox", Arrival)
            self._erase_from("outbox", Letter)
            self._erase_from("runs", Report)
            for job in self.jobs():  # what is left of its task may mean something else
                self._rows("UPDATE jobs SET state = 'removed', next_run = NULL WHERE id = ?", job)
            self._erase_from("jobs", Job, "id NOT LIKE '%:%'")

    def _erase_from(self, box: str, kind: type[Value], where: str = "payload IS NOT NULL") -> None:
        for row, payload in self._rows(f"SELECT id, payload FROM {box} WHERE {where}"):
            if self._eraser.may_be_in(payload):
                try:
                    erased = self._erased(kind.model_validate_json(payload)).model_dump_json()
                except ValueError:  # it is damaged
                    erased = self._eraser.text(payload)
                self._rows(f"UPDATE {box} SET payload = ? WHERE id = ?", erased, row)

    def compress(self) -> None:
        self._database.compress()

    def _erased(self, value: V) -> V:
        return type(value).model_validate(value.model_dump(), context={"mask": self._eraser.text})


def _unsealed(part: Part, was: Part) -> Part:
    """A provider's sealed state may hold the phrase too. A call keeps its tool's name."""
    name = {"name": was.name} if isinstance(was, Call) else {}
    return part.model_copy(update={"state": {key: x for key, x in part.state.items() if key not in SEALS}, **name})
