"""The Memory page: the agent's own files, its notes, search, and the rules."""

from dataclasses import dataclass

from starlette.responses import Response

from yabby.features.memory.search_results import search_results
from yabby.features.memory.service import MemoryService
from yabby.shared.embedders import Embedders
from yabby.shared.workspaces import Workspaces
from yabby.ui.web.view import View, get, post
from yabby.workspace import NOTES_FOLDER

RECENT_NOTES = 7
MAX_HITS = 20
MODEL_START_TIMEOUT = 10
"""The seconds that a search waits for the embedding model to start."""

_OWN = ("SOUL.md", "IDENTITY.md", "USER.md", "MEMORY.md", "AGENTS.md", "HEARTBEAT.md")


async def _memory(view: View, memory: MemoryService, embedders: Embedders, workspaces: Workspaces) -> Response:
    agent, query = view.agent, view.query.get("q", "").strip()
    workspaces.open(agent)  # gives a new workspace its templates
    if query:
        hits = await memory.search(agent, query, MAX_HITS, MODEL_START_TIMEOUT)
        return view.page(
            "search",
            query=query,
            has_embedder=bool(embedders.current()),
            results=search_results(view, query, hits),
            skipped=await memory.searcher(agent).left_out(),
            folder_problems=[problem for _, problem in memory.folders(agent) if problem],
        )
    files = view.files(agent)
    own, notes = {name: files.find(name) for name in _OWN}, files.find(NOTES_FOLDER, folders=True)
    recent = files.listing(notes.real)[:RECENT_NOTES] if notes and notes.is_folder else []
    return view.page("memory", own=own, notes=notes, recent=recent, rules=view.store.rules(agent).all())


@dataclass
class _Rule:
    text: str = ""
    remove: str = ""


async def _rules(view: View) -> None:
    given, rules = await view.body(_Rule), view.store.rules(view.agent)
    rules.remove(given.remove) if given.remove else rules.add(view.config.secrets.mask(given.text))


ROUTES = [get("/memory", _memory), post("/memory/rules", _rules)]
