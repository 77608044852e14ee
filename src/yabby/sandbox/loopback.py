"""The network that commands know as localhost. Commands that are given the same one can reach each other's servers."""

import os
import socket
import subprocess
from collections.abc import Collection
from secrets import randbelow

from yabby.sandbox import bubblewrap
from yabby.sandbox.supervisor import python_line

_START_SECONDS = 10


class Loopback:
    """The computer's own loopback. Seatbelt has no other, and lets a command connect only to listed ports."""

    shares_proxies = False
    """Whether a command can connect to the proxies of the other commands that have this loopback."""

    def __init__(self) -> None:
        self.server_ports: Collection[int] = ()
        """For Seatbelt, the ports of the agent's servers, to which the next command may connect."""

    def new_socket(self, family: int = socket.AF_INET) -> socket.socket:
        """Return a TCP socket with which yabby can listen or connect in this network."""
        return socket.socket(family)

    def close(self) -> None:
        """Commands that are still running keep the network."""


class PrivateAddresses(Loopback):
    """Random addresses on the computer's loopback, to which `yabby.sandbox.linux.sockets` holds a command."""

    def __init__(self) -> None:
        super().__init__()
        network, last = f"127.{64 + randbelow(190)}.{randbelow(256)}", 1 + randbelow(250)
        self.addresses = [f"{network}.{last + n}" for n in range(3)]


class NetworkNamespace(Loopback):
    """A network namespace with nothing but loopback. A small process stays inside, to make sockets for yabby."""

    shares_proxies = True

    def __init__(self) -> None:
        """This blocks while the process starts. Raises `OSError` if it does not."""
        super().__init__()
        self.descriptors: list[int] = []
        self._channel, theirs = socket.socketpair()
        self._channel.settimeout(_START_SECONDS)
        with theirs:
            holder = python_line("yabby.sandbox.linux.namespaces", f"hold_network({theirs.fileno()})")
            quiet = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
            self._holder = subprocess.Popen(  # type: ignore[call-overload]
                bubblewrap.network_holder_line(holder),
                pass_fds=[theirs.fileno()],
                start_new_session=True,
                env={},
                **quiet,
            )
        try:
            self.descriptors = self._receive(2)
        except OSError:
            self.close()
            raise

    def new_socket(self, family: int = socket.AF_INET) -> socket.socket:
        self._channel.send(bytes([family]))
        return socket.socket(fileno=self._receive(1)[0])

    def close(self) -> None:
        while self.descriptors:
            os.close(self.descriptors.pop())
        self._channel.close()  # which ends the process inside
        self._holder.kill()
        self._holder.wait()

    def _receive(self, count: int) -> list[int]:
        if not (descriptors := socket.recv_fds(self._channel, 1, count)[1]):
            raise OSError("the sandbox's network has ended")
        for each in descriptors:
            os.set_inheritable(each, False)
        return descriptors
