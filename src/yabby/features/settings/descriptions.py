"""Gives each setting a name in plain words, and says which changes to it loosen a protection."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from yabby.config.setting_keys import SettingKey
from yabby.core.notices import Notice

Test = Callable[[Any, Any], bool]
"""Takes the old and the new value. None is a value that is not set."""


@dataclass(frozen=True)
class SettingDescription:
    title: Notice
    loosens: Test | None = None
    risk: Notice | None = None
    """What could then happen, as a clause."""

    def risk_of(self, old: object, new: object) -> Notice | None:
        return self.risk if self.loosens and self.loosens(old, new) else None


def description_of(key: SettingKey) -> SettingDescription:
    return DESCRIPTIONS[".".join(key.pattern)]


def _changed(old: Any, new: Any) -> bool:
    return True


def _given(old: Any, new: Any) -> bool:
    return bool(new)


def _raised(old: Any, new: Any) -> bool:
    return old is None or new is None or new > old


def _lowered(old: Any, new: Any) -> bool:
    return old is None or new is None or new < old


def _grown(old: Any, new: Any) -> bool:
    return bool(set(new) - set(old))


def _widened(old: Any, new: Any) -> bool:
    """For a list of patterns, in which "*" covers all."""
    return "*" not in old and _grown(old, new)


def _allows_more(old: Any, new: Any) -> bool:
    """Naming a setup tool counts even beside "*", since the owners of other agents get those tools only by name."""
    named = {each.lower() for each in set(new) - set(old)}
    return _widened(old, new) or bool(named & {"settings", "secrets", "skills", "install"})


def _shrunk(old: Any, new: Any) -> bool:
    return "*" not in new and bool(set(old) - set(new))


def _other_than(*safe: object) -> Test:
    return lambda old, new: new not in safe


def _hosted(old: Any, new: Any) -> bool:
    return str(new).partition("/")[0].lower() not in ("local", "off", "auto")


_SPENDS = Notice("it could spend more before it is stopped")
_SENDS_CHATS = Notice("your conversations and the provider's key would go to that address")
_SENDS_LOGIN = Notice("the account's key or password would go to that address")
_READS = Notice("the agent could read more of your files")
_HAS_MORE = Notice("the agent could use more tools or skills")
_TAKES_MORE = Notice("a command could take more of this computer")
_LETS_IN = Notice("more people could talk to the agent")
_OTHER_AGENT = Notice("those who write there would reach another agent, with its files and memory")
_RUNS = Notice("a program would run outside the sandbox, with all your rights")
_ASKS_LESS = Notice("calls that ask you now would go ahead without asking")
_OPENS = Notice("more could reach the gateway")
_UNREVIEWED = Notice("the agent would get skills from another source")
_SKILL_GETS = Notice("the skill's commands would get more than they have now")
_HEARD = Notice("what is spoken would go to that provider")

_ROWS: dict[str, Notice | tuple[Notice, Test, Notice]] = {
    "timezone": Notice("Time zone"),
    "language": Notice("Language"),
    "sandbox": (Notice("Sandbox"), _other_than("auto"), Notice("commands could run with a weaker sandbox, or none")),
    "undo_megabytes": (Notice("Room for undo, in MB"), _lowered, Notice("fewer changes could be undone")),
    "providers.*.api": Notice("Kind of API"),
    "providers.*.base_url": (Notice("The provider's address"), _given, _SENDS_CHATS),
    "providers.*.api_key": Notice("API key"),
    "providers.*.context_window": Notice("Context window, in tokens"),
    "providers.*.max_output_tokens": Notice("Longest reply, in tokens"),
    "providers.*.input_price": (Notice("Price of a million tokens sent"), _lowered, _SPENDS),
    "providers.*.cached_price": (Notice("Price of a million cached tokens"), _lowered, _SPENDS),
    "providers.*.output_price": (Notice("Price of a million tokens written"), _lowered, _SPENDS),
    "agents.*.model": Notice("Model"),
    "agents.*.fallbacks": Notice("Models to fall back on"),
    "agents.*.max_steps": (Notice("Most steps in a turn"), _raised, _SPENDS),
    "agents.*.max_cost": (Notice("Most US dollars in a turn"), _raised, _SPENDS),
    "agents.*.max_tokens": (Notice("Most tokens in a turn"), _raised, _SPENDS),
    "agents.*.workspace": (
        Notice("Workspace"),
        _changed,
        Notice("the agent would take its identity, memory and instructions from another folder, and work there"),
    ),
    "agents.*.heartbeat": Notice("Time between heartbeats"),
    "agents.*.active_hours": Notice("Hours in which the heartbeat runs"),
    "agents.*.heartbeat_model": Notice("The heartbeat's model"),
    "agents.*.reflection": Notice("Time of the nightly reflection"),
    "agents.*.learning": Notice("It may propose skills, and offer to archive unused ones"),
    "agents.*.child_model": Notice("The sub-agents' model"),
    "agents.*.max_children": (Notice("Most sub-agents at once"), _raised, _SPENDS),
    "agents.*.daily_cost": (Notice("Most US dollars a day for unattended work"), _raised, _SPENDS),
    "agents.*.daily_tokens": (Notice("Most tokens a day for unattended work"), _raised, _SPENDS),
    "agents.*.folders": (
        Notice("Folders to work in"),
        _grown,
        Notice("the agent could read and change more of your files"),
    ),
    "agents.*.read_only_folders": (Notice("Folders to read"), _grown, _READS),
    "agents.*.memory_folders": (Notice("More folders of notes"), _grown, _READS),
    "agents.*.allow": (Notice("Tools that it has"), _allows_more, _HAS_MORE),
    "agents.*.deny": (Notice("Tools that it may not use"), _shrunk, _HAS_MORE),
    "agents.*.skills": (Notice("Skills that it has"), _widened, _HAS_MORE),
    "approvals.always": (Notice("Tools that always ask"), _shrunk, _ASKS_LESS),
    "commands.memory_megabytes": (Notice("A command's memory, in MB"), _raised, _TAKES_MORE),
    "commands.processes": (Notice("A command's processes"), _raised, _TAKES_MORE),
    "commands.disk_megabytes": (Notice("A command's disk space, in MB"), _raised, _TAKES_MORE),
    "commands.cache_megabytes": (Notice("Room for commands' caches, in MB"), _raised, _TAKES_MORE),
    "gateway.host": (
        Notice("Address that the gateway listens on"),
        _other_than("127.0.0.1", "localhost", "::1"),
        Notice("other computers could reach the gateway"),
    ),
    "gateway.port": Notice("The gateway's port"),
    "gateway.token": (Notice("The gateway's token"), _given, Notice("whoever knows the token could act as you")),
    "gateway.hook_token": (Notice("The webhooks' token"), _given, _OPENS),
    "gateway.allow_origins": (Notice("Sites that may call the gateway"), _grown, _OPENS),
    "memory.embeddings": (
        Notice("Model for searching by meaning"),
        _hosted,
        Notice("all your notes would go to that provider"),
    ),
    "memory.lexical_weight": Notice("Weight of matching words in a search"),
    "memory.semantic_weight": Notice("Weight of a like meaning in a search"),
    "memory.recall_characters": Notice("Characters of old notes with each message"),
    "web.allow_private": (
        Notice("Private addresses that it may reach"),
        _grown,
        Notice("the agent could reach more of this computer or your own network"),
    ),
    "web.search": Notice("Search engine"),
    "web.search_url": (
        Notice("The search engine's address"),
        _given,
        Notice("searches and their key would go to that address"),
    ),
    "web.api_key": Notice("The search engine's key"),
    "channels.*.*.token": Notice("Bot token"),
    "channels.*.*.secret": Notice("The app's secret"),
    "channels.*.*.app_id": Notice("The app's id"),
    "channels.*.*.app_token": Notice("The app-level token"),
    "channels.*.*.encrypt_key": Notice("The webhook's encryption key"),
    "channels.*.*.api_base": (
        Notice("The chat app's server"),
        _given,
        Notice("that server would get the bot's key and all its messages"),
    ),
    "channels.*.*.owners": (
        Notice("Owners"),
        _grown,
        Notice("a new owner could read everything and command the agent"),
    ),
    "channels.*.*.guests": (Notice("Guests"), _grown, _LETS_IN),
    "channels.*.*.groups": (Notice("Groups"), _grown, _LETS_IN),
    "channels.*.*.agent": (Notice("Agent that answers there"), _changed, _OTHER_AGENT),
    "channels.*.*.chats.*": (Notice("Agent that answers in one chat"), _changed, _OTHER_AGENT),
    "channels.*.*.options.*": Notice("An option of the chat app"),
    "skills.folders": (Notice("More folders of skills"), _grown, _UNREVIEWED),
    "skills.hub": (Notice("Registry of skills"), _changed, _UNREVIEWED),
    "skills.entries.*.enabled": (Notice("The skill is on"), _other_than(False), _HAS_MORE),
    "skills.entries.*.hosts": (Notice("Hosts that the skill may reach"), _changed, _SKILL_GETS),
    "skills.entries.*.api_key": (Notice("The skill's key"), _given, _SKILL_GETS),
    "skills.entries.*.env.*": (Notice("A variable that the skill's commands can see"), _given, _SKILL_GETS),
    "skills.entries.*.folders": (Notice("Folders that the skill can read"), _grown, _READS),
    "mcp.*.command": (Notice("Program"), _given, _RUNS),
    "mcp.*.args": (Notice("The program's arguments"), _changed, _RUNS),
    "mcp.*.env.*": (Notice("A variable of the program"), _given, _RUNS),
    "mcp.*.cwd": (Notice("Folder that it runs in"), _changed, _RUNS),
    "mcp.*.url": (
        Notice("The server's address"),
        _given,
        Notice("calls and any key of the server would go to that address"),
    ),
    "mcp.*.headers.*": Notice("A header of each request"),
    "mcp.*.oauth_client_id": Notice("The OAuth client's id"),
    "mcp.*.oauth_client_secret": Notice("The OAuth client's secret"),
    "mcp.*.oauth_issuer": (Notice("Where you sign in"), _changed, Notice("that site gets the OAuth client's secret")),
    "mcp.*.description": Notice("What it is for"),
    "mcp.*.account": (Notice("What it acts on, for rules"), _shrunk, Notice("your rules could miss its calls")),
    "mcp.*.agents": (Notice("Agents that have it"), _widened, _HAS_MORE),
    "mcp.*.enabled": (Notice("The server is on"), _given, _HAS_MORE),
    "mcp.*.timeout": Notice("Seconds for a call"),
    "mcp.*.look": (Notice("Its tools that only read"), _grown, _ASKS_LESS),
    "mcp.*.undoable": (Notice("Its tools whose changes you can put back"), _grown, _ASKS_LESS),
    "mcp.*.reach_out": (Notice("Its tools that send something"), _grown, _ASKS_LESS),
    "mcp.*.irreversible": (Notice("Its tools that cannot be undone"), _shrunk, _ASKS_LESS),
    "browser.program": (Notice("The browser's program"), _given, _RUNS),
    "browser.visible": Notice("The browser's window is shown"),
    "browser.sandbox": (
        Notice("The browser's own sandbox"),
        _other_than(True),
        Notice("a harmful page could more easily break out of the browser"),
    ),
    "browser.idle": Notice("How long unused tabs stay open"),
    "screen.enabled": (
        Notice("The agent may look at the screen"),
        _given,
        Notice("all that your screen shows could go to the model"),
    ),
    "screen.display": Notice("The display to look at"),
    "images.model": Notice("Model for pictures"),
    "images.price": (Notice("Price of a picture"), _lowered, _SPENDS),
    "speech.tts": (Notice("Model for speaking"), _hosted, _HEARD),
    "speech.transcribe": (Notice("Model for hearing"), _hosted, _HEARD),
    "speech.voices.*": Notice("Voice"),
    "speech.voice_notes": Notice("Voice notes are turned into words"),
    "speech.price": (Notice("Price of a minute of speech"), _lowered, _SPENDS),
    "mail.address": (Notice("Mail address"), _given, Notice("the agent could read that mailbox")),
    "mail.name": Notice("The sender's name"),
    "mail.username": Notice("Name to log in with"),
    "mail.password": Notice("App password"),
    "mail.imap": (Notice("Server for reading mail"), _given, _SENDS_LOGIN),
    "mail.smtp": (Notice("Server for sending mail"), _given, _SENDS_LOGIN),
    "calendars.*.url": (
        Notice("The calendar's address"),
        _given,
        Notice("the agent could read that calendar, and any password would go there"),
    ),
    "calendars.*.username": Notice("Name to log in with"),
    "calendars.*.password": Notice("App password"),
    "calendars.*.email": Notice("Your address in invitations"),
    "calendars.*.default": Notice("Calendar for new events"),
    "calendars.*.google": Notice("It is your Google account"),
}
DESCRIPTIONS = {
    pattern: SettingDescription(*row) if isinstance(row, tuple) else SettingDescription(row)
    for pattern, row in _ROWS.items()
}
