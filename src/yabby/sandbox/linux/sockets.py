"""Gives a command a localhost of its own where it cannot have a network namespace, as under Landlock.

Landlock can limit ports but not addresses. So the broker makes the command's TCP sockets, and binds and connects them
itself. Wherever the command says localhost, the broker uses a private address out of 127.0.0.0/8. The command can then
reach its proxy and the servers at that address, and nothing else.
"""

import errno
import os
import socket
import struct
from collections.abc import Callable

from yabby.sandbox.linux import syscalls
from yabby.sandbox.linux.intercepted_call import PROCEED, InterceptedCall
from yabby.sandbox.linux.syscalls import ALLOW, ASK_BROKER, REFUSE, Code, allow_only, argument, error, when

_FAST_OPEN = 0x20000000  # makes a send connect by itself
_SEND_FLAGS = {"sendto": 3, "sendmsg": 2, "sendmmsg": 3}  # the position of each call's flags
_NETLINK_ROUTE = 0
_BIND_ADDRESS_NO_PORT = 24
_MAPPED = bytes(10) + b"\xff\xff"  # the start of an IPv4 address that is written as IPv6
_MAX_UNUSED, _MAX_REMEMBERED = 500, 10_000


def rules(landlock_version: int) -> dict[str, Code]:
    """Return the filter's rules. The version is 0 without Landlock."""
    tcp = [*argument(1, 0xF), *when(syscalls.SOCK_STREAM, ASK_BROKER), *REFUSE]
    families = [*when(syscalls.AF_INET, tcp), *when(syscalls.AF_INET6, tcp)]
    if landlock_version >= 4:  # development servers list the network interfaces, and crash if they cannot
        families += when(syscalls.AF_NETLINK, [*argument(2), *allow_only(_NETLINK_ROUTE)])
    if landlock_version >= 9:  # before that, Landlock cannot keep a Unix socket from the desktop's or Docker's
        families += when(syscalls.AF_UNIX, ALLOW)
    return {
        "socket": [*argument(0), *families, *REFUSE],
        "bind": ASK_BROKER,
        "connect": ASK_BROKER,
        "getsockname": ASK_BROKER,
        **({} if landlock_version >= 9 else {"socketpair": syscalls.STREAM_PAIRS_ONLY}),
        **{name: [*argument(flags, _FAST_OPEN), *allow_only(0)] for name, flags in _SEND_FLAGS.items()},
    }


