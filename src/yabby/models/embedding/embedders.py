"""The local and the remote embedder. Both return vectors of float32 as bytes, and raise `YabbyError`."""

import asyncio
import base64
from array import array
from collections.abc import Sequence
from pathlib import Path

from yabby.core.errors import YabbyError
from yabby.core.notices import Notice
from yabby.models.embedding.worker import MODEL_FILE
from yabby.models.hugging_face import model_folder
from yabby.models.providers import Provider
from yabby.models.workers import Worker
from yabby.net.http_clients import service_client

# This model places a sentence and its translation together, so an English question finds a Chinese note. It is
# Apache-2.0, and its makers publish it as ONNX.
DEFAULT = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
IDLE_SECONDS = 300.0


class LocalEmbedder(Worker):
    batch_size = 4  # small, since a query waits behind a batch

    def __init__(self, name: str, cache: Path) -> None:
        """`name` is a hub name, or a folder with model.onnx and tokenizer.json."""
        self.name, self._folder = name, model_folder(name, cache)
        super().__init__("yabby.models.embedding.worker", name, str(self._folder))

    @property
    def needs_download(self) -> bool:
        return not (self._folder / MODEL_FILE).exists()

    async def embed(self, texts: Sequence[str]) -> list[bytes]:
        answer = await self.ask(list(texts), IDLE_SECONDS)
        if "error" in answer:
            raise YabbyError(
                Notice("The embedding model {name} cannot be used: {why}", name=self.name, why=answer["error"])
            )
        return list(map(base64.b64decode, answer["vectors"]))


class RemoteEmbedder:
    """An embedder behind OpenAI's `/embeddings` API, which Ollama, OpenRouter and Gemini also offer."""

    batch_size = 64
    needs_download = False

    def __init__(self, provider: Provider, model: str) -> None:
        self.name, self._provider, self._model = f"{provider.name}/{model}", provider, model

    async def embed(self, texts: Sequence[str]) -> list[bytes]:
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
            return [array("f", each["embedding"]).tobytes() for each in rows]
        except (httpx2.HTTPError, ValueError, KeyError, TypeError, AttributeError) as error:
            raise YabbyError(
                Notice("The embedding model {name} cannot be used: {why}", name=self.name, why=error)
            ) from None

    async def close(self) -> None:
        pass
