"""Reports every setting that the import has not read, and every file that it has not used."""

import os
import re
from pathlib import Path

from yabby.core.notices import Notice
from yabby.importers.openclaw.agent_list import AgentList
from yabby.importers.openclaw.channels.apps import SOURCE_APPS
from yabby.importers.openclaw.source_home import CONFIG_NAMES, SourceHome
from yabby.importers.report import comma_list

_OTHERWISE = (
    Notice("yabby has no such setting, or the value is of the wrong kind"),
    Notice("If you rely on it, see docs/start/settings.md."),
)
_SECTIONS = "|".join(app.section for app in SOURCE_APPS)
_CHAT_PLUGINS = {name for app in SOURCE_APPS for name in app.plugin_ids}
"""The plugins whose work yabby's own adapters do."""
# The first pattern that fits the start of a key says why it is left, and what to do.
_ADVICE = {
    r"meta|wizard|\$schema|update|logging|diagnostics|ui\b|agents\.ownership|models\.(mode|catalogRefresh)|"
    r"skills\.install|secrets|talk\.agentId": (Notice("They are about OpenClaw itself"), Notice("Nothing is needed.")),
    r"gateway": (
        Notice("yabby's gateway has its own token and port, 18800, and always serves the chat API"),
        Notice("Give your clients that port, and YABBY_GATEWAY_TOKEN from .env. `yabby open` shows the web app."),
    ),
    r"hooks\.internal|plugins": (
        Notice("OpenClaw's plugins and hooks do not run in yabby"),
        Notice("Look for a skill or an MCP server."),
    ),
    r"hooks": (
        Notice("yabby has /hooks/wake and /hooks/agent, and no mappings"),
        Notice("Set gateway.hook_token to use them."),
    ),
    rf"channels\.(?!(?:{_SECTIONS}|defaults)(?:\.|$))": (
        Notice("yabby has no such chat app"),
        Notice("Use another, or a package that adds it."),
    ),
    r"channels\..*requireMention": (
        Notice("In a group yabby answers only when mentioned"),
        Notice("Mention it, or reply to it."),
    ),
    r"channels\..*systemPrompt": (
        Notice("A chat has no prompt of its own"),
        Notice("Bind it to an agent whose SOUL.md says that."),
    ),
    r"session": (Notice("Each chat has its own session, which lasts until /new"), Notice("Say /new to start afresh.")),
    r"memory|agents\..*\.memory": (
        Notice("yabby searches notes with its own index and a local model"),
        Notice("For a hosted model, set memory.embeddings."),
    ),
    r".*\bsandbox": (Notice("yabby runs every command in its own sandbox"), Notice("`yabby doctor` shows which.")),
    r"tools|agents\..*\.tools|approvals|commands|.*modelPolicy": (
        Notice("yabby's gate decides such things, so any limit that they set does not hold as it did"),
        Notice("Tighten it with the agent's `deny`, approvals.always or /rule."),
    ),
    r"models\.providers\..*\.headers": (
        Notice("yabby sends a provider only its key"),
        Notice("If it needs more, use a proxy."),
    ),
    r"skills\.entries": (Notice("A skill gets only a key and variables"), Notice("Put what it needs in its `env`.")),
}
_OWN_FILES = re.compile(
    r"skills|agents|state|cron|credentials|\.env|logs|tmp|cache|completions|migration|plugin-skills|memory|"
    r"session-sqlite-.*|update-check\.json|config-.*\.key|.*\.(?:bak(?:\.\d+)?|last-good|lock|migrated)|\.DS_Store"
)
_FILES = {
    "exec-approvals.json": (
        Notice("yabby keeps no list of approved commands"),
        Notice("It asks before all of them if approvals.always has exec, and otherwise runs them in its sandbox."),
    ),
    "extensions": (Notice("OpenClaw's plugins do not run in yabby"), Notice("Look for a skill or an MCP server.")),
    "browser": (Notice("yabby's browser has its own profile"), Notice("Sign in again with `yabby browser login`.")),
}
_BY_HAND = Notice("Copy what you need of it into a workspace, before you delete OpenClaw's home.")


def report_unimported(source: SourceHome, agents: AgentList) -> None:
    report, groups = source.report, dict[tuple[str, str], list[str]]()
    for section in ("hooks", "channels", "talk"):  # opened, so that their parts get their own advice
        source.config[section].items()
    _pass_over_chat_plugins(source)
    for key in map(str, source.config.unread()):
        groups.setdefault(next((x for start, x in _ADVICE.items() if re.match(start, key)), _OTHERWISE), []).append(key)
    for (why, advice), keys in groups.items():
        report.skip(comma_list(keys), why, advice)

    used = {x.relative_to(source.root).parts[0] for x in source.used if source.root in x.parents}
    names = [x for x in _names(source.root) if x not in (*used, *CONFIG_NAMES) and not _OWN_FILES.fullmatch(x)]
    names = [x for x in names if not (_is_empty(source.root / x) or _has_only_chat_plugins(source.root / x))]
    for name in [each for each in names if each in _FILES]:
        report.skip(name, *_FILES[name])
    if rest := [each for each in names if each not in _FILES]:
        report.skip(
            Notice("{listed} in {path}", listed=comma_list(rest), path=source.root),
            Notice("No setting that was imported names them"),
            _BY_HAND,
        )
    if orphans := [x for x in _names(source.root / "agents") if x.lower() not in {each.id for each in agents.all}]:
        why = Notice("OpenClaw's settings no longer have these agents")
        report.skip(comma_list(f"agents/{x}" for x in orphans), why, Notice("Add them there, and import again."))
    if (source.root / "credentials/oauth.json").exists():
        report.skip(
            "credentials/oauth.json", Notice("yabby has no OAuth logins"), Notice("Run `yabby setup` with an API key.")
        )
    if any(source.state("exec_approvals_config")):
        report.skip(Notice("The approvals of commands"), *_FILES["exec-approvals.json"])
    if any(source.state("task_runs")) or _names(source.root / "cron/runs"):
        report.skip(
            Notice("The record of jobs' past runs"),
            Notice("yabby starts its own"),
            Notice("Keep OpenClaw's home if you want it."),
        )


def _pass_over_chat_plugins(source: SourceHome) -> None:
    """Count as used what only installs those plugins or turns them on."""
    plugins = source.config["plugins"]
    if not _CHAT_PLUGINS.intersection(re.findall(r"[\w-]+", repr(plugins.value))):
        return
    for name in _CHAT_PLUGINS:
        plugins["installs"][name].mark_read()
        plugins["entries"][name]["enabled"].flag()
    for entry in plugins["allow"].each():
        if str(entry.value) in _CHAT_PLUGINS:
            entry.mark_read()


def _has_only_chat_plugins(path: Path) -> bool:
    return path.name == "extensions" and all(x in _CHAT_PLUGINS or x.startswith(".") for x in _names(path))


def _is_empty(path: Path) -> bool:
    return path.is_dir() and not any(files for _, _, files in os.walk(path))


def _names(folder: Path) -> list[str]:
    return sorted(os.listdir(folder)) if os.access(f"{folder}/.", os.R_OK) else []
