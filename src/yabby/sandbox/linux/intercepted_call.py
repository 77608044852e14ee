"""Reads and answers a system call that a command's filter handed to the broker. The numbers are from seccomp.h."""

import ctypes
import errno
import fcntl
import os
import struct
from contextlib import suppress
from functools import cached_property

from yabby.sandbox.linux.syscalls import NUMBERS, call, error

_RECEIVE, _RESPOND, _ADD_DESCRIPTOR = 0xC0502100, 0xC0182101, 0x40182103
_IS_VALID = 0x80082102  # the first spelling, which every kernel takes
_NAMES = {number: name for name, number in NUMBERS.items()}
_PATH_MAX = 4096

PROCEED = -1
"""The answer that lets the kernel make the call. Safe only if nothing in the caller's memory or on disk was used."""
RETRY = -2
"""The answer for a call that would block, which is then tried again soon."""


class InterceptedCall:
    def __init__(self, listener: int) -> None:
        """Receive the next call. Raises `OSError` if the caller has gone."""
        fcntl.ioctl(listener, _RECEIVE, received := bytearray(80))
        self._listener = listener
        self._id, self.thread, _, number, _, _, *arguments = struct.unpack("=QIIiIQ6Q", received)
        self.name = _NAMES[number]
        self.arguments: list[int] = arguments
        self._opened: list[int] = []

    def integer(self, index: int) -> int:
        """Return an argument of C's type int, of which the kernel ignores the upper half."""
        return (self.arguments[index] + 2**31) % 2**32 - 2**31

    def data(self, index: int, size: int) -> bytes:
        """Return the bytes that an argument points to."""
        if len(found := self._read(index, size)) < size:
            raise error(errno.EFAULT)
        return found

    def write(self, index: int, data: bytes) -> None:
        """Put bytes where an argument points. Landlock keeps the broker from opening /proc/PID/mem to write."""
        fcntl.ioctl(self._listener, _IS_VALID, struct.pack("=Q", self._id))
        own = ctypes.create_string_buffer(data, len(data))
        here, there = (
            struct.pack("PN", at, len(data)) for at in (ctypes.addressof(own), self.arguments[index] % 2**56)
        )
        call("process_vm_writev", self.thread, here, 1, there, 1, 0)

    def text(self, index: int) -> bytes:
        found, end, _ = self._read(index, _PATH_MAX).partition(b"\0")
        if not end:
            raise error(errno.ENAMETOOLONG if len(found) == _PATH_MAX else errno.EFAULT)
        return found

    def status(self, field: bytes) -> list[bytes]:
        """Return the values in one line of the caller's /proc/PID/status."""
        return self._status.partition(b"\n%b:" % field)[2].partition(b"\n")[0].split()

    def open(self, name: bytes, folder: int | None, flags: int = 0) -> int:
        """Return a descriptor that only names the file, and that lasts until `release`."""
        return self._keep(os.open(name, os.O_PATH | flags, dir_fd=folder))

    @cached_property
    def process(self) -> int:
        """The caller's folder in /proc."""
        folder = self.open(b"/proc/%d" % self.thread, None)
        fcntl.ioctl(self._listener, _IS_VALID, struct.pack("=Q", self._id))  # the id may be another process's by now
        return folder

    def add_descriptor(self, descriptor: int, flags: int) -> int:
        """Give the caller a copy, and return its number there."""
        handed = struct.pack("=QIIII", self._id, 0, descriptor, 0, flags)
        return int(fcntl.ioctl(self._listener, _ADD_DESCRIPTOR, bytearray(handed)))

    def respond(self, result: int, error_number: int = 0) -> None:
        response = struct.pack("=QqiI", self._id, max(result, 0), -error_number, result == PROCEED)
        with suppress(OSError):  # the caller has gone
            fcntl.ioctl(self._listener, _RESPOND, bytearray(response))

    def release(self) -> None:
        while self._opened:
            os.close(self._opened.pop())
        for name in ("process", "_memory", "_status"):
            vars(self).pop(name, None)

    def _keep(self, descriptor: int) -> int:
        self._opened.append(descriptor)
        return descriptor

    @cached_property
    def _memory(self) -> int:
        return self._keep(os.open(b"mem", os.O_RDONLY, dir_fd=self.process))

    @cached_property
    def _status(self) -> bytes:
        return os.read(self._keep(os.open(b"status", os.O_RDONLY, dir_fd=self.process)), 65536)

    def _read(self, index: int, size: int) -> bytes:
        memory, address = self._memory, self.arguments[index] % 2**56  # Arm64 allows a tag in the top byte
        try:
            return os.pread(memory, size, address)
        except OSError:
            return b""
