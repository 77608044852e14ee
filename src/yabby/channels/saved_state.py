"""`SavedState`: a few values that an account keeps between runs, such as a cursor or the ids of its chats."""

import json
import logging
from contextlib import suppress
from pathlib import Path
from typing import Any

from yabby.workspace.disk import replace_file

log = logging.getLogger(__name__)


class SavedState:
    """A JSON object in the account's folder. Without a folder it is kept only in memory.

    Once it has `max_size` keys, the one that was set longest ago is dropped, since strangers' messages can add keys.
    """

    def __init__(self, folder: Path | None, name: str, max_size: int = 1_000) -> None:
        self._path, self._max_size = folder and folder / name, max_size
        self._values: dict[str, Any] = {}
        with suppress(OSError, ValueError, TypeError):
            self._values.update(json.loads(self._path.read_bytes()) if self._path else {})

    def get(self, key: str, default: Any = None) -> Any:
        return self._values.get(key, default)

    def set(self, key: str, value: object) -> None:
        """Set a value. If the disk refuses it, it lasts until a restart: that is better than holding a message back."""
        if self._values.get(key) == value:
            return
        self._values.pop(key, None)
        self._values[key] = value
        if len(self._values) > self._max_size:
            del self._values[next(iter(self._values))]
        try:
            if self._path:
                replace_file(self._path, json.dumps(self._values).encode(), 0o600, durable=False)
        except OSError as fault:
            log.warning("%s could not be saved: %s", self._path, fault)
