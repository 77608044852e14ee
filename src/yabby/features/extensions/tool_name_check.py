"""`ToolNameCheck`: warns of settings such as `deny` that name a tool which does not exist."""

import os
from collections.abc import Iterator
from dataclasses import dataclass

from yabby.config.loader import Config
from yabby.config.warnings import ConfigCheck
from yabby.core.notices import Notice
from yabby.core.script_file import tool_name
from yabby.core.text import matches_any
from yabby.features.extensions.source import SERVER_SEPARATOR
from yabby.runtime.tools.catalog import ToolCatalog
from yabby.runtime.tools.toolbox import Toolbox
from yabby.workspace import spellings


@dataclass
class ToolNameCheck(ConfigCheck):
    _catalog: ToolCatalog
    _checked: tuple[Config, list[tuple[str, str]]] | None = None
    """The last settings, with the key and pattern of each entry that fits no built-in tool and no MCP server."""

    def config_problems(self, config: Config) -> Iterator[str]:
        tools = list(Toolbox(self._catalog.tools).tools)
        if not self._checked or self._checked[0] is not config:
            self._checked = config, [(key, x) for key, x in _patterns(config) if not _is_known(x, tools, config)]
        workspaces = config.workspaces.values() if self._checked[1] else ()
        folders = [each for workspace in workspaces for each in spellings(workspace, "tools") if each.is_dir()]
        scripts = {tool_name(each) for folder in folders for each in os.listdir(folder)}
        for key, pattern in self._checked[1]:
            if pattern.lower() not in scripts and not any(matches_any(each, [pattern]) for each in scripts):
                yield Notice(
                    "{key} names {pattern}, which is not one of {names}.",
                    key=key,
                    pattern=repr(pattern),
                    names=Notice.joined(", ", tools),
                )


def _patterns(config: Config) -> Iterator[tuple[str, str]]:
    yield from (("approvals.always", each) for each in config.settings.approvals.always)
    for name, agent in config.agents.items():
        yield from ((f"agents.{name}.allow", each) for each in agent.allow)
        yield from ((f"agents.{name}.deny", each) for each in agent.deny)


def _is_known(pattern: str, tools: list[str], config: Config) -> bool:
    is_of_a_server = pattern.lower().partition(SERVER_SEPARATOR)[0].rstrip("_*") in config.settings.mcp
    return is_of_a_server or any(matches_any(tool, [pattern]) for tool in tools)
