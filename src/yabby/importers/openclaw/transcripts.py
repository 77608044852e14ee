"""OpenClaw's sessions, from its database or its files, each as the live branches of its transcripts."""

import io
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path

from yabby.importers.openclaw.node import Node
from yabby.importers.openclaw.roster import Agent
from yabby.importers.openclaw.source import Source, parsed
from yabby.importers.report import counted

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

MAX_EVENT_MEGABYTES = 50

_LIMIT = MAX_EVENT_MEGABYTES * 1_000_000
_EPOCH = datetime.fromtimestamp(0, UTC)


@dataclass(frozen=True)
class Window:
    """One transcript. A session gets a new one when it is reset."""

    id: str
    file: Path | None = None
    """None if it is in the database."""


@dataclass
class Session:
    agent: Agent
    key: str
    """Without `agent:ID:`. It is empty for transcripts that no session claims any more."""
    facts: Node
    windows: list[Window] = field(default_factory=list)
    """Oldest first."""

    @property
    def updated(self) -> datetime:
        return self.facts["updatedAt"].time() or _EPOCH


def sessions_of(source: Source, agent: Agent) -> list[Session]:
    """Oldest first."""
    sessions: dict[str, Session] = {}

    def session(key: object, facts: Node) -> Session:
        name = str(key).split(":", 2)[-1] if str(key).startswith("agent:") else str(key)
        return sessions.setdefault(name, Session(agent, name, facts))

    current = {}
    for row in source.rows(agent.database, "session_nodes"):
        current[session(row.get("session_key"), parsed(row.get("entry_json"))).key] = row.get("current_session_id")
    rows = list(source.rows(agent.database, "session_windows"))
    before = {each.get("session_id"): each.get("previous_session_id") for each in rows}
    for row in sorted(rows, key=lambda each: Node(each.get("created_at")).number() or 0):
        session(row.get("session_key"), Node()).windows.append(Window(str(row.get("session_id"))))
    for key, newest in current.items():
        line: dict[Window, None] = {}
        while newest and Window(str(newest)) not in line and (not line or newest in before):
            line[Window(str(newest))], newest = None, before.get(newest)
        sessions[key].windows = [*(x for x in sessions[key].windows if x not in line), *reversed(line)]

    files = _files(agent.sessions.parent)
    stored = {x.id for each in sessions.values() for x in each.windows}
    for key, facts in source.document(agent.sessions).items():
        if not (found := session(key, facts)).windows:
            named = facts["sessionFile"].text().replace("\\", "/").rpartition("/")[2].partition(".jsonl")[0]
            newest = named if named in files else facts["sessionId"].text()
            ids = [*facts["usageFamilySessionIds"].texts(), facts["previousSessionId"].text()]
            found.windows = [x for each in ids if each != newest for x in files.pop(each, [])]
            found.windows += files.pop(newest, []) or [Window(newest, agent.sessions.parent / f"{newest}.jsonl")]
    rest = [x for windows in files.values() for x in windows if x.id not in stored]
    unclaimed = [Session(agent, "", Node(), sorted(rest, key=_written))] if rest else []
    return [*unclaimed, *sorted(sessions.values(), key=lambda each: each.updated)]


def _written(window: Window) -> float:
    return window.file.lstat().st_mtime if window.file else 0


def _files(folder: Path) -> dict[str, list[Window]]:
    """By their sessions' ids, those that a reset has put aside first. What the owner has deleted stays so."""
    found: dict[str, list[Window]] = {}
    for path in sorted(folder.glob("*.jsonl.reset.*")) + sorted(folder.glob("*.jsonl")):
        name = path.name.partition(".jsonl")[0]
        if ".trajectory" not in name and ".checkpoint." not in name:
            found.setdefault(name, []).append(Window(name, path))
    return found


def live_branch(source: Source, session: Session, window: Window) -> list[Node]:
    """The entries that lead to the newest one. An answer that was edited away or tried again is on another branch."""
    what = f"the transcript {source.name(window.file) if window.file else window.id} of {session.agent.name}"
    entries, damaged = list[Node](), 0
    with source.report.trying(f"All or part of {what}"):
        for entry in _from_file(window.file) if window.file else _from_database(source, session, window):
            damaged += not entry
            entries += [entry] if entry and entry["type"].value != "session" else []
    if damaged:
        source.report.left(f"{counted(damaged, 'event')} in {what}", "They are damaged", "The rest has come.")
    places: dict[str, int] = {}
    parents, leaf = list[int](), -1
    for at, entry in enumerate(entries):
        is_a_jump = entry["type"].value == "leaf"
        parent = entry.value.get("targetId" if is_a_jump else "parentId", "")
        # The oldest files have no ids, and a parent that is missing may have been the damaged line.
        parents.append(-1 if parent is None else places.get(str(parent), leaf))
        places[str(entry.value.get("id", at))] = at
        leaf = leaf if entry["appendMode"].value == "side" and not is_a_jump else at
    branch = []
    while leaf >= 0:
        branch.append(entries[leaf])
        leaf = parents[leaf]
    if others := sum(x["type"].value == "message" for x in entries) - sum(x["type"].value == "message" for x in branch):
        why = "They are on branches that the conversation had left"
        source.report.left(f"{counted(others, 'message')} in {what}", why, "Keep OpenClaw's home if you want them.")
    return branch[::-1]


def _from_file(path: Path) -> Iterator[Node]:
    if path.is_symlink() or not path.is_file():
        raise ValueError("It is missing, or is no regular file")
    try:
        with zstd.open(path) if path.suffix == ".zst" else path.open("rb") as file:
            while line := file.readline(_LIMIT):
                if line.strip():
                    yield parsed(line)
    except (zstd.ZstdError, EOFError) as error:
        raise ValueError(str(error)) from None


def _from_database(source: Source, session: Session, window: Window) -> Iterator[Node]:
    database = session.agent.database
    if any(source.rows(database, "session_transcript_cold_archives", "session_id", window.id)):
        raise ValueError("It is in cold storage. OpenClaw takes it out again when you open it there")
    rows = source.rows(database, "transcript_events", "session_id", window.id)
    for row in sorted(rows, key=lambda each: Node(each.get("seq")).number() or 0):
        try:
            yield parsed(row.get("event_json") or _unpacked(row.get("event_zstd")))
        except (zstd.ZstdError, EOFError):
            yield Node()


def _unpacked(data: object) -> bytes:
    """A frame need not state its size, and one that does may lie."""
    with zstd.open(io.BytesIO(data if isinstance(data, bytes) else b"")) as file:
        return file.read(_LIMIT + 1)
