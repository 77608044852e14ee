"""`IndexDatabase`: stores an agent's search index. All of it can be rebuilt from the notes and the journals."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from yabby.store.database import Database

CHUNK_BITS = 13
"""A term's lines are stored in chunks by id, so that an edit rewrites little of a common term's."""

_SCHEMA = [
    "CREATE TABLE facts (name TEXT PRIMARY KEY, value TEXT NOT NULL)",
    "CREATE TABLE sources (name TEXT PRIMARY KEY, stamp TEXT, digest TEXT, day INTEGER, rows BLOB)",
    "CREATE TABLE lines (id INTEGER PRIMARY KEY AUTOINCREMENT, text TEXT NOT NULL)",
    "CREATE TABLE postings (term TEXT, chunk INTEGER, ids BLOB NOT NULL, PRIMARY KEY (term, chunk)) WITHOUT ROWID",
    "CREATE TABLE vectors (id INTEGER PRIMARY KEY REFERENCES lines (id) ON DELETE CASCADE, data BLOB NOT NULL)",
]
_WITH_TOKENS = [
    "CREATE TABLE tokens (id INTEGER PRIMARY KEY REFERENCES lines (id) ON DELETE CASCADE, signs BLOB NOT NULL)",
    "DELETE FROM vectors",
    "ALTER TABLE sources ADD COLUMN blocks BLOB NOT NULL DEFAULT x''",
    "UPDATE sources SET stamp = '', digest = ''",  # they are read again, since their lines lack some flags
]


@dataclass(frozen=True)
class StoredSource:
    """The index's record of a file, or of a segment of a conversation."""

    stamp: str
    digest: str
    day: int
    """The day on which the source was last written, as an ordinal."""
    rows: bytes
    blocks: bytes
    """For each block in order: its key, its first line's number, and how many rows it has, as 64-bit integers."""


class IndexDatabase(Database):
    def __init__(self, path: Path) -> None:
        path.parent.mkdir(0o700, exist_ok=True)
        super().__init__(path, [_SCHEMA, _WITH_TOKENS])

    def fact(self, name: str) -> str:
        return next((value for (value,) in self.rows("SELECT value FROM facts WHERE name = ?", name)), "")

    def set_fact(self, name: str, value: str) -> None:
        self.rows("INSERT OR REPLACE INTO facts VALUES (?, ?)", name, value)

    def sources(self) -> dict[str, StoredSource]:
        return {name: StoredSource(*rest) for name, *rest in self.rows("SELECT * FROM sources")}

    def set_source(self, name: str, source: StoredSource | None) -> None:
        self.rows("DELETE FROM sources WHERE name = ?", name)
        if source:
            self.rows("INSERT INTO sources VALUES (?, ?, ?, ?, ?, ?)", name, *vars(source).values())

    def add_line(self, text: str) -> int:
        return int(self.rows("INSERT INTO lines (text) VALUES (?) RETURNING id", text)[0][0])

    def remove_lines(self, ids: Iterable[int]) -> None:
        self.rows(f"DELETE FROM lines WHERE id IN {_sql_list(ids)}")

    def texts(self, ids: Iterable[int]) -> dict[int, str]:
        return dict(self.rows(f"SELECT id, text FROM lines WHERE id IN {_sql_list(ids)}"))

    def postings(self, term: str) -> bytes:
        """Return the ids of the term's lines in order, each as often as the line has the term."""
        return b"".join(ids for (ids,) in self.rows("SELECT ids FROM postings WHERE term = ? ORDER BY chunk", term))

    def terms_starting(self, start: str, limit: int) -> list[str]:
        query = "SELECT DISTINCT term FROM postings WHERE term >= ?1 AND term < ?1 || '~' LIMIT ?2"
        return [term for (term,) in self.rows(query, start, limit)]

    def extend_postings(self, more: Mapping[tuple[str, int], bytes]) -> None:
        self.many(
            "INSERT INTO postings VALUES (?, ?, ?) ON CONFLICT DO UPDATE SET ids = CAST(ids || excluded.ids AS BLOB)",
            [(*key, ids) for key, ids in sorted(more.items())],
        )

    def take_postings(self, term: str, chunk: int) -> bytes:
        rows = self.rows("DELETE FROM postings WHERE term = ? AND chunk = ? RETURNING ids", term, chunk)
        return b"".join(ids for (ids,) in rows)

    def unembedded(self, limit: int) -> dict[int, str]:
        """Return the next lines without a vector. Lines get their vectors in the order of their ids."""
        query = "SELECT id, text FROM lines WHERE id > (SELECT coalesce(max(id), 0) FROM vectors) ORDER BY id LIMIT ?"
        return dict(self.rows(query, limit))

    def backlog(self) -> int:
        return int(self.rows("SELECT count(*) FROM lines WHERE id > (SELECT coalesce(max(id), 0) FROM vectors)")[0][0])

    def add_vectors(self, vectors: Mapping[int, bytes], token_signs: Mapping[int, bytes]) -> None:
        for table, rows in (("vectors", vectors), ("tokens", token_signs)):
            query = f"INSERT OR REPLACE INTO {table} SELECT id, ? FROM lines WHERE id = ?"
            self.many(query, [(data, line) for line, data in rows.items()])

    def token_signs(self, ids: Iterable[int]) -> dict[int, bytes]:
        return dict(self.rows(f"SELECT id, signs FROM tokens WHERE id IN {_sql_list(ids)}"))

    def vectors(self, ids: Iterable[int]) -> dict[int, bytes]:
        return dict(self.rows(f"SELECT id, data FROM vectors WHERE id IN {_sql_list(ids)}"))

    def vectors_after(self, line: int) -> Iterator[Sequence[tuple[int, bytes]]]:
        while rows := self.rows("SELECT id, data FROM vectors WHERE id > ? ORDER BY id LIMIT 4096", line):
            yield rows
            line = rows[-1][0]

    def drop_vectors(self) -> None:
        self.rows("DELETE FROM vectors")
        self.rows("DELETE FROM tokens")


def _sql_list(ids: Iterable[int]) -> str:
    return f"({', '.join(str(int(each)) for each in ids)})"
