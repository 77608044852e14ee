"""Each agent's table in config.toml."""

import os
from typing import Any

from yabby.importers.config_draft import ConfigDraft
from yabby.importers.openclaw import tool_policy
from yabby.importers.openclaw.agent_list import AgentList, SourceAgent
from yabby.importers.openclaw.heartbeat import Heartbeats
from yabby.importers.openclaw.json_node import JsonNode, first
from yabby.importers.openclaw.providers import ProviderImporter
from yabby.importers.openclaw.source_home import SourceHome


def import_agents(
    source: SourceHome,
    roster: AgentList,
    providers: ProviderImporter,
    beats: Heartbeats,
    servers: dict[str, list[str]],
    draft: ConfigDraft,
) -> None:
    defaults, sharing, asking = roster.defaults, dict[str, SourceAgent](), list[str]()
    for agent in roster.all:
        own, where = agent.own, f"the agent {agent.name}"
        wanted = _models(own["model"], defaults["model"])
        models = [*dict.fromkeys(filter(None, (providers.reference(each, where) for each in wanted)))]
        policy = tool_policy.policy_of(source, agent, defaults, [*wanted, *models], servers)
        child = _models(own["subagents"]["model"], defaults["subagents"]["model"])
        most = first(own["subagents"]["maxConcurrent"], defaults["subagents"]["maxConcurrent"]).number()
        skills = first(own["skills"], defaults["skills"])
        fields: dict[str, Any] = {
            "model": next(iter(models), None),
            "fallbacks": models[1:] or None,
            **beats.settings(agent, providers),
            "child_model": providers.reference(next(iter(child), ""), where),
            "max_children": most and int(most),
            "memory_folders": _memory_folders(source, agent, defaults) or None,
            "allow": policy.allow,
            "deny": policy.deny,
            "skills": skills.texts() if isinstance(skills.value, list) else None,
        }
        if (host := sharing.setdefault(os.path.realpath(agent.workspace), agent)) is not agent:
            path = draft.before.workspaces.get(host.name)
            fields["workspace"] = draft.relative(path) if path else f"workspace-{host.name}"
        asking += [agent.name] * policy.asks_before_commands
        source.report.did("agent", agent.name, draft.settings(("agents", agent.name), fields))
    if asking:
        _ask_before_commands(source, ", ".join(asking), draft)


def _ask_before_commands(source: SourceHome, agents: str, draft: ConfigDraft) -> None:
    always = draft.before.settings.approvals.always
    if "exec" in always or (not always and draft.settings(("approvals",), {"always": ["exec"]})):
        source.report.notes.append(
            f"OpenClaw limited the commands of {agents}. So every agent asks before each one, until you take exec out "
            "of approvals.always."
        )
    else:
        why = "Your approvals.always stays as it is, so they run in the sandbox without asking"
        source.report.left(f"The limits on the commands of {agents}", why, "To be asked, add exec to it.")


def _models(own: JsonNode, usual: JsonNode) -> list[str]:
    """An agent that names its own model does not get the usual fallbacks."""

    def read(node: JsonNode) -> tuple[str, list[str]]:
        return node.text() or node["primary"].text(), node["fallbacks"].texts()

    (model, fallbacks), (usual_model, usual_fallbacks) = read(own), read(usual)
    fallbacks = fallbacks if model or own["fallbacks"] else usual_fallbacks
    return [each for each in (model or usual_model, *fallbacks) if each]


def _memory_folders(source: SourceHome, agent: SourceAgent, defaults: JsonNode) -> list[str]:
    searches = [source.config["memory"]["search"], defaults["memorySearch"]]
    searches += [agent.own["memory"]["search"], agent.own["memorySearch"]]
    folders = []
    for each in [x for search in searches for x in search["extraPaths"].each()]:
        if not each.text():
            continue
        path = source.path(each.text(), agent.workspace)
        if path.is_dir() and not path.is_relative_to(agent.workspace):
            folders.append(str(path))
        else:
            why = "It is no folder outside the workspace"
            source.report.left(f"The search in {path}", why, "Move those notes into the workspace's memory/.")
    return folders
