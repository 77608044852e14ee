"""The schema of config.toml. scripts/reference.py makes the manual's page from the line under each key."""

import os
import re
import shlex
from collections.abc import Callable
from datetime import timedelta
from difflib import get_close_matches
from functools import cache
from typing import Annotated, Any, Literal, Self
from unicodedata import normalize
from urllib.parse import urlsplit
from zoneinfo import available_timezones

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, field_validator, model_validator

from yabby.channels.specs import phone_number
from yabby.config.mail_server import MailServer
from yabby.config.owner_language import language_named
from yabby.core.errors import UsageError
from yabby.core.journal.limits import Limits
from yabby.core.language import times
from yabby.core.language.schedule_text import parse_active_hours
from yabby.core.language.short_answers import INTERVAL_NAMES, SWITCH_OFF, SWITCH_ON, TIME_ZONE_CITIES
from yabby.core.language.speech import language_code
from yabby.core.language.times import minute_of_day
from yabby.core.memory import SearchWeights
from yabby.core.notices import Notice
from yabby.core.text import matches_any
from yabby.models.providers import Api
from yabby.net.search import Engine
from yabby.sandbox.limits import ResourceLimits

OFF = "off"
SECRET_KEYS = ("api_key", "token", "hook_token", "secret", "password", "app_token", "encrypt_key")
SECRET_NAME = re.compile(r"(?:^|_)(?:API_?KEY|KEY|TOKEN|SECRET|PASSWORD|PASSWD|CREDENTIALS?)$", re.I)


def is_secret_name(name: str) -> bool:
    """Whether a variable or a header that the settings give to a skill or a server holds a secret."""
    name = name.replace("-", "_")
    return bool(SECRET_NAME.search(name) or re.search(r"(?:^|_)(?:authorization|cookie|pass|pat)$", name, re.I))


def _folded(value: Any) -> Any:
    return value.strip().lower() if isinstance(value, str) else value


def _joined(value: Any) -> Any:
    return ", ".join(map(str, value)) if isinstance(value, list) else value


def _language_code(value: Any) -> Any:
    return language_named(value) if isinstance(value, str) else value


@cache
def _zones() -> dict[str, str]:
    """Return the time zones by their names in lower case. Listing them opens some 600 files."""
    return {each.lower(): each for each in available_timezones()}


def zone_named(name: str) -> str:
    if found := _zones().get(name.lower().replace(" ", "_")):
        return found
    if offset := re.fullmatch(r"(?:utc|gmt)? ?([+-])0?(\d\d?)(?::?00)?", name.lower()):
        backward = f"Etc/GMT{'-' if offset[1] == '+' else '+'}{offset[2]}"  # those names have the opposite sign
        advice = Notice(
            "Name a zone like 'Asia/Shanghai' or, for that very offset, {backward}", backward=repr(backward)
        )
        raise ValueError(Notice("{name} is an offset. {advice}", name=repr(name), advice=advice))
    example = zone_of_city(name) or _nearest_zone(name) or "Asia/Shanghai"
    raise ValueError(
        Notice("{name} is not a time zone. Write it like {example}", name=repr(name), example=repr(example))
    )


def _nearest_zone(name: str) -> str | None:
    """Return the zone whose city is spelled most like the end of `name`. The region is often wrong too."""
    cities = {lower.rpartition("/")[2]: zone for lower, zone in sorted(_zones().items(), reverse=True)}
    city = name.lower().rpartition("/")[2].strip()
    near = get_close_matches(TIME_ZONE_CITIES.get(city, city).replace(" ", "_"), cities, 1, 0.7)
    return cities[near[0]] if near else None


def zone_of_city(name: str) -> str | None:
    ending = f"/{TIME_ZONE_CITIES.get(name.lower(), name.lower()).replace(' ', '_')}"
    return min((zone for lower, zone in _zones().items() if lower.endswith(ending)), default=None)


