"""The schemas, as ordered steps. Step N makes format N. A released step never changes: add another."""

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
        """CREATE TABLE grants (
            id INTEGER PRIMARY KEY AUTOINCREMENT,
            agent TEXT NOT NULL,
            verb TEXT NOT NULL,
            target TEXT NOT NULL,
            at REAL NOT NULL,
            UNIQUE (agent, verb, target)
        )""",
        """CREATE TABLE rules (
            id INTEGER PRIMARY KEY AUTOINCREMENT, agent TEXT NOT NULL, text TEXT NOT NULL, predicate TEXT
        )""",
        "CREATE TABLE bindings (name TEXT PRIMARY KEY, sites TEXT NOT NULL, header TEXT, query TEXT)",
        "CREATE TABLE acts (at REAL NOT NULL, agent TEXT NOT NULL, session TEXT NOT NULL, action TEXT, reason TEXT)",
    ],
    [
        "ALTER TABLE sessions ADD COLUMN public INTEGER NOT NULL DEFAULT 0",
        "CREATE TABLE approvals (session INTEGER, call_id TEXT, at REAL NOT NULL, PRIMARY KEY (session, call_id))",
        """INSERT OR REPLACE INTO approvals
            SELECT session, json_extract(payload, '$.call_id'), at FROM events AS asked
            WHERE kind = 'approval_requested' AND json_valid(payload) AND NOT EXISTS (
                SELECT 1 FROM events WHERE kind = 'tool_finished' AND session = asked.session AND seq > asked.seq
                AND instr(payload, '"call_id":"' || json_extract(asked.payload, '$.call_id')) = 2
            )""",
        # In both boxes the payload is erased once the row is dealt with.
        """CREATE TABLE inbox (
            id INTEGER PRIMARY KEY AUTOINCREMENT,
            source TEXT NOT NULL,
            external TEXT NOT NULL,
            sender TEXT NOT NULL,
            agent TEXT NOT NULL,
            session TEXT NOT NULL,
            at REAL NOT NULL,
            attempts INTEGER NOT NULL DEFAULT 0,
            payload TEXT,
            UNIQUE (source, external)
        )""",
        "CREATE INDEX inbox_waiting ON inbox (agent, session) WHERE payload IS NOT NULL",
        "CREATE INDEX inbox_by_sender ON inbox (source, sender, at)",
        """CREATE TABLE outbox (
            id INTEGER PRIMARY KEY AUTOINCREMENT,
            key TEXT UNIQUE,
            agent TEXT NOT NULL,
            chat TEXT NOT NULL,
            at REAL NOT NULL,
            sent INTEGER NOT NULL DEFAULT 0,
            doubtful INTEGER NOT NULL DEFAULT 0,
            payload TEXT,
            failure TEXT
        )""",
        "CREATE INDEX outbox_waiting ON outbox (chat, id) WHERE payload IS NOT NULL",
        "CREATE TABLE drafts (chat TEXT PRIMARY KEY, message TEXT)",
        "CREATE TABLE pairings (code TEXT PRIMARY KEY, channel TEXT, person TEXT, name TEXT, at REAL)",
    ],
    [
        "CREATE TABLE timers (session INTEGER, id TEXT, at REAL, PRIMARY KEY (session, id))",
        "CREATE INDEX timers_by_time ON timers (at)",
        """CREATE TABLE jobs (
            id TEXT PRIMARY KEY,
            payload TEXT NOT NULL,
            state TEXT NOT NULL,
            next_run REAL,
            zone TEXT NOT NULL,
            failures INTEGER NOT NULL,
            changed REAL NOT NULL
        )""",
        "CREATE INDEX jobs_by_time ON jobs (next_run) WHERE state = 'active'",
        """CREATE TABLE runs (
            id INTEGER PRIMARY KEY AUTOINCREMENT,
            job TEXT NOT NULL,
            agent TEXT NOT NULL,
            slot REAL NOT NULL,
            at REAL NOT NULL,
            status TEXT NOT NULL,
            slots INTEGER NOT NULL,
            manual INTEGER NOT NULL,
            first_seq INTEGER NOT NULL,
            told_seq INTEGER NOT NULL,
            payload TEXT NOT NULL
        )""",
        "CREATE INDEX runs_by_job ON runs (job, id)",
        "CREATE INDEX runs_by_slot ON runs (job, slot)",
        "CREATE UNIQUE INDEX one_run_at_a_time ON runs (job) WHERE status = 'running'",
        """CREATE TABLE spending (
            at REAL NOT NULL,
            agent TEXT NOT NULL,
            job TEXT NOT NULL,
            model TEXT NOT NULL,
            unattended INTEGER NOT NULL,
            purse TEXT NOT NULL,
            input_tokens INTEGER NOT NULL,
            cached_tokens INTEGER NOT NULL,
            cache_write_tokens INTEGER NOT NULL,
            output_tokens INTEGER NOT NULL,
            cost REAL
        )""",
        "CREATE INDEX spending_by_time ON spending (at)",
        "CREATE INDEX spending_by_purse ON spending (purse)",
        "CREATE INDEX unattended_spending ON spending (agent, at) WHERE unattended",
        """INSERT OR IGNORE INTO spending
            SELECT at, agent,
                CASE json_extract(payload, '$.purpose') WHEN 'reflection' THEN 'reflection:' || agent ELSE '' END,
                json_extract(payload, '$.model'), 0, '',
                json_extract(payload, '$.usage.input_tokens'), json_extract(payload, '$.usage.cached_tokens'),
                json_extract(payload, '$.usage.cache_write_tokens'), json_extract(payload, '$.usage.output_tokens'),
                json_extract(payload, '$.usage.cost')
            FROM events JOIN sessions ON id = session
            WHERE kind IN ('model_replied', 'model_consulted', 'model_failed') AND CASE WHEN json_valid(payload)
                THEN kind != 'model_failed' OR json_extract(payload, '$.usage.input_tokens') END""",
    ],
    [
        """CREATE TABLE approved_files (
            root TEXT, path BLOB, node TEXT NOT NULL, PRIMARY KEY (root, path)
        ) WITHOUT ROWID""",
        """CREATE TABLE secret_questions (
            agent TEXT, session TEXT, purpose TEXT, what TEXT NOT NULL, at REAL NOT NULL,
            other_messages INTEGER NOT NULL, variable TEXT, PRIMARY KEY (agent, session, purpose)
        )""",
    ],
    ["ALTER TABLE inbox ADD COLUMN version TEXT"],
    [
        "ALTER TABLE sessions ADD COLUMN title TEXT NOT NULL DEFAULT ''",
        "ALTER TABLE sessions ADD COLUMN is_pinned INTEGER NOT NULL DEFAULT 0",
        "ALTER TABLE sessions ADD COLUMN is_archived INTEGER NOT NULL DEFAULT 0",
        "ALTER TABLE sessions ADD COLUMN deleted_seq INTEGER NOT NULL DEFAULT 0",
        """CREATE TABLE unread (
            id INTEGER PRIMARY KEY AUTOINCREMENT,
            outbox_row INTEGER UNIQUE,
            agent TEXT NOT NULL,
            session TEXT NOT NULL,
            at REAL NOT NULL,
            payload TEXT NOT NULL
        )""",
        "CREATE INDEX unread_by_session ON unread (agent, session)",
        """INSERT INTO unread (outbox_row, agent, session, at, payload)
            SELECT id, agent, coalesce(json_extract(payload, '$.session'), ''), at, payload FROM outbox
            WHERE CASE WHEN json_valid(payload) AND json_valid(chat) THEN json_extract(chat, '$.channel') = ''
                AND json_extract(payload, '$.approval') IS NULL AND json_extract(payload, '$.quiet') IS NOT 1 END
            ORDER BY id""",
    ],
    [
        "ALTER TABLE sessions ADD COLUMN pruned_seq INTEGER NOT NULL DEFAULT 0",
        "ALTER TABLE spending ADD COLUMN calls INTEGER NOT NULL DEFAULT 1",
    ],
]

