"""Leads every connection of a command to the proxy, in either sandbox.

Landlock can limit ports but not addresses, and bubblewrap's network has no way out at all. So the command makes no
connections: when it asks for a TCP socket, the supervisor hands it one that is already connected to the proxy, and its
`connect` does nothing. A program that ignores $https_proxy ends up at the proxy too, and is refused there.
"""

import errno
import fcntl
import os
import socket
import struct
from contextlib import suppress

from yabby.sandbox import syscalls
from yabby.sandbox.syscalls import ALLOW, HAND_OVER, PRETEND, REFUSE, allow_only, argument, when

_RECEIVE, _RESPOND, _ADD_DESCRIPTOR = 0xC0502100, 0xC0182101, 0x40182103
_AS_THE_RESULT = 2  # SECCOMP_ADDFD_FLAG_SEND, since Linux 5.14
_DATAGRAM = 2
_FAST_OPEN = 0x20000000  # makes a send connect by itself


def enter(supervisor: socket.socket) -> None:
    """Run in the command's process, before it starts."""
    tcp = [*argument(1, 0xF), *when(syscalls.SOCK_STREAM, HAND_OVER), *REFUSE]
    # bubblewrap needs these two to set up its empty network. Landlock's own filter refuses them where they could harm.
    local = [*when(syscalls.AF_NETLINK, ALLOW), *when(syscalls.AF_UNIX, [*argument(1, 0xF), *allow_only(_DATAGRAM)])]
    rules = {
        "socket": [*argument(0), *local, *when(syscalls.AF_INET, tcp), *REFUSE],
        "socketpair": syscalls.STREAM_PAIRS_ONLY,
        "connect": PRETEND,
        "listen": REFUSE,
        **{
            name: [*argument(flags, _FAST_OPEN), *allow_only(0)]
            for name, flags in (("sendto", 3), ("sendmsg", 2), ("sendmmsg", 3))
        },
    }
    listener = syscalls.install(rules, listen=True)
    socket.send_fds(supervisor, [b"."], [listener])
    os.close(listener)


def answer(listener: int, port: int) -> None:
    """Run in the supervisor: serve one request for a socket."""
    request = bytearray(80)
    try:
        fcntl.ioctl(listener, _RECEIVE, request)
    except OSError:  # the caller has gone
        return
    (number,), (flags,) = struct.unpack_from("=Q", request), struct.unpack_from("=Q", request, 40)
    try:
        with socket.create_connection(("127.0.0.1", port)) as connection:
            connection.setblocking(not flags & os.O_NONBLOCK)
            handed = struct.pack("=QIIII", number, _AS_THE_RESULT, connection.fileno(), 0, flags & os.O_CLOEXEC)
            fcntl.ioctl(listener, _ADD_DESCRIPTOR, bytearray(handed))
    except OSError:
        with suppress(OSError):
            fcntl.ioctl(listener, _RESPOND, bytearray(struct.pack("=QqiI", number, 0, -errno.ENETUNREACH, 0)))