def _switch(usual: str) -> Callable[[Any], Any]:
    words = dict.fromkeys(SWITCH_OFF, OFF)
    words |= dict.fromkeys(SWITCH_ON, usual) | INTERVAL_NAMES
    return lambda value: words.get(str(value).strip().lower(), str(value))


def _time_of_day(text: str) -> str:
    if text != OFF and minute_of_day(text) is None:
        raise ValueError(Notice('must be a time of day such as "03:00", or "off"'))
    return text


def _length_of_time(text: str) -> str:
    try:
        times.parse_duration(text)
    except UsageError:
        raise ValueError(Notice('must be a length of time such as "5m"')) from None
    return text


def _mail_address(text: str) -> str:
    if not re.fullmatch(r"[\w.+=#&'-]+@[\w.-]+", text, re.A):
        raise ValueError(Notice("must be a bare address, such as sam@example.org"))
    return text


def _url(text: str) -> str:
    parts = urlsplit(text)
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0 or re.search(r"\s", text):
        raise ValueError(Notice("must be an address that starts with http:// or https://"))
    return text


def _calendar_url(text: str) -> str:
    try:
        _url(re.sub(r"(?i)^webcals?:", "https:", text))
    except ValueError:  # the parser's own message can quote the address, which is a secret
        raise ValueError(Notice("must be an address that starts with https://, http:// or webcal://")) from None
    return text


def _ids(entries: list[str]) -> list[str]:
    """Split the entries into ids. One string may hold several, as when it comes from a variable."""
    return [each for entry in entries for each in re.findall(r"[^\s,;、]+", normalize("NFKC", entry))]


def _origins(entries: list[str]) -> list[str]:
    """Spell origins as a browser sends them: with a scheme, and without a path or the scheme's usual port."""
    found = []
    for each in map(str.lower, entries):
        scheme, _, rest = each.rpartition("://")
        host = rest.partition("/")[0].removesuffix(":80" if scheme == "http" else ":443")
        found += [each] if each == "*" else [f"{scheme or 'https'}://{host}"]
    return found


def _accounts(kind: str, tables: Any) -> Any:
    if isinstance(tables, dict) and (loose := [key for key, each in tables.items() if not isinstance(each, dict)]):
        raise ValueError(
            Notice("{loose} belongs under a heading like [channels.{kind}.default]", loose=loose[0], kind=kind)
        )
    if kind == "whatsapp" and isinstance(tables, dict):
        return {name: {key: _phone_numbers(key, x) for key, x in table.items()} for name, table in tables.items()}
    return tables


def _phone_numbers(key: str, value: Any) -> Any:
    if key in ("owners", "guests"):
        entries = map(str, value if isinstance(value, list) else [value])
        return [phone_number(each) for entry in entries for each in re.split("[,;、，；]", entry)]
    return {phone_number(chat): x for chat, x in value.items()} if key == "chats" and isinstance(value, dict) else value


Strings = Annotated[list[str], BeforeValidator(lambda value: value if isinstance(value, list) else [value])]
Ids = Annotated[Strings, AfterValidator(_ids)]
Url = Annotated[str, AfterValidator(_url)]
Price = Annotated[float, Field(ge=0)]


class SettingsTable(BaseModel):
    model_config = ConfigDict(frozen=True, coerce_numbers_to_str=True, str_strip_whitespace=True, defer_build=True)


class ProviderTable(SettingsTable):
    """What is left out comes from the built-in provider of the same name, if there is one."""

    api: Annotated[Api, BeforeValidator(_folded)] | None = None
    """The wire format. By default openai-chat."""
    base_url: Url | None = None
    """The API's address. A provider of your own needs one."""
    api_key: str | None = None
    """Its key, usually as `${NAME}`."""
    context_window: int | None = Field(default=None, ge=2_000)
    """The tokens that its models can take. By default 128,000."""
    max_output_tokens: int | None = Field(default=None, gt=0)
    """The longest reply. By default the server's limit, and 32,000 for the anthropic API."""
    input_price: Price | None = None
    """US dollars per million tokens sent. By default from a price list, else assumed for a hosted model."""
    cached_price: Price | None = None
    """US dollars per million cached tokens. By default `input_price`."""
    output_price: Price | None = None
    """US dollars per million tokens written. By default from that price list."""


