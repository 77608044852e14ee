"""The schema, as ordered steps. Step N makes format N. A released step never changes: add another."""

MIGRATIONS: list[list[str]] = [
    [
        """CREATE TABLE sessions (
            id INTEGER PRIMARY KEY,
            agent TEXT NOT NULL,
            key TEXT NOT NULL,
            UNIQUE (agent, key)
        )""",
        """CREATE TABLE events (
            session INTEGER NOT NULL REFERENCES sessions (id),
            seq INTEGER NOT NULL,
            at REAL NOT NULL,
            kind TEXT NOT NULL,
            version INTEGER NOT NULL,
            label TEXT NOT NULL CHECK (label IN ('owner', 'untrusted')),
            payload TEXT NOT NULL,
            PRIMARY KEY (session, seq)
        )""",
        "CREATE INDEX events_by_kind ON events (kind, session, seq)",
        "CREATE INDEX model_failures ON events (at) WHERE kind = 'model_failed'",
        "CREATE TABLE done_once (name TEXT PRIMARY KEY)",
    ],
]
