"""Turns a reference such as "openai/gpt-6.2-sol" into a model that can be asked."""

import difflib
from collections.abc import Mapping
from pathlib import Path

from yabby.core.errors import UsageError
from yabby.core.notices import Notice
from yabby.core.protocols import Model
from yabby.models.built_in_providers import provider_called
from yabby.models.local.model import LocalModel
from yabby.models.providers import AUTO, EMBEDDED, LOCAL, Provider
from yabby.models.remote import RemoteModel


def default(providers: Mapping[str, Provider]) -> str:
    """Return the default model of the first provider that has a key, or else the embedded model."""
    # A local server's key may be left over, and Azure's is of no use without its address.
    usable = (
        x for x in providers.values() if x.default_model not in (None, AUTO) and (x.base_url or x.address_problem)
    )
    keyed = (each for each in usable if each.api_key)
    return next((f"{each.name}/{each.default_model}" for each in keyed), EMBEDDED)


def resolve(reference: str, providers: Mapping[str, Provider]) -> str:
    """Return the full reference, with the provider in lower case. A provider's name alone means its default model."""
    reference = reference.strip()
    if reference.lower().endswith(".gguf") and reference.partition("/")[0].lower() not in providers:
        reference = f"{LOCAL}/{reference}"
    name, _, model = reference.partition("/")
    if not (provider := providers.get(name.lower())):
        called = provider_called(reference, providers)
        meant = ["/".join(filter(None, called))] if called else difflib.get_close_matches(name.lower(), providers, 1)
        near = [Notice("Did you mean {name}?", name=each) for each in meant]
        advice = Notice(
            "Write provider/model, where the provider is one of {names}, or has a [providers.NAME] table "
            "in config.toml.",
            names=Notice.joined(", ", providers),
        )
        raise UsageError(
            Notice.sentences(
                Notice("The model {reference} names no known provider.", reference=repr(reference)), *near, advice
            )
        )
    model = model or ("default" if provider.name == LOCAL else provider.default_model or "")
    if not model:
        raise UsageError(Notice("Say which of {name}'s models to use, as in {name}/MODEL.", name=provider.name))
    return f"{provider.name}/{model}"


class ModelCatalog:
    """The models that are open. They keep their connections or their process between turns."""

    def __init__(self, cache: Path) -> None:
        self._cache = cache
        self._open: dict[tuple[Provider, str], Model] = {}

    def open(self, reference: str, providers: Mapping[str, Provider]) -> Model:
        name, _, model = resolve(reference, providers).partition("/")
        key = (provider := providers[name], model)
        if key not in self._open:
            is_local = name == LOCAL
            self._open[key] = LocalModel(provider, model, self._cache) if is_local else RemoteModel(provider, model)
        return self._open[key]

    async def close(self) -> None:
        while self._open:
            await self._open.popitem()[1].close()