class AgentTable(SettingsTable):
    model: str | None = None
    """As provider/model. By default by the API key that is set, else the embedded model."""
    fallbacks: Strings = []
    """The models to try, in order, when that one fails."""
    max_steps: int = Field(default=Limits.steps, gt=0)
    """Model replies per turn."""
    max_cost: float = Field(default=Limits.cost, gt=0)
    """US dollars per turn."""
    max_tokens: int = Field(default=Limits.tokens, gt=0)
    """Uncached tokens per turn, which also limits models that cost nothing."""
    workspace: str | None = None
    """Its folder, relative to the home. By default `workspace`, or for other agents `workspace-ID`."""
    heartbeat: Annotated[str, BeforeValidator(_switch("30m"))] = "30m"
    """How often it looks at HEARTBEAT.md, or "off"."""
    active_hours: Annotated[str, BeforeValidator(_joined)] = "00:00-24:00"
    """When the heartbeat runs: a range, which may span midnight, or several, with commas or as a list."""
    heartbeat_model: str | None = None
    """The heartbeat's model. By default the agent's."""
    reflection: Annotated[str, BeforeValidator(_switch("03:00")), AfterValidator(_time_of_day)] = "03:00"
    """The time of day at which it writes its diary and tends MEMORY.md, or "off"."""
    learning: bool = True
    """Whether the reflection may propose skills, and offer to archive unused skills and tools."""
    child_model: str | None = None
    """The sub-agents' model. By default their parent's."""
    max_children: int = Field(default=8, gt=0)
    """How many sub-agents run at once, and how many model calls its unattended work makes at once."""
    daily_cost: float = Field(default=5.0, ge=0)
    """US dollars a day for unattended work."""
    daily_tokens: int = Field(default=2_000_000, ge=0)
    """Uncached tokens a day for unattended work."""
    folders: Strings = []
    """Your folders that it may work in, such as "~/projects/site"."""
    read_only_folders: Strings = []
    """Your folders that it and its commands may read, and not change."""
    memory_folders: Strings = []
    """More notes to search, such as "~/notes"."""
    allow: Strings = ["*"]
    """The tools that it has, as names or patterns."""
    deny: Strings = []
    """The tools that it has not, such as "web_*"."""
    skills: Strings = ["*"]
    """The skills that it has, as names or patterns."""

    def allows(self, *names: str) -> bool:
        """Whether the agent has a tool that goes by any of these names."""
        known = [each for each in names if each]
        return any(matches_any(x, self.allow) for x in known) and not any(matches_any(x, self.deny) for x in known)


def heartbeat_of(table: AgentTable) -> timedelta | None:
    """Return the heartbeat's interval, or None if it is off. A `UsageError` starts with the key that is wrong."""
    if table.heartbeat == OFF:
        return None
    try:
        parse_active_hours(table.active_hours)
        interval = times.parse_duration(table.heartbeat)
    except ValueError as error:
        raise UsageError(Notice("active_hours {why}.", why=error)) from None
    except UsageError:
        raise UsageError(Notice('heartbeat must be a length of time such as "30m", or "off".')) from None
    return max(interval, timedelta(seconds=1)) if interval else None


class GatewayTable(SettingsTable):
    host: str = "127.0.0.1"
    """The address that it listens on. YABBY_GATEWAY_HOST takes its place. A change needs a restart."""
    port: int = Field(default=18800, ge=0, le=65535)
    """Its port; 0 takes any free one. A change needs a restart."""
    token: str | None = None
    """The bearer token for HTTP. By default YABBY_GATEWAY_TOKEN, which is made at the first start."""
    hook_token: str | None = None
    """A token that opens only the webhooks."""
    allow_origins: Annotated[Strings, AfterValidator(_origins)] = []
    """Sites whose pages may call it, and names that it is reached by, such as "https://chat.example"."""


