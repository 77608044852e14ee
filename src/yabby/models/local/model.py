"""`LocalModel`: starts the llama.cpp worker, and streams replies from it."""

import asyncio
import json
from pathlib import Path
from secrets import token_urlsafe
from typing import Any

from yabby.core.notices import Notice
from yabby.core.prompt.request import Request
from yabby.core.protocols import ModelError, ModelListener, Reply, StreamMonitor
from yabby.core.text import estimate_tokens
from yabby.core.values import Fault, Usage, Words
from yabby.models import hosting
from yabby.models.local import grammar, short_prompt
from yabby.models.providers import Provider
from yabby.net.http_clients import service_client
from yabby.processes import ChildProcess, python_module

_OUTPUT_TOKENS = 1024


class LocalModel:
    def __init__(self, provider: Provider, name: str, cache: Path) -> None:
        self.context_window = provider.context_window
        self._output_tokens = provider.max_output_tokens or _OUTPUT_TOKENS
        self._name, self._cache, self._log = name, cache, cache / "llama.log"
        self._key = token_urlsafe()  # llama.cpp listens on a port, which other programs could reach
        self._worker: ChildProcess | None = None
        self._address: str | None = None
        self._starting = asyncio.Lock()

    def fit(self, request: Request) -> Request:
        return request if request.look else short_prompt.shorten(request, self.context_window - self._output_tokens)

    async def complete(self, request: Request, listener: StreamMonitor) -> Reply:
        import httpx2

        url = f"{await self._start(listener)}/v1/chat/completions"
        body = {
            "messages": short_prompt.chat(request, speaker="Owner: "),  # as in the prompt's examples
            "response_format": {
                "type": "json_schema",
                "json_schema": {"schema": request.answer_schema or grammar.schema(request)},
            },
            "chat_template_kwargs": {"enable_thinking": False},
            "temperature": 0,
            "max_tokens": self._output_tokens,
            "stream": True,
            "stream_options": {"include_usage": True},
        }
        headers = {"Authorization": f"Bearer {self._key}"}
        stream = _Stream(request, listener)
        try:
            async with (
                await asyncio.to_thread(service_client, url, timeout=httpx2.Timeout(None, connect=15)) as http,
                http.stream("POST", url, json=body, headers=headers) as response,
            ):
                if response.is_error:
                    raise _refusal((await response.aread()).decode(errors="replace"))
                async for line in response.aiter_lines():
                    if line.startswith("data: {"):
                        stream.add_chunk(json.loads(line.removeprefix("data: ")))
                return stream.reply()
        except httpx2.HTTPError as error:
            await self.close()
            raise ModelError(Fault.PASSING, Notice("llama.cpp stopped answering; see {log}", log=self._log)) from error

    async def close(self) -> None:
        worker, self._worker, self._address = self._worker, None, None
        if worker:
            await worker.close()

    async def _start(self, listener: ModelListener) -> str:
        async with self._starting:
            if self._address and self._worker and self._worker.is_running:
                return self._address
            await self.close()
            try:
                self._address = await self._launch(listener)
            except BaseException:  # Ctrl-C, too, ends a download
                await self.close()
                raise
            return self._address

    async def _launch(self, listener: ModelListener) -> str:
        try:
            self._cache.mkdir(parents=True, exist_ok=True)
            log = self._log.open("wb")
        except OSError as error:
            cause = Notice(
                "{cache} cannot hold the model ({why}). Set YABBY_CACHE to another folder.",
                cache=self._cache,
                why=error.strerror,
            )
            raise ModelError(Fault.REJECTED, cause) from error
        command = python_module("yabby.models.local.worker", self._name, str(self._cache), str(self.context_window))
        with log:
            self._worker = worker = await ChildProcess.start(command, {"YABBY_WORKER_KEY": self._key}, stderr=log)
        while message := await worker.receive():
            match message:
                case {"notice": text}:
                    listener.notice(Notice.of(text))
                case {"progress": [task, done, total]}:
                    listener.progress(Notice.from_stored(task), done, total)
                case {"error": cause}:
                    raise ModelError(Fault.REJECTED, cause)
                case {"ready": str(address)}:
                    return address
        raise ModelError(
            Fault.REJECTED,
            Notice("llama.cpp ended with status {status}; see {log}", status=await worker.wait(), log=self._log),
        )


def _refusal(body: str) -> ModelError:
    if "context size" in body:
        advice = Notice("Send less, say /new, or raise context_window under [providers.local].")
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
