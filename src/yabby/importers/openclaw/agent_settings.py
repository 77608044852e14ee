"""Imports each agent's settings into its table in config.toml."""

import os
from typing import Any

from yabby.core.notices import Notice
from yabby.importers.config_draft import ConfigDraft
from yabby.importers.openclaw import tool_policy
from yabby.importers.openclaw.agent_list import AgentList, SourceAgent
from yabby.importers.openclaw.heartbeat import Heartbeats
from yabby.importers.openclaw.json_node import JsonNode, first
from yabby.importers.openclaw.providers import ProviderImporter
from yabby.importers.openclaw.source_home import SourceHome


def import_agents(
    source: SourceHome,
    agents: AgentList,
    providers: ProviderImporter,
    heartbeats: Heartbeats,
    servers: dict[str, list[str]],
    draft: ConfigDraft,
) -> None:
    defaults, sharing, asking = agents.defaults, dict[str, SourceAgent](), list[str]()
    for agent in agents.all:
        own, where = agent.own, Notice("the agent {name}", name=agent.name)
        wanted = _models(own["model"], defaults["model"])
        models = [*dict.fromkeys(filter(None, (providers.reference(each, where) for each in wanted)))]
        tools, asks_before_commands = tool_policy.policy_of(source, agent, defaults, [*wanted, *models], servers)
        child = _models(own["subagents"]["model"], defaults["subagents"]["model"])
        max_children = first(own["subagents"]["maxConcurrent"], defaults["subagents"]["maxConcurrent"]).number()
        skills = first(own["skills"], defaults["skills"])
        fields: dict[str, Any] = {
            "model": next(iter(models), None),
            "fallbacks": models[1:] or None,
            **heartbeats.settings(agent, providers),
            "child_model": providers.reference(next(iter(child), ""), where),
            "max_children": max_children and int(max_children),
            "memory_folders": _memory_folders(source, agent, defaults) or None,
            **tools,
            "skills": skills.texts() if isinstance(skills.value, list) else None,
        }
        if (first_user := sharing.setdefault(os.path.realpath(agent.workspace), agent)) is not agent:
            path = draft.before.workspaces.get(first_user.name) or f"workspace-{first_user.name}"
            fields["workspace"] = str(path).removeprefix(f"{draft.home.root}/")
        if asks_before_commands:
            asking.append(agent.name)
        source.report.add("agent", agent.name, draft.settings(("agents", agent.name), fields))
    if asking:
        _ask_before_commands(source, ", ".join(asking), draft)


def _ask_before_commands(source: SourceHome, agents: str, draft: ConfigDraft) -> None:
    always = draft.before.settings.approvals.always
    if "exec" in always or (not always and draft.settings(("approvals",), {"always": ["exec"]})):
        source.report.notes.append(
            Notice(
                "OpenClaw limited the commands of {agents}. So every agent asks before each one, until you "
                "take exec out of approvals.always.",
                agents=agents,
            )
        )
    else:
        why = Notice("Your approvals.always stays as it is, so they run in the sandbox without asking")
        source.report.skip(
            Notice("The limits on the commands of {agents}", agents=agents), why, Notice("To be asked, add exec to it.")
        )


def _models(own: JsonNode, default: JsonNode) -> list[str]:
    """Return a model and its fallbacks. An agent that names its own model does not get the default fallbacks."""

    def read(node: JsonNode) -> tuple[str, list[str]]:
        return node.text() or node["primary"].text(), node["fallbacks"].texts()

    (model, fallbacks), (default_model, default_fallbacks) = read(own), read(default)
    fallbacks = fallbacks if model or own["fallbacks"] else default_fallbacks
    return [each for each in (model or default_model, *fallbacks) if each]


def _memory_folders(source: SourceHome, agent: SourceAgent, defaults: JsonNode) -> list[str]:
    searches = [source.config["memory"]["search"], defaults["memorySearch"]]
    searches += [agent.own["memory"]["search"], agent.own["memorySearch"]]
    folders = []
    for each in [x for search in searches for x in search["extraPaths"].texts()]:
        path = source.path(each, agent.workspace)
        if path.is_dir() and not path.is_relative_to(agent.workspace):
            folders.append(str(path))
        else:
            why = Notice("It is no folder outside the workspace")
            source.report.skip(
                Notice("The search in {path}", path=path), why, Notice("Move those notes into the workspace's memory/.")
            )
    return folders