class ApprovalsTable(SettingsTable):
    always: Strings = []
    """Tools that ask before every call, such as "exec", or "*" for all."""


class CommandsTable(SettingsTable):
    memory_megabytes: int | None = Field(default=ResourceLimits.memory_megabytes, gt=0, le=2**40)
    """The memory that a command may use. By default three quarters of the computer's."""
    processes: int = Field(default=ResourceLimits.processes, gt=0, le=2**22)
    """How many processes and threads it may run at once."""
    disk_megabytes: int = Field(default=ResourceLimits.disk_megabytes, gt=0, le=2**40)
    """How much it may add to a disk. It can never fill one."""
    cache_megabytes: int = Field(default=20_000, gt=0, le=2**40)
    """The room for one agent's caches, installed packages and /tmp folders. What is over it is deleted."""

    @property
    def limits(self) -> ResourceLimits:
        return ResourceLimits(self.memory_megabytes, self.processes, self.disk_megabytes)


class WebTable(SettingsTable):
    allow_private: Strings = []
    """Private addresses that it may reach: host:port, a host, or a network such as "198.18.0.0/15"."""
    search: Annotated[Engine, BeforeValidator(_folded)] | None = None
    """The engine. By default by `search_url`, BRAVE_API_KEY or TAVILY_API_KEY, else keyless."""
    search_url: Url | None = None
    """SearXNG's address, or another for Brave or Tavily."""
    api_key: str | None = None
    """In place of the engine's usual variable."""


class MemoryTable(SettingsTable):
    embeddings: str = "local"
    """"local", "off", or provider/model for a provider that has embeddings."""
    lexical_weight: float = Field(default=SearchWeights.lexical, ge=0, allow_inf_nan=False)
    """How much matching words count in a search."""
    semantic_weight: float = Field(default=SearchWeights.semantic, ge=0, allow_inf_nan=False)
    """How much a like meaning counts."""
    recall_characters: int = Field(default=1_500, ge=0)
    """How much of old notes comes with each message; 0 turns recall off."""


class ChannelTable(SettingsTable):
    token: str | None = None
    """The bot's token."""
    secret: str | None = None
    """The secret of LINE, Feishu, Lark, WeCom, DingTalk or QQ."""
    app_id: str | None = None
    """The id of the app or the bot, for Feishu, Lark, WeCom, DingTalk or QQ."""
    app_token: str | None = None
    """Slack's app-level token."""
    encrypt_key: str | None = None
    """For Feishu or Lark. With it, events come by webhook instead of the socket."""
    api_base: Url | None = None
    """Another server in place of the app's own."""
    owners: Ids = []
    """The ids, not the user names, of those who have all rights."""
    guests: Ids = []
    """The ids of those who may chat, and get nothing private."""
    groups: Ids = []
    """The ids of the groups in which it answers when mentioned."""
    agent: str = "main"
    """The agent that answers there."""
    chats: dict[str, str] = {}
    """The agent of single chats, by id or by CHAT:THREAD."""
    options: dict[str, str] = {}
    """For the adapter: see the app's page."""


class SkillEntry(SettingsTable):
    enabled: bool | None = None
    """`false` turns the skill off."""
    hosts: Strings = []
    """The hosts of its profile, in place of those that the skill names."""
    api_key: str | None = None
    """The value of its primaryEnv, which its commands use without seeing."""
    env: dict[str, str] = {}
    """Variables that its commands see as they are."""
    folders: Strings = []
    """More folders that its commands can read."""


class SkillsTable(SettingsTable):
    folders: Strings = []
    """More folders to look for skills in."""
    hub: Url = "https://clawhub.ai"
    """Where `yabby skills search` and `install` look."""
    entries: dict[str, SkillEntry] = {}
    """The settings of one skill."""


