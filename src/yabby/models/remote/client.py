"""One streamed request, and what it cost."""

import warnings

import httpx2
from pydantic_ai.direct import model_request_stream
from pydantic_ai.messages import ModelResponse, PartDeltaEvent, PartStartEvent, TextPart, TextPartDelta
from pydantic_ai.models import ModelRequestParameters
from pydantic_ai.tools import ToolDefinition

from yabby.core.protocols import Listener, ModelError, Reply
from yabby.core.request import AssistantMessage, Request, message_sizes
from yabby.core.values import Fault, Part, Usage
from yabby.models.providers import Provider
from yabby.models.remote import faults, messages, wires

_TIMEOUT = httpx2.Timeout(300, connect=15)  # of silence: a long reply may stream for longer
_CUT = ("length", "content_filter", "schema_enforcement_failed", "model_context_window_exceeded")

warnings.filterwarnings("ignore", module="pydantic_ai|genai_prices|google")  # meant for developers, not for the owner


class Client:
    def __init__(self, provider: Provider, name: str) -> None:
        self._provider, self._reference = provider, f"{provider.name}/{name}"
        self._http = httpx2.AsyncClient(timeout=_TIMEOUT, limits=httpx2.Limits(max_connections=None))
        self._model = wires.build(provider, name, self._http)

    async def close(self) -> None:
        await self._http.aclose()

    async def complete(self, request: Request, listener: Listener) -> Reply:
        try:
            response = await self._stream(request, listener)
        except Exception as error:  # a server can send anything, and each SDK has its own ways to choke on it
            raise faults.explain(error, self._provider, request) from error
        parts = messages.parts_of(response)
        if response.finish_reason == "content_filter" and not parts:
            details = response.provider_details or {}
            raise ModelError(Fault.REJECTED, f"it declined to answer. {details.get('refusal', '')}".strip())
        if response.state != "complete" or (response.finish_reason == "error" and parts):
            raise ModelError(Fault.PASSING, "its reply broke off")
        reasons = (response.finish_reason, (response.provider_details or {}).get("finish_reason"))
        return Reply(parts, self._usage(request, response, parts), cut=any(each in _CUT for each in reasons))

    async def _stream(self, request: Request, listener: Listener) -> ModelResponse:
        tools = [
            ToolDefinition(
                name=tool.name, description=tool.description, parameters_json_schema=tool.parameters, strict=False
            )
            for tool in request.tools
        ]
        async with model_request_stream(
            self._model,
            messages.history(request, self._reference, self._model),
            model_settings=wires.settings(self._provider, request.cache_key),
            model_request_parameters=ModelRequestParameters(function_tools=tools),
            instrument=False,
        ) as stream:
            spoke = False
            async for event in stream:
                match event:
                    case PartStartEvent(part=TextPart(content=text)):
                        listener.text(f"\n\n{text}" if spoke else text)
                        spoke = True
                    case PartDeltaEvent(delta=TextPartDelta(content_delta=text)):
                        listener.text(text)
            return stream.get()

    def _usage(self, request: Request, response: ModelResponse, parts: tuple[Part, ...]) -> Usage:
        """A server that reports nothing is estimated, so that the limit on spending still holds."""
        used, provider = response.usage, self._provider
        sent = used.input_tokens or request.size
        written = used.output_tokens or sum(size for _, size in message_sizes(AssistantMessage(parts, None)))
        cost: float | None
        if provider.input_price is not None or provider.output_price is not None:
            fresh = provider.input_price or 0
            cached = fresh if provider.cached_price is None else provider.cached_price
            cost = (sent - used.cache_read_tokens) * fresh + used.cache_read_tokens * cached
            cost = (cost + written * (provider.output_price or 0)) / 1e6
        else:
            cost = _listed_cost(response)
        return Usage(
            input_tokens=sent,
            cached_tokens=used.cache_read_tokens,
            cache_write_tokens=used.cache_write_tokens,
            output_tokens=written,
            cost=cost,
        )


def _listed_cost(response: ModelResponse) -> float | None:
    billed = (response.provider_details or {}).get("cost")  # OpenRouter states what it charged
    try:
        return float(response.cost().total_price if billed is None else billed)
    except (LookupError, ValueError):
        return None
