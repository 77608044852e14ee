"""Chooses and calls a provider's speech or image model, through OpenAI's API or Gemini's."""

import asyncio
import base64
import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from yabby import extras
from yabby.core.errors import UsageError, YabbyError
from yabby.core.notices import Notice
from yabby.core.text import one_line
from yabby.models.providers import LOCAL, Provider
from yabby.net.http_clients import read_limited, service_client

MAX_MEGABYTES, MAX_SECONDS = 100, 300


@dataclass(frozen=True)
class HostedModel:
    provider: Provider
    model: str

    def __str__(self) -> str:
        return f"{self.provider.name}/{self.model}"

    @classmethod
    def named(cls, job: str, reference: str, providers: Mapping[str, Provider]) -> "HostedModel":
        name, _, model = reference.partition("/")
        if not (provider := providers.get(name.lower())) or provider.api == "anthropic" or not provider.base_url:
            raise UsageError(
                Notice("{reference} names no provider with OpenAI's or Gemini's API.", reference=repr(reference))
            )
        if not (model := model or provider.media_models.get(job, "")):
            raise UsageError(Notice("say which of {name}'s models to use, as in {name}/MODEL.", name=name))
        return cls(provider, model)

    @classmethod
    def first_with_a_key(cls, job: str, providers: Mapping[str, Provider]) -> "HostedModel | None":
        usable = (each for each in providers.values() if each.api_key and job in each.media_models)
        return next((cls(each, each.media_models[job]) for each in usable), None)

    @property
    def is_gemini(self) -> bool:
        return self.provider.api == "gemini"

    async def post(self, path: str, **body: Any) -> bytes:
        """Send one request and return the body. It is never retried, since a second try could be billed too."""
        import httpx2

        provider, url = self.provider, self.provider.base_url.rstrip("/") + path
        if provider.needs_key and not provider.api_key:
            raise YabbyError(
                Notice(
                    "{model} has no key. The owner runs: yabby secrets set {key}",
                    model=self,
                    key=provider.key_names[0],
                )
            )
        key = ("x-goog-api-key", "") if self.is_gemini else ("Authorization", "Bearer ")
        headers = {key[0]: key[1] + provider.api_key} if provider.api_key else {}
        try:
            async with (
                asyncio.timeout(MAX_SECONDS),
                await asyncio.to_thread(service_client, url, timeout=httpx2.Timeout(None, connect=15)) as http,
                http.stream("POST", url, headers=headers, **body) as response,
            ):
                too_large = YabbyError(Notice("{model} sent more than {limit} MB.", model=self, limit=MAX_MEGABYTES))
                data = await read_limited(response.aiter_bytes(), MAX_MEGABYTES * 1_000_000, too_large)
        except (httpx2.HTTPError, TimeoutError) as error:
            raise YabbyError(
                Notice("{model} gave no answer: {why}.", model=self, why=Notice.of(error) or type(error).__name__)
            ) from None
        if not response.is_success:
            raise YabbyError(
                Notice(
                    "{model} answered HTTP {status}: {why}",
                    model=self,
                    status=response.status_code,
                    why=_error_message(data),
                )
            )
        return data

    async def generate(self, parts: list[dict[str, Any]], settings: dict[str, Any]) -> list[dict[str, Any]]:
        """Call Gemini's generateContent, and return the parts of its answer."""
        body = {"contents": [{"role": "user", "parts": parts}], "generationConfig": settings}
        data = await self.post(f"/v1beta/models/{self.model}:generateContent", json=body)
        with self.parsing_answer():
            answer = json.loads(data)
            candidate = (answer.get("candidates") or [{}])[0]
            reason = answer.get("promptFeedback", {}).get("blockReason") or candidate.get("finishReason", "STOP")
            if reason != "STOP":
                raise YabbyError(Notice("{model} declined, or broke off: {reason}.", model=self, reason=reason))
            return [each for each in candidate.get("content", {}).get("parts", []) if not each.get("thought")]

    def file_among(self, parts: list[dict[str, Any]]) -> tuple[str, bytes]:
        """Return the media type and the content of the first file in Gemini's answer."""
        with self.parsing_answer():
            if found := next((each["inlineData"] for each in parts if "inlineData" in each), None):
                return found["mimeType"].lower(), base64.b64decode(found["data"])
            raise YabbyError(
                Notice(
                    "{model} made nothing. {names}",
                    model=self,
                    names=one_line(" ".join(x.get("text", "") for x in parts), 300),
                )
            )

    @contextmanager
    def parsing_answer(self) -> Iterator[None]:
        """Raise `YabbyError` if the block fails on an answer of an unexpected shape."""
        try:
            yield
        except (ValueError, LookupError, TypeError, AttributeError, EOFError):
            raise YabbyError(Notice("The answer of {model} is not in the form of its API.", model=self)) from None


def check_speech_model(job: str, reference: str, providers: Mapping[str, Provider]) -> None:
    try:
        speech_model(job, reference, providers)
    except UsageError as error:
        raise UsageError(
            Notice('speech.{job} is "auto", "local" or a provider\'s model: {why}', job=job, why=error)
        ) from None


def speech_model(job: str, reference: str, providers: Mapping[str, Provider]) -> HostedModel | None:
    """Return the hosted model for a job, or None for the local one, which "auto" prefers if it is installed."""
    name = reference.partition("/")[0].lower()
    if name == LOCAL and job == "tts" and reference.partition("/")[2]:
        raise UsageError(Notice("a voice is named under speech.voices."))
    if name == "auto":
        return None if extras.has("speech") else HostedModel.first_with_a_key(job, providers)
    return None if name == LOCAL else HostedModel.named(job, reference, providers)


def inline(media_type: str, data: bytes) -> dict[str, Any]:
    return {"inlineData": {"mimeType": media_type, "data": base64.b64encode(data).decode()}}


def _error_message(body: bytes) -> str:
    try:
        return one_line(json.loads(body)["error"]["message"], 400)
    except (ValueError, LookupError, TypeError, AttributeError):
        return one_line(body[:2_000].decode(errors="replace"), 400)
