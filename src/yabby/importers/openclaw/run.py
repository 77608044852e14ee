"""Runs an import's steps in order. The settings are drafted first, since all else depends on them, and saved late."""

import tempfile
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from datetime import tzinfo
from pathlib import Path
from zoneinfo import ZoneInfo

from yabby.config.home import Home
from yabby.config.loader import Config
from yabby.config.schema import zone_named
from yabby.core.errors import UsageError
from yabby.core.notices import Notice
from yabby.core.protocols import Clock
from yabby.core.secrets import Secrets
from yabby.core.skill_file import normalize_name
from yabby.importers.config_draft import ConfigDraft
from yabby.importers.openclaw.agent_list import AgentList
from yabby.importers.openclaw.agent_settings import import_agents
from yabby.importers.openclaw.channels.importer import ChannelImporter
from yabby.importers.openclaw.channels.senders import Senders
from yabby.importers.openclaw.conversations import ConversationImporter
from yabby.importers.openclaw.credentials import SecretFinder, import_variables
from yabby.importers.openclaw.heartbeat import Heartbeats
from yabby.importers.openclaw.jobs import JobImporter
from yabby.importers.openclaw.mcp import import_servers
from yabby.importers.openclaw.providers import ProviderImporter
from yabby.importers.openclaw.session_routing import chat_of
from yabby.importers.openclaw.skills import SkillImporter
from yabby.importers.openclaw.source_home import SourceHome
from yabby.importers.openclaw.transcripts import sessions_of
from yabby.importers.openclaw.unimported import report_unimported
from yabby.importers.openclaw.workspaces import copy_workspaces
from yabby.importers.report import ImportReport
from yabby.importers.target import ImportTarget
from yabby.net.search import KEY_NAMES
from yabby.store.old_imports import CORRECTED, correct_old_imports

_STOP = Notice(
    "Stop OpenClaw (`openclaw gateway stop`) before yabby's gateway runs. Otherwise the two take "
    "each other's messages on the same bots, and every job runs twice."
)


def import_openclaw(folder: str, environment: Mapping[str, str], clock: Clock, dry_run: bool = False) -> ImportReport:
    """Import the home in `folder`. Raises `YabbyError` if nothing can be done. Smaller faults are in the report."""
    report, home = ImportReport(notes=[_STOP]), Home.of(environment)
    with ExitStack() as exits:
        scratch = Path(exits.enter_context(tempfile.TemporaryDirectory(prefix="yabby-import-")))
        source = SourceHome(folder, environment, report, scratch, exits)
        if home.root.is_relative_to(source.root) or source.root.is_relative_to(home.root):
            raise UsageError(
                Notice("{path} and yabby's home, {other}, overlap. Keep them apart.", path=source.root, other=home.root)
            )
        target = ImportTarget(environment, clock, dry_run, report, scratch)
        exits.callback(target.store.close)
        if not dry_run:
            correct_old_imports(target.store, home.database, home.index, clock)
            target.store.mark_done(CORRECTED)  # what comes from now on is labelled rightly
        secrets = _import_all(source, target)
    return report.masked(secrets.mask)


def _import_all(source: SourceHome, target: ImportTarget) -> Secrets:
    draft, credentials, agents, senders = ConfigDraft(target), SecretFinder(source), AgentList(source), Senders(source)
    sessions = [each for agent in agents.all for each in sessions_of(source, agent)]
    heartbeats = Heartbeats(source, agents, _import_zone(source, agents, draft), target.clock.now())
    providers, skills = ProviderImporter(source, agents, credentials, draft), SkillImporter(source, agents)
    providers.run()
    import_agents(source, agents, providers, heartbeats, import_servers(source, credentials, draft), draft)
    group_chats = [chat for chat in map(chat_of, sessions) if chat and chat.is_group]
    ChannelImporter(source, agents, senders, credentials, draft).run(group_chats)
    skills.import_settings(credentials, draft)
    _import_search_key(source, credentials, draft)
    jobs = JobImporter(source, agents, providers)
    needed = {name for each in skills.found for name in each.file.needs.all_variables}
    import_variables(source, draft, source.expanded - needed)
    config = draft.finish()
    secrets = Secrets([*((name, value) for value, name in credentials.known.items()), *_own_secrets(config)])

    copy_workspaces(source, agents, heartbeats, config, target)
    skills.copy(target)
    ConversationImporter(source, senders, config, secrets, target).run(sessions)
    draft.save()  # from here a running gateway takes up the accounts, and finds their files and conversations
    jobs.run(config, secrets, {normalize_name(each.name) for each in skills.found}, target)

    heartbeats.check_chats(config.settings)
    _check_keys(source, agents, config)
    report_unimported(source, agents)
    return secrets


def _own_secrets(config: Config) -> list[tuple[str, str]]:
    found = [*config.saved.items(), *((f"{x.name} key", x.api_key or "") for x in config.providers.values())]
    return [(name, value) for name, value in found if config.secrets.mask(value) != value]


def _import_zone(source: SourceHome, agents: AgentList, draft: ConfigDraft) -> tzinfo:
    name = agents.defaults["userTimezone"].text()
    if name and draft.settings((), {"timezone": name}):
        source.report.add("time zone", name)
        with suppress(ValueError):
            return ZoneInfo(zone_named(name))
    return draft.before.timezone


def _import_search_key(source: SourceHome, credentials: SecretFinder, draft: ConfigDraft) -> None:
    search = source.config["tools"]["web"]["search"]
    for engine, name in KEY_NAMES.items():
        node = source.config["plugins"]["entries"][engine]["config"]["webSearch"]["apiKey"]
        if (search["provider"].value or "brave") == engine:
            node = node or search["apiKey"]
            search["provider"].mark_read()
        if (secret := credentials.secret(node, name)) and secret.value:
            draft.variable(name, secret.value)


def _check_keys(source: SourceHome, agents: AgentList, config: Config) -> None:
    for agent in agents.all:
        table = config.agents.get(agent.name)
        provider = config.providers.get(table.model.partition("/")[0].lower()) if table and table.model else None
        if provider and provider.needs_key and not provider.api_key:
            advice = Notice("Run: yabby secrets set {key}", key=provider.key_names[0])
            source.report.skip(
                Notice("An API key for {name}", name=provider.name), Notice("OpenClaw's home has none"), advice
            )
