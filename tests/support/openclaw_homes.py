"""Builds OpenClaw homes in both storage formats: the older JSON files and the current SQLite databases."""

import json
import re
import sqlite3
import sys
import tomllib
from contextlib import closing
from datetime import UTC, datetime, timedelta
from itertools import count

import pytest

from yabby.config import loader
from yabby.config.home import Home
from yabby.importers.openclaw.run import import_openclaw

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

SIZELESS = {zstd.CompressionParameter.content_size_flag: 0}
OWNER, FRIEND, CLUB = "7001", "7002", "-900"
BOT_TOKEN = "7:invented-bot-token"
TELEGRAM = {
    "channels": {
        "telegram": {
            "botToken": BOT_TOKEN,
            "allowFrom": [int(OWNER), f"tg:{FRIEND}"],
            "groupAllowFrom": ["*"],
            "groups": {CLUB: {}},
        }
    },
    "commands": {"ownerAllowFrom": [f"telegram:{OWNER}"]},
}
STATE = "state/openclaw.sqlite"
_START = datetime(2026, 2, 1, tzinfo=UTC)

both_generations = pytest.mark.parametrize("openclaw", ["files", "sqlite"], indirect=True)


def user(text, sender=None, **facts):
    known = {"__openclaw": {"senderId": sender}} if sender else {}
    return {"type": "message", "message": {"role": "user", "content": text, **known, **facts}}


def agent(text, *calls):
    blocks = [{"type": "toolCall", "id": each, "name": "read", "arguments": {"path": f"{each}.txt"}} for each in calls]
    content = [{"type": "thinking", "thinking": "Hm."}, {"type": "text", "text": text}, *blocks]
    return {
        "type": "message",
        "message": {"role": "assistant", "content": content, "provider": "mock", "model": "test"},
    }


def result(call, text):
    content = [{"type": "text", "text": text}]
    return {"type": "message", "message": {"role": "toolResult", "toolCallId": call, "content": content}}


def job(name, schedule=None, **fields):
    payload = {"kind": "agentTurn", "message": f"Do {name}."}
    return {
        "id": name,
        "name": name,
        "schedule": schedule or {"kind": "cron", "expr": "0 9 * * *"},
        "payload": payload,
    } | fields


