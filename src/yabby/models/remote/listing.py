"""Asks a provider which models it has."""

import asyncio
import json
import re
from typing import Any

from yabby.models.providers import LOCAL, Provider
from yabby.net.http_clients import read_limited, service_client

TIMEOUT_SECONDS = 8

_MAX_BYTES = 20_000_000
_NAME = re.compile(r"[\w./:@+~-]{1,200}", re.A)
_NOT_FOR_CHAT = re.compile(r"embed|rerank|moderation|whisper|transcribe|tts|audio|realtime|image|dall-e|sora", re.I)


async def list_models(provider: Provider) -> list[str]:
    """Return the names of the provider's chat models, the newest first where it gives dates.

    The list is empty if the provider does not say, for whatever reason. A model that is not listed may still answer.
    """
    import httpx2

    if provider.name == LOCAL:
        return []
    url, headers = _request(provider)
    try:
        async with (
            asyncio.timeout(TIMEOUT_SECONDS),
            service_client(url, timeout=TIMEOUT_SECONDS) as http,
            http.stream("GET", url, headers=headers) as response,
        ):
            body = await read_limited(response.raise_for_status().aiter_bytes(), _MAX_BYTES, ValueError())
        names = _names(json.loads(body))
    except (httpx2.HTTPError, httpx2.InvalidURL, OSError, ValueError, RecursionError):
        return []
    return [each for each in dict.fromkeys(names) if _NAME.fullmatch(each) and not _NOT_FOR_CHAT.search(each)]


def _request(provider: Provider) -> tuple[str, dict[str, str]]:
    """Return the list's address and the headers. The base address may end in any of the ways that a chat's may."""
    key = provider.api_key or ""
    bearer = {"Authorization": f"Bearer {key}"} if key else {}
    url = re.sub(r"/(?:messages|responses|chat/completions)$", "", provider.base_url.rstrip("/"))
    match provider.api:
        case "anthropic":
            headers = {"anthropic-version": "2023-06-01", **({"x-api-key": key} if key else {})}
            headers |= {} if provider.name == "anthropic" else bearer  # other servers may read only that
            return f"{url.removesuffix('/v1')}/v1/models?limit=1000", headers
        case "gemini":
            return f"{url.removesuffix('/v1beta')}/v1beta/models?pageSize=1000", {"x-goog-api-key": key} if key else {}
        case _:
            url = url.removesuffix(provider.url_suffix) + provider.url_suffix
            return f"{url}/models", bearer


def _names(answer: Any) -> list[str]:
    match answer:
        case {"data": list(entries)} | list(entries):
            models = [each for each in entries if isinstance(each, dict) and isinstance(each.get("id"), str)]
            return [each["id"] for each in sorted(models, key=_age)]
        case {"models": list(entries)}:  # Gemini's form
            models = [each for each in entries if isinstance(each, dict) and isinstance(each.get("name"), str)]
            chatting = [each for each in models if "generateContent" in str(each.get("supportedGenerationMethods"))]
            return [each["name"].removeprefix("models/") for each in chatting]
    return []


def _age(model: dict[str, Any]) -> float:
    return -created if isinstance(created := model.get("created"), int | float) else 0
