"""Imports which tools an agent has. OpenClaw filters them in layers, and yabby has one `allow` and one `deny`."""

from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase

from yabby.config.home import MAIN
from yabby.core.notices import Notice
from yabby.importers.openclaw.agent_list import SourceAgent
from yabby.importers.openclaw.json_node import JsonNode, first
from yabby.importers.openclaw.source_home import SourceHome, parse_object
from yabby.importers.report import comma_list

# Each of yabby's tools, with the names and groups that govern it in OpenClaw.
_WRITE, _FETCH = "write group:fs", "web_fetch group:web group:openclaw"
_GATEWAY = "gateway group:automation group:openclaw"
_GOVERNED = {
    "read": "read group:fs",
    "write": _WRITE,
    "edit": "edit group:fs",
    "exec": "exec bash group:runtime",
    "process": "process group:runtime",
    "skills": "exec bash group:runtime",  # OpenClaw installs by running commands
    "install": "exec bash group:runtime",
    "settings": _GATEWAY,
    "secrets": _GATEWAY,
    "status": "session_status group:sessions group:openclaw",
    "manual": "read group:fs",
    "web_search": "web_search group:web group:openclaw",
    "web_fetch": _FETCH,
    "http": _FETCH,
    "memory_search": "memory_search group:memory group:openclaw",
    "remember": _WRITE,
    "save_skill": _WRITE,
    "save_tool": _WRITE,
    "message": "message group:messaging group:openclaw",
    "mail": "message group:messaging group:openclaw",
    "calendar": "group:openclaw",
    "sessions_list": "sessions_list group:sessions group:openclaw",
    "sessions_history": "sessions_history group:sessions group:openclaw",
    "sessions_spawn": "sessions_spawn group:sessions group:openclaw",
    "cron": "cron automations group:automation group:openclaw",
    "remind": "cron automations group:automation group:openclaw",
    "wait": "cron automations group:automation group:openclaw",
    "browser": "browser group:ui group:openclaw",
    "screen": "computer nodes screen group:nodes group:openclaw",
    "image_generate": "image_generate group:media group:openclaw",
    "tts": "tts group:media group:openclaw",
    "transcribe": "group:media group:openclaw",
}
_ALWAYS = ["add_rule"]  # it can only tighten
_ASKING = {"allowlist", "ask", "auto", "always"}
_MCP = ["bundle-mcp", "group:plugins"]
_CODING_GROUPS = ["group:fs", "group:runtime", "group:web", "group:sessions", "group:memory"]
_PROFILES = {
    "": ["*"],
    "full": ["*"],
    "coding": [*_CODING_GROUPS, "cron", "image_generate", *_MCP],
    "messaging": ["group:messaging", "group:sessions", *_MCP],
    "minimal": [],
}


def _matches(names: Iterable[str], patterns: Sequence[str]) -> bool:
    """Whether a pattern matches a name. A pattern such as `*web*` is for tools, and not for the names of groups."""
    return any(y in (x, "*") or (not x.startswith("group:") and fnmatchcase(x, y)) for x in names for y in patterns)


def _words(node: JsonNode) -> list[str]:
    return [each.lower() for each in node.texts()]


