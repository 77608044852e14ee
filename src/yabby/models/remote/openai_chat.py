"""Builds a Chat Completions model, and repairs the malformed streams that compatible servers send."""

import json
from collections.abc import AsyncIterable, AsyncIterator, Collection, Iterable, Iterator
from functools import cached_property, partial
from pkgutil import resolve_name
from typing import Any, TypeVar, cast

import httpx2
from openai.types.chat import ChatCompletionChunk
from openai.types.chat.chat_completion_chunk import ChoiceDelta, ChoiceDeltaToolCall
from pydantic_ai.models import Model, ModelRequestParameters
from pydantic_ai.models.openai import OpenAIChatModel, OpenAIStreamedResponse
from pydantic_ai.profiles import merge_profile
from pydantic_ai.profiles.openai import OpenAIModelProfile
from pydantic_ai.providers.openai_compatible import OpenAICompatibleProvider

from yabby.models.providers import ChatDialect, Provider
from yabby.models.remote.messages import BLANK_REASONING

T = TypeVar("T")

_OPEN, _CLOSE = "<think>", "</think>"


def build(provider: Provider, name: str, url: str, key: str, http: httpx2.AsyncClient) -> Model:
    dialect, url = provider.dialect, url.removesuffix(provider.url_suffix) + provider.url_suffix
    connect = partial(OpenAICompatibleProvider, provider.name)
    if dialect.provider_class:
        connect = resolve_name(f"pydantic_ai.providers.{dialect.provider_class}")
    profile = merge_profile(
        resolve_name(f"pydantic_ai.{dialect.profile}")(name) if dialect.profile else None,
        cast(OpenAIModelProfile, dialect.overrides),
        # Without its closing chunk, a stream that broke off would pass for a whole reply.
        OpenAIModelProfile(openai_chat_streaming_requires_finish_reason=True),
    )
    model_class = _with_mixin(_ChatModel, resolve_name(f"pydantic_ai.models.{dialect.model_class}"))
    model = model_class(name, provider=connect(base_url=url, api_key=key, http_client=http), profile=profile)
    if not (dialect.takes_stream_options and dialect.takes_user_after_tool):
        _adapt_requests(model.client.chat.completions, dialect)
    return model


def _adapt_requests(completions: Any, dialect: ChatDialect) -> None:
    create = completions.create

    def adapted(*, extra_body: dict[str, Any], **arguments: Any) -> Any:
        if not dialect.takes_stream_options:
            arguments.pop("stream_options", None)
        if not dialect.takes_user_after_tool:
            extra_body["messages"] = tuple(_with_replies_after_results(extra_body["messages"]))
        return create(**arguments, extra_body=extra_body)

    completions.create = adapted


def _with_replies_after_results(messages: Iterable[dict[str, Any]]) -> Iterator[dict[str, Any]]:
    before = ""
    for message in messages:
        if (before, message["role"]) == ("tool", "user"):
            yield {"role": "assistant", "content": "OK"}
        yield message
        before = message["role"]


def _with_mixin(mixin: type[T], base: type) -> type[T]:
    return cast(type[T], type(base.__name__, (mixin, base), {}))


class _RepairedStream(OpenAIStreamedResponse):
    async def validate_chunks(self) -> AsyncIterator[ChatCompletionChunk]:
        repair = _DeltaRepair(self.model_request_parameters.tool_defs)
        chunks: AsyncIterable[ChatCompletionChunk] = super().validate_chunks()
        async for chunk in chunks:
            if chunk.choices:
                choice = chunk.choices[0]
                choice.delta = choice.delta or ChoiceDelta()  # the library would miss a finish reason that has none
                repair.apply(choice.delta, choice.finish_reason)
                if getattr(choice.delta, "reasoning_content", None) == "":
                    self.provider_details = {**(self.provider_details or {}), BLANK_REASONING: True}
            yield chunk


class _ChatModel(OpenAIChatModel):
    _customized: tuple[ModelRequestParameters, ModelRequestParameters] | None = None

    def customize_request_parameters(self, parameters: ModelRequestParameters) -> ModelRequestParameters:
        """Cache the library's rewriting of the tools' schemas, which are the same from one request to the next."""
        if not self._customized or self._customized[0] != parameters:
            self._customized = parameters, super().customize_request_parameters(parameters)
        return self._customized[1]

    @cached_property
    def streamed_response_cls(self) -> type[OpenAIStreamedResponse]:
        return _with_mixin(_RepairedStream, super().streamed_response_cls)


class _DeltaRepair:
    """The repair of one reply's deltas, which it changes in place."""

    def __init__(self, tools: Collection[str]) -> None:
        self._tools = tools
        self._text: list[str] = []
        self._calls: list[_Call] = []
        self._latest: dict[int | None, _Call] = {}

    def apply(self, delta: ChoiceDelta, finish_reason: str | None) -> None:
        for piece in delta.tool_calls or []:
            self._assign_index(piece)
        if isinstance(delta.content, list):
            _separate_reasoning(delta)
        if isinstance(delta.content, str):
            self._text.append(delta.content)
        if finish_reason == "stop" and not self._calls:
            text, self._text = "".join(self._text).lstrip(), []
            if text.startswith(_OPEN) and _CLOSE not in text:
                # The model finished without closing its tag, so the answer is inside it.
                delta.content = f"{delta.content or ''}{_CLOSE}{text.removeprefix(_OPEN)}"

    def _assign_index(self, piece: ChoiceDeltaToolCall) -> None:
        """Give each call an index of its own. Some servers put every call at 0, or leave out the index or the id."""
        name = (piece.function and piece.function.name) or ""
        arguments = (piece.function and piece.function.arguments) or ""
        call = self._latest.get(piece.index)
        if call and piece.id and call.id and piece.id != call.id:
            known = next((each for each in self._calls if each.id == piece.id), None)
            call = known or (None if name else call)  # a new id with no name only continues a call
        elif call and name and call.name:
            if piece.id and call.is_whole() and _parsed(arguments) == _parsed("".join(call.arguments)):
                piece.function, name, arguments = None, "", ""  # the finished call, sent once more
            elif (call.is_whole() and (arguments.strip() or not piece.id)) or (
                name != call.name and call.name in self._tools
            ):
                call = None
        if call is None:
            call = _Call(len(self._calls))
            self._calls.append(call)
        self._latest[piece.index] = call
        piece.index = call.index
        piece.id, call.id = (None, call.id) if call.id else (piece.id, piece.id)
        if piece.function and name == call.name:
            piece.function.name = None  # repeated in each piece; the library would join the copies
        else:
            call.name += name
        call.arguments.append(arguments if isinstance(arguments, str) else "")


def _separate_reasoning(delta: Any) -> None:
    """Move reasoning out of a list of content parts, which is where Mistral has it."""
    parts = [each for each in delta.content if isinstance(each, dict)]
    thoughts = [x for each in parts if each.get("type") == "thinking" for x in each.get("thinking") or []]
    delta.content = "".join(each.get("text") or "" for each in parts if each.get("type") == "text")
    if thought := "".join(each.get("text", "") if isinstance(each, dict) else each for each in thoughts):
        delta.reasoning_content = thought


class _Call:
    def __init__(self, index: int) -> None:
        self.index = index
        self.id: str | None = None
        self.name = ""
        self.arguments: list[str] = []

    def is_whole(self) -> bool:
        last = next((each for each in reversed(self.arguments) if each.strip()), "")
        return last.rstrip().endswith("}") and _parsed("".join(self.arguments)) is not None


def _parsed(arguments: str) -> object:
    try:
        return json.loads(arguments)
    except (ValueError, RecursionError):
        return None
