"""Messages between the device and the inbox. WhatsApp counts one as delivered before any Python has seen it."""

import os
import time
from contextlib import suppress
from pathlib import Path

from pydantic import TypeAdapter

from yabby.channels import Host, Inbound
from yabby.workspace.disk import replace_file

_JSON = TypeAdapter(Inbound)
_UNSAVED = "unsaved-"
"""Starts the name of an empty file that stands for a message which only the gateway's memory holds."""


class Spool:
    def __init__(self, folder: Path) -> None:
        self._folder, self._listed = folder / "arrived", folder / "listed"
        self._receiving, self._interrupted = folder / "receiving", folder / "interrupted"
        """Empty files, which a full disk still takes. The device runs, and the owner must hear of a possible loss."""
        self._in_memory: dict[str, str] = {}
        """Those that are not written down."""

    def open(self) -> None:
        """In the device's process, before it connects. It notes whether an earlier one may have lost a message."""
        self._folder.mkdir(0o700, exist_ok=True)
        unsaved = list(self._folder.glob(f"{_UNSAVED}*"))
        if unsaved or self._receiving.exists():
            self.note_possible_loss()
        for each in unsaved:
            each.unlink()
        self._receiving.touch()
        _sync(self._receiving.parent)

    def close(self) -> None:
        """In the device's process, once it has put all that WhatsApp delivered."""
        self._receiving.unlink(missing_ok=True)

    def note_possible_loss(self) -> None:
        self._interrupted.touch()

    @property
    def may_have_lost(self) -> bool:
        return self._interrupted.exists()

    def clear_possible_loss(self) -> None:
        self._interrupted.unlink(missing_ok=True)

    def put(self, message: Inbound) -> dict[str, str]:
        """In the device's process. What is from no listed chat stays off the disk, and is returned for `hold`."""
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
        return self._listed.read_text("utf-8", "replace").split() if self._listed.exists() else []

    def hold(self, unwritten: dict[str, str]) -> None:
        self._in_memory |= unwritten

    def take(self, host: Host) -> None:
        with suppress(OSError):
            if (chats := [*host.people, *host.groups]) != self._chats():
                replace_file(self._listed, " ".join(chats).encode(), 0o600, durable=False)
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
    """A new name outlasts a power cut only once its folder is written out."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
