"""Models behind an HTTP API, reached through pydantic-ai's model layer."""

import asyncio
import threading
from typing import TYPE_CHECKING

from yabby.core.gc_pause import paused_gc
from yabby.core.notices import Notice
from yabby.core.prompt.request import Request
from yabby.core.protocols import ModelError, Reply, StreamMonitor
from yabby.core.values import Fault
from yabby.models.providers import Provider

if TYPE_CHECKING:
    from yabby.models.remote.client import ModelClient

_importing = threading.Lock()  # two threads in the same circular imports would find half-made modules


class RemoteModel:
    """A hosted model. It imports pydantic-ai and the provider's SDK, which takes seconds, at the first request."""

    def __init__(self, provider: Provider, name: str) -> None:
        self.context_window = provider.context_window
        """The window in tokens. It shrinks if the server turns out to have a smaller one."""
        self._provider, self._name = provider, name
        self._client: ModelClient | None = None
        self._starting = asyncio.Lock()

    def fit(self, request: Request) -> Request:
        return request

    async def complete(self, request: Request, listener: StreamMonitor) -> Reply:
        provider = self._provider
        if provider.key_names and not provider.api_key:
            raise ModelError(
                Fault.REJECTED,
                Notice("it has no key. Add {key}=... to .env in yabby's home.", key=provider.key_names[0]),
            )
        client = await self.prepare()
        try:
            return await client.complete(request, listener)
        finally:
            self.context_window = client.context_window

    async def prepare(self) -> "ModelClient":
        async with self._starting:
            if self._client is None:  # in a thread, so that a stop need not wait for the imports
                self._client = await asyncio.to_thread(self._connect)
        return self._client

    def _connect(self) -> "ModelClient":
        with _importing, paused_gc():
            from yabby.models.remote.client import ModelClient

            try:
                return ModelClient(self._provider, self._name)
            except Exception as error:  # a name or a proxy setting that the SDK does not take
                raise ModelError(Fault.REJECTED, Notice.of(error)) from error

    async def close(self) -> None:
        if self._client:
            await self._client.close()
