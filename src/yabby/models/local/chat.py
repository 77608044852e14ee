"""Asks a small model on a llama.cpp server, under a grammar. The server may be yabby's own, or the owner's."""

import json
from typing import TYPE_CHECKING, Any

from yabby.core.notices import Notice
from yabby.core.prompt.request import Request
from yabby.core.protocols import ModelError, Reply, StreamMonitor
from yabby.core.text import estimate_tokens
from yabby.core.values import Fault, Usage, Words
from yabby.models import hosting
from yabby.models.local import grammar, short_prompt

if TYPE_CHECKING:
    import httpx2

OUTPUT_TOKENS = 1024


def fit(request: Request, window: int, output_tokens: int) -> Request:
    return request if request.look else short_prompt.shorten(request, window - output_tokens)


async def complete(
    http: "httpx2.AsyncClient", url: str, key: str | None, request: Request, monitor: StreamMonitor, **fields: object
) -> Reply:
    """Send a request that `fit` has shortened. `fields` go into its body. Raises `ModelError`, or httpx2's errors."""
    body = {
        "messages": short_prompt.chat(request, speaker="Owner: "),  # as in the prompt's examples
        "response_format": {
            "type": "json_schema",
            "json_schema": {"schema": request.answer_schema or grammar.schema(request)},
        },
        "chat_template_kwargs": {"enable_thinking": False},
        "temperature": 0,
        "stream": True,
        "stream_options": {"include_usage": True},
        **fields,
    }
    stream, headers = _Stream(request, monitor), {"Authorization": f"Bearer {key}"} if key else {}
    async with http.stream("POST", url, json=body, headers=headers) as response:
        if response.is_error:
            raise _refusal((await response.aread()).decode(errors="replace"))
        async for line in response.aiter_lines():
            if line.startswith("data: {"):
                stream.add_chunk(json.loads(line.removeprefix("data: ")))
    return stream.reply()


def _refusal(body: str) -> ModelError:
    if "context size" in body:
        advice = Notice("Send less, say /new, or give the model a larger context window.")
        return ModelError(Fault.OVERFLOW, Notice("this turn does not fit its window. {advice}", advice=advice))
    return ModelError(Fault.REJECTED, Notice("llama.cpp refused the request: {body}", body=body[:400]))


class _Stream:
    def __init__(self, request: Request, monitor: StreamMonitor) -> None:
        self._request, self._monitor = request, monitor
        self._raw = self._shown = ""
        self._finish: str | None = None
        self._usage: Usage | None = None
        monitor.on_request(self._estimate, hosting.pace(request, on_own_server=True))

    def _estimate(self, written: int) -> Usage:
        return Usage(input_tokens=self._request.size, output_tokens=written, cost=0)

    def add_chunk(self, chunk: dict[str, Any]) -> None:
        if "error" in chunk:
            raise _refusal(json.dumps(chunk["error"]))
        if used := chunk.get("usage"):
            self._usage = Usage(
                input_tokens=used["prompt_tokens"],
                cached_tokens=used.get("prompt_tokens_details", {}).get("cached_tokens", 0),
                output_tokens=used["completion_tokens"],
                cost=0,
            )
        for choice in chunk.get("choices", []):
            self._finish = choice.get("finish_reason") or self._finish
            self._raw += (content := choice["delta"].get("content") or "")
            self._monitor.on_output(content + (choice["delta"].get("reasoning_content") or ""))
            if len(words := grammar.words_so_far(self._raw)) > len(self._shown):
                self._monitor.text(words[len(self._shown) :])
                self._shown = words

    def reply(self) -> Reply:
        if self._finish is None:
            raise ModelError(Fault.PASSING, Notice("its reply broke off"))
        usage = self._usage or self._estimate(estimate_tokens(self._raw))
        parts = (Words(text=self._raw),) if self._request.look else grammar.parts(self._raw)
        return Reply(parts, usage, cut=self._finish == "length")
