"""`ScriptSource`: shows the model its own scripts as tools, and notices when it is about to write one again."""

import os
from dataclasses import dataclass
from functools import partial

from yabby.config.loader import Config
from yabby.core.text import compact_json, one_line
from yabby.core.tool import ScriptDraft, Tool, ToolError
from yabby.core.values import Label, Section
from yabby.features.extensions import duplicates
from yabby.features.extensions.duplicates import fingerprint_of
from yabby.features.extensions.source import ExtensionEntry, ExtensionSource, first_that_fit
from yabby.features.scripts.script_tool import Script, scripts_in
from yabby.runtime.changes.tracker import ChangeTracker
from yabby.runtime.tools.catalog import ToolCatalog
from yabby.runtime.tools.extensions import Duplicate

NAME_TOKENS = 150
"""The tokens that the prompt spends on the scripts' names, however many there are."""


@dataclass
class ScriptSource(ExtensionSource):
    _tracker: ChangeTracker
    _catalog: ToolCatalog
    _config: Config

    def scripts(self) -> list[Script]:
        """Return all approved scripts, including those that have a problem."""
        return scripts_in(self._tracker.approved, self._catalog.taken_names)

    def tool_names(self) -> list[str]:
        return [each.name for each in self._usable()]

    def sections(self) -> list[Section]:
        names = first_that_fit(every := self.tool_names(), NAME_TOKENS)
        more = "" if names == every else ", and more"
        text = f"Tools that you have made, which find_tools shows: {', '.join(names)}{more}"
        return [Section.setting("tools of your own", text)] if every else []

    def entries(self) -> list[ExtensionEntry]:
        return list(map(_entry, self._usable()))

    async def tool(self, name: str) -> type[Tool] | None:
        wanted = name.casefold().replace("-", "_")
        named = [each for each in self.scripts() if each.name == wanted and self._allows(each)]
        if (script := min(named, key=lambda each: bool(each.file.problem), default=None)) and script.file.problem:
            raise ToolError(f"{script.path} is not a tool yet. {script.file.problem}", Label.OWNER)
        return script.tool if script else None

    def duplicate(self, draft: ScriptDraft) -> Duplicate | None:
        snapshots = self._tracker.history.snapshots
        if draft.is_skill or (draft.path and os.path.lexists(self._tracker.workspace.locate(draft.path))):
            return None
        tools, loose = [], []
        for each in self._usable():
            text = f"Your tool {each.name} ({each.path}): {each.file.description} Call it with: {_schema(each)}"
            fingerprint = fingerprint_of(each.path, each.digest, each.file.description, snapshots.blob)
            tools.append((fingerprint, Duplicate(each.path, text, Label.OWNER)))
        # The agent should keep a loose script as a tool.
        if not draft.path.casefold().startswith(("tools/", "skills/")):
            for path, digest in duplicates.loose_scripts(snapshots.nodes(self._tracker.root)):
                fingerprint = fingerprint_of(path, digest, "", snapshots.blob)
                loose.append((fingerprint, Duplicate(path, f"It is the script {path}.", Label.UNTRUSTED)))
        return duplicates.closest(draft, tools, loose)

    def _usable(self) -> list[Script]:
        return [each for each in self.scripts() if not each.file.problem and self._allows(each)]

    def _allows(self, script: Script) -> bool:
        return self._config.agents[self._tracker.agent].allows(script.name, "exec")


def _schema(script: Script) -> str:
    return compact_json(script.tool.spec().model_dump())


def _entry(script: Script) -> ExtensionEntry:
    line = f"- Your tool {script.name}: {one_line(script.file.description, 300)}"
    return ExtensionEntry(script.name, script.file.description, line, partial(_schema, script))
