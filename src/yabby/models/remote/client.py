"""`ModelClient`: streams one request to a provider, and works out what it cost."""

import json
import warnings
from contextlib import AbstractAsyncContextManager
from typing import Unpack

import httpx2
from pydantic_ai import messages as wire
from pydantic_ai.direct import model_request_stream
from pydantic_ai.models import ModelRequestParameters, StreamedResponse
from pydantic_ai.settings import ModelSettings
from pydantic_ai.tools import ToolDefinition
from pydantic_ai.usage import RequestUsage

from yabby.core.notices import Notice
from yabby.core.prompt.request import AssistantMessage, Request
from yabby.core.protocols import ModelError, Reply, StreamMonitor
from yabby.core.text import estimate_tokens
from yabby.core.values import Fault, ToolSpec, Usage
from yabby.models import hosting
from yabby.models.local import chat
from yabby.models.providers import Provider
from yabby.models.remote import faults, messages, ollama, wire_formats
from yabby.models.remote.prices import Prices
from yabby.models.remote.served_model import ServedModelCache
from yabby.models.reply_text import ModelHabits, ReplyText, text_calls
from yabby.net.http_clients import service_client

_TIMEOUT = httpx2.Timeout(3600, connect=15)  # the monitor ends a silence: httpx counts keep-alives as data
_CUT = ("length", "schema_enforcement_failed", "model_context_window_exceeded")
_DECLINED = ("content_filter", "refusal", "sensitive")
_SECONDS_FOR_AN_ARGUMENT = 540
"""The silence that is allowed in a call. Anthropic holds each argument back until it is whole, even a long file."""

warnings.filterwarnings("ignore", module="pydantic_ai|genai_prices|google")  # meant for developers, not for the owner


class ModelClient:
    def __init__(self, provider: Provider, name: str, served_as: str) -> None:
        """`name` is the model's name in the settings, and `served_as` its name at the server."""
        self._provider, self._reference, self.served_as = provider, f"{provider.name}/{name}", served_as
        self._http = service_client(provider.base_url, timeout=_TIMEOUT, limits=httpx2.Limits(max_connections=None))
        self._model = wire_formats.build(provider, served_as, self._http)
        self._prices = Prices(provider, served_as)
        self._window = ollama.OllamaWindow(provider, served_as, self._http) if ollama.serves(provider) else None
        self._served = ServedModelCache(provider, served_as, self._prices.on_own_server)
        self._habits = ModelHabits()
        self._tools: tuple[tuple[ToolSpec, ...], list[ToolDefinition]] = (), []
        self._small_reply_tokens = provider.max_output_tokens or chat.OUTPUT_TOKENS

    @property
    def context_window(self) -> int:
        return (self._window or self._served).tokens

    def fit(self, request: Request) -> Request:
        """Shorten the request if the model is known to be small. Doing that twice changes nothing more."""
        return (
            chat.fit(request, self.context_window, self._small_reply_tokens)
            if self._served.needs_a_grammar
            else request
        )

    async def close(self) -> None:
        await self._http.aclose()

    async def complete(self, request: Request, listener: StreamMonitor) -> Reply:
        if not self._window:
            await self._served.refresh(request)
        if self._served.needs_a_grammar:
            return await self._complete_under_a_grammar(request, listener)
        counter, text = _UsageCounter(request, self._prices, listener), ReplyText(request, self._habits, listener.text)
        try:
            response = await self._stream(request, counter, text)
        except ModelError:
            raise
        except Exception as error:  # a server can send anything, and each SDK has its own ways to choke on it
            if (refused := faults.refused_generation(error)) is None:
                raise faults.explain(error, self._provider, request) from error
            usage = counter.so_far(estimate_tokens(refused))
            if calls := text_calls.in_block(refused):  # the model then gets yabby's own error, which says what to mend
                return Reply(tuple(calls), usage)
            raise ModelError(Fault.EMPTY, Notice("its reply was empty"), usage=usage) from error
        parts, details = messages.parts_of(response), response.provider_details or {}
        reasons = (response.finish_reason, details.get("finish_reason"))
        is_declined = any(each in _DECLINED for each in reasons)
        written = AssistantMessage(parts, None).size
        if not is_declined and (response.state != "complete" or (response.finish_reason == "error" and parts)):
            raise ModelError(
                Fault.PASSING, Notice("its reply broke off"), usage=counter.so_far(written) if parts else None
            )
        usage = counter.total(response, written)
        if is_declined:
            cause = Notice.sentences(Notice("it declined to answer."), details.get("refusal", "").strip())
            raise ModelError(Fault.DECLINED, cause, usage=usage)
        if self._window and response.usage.input_tokens:
            await self._window.require_whole(request, usage, listener, lambda other: self._count(other, listener))
        is_cut = any(each in _CUT for each in reasons)
        return Reply(text.finish(parts, is_cut), usage, cut=is_cut)

    async def _complete_under_a_grammar(self, request: Request, monitor: StreamMonitor) -> Reply:
        provider, limit = self._provider, self._small_reply_tokens
        url = f"{provider.base_url.rstrip('/').removesuffix('/chat/completions')}/chat/completions"
        short = self.fit(request)
        try:
            return await chat.complete(
                self._http, url, provider.api_key, short, monitor, model=self.served_as, max_tokens=limit
            )
        except (httpx2.HTTPError, ValueError) as error:
            raise ModelError(Fault.PASSING, faults.no_answer(provider, str(error) or type(error).__name__)) from error

    def _send(
        self, request: Request, **settings: Unpack[ModelSettings]
    ) -> AbstractAsyncContextManager[StreamedResponse]:
        if request.look and self._prices.is_own_model:  # several hosted models refuse any temperature but their own
            settings.setdefault("temperature", 0)
        return model_request_stream(
            self._model,
            messages.history(request, self._reference, self._model),
            model_settings=wire_formats.settings(self._provider, request.cache_key) | settings,
            model_request_parameters=ModelRequestParameters(function_tools=self._definitions(request.tools)),
            instrument=False,
        )

    def _definitions(self, tools: tuple[ToolSpec, ...]) -> list[ToolDefinition]:
        """Return the library's form of the tools, which are mostly those of the request before."""
        before, definitions = self._tools
        if tools != before:
            definitions = [
                ToolDefinition(
                    name=x.name, description=x.description, parameters_json_schema=x.parameters, strict=False
                )
                for x in tools
            ]
        self._tools = tools, definitions  # also if they are equal, since the very same objects compare fastest
        return [*definitions]

    async def _count(self, request: Request, monitor: StreamMonitor) -> int:
        """Return how many tokens of this request's prompt Ollama reads."""
        pace = hosting.pace(request, self._prices.on_own_server)
        monitor.allow_silence(pace.reading_seconds + pace.quiet_seconds)
        try:
            async with self._send(request, extra_body={"max_tokens": 1}) as stream:
                async for _ in stream:
                    pass
                return stream.usage.input_tokens
        except Exception as error:
            raise faults.explain(error, self._provider, request) from error

    async def _stream(self, request: Request, counter: "_UsageCounter", reply: ReplyText) -> wire.ModelResponse:
        monitor = counter.monitor
        monitor.on_request(counter.so_far, hosting.pace(request, self._prices.on_own_server))
        if self._window:
            await self._window.require_fit(request, monitor)
        else:
            request = self._served.fitted(request)
        async with self._send(request) as stream:
            counter.stream, has_text = stream, False
            async for event in stream:
                match event:
                    case wire.PartStartEvent(part=wire.TextPart(content=text)):
                        reply.feed(f"\n\n{text}" if has_text else text)
                        has_text = True
                    case wire.PartDeltaEvent(delta=wire.TextPartDelta(content_delta=text)):
                        reply.feed(text)
                    case wire.PartStartEvent(part=wire.ToolCallPart()):
                        monitor.allow_silence(_SECONDS_FOR_AN_ARGUMENT if self._provider.api == "anthropic" else 0)
                monitor.on_output(_output_in(event))
            return stream.get()


