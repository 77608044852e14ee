"""`ModelSettings`: asks for a provider's key, and tries each model and key that the `settings` tool changes."""

from dataclasses import dataclass

from yabby.config.loader import Config
from yabby.config.sections import SecretWanted, SettingEdits, SettingsDraft, SettingsSection
from yabby.config.setting_keys import KeyPath
from yabby.config.source import ConfigSource
from yabby.core.notices import Notice
from yabby.features.providers.model_check import try_model
from yabby.models import catalog
from yabby.models.embedding.embedders import RemoteEmbedder
from yabby.models.providers import LOCAL, Provider

_MODEL_KEYS = ("model", "fallbacks", "heartbeat_model", "child_model")


@dataclass
class ModelSettings(SettingsSection):
    _config: ConfigSource

    def complete(self, edits: SettingEdits) -> None:
        values = [value for path, value in edits.items() if path[0] == "agents" and path[-1] in _MODEL_KEYS]
        for reference in (x for each in values for x in (each if isinstance(each, list) else [each])):
            provider = self._config.current.providers.get(str(reference).strip().partition("/")[0].lower())
            if provider and provider.key_names and not provider.api_key:
                what = Notice("the API key for {provider}", provider=provider.label or provider.name)
                steps = [Notice("You get one at https://{site}.", site=provider.key_site)] if provider.key_site else []
                edits.setdefault(("providers", provider.name, "api_key"), SecretWanted(what, steps))

    async def check(self, draft: SettingsDraft) -> list[Notice]:
        """Try a new model of a provider that stays as it is, so that a wrong name never reaches the owner."""
        for reference in [] if draft.is_approved else _new_models(draft):
            if _provider_of(reference, draft.after) == _provider_of(reference, draft.before):
                await try_model(self._config.home, reference, draft.after.providers)
        return []

    async def try_out(self, draft: SettingsDraft) -> list[Notice]:
        lines, before, after = [], draft.before, draft.after
        for provider in (x for x in after.providers.values() if x.name != LOCAL and x != before.providers.get(x.name)):
            if provider.key_names and not provider.api_key:
                continue  # its key is being taken out
            used = [each for each in _models(after) if _provider_of(each, after) == provider]
            for reference in used or ([f"{provider.name}/{provider.default_model}"] if provider.default_model else []):
                await try_model(self._config.home, reference, after.providers)
                lines.append(Notice("✓ {reference} answers.", reference=reference))
        name, _, model = (embeddings := after.settings.memory.embeddings).partition("/")
        if embeddings != before.settings.memory.embeddings and name.lower() not in ("off", LOCAL):
            await RemoteEmbedder(after.providers[name.lower()], model).embed(["test"])
        return lines

    def after_saving(self, draft: SettingsDraft) -> str:
        return "A new model answers from the owner's next message on." if _new_models(draft) else ""

    def guide(self, path: KeyPath) -> str:
        if not (path[:1] == ("providers",) or (path[:1] == ("agents",) and {*path[2:]} <= {*_MODEL_KEYS})):
            return ""
        providers = self._config.current.providers.values()
        known = [f"{x.name}/{x.default_model or 'MODEL'}{' (has its key)' if x.api_key else ''}" for x in providers]
        return f"A model is provider/model. The providers, with their usual models: {', '.join(known)}."


def _models(config: Config) -> list[str]:
    """Return the hosted models that any agent has."""
    default = catalog.default(config.providers)
    named = [
        x for y in config.agents.values() for x in (y.model or default, *y.fallbacks, y.heartbeat_model, y.child_model)
    ]
    references = dict.fromkeys(catalog.resolve(each, config.providers) for each in named if each)
    return [each for each in references if not each.startswith(f"{LOCAL}/")]


def _new_models(draft: SettingsDraft) -> list[str]:
    return [each for each in _models(draft.after) if each not in _models(draft.before)]


def _provider_of(reference: str, config: Config) -> Provider | None:
    return config.providers.get(reference.partition("/")[0])
