"""`ConfigSource`: holds the settings in force, and reads them again when their files have changed."""

from collections.abc import Mapping
from datetime import date

from yabby.config import loader
from yabby.config.env_file import read_env, read_text
from yabby.config.gateway_endpoint import Endpoint
from yabby.config.home import Home
from yabby.config.loader import Config
from yabby.config.toml_edits import save_setting
from yabby.core.errors import UsageError
from yabby.core.notices import Notice
from yabby.core.protocols import Clock


class ConfigSource:
    def __init__(self, home: Home, environment: Mapping[str, str], clock: Clock, is_gateway: bool) -> None:
        """Load the settings, or raise `UsageError` if they are broken.

        A broken edit must not keep a gateway down after a restart, nor shut the owner out of a running one. In those
        two cases the last good settings are used.
        """
        self.home, self.environment, self._clock = home, environment, clock
        self.problem: str | None = None
        """The reason why the latest `refresh` could not use the files."""
        self._loaded_from: object = None
        try:
            self._load(read_text(home.config))
        except UsageError as error:
            if not ((is_gateway or Endpoint.find(home)) and home.last_good_config.exists()):
                raise
            try:
                self._load(read_text(home.last_good_config))
            except UsageError:
                raise error from None

    def _load(self, text: str) -> None:
        self.current, self.text = self.check(text), text

    def check(self, text: str) -> Config:
        """Return the settings that `text` would give as config.toml. Raises `UsageError`."""
        return loader.load(self.home, self.environment, text)

    def refresh(self) -> None:
        """Read the settings again. After a broken edit the last good ones stay in force."""
        try:
            sources = (read_text(self.home.config), read_text(self.home.env), dict(self.environment))
            if sources != self._loaded_from:
                self._load(sources[0])
                self._loaded_from = sources
            self.problem = None
        except UsageError as error:
            self.problem = Notice("{why} The last good settings stay in use.", why=error)

    def save(self, key: str, value: str, add: bool = False) -> None:
        """Set one key in config.toml, or `add` to its list. Raises `UsageError` if the result would not load."""
        save_setting(self.home.config, key, value, self.check, add)

    def saved_variables(self) -> dict[str, str]:
        """Return what .env holds now, even while the settings are broken."""
        return read_env(self.home.env, [])

    def today(self) -> date:
        """Return the date in the owner's time zone."""
        return self._clock.now().astimezone(self.current.timezone).date()
