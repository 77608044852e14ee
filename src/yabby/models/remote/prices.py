"""Works out what a request costs. A hosted model always gets a price, so that spending limits hold for it."""

import re
from contextlib import suppress
from datetime import UTC, datetime
from functools import cached_property

import genai_prices
from genai_prices import types as price_list
from genai_prices.data_snapshot import find_provider_by_id, get_snapshot
from pydantic_ai.messages import ModelResponse

from yabby.core.notices import Notice
from yabby.core.values import Usage
from yabby.models import hosting
from yabby.models.providers import Provider

_FALLBACK_SERVICE = "anthropic"

_Entry = tuple[price_list.Provider, price_list.ModelInfo]


class Prices:
    def __init__(self, provider: Provider, name: str) -> None:
        """Look the provider up in the price list. This blocks."""
        self._provider, self._name = provider, name.lower()
        services = get_snapshot().providers
        at_address = next((each for each in services if re.match(each.api_pattern, provider.base_url)), None)
        self._service = at_address or find_provider_by_id(services, provider.name)
        self.on_own_server = not at_address and hosting.is_own(provider.base_url)
        self._known_rate: float | None = None
        """The rate of the last reply whose cost was known, which estimates better than the highest price."""

    @cached_property
    def is_own_model(self) -> bool:
        """Whether the model itself runs on the owner's server."""
        return self.on_own_server and not self._is_relayed()

    def cost(self, usage: Usage, response: ModelResponse | None = None) -> tuple[float, str]:
        """Return the dollars, and the price that was assumed, if any. `response` is the one that reported `usage`."""
        sent, cached, written = self._provider.input_price, self._provider.cached_price, self._provider.output_price
        if response and sent is None and written is None:
            billed = (response.provider_details or {}).get("cost")  # OpenRouter states what it charged
            with suppress(LookupError, ValueError):
                cost = float(response.cost().total_price if billed is None else billed)
                self._known_rate = cost / _weight(usage)
                return cost, ""
        if self._known_rate is not None and not self._known_entry:
            return self._known_rate * _weight(usage), ""
        if sent is None and written is None and not (self._known_entry or self._assumed_entry):
            return 0.0, ""  # a model on the owner's server
        own, rest = 0.0, genai_prices.Usage()
        if sent is None:
            rest = genai_prices.Usage(
                input_tokens=max(usage.input_tokens, usage.cached_tokens + usage.cache_write_tokens),
                cache_read_tokens=usage.cached_tokens,
                cache_write_tokens=usage.cache_write_tokens,
            )
        else:
            own += (usage.input_tokens - usage.cached_tokens) * sent
            own += usage.cached_tokens * (sent if cached is None else cached)
        if written is None:
            rest += genai_prices.Usage(output_tokens=usage.output_tokens)
        else:
            own += usage.output_tokens * written
        if None not in (sent, written) or not (entry := self._known_entry or self._assumed_entry):
            return own / 1e6, ""
        cost = own / 1e6 + float(entry[1].calc_price(rest, entry[0]).total_price)
        output_price, input_price = _rates(entry)
        assumed = Notice("${input} in and ${output} out", input=f"{input_price:g}", output=f"{output_price:g}")
        return cost, "" if self._known_entry else assumed

    @cached_property
    def _known_entry(self) -> _Entry | None:
        return _find(self._service, self._name) if self._service else None

    @cached_property
    def _assumed_entry(self) -> _Entry | None:
        """The service's most expensive model or, for an unknown service, the highest offer of this model."""
        if self.is_own_model:
            return None
        services = get_snapshot().providers
        if not self._service and (offers := [found for each in services if (found := _find(each, self._name))]):
            return max(offers, key=_rates)
        service = self._service or find_provider_by_id(services, _FALLBACK_SERVICE)
        assert service
        return max(((service, each) for each in service.models), key=_rates)

    def _is_relayed(self) -> bool:
        """Whether this is a vendor's own model at a private address, so behind a proxy, and still billed."""
        if not self._service or "gpt-oss" in self._name:
            return False
        return self._service.model_match is None or self._service.model_match.is_match(self._name)


def _weight(usage: Usage) -> float:
    """Return the tokens, weighted in the proportions in which providers usually price them."""
    return usage.input_tokens - 0.9 * usage.cached_tokens + 5 * usage.output_tokens


def _find(service: price_list.Provider, name: str) -> _Entry | None:
    model = service.find_model(name, all_providers=get_snapshot().providers)
    return (service, model) if model else None


def _rates(entry: _Entry) -> tuple[float, float]:
    """Return the dollars per million tokens written, and per million sent."""
    prices = entry[1].get_prices(datetime.now(UTC))
    rates = (prices.output_mtok, prices.input_mtok)
    written, sent = (float(each.base if isinstance(each, price_list.TieredPrices) else each or 0) for each in rates)
    return written, sent
