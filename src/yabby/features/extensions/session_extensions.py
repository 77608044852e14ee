"""`SessionExtensions`: searches all of an agent's extensions, for suggestions beside a message and for `find_tools`."""

import asyncio
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import zip_longest

from yabby.core.messages import UserInput
from yabby.core.text import estimate_tokens
from yabby.core.tool import ScriptDraft, Tool
from yabby.core.values import Label, Section
from yabby.features.extensions import matching
from yabby.features.extensions.embeddings import ExtensionEmbeddings
from yabby.features.extensions.source import SKILL_TOKENS, ExtensionEntry, ExtensionSource, first_that_fit
from yabby.runtime.tools.extensions import Duplicate, Extensions, SkillInvocation
from yabby.shared.embedders import Embedders
from yabby.shared.host_process import HostProcess

MAX_SUGGESTED, MAX_FOUND = 6, 6
EMBEDDING_SECONDS = 0.15
"""The seconds that a suggestion waits for the embedding model. A search waits twenty times as long."""


@dataclass
class SessionExtensions(Extensions):
    _sources: Iterable[ExtensionSource]
    _embedders: Embedders
    _embeddings: ExtensionEmbeddings
    _process: HostProcess

    def sections(self) -> list[Section]:
        return [section for source in self._sources for section in source.sections()]

    async def suggestions(self, message: str, known: Callable[[], str]) -> list[str]:
        if not (entries := self._entries()) or any(each.is_invoked_by(message) for each in self._sources):
            return []
        found = await self._matching(message, entries, is_asked=False)
        lines = list(dict.fromkeys(each.line for each in found))[:MAX_SUGGESTED]
        in_view = known() if lines else ""
        return [each for each in lines if each not in in_view]

    async def find(self, query: str) -> tuple[Sequence[str], Label]:
        if not query:
            lines = list(dict.fromkeys(each.line[2:] for each in self._entries() if each.is_tool))
            kept = first_that_fit(lines, 2 * SKILL_TOKENS)
            more = [] if kept == lines else ["There are more of your own. Look for them by keyword."]
            return [*kept, *more], Label.OWNER
        unlisted = [entry for source in self._sources for entry in await source.prepare_search()]
        found = await self._matching(query, [*self._entries(), *unlisted], is_asked=True)
        found = sorted(found, key=lambda each: each.exact_name != query.strip().casefold())[:MAX_FOUND]
        summaries = list(dict.fromkeys(each.server_summary() for each in found if each.server_summary))
        details = filter(None, (each.details() for each in found))
        return [*details, *summaries], Label.UNTRUSTED if summaries else Label.OWNER

    async def tool(self, name: str) -> type[Tool] | None:
        for source in reversed(list(self._sources)):  # skills come last, since they only explain that they are no tools
            if tool := await source.tool(name):
                return tool
        return None

    def script_names(self) -> list[str]:
        return [name for source in self._sources for name in source.tool_names()]

    def server_names(self) -> list[str]:
        return [each.name for each in self._entries() if each.server_summary and not each.exact_name]

    def duplicate(self, draft: ScriptDraft) -> Duplicate | None:
        return next(filter(None, (each.duplicate(draft) for each in self._sources)), None)

    def invocation(self, message: UserInput) -> SkillInvocation | None:
        return next(filter(None, (each.invocation(message) for each in self._sources)), None)

    def has_command(self, name: str) -> bool:
        return any(each.has_command(name) for each in self._sources)

    def command_names(self) -> list[str]:
        return [name for source in self._sources for name in source.command_names()]

    def _entries(self) -> list[ExtensionEntry]:
        return [entry for source in self._sources for entry in source.entries()]

    async def _matching(self, text: str, entries: Sequence[ExtensionEntry], is_asked: bool) -> list[ExtensionEntry]:
        """Return the best matches by meaning and the best by words, alternately.

        For a suggestion, a match by words counts only while its entry is not embedded yet. For a search, all count.
        """
        described = [matching.Entry(each.name, each.description, each.instructions) for each in entries]
        by_words, by_meaning = await asyncio.to_thread(matching.by_words, text, described, is_asked), None
        embedder, tokens = self._embedders.current(), (estimate_tokens(each.description) for each in entries)
        if embedder and self._process.is_gateway and sum(tokens) > SKILL_TOKENS:
            timeout = EMBEDDING_SECONDS * (20 if is_asked else 1)
            by_meaning = await self._embeddings.ranked(text, described, embedder, timeout, is_asked)
            if by_meaning is not None and not is_asked:
                by_words = [at for at in by_words if not self._embeddings.has(described[at], embedder)]
        places = (at for pair in zip_longest(by_words, by_meaning or ()) for at in pair if at is not None)
        return [entries[at] for at in dict.fromkeys(places)]
