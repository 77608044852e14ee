"""`SearchSettings`: asks for a search engine's key, and tries an engine that the `settings` tool changes."""

from dataclasses import dataclass

from yabby.config.sections import SecretWanted, SettingEdits, SettingsDraft, SettingsSection
from yabby.config.source import ConfigSource
from yabby.core.errors import UsageError, YabbyError
from yabby.core.notices import Notice
from yabby.net import NetError
from yabby.net.search import KEY_NAMES


@dataclass
class SearchSettings(SettingsSection):
    _config: ConfigSource

    def complete(self, edits: SettingEdits) -> None:
        config, engine = self._config.current, str(edits.get(("web", "search"), "")).strip().lower()
        variable = next((name for each, name in KEY_NAMES.items() if each == engine), None)
        has_its_key = not config.settings.web.api_key and variable in {*config.saved, *self._config.environment}
        if variable and engine != config.search.engine and not has_its_key:
            edits.setdefault(("web", "api_key"), SecretWanted(Notice("the API key for {provider}", provider=engine)))

    async def check(self, draft: SettingsDraft) -> list[Notice]:
        search = draft.after.search
        if search.api_key != draft.before.search.api_key and search.api_key and search.engine not in KEY_NAMES:
            raise UsageError(Notice("Set web.search too, to the engine that the key is for: brave or tavily."))
        return []

    async def try_out(self, draft: SettingsDraft) -> list[Notice]:
        if (search := draft.after.search) == draft.before.search or search.engine == "keyless":
            return []
        try:
            await search("weather")
        except NetError as error:
            raise YabbyError(Notice.of(error)) from None
        return [Notice("✓ {reference} answers.", reference=search.engine)]
