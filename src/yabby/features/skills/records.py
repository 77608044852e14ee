"""`SkillRecords`: stores what the owner has approved of each skill: its source, its content and its profile."""

import json
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path

from filelock import FileLock
from pydantic import TypeAdapter

from yabby.core.errors import YabbyError
from yabby.core.notices import Notice
from yabby.core.values import Value
from yabby.workspace.disk import replace_file

LENT = "/**"
"""The ending of the key of a record that stands for a whole folder."""


class SkillRecord(Value):
    hash: str
    pin: str = ""
    """The pin of the profile that the owner was shown."""
    source: str = ""
    """The place that yabby installed the skill from, or "" if yabby did not install it."""
    within: str = ""
    """The skill's name in a source that has several."""
    version: str = ""


class SkillRecords:
    """The records, keyed by each skill's real folder. A folder in the home has a relative key."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._shared = f"{os.path.realpath(path.parent / 'skills')}/"  # may be a link, which a restore makes a folder

    def key(self, folder: Path) -> str:
        if (name := str(folder)).startswith(self._shared):
            return f"skills/{name.removeprefix(self._shared)}"
        return name.removeprefix(f"{self._path.parent}/")

    def lent(self, records: Mapping[str, SkillRecord]) -> list[Path]:
        """Return the folders with skills that an agent has once been lent."""
        return [self._path.parent / key.removesuffix(LENT) for key in records if key.endswith(LENT)]

    def all(self) -> dict[str, SkillRecord]:
        try:
            return dict(_parsed(self._path.read_bytes()))
        except FileNotFoundError:
            return {}
        except (OSError, ValueError):
            raise YabbyError(
                Notice(
                    "{path} is damaged, so it is unknown which skills you have approved. Restore it from a "
                    "backup, or delete it to trust all of them as they are now.",
                    path=self._path,
                )
            ) from None

    @contextmanager
    def changing(self) -> Iterator[dict[str, SkillRecord]]:
        with FileLock(f"{self._path}.lock"):
            yield (records := self.all())
            fields = {key: each.model_dump(exclude_defaults=True) for key, each in sorted(records.items())}
            replace_file(self._path, json.dumps(fields, indent=1).encode(), 0o600)


@lru_cache(maxsize=2)
def _parsed(data: bytes) -> dict[str, SkillRecord]:
    return TypeAdapter(dict[str, SkillRecord]).validate_python(json.loads(data))
