"""`SettingsEditor`: validates a change of the settings as `yabby config set` does, then tries it and saves it."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from difflib import get_close_matches
from typing import Literal

from yabby.config import loader
from yabby.config.env_file import read_text, save_env, write_text
from yabby.config.loader import Config
from yabby.config.schema import AgentTable
from yabby.config.sections import SettingEdits, SettingsDraft, SettingsSection
from yabby.config.setting_keys import KeyPath, fold
from yabby.config.source import ConfigSource
from yabby.config.toml_edits import edited
from yabby.config.warnings import ConfigWarnings
from yabby.core.errors import UsageError
from yabby.core.notices import Notice
from yabby.features.secrets.questions import SecretAsker
from yabby.features.secrets.unused import UnusedSecrets
from yabby.features.settings import edits as build
from yabby.features.settings.secret_values import SecretValues, variables_of
from yabby.shared.host_process import HostProcess
from yabby.store.journal import Journal
from yabby.store.store import Store

EditKind = Literal["set", "add", "remove"]

MAX_KEYS = 100


@dataclass
class SettingsEditor:
    _source: ConfigSource
    _warnings: ConfigWarnings
    _unused: UnusedSecrets
    _asker: SecretAsker
    _store: Store
    _journal: Journal
    _process: HostProcess
    sections: Iterable[SettingsSection]

    def path_of(self, key: str) -> KeyPath:
        """Split a key. One of an agent's keys may come without its table, and then means this agent's."""
        path = tuple(key.strip().strip("[]").split(".")) if key.strip() else ()
        path = (path[0].lower(), *path[1:]) if path else ()
        is_the_agents = len(path) == 1 and fold(key, AgentTable) in AgentTable.model_fields.keys() - {"skills"}
        return ("agents", self._journal.agent, *path) if is_the_agents else path

    def draft(self, kind: EditKind, key: str, value: object, is_approved: bool) -> SettingsDraft:
        """Raises `UsageError` for a change that is not valid, and `SecretNeeded` for one that lacks a key."""
        source = self._source
        before = source.check(read_text(source.home.config))
        secrets = SecretValues(before, source.environment, self._asker)
        edits = secrets.resolved(self._edits(kind, self.path_of(key), value))
        after = self._load(edited(source.home.config, edits), edits, secrets.new)
        secrets.require_still_hidden(after, edits)
        known = {*before.warnings, *self._warnings.about(before)}
        if problems := [each for each in (*after.warnings, *self._warnings.about(after)) if each not in known]:
            raise UsageError(Notice.sentences(*problems))
        return SettingsDraft(before, after, edits, secrets.new, is_approved)

    def _edits(self, kind: EditKind, path: KeyPath, value: object) -> SettingEdits:
        config = self._source.home.config
        if kind == "remove":
            return build.removing(config, path, value)
        self._require_no_misspelled_agent(path)
        value = build.parsed_table(value)
        for section in self.sections:
            path, value = section.rewrite(path, value)
        edits = build.adding(config, path, value) if kind == "add" else build.setting(path, value)
        if len(edits) > MAX_KEYS:
            raise UsageError(Notice("One change may set {limit} keys.", limit=MAX_KEYS))
        edits = build.without_blanks(config, edits)
        for section in self.sections:
            section.complete(edits)
        return edits

    def _require_no_misspelled_agent(self, path: KeyPath) -> None:
        """A key under an unknown name would make a new agent."""
        agents = self._source.current.agents
        if len(path) > 2 and path[0].lower() == "agents" and path[1].lower() not in agents:
            near = [Notice("Did you mean {name}?", name=each) for each in get_close_matches(path[1], agents, 1, 0.4)]
            problem = Notice("There is no agent {name}. To add one, set agents.{name} to an object.", name=path[1])
            raise UsageError(Notice.sentences(problem, *near))

    def _load(self, text: str, edits: SettingEdits, new_secrets: Mapping[str, str]) -> Config:
        source = self._source
        config = loader.load_changed(source.home, {**source.environment, **new_secrets}, text, edits)
        return replace(config, saved={**config.saved, **new_secrets})

    async def check(self, draft: SettingsDraft) -> list[Notice]:
        """Return what the features warn of. Raises `YabbyError`."""
        warnings = [warning for section in self.sections for warning in await section.check(draft)]
        if not ((agent := draft.after.agents.get(self._journal.agent)) and agent.allows("settings")):
            warnings.append(Notice("this agent could no longer change settings, not even to take this back"))
        return warnings

    async def try_out(self, draft: SettingsDraft) -> list[Notice]:
        """Return what trying has shown. Raises `YabbyError`. Either way, a key that was asked for is asked anew."""
        try:
            return [line for section in self.sections for line in await section.try_out(draft)]
        finally:
            for name in variables_of(draft.edits.values()):
                self._store.secret_questions.forget_answer(name)

    def secrets_to_delete(self, draft: SettingsDraft) -> list[str]:
        """Return the variables that only a removed account or server has used."""
        is_a_removal = all(each is None for each in draft.edits.values())
        return self._unused.between(draft.before, draft.after) if is_a_removal else []

    def save(self, draft: SettingsDraft) -> list[str]:
        """Save the edits in the file as it is now, since trying them takes time. Returns advice for the model."""
        home, unused = self._source.home, self.secrets_to_delete(draft)
        self._load(text := edited(home.config, draft.edits), draft.edits, draft.new_secrets)
        for name, value in draft.new_secrets.items():
            save_env(home.env, name, value)
        write_text(home.config, text)
        self._unused.delete(unused)
        self._asker.withdraw([".".join(each) for each in draft.edits])
        self._source.refresh()
        advice = [section.after_saving(draft) for section in self.sections]
        self._process.gateway.reschedule()
        return list(filter(None, advice))
