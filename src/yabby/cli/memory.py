"""`yabby memory`."""

import json
import sys
from contextlib import suppress
from typing import Any

from yabby.app import App, TurnResult
from yabby.app.errands import Forget, Reflect
from yabby.cli import piped
from yabby.cli.display import Display
from yabby.cli.output import out, print_json, warn
from yabby.cli.turn import finish
from yabby.core.errors import UsageError
from yabby.core.memory import Embedder, Hit
from yabby.core.text import mend
from yabby.memory.dates import periods
from yabby.memory.finder import REST_SECONDS, WORTH_A_DOWNLOAD
from yabby.store.index import Index

MOST_TO_WAIT_FOR = 5_000
"""Lines without a vector. A search embeds that many first, which takes a minute or two."""


async def search(app: App, agent: str, query: str | None, limit: int, as_json: bool) -> int:
    """Without a `query`, each line of stdin is one, and gets one line of output."""
    if query is not None and not query.strip():
        raise UsageError("The query is empty.")
    agent, embedder = app.agent_named(agent), app.library.embedder()
    facts = await _catch_up(app, agent)
    if embedder and facts["note_lines"] >= (WORTH_A_DOWNLOAD if embedder.needs_download else 1):
        backlog, failed = await app.library.finder(agent).backlog(embedder), app.home.index / "embedder-failed"
        is_resting = failed.exists() and app.clock.now().timestamp() - failed.stat().st_mtime < REST_SECONDS
        if backlog > MOST_TO_WAIT_FOR:
            warn(f"{backlog:,} lines are found by their words alone until `yabby memory index` has run.")
        elif backlog and not is_resting and not await _embed(app, agent, embedder):
            failed.touch()
    for line in piped.lines() if query is None else [query]:
        hits = await app.library.search(agent, mend(line).lstrip("\ufeff").strip(), limit, patience=None)
        found = [_fields(each, app.config.secrets.mask(each.text)) for each in hits]
        if query is None:
            print(json.dumps(found, ensure_ascii=False), flush=True)
        elif as_json:
            print_json(found)
        else:
            out(app.config.secrets.mask("\n".join(map(str, hits))) or "Nothing was found.")
    return 0


def _fields(hit: Hit, text: str) -> dict[str, object]:
    scores = {name: round(getattr(hit, name), 4) for name in ("score", "lexical", "semantic")}
    return {"path": hit.path, "start_line": hit.line, "end_line": hit.line, **scores, "text": text}


async def _catch_up(app: App, agent: str) -> dict[str, Any]:
    for warning in app.reload():
        warn(warning)
    facts = await app.library.finder(agent).catch_up(app.library.shelf(agent))
    for name, cause in facts["left_out"].items():
        warn(f"{name} is not searched. {cause}.")
    return facts


async def _embed(app: App, agent: str, embedder: Embedder) -> bool:
    finder = app.library.finder(agent)
    if embedder.needs_download:
        warn(f"Downloading {embedder.name} to {app.home.cache}, to search by meaning too. This happens once.")
    with Display(stderr=True, replies=False) as display:
        await finder.fill(
            embedder, lambda done, total: display.progress("Embedding", done, total) if total > 500 else None
        )
    if finder.fault:
        warn(app.config.secrets.mask(f"{finder.fault}\nSearch goes by words alone. See memory.embeddings."))
    return not finder.fault


async def index(app: App, agent: str, rebuild: bool, as_json: bool) -> int:
    agent, embedder = app.agent_named(agent), app.library.embedder()
    if rebuild:
        Index.remove(app.library.path(agent))
    facts = await _catch_up(app, agent)
    is_whole = not embedder or await _embed(app, agent, embedder)
    if as_json:
        print_json({**facts, "embeddings": embedder.name if embedder and is_whole else None})
    else:
        by = f"words and meaning ({embedder.name})" if embedder and is_whole else "words"
        out(f"{facts['lines']:,} lines, of {facts['files']:,} files and past conversations, are found by {by}.")
    return int(not is_whole)


async def forget(app: App, text: str, dry_run: bool, yes: bool, as_json: bool) -> int:
    session = app.session()
    if dry_run or (sys.stdin.isatty() and not yes):
        _, found = await session.run(Forget(text, dry_run=True))
        if as_json and dry_run:
            print_json(vars(found))
        else:
            (out if dry_run else warn)("\n".join(found.lines(dry_run=True)))
        if dry_run or found.is_empty:
            return 0
        answer = ""
        warn("Erase that for good? (y/n)")
        with suppress(EOFError):
            answer = input()
        if answer.strip().lower() not in ("y", "yes", "是"):
            warn("Nothing was erased.")
            return 1
    _, erased = await session.run(Forget(text))
    if as_json:
        print_json(vars(erased))
    else:
        out("\n".join(erased.lines(dry_run=False)))
    return 0


async def reflect(app: App, agent: str, day: str, as_json: bool) -> int:
    found, rest = periods(day, app.library.today())
    if len(found) != 1 or found[0].first != found[0].last or rest.strip():
        raise UsageError(f"{day!r} is not one day. Write it like 2027-03-01, today or yesterday.")
    session, errand = app.session("reflection", agent), Reflect(found[0].first.isoformat())

    async def start(display: Display) -> TurnResult:
        return (await session.run(errand, display))[0]

    return await finish(session, start, as_json)
