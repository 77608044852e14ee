"""Puts a command into namespaces before it is confined: a network that it shares, or a /tmp of its own."""

import os
import socket

from yabby.sandbox.linux.syscalls import call

SHARED_MEMORY = "/dev/shm"

_MOUNTS, _USER, _NETWORK = 0x20000, 0x10000000, 0x40000000
_READ_ONLY, _REMOUNT, _BIND, _RECURSIVE = 1, 32, 4096, 16384
_LOCKED_FLAGS = os.ST_NOSUID | 4 | 8  # and nodev and noexec, which a remount must repeat


def hold_network(channel: int) -> None:
    """Run inside a new network namespace, and make sockets there for yabby until it closes the channel.

    The first message carries the descriptors for `join_network`. Each request is one byte, a socket's family.
    """
    with socket.socket(fileno=channel) as yabby:
        socket.send_fds(yabby, [b"."], [os.open(f"/proc/self/ns/{each}", os.O_RDONLY) for each in ("user", "net")])
        while family := yabby.recv(1):
            with socket.socket(family[0]) as made:
                socket.send_fds(yabby, [b"."], [made.fileno()])


def join_network(descriptors: list[int]) -> None:
    for descriptor, kind in zip(descriptors, (_USER, _NETWORK), strict=True):
        call("setns", descriptor, kind)
        os.close(descriptor)


def mount_folders(tmp: str, parents: list[str], binds: list[tuple[str, str, bool]], masked: list[str]) -> None:
    """Make the folder `tmp` the /tmp of this process, and give it an empty /dev/shm, as bubblewrap would.

    Each of `binds` is a path, what is to be seen there, and whether that can be written. They include what must stay
    visible of the real /tmp. `parents` are the folders directly under /tmp that only lead to those.
    """
    user, group, current = os.geteuid(), os.getegid(), os.getcwd()
    call("unshare", _USER | _MOUNTS)
    for name, text in (("setgroups", "deny"), ("uid_map", f"{user} {user} 1"), ("gid_map", f"{group} {group} 1")):
        with open(f"/proc/self/{name}", "w") as file:
            file.write(text)
    opened = [(path, os.open(source, os.O_PATH), writes) for path, source, writes in binds if os.path.exists(source)]
    _mount(tmp, "/tmp", _BIND)
    for path in parents:
        _hide(path)
    for path, descriptor, writes in opened:
        source = f"/proc/self/fd/{descriptor}"
        os.makedirs(path if os.path.isdir(source) else os.path.dirname(path), exist_ok=True)
        if not os.path.exists(path):
            os.mknod(path)
        _mount(source, path, _BIND | _RECURSIVE)
        os.close(descriptor)
        if not writes:
            _make_read_only(path)
    if os.path.isdir(SHARED_MEMORY):
        _mount_tmpfs(SHARED_MEMORY)
    for path in masked:
        _hide(path)
    for path in (*parents, *masked):
        _make_read_only(path)
    os.chdir(current)


def _hide(path: str) -> None:
    if os.path.isdir(path):
        _mount_tmpfs(path)
    else:
        _mount(os.devnull, path, _BIND)


def _mount_tmpfs(path: str) -> None:
    call("mount", b"tmpfs", os.fsencode(path), b"tmpfs", 0, None)


def _make_read_only(path: str) -> None:
    _mount(path, path, _REMOUNT | _BIND | _READ_ONLY | os.statvfs(path).f_flag & _LOCKED_FLAGS)


def _mount(source: str, target: str, flags: int) -> None:
    call("mount", os.fsencode(source), os.fsencode(target), None, flags, None)
