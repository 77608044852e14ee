"""Remembers the id of each person's direct chat, which Feishu reveals only in their own messages."""

import json
import logging
from contextlib import suppress
from pathlib import Path

from yabby.workspace.disk import replace_file

log = logging.getLogger(__name__)


class DirectChats:
    def __init__(self, folder: Path | None) -> None:
        self._path = folder and folder / "direct-chats.json"
        self._ids: dict[str, str] = {}
        with suppress(OSError, ValueError, TypeError):
            self._ids.update(json.loads(self._path.read_bytes()) if self._path else {})

    def id_of(self, chat: str) -> str:
        """Return Feishu's own chat id for a group, or for a person who has written."""
        return self._ids.get(chat, chat)

    def remember(self, person: str, chat_id: str) -> None:
        if chat_id and self._ids.get(person) != chat_id:
            self._ids[person] = chat_id
            try:
                if self._path:
                    replace_file(self._path, json.dumps(self._ids).encode(), 0o600, durable=False)
            except OSError as fault:  # it is not worth holding the message back
                log.warning("The id of a direct chat could not be saved: %s", fault)
