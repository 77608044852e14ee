"""`ConfigWarnings`: finds settings that load, but name something that does not exist."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import chain

from yabby.config.loader import Config
from yabby.config.source import ConfigSource
from yabby.core.notices import Notice
from yabby.runtime.tools.catalog import ToolCatalog


class ConfigCheck:
    """The base of a service that warns about a feature's own settings.

    Checks run before every turn, because a folder or a script can come and go. A turn should not pay for each agent of
    the home, so work out only once what the settings alone decide.
    """

    def config_problems(self, config: Config) -> Iterable[str]:
        raise NotImplementedError


@dataclass
class ConfigWarnings:
    _config: ConfigSource
    _tools: ToolCatalog
    _checks: Iterable[ConfigCheck]
    _reported: list[str] = field(default_factory=list)

    def all(self) -> list[str]:
        self._config.refresh()
        config = self._config.current
        problem, path = self._config.problem, self._config.home.config
        problems = (
            [problem] if problem else [Notice("{path}: {why}", path=path, why=each) for each in self.about(config)]
        )
        return list(map(config.secrets.mask, [*config.warnings, *problems, *self._tools.warnings]))

    def about(self, config: Config) -> list[str]:
        """Return what the features find wrong with these settings, which need not be those in force."""
        return [*chain(*(each.config_problems(config) for each in self._checks)), *_gateway_problems(config)]

    def new(self) -> list[str]:
        """Return the warnings that the previous call did not find."""
        reported, self._reported = self._reported, self.all()
        return [each for each in self._reported if each not in reported]


def _gateway_problems(config: Config) -> Iterator[str]:
    if "*" in config.settings.gateway.allow_origins:
        yield Notice("gateway.allow_origins has *, which allows nothing. Name each site.")
    for name, account in config.accounts.items():
        yield from account.id_problems()
        for agent in sorted({account.table.agent, *account.table.chats.values()}):
            if agent.lower() not in config.agents:
                yield Notice(
                    "channels.{name} names the agent {agent}, and there is no [agents.{other}].",
                    name=name,
                    agent=repr(agent),
                    other=agent,
                )