class McpTable(SettingsTable):
    command: str | None = None
    """The program of a stdio server. Give either this or `url`."""
    args: Strings = []
    """Its arguments. Without any, `command` is split as a shell would."""
    env: dict[str, str] = {}
    """Its variables."""
    cwd: str = "."
    """The folder that it runs in, relative to the home."""
    url: Url | None = None
    """The address of a server that speaks streamable HTTP or SSE."""
    headers: dict[str, str] = {}
    """Sent with each request to that address. With an `Authorization` header, yabby does not sign in."""
    oauth_client_id: str | None = None
    """For a server at which yabby cannot register itself: your own client's id, or its metadata document's address."""
    oauth_client_secret: str | None = None
    """That client's secret, if it has one."""
    oauth_issuer: Url | None = None
    """The authorization server at which that client is registered."""
    description: str = ""
    """What it is for. It is named beside a message that this may fit."""
    account: Strings = []
    """What it acts on, for rules: mail, calendar, files or any other word."""
    agents: Strings = ["*"]
    """The agents that have it, as names or patterns."""
    enabled: bool = True
    """`false` keeps the table, and leaves the server out."""
    timeout: float = Field(default=120, gt=0, le=86_400)
    """Seconds for a call. They start again whenever the server reports progress."""
    look: Strings = []
    """Its tools that only read, as names or patterns."""
    undoable: Strings = []
    """Those that change what you can put back yourself."""
    reach_out: Strings = []
    """Those that send something, or fetch an address of the model's choosing."""
    irreversible: Strings = []
    """Those that do anything else. A tool in none of these lists counts as one."""

    @model_validator(mode="after")
    def _has_one_way(self) -> Self:
        if bool(self.command) == bool(self.url):
            raise ValueError(Notice("needs either a command or a url"))
        if self.command and not self.args and not os.path.exists(os.path.expanduser(self.command)):
            shlex.split(self.command)
        if self.oauth_client_id and not (self.oauth_issuer or self.oauth_client_id.startswith("https://")):
            raise ValueError(Notice("needs an oauth_issuer beside its oauth_client_id"))
        return self

    def serves(self, agent: str | None) -> bool:
        """Whether the server is on, and the agent has it. None stands for any agent."""
        return self.enabled and (not agent or matches_any(agent, self.agents))


class BrowserTable(SettingsTable):
    program: str | None = None
    """A name or a path. By default the first of Chrome, Chromium and Edge that is found."""
    visible: bool = False
    """Whether its window is shown."""
    sandbox: bool = True
    """Chromium's own sandbox. It is off for root."""
    idle: Annotated[str, AfterValidator(_length_of_time)] = "5m"
    """How long a session's tabs stay open unused."""


class ScreenTable(SettingsTable):
    enabled: bool = False
    """Whether the agent may look at the desktop."""
    display: str | None = None
    """X11's display. By default DISPLAY, which a service may lack."""


class ImagesTable(SettingsTable):
    model: str | None = None
    """"gemini", "openai" or provider/model. By default the first of those two that has a key."""
    price: Price = 0.10
    """US dollars that a picture is counted as."""


class SpeechTable(SettingsTable):
    tts: str = "auto"
    """"local", "gemini" or provider/model. "auto" is local if that is installed, else a provider with a key."""
    transcribe: str = "auto"
    """As `tts`, and also "openai", or a Whisper model such as "local/openai/whisper-base"."""
    voices: Annotated[dict[str, str], AfterValidator(lambda x: {language_code(key): x[key] for key in x})] = {}
    """By language: piper's names, .onnx files, or the provider's names."""
    voice_notes: bool = True
    """Whether voice notes are turned into words."""
    price: Price = 0.02
    """US dollars that a hosted minute is counted as."""


class MailTable(SettingsTable):
    address: Annotated[str, AfterValidator(_mail_address)] | None = None
    """The account's address."""
    name: str = ""
    """The sender's name on what it sends."""
    username: str | None = None
    """The name to log in with. By default the address."""
    password: str | None = None
    """An app password. By default MAIL_PASSWORD."""
    imap: Annotated[str, AfterValidator(lambda text: MailServer.named("imap", text) and text)] | None = None
    """As host or host:port, by default port 993. It is known for Gmail, QQ and some others."""
    smtp: Annotated[str, AfterValidator(lambda text: MailServer.named("smtp", text) and text)] | None = None
    """The same for sending, by default port 465."""


