"""`ModelSettings`: asks for a provider's key, and tries each model and key that the `settings` tool changes."""

from dataclasses import dataclass
from difflib import get_close_matches

from yabby.config.loader import Config
from yabby.config.sections import SecretWanted, SettingEdits, SettingsDraft, SettingsSection
from yabby.config.setting_keys import KeyPath
from yabby.config.source import ConfigSource
from yabby.core.errors import UsageError, YabbyError
from yabby.core.notices import Notice
from yabby.features.providers.model_check import try_model
from yabby.models import catalog
from yabby.models.embedding.embedders import RemoteEmbedder
from yabby.models.providers import LOCAL, Provider
from yabby.models.remote.listing import list_models

_MODEL_KEYS = ("model", "fallbacks", "heartbeat_model", "child_model")


@dataclass
class ModelSettings(SettingsSection):
    _config: ConfigSource

    def complete(self, edits: SettingEdits) -> None:
        values = [value for path, value in edits.items() if path[0] == "agents" and path[-1] in _MODEL_KEYS]
        for reference in (x for each in values for x in (each if isinstance(each, list) else [each])):
            provider = self._config.current.providers.get(str(reference).strip().partition("/")[0].lower())
            if provider and provider.needs_key and not provider.api_key:
                what = Notice("the API key for {provider}", provider=provider.label or provider.name)
                steps = [Notice("You get one at https://{site}.", site=provider.key_site)] if provider.key_site else []
                edits.setdefault(("providers", provider.name, "api_key"), SecretWanted(what, steps))

    async def check(self, draft: SettingsDraft) -> list[Notice]:
        """Try a new model of a provider that stays as it is, so that a wrong name never reaches the owner."""
        for name in {each.partition("/")[0] for each in _models(draft.after)}:
            old, new = draft.before.providers.get(name), draft.after.providers[name]
            if old and old.api_key and new.needs_key and not new.api_key:
                raise UsageError(Notice("An agent needs the key of {name}. Give it another model first.", name=name))
        for reference in [] if draft.is_approved else _new_models(draft):
            if reference.partition("/")[0] not in _reconnected(draft):
                await self._try(reference, draft.after)
        return [_not_tried(each) for each in _new_local_models(draft)]

    async def try_out(self, draft: SettingsDraft) -> list[Notice]:
        lines, before, after = [], draft.before, draft.after
        for name in _reconnected(draft):
            for reference in await _models_to_try(after.providers[name], after):
                await self._try(reference, after)
                lines.append(Notice("✓ {reference} answers.", reference=reference))
        name, _, model = (embeddings := after.settings.memory.embeddings).partition("/")
        if embeddings != before.settings.memory.embeddings and name.lower() not in ("off", LOCAL):
            await RemoteEmbedder(after.providers[name.lower()], model).embed(["test"])
        return lines

    async def _try(self, reference: str, config: Config) -> None:
        try:
            await try_model(self._config.home, reference, config.providers)
        except YabbyError:
            name, _, model = reference.partition("/")
            listed = await list_models(config.providers[name])
            if not listed or model in listed:
                raise
            near = Notice.joined(", ", (f"{name}/{each}" for each in get_close_matches(model, listed, 5, 0)))
            raise UsageError(
                Notice("There is no model {name}. The nearest are {names}.", name=reference, names=near)
            ) from None

    def after_saving(self, draft: SettingsDraft) -> str:
        return "A new model answers from the owner's next message on." if _new_models(draft) else ""

    def guide(self, path: KeyPath) -> str:
        if not (path[:1] == ("providers",) or (path[:1] == ("agents",) and {*path[2:]} <= {*_MODEL_KEYS})):
            return ""
        providers = self._config.current.providers.values()
        known = [f"{x.name}/{x.default_model or 'MODEL'}{' (has its key)' if x.api_key else ''}" for x in providers]
        return f"A model is provider/model. The providers, with their usual models: {', '.join(known)}."


def _new_local_models(draft: SettingsDraft) -> list[str]:
    before = _all_models(draft.before)
    return [each for each in _all_models(draft.after) if each.startswith(f"{LOCAL}/") and each not in before]


def _not_tried(reference: str) -> Notice:
    """Trying a model that runs on this computer would mean fetching it, which can take an hour."""
    template = "{model} is not tried first, since it is fetched and run on this computer, and it may fail to answer"
    return Notice(template, model=reference)


def _models(config: Config) -> list[str]:
    """Return the hosted models that any agent has."""
    return [each for each in _all_models(config) if not each.startswith(f"{LOCAL}/")]


def _all_models(config: Config) -> list[str]:
    default = catalog.default(config.providers)
    named = [
        x for y in config.agents.values() for x in (y.model or default, *y.fallbacks, y.heartbeat_model, y.child_model)
    ]
    return list(dict.fromkeys(catalog.resolve(each, config.providers) for each in named if each))


def _new_models(draft: SettingsDraft) -> list[str]:
    return [each for each in _models(draft.after) if each not in _models(draft.before)]


def _reconnected(draft: SettingsDraft) -> list[str]:
    """Return the providers that have a new address, API or key. One whose key is taken out has nothing to try."""
    old = {name: (x.api, x.base_url, x.api_key) for name, x in draft.before.providers.items()}
    usable = [x for x in draft.after.providers.values() if x.name != LOCAL and not x.what_it_lacks]
    return [x.name for x in usable if (x.api, x.base_url, x.api_key) != old.get(x.name)]


async def _models_to_try(provider: Provider, config: Config) -> list[str]:
    if used := [each for each in _models(config) if each.startswith(f"{provider.name}/")]:
        return used
    if model := provider.default_model or next(iter(await list_models(provider)), None):
        return [f"{provider.name}/{model}"]
    template = "{name} did not list its models, so it cannot be tried. Give an agent one of them in the same change."
    raise YabbyError(Notice(template, name=provider.name))
