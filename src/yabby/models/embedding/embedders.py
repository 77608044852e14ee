"""The two kinds of embedder. A vector is float32, as bytes. Both raise `YabbyError`."""

import asyncio
import base64
import json
import os
import re
import sys
from array import array
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from yabby.core.errors import YabbyError
from yabby.models.embedding.worker import MODEL_FILE
from yabby.models.providers import Provider

# It places a sentence and its translation together, so an English question finds a Chinese note. It is Apache-2.0,
# and its makers publish it as ONNX.
DEFAULT = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
IDLE_SECONDS = 300.0


class LocalEmbedder:
    batch_size = 4  # small, since a query waits behind a batch

    def __init__(self, name: str, cache: Path) -> None:
        """`name` is a hub name, or a folder with model.onnx and tokenizer.json."""
        self.name, is_folder = name, name.startswith(("/", "~"))
        self._folder = Path(name).expanduser() if is_folder else cache / re.sub(r"[^\w.-]", "--", name.lower())
        self._worker: asyncio.subprocess.Process | None = None
        self._turns = asyncio.Lock()
        self._idle: asyncio.Task[None] | None = None

    @property
    def needs_download(self) -> bool:
        return not (self._folder / MODEL_FILE).exists()

    async def embed(self, texts: Sequence[str]) -> list[bytes]:
        async with self._turns:
            if self._idle:
                self._idle.cancel()
            try:
                vectors = await self._ask(texts)
            except BaseException:  # also a cancellation, after which its answer would go to the next caller
                await self._end()
                raise
            self._idle = asyncio.create_task(self._end_when_idle())
            return vectors

    async def _ask(self, texts: Sequence[str]) -> list[bytes]:
        if not self._worker or self._worker.returncode is not None:
            self._worker = await asyncio.create_subprocess_exec(
                *(sys.executable, "-P", "-m", "yabby.models.embedding.worker", self.name, str(self._folder)),
                env={**os.environ, "HF_HUB_DISABLE_PROGRESS_BARS": "1", "OPENBLAS_NUM_THREADS": "1"},
                stdin=asyncio.subprocess.PIPE,
                stdout=asyncio.subprocess.PIPE,
                stderr=asyncio.subprocess.DEVNULL,
                start_new_session=True,
                limit=1 << 24,
            )
        assert self._worker.stdin
        assert self._worker.stdout
        self._worker.stdin.write(json.dumps(list(texts)).encode() + b"\n")
        answer = json.loads(await self._worker.stdout.readline() or '{"error": "its process ended"}')
        if "error" in answer:
            raise YabbyError(f"The embedding model {self.name} cannot be used: {answer['error']}")
        return list(map(base64.b64decode, answer["vectors"]))

    async def _end_when_idle(self) -> None:
        await asyncio.sleep(IDLE_SECONDS)
        await self._end()

    async def _end(self) -> None:
        worker, self._worker = self._worker, None
        if worker:
            with suppress(ProcessLookupError):
                worker.kill()
            await worker.communicate()

    async def close(self) -> None:
        if self._idle:
            self._idle.cancel()
        await self._end()


class RemoteEmbedder:
    """OpenAI's `/embeddings`, which Ollama, OpenRouter and Gemini also offer."""

    batch_size = 64
    needs_download = False

    def __init__(self, provider: Provider, model: str) -> None:
        self.name, self._provider, self._model = f"{provider.name}/{model}", provider, model

    async def embed(self, texts: Sequence[str]) -> list[bytes]:
        import httpx2

        provider = self._provider
        url = f"{provider.base_url.rstrip('/')}{'/v1beta/openai' * (provider.api == 'gemini')}/embeddings"
        headers = {"Authorization": f"Bearer {provider.api_key}"} if provider.api_key else {}
        try:
            async with await asyncio.to_thread(httpx2.AsyncClient, timeout=60) as http:  # it reads certificates
                response = await http.post(url, json={"model": self._model, "input": list(texts)}, headers=headers)
            if response.is_error:
                raise ValueError(f"HTTP {response.status_code}: {response.text[:200]}")
            rows = sorted(response.json()["data"], key=lambda each: each.get("index", 0))
            if len(rows) != len(texts) or len({len(each["embedding"]) for each in rows}) != 1:
                raise ValueError("its answer does not fit the request")
            return [array("f", each["embedding"]).tobytes() for each in rows]
        except (httpx2.HTTPError, ValueError, KeyError, TypeError, AttributeError) as error:
            raise YabbyError(
                f"The embedding model {self.name} cannot be used: {error or type(error).__name__}"
            ) from None

    async def close(self) -> None:
        pass