class Sockets:
    def __init__(self, addresses: list[str], proxy: int | None, landlock_version: int) -> None:
        """`addresses` has the private address for IPv4 sockets, the one for IPv6 sockets, and an unused one."""
        self._own, self._spare, self._proxy = addresses[:2], addresses[2], proxy
        # The command could swap a descriptor after the broker's check. So the kernel may make a call only where
        # Landlock refuses the command all TCP addresses, which it can since version 4.
        self._kernel_refuses_tcp = landlock_version >= 4
        self._unused: dict[int, socket.socket] = {}
        """The broker's copy of each socket that is neither bound nor connected, by inode."""
        self._connected: dict[int, bytes] = {}
        self._bound: dict[int, bytes] = {}
        """The address that the command has asked for, with the port that it got."""

    def handlers(self) -> dict[str, Callable[[InterceptedCall], int]]:
        return {"socket": self._create, "bind": self._bind, "connect": self._connect, "getsockname": self._name}

    def _create(self, request: InterceptedCall) -> int:
        made, flags = socket.socket(request.integer(0)), request.integer(1)
        self._unused[os.fstat(made.fileno()).st_ino] = made
        if len(self._unused) > _MAX_UNUSED:  # the broker is not told when the command closes one
            self._unused.pop(next(iter(self._unused))).close()
        # A `listen` without a `bind` would otherwise listen on all addresses. The port can still be chosen later.
        made.setsockopt(socket.IPPROTO_IP, _BIND_ADDRESS_NO_PORT, 1)
        made.bind(_address_for(made, self._own_address(made), 0))
        made.setblocking(not flags & os.O_NONBLOCK)
        return request.add_descriptor(made.fileno(), flags & os.O_CLOEXEC)

    def _bind(self, request: InterceptedCall) -> int:
        if not (own := self._unused.get(inode := _inode(request))):
            return self._leave_to_the_kernel()
        is_local, port = _target(request)
        if not is_local:
            raise error(errno.EADDRNOTAVAIL)
        own.setsockopt(socket.IPPROTO_IP, _BIND_ADDRESS_NO_PORT, 0)
        own.bind(_address_for(own, self._own_address(own), port))
        asked = request.data(1, 16 if own.family == socket.AF_INET else 28)
        _remember(self._bound, inode, asked[:2] + struct.pack("!H", own.getsockname()[1]) + asked[4:])
        self._unused.pop(inode).close()
        return 0

    def _name(self, request: InterceptedCall) -> int:
        """Hide the private address, since programs put a server's address into links and check certificates by it."""
        if not (address := self._bound.get(_inode(request))):
            return PROCEED
        try:
            request.write(1, address[: max(0, struct.unpack("=i", request.data(2, 4))[0])])
            request.write(2, struct.pack("=i", len(address)))
        except PermissionError:  # some containers forbid it
            return PROCEED
        return 0

    def _connect(self, request: InterceptedCall) -> int:
        if (inode := _inode(request)) in self._connected:
            raise error(errno.EISCONN)
        if not (own := self._unused.get(inode)):
            return self._leave_to_the_kernel()
        is_local, port = _target(request)
        if not is_local:
            raise error(errno.ENETUNREACH)
        address = _address_for(own, "127.0.0.1" if port == self._proxy else self._server_at(port), port)
        with self._unused.pop(inode):
            failure = own.connect_ex(address)
        _remember(self._connected, inode, b"")
        if failure:
            raise error(failure)
        return 0

    def _server_at(self, port: int) -> str:
        """Return the private address on which this port is in use.

        A server of the owner's that listens on all addresses would answer there too. It shows by also taking the port
        on the unused address.
        """
        taken = [each for each in self._own if _is_taken(each, port)]
        if not taken or _is_taken(self._spare, port):
            raise error(errno.ECONNREFUSED)
        return taken[0]

    def _own_address(self, own: socket.socket) -> str:
        return self._own[own.family == socket.AF_INET6]

    def _leave_to_the_kernel(self) -> int:
        if not self._kernel_refuses_tcp:
            raise error(errno.EACCES)
        return PROCEED


def _remember(sockets: dict[int, bytes], inode: int, address: bytes) -> None:
    sockets[inode] = address
    if len(sockets) > _MAX_REMEMBERED:
        del sockets[next(iter(sockets))]


def _inode(request: InterceptedCall) -> int:
    """Return the inode of the socket that is the call's first argument."""
    try:
        link = os.readlink(b"fd/%d" % request.integer(0), dir_fd=request.process)
    except FileNotFoundError:
        raise error(errno.EBADF) from None
    if not link.startswith(b"socket:["):
        raise error(errno.ENOTSOCK)
    return int(link[8:-1])


def _target(request: InterceptedCall) -> tuple[bool, int]:
    """Return whether the call's address is loopback or "any", and its port."""
    (family,), (port,) = struct.unpack("=H", request.data(1, 2)), struct.unpack("!H", request.data(1, 4)[2:])
    if family not in (syscalls.AF_INET, syscalls.AF_INET6):
        raise error(errno.EAFNOSUPPORT)
    address = request.data(1, 8)[4:] if family == syscalls.AF_INET else request.data(1, 24)[8:].removeprefix(_MAPPED)
    is_loopback = address[0] == 127 if len(address) == 4 else int.from_bytes(address) == 1
    return is_loopback or not any(address), port


def _address_for(own: socket.socket, host: str, port: int) -> tuple[str, int]:
    """Return an IPv4 address as this socket takes it. IPv6 has only one loopback address, so it is never used."""
    if own.family == socket.AF_INET:
        return host, port
    own.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_V6ONLY, 0)
    return f"::ffff:{host}", port


def _is_taken(host: str, port: int) -> bool:
    with socket.socket() as trial:
        trial.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)  # so that closed connections do not count
        try:
            trial.bind((host, port))
        except OSError as failure:
            return failure.errno == errno.EADDRINUSE
    return False
