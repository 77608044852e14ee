"""Reads OpenClaw's agents, in either form of its settings: their ids, their names in yabby, and their folders."""

from dataclasses import dataclass
from pathlib import Path

from yabby.config.home import MAIN
from yabby.core.notices import Notice
from yabby.importers.config_draft import table_name
from yabby.importers.openclaw.json_node import JsonNode
from yabby.importers.openclaw.source_home import SourceHome


@dataclass(frozen=True)
class SourceAgent:
    id: str
    """The agent's id in OpenClaw."""
    name: str
    """The agent's name in yabby."""
    own: JsonNode
    workspace: Path
    folder: Path
    """The folder with its model logins and its database."""
    sessions: Path

    @property
    def database(self) -> Path:
        return self.folder / "openclaw-agent.sqlite"

    @property
    def other_skill_folders(self) -> list[Path]:
        return [each for each in (self.workspace / ".agents/skills", self.folder / "workshop-skills") if each.is_dir()]


class AgentList:
    def __init__(self, source: SourceHome) -> None:
        self._source, section = source, source.config["agents"]
        self.defaults = section["defaults"]
        entries: dict[str, JsonNode] = {}
        for key, node in [*section["entries"].items(), *((x["id"].text(), x) for x in section["list"].each())]:
            if key and isinstance(node.value, dict):
                entries.setdefault(table_name(key), node)
                node["id"].mark_read()
        entries = entries or {MAIN: JsonNode()}
        chosen = [key for key, node in entries.items() if node["default"].flag()]
        chosen += [self.defaults["systemAgent"]["agentId"].text().lower(), MAIN, *entries]
        default = next(each for each in chosen if each in entries)
        renamed = {} if MAIN in entries else {default: MAIN}
        if renamed:
            source.report.notes.append(
                Notice("The agent {default} is called main in yabby, as the default agent always is.", default=default)
            )
        self._agents = {x: self._agent(x, renamed.get(x, x), node, x == default) for x, node in entries.items()}
        self.default = self._agents[default]
        self.all = sorted(self._agents.values(), key=lambda each: each is not self.default)

    def _agent(self, key: str, name: str, own: JsonNode, is_default: bool) -> SourceAgent:
        source, root = self._source, self._source.root
        default_workspace = source.path(self.defaults["workspace"].text() or "workspace")
        own_folder = root / f"workspace-{key}"
        guesses = [default_workspace, own_folder] if is_default else [own_folder, default_workspace / key]
        if key == MAIN and not self.defaults["workspace"]:
            guesses.append(default_workspace)
        workspace = next((each for each in guesses if each.is_dir()), guesses[0])
        workspace = source.path(own["workspace"].text()) if own["workspace"].text() else workspace
        folder = source.path(own["agentDir"].text() or f"agents/{key}/agent")
        store = source.config["session"]["store"].text().replace("{agentId}", key)
        sessions = source.path(store or f"agents/{key}/sessions/sessions.json")
        source.used.update([workspace, folder, sessions])
        return SourceAgent(key, name, own, workspace, folder, sessions)

    def named(self, key: str) -> SourceAgent | None:
        """Return the agent with this id. An empty id means the default agent."""
        return self._agents.get(table_name(key or MAIN)) if key and key != self.default.name else self.default
