"""Reads OpenClaw's sessions from its database or its files, each as the live branches of its transcripts."""

import io
import sys
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path

from yabby.core.notices import Notice
from yabby.importers.openclaw.agent_list import SourceAgent
from yabby.importers.openclaw.json_node import JsonNode
from yabby.importers.openclaw.source_home import SourceHome, parse_object

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

_MAX_EVENT_BYTES = 50_000_000
_EPOCH = datetime.fromtimestamp(0, UTC)


@dataclass(frozen=True)
class TranscriptRef:
    """One transcript. A session gets a new one when it is reset."""

    id: str
    file: Path | None = None
    """The transcript's file, or None if it is in the database."""


@dataclass
class SourceSession:
    agent: SourceAgent
    key: str
    """The session's key without `agent:ID:`, or empty for transcripts that no session claims any more."""
    metadata: JsonNode
    transcripts: list[TranscriptRef] = field(default_factory=list)
    """The session's transcripts, oldest first."""

    @property
    def updated(self) -> datetime:
        return self.metadata["updatedAt"].time() or _EPOCH


def sessions_of(source: SourceHome, agent: SourceAgent) -> list[SourceSession]:
    """Return an agent's sessions, oldest first."""
    sessions: dict[str, SourceSession] = {}

    def session(key: object, metadata: JsonNode) -> SourceSession:
        name = str(key).split(":", 2)[-1] if str(key).startswith("agent:") else str(key)
        return sessions.setdefault(name, SourceSession(agent, name, metadata))

    current = {}
    for row in source.rows(agent.database, "session_nodes"):
        stored_session = session(row.get("session_key"), parse_object(row.get("entry_json")))
        current[stored_session.key] = row.get("current_session_id")
    rows = list(source.rows(agent.database, "session_windows"))
    before = {each.get("session_id"): each.get("previous_session_id") for each in rows}
    for row in sorted(rows, key=lambda each: JsonNode(each.get("created_at")).number() or 0):
        session(row.get("session_key"), JsonNode()).transcripts.append(TranscriptRef(str(row.get("session_id"))))
    for key, newest in current.items():
        lineage: dict[TranscriptRef, None] = {}
        while newest and TranscriptRef(str(newest)) not in lineage and (not lineage or newest in before):
            lineage[TranscriptRef(str(newest))], newest = None, before.get(newest)
        sessions[key].transcripts = [*(x for x in sessions[key].transcripts if x not in lineage), *reversed(lineage)]

    files = _files(agent.sessions.parent)
    stored = {x.id for each in sessions.values() for x in each.transcripts}
    for key, metadata in source.document(agent.sessions).items():
        if not (found := session(key, metadata)).transcripts:
            named = metadata["sessionFile"].text().replace("\\", "/").rpartition("/")[2].partition(".jsonl")[0]
            newest = named if named in files else metadata["sessionId"].text()
            ids = [*metadata["usageFamilySessionIds"].texts(), metadata["previousSessionId"].text()]
            found.transcripts = [x for each in ids if each != newest for x in files.pop(each, [])]
            expected = TranscriptRef(newest, agent.sessions.parent / f"{newest}.jsonl")
            found.transcripts += files.pop(newest, []) or [expected]
    rest = [x for transcripts in files.values() for x in transcripts if x.id not in stored]
    unclaimed = [SourceSession(agent, "", JsonNode(), sorted(rest, key=_modified_at))] if rest else []
    return [*unclaimed, *sorted(sessions.values(), key=lambda each: each.updated)]


def _modified_at(transcript: TranscriptRef) -> float:
    return transcript.file.lstat().st_mtime if transcript.file else 0


def _files(folder: Path) -> dict[str, list[TranscriptRef]]:
    """Return the transcript files by session id, with those of resets first. Deleted ones are left out."""
    found: dict[str, list[TranscriptRef]] = {}
    for path in sorted(folder.glob("*.jsonl.reset.*")) + sorted(folder.glob("*.jsonl")):
        name = path.name.partition(".jsonl")[0]
        if ".trajectory" not in name and ".checkpoint." not in name:
            found.setdefault(name, []).append(TranscriptRef(name, path))
    return found


def live_branch(source: SourceHome, session: SourceSession, transcript: TranscriptRef) -> list[JsonNode]:
    """Return the entries that lead to the newest one. An answer that was edited or retried is on another branch."""
    name = source.name(transcript.file) if transcript.file else transcript.id
    what = Notice("the transcript {name} of {other}", name=name, other=session.agent.name)
    entries, damaged = list[JsonNode](), 0
    with source.report.catching(Notice("All or part of {what}", what=what)):
        for entry in _from_file(transcript.file) if transcript.file else _from_database(source, session, transcript):
            damaged += not entry
            entries += [entry] if entry and entry["type"].value != "session" else []
    if damaged:
        source.report.skip(
            Notice.plural("{n} event in {what}", "{n} events in {what}", damaged, what=what),
            Notice("They are damaged"),
            Notice("The rest has come."),
        )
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
        why = Notice("They are on branches that the conversation had left")
        source.report.skip(
            Notice.plural("{n} message in {what}", "{n} messages in {what}", others, what=what),
            why,
            Notice("Keep OpenClaw's home if you want them."),
        )
    return branch[::-1]


def _from_file(path: Path) -> Iterator[JsonNode]:
    if path.is_symlink() or not path.is_file():
        raise ValueError(Notice("It is missing, or is no regular file"))
    try:
        with zstd.open(path) if path.suffix == ".zst" else path.open("rb") as file:
            while line := file.readline(_MAX_EVENT_BYTES):
                if line.strip():
                    yield parse_object(line)
    except (zstd.ZstdError, EOFError) as error:
        raise ValueError(str(error)) from None


def _from_database(source: SourceHome, session: SourceSession, transcript: TranscriptRef) -> Iterator[JsonNode]:
    database = session.agent.database
    if any(source.rows(database, "session_transcript_cold_archives", "session_id", transcript.id)):
        raise ValueError(Notice("It is in cold storage. OpenClaw takes it out again when you open it there"))
    rows = source.rows(database, "transcript_events", "session_id", transcript.id)
    for row in sorted(rows, key=lambda each: JsonNode(each.get("seq")).number() or 0):
        yield parse_object(row.get("event_json") or _unpacked(row.get("event_zstd")))


def _unpacked(data: object) -> bytes:
    """Decompress up to the limit. A frame need not state its size, and one that does may lie."""
    with suppress(zstd.ZstdError, EOFError), zstd.open(io.BytesIO(data if isinstance(data, bytes) else b"")) as file:
        return file.read(_MAX_EVENT_BYTES + 1)
    return b""
