"""`AgentServers`: the servers of an agent's background commands, which its other commands and its browser reach."""

import asyncio
import socket
from contextlib import suppress

from yabby.features.shell.server_link import ServerLink
from yabby.net import OwnServers, Stream
from yabby.sandbox import detection
from yabby.sandbox.launch import SandboxKind
from yabby.sandbox.loopback import Loopback
from yabby.sandbox.process import CommandProcess

MAX_LINKS = 100


class AgentServers(OwnServers):
    def __init__(self) -> None:
        self._commands: dict[CommandProcess, Loopback] = {}
        self._shared: dict[SandboxKind, Loopback] = {}
        self._users: dict[Loopback, int] = {}
        self._links: dict[int, ServerLink] = {}

    @property
    def has_commands(self) -> bool:
        return bool(self._commands)

    async def join(self, kind: SandboxKind, is_shared: bool) -> Loopback:
        """Return the loopback of the agent's background commands, or else a new one. Call `leave` afterwards."""
        ports = await self.ports() if is_shared and kind is SandboxKind.SEATBELT else []
        loopback = (self._shared.get(kind) if is_shared else None) or detection.new_loopback(kind)
        loopback.server_ports, self._users[loopback] = ports, self._users.get(loopback, 0) + 1
        if is_shared:
            self._shared[kind] = loopback
        return loopback

    def leave(self, loopback: Loopback) -> None:
        self._users[loopback] -= 1
        if not self._users[loopback]:
            del self._users[loopback]
            self._shared = {kind: each for kind, each in self._shared.items() if each is not loopback}
            loopback.close()

    def add(self, process: CommandProcess, loopback: Loopback) -> None:
        self._commands[process] = loopback
        process.at_exit(lambda: self._forget(process))

    def _forget(self, process: CommandProcess) -> None:
        del self._commands[process]

    def is_own(self, process: CommandProcess) -> bool:
        return process in self._commands

    async def ports(self) -> list[int]:
        return [port for process in list(self._commands) for port in await process.listeners()]

    async def connect(self, port: int) -> Stream | None:
        for process, loopback in list(self._commands.items()):
            if (host := (await process.listeners()).get(port)) and loopback in self._users:
                # A server on all IPv6 addresses also takes IPv4, which is all that some computers have.
                for address in (host, "127.0.0.1") if host == "::1" else (host,):
                    with suppress(OSError):
                        return await _open(loopback, address, port)
        return None

    async def link_for_the_owner(self, port: int) -> str:
        """Return the address of a port for the owner's browser. It stays the same when the server is started again."""
        if port not in self._links:
            await (link := ServerLink(self, port)).start()
            self._links[port] = link
            if len(self._links) > MAX_LINKS:
                self._links.pop(next(iter(self._links))).close()
        return self._links[port].url

    def close(self) -> None:
        for each in self._links.values():
            each.close()


async def _open(loopback: Loopback, host: str, port: int) -> Stream:
    connection = loopback.new_socket(socket.AF_INET6 if ":" in host else socket.AF_INET)
    try:
        connection.setblocking(False)
        async with asyncio.timeout(15):
            await asyncio.get_running_loop().sock_connect(connection, (host, port))
        return await asyncio.open_connection(sock=connection)
    except BaseException:
        connection.close()
        raise


class Servers:
    """The process's `AgentServers`, by agent."""

    def __init__(self) -> None:
        self._by_agent: dict[str, AgentServers] = {}

    def of(self, agent: str) -> AgentServers:
        return self._by_agent.setdefault(agent, AgentServers())

    def close(self) -> None:
        for each in self._by_agent.values():
            each.close()
