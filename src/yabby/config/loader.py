"""Loads `Config`, the settings in force, from config.toml, .env and the environment."""

import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from datetime import tzinfo
from functools import cached_property
from pathlib import Path
from zoneinfo import ZoneInfo

from tzlocal import get_localzone

from yabby.config import routing
from yabby.config.env_file import read_env, read_text
from yabby.config.home import MAIN, Home
from yabby.config.providers import REGION_NAMES, load_provider, url_variables
from yabby.config.schema import SECRET_NAME, AgentTable, MemoryTable, ProviderTable, Settings, WebTable, heartbeat_of
from yabby.config.setting_keys import KeyPath
from yabby.config.toml_file import ConfigReader
from yabby.core.errors import UsageError
from yabby.core.notices import Notice
from yabby.core.secrets import Secrets
from yabby.models.built_in_providers import BUILT_IN
from yabby.models.catalog import resolve
from yabby.models.media import HostedModel, check_speech_model
from yabby.models.providers import LOCAL, Provider
from yabby.net.search import KEY_NAMES, Engine, Search
from yabby.workspace.folder_set import FolderSet

TOKEN_NAME = "YABBY_GATEWAY_TOKEN"
SHORTEST_TOKEN = 16
"""A shorter token works, but could be guessed."""


@dataclass(frozen=True)
class Config:
    settings: Settings
    agents: Mapping[str, AgentTable]
    workspaces: Mapping[str, Path]
    providers: Mapping[str, Provider]
    timezone: tzinfo
    secrets: Secrets
    command_environment: Mapping[str, str]
    """The environment without its secrets."""
    warnings: tuple[str, ...]
    search: Search
    saved: dict[str, str] = field(repr=False)
    """The variables in .env."""
    gateway_token: str | None = field(default=None, repr=False)
    variables: frozenset[str] = frozenset()
    """The names that the settings looked up."""

    @property
    def accounts(self) -> dict[str, routing.ChannelAccount]:
        return routing.accounts(self.settings)

    def locate_workspaces(self) -> FolderSet:
        return FolderSet(Path(os.path.realpath(each)) for each in self.workspaces.values())

    @cached_property
    def used_workspaces(self) -> FolderSet:
        """Return every folder that an agent can have written to. A moved workspace is added when it is opened."""
        return self.locate_workspaces()

    @cached_property
    def real_workspaces(self) -> tuple[Path, ...]:
        return tuple(Path(os.path.realpath(each)) for each in self.workspaces.values())

    @cached_property
    def agents_with_memory_folders(self) -> list[str]:
        return [name for name, agent in self.agents.items() if agent.memory_folders]

    @cached_property
    def lent(self) -> tuple[str, ...]:
        """Return the folders that any agent is lent, as the settings spell them."""
        return tuple(dict.fromkeys(each for agent in self.agents.values() for each in agent.folders))