class OpenClawHome:
    def __init__(self, home, generation="files"):
        self.home, self.root, self.has_sqlite = home, home.folder / "moved here", generation == "sqlite"
        self._seconds, self._index = count(), {}
        self.configure()
        self.put("workspace/SOUL.md", "Be a calm otter.\n")

    def put(self, name, content):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        text = content if isinstance(content, str | bytes) else json.dumps(content)
        path.write_bytes(text.encode() if isinstance(text, str) else text)
        return path

    def configure(self, **sections):
        self.put("openclaw.json", sections)

    def insert(self, name, table, *rows):
        (path := self.root / name).parent.mkdir(parents=True, exist_ok=True)
        with closing(sqlite3.connect(path)) as database, database:
            database.execute("PRAGMA journal_mode = WAL")
            database.execute("PRAGMA synchronous = OFF")
            database.execute(f"CREATE TABLE IF NOT EXISTS {table} ({', '.join(rows[0])})")
            places = ", ".join("?" * len(rows[0]))
            database.executemany(f"INSERT INTO {table} VALUES ({places})", [list(x.values()) for x in rows])

    def jobs(self, *jobs):
        if not self.has_sqlite:
            self.put("cron/jobs.json", {"version": 1, "jobs": jobs})
            return
        rows = [
            {
                "job_id": x.get("id") or x["jobId"],
                "declaration_key": x.get("declarationKey"),
                "job_json": json.dumps({**x, "state": {}}),
                "state_json": json.dumps(x.get("state", {})),
            }
            for x in jobs
        ]
        self.insert(STATE, "cron_jobs", *rows)

    def heartbeat(self, text):
        if not self.has_sqlite:
            self.put("workspace/HEARTBEAT.md", text)
            return
        self.jobs(job("beat", declarationKey="heartbeat:main", payload={"kind": "heartbeat"}))
        self.insert(STATE, "cron_job_scratch", {"job_id": "beat", "content": text})

    def pair(self, app, person, account="default"):
        if self.has_sqlite:
            row = {"channel_key": app, "account_id": account, "entry": person}
            self.insert(STATE, "channel_pairing_allow_entries", row)
        else:
            self.put(f"credentials/{app}-{account}-allowFrom.json", {"version": 1, "allowFrom": [person]})

    def wechat_logins(self, logins):
        """Store what the scan of each QR code gave, by the account's id."""
        self.put("openclaw-weixin/accounts.json", list(logins))
        for name, login in logins.items():
            self.put(f"openclaw-weixin/accounts/{name}.json", login)

    def logins(self, **profiles):
        store = {"profiles": {name.replace("_", ":"): each for name, each in profiles.items()}}
        if self.has_sqlite:
            row = {"state_key": "authProfiles.store", "value_json": json.dumps(store)}
            self.insert(STATE, "config_machine_state", row)
        else:
            self.put("agents/main/agent/auth-profiles.json", store)

    def lines(self, entries):
        """Return a transcript's lines. An entry follows the previous one unless it names a parent; strings are kept."""
        lines, parent = [json.dumps({"type": "session", "version": 3})], None
        for entry in entries:
            if isinstance(entry, dict):
                at = _START + timedelta(seconds=(number := next(self._seconds)))
                entry = {"id": f"e{number}", "parentId": parent, "timestamp": at.isoformat(), **entry}
                parent, entry = entry["id"], json.dumps(entry)
            lines.append(entry)
        return lines

    def session(self, key, *windows, to=None, of="main", app="telegram", account="default"):
        """Store a session. Each window is a list of entries, oldest first. `to` is its latest chat, in `app`."""
        ids, key = [f"{re.sub('[:/]', '_', key)}-{n}" for n in range(len(windows))], f"agent:{of}:{key}"
        route = to and {"channel": app, "to": f"telegram:{to}" if app == "telegram" else to, "accountId": account}
        if not self.has_sqlite:
            for name, entries in zip(ids, windows, strict=True):
                ending = "" if name == ids[-1] else ".reset.2026-02-01T00-00-00.000Z"
                self.put(f"agents/{of}/sessions/{name}.jsonl{ending}", "\n".join(self.lines(entries)))
            index = self._index.setdefault(of, {})
            index[key] = {"sessionId": ids[-1], "usageFamilySessionIds": ids, "deliveryContext": route}
            self.put(f"agents/{of}/sessions/sessions.json", index)
            return
        database, facts = f"agents/{of}/agent/openclaw-agent.sqlite", json.dumps({"delivery": {"context": route}})
        self.insert(database, "session_nodes", {"session_key": key, "current_session_id": ids[-1], "entry_json": facts})
        for name, before in reversed(list(zip(ids, [None, *ids], strict=False))):
            window = {"session_id": name, "session_key": key, "previous_session_id": before}
            self.insert(database, "session_windows", window)
        for name, entries in zip(ids, windows, strict=True):
            rows = [
                {
                    "session_id": name,
                    "seq": seq,
                    "event_json": line if len(line) < 1024 else None,
                    "event_zstd": None if len(line) < 1024 else zstd.compress(line.encode(), options=SIZELESS),
                }
                for seq, line in enumerate(self.lines(entries))
            ]
            self.insert(database, "transcript_events", *rows)

    def afresh(self):
        (self.home.root / "config.toml").unlink()
        return self

    def move(self, dry_run=False):
        self.report = import_openclaw(str(self.root), self.home.environment, self.home.clock, dry_run)
        return self.report

    def left(self, words):
        """Return the last report's text for the one item that was not imported and whose name contains `words`."""
        [found] = [" ".join(each) for each in self.report.not_imported if words in each.what]
        return found

    @property
    def toml(self):
        return tomllib.loads((self.home.root / "config.toml").read_text())

    @property
    def loaded(self):
        return loader.load(Home.of(self.home.environment), self.home.environment)


def everything_in(folder):
    return {each: (each.lstat().st_mode, each.is_file() and each.read_bytes()) for each in folder.rglob("*")}
