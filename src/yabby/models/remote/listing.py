"""Asks a server which models it has, and what it says about one of them."""

import asyncio
import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from math import inf
from typing import Any

from yabby.models.built_in_providers import LOCAL_SERVERS
from yabby.models.providers import LOCAL, Provider
from yabby.net.http_clients import read_limited, service_client

TIMEOUT_SECONDS = 8
SEARCH_SECONDS = 1.5
"""How long the search for servers on this computer waits for each."""
SMALL_MODEL_PARAMETERS = 5_000_000_000

_MAX_BYTES = 20_000_000
_NAME = re.compile(r"[\w./:@+~-]{1,200}", re.A)
_NOT_FOR_CHAT = re.compile(r"embed|rerank|moderation|whisper|transcribe|tts|audio|realtime|image|dall-e|sora", re.I)
_WINDOW_KEYS = (
    "n_ctx",  # llama.cpp
    "loaded_context_length",  # LM Studio
    "max_model_len",  # vLLM
    "context_length",  # OpenRouter and Moonshot
    "context_window",  # Groq
    "max_context_length",  # Mistral
    "max_input_tokens",  # Anthropic
    "inputTokenLimit",  # Gemini
)
_SMALLEST_WINDOW = 512


@dataclass(frozen=True)
class ServedModel:
    """What a server says about a model. The defaults hold where it says nothing."""

    window: int | None = None
    may_change: bool = False
    """Whether the model is not loaded yet, and gets its window only then."""
    sees_tools: bool = True
    """Whether its chat template shows it the list of tools."""
    sees_own_calls: bool = True
    """Whether its chat template shows it the calls that it made earlier."""
    parameters: int | None = None

    @property
    def needs_a_grammar(self) -> bool:
        """Whether it is small, and llama.cpp knows no format for its calls. It then hardly makes any by itself."""
        return not self.sees_own_calls and (self.parameters or inf) < SMALL_MODEL_PARAMETERS


async def list_models(provider: Provider, seconds: float = TIMEOUT_SECONDS) -> list[str]:
    """Return the names of the provider's chat models: those that are loaded first, then the newest.

    The list is empty if the provider does not say, for whatever reason. A model that is not listed may still answer.
    """
    entries = await _entries(provider, seconds)
    names = sorted(entries, key=lambda name: (entries[name].get("state") != "loaded", _age(entries[name])))
    return [each for each in names if _NAME.fullmatch(each) and not _NOT_FOR_CHAT.search(each)]


async def running_servers(providers: Mapping[str, Provider]) -> dict[str, list[str]]:
    """Return the models of each local server program that answers at its address."""
    names = [each.name for each in LOCAL_SERVERS]
    found = await asyncio.gather(*(list_models(providers[each], SEARCH_SECONDS) for each in names))
    return {name: models for name, models in zip(names, found, strict=True) if models}


async def describe(provider: Provider, name: str) -> ServedModel:
    entries = await _entries(provider, TIMEOUT_SECONDS)
    is_llama_cpp = any(each.get("owned_by") == "llamacpp" for each in entries.values())
    # With one model, llama.cpp answers to any name.
    entry = entries.get(name) or (next(iter(entries.values())) if is_llama_cpp and len(entries) == 1 else {})
    if is_llama_cpp:
        match await _get(f"{_root(provider)}/props", provider, TIMEOUT_SECONDS, model=name):
            case {"default_generation_settings": dict(settings), **rest}:
                can = caps if isinstance(caps := rest.get("chat_template_caps"), dict) else {}
                sees_tools, sees_own_calls = (
                    can.get(x) is not False for x in ("supports_tools", "supports_tool_calls")
                )
                size = (entry.get("meta") or {}).get("n_params")
                return ServedModel(_window(settings), False, sees_tools, sees_own_calls, size)
    if entry.get("state") == "not-loaded":
        return ServedModel(may_change=True)
    return ServedModel(_window(entry))


def _window(entry: Mapping[str, Any]) -> int | None:
    stated = (entry.get(each) for each in _WINDOW_KEYS)
    return next((each for each in stated if isinstance(each, int) and each >= _SMALLEST_WINDOW), None)


async def _entries(provider: Provider, seconds: float) -> dict[str, dict[str, Any]]:
    """Return the server's entry for each model, by name."""
    if provider.name == LOCAL or provider.sign_in_file or not provider.base_url:
        return {}
    answer = None
    if provider.name == "lmstudio" or ":1234/" in provider.base_url:  # only its own route says what is loaded, and how
        answer = await _get(f"{_root(provider)}/api/v0/models", provider, seconds)
    match answer if isinstance(answer, dict) and "data" in answer else await _get(_url(provider), provider, seconds):
        case {"data": list(entries)} | list(entries):
            return {x["id"]: x for x in entries if isinstance(x, dict) and isinstance(x.get("id"), str)}
        case {"models": list(entries)}:  # Gemini's form
            models = [each for each in entries if isinstance(each, dict) and isinstance(each.get("name"), str)]
            chatting = [each for each in models if "generateContent" in str(each.get("supportedGenerationMethods"))]
            return {each["name"].removeprefix("models/"): each for each in chatting}
    return {}


async def _get(url: str, provider: Provider, seconds: float, **query: str) -> Any:
    """Return the JSON at an address of the provider's, or None if there is none."""
    import httpx2

    try:
        async with (
            asyncio.timeout(seconds),
            service_client(url, timeout=seconds) as http,
            http.stream("GET", url, headers=_headers(provider), params=query or None) as response,
        ):
            body = await read_limited(response.raise_for_status().aiter_bytes(), _MAX_BYTES, ValueError())
        return json.loads(body)
    except (httpx2.HTTPError, httpx2.InvalidURL, OSError, ValueError, RecursionError):
        return None


def _base(provider: Provider) -> str:
    """Return the API's address. In the settings, it may end in any of the ways that a chat request's may."""
    return re.sub(r"/(?:messages|responses|chat/completions)$", "", provider.base_url.rstrip("/"))


def _root(provider: Provider) -> str:
    return _base(provider).removesuffix("/v1")


def _url(provider: Provider) -> str:
    match provider.api:
        case "anthropic":
            return f"{_root(provider)}/v1/models?limit=1000"
        case "gemini":
            return f"{_base(provider).removesuffix('/v1beta')}/v1beta/models?pageSize=1000"
        case _:
            return f"{_base(provider).removesuffix(provider.url_suffix)}{provider.url_suffix}/models"


def _headers(provider: Provider) -> dict[str, str]:
    key = provider.api_key or ""
    bearer = {"Authorization": f"Bearer {key}"} if key else {}
    match provider.api:
        case "anthropic":
            headers = {"anthropic-version": "2023-06-01", **({"x-api-key": key} if key else {})}
            return headers | ({} if provider.name == "anthropic" else bearer)  # other servers may read only that
        case "gemini":
            return {"x-goog-api-key": key} if key else {}
        case _:
            return bearer


def _age(model: dict[str, Any]) -> float:
    return -created if isinstance(created := model.get("created"), int | float) else 0
