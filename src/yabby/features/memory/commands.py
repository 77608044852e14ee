"""`yabby memory`: searches, indexes, erases and reflects."""

import json
import sys
from dataclasses import dataclass
from typing import Annotated, Any

from yabby.config.source import ConfigSource
from yabby.config.warnings import ConfigWarnings
from yabby.core.errors import UsageError
from yabby.core.language.dates import periods
from yabby.core.memory import Embedder, MemoryHit
from yabby.core.notices import Notice
from yabby.core.protocols import Clock
from yabby.core.text import fix_surrogates
from yabby.features.memory.forget import Forget
from yabby.features.memory.index.searcher import MIN_LINES_FOR_DOWNLOAD, PAUSE_SECONDS
from yabby.features.memory.reflection_job import Reflect
from yabby.features.memory.service import MemoryService
from yabby.sessions.registry import Sessions
from yabby.shared.agents import Agents
from yabby.shared.embedders import Embedders
from yabby.store.database import delete_database
from yabby.ui.terminal import piped_input
from yabby.ui.terminal.command import AgentId, Json, argument, command, option
from yabby.ui.terminal.command_services import CommandServices
from yabby.ui.terminal.display import Display
from yabby.ui.terminal.output import print_result, warn
from yabby.ui.terminal.prompts import confirm
from yabby.ui.terminal.turns import run_turn_and_report

MAX_TO_EMBED_FIRST = 5_000
"""A search first embeds up to this many lines, which takes a minute or two."""


@dataclass
class MemoryIndexer(CommandServices):
    """Brings an agent's index up to date, and says what it does."""

    memory: MemoryService
    agents: Agents
    embedders: Embedders
    config: ConfigSource
    _warnings: ConfigWarnings
    _clock: Clock

    async def index_words(self, agent: str) -> dict[str, Any]:
        for warning in self._warnings.new():
            warn(warning)
        counts = await self.memory.searcher(agent).catch_up(self.memory.sources(agent))
        for name, cause in counts["left_out"].items():
            warn(Notice("{name} is not searched. {why}.", name=name, why=cause))
        return counts

    async def embed(self, agent: str, embedder: Embedder) -> bool:
        """Embed the lines that have no vector yet, and return whether that has worked."""
        searcher = self.memory.searcher(agent)
        if embedder.needs_download:
            cache = self.config.home.cache
            warn(
                Notice(
                    "Downloading {name} to {cache}, to search by meaning too. This happens once.",
                    name=embedder.name,
                    cache=cache,
                )
            )
        with Display() as display:
            await searcher.fill(
                embedder,
                lambda done, total: display.progress(Notice("Embedding"), done, total) if total > 500 else None,
            )
        if fault := searcher.fault:
            warn(
                self.config.current.secrets.mask(
                    Notice("{why}\nSearch goes by words alone. See memory.embeddings.", why=fault)
                )
            )
        return not fault

    async def prepare_search(self, agent: str) -> None:
        """Index the words. Embed too, unless that would take too long or has failed recently."""
        embedder, counts = self.embedders.current(), await self.index_words(agent)
        if embedder and counts["note_lines"] >= (MIN_LINES_FOR_DOWNLOAD if embedder.needs_download else 1):
            backlog = await self.memory.searcher(agent).backlog(embedder)
            failed = self.config.home.index / "embedder-failed"
            has_just_failed = failed.exists() and self._clock.now().timestamp() - failed.stat().st_mtime < PAUSE_SECONDS
            if backlog > MAX_TO_EMBED_FIRST:
                warn(
                    Notice(
                        "{backlog} lines are found by their words alone until `yabby memory index` has run.",
                        backlog=f"{backlog:,}",
                    )
                )
            elif backlog and not has_just_failed and not await self.embed(agent, embedder):
                failed.touch()


