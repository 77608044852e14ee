"""Models behind an HTTP API, reached through pydantic-ai's model layer."""

from typing import TYPE_CHECKING

from yabby.core.protocols import Listener, ModelError, Reply
from yabby.core.request import Request
from yabby.core.values import Fault
from yabby.models.providers import Provider

if TYPE_CHECKING:
    from yabby.models.remote.client import Client


class RemoteModel:
    """Puts off the import of pydantic-ai and the provider's SDK, which takes seconds, until there is a request."""

    def __init__(self, provider: Provider, name: str) -> None:
        self.context_window = provider.context_window
        self._provider, self._name = provider, name
        self._client: Client | None = None

    def fit(self, request: Request) -> Request:
        return request

    async def complete(self, request: Request, listener: Listener) -> Reply:
        provider = self._provider
        if provider.key_names and not provider.api_key:
            raise ModelError(Fault.REJECTED, f"it has no key. Add {provider.key_names[0]}=... to .env in yabby's home.")
        if self._client is None:
            from yabby.models.remote.client import Client

            try:
                self._client = Client(provider, self._name)
            except Exception as error:  # a name or a proxy setting that the SDK does not take
                raise ModelError(Fault.REJECTED, str(error)) from error
        return await self._client.complete(request, listener)

    async def close(self) -> None:
        if self._client:
            await self._client.close()
