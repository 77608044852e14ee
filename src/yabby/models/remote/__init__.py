"""Models behind an HTTP API, reached through pydantic-ai's model layer."""

import asyncio
import threading
from typing import TYPE_CHECKING

from yabby.core.gc_pause import paused_gc
from yabby.core.notices import Notice
from yabby.core.prompt.request import Request
from yabby.core.protocols import ModelError, Reply, StreamMonitor
from yabby.core.values import Fault
from yabby.models.providers import AUTO, Provider

if TYPE_CHECKING:
    from yabby.models.remote.client import ModelClient

_importing = threading.Lock()  # two threads in the same circular imports would find half-made modules


class RemoteModel:
    """A hosted model. It imports pydantic-ai and the provider's SDK, which takes seconds, at the first request."""

    def __init__(self, provider: Provider, name: str) -> None:
        self.context_window = provider.context_window
        """The window in tokens. It changes once the server has said what it really is."""
        self._provider, self._name = provider, name
        self._client: ModelClient | None = None
        self._starting = asyncio.Lock()

    def fit(self, request: Request) -> Request:
        return self._client.fit(request) if self._client else request

    async def complete(self, request: Request, listener: StreamMonitor) -> Reply:
        if lack := self._provider.what_it_lacks:
            raise ModelError(Fault.REJECTED, lack)
        client = await self.prepare()
        try:
            return await client.complete(request, listener)
        finally:
            self.context_window = client.context_window

    async def prepare(self) -> "ModelClient":
        async with self._starting:
            served_as = await self._loaded_model() if self._name == self._provider.default_model == AUTO else self._name
            if self._client is None or self._client.served_as != served_as:
                await self.close()
                # In a thread, so that a stop need not wait for the imports.
                self._client = await asyncio.to_thread(self._connect, served_as)
        return self._client

    async def _loaded_model(self) -> str:
        """Return the model that the server has now. If it does not say, the request itself will show why."""
        from yabby.models.remote.listing import list_models

        return next(iter(await list_models(self._provider)), self._client.served_as if self._client else AUTO)

    def _connect(self, served_as: str) -> "ModelClient":
        with _importing, paused_gc():
            from yabby.models.remote.client import ModelClient

            try:
                return ModelClient(self._provider.for_model(served_as), self._name, served_as)
            except Exception as error:  # a name or a proxy setting that the SDK does not take
                raise ModelError(Fault.REJECTED, Notice.of(error)) from error

    async def close(self) -> None:
        if self._client:
            await self._client.close()
