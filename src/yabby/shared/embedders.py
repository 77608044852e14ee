"""`Embedders`: opens the embedding model that the settings name, once for the whole process."""

from dataclasses import dataclass, field

from yabby.config.source import ConfigSource
from yabby.core.memory import Embedder
from yabby.models.embedding.embedders import DEFAULT, LocalEmbedder, RemoteEmbedder
from yabby.models.providers import LOCAL, Provider


@dataclass
class Embedders:
    _config: ConfigSource
    _opened: dict[tuple[Provider, str], Embedder] = field(default_factory=dict)

    def current(self) -> Embedder | None:
        """Return None if the settings turn search by meaning off."""
        config = self._config.current
        name, _, model = config.settings.memory.embeddings.partition("/")
        if name.lower() == "off" or not config.settings.memory.semantic_weight:
            return None
        provider = config.providers[name.lower()]
        if (provider, model) not in self._opened:
            cache, is_local = self._config.home.cache / "embeddings", provider.name == LOCAL
            embedder = LocalEmbedder(model or DEFAULT, cache) if is_local else RemoteEmbedder(provider, model)
            self._opened[provider, model] = embedder
        return self._opened[provider, model]

    async def close(self) -> None:
        for each in self._opened.values():
            await each.close()
