"""The local and the remote embedder. Both raise `YabbyError`."""

import asyncio
import base64
from array import array
from collections.abc import Sequence
from pathlib import Path
from typing import Any, ClassVar

from yabby.core.changes import digest
from yabby.core.errors import YabbyError
from yabby.core.memory import Embedding
from yabby.core.notices import Notice
from yabby.models.embedding import files
from yabby.models.hugging_face import model_folder
from yabby.models.providers import Provider
from yabby.models.workers import Worker
from yabby.net.http_clients import service_client

# This model places a sentence and its translation together, so an English question finds a Chinese note. It is
# Apache-2.0, and its makers publish it as ONNX.
DEFAULT = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
IDLE_SECONDS, START_SECONDS = 300.0, 2.0


class LocalEmbedder(Worker):
    batch_size = 4
    # By default glibc keeps the largest buffers that a long text has needed, and each thread has an arena of its own.
    variables: ClassVar = {
        "MALLOC_MMAP_THRESHOLD_": "131072",
        "MALLOC_TRIM_THRESHOLD_": "131072",
        "MALLOC_ARENA_MAX": "1",
    }

    def __init__(self, name: str, cache: Path) -> None:
        """`name` is a hub name, or a folder with model.onnx and tokenizer.json."""
        self.name, self._source = name, model_folder(name, cache)
        self._folder = self._source if self._source.parent == cache else cache / _folder_name(self._source)
        self._preparer = Worker("yabby.models.embedding.prepare", name, str(self._source), str(self._folder))
        super().__init__("yabby.models.embedding.worker", str(self._folder))

    @property
    def needs_download(self) -> bool:
        return not ((self._folder / files.GRAPH).exists() or (self._source / files.MODEL).exists())

    @property
    def seconds_to_start(self) -> float:
        """Most messages come after a pause, in which the process has ended. It starts again in about half a second."""
        return START_SECONDS if not self.is_ready and (self._folder / files.GRAPH).exists() else 0

    async def embed(self, texts: Sequence[str]) -> list[Embedding]:
        if not (self._folder / files.GRAPH).exists():
            self._check(await self._preparer.ask(None, idle_seconds=0))
        embeddings = []
        for text in texts:  # one at a time, so that a query waits behind one text at most
            self._check(answer := await self.ask(text, IDLE_SECONDS))
            vector, token_vectors = (base64.b64decode(answer[each]) for each in ("vector", "token_vectors"))
            embeddings.append(Embedding(vector, token_vectors, answer["spans"]))
        return embeddings

    def _check(self, answer: dict[str, Any]) -> None:
        if "error" in answer:
            raise YabbyError(
                Notice("The embedding model {name} cannot be used: {why}", name=self.name, why=answer["error"])
            )

    async def close(self) -> None:
        await self._preparer.close()
        await super().close()


def _folder_name(source: Path) -> str:
    """Name the prepared copy of a model in the owner's own folder. A model that is replaced gets a new copy."""
    model = source / files.MODEL
    return f"{source.name}-{digest(f'{source} {model.exists() and model.stat().st_mtime_ns}'.encode())[:12]}"


class RemoteEmbedder:
    """An embedder behind OpenAI's `/embeddings` API, which Ollama, OpenRouter and Gemini also offer."""

    batch_size = 64
    needs_download = False
    seconds_to_start = 0.0

    def __init__(self, provider: Provider, model: str) -> None:
        self.name, self._provider, self._model = f"{provider.name}/{model}", provider, model

    async def embed(self, texts: Sequence[str]) -> list[Embedding]:
        import httpx2

        provider = self._provider
        prefix = "/v1beta/openai" if provider.api == "gemini" else ""
        url = f"{provider.base_url.rstrip('/')}{prefix}/embeddings"
        headers = {"Authorization": f"Bearer {provider.api_key}"} if provider.api_key else {}
        try:
            async with await asyncio.to_thread(service_client, url, timeout=60) as http:  # this reads certificates
                response = await http.post(url, json={"model": self._model, "input": list(texts)}, headers=headers)
            if response.is_error:
                raise ValueError(Notice("HTTP {status}: {text}", status=response.status_code, text=response.text[:200]))
            rows = sorted(response.json()["data"], key=lambda each: each.get("index", 0))
            if len(rows) != len(texts) or len({len(each["embedding"]) for each in rows}) != 1:
                raise ValueError(Notice("its answer does not fit the request"))
            return [Embedding(array("f", each["embedding"]).tobytes()) for each in rows]
        except (httpx2.HTTPError, ValueError, KeyError, TypeError, AttributeError) as error:
            raise YabbyError(
                Notice("The embedding model {name} cannot be used: {why}", name=self.name, why=error)
            ) from None

    async def close(self) -> None:
        pass