class CalendarTable(SettingsTable):
    url: Annotated[str, AfterValidator(_calendar_url)] | None = None
    """An ICS feed, which may start with webcal://, or with `username` a CalDAV server or one of its calendars."""
    username: str | None = None
    """The name to log in with."""
    password: str | None = None
    """An app password, usually as `${NAME}`."""
    email: Annotated[str, AfterValidator(_mail_address)] | None = None
    """Your own address in invitations, if the server and `username` do not tell."""
    default: str | None = None
    """The title of this account's calendar that new events go to, if several can be written to."""
    google: bool = False
    """Whether it is the account of `yabby google login --calendar`, which needs no `url`."""

    @property
    def http_url(self) -> str:
        return re.sub(r"(?i)^webcals?:", "https:", self.url or "")

    @property
    def is_feed(self) -> bool:
        return not self.google and (not self.username or urlsplit(self.http_url).path.lower().endswith(".ics"))

    @model_validator(mode="after")
    def _has_an_address(self) -> Self:
        if not (self.username if self.google else "url" in self.model_fields_set):
            raise ValueError(Notice("needs a url, or for Google a username"))
        return self


class Settings(SettingsTable):
    timezone: Annotated[str, AfterValidator(zone_named)] | None = None
    """Such as "Asia/Shanghai". By default the computer's."""
    language: Annotated[Literal["auto", "en", "zh-Hans", "zh-Hant"], BeforeValidator(_language_code)] = "auto"
    """The language of yabby's own messages. With auto, it is the one that you write in."""
    sandbox: Annotated[Literal["auto", "bubblewrap", "landlock", "seatbelt", "none"], BeforeValidator(_folded)] = "auto"
    """What commands run in. With none, each asks first."""
    undo_megabytes: float = Field(default=2000, gt=0)
    """The room for all copies that undo keeps: half for files as they are, half for earlier versions."""
    providers: dict[str, ProviderTable] = {}
    """Where models are served."""
    agents: dict[str, AgentTable] = {}
    """An agent. The one named main needs no table."""
    approvals: ApprovalsTable = Field(default_factory=ApprovalsTable)
    """What asks, on top of what the gate asks for."""
    commands: CommandsTable = Field(default_factory=CommandsTable)
    """The limits of one command, with all that it starts."""
    gateway: GatewayTable = Field(default_factory=GatewayTable)
    """The resident process."""
    memory: MemoryTable = Field(default_factory=MemoryTable)
    """Search and recall."""
    web: WebTable = Field(default_factory=WebTable)
    """Searching and fetching."""
    channels: dict[str, dict[str, ChannelTable]] = {}
    """An account in a chat app."""
    skills: SkillsTable = Field(default_factory=SkillsTable)
    """Where skills come from."""
    mcp: dict[str, McpTable] = {}
    """An MCP server."""
    browser: BrowserTable = Field(default_factory=BrowserTable)
    """The agent's own browser."""
    screen: ScreenTable = Field(default_factory=ScreenTable)
    """The `screen` tool."""
    images: ImagesTable = Field(default_factory=ImagesTable)
    """The `image_generate` tool."""
    speech: SpeechTable = Field(default_factory=SpeechTable)
    """Speaking and hearing."""
    mail: MailTable = Field(default_factory=MailTable)
    """The account of the `mail` tool."""
    calendars: dict[str, CalendarTable] = {}
    """A feed or an account of the `calendar` tool."""

    @field_validator("channels", mode="before")
    @classmethod
    def _has_accounts(cls, kinds: Any) -> Any:
        return {kind: _accounts(kind, each) for kind, each in kinds.items()} if isinstance(kinds, dict) else kinds