@command("memory search")
async def search(
    indexer: MemoryIndexer,
    words: Annotated[list[str] | None, argument("[QUERY]", "What to look for.")] = None,
    limit: Annotated[int, option("--limit", "N", "How many lines to show.", min=1, max=1000)] = 10,
    batch: Annotated[bool, option("--batch", help="Take a query from each line of stdin.")] = False,
    agent: AgentId = "main",
    as_json: Json = False,
) -> None:
    """Search the notes and past conversations."""
    if batch == bool(words):
        raise UsageError(Notice("Give a query or --batch."))
    query = " ".join(words or ())
    if words and not query.strip():
        raise UsageError(Notice("The query is empty."))
    await indexer.prepare_search(agent := indexer.agents.named(agent))
    mask = indexer.config.current.secrets.mask
    for line in piped_input.lines() if batch else [query]:
        hits = await indexer.memory.search(agent, fix_surrogates(line).lstrip("\ufeff").strip(), limit, timeout=None)
        fields = [_fields(each, mask(each.text)) for each in hits]
        if batch:
            print(json.dumps(fields, ensure_ascii=False), flush=True)
        else:
            print_result(as_json, fields, mask("\n".join(map(str, hits))) or Notice("Nothing was found."))


def _fields(hit: MemoryHit, text: str) -> dict[str, object]:
    scores = {name: round(getattr(hit, name), 4) for name in ("score", "lexical", "semantic")}
    return {"path": hit.path, "start_line": hit.line, "end_line": hit.line, **scores, "text": text}


@command("memory index")
async def index(
    indexer: MemoryIndexer,
    rebuild: Annotated[bool, option("--rebuild", help="Throw the index away first.")] = False,
    agent: AgentId = "main",
    as_json: Json = False,
) -> int:
    """Bring the index up to date now, with its embeddings, and show what it holds."""
    agent, embedder = indexer.agents.named(agent), indexer.embedders.current()
    if rebuild:
        delete_database(indexer.memory.path(agent))
    counts = await indexer.index_words(agent)
    embeddings = embedder.name if embedder and await indexer.embed(agent, embedder) else None
    files = Notice.plural("{n} file or past conversation", "{n} files and past conversations", counts["files"])
    text = Notice.plural(
        "{n} line, of {files}, is found by words.",
        "{n} lines, of {files}, are found by words.",
        counts["lines"],
        files=files,
    )
    if embeddings:
        text = Notice.plural(
            "{n} line, of {files}, is found by words and meaning ({embeddings}).",
            "{n} lines, of {files}, are found by words and meaning ({embeddings}).",
            counts["lines"],
            files=files,
            embeddings=embeddings,
        )
    print_result(as_json, {**counts, "embeddings": embeddings}, text)
    return int(bool(embedder) and not embeddings)


@command("memory forget")
async def forget(
    sessions: Sessions,
    words: Annotated[list[str], argument("TEXT", "The words themselves, such as a code or a name.")],
    dry_run: Annotated[bool, option("--dry-run", help="Only show where it is.")] = False,
    yes: Annotated[bool, option("--yes -y", help="Do not ask first.")] = False,
    as_json: Json = False,
) -> int:
    """Erase every line that has these words, from notes, journals, snapshots and the index. It cannot be undone."""
    session, text = sessions.get(), " ".join(words)
    if sys.stdin.isatty() and not (yes or dry_run):
        _, found = await session.run(Forget(text, dry_run=True))
        warn(Notice.lines(found.lines(dry_run=True)))
        if found.is_empty:
            return 0
        if not confirm(Notice("Erase that for good?")):
            warn(Notice("Nothing was erased."))
            return 1
    _, result = await session.run(Forget(text, dry_run))
    print_result(as_json, vars(result), Notice.lines(result.lines(dry_run)))
    return 0


@command("memory reflect")
async def reflect(
    sessions: Sessions,
    config: ConfigSource,
    day: Annotated[str, argument("[DAY]", "A date, today or yesterday.")] = "today",
    agent: AgentId = "main",
    as_json: Json = False,
) -> int:
    """Write a day's diary and lessons, and bring MEMORY.md up to date from your words."""
    found, rest = periods(day, config.today())
    if len(found) != 1 or found[0].first != found[0].last or rest.strip():
        raise UsageError(Notice("{day} is not one day. Write it like 2027-03-01, today or yesterday.", day=repr(day)))
    return await run_turn_and_report(sessions.get("reflection", agent), Reflect(found[0].first.isoformat()), as_json)