def _output_in(event: wire.ModelResponseStreamEvent) -> str:
    match event:
        case wire.PartStartEvent(part=wire.TextPart() | wire.ThinkingPart() as part):
            return part.content
        case wire.PartDeltaEvent(delta=wire.TextPartDelta() | wire.ThinkingPartDelta() as delta):
            return delta.content_delta or ""
        case (
            wire.PartStartEvent(part=wire.ToolCallPart(tool_name=name, args=arguments))
            | wire.PartDeltaEvent(delta=wire.ToolCallPartDelta(tool_name_delta=name, args_delta=arguments))
        ):
            text = json.dumps(arguments, ensure_ascii=False) if isinstance(arguments, dict) else arguments
            return f"{name or ''}{text or ''}"
    return ""


class _UsageCounter:
    """One request's usage. What the server has not reported is estimated, so that the limits on spending still hold."""

    def __init__(self, request: Request, prices: Prices, monitor: StreamMonitor) -> None:
        self._request, self._prices, self.monitor = request, prices, monitor
        self.stream: StreamedResponse | None = None

    def so_far(self, written: int) -> Usage:
        """Return the usage up to now. If no tokens are `written`, that is the prompt's alone."""
        reported = self.stream.usage if self.stream else RequestUsage()
        return self._priced(reported, written and max(written, reported.output_tokens))

    def total(self, response: wire.ModelResponse, written: int) -> Usage:
        reported = response.usage
        is_measured = reported.input_tokens and reported.output_tokens
        return self._priced(reported, reported.output_tokens or written, response if is_measured else None)

    def _priced(self, reported: RequestUsage, written: int, response: wire.ModelResponse | None = None) -> Usage:
        usage = Usage(
            input_tokens=reported.input_tokens or self._request.size,
            cached_tokens=reported.cache_read_tokens,
            cache_write_tokens=reported.cache_write_tokens,
            output_tokens=written,
        )
        cost, assumed = self._prices.cost(usage, response)
        self.monitor.on_assumed_price(assumed)
        return usage.model_copy(update={"cost": cost})
