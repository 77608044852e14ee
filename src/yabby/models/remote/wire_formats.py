"""Builds a pydantic-ai model for each of the four wire formats. Only the SDK of the format in use is imported."""

import re
from typing import Any, cast

import httpx2
from pydantic_ai.models import Model
from pydantic_ai.profiles.openai import OpenAIModelProfile
from pydantic_ai.settings import ModelSettings

from yabby.models.providers import Provider

_ANTHROPIC_OUTPUT_TOKENS = 32_000  # that API has no default


def build(provider: Provider, name: str, http: httpx2.AsyncClient) -> Model:
    model: Any = _model(provider, name, http)
    if provider.api != "gemini":  # the journal owns retries; as a setting, this would make a client for each request
        model.client.max_retries = 0
    if provider.api == "openai-chat":
        _skip_type_walk(model.client.chat.completions, "messages", "tools")
    elif provider.api == "openai-responses":
        _skip_type_walk(model.client.responses, "input", "tools")
    return cast(Model, model)


def _skip_type_walk(resource: Any, *names: str) -> None:
    """Skip the OpenAI SDK's type walk of these arguments, which takes most of a step in a long conversation.

    They are plain JSON already, and a tuple in `extra_body` goes straight to the encoder.
    """
    create = resource.create

    def quickly(*, extra_body: dict[str, Any] | None = None, **arguments: Any) -> Any:
        plain = {name: tuple(arguments[name]) for name in names if isinstance(arguments.get(name), list)}
        return create(**arguments | {name: [] for name in plain}, extra_body=plain | (extra_body or {}))

    resource.create = quickly


def _model(provider: Provider, name: str, http: httpx2.AsyncClient) -> Model:
    # Given no key, an SDK would read its vendor's from the environment and send it to whatever server this is.
    key, url = provider.api_key or "none", provider.base_url.rstrip("/")
    match provider.api:
        case "anthropic":
            from pydantic_ai.models.anthropic import AnthropicModel
            from pydantic_ai.providers.anthropic import AnthropicProvider

            url = url.removesuffix("/messages").removesuffix("/v1")
            return AnthropicModel(name, provider=AnthropicProvider(api_key=key, base_url=url, http_client=http))
        case "gemini":
            from pydantic_ai.models.google import GoogleModel
            from pydantic_ai.providers.google import GoogleProvider

            url = url.removesuffix("/v1beta")
            return GoogleModel(name, provider=GoogleProvider(api_key=key, base_url=url, http_client=http))
        case "openai-responses":
            from pydantic_ai.models.openai import OpenAIResponsesModel
            from pydantic_ai.providers.openai import OpenAIProvider

            url = url.removesuffix("/responses")
            # Nothing is stored at the provider, so reasoning can only go back encrypted. Models that have none refuse.
            profile = OpenAIModelProfile(openai_supports_encrypted_reasoning_content=not re.match("gpt-[34]", name))
            profile["openai_supports_phase"] = True
            if provider.sign_in_file:
                from yabby.models.remote.chatgpt import signed_in_provider

                return OpenAIResponsesModel(name, provider=signed_in_provider(provider, http), profile=profile)
            return OpenAIResponsesModel(name, provider=OpenAIProvider(url, key, http_client=http), profile=profile)
        case "openai-chat":
            from yabby.models.remote import openai_chat

            return openai_chat.build(provider, name, url.removesuffix("/chat/completions"), key, http)


def settings(provider: Provider, cache_key: str) -> ModelSettings:
    chosen: dict[str, Any] = {
        "cache": True,
        "framing_announcement": "never",  # it would rewrite the system prompt in the middle of a conversation
    }
    if limit := provider.max_output_tokens or (provider.api == "anthropic" and _ANTHROPIC_OUTPUT_TOKENS):
        chosen["max_tokens"] = limit
    if provider.api == "gemini":
        chosen["max_retries"] = 0
    if provider.api == "openai-responses":
        chosen |= {"openai_store": False, "openai_send_reasoning_ids": True}
    if provider.api == "anthropic" and provider.name != "anthropic" and provider.api_key:
        chosen["extra_headers"] = {"x-api-key": provider.api_key}  # some servers do not read the SDK's bearer token
    if provider.takes_cache_key:
        chosen["openai_prompt_cache_key"] = cache_key
    return cast(ModelSettings, chosen)