def load(home: Home, environment: Mapping[str, str], text: str | None = None) -> Config:
    """Load the settings, or raise `UsageError`. `text` replaces config.toml, to try a change before it is saved."""
    warnings: list[str] = []
    saved = read_env(home.env, warnings)
    looked_up: set[str] = set()

    def variable(name: str) -> str | None:
        looked_up.add(name)
        return environment.get(name, "").strip() or saved.get(name.upper()) or None

    reader = ConfigReader(home.config, variable, warnings)
    settings = reader.settings(read_text(home.config) if text is None else text)
    if host := variable("YABBY_GATEWAY_HOST"):  # a container's host must not be saved in a home that can be moved
        settings = settings.model_copy(update={"gateway": settings.gateway.model_copy(update={"host": host})})
    agents = {MAIN: AgentTable(), **settings.agents}
    try:
        providers = {
            name: load_provider(home, name, settings.providers.get(name, ProviderTable()), variable)
            for name in {**BUILT_IN, **settings.providers}
        }
        for agent in agents.values():
            for reference in filter(None, [agent.model, *agent.fallbacks, agent.heartbeat_model, agent.child_model]):
                resolve(reference, providers)
        _check_memory(settings.memory, providers)
        _check_media(settings, providers)
        if name := next((each for each in settings.mcp if "__" in each), None):
            raise UsageError(Notice("the name in mcp.{name} may not hold two _ in a row.", name=name))
        search = _search(settings.web, variable)
        workspaces = {name: _workspace(home, name, agent) for name, agent in agents.items()}
    except UsageError as error:
        raise UsageError(Notice("{path}: {why}", path=home.config, why=error)) from None

    for name, agent in agents.items():
        try:
            heartbeat_of(agent)
        except UsageError as error:  # only the heartbeat is affected
            warnings.append(
                Notice(
                    "{path}: agents.{name}.{why} There is no heartbeat meanwhile.",
                    path=home.config,
                    name=name,
                    why=error,
                )
            )

    plain = reader.plain_variables | {*REGION_NAMES, *(x for each in BUILT_IN.values() for x in url_variables(each))}
    in_env_file = [(name, value) for name, value in saved.items() if SECRET_NAME.search(name) or name not in plain]
    in_the_shell = [(name, value.strip()) for name, value in environment.items() if SECRET_NAME.search(name)]
    api_keys = [(f"providers.{each.name}.api_key", each.api_key) for each in providers.values() if each.api_key]
    feeds = [(f"calendars.{name}.url", table) for name, table in settings.calendars.items() if table.is_feed]
    feed_addresses = [(name, url) for name, table in feeds for url in (table.url or "", table.http_url)]
    masks = Secrets([*reader.secrets.items(), *in_env_file, *in_the_shell, *api_keys, *feed_addresses])
    without_secrets = {
        name: value
        for name, value in environment.items()
        if not SECRET_NAME.search(name) and (name in ("PATH", "HOME") or masks.mask(value) == value)
    }
    zone = ZoneInfo(settings.timezone) if settings.timezone else _local_zone(warnings)
    token = settings.gateway.token or variable(TOKEN_NAME)
    return Config(
        settings=settings,
        agents=agents,
        workspaces=workspaces,
        providers=providers,
        timezone=zone,
        secrets=masks,
        command_environment=without_secrets,
        warnings=tuple(warnings),
        search=search,
        saved=saved,
        gateway_token=token,
        variables=frozenset(looked_up),
    )


def load_changed(home: Home, environment: Mapping[str, str], text: str, changed: Iterable[KeyPath]) -> Config:
    """Load settings that the owner is about to save. A bad heartbeat, which `load` only warns of, is refused here."""
    config = load(home, environment, text)
    for path in changed:
        if path[0] == "agents" and path[2:] in (("heartbeat",), ("active_hours",)) and path[1] in config.agents:
            agent = config.agents[path[1]]
            if path[2] == "active_hours":  # they are checked even while the heartbeat is off
                agent = agent.model_copy(update={"heartbeat": "1h"})
            heartbeat_of(agent)
    return config


def _check_memory(memory: MemoryTable, providers: Mapping[str, Provider]) -> None:
    name, _, model = memory.embeddings.lower().partition("/")
    if name not in ("off", LOCAL) and not (model and name in providers and providers[name].api != "anthropic"):
        raise UsageError(
            Notice('memory.embeddings is "local", "off", or provider/model for a provider that has embeddings.')
        )
    if not (memory.lexical_weight or memory.semantic_weight):
        raise UsageError(Notice("memory.lexical_weight and memory.semantic_weight cannot both be 0."))


def _check_media(settings: Settings, providers: Mapping[str, Provider]) -> None:
    check_speech_model("tts", settings.speech.tts, providers)
    check_speech_model("transcribe", settings.speech.transcribe, providers)
    try:
        if settings.images.model:
            HostedModel.named("images", settings.images.model, providers)
    except UsageError as error:
        raise UsageError(Notice("images.model: {why}", why=error)) from None


def _search(web: WebTable, variable: Callable[[str], str | None]) -> Search:
    """Return the search engine. The default is the one that has a key or an address, or else the keyless one."""
    keyed: list[Engine] = [name for name, key in KEY_NAMES.items() if variable(key)]
    engine: Engine = web.search or ("searxng" if web.search_url else keyed[0] if keyed else "keyless")
    if engine == "searxng" and not web.search_url:
        raise UsageError(Notice("web.search_url must give the address of the SearXNG server."))
    return Search(engine, web.search_url, web.api_key or variable(KEY_NAMES.get(engine, "")))


def _workspace(home: Home, name: str, agent: AgentTable) -> Path:
    path = home.root / os.path.expanduser(agent.workspace) if agent.workspace else home.workspace(name)
    if home.root.is_relative_to(os.path.realpath(path)):
        raise UsageError(
            Notice("the workspace of {name} holds yabby's home, and so its secrets. Choose another folder.", name=name)
        )
    return path


def _local_zone(warnings: list[str]) -> tzinfo:
    try:
        return get_localzone()
    except (LookupError, ValueError, OSError):
        warnings.append(Notice("The computer's time zone is unknown, so UTC is used. Set timezone in config.toml."))
        return ZoneInfo("UTC")
