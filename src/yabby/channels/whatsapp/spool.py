"""Holds messages on disk between the device and the inbox. WhatsApp counts one as delivered before Python sees it."""

import os
import time
from contextlib import suppress
from pathlib import Path

from pydantic import TypeAdapter

from yabby.channels import Host, Inbound
from yabby.workspace.disk import replace_file

_JSON = TypeAdapter(Inbound)
_UNSAVED = "unsaved-"
"""The prefix of an empty file that stands for a message which only the gateway's memory holds."""


class Spool:
    def __init__(self, folder: Path) -> None:
        self._folder, self._known_chats = folder / "arrived", folder / "listed"
        self._receiving, self._interrupted = folder / "receiving", folder / "interrupted"
        """Empty marker files, which a full disk still takes: the device runs, and a message may be lost."""
        self._in_memory: dict[str, str] = {}
        """The messages that are not on disk."""

    def open(self) -> None:
        """Mark the device as running, and note whether its last run may have lost a message. The device calls this."""
        self._folder.mkdir(0o700, exist_ok=True)
        unsaved = list(self._folder.glob(f"{_UNSAVED}*"))
        if unsaved or self._receiving.exists():
            self.note_possible_loss()
        for each in unsaved:
            each.unlink()
        self._receiving.touch()
        _sync(self._receiving.parent)

    def close(self) -> None:
        """Mark a clean exit. The device calls this once it has spooled everything that WhatsApp delivered."""
        self._receiving.unlink(missing_ok=True)

    def note_possible_loss(self) -> None:
        self._interrupted.touch()

    @property
    def may_have_lost(self) -> bool:
        return self._interrupted.exists()

    def clear_possible_loss(self) -> None:
        self._interrupted.unlink(missing_ok=True)

    def put(self, message: Inbound) -> dict[str, str]:
        """Save a message, for the device. One from an unknown chat stays off the disk, and is returned for `hold`."""
        name, text = f"{time.time_ns():020}", _JSON.dump_json(message)
        try:
            if message.chat in self._chats():
                replace_file(self._folder / name, text, 0o600)
                _sync(self._folder)
                return {}
        except OSError:
            with suppress(OSError):
                (self._folder / f"{_UNSAVED}{name}").touch()
        return {name: text.decode()}

    def _chats(self) -> list[str]:
        return self._known_chats.read_text("utf-8", "replace").split() if self._known_chats.exists() else []

    def hold(self, unwritten: dict[str, str]) -> None:
        """Keep in memory the messages that the device has not saved."""
        self._in_memory |= unwritten

    def deliver(self, host: Host) -> None:
        with suppress(OSError):
            if (chats := [*host.people, *host.groups]) != self._chats():
                replace_file(self._known_chats, " ".join(chats).encode(), 0o600, durable=False)
        paths = list(self._folder.glob("[0-9]*"))
        waiting: dict[str, str | bytes] = {each.name: each.read_bytes() for each in paths} | self._in_memory
        messages = []
        for name in sorted(waiting):
            with suppress(ValueError):  # cut short by a power cut
                messages.append(_JSON.validate_json(waiting[name]))
        host.accept(messages)
        for each in [*paths, *(self._folder / f"{_UNSAVED}{name}" for name in self._in_memory)]:
            each.unlink(missing_ok=True)
        self._in_memory.clear()


def _sync(folder: Path) -> None:
    """Flush a folder, without which a new file name would not survive a power cut."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
