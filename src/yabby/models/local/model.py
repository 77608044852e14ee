"""`LocalModel`: starts the llama.cpp worker, and streams replies from it."""

import asyncio
from pathlib import Path
from secrets import token_urlsafe

from yabby.core.notices import Notice
from yabby.core.prompt.request import Request
from yabby.core.protocols import ModelError, ModelListener, Reply, StreamMonitor
from yabby.core.values import Fault
from yabby.models.local import chat
from yabby.models.providers import Provider
from yabby.net.http_clients import service_client
from yabby.processes import ChildProcess, python_module


class LocalModel:
    def __init__(self, provider: Provider, name: str, cache: Path) -> None:
        self.context_window = provider.context_window
        self._output_tokens = provider.max_output_tokens or chat.OUTPUT_TOKENS
        self._name, self._cache, self._log = name, cache, cache / "llama.log"
        self._key = token_urlsafe()  # llama.cpp listens on a port, which other programs could reach
        self._worker: ChildProcess | None = None
        self._address: str | None = None
        self._starting = asyncio.Lock()

    def fit(self, request: Request) -> Request:
        return chat.fit(request, self.context_window, self._output_tokens)

    async def complete(self, request: Request, listener: StreamMonitor) -> Reply:
        import httpx2

        url = f"{await self._start(listener)}/v1/chat/completions"
        try:
            async with await asyncio.to_thread(service_client, url, timeout=httpx2.Timeout(None, connect=15)) as http:
                return await chat.complete(http, url, self._key, request, listener, max_tokens=self._output_tokens)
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
