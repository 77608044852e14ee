"""Masks, in tools' results, the values in the `.env` files of the folders that the agent works in.

Only results are masked with these, never an action or a card. A command can write such a file, and could otherwise
choose what the gate and the owner do not get to see.
"""

import io
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from dotenv.parser import parse_stream

from yabby.core.secrets import Secrets
from yabby.core.text_file import EncodingError, file_text
from yabby.workspace import Workspace
from yabby.workspace.disk import read_file

_ENV_FILE = re.compile(r"(?:^|/)(?:[^/]*\.env|\.envrc|\.env[.-](?![^/]*(?:example|sample|template|dist))[^/]*)\Z", re.I)
_SECRET_NAME = re.compile(r"KEY|TOKEN|SECRET|PASS|PWD|CREDENTIAL|AUTH|DSN|SALT|PRIVATE|WEBHOOK|COOKIE|(?:^|_)PIN", re.I)
_PLAIN = re.compile(
    r"[a-z_]{0,12}|[A-Z_]{0,12}|True|False|[\d.]{0,9}|(?:https?://)?(?:localhost|[\d.]{7,15})(?::\d+)?/?"
)
_ADDRESS = re.compile(r"(?:[a-z]+://)?[\w.-]*[./][\w./:-]*")
_RANDOM = re.compile(r"(?=[A-Za-z]*\d)(?=\d*[A-Za-z])[A-Za-z\d]{12}")
_PASSWORD_IN_URL = re.compile(r"://[^/:@]*:([^/]+)@")


def is_env_file(path: str) -> bool:
    return "env" in path.lower() and bool(_ENV_FILE.search(path)) and "node_modules/" not in path


class ProjectSecrets:
    """A service that holds the secrets which one session has come near."""

    def __init__(self) -> None:
        self._found: dict[tuple[str, str], None] = {}
        self.secrets = Secrets(())

    def learn(self, workspace: Workspace, files: Iterable[Path]) -> None:
        found: dict[tuple[str, str], None] = {}
        for real in filter(workspace.can_read, (Path(os.path.realpath(each)) for each in files)):
            with suppress(OSError, EncodingError):
                found |= dict.fromkeys(_secrets_in(file_text(read_file(real, megabytes=1))))
        if not found.keys() <= self._found.keys():
            self._found = self._found | found
            self.secrets = Secrets(self._found)

    def near(self, workspace: Workspace, real: Path) -> Secrets:
        """Learn from the files in the folders above `real`, and return all that is known."""
        for folder in filter(workspace.can_read, real.parents):
            with suppress(OSError):
                self.learn(workspace, [folder / name for name in os.listdir(folder) if is_env_file(name)])
        return self.secrets


def _secrets_in(text: str) -> Iterator[tuple[str, str]]:
    """Yield each name with a text to hide.

    A value that is also an ordinary word or address is hidden only beside its name. Otherwise `postgres` could not be
    read anywhere in the project.
    """
    for binding in parse_stream(io.StringIO(text)):
        if not (name := binding.key) or not (value := (binding.value or "").strip()):
            continue
        is_named_a_secret, is_plain = _SECRET_NAME.search(name), _PLAIN.fullmatch(value)
        if is_plain and not is_named_a_secret:
            continue
        looks_secret = is_named_a_secret or _RANDOM.search(value) or not _ADDRESS.fullmatch(value)
        if is_plain or len(value) < 8 or not looks_secret:
            yield from ((name, each) for each in (binding.original.string.strip(), f"{name}={value}"))
            continue
        spellings = [value, *value.split("\n"), *_PASSWORD_IN_URL.findall(value)]
        yield from ((name, each) for each in spellings if not _PLAIN.fullmatch(each))
