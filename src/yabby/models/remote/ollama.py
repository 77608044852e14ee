"""Detects that Ollama has silently dropped part of a prompt, and reports an overflow so that yabby compacts it."""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import replace
from urllib.parse import urlsplit

import httpx2

from yabby.core.notices import Notice
from yabby.core.prompt.request import Message, Piece, Request, UserMessage, message_sizes
from yabby.core.protocols import ModelError, ModelListener
from yabby.core.values import Fault, Usage
from yabby.models.providers import Provider

_PORT = 11434
_SMALLEST_WINDOW = 2_048
_FULL = 0.9
"""The share of the window from which a prompt may have been cut to fit, and leaves no space for a reply."""
_DENSEST = 4
"""The most by which real tokens can exceed the estimate: a table of digits has one token for each byte."""
_TOKENS_AROUND_A_MESSAGE = 20
_ADVICE = Notice("For more, start Ollama with OLLAMA_CONTEXT_LENGTH=32000, or raise the context length in its app.")


def serves(provider: Provider) -> bool:
    return provider.name == "ollama" or urlsplit(provider.base_url).port == _PORT


class OllamaWindow:
    def __init__(self, provider: Provider, name: str, http: httpx2.AsyncClient) -> None:
        self._name, self._http, self._configured = name, http, provider.context_window
        self._url = provider.base_url.rstrip("/").removesuffix("/chat/completions").removesuffix("/v1")
        self._headers = {"Authorization": f"Bearer {provider.api_key}"} if provider.api_key else {}
        self._stated: int | None = None
        self._inferred: int | None = None
        self._last_whole: tuple[Request, int] | None = None
        self._has_notified = False

    @property
    def tokens(self) -> int:
        return min(self._configured, self._stated or self._inferred or self._configured)

    async def require_fit(self, request: Request, listener: ModelListener) -> None:
        """Raise if the request is too large. The window is read each time, since Ollama picks it at each model load."""
        with suppress(httpx2.HTTPError, ValueError, LookupError, TypeError):  # the request itself will tell of a fault
            if (loaded := await self._loaded()) is None:
                await self._http.post(f"{self._url}/api/generate", json={"model": self._name}, headers=self._headers)
                loaded = await self._loaded()
            self._stated = int(loaded["context_length"]) or None if loaded else None
        if (known := self._stated or self._inferred) and request.size > _FULL * known:
            raise self._overflow(listener)

    async def _loaded(self) -> dict[str, int] | None:
        response = await self._http.get(f"{self._url}/api/ps", headers=self._headers)
        names = (self._name.lower(), f"{self._name.lower()}:latest")
        models = response.raise_for_status().json()["models"] or []
        return next((each for each in models if str(each["name"]).lower() in names), None)

    async def require_whole(
        self, request: Request, usage: Usage, listener: ModelListener, count: Callable[[Request], Awaitable[int]]
    ) -> None:
        """Raise if the server's own token count shows that it cut the prompt. `count` measures another request."""
        read = usage.input_tokens
        window = self._stated or max(_SMALLEST_WINDOW, 1 << (read - 1).bit_length())  # by default a power of two
        is_cut = bool(self._stated) and read > _FULL * window
        if not is_cut and self._may_be_cut(request, read, window):
            # The oldest message goes first. If making it longer adds nothing to the count, it was not read.
            is_cut = await count(_padded(request)) <= read
        if is_cut:
            self._inferred = None if self._stated else window
            raise self._overflow(listener, usage)
        self._last_whole = request, read

    def _may_be_cut(self, request: Request, read: int, window: int) -> bool:
        if self._last_whole:
            last, last_read = self._last_whole
            only_grew = last.system == request.system and last.messages == request.messages[: len(last.messages)]
            if only_grew and last_read + sum(map(_max_tokens, request.messages[len(last.messages) :])) <= window:
                return False
        # A message is left out only if it would not have fitted beside those that were read.
        largest = max(map(_max_tokens, request.messages[:-1]), default=0)
        return read > _FULL * window or read + largest > window or (request.size > window > 2 * read)

    def _overflow(self, listener: ModelListener, usage: Usage | None = None) -> ModelError:
        window = self._stated or self._inferred
        if not self._has_notified:
            self._has_notified = True
            template = "Ollama gives {model} a window of {n} tokens, which is now full."
            listener.notice(Notice.sentences(Notice(template, model=self._name, n=f"{window:,}"), _ADVICE))
        cause = Notice("this does not fit the window of {n} tokens that Ollama gives it.", n=f"{window:,}")
        return ModelError(Fault.OVERFLOW, Notice.sentences(cause, _ADVICE), usage=usage)


def _max_tokens(message: Message) -> int:
    return _DENSEST * sum(size for _, size in message_sizes(message)) + _TOKENS_AROUND_A_MESSAGE


def _padded(request: Request) -> Request:
    first, *rest = request.messages
    if isinstance(first, UserMessage):
        first = replace(first, pieces=(*first.pieces, Piece("note", "One more line.")))
    return replace(request, messages=(first, *rest))
