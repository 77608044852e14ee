"""`Home`: the paths of the files and folders that yabby keeps."""

import os
from collections.abc import Mapping
from contextlib import suppress
from hashlib import sha256
from pathlib import Path

from platformdirs import user_cache_path

MAIN = "main"


class Home:
    def __init__(self, root: Path, cache: Path) -> None:
        self.root = root
        self.cache = cache
        """The folder for large downloads. It is outside the home, and shared by all homes."""
        self.config = root / "config.toml"
        self.env = root / ".env"
        self.database = root / "state.db"
        self.snapshots = root / "snapshots.db"
        self.last_good_config = root / "config.last-good.toml"
        self.gateway = root / "gateway.json"
        self.skills = root / "skills"
        self.skill_records = root / "skills.json"
        self.logins = root / "logins.json"
        self.push = root / "push.json"
        """The browsers that get Web Push, and the key that signs for it."""
        self.gateway_lock = root / "gateway.lock"
        self.halted = root / "halted"
        """The halt marker. It is empty, so it can be made with broken settings or a full disk."""
        self.language = root / "language.json"
        """The language in which the owner has last written."""
        self.outbox = root / "outbox"
        self.browsers = root / "browser-profiles"
        self.chat_apps = root / "chat-apps"
        self.sign_ins = root / "sign-ins"
        """The tokens of each account that the owner has signed in to with OAuth."""
        self.index = root / "index"
        self.command_homes = root / "command-homes"
        """The lasting $HOME of each agent's commands, and those of its skills."""
        self.commands = root / "commands"
        """The other files of commands, none of which needs a backup."""
        self.command_scratch = self.commands / "scratch"
        self.command_support = self.commands / "support"

    @classmethod
    def of(cls, environment: Mapping[str, str]) -> "Home":
        root = environment.get("YABBY_HOME") or "~/.yabby"
        cache = environment.get("YABBY_CACHE") or user_cache_path("yabby")
        return cls(*(Path(os.path.realpath(os.path.expanduser(each))) for each in (root, cache)))

    def real_path(self, path: str) -> Path:
        """Resolve a path from the settings, where a relative one starts from the home."""
        return Path(os.path.realpath(self.root / os.path.expanduser(path)))

    def workspace(self, agent: str) -> Path:
        return self.root / ("workspace" if agent == MAIN else f"workspace-{agent}")

    def command_tmp(self, agent: str, session: str) -> Path:
        return self.commands / "tmp" / agent / sha256(session.encode()).hexdigest()[:12]

    def create(self) -> None:
        """Make what is missing, and overwrite nothing."""
        self.root.mkdir(0o700, parents=True, exist_ok=True)
        self.skills.mkdir(exist_ok=True)
        if not os.path.lexists(self.env):
            self.env.touch(0o600)
        elif self.env.is_file() and self.env.stat().st_mode & 0o077:
            with suppress(OSError):  # the file may be mounted read-only
                self.env.chmod(0o600)
