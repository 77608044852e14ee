"""Redirects every connection of a command to the proxy, in either sandbox.

Landlock can limit ports but not addresses, and bubblewrap's network has no way out at all. So the command makes no
connections: when it asks for a TCP socket, the broker hands it one that is already connected to the proxy, and its
`connect` does nothing. A program that ignores $https_proxy ends up at the proxy too, and is refused there.
"""

import errno
import os
import socket

from yabby.sandbox.linux import syscalls
from yabby.sandbox.linux.intercepted_call import InterceptedCall
from yabby.sandbox.linux.syscalls import ALLOW, ASK_BROKER, PRETEND, REFUSE, Code, allow_only, argument, when

_DATAGRAM = 2
_FAST_OPEN = 0x20000000  # makes a send connect by itself
_SEND_FLAGS = {"sendto": 3, "sendmsg": 2, "sendmmsg": 3}  # the position of each call's flags


def rules() -> dict[str, Code]:
    tcp = [*argument(1, 0xF), *when(syscalls.SOCK_STREAM, ASK_BROKER), *REFUSE]
    # bubblewrap needs these two to set up its empty network. Landlock's own filter refuses them where they could harm.
    local = [*when(syscalls.AF_NETLINK, ALLOW), *when(syscalls.AF_UNIX, [*argument(1, 0xF), *allow_only(_DATAGRAM)])]
    return {
        "socket": [*argument(0), *local, *when(syscalls.AF_INET, tcp), *REFUSE],
        "socketpair": syscalls.STREAM_PAIRS_ONLY,
        "connect": PRETEND,
        "listen": REFUSE,
        **{name: [*argument(flags, _FAST_OPEN), *allow_only(0)] for name, flags in _SEND_FLAGS.items()},
    }


def answer(request: InterceptedCall, port: int) -> int:
    """Serve one request for a socket."""
    flags = request.integer(1)
    try:
        with socket.socket() as connection:
            connection.connect(("127.0.0.1", port))
            connection.setblocking(not flags & os.O_NONBLOCK)
            return request.add_descriptor(connection.fileno(), flags & os.O_CLOEXEC)
    except OSError:
        raise syscalls.error(errno.ENETUNREACH) from None
