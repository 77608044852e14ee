"""`ServerLink`: lets the owner's browser open one of the agent's servers.

The link has a random host name under .localhost, which browsers resolve to this computer. Cookies and storage go by
host name, so the server's pages get nothing of the web app's. A request for any other name is refused, so that no web
page can reach the server by trying ports.
"""

import asyncio
import re
from secrets import token_hex

from yabby.net import OwnServers
from yabby.net.command_proxy import LoopbackServer, pipe

_HOST = re.compile(rb"\r\nhost: *([^\r:]*)", re.I)


class ServerLink(LoopbackServer):
    def __init__(self, servers: OwnServers, port: int) -> None:
        super().__init__()
        self._servers, self._server_port, self._name = servers, port, f"{token_hex(8)}.localhost"

    @property
    def url(self) -> str:
        return f"http://{self._name}:{self.port}/"

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        # A browser uses a connection for one host name only, so only the first request is checked.
        head = await reader.readuntil(b"\r\n\r\n")
        if [each.lower() for each in _HOST.findall(head)] != [self._name.encode()]:
            writer.write(_refusal("404 Not Found", "Use the whole link that the agent gave you."))
        elif not (server := await self._servers.connect(self._server_port)):
            writer.write(_refusal("502 Bad Gateway", "The agent's server is not running."))
        else:
            with self._open_until_done(server[1]):
                server[1].write(head)
                await asyncio.gather(pipe(reader, server[1]), pipe(server[0], writer))


def _refusal(status: str, text: str) -> bytes:
    return f"HTTP/1.1 {status}\r\nContent-Type: text/plain\r\nConnection: close\r\n\r\n{text}\n".encode()