def policy_of(
    source: SourceHome, agent: SourceAgent, defaults: JsonNode, models: Sequence[str], servers: dict[str, list[str]]
) -> tuple[dict[str, list[str] | None], bool]:
    """Return an agent's `allow` and `deny` settings, and whether it asks before commands.

    `models` are in OpenClaw's terms, and `servers` has each MCP server's hidden tools.
    """
    shared, own = source.config["tools"], agent.own["tools"]
    layers, profiles = [shared, own], [own["profile"].text() or shared["profile"].text()]
    shared["profile"].mark_read()
    for key, layer in [*shared["byProvider"].items(), *own["byProvider"].items()]:
        if any(f"{each}/".lower().startswith(f"{key.lower()}/") for each in models):
            layers.append(layer)
            profiles.append(layer["profile"].text())
            source.report.notes.append(
                Notice("{layer} now limits the agent {name} on all of its models.", layer=layer, name=agent.name)
            )
    web = shared["web"]
    switches = {"web_search": web["search"], "web_fetch": web["fetch"], "browser": source.config["browser"]}
    denied = [name for name, node in switches.items() if node["enabled"].flag() is False]
    if (agent.own["sandbox"]["mode"].text() or defaults["sandbox"]["mode"].text()) == "all":
        layers.append(first(own["sandbox"]["tools"], shared["sandbox"]["tools"]))
        access = agent.own["sandbox"]["workspaceAccess"].text() or defaults["sandbox"]["workspaceAccess"].text()
        if access in ("ro", "none"):
            denied += ["write", "edit", "group:runtime", *(["read"] if access == "none" else [])]
            source.report.notes.append(
                Notice(
                    "The sandbox of {name} kept it from changing its workspace, and yabby's does not. So the "
                    "tools that could are in agents.{name}.deny.",
                    name=agent.name,
                )
            )
    commands = {own["exec"][x].text() or shared["exec"][x].text() for x in ("security", "mode", "ask")}
    commands |= _host_limits(source, agent)
    denied += (["group:runtime"] if "deny" in commands else []) + [x for each in layers for x in _words(each["deny"])]
    also = [x for each in layers for x in _words(each["alsoAllow"])]
    if unknown_profiles := [each for each in profiles if each.lower() not in _PROFILES]:
        advice = Notice("Add its tools to agents.{name}.allow.", name=agent.name)
        why = Notice("It is unknown, and so allows nothing")
        source.report.skip(Notice("The tool profile {listed}", listed=comma_list(unknown_profiles)), why, advice)
    lists = [[*_PROFILES.get(each.lower(), []), *also] for each in profiles]
    lists += [[*allowed, *_words(each["alsoAllow"])] for each in layers if (allowed := _words(each["allow"]))]
    lists = [each for each in lists if "*" not in each]

    tools = {name: names.split() for name, names in _GOVERNED.items()}
    tools |= {f"{name}__*": [f"{name}__*", *_MCP] for name in servers}
    named = [*denied, *(x for each in lists for x in each)]
    singles = [x for x in dict.fromkeys(named) if x.partition("__")[0] in servers and "__" in x and x not in tools]
    deny = [name for name, names in tools.items() if _matches(names, denied)] + [x for x in singles if x in denied]
    deny += [f"{name}__{each}" for name, hidden in servers.items() for each in hidden]
    deny += [x for x in denied if servers and "*" in x and x not in deny]  # it may be meant for some server's tools
    tools |= {each: [each, *_MCP] for each in singles}
    allow = [x for x, names in tools.items() if x not in deny and all(_matches(names, each) for each in lists)]
    mentioned = [*denied, *also, *(x for each in layers for x in _words(each["allow"]))]
    if unknown_tools := [x for x in mentioned if not any(_matches(names, [x]) for names in tools.values())]:
        what = Notice("{listed}, in the tools of {name}", listed=comma_list(unknown_tools), name=agent.name)
        source.report.skip(what, Notice("yabby has no such tools"), Notice("An MCP server may have the like."))
    return {"allow": [*allow, *_ALWAYS] if lists else None, "deny": deny or None}, bool(commands & _ASKING)


def _host_limits(source: SourceHome, agent: SourceAgent) -> set[str]:
    """Return OpenClaw's second policy for commands, which is outside its settings. The stricter of the two holds."""
    rows = (parse_object(each.get("raw_json")) for each in source.state("exec_approvals_config"))
    document = next(rows, None) or source.document(source.root / "exec-approvals.json")
    names = [agent.id, *(["default"] if agent.id == MAIN else []), "*"]
    layers = [*(document["agents"][each] for each in names), document["defaults"]]
    return {first(*(each[key] for each in layers)).text() for key in ("security", "ask")}
