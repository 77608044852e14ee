"""`WorkspaceSelfFiles`: lets the second look read the self files, and write the change that the owner has asked for."""

from contextlib import suppress
from dataclasses import dataclass

from yabby.config.source import ConfigSource
from yabby.core.changes import diff
from yabby.core.memory import SelfFiles
from yabby.core.text import one_line
from yabby.core.text_file import decode
from yabby.core.tool import ToolError
from yabby.features.files.paths import encode_for_file
from yabby.features.memory.notes import SAVE_AS_UTF8, Notes
from yabby.runtime.changes.tracker import ChangeTracker
from yabby.store.journal import Journal
from yabby.store.store import Store

NAMES = ("IDENTITY.md", "SOUL.md", "USER.md", "AGENTS.md", "TOOLS.md", "HEARTBEAT.md", "MEMORY.md")


@dataclass
class WorkspaceSelfFiles(SelfFiles):
    _config: ConfigSource
    _store: Store
    _journal: Journal
    _tracker: ChangeTracker

    def __post_init__(self) -> None:
        self._workspace = self._tracker.workspace
        self._notes = Notes(self._tracker, self._store.rules(self._journal.agent).all, self._config.today)

    def includes(self, path: str) -> bool:
        return "\0" not in path and self._workspace.locate(path) in map(self._workspace.locate, NAMES)

    async def read(self) -> dict[str, str]:
        def read_all() -> dict[str, str]:
            self._tracker.catch_up(quietly=True)
            texts = {}
            for name in (self._workspace.show(self._workspace.locate(each)) for each in NAMES):
                with suppress(ToolError):
                    texts[name] = decode(self._notes.read(name)).plain
            return texts

        return await self._tracker.run(read_all)

    async def replace(self, name: str, before: str, after: str) -> str:
        message, key = self._journal.state.message, self._journal.turn_key

        def write() -> str:
            self._tracker.catch_up(quietly=True)
            if (file := decode(old := self._notes.read(name))).plain != before:
                raise ToolError(f"{name} has changed meanwhile.")
            new = encode_for_file(name, file.encode, file.edited(after), SAVE_AS_UTF8)
            self._notes.rewrite(name, new, one_line(message.text if message else "", 100), key)
            return "\n".join(
                x for x in diff(name, old, new).splitlines() if x[:1] in "+-" and x[:3] not in ("+++", "---")
            )

        return await self._tracker.run(write)
