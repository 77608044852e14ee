"""`ModelRegistry`: opens the models that the settings name, and keeps them open for the whole process."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress

from yabby.config.loader import Config
from yabby.config.source import ConfigSource
from yabby.core.errors import UsageError
from yabby.core.notices import Notice
from yabby.core.protocols import Model, ModelError
from yabby.models import catalog
from yabby.models.catalog import ModelCatalog
from yabby.models.providers import Provider
from yabby.models.remote import RemoteModel


class ModelOverrides(dict[str, Model]):
    """Models that stand in for the references that they are keyed by."""


class ModelRegistry:
    def __init__(self, config: ConfigSource, overrides: ModelOverrides) -> None:
        self._config, self._overrides, self._catalog = config, overrides, ModelCatalog(config.home.cache / "models")
        self._windows: tuple[Config, dict[str, int]] = config.current, {}

    def resolve(self, reference: str) -> str:
        """Return the reference in its full form, provider/model. Raises `UsageError`."""
        return catalog.resolve(reference, self._config.current.providers)

    def model_of(self, agent: str) -> str:
        config = self._config.current
        return self.resolve(config.agents[agent].model or catalog.default(config.providers))

    def open(self, reference: str, providers: Mapping[str, Provider] | None = None) -> Model:
        providers = providers or self._config.current.providers
        return self._overrides.get(reference) or self._catalog.open(reference, providers)

    def real_windows(self) -> dict[str, int]:
        """Return the context windows that were learnt from refused requests since the settings last changed."""
        if self._windows[0] is not self._config.current:
            self._windows = self._config.current, {}
        return self._windows[1]

    def allowed_for(self, agent: str, in_use: Sequence[str], wanted: str) -> str:
        """Resolve a model that the agent has asked for, for a sub-agent or a job. Raises `UsageError`.

        It must come from a provider that sees this agent's conversations anyway.
        """
        table = self._config.current.agents[agent]
        configured = map(self.resolve, filter(None, (table.child_model, table.heartbeat_model)))
        known = list(dict.fromkeys([*in_use, *configured]))
        providers = [each.partition("/")[0] for each in known]
        model = self.resolve(wanted if "/" in wanted or wanted.lower() in providers else f"{providers[0]}/{wanted}")
        is_plain = re.fullmatch(r"(?!local/)[\w./:@+-]{1,100}", model, re.A)
        if model not in known and not (is_plain and model.partition("/")[0] in providers):
            raise UsageError(
                Notice("Leave model out, or name one from the provider of {names}.", names=Notice.joined(" or ", known))
            )
        return model

    async def warm_up(self) -> None:
        """Load the libraries of the agents' hosted models now, which takes seconds. No prompt is sent."""
        for model in map(self.open, {self.model_of(agent) for agent in self._config.current.agents}):
            if isinstance(model, RemoteModel):
                with suppress(ModelError):  # the model's first turn reports it
                    await model.prepare()

    async def close(self) -> None:
        await self._catalog.close()
