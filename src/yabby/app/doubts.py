"""Settings that load, and yet name something that is not there.

They are looked for at every turn, since a folder or a script can come and go. What the settings alone decide is worked
out once, so that a turn does not pay for each agent of the home.
"""

import os
from collections.abc import Iterator
from typing import TYPE_CHECKING

from yabby.app import directory, wiring
from yabby.runtime import Toolbox
from yabby.tools.mcp_tool import JOINT
from yabby.tools.saving import tool_name
from yabby.workspace.folder import spellings

if TYPE_CHECKING:
    from yabby.app.app import App


class Doubts:
    """Of the settings that are in force when it is made."""

    def __init__(self, app: "App") -> None:
        self._app, self.config = app, app.config
        self._tools = list(Toolbox(app.tools, {}).tools)
        self._searchers = [name for name, agent in self.config.agents.items() if agent.memory_folders]
        self._strange_tools = [(key, each) for key, each in self._tool_patterns() if not self._is_known(each)]

    def __iter__(self) -> Iterator[str]:
        yield from self._of_folders()
        yield from self._of_tools()
        if "*" in self.config.settings.gateway.allow_origins:
            yield "gateway.allow_origins has *, which allows nothing. Name each site."
        yield from self._of_accounts()

    def _of_folders(self) -> Iterator[str]:
        app, workspaces = self._app, self.config.locate_workspaces() if self.config.lent else None
        for each in self.config.lent:
            if problem := wiring.lending_problem(app, wiring.real_folder(app, each), workspaces):
                yield problem
        yield from (problem for name in self._searchers for _, problem in app.library.folders(name) if problem)
        for each in self.config.settings.skills.folders:
            if not (folder := wiring.real_folder(app, each)).is_dir():
                yield f"skills.folders names {folder}, and there is no such folder."

    def _tool_patterns(self) -> Iterator[tuple[str, str]]:
        yield from (("approvals.always", each) for each in self.config.settings.approvals.always)
        for name, agent in self.config.agents.items():
            yield from ((f"agents.{name}.allow", each) for each in agent.allow)
            yield from ((f"agents.{name}.deny", each) for each in agent.deny)

    def _is_known(self, pattern: str) -> bool:
        is_of_a_server = pattern.lower().partition(JOINT)[0].rstrip("_*") in self.config.settings.mcp
        return is_of_a_server or any(wiring.matches(tool, [pattern]) for tool in self._tools)

    def _of_tools(self) -> Iterator[str]:
        workspaces = self.config.workspaces.values() if self._strange_tools else ()
        folders = [each for workspace in workspaces for each in spellings(workspace, "tools") if each.is_dir()]
        scripts = {tool_name(each) for folder in folders for each in os.listdir(folder)}
        for key, pattern in self._strange_tools:
            if pattern.lower() not in scripts and not any(wiring.matches(each, [pattern]) for each in scripts):
                yield f"{key} names {pattern!r}, which is not one of {', '.join(self._tools)}."

    def _of_accounts(self) -> Iterator[str]:
        for name, account in directory.accounts(self.config.settings).items():
            yield from account.doubts()
            for bound in sorted({account.table.agent, *account.table.chats.values()}):
                if bound.lower() not in self.config.agents:
                    yield f"channels.{name} names the agent {bound!r}, and there is no [agents.{bound}]."
