"""`Copies`: the content of files by digest. A file's newest version is whole, and each earlier one is a delta.

A delta's base is the version that replaced it. What is read most then costs one row, and the oldest versions, which
are forgotten first, are those that no other depends on.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from json import dumps

from yabby.core.changes import digest
from yabby.store.database import Database
from yabby.store.snapshots.deltas import Delta

MIN_BYTES_FOR_A_DELTA = 1_000
MAX_CHAIN_LENGTH, MAX_CHAIN_WORK = 1_000, 500_000_000
"""A version stays whole where a chain of deltas would pass either limit, so that reading never takes long."""

_WORK = "(size - head - tail + tail / 16)"  # in bytes to decompress; the tail is only moved, which is much quicker
_GIVEN = "SELECT value FROM json_each(?1)"


def with_bases(digests: str, deltas: str = "deltas") -> str:
    """Return a query for the digests of another query, and for all that are needed to read those."""
    return f"""WITH RECURSIVE needed (digest) AS (
        SELECT * FROM ({digests}) UNION SELECT base FROM needed JOIN {deltas} USING (digest)
    ) SELECT digest FROM needed"""


class Copies:
    """Call each method that writes inside a transaction."""

    def __init__(self, database: Database) -> None:
        self._database, self._rows = database, database.rows

    def has(self, key: str) -> bool:
        return bool(self._rows("SELECT 1 FROM copies WHERE digest = ?", key))

    def size(self, key: str) -> int:
        return next((size for (size,) in self._rows("SELECT size FROM copies WHERE digest = ?", key)), 0)

    def is_whole(self, key: str) -> bool:
        return bool(self._rows("SELECT 1 FROM blobs WHERE digest = ?", key))

    def read(self, key: str) -> bytes:
        """Read with one query, since another thread may turn the whole version into a delta at any moment."""
        rows = self._rows(
            """WITH RECURSIVE chain (digest, depth) AS (
                SELECT ?, 0 UNION ALL SELECT base, depth + 1 FROM chain JOIN deltas USING (digest)
            ) SELECT NULL, NULL, NULL, data FROM chain CROSS JOIN blobs USING (digest)
            UNION ALL SELECT depth, head, tail, middle FROM chain CROSS JOIN deltas USING (digest)""",
            key,
        )
        [whole], deltas = [x[-1] for x in rows if x[0] is None], [x for x in rows if x[0] is not None]
        if not deltas:
            return bytes(whole)
        data = bytearray(whole)
        for _, *delta in sorted(deltas, reverse=True):
            Delta(*delta).apply(data)
        return bytes(data)

    def read_all(self, digests: Collection[str]) -> Iterator[tuple[str, bytes]]:
        """Yield these copies, each before those that depend on it. No delta is applied twice."""
        wanted, given = set(digests), dumps(list(digests))
        dependents = defaultdict[str, list[str]](list)
        for key, base in self._rows(f"SELECT digest, base FROM deltas WHERE digest IN ({with_bases(_GIVEN)})", given):
            dependents[base].append(key)
        for (whole,) in self._rows(f"SELECT digest FROM blobs WHERE digest IN ({with_bases(_GIVEN)})", given):
            waiting = [(whole, "", bytearray())]
            while waiting:
                key, base, data = waiting.pop()
                if found := self._rows(
                    "SELECT head, tail, middle FROM deltas WHERE (digest, base) = (?, ?)", key, base
                ):
                    Delta(*found[0]).apply(data)
                else:  # it is whole, or another thread has stored it anew
                    data = bytearray(self.read(key))
                if key in wanted:
                    yield key, bytes(data)
                waiting += [(each, key, data.copy() if at else data) for at, each in enumerate(dependents[key])]

    def put(self, data: bytes) -> str:
        if not self.has(key := digest(data)):
            self._write(key, data)
        return key

    def put_earlier(self, data: bytes, later_key: str, later: bytes) -> str:
        """Store a version that comes before one which is stored already."""
        if not self.has(key := digest(data)):
            query = f"SELECT count(*), total({_WORK}) FROM deltas WHERE digest IN ({with_bases('SELECT ?')})"
            has_room = _has_room(*self._rows(query, later_key)[0])
            self._write(key, data, later_key, _delta(later, data) if has_room else None)
        return key

    def supersede(self, old: str, new: str) -> None:
        """Turn the copy `old` into a delta from `new`, which has replaced it in some file, if that saves space."""
        if old == new or min(self.size(old), self.size(new)) < MIN_BYTES_FOR_A_DELTA or not self.is_whole(old):
            return
        [(length, work)] = self._rows(
            f"""WITH RECURSIVE below (digest, length, work) AS (
                SELECT ?1, 0, 0 UNION ALL SELECT deltas.digest, length + 1, work + {_WORK}
                FROM below JOIN deltas ON base = below.digest WHERE deltas.digest != ?2
            ) SELECT max(length), max(work) FROM below""",
            *(old, new),
        )
        if _has_room(length, work) and (delta := _delta(base := self.read(new), data := self.read(old))):
            self._write(old, data, new, delta)
            if not self.is_whole(new):  # as after an undo. The two would otherwise depend on each other
                self._write(new, base)

    def with_dependents(self, digests: Collection[str]) -> set[str]:
        query = f"""WITH RECURSIVE below (digest) AS (
            {_GIVEN} UNION SELECT deltas.digest FROM below JOIN deltas ON base = below.digest
        ) SELECT digest FROM below"""
        return {key for (key,) in self._rows(query, dumps(list(digests)))}

    def delete(self, digests: Collection[str]) -> None:
        """Delete copies. One that depends on them is stored anew, from the nearest later version that stays."""
        gone, given = set(digests), dumps(list(digests))
        bases = dict(self._rows(f"SELECT digest, base FROM deltas WHERE digest IN ({_GIVEN})", given))
        new_bases: dict[str, str] = {}
        for key, base in self._rows(f"SELECT digest, base FROM deltas WHERE base IN ({_GIVEN})", given):
            if key not in gone:
                while base in gone:
                    base = bases.get(base, "")
                new_bases[key] = base
        self._rebase(new_bases)
        for table in ("deltas", "blobs"):
            self._rows(f"DELETE FROM {table} WHERE digest IN ({_GIVEN})", given)

    def _rebase(self, new_bases: dict[str, str]) -> None:
        uses, held = Counter(filter(None, new_bases.values())), dict[str, bytes]()
        for key, data in self.read_all({*new_bases, *uses}):
            if uses[key]:
                held[key] = data
            if base := new_bases.get(key):
                uses[base] -= 1
                self._write(key, data, base, _delta(held[base] if uses[base] else held.pop(base), data))
            elif key in new_bases:
                self._write(key, data)

    def _write(self, key: str, data: bytes, base: str = "", delta: Delta | None = None) -> None:
        self._rows(f"DELETE FROM {'blobs' if delta else 'deltas'} WHERE digest = ?", key)
        if delta:
            self._rows("INSERT OR REPLACE INTO deltas VALUES (?, ?, ?, ?, ?, ?)", key, len(data), base, *delta)
        else:
            self._rows("INSERT INTO blobs (digest, size, data) VALUES (?, ?, ?)", key, len(data), data)


def _has_room(chain_length: int, chain_work: float) -> bool:
    return chain_length < MAX_CHAIN_LENGTH and chain_work < MAX_CHAIN_WORK


def _delta(base: bytes, data: bytes) -> Delta | None:
    """Return the delta, unless it saves too little to be worth depending on another copy."""
    if len(data) < MIN_BYTES_FOR_A_DELTA:
        return None
    return delta if 2 * len((delta := Delta.between(base, data)).middle) < len(data) else None
