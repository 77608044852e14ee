"""Finds the TCP ports on which a command's processes listen."""

import os
import socket
import struct
import sys
from collections.abc import Iterator
from contextlib import suppress
from ipaddress import ip_address

_LISTEN = "0A"


def listeners_of(root: int) -> dict[int, str]:
    """Return each port on which the processes below `root` listen, with an address that reaches it in their network."""
    import psutil

    found: dict[int, str] = {}
    with suppress(psutil.Error):
        processes = psutil.Process(root).children(recursive=True)
        if sys.platform == "linux":
            found |= _in_proc([each.pid for each in processes])
        else:
            for process in processes:
                with suppress(psutil.Error):
                    sockets = process.net_connections("tcp")
                    found |= {each.laddr.port: each.laddr.ip for each in sockets if each.status == psutil.CONN_LISTEN}
    return {port: {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host) for port, host in sorted(found.items())}


def _in_proc(processes: list[int]) -> Iterator[tuple[int, str]]:
    """Read the tables of the processes' own network namespace. psutil would read those of yabby's."""
    owners = {inode: pid for pid in processes for inode in _sockets_of(pid)}
    for pid in list(owners.values())[-1:]:
        for table, family in (("tcp6", socket.AF_INET6), ("tcp", socket.AF_INET)):
            with suppress(OSError), open(f"/proc/{pid}/net/{table}") as rows:
                for row in map(str.split, rows):
                    if row[3] == _LISTEN and row[9] in owners:
                        host, _, port = row[1].partition(":")
                        words = [int(host[at : at + 8], 16) for at in range(0, len(host), 8)]
                        address = socket.inet_ntop(family, struct.pack(f"={len(words)}I", *words))
                        yield int(port, 16), str(getattr(ip_address(address), "ipv4_mapped", None) or address)


def _sockets_of(pid: int) -> Iterator[str]:
    with suppress(OSError), os.scandir(f"/proc/{pid}/fd") as descriptors:
        for each in descriptors:
            with suppress(OSError):
                if (link := os.readlink(each.path)).startswith("socket:["):
                    yield link[8:-1]
