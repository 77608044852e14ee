"""The routes that chat apps call. They have no token: the adapter checks a signature, or a file's key."""

from dataclasses import dataclass
from mimetypes import guess_type

from starlette.requests import Request
from starlette.responses import FileResponse, Response
from starlette.routing import Route

from yabby.channels import ChannelError, Serves, Webhook
from yabby.core.errors import YabbyError
from yabby.gateway.channel_supervisor import AccountConnection, ChannelSupervisor
from yabby.ui.web.http import Refusal, body_of

MAX_WEBHOOK_BYTES = 1_000_000

# The model chose the file, and the web app has the same origin.
_INERT = {"Content-Security-Policy": "sandbox; default-src 'none'", "X-Content-Type-Options": "nosniff"}


@dataclass
class ChatAppRoutes:
    _channels: ChannelSupervisor

    def routes(self) -> list[Route]:
        return [
            Route("/channels/{kind}/{account}", self._webhook, methods=["POST"]),
            Route("/channels/{kind}/{account}/files/{key}/{name}", self._file),
        ]

    async def _connection(self, request: Request) -> AccountConnection | None:
        name = f"{request.path_params['kind']}.{request.path_params['account']}".lower()
        if connection := self._channels.by_name.get(name):
            await connection.is_loaded.wait()
        return connection

    async def _webhook(self, request: Request) -> Response:
        connection = await self._connection(request)
        if not connection or not isinstance(connection.channel, Webhook):
            raise Refusal(404, "No channel takes webhooks here.")
        channel, body = connection.channel, await body_of(request, MAX_WEBHOOK_BYTES)
        try:
            status, answer = await channel.webhook(request.headers, body, connection)
        except (YabbyError, ChannelError):
            raise Refusal(503, "It cannot be stored now. Deliver it again later.") from None
        return Response(answer, status, media_type="application/json")

    async def _file(self, request: Request) -> Response:
        connection = await self._connection(request)
        channel = connection.channel if connection else None
        if not (isinstance(channel, Serves) and (file := channel.served(request.path_params["key"]))):
            raise Refusal(404, "There is no such file, or its link has expired.")
        kind = guess_type(file.name)[0] if file.kind != "file" else None
        return FileResponse(file.path, 200, _INERT, kind or "application/octet-stream", filename=file.name)
