"""`Home`: the paths of the files and folders that yabby keeps."""

import os
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from platformdirs import user_cache_path

MAIN = "main"


@dataclass(frozen=True)
class Home:
    root: Path
    cache: Path
    """The folder for large downloads. It is outside the home, and shared by all homes."""

    @classmethod
    def of(cls, environment: Mapping[str, str]) -> "Home":
        root = environment.get("YABBY_HOME") or "~/.yabby"
        cache = environment.get("YABBY_CACHE") or user_cache_path("yabby")
        return cls(*(Path(os.path.realpath(os.path.expanduser(each))) for each in (root, cache)))

    @property
    def config(self) -> Path:
        return self.root / "config.toml"

    @property
    def env(self) -> Path:
        return self.root / ".env"

    @property
    def database(self) -> Path:
        return self.root / "state.db"

    @property
    def snapshots(self) -> Path:
        return self.root / "snapshots.db"

    @property
    def last_good_config(self) -> Path:
        return self.root / "config.last-good.toml"

    @property
    def gateway(self) -> Path:
        return self.root / "gateway.json"

    @property
    def skills(self) -> Path:
        return self.root / "skills"

    @property
    def skill_records(self) -> Path:
        return self.root / "skills.json"

    @property
    def logins(self) -> Path:
        return self.root / "logins.json"

    @property
    def gateway_lock(self) -> Path:
        return self.root / "gateway.lock"

    @property
    def halted(self) -> Path:
        """Return the path of the halt marker. It is empty, so it can be made with broken settings or a full disk."""
        return self.root / "halted"

    @property
    def outbox(self) -> Path:
        return self.root / "outbox"

    @property
    def browsers(self) -> Path:
        return self.root / "browser-profiles"

    @property
    def chat_apps(self) -> Path:
        return self.root / "chat-apps"

    @property
    def index(self) -> Path:
        return self.root / "index"

    def real_path(self, path: str) -> Path:
        """Resolve a path from the settings, where a relative one starts from the home."""
        return Path(os.path.realpath(self.root / os.path.expanduser(path)))

    def workspace(self, agent: str) -> Path:
        return self.root / ("workspace" if agent == MAIN else f"workspace-{agent}")

    def create(self) -> None:
        """Make what is missing, and overwrite nothing."""
        self.root.mkdir(0o700, parents=True, exist_ok=True)
        self.skills.mkdir(exist_ok=True)
        if not os.path.lexists(self.env):
            self.env.touch(0o600)
        elif self.env.is_file() and self.env.stat().st_mode & 0o077:
            with suppress(OSError):  # the file may be mounted read-only
                self.env.chmod(0o600)