SNAPSHOT_MIGRATIONS: list[list[str]] = [
    [
        "CREATE TABLE blobs (digest TEXT PRIMARY KEY, size INTEGER NOT NULL, data BLOB NOT NULL)",
        "CREATE INDEX blob_sizes ON blobs (digest, size)",
        "CREATE TABLE trees (root TEXT PRIMARY KEY, version TEXT NOT NULL)",
        # Paths and link targets are bytes, since a file's name need not be valid text.
        *(
            f"""CREATE TABLE {table} (
                root TEXT, path BLOB,
                stamp INTEGER NOT NULL, kind TEXT NOT NULL, mode INTEGER NOT NULL, content NOT NULL,
                PRIMARY KEY (root, path)
            ) WITHOUT ROWID"""
            for table in ("nodes", "approved")
        ),
        """CREATE TABLE change_sets (
            id INTEGER PRIMARY KEY,
            agent TEXT NOT NULL,
            session TEXT NOT NULL,
            key TEXT NOT NULL,
            kind TEXT NOT NULL,
            title TEXT NOT NULL,
            at REAL NOT NULL,
            undone_by INTEGER,
            told INTEGER NOT NULL DEFAULT 1,
            UNIQUE (agent, session, key)
        )""",
        """CREATE TABLE changes (
            change_set INTEGER REFERENCES change_sets (id), root TEXT, path BLOB,
            before TEXT NOT NULL, after TEXT NOT NULL,
            PRIMARY KEY (change_set, root, path)
        ) WITHOUT ROWID""",
        """CREATE TABLE holds (
            id TEXT PRIMARY KEY, agent TEXT, session TEXT, reason TEXT, on_disk INTEGER, at REAL, changes TEXT
        )""",
        "CREATE TABLE watches (token TEXT PRIMARY KEY, pid INTEGER, root TEXT, change_set INTEGER)",
    ],
    [
        "ALTER TABLE change_sets ADD COLUMN original INTEGER",
        "ALTER TABLE change_sets ADD COLUMN is_unfinished INTEGER NOT NULL DEFAULT 0",
        "ALTER TABLE change_sets ADD COLUMN position INTEGER NOT NULL DEFAULT 0",
        """UPDATE change_sets SET position = ranked.position
            FROM (SELECT id, row_number() OVER (ORDER BY at, id) AS position FROM change_sets) AS ranked
            WHERE ranked.id = change_sets.id""",
        "CREATE INDEX change_set_order ON change_sets (position)",
        """CREATE TABLE moves (
            change_set INTEGER, root TEXT, path BLOB, from_root TEXT NOT NULL, from_path BLOB NOT NULL,
            PRIMARY KEY (change_set, root, path)
        ) WITHOUT ROWID""",
        # Format 1 has only the title to say what an undo undid, and calls a redo an undo too.
        """CREATE TEMP TABLE chains AS WITH RECURSIVE chain (id, original, kind) AS (
            SELECT id, id, kind FROM change_sets WHERE NOT (kind = 'undo' AND title GLOB 'undo of [0-9]*')
            UNION ALL SELECT later.id, chain.original, iif(chain.kind = 'undo', 'redo', 'undo')
            FROM chain JOIN change_sets AS later ON later.kind = 'undo' AND later.title = 'undo of ' || chain.id
        ) SELECT * FROM chain WHERE id != original""",
        """UPDATE change_sets SET original = chains.original, kind = chains.kind,
            title = chains.kind || ' of ' || chains.original FROM chains WHERE chains.id = change_sets.id""",
        """UPDATE change_sets SET undone_by = iif(latest.kind = 'undo', latest.id, NULL)
            FROM (SELECT max(id) AS id, original, kind FROM chains GROUP BY original) AS latest
            WHERE latest.original = change_sets.id AND change_sets.kind != 'undo'""",
        "DROP TABLE chains",
        """UPDATE change_sets SET is_unfinished = 1 WHERE undone_by IS NOT NULL
            AND (SELECT count(*) FROM changes WHERE change_set = undone_by)
                < (SELECT count(*) FROM changes WHERE change_set = id)""",
        *(
            f"""CREATE INDEX unkept_{side} ON changes (json_extract({side}, '$[2]')) WHERE {side} LIKE '["unkept"%'"""
            for side in ("before", "after")
        ),
    ],
    [
        """CREATE TABLE replaced (
            root TEXT, path BLOB, at REAL, content TEXT NOT NULL, PRIMARY KEY (root, path, at)
        ) WITHOUT ROWID""",
        """INSERT OR IGNORE INTO replaced SELECT root, path, at, json_extract(before, '$[2]')
            FROM changes JOIN change_sets ON id = change_set WHERE before LIKE '["file"%' ORDER BY position""",
        "CREATE INDEX change_sets_by_time ON change_sets (agent, session, at)",
    ],
    [
        """CREATE TABLE deltas (
            digest TEXT PRIMARY KEY, size INTEGER NOT NULL, base TEXT NOT NULL,
            head INTEGER NOT NULL, tail INTEGER NOT NULL, middle BLOB NOT NULL
        )""",
        "CREATE INDEX deltas_by_base ON deltas (base)",
        """CREATE VIEW copies (digest, size, stored) AS SELECT digest, size, size FROM blobs INDEXED BY blob_sizes
            UNION ALL SELECT digest, size, length(middle) FROM deltas""",
        # The last copy of each file whose new version is still to be copied.
        """CREATE TABLE outdated (
            root TEXT, path BLOB, content TEXT NOT NULL, PRIMARY KEY (root, path)
        ) WITHOUT ROWID""",
    ],
]
