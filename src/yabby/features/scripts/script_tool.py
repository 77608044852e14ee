"""Finds the approved scripts in the workspace's `tools` folder, and builds a `Tool` class for each."""

import asyncio
import codecs
import json
import re
import shlex
from collections.abc import Collection
from contextlib import closing, suppress
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any, ClassVar, Literal

from pydantic import ConfigDict, Field, create_model

from yabby.core import script_file
from yabby.core.links import links_in
from yabby.core.notices import Notice
from yabby.core.script_file import ScriptFile, tool_name
from yabby.core.text_file import file_text
from yabby.core.tool import NO_OUTPUT, OutputBudget, Tool, ToolError
from yabby.core.values import Action
from yabby.features.scripts.bridge import ScriptBridge
from yabby.features.shell.arguments import MAX_COMMAND_BYTES, site_named
from yabby.features.shell.exec import result_of, wait_until_ended
from yabby.features.shell.launch import Launcher
from yabby.runtime.tools.extensions import ScriptAborted, ScriptCalls
from yabby.sandbox.options import SandboxOptions
from yabby.workspace.approved import Approved
from yabby.workspace.disk import replace_file


@dataclass(frozen=True)
class Script:
    name: str
    path: str
    digest: str
    file: ScriptFile = field(compare=False)

    @property
    def tool(self) -> type[Tool]:
        return _tool_of(self)


_headers: dict[tuple[str, str], ScriptFile | None] = {}
"""The parsed headers, by file name and digest."""


def scripts_in(approved: Approved, taken: Collection[str]) -> list[Script]:
    """Return the approved scripts directly under `tools/`. A name that begins with _ or . is a helper, not a tool."""
    found: list[Script] = []
    for path, node in sorted(x for x in approved.nodes().items() if x[0][:6].casefold() == "tools/"):
        file_name = path[6:]
        if node.kind != "file" or "/" in file_name or file_name.startswith(("_", ".")):
            continue
        if (file_name, node.content) not in _headers:
            _headers[file_name, node.content] = _header(file_name, approved.read(path))
        if not (file := _headers[file_name, node.content]):
            continue
        name = tool_name(file_name)
        if name in taken or "__" in name or any(x.name == name and not x.file.problem for x in found):
            file = replace(file, problem=Notice("The name {name} is taken. Rename the file.", name=name))
        found.append(Script(name, path, node.content, file))
    return found


def _header(file_name: str, data: bytes) -> ScriptFile | None:
    if not script_file.is_script(file_name, data.removeprefix(codecs.BOM_UTF8)):
        return None
    file = script_file.read(data, file_name)
    try:
        return replace(file, hosts=tuple(map(site_named, file.hosts)))
    except ValueError as error:
        return replace(file, problem=Notice("Each of its hosts {why}.", why=error))


class _ScriptTool(Tool):
    model_config = ConfigDict(coerce_numbers_to_str=True, allow_inf_nan=False)

    policy_alias: ClassVar[str] = "exec"
    script: ClassVar[Script]

    def action(self, launcher: Launcher) -> Action:
        action = launcher.action("", None, list(self.script.file.hosts))
        return action.model_copy(update={"target": Notice("the tool {name}", name=self.name)})

    async def run(
        self, launcher: Launcher, approved: Approved, action: Action, calls: ScriptCalls, budget: OutputBudget
    ) -> str:
        script = self.script
        with closing(launcher.new_options()) as options:
            calls.vouch_for(links_in(text := file_text(approved.read(script.path))))
            command, bridge = self._prepare_sandbox(options, text, approved), ScriptBridge(options, calls)
            with bridge.opened():
                running = await launcher.start(action.model_copy(update={"target": command}), options=options)
                serving = asyncio.create_task(bridge.serve())
                serving.add_done_callback(lambda _: running.process.terminate())
                try:
                    running.hints = None  # they speak of exec's arguments, which a saved tool does not have
                    await wait_until_ended(running, script.file.timeout)
                    return result_of(running, budget) or NO_OUTPUT
                except ToolError as error:
                    if serving.done() and isinstance(aborted := serving.exception(), ScriptAborted):
                        printed = re.sub(r"\[Exit code -?\d+\.\]\Z", "", str(error))
                        raise ScriptAborted(f"{printed}[{script.name} was ended part-way. {aborted}]") from None
                    raise
                finally:
                    serving.cancel()
                    await asyncio.wait([serving])  # so that a call under way finishes its bookkeeping
                    if not serving.cancelled():
                        with suppress(ScriptAborted):
                            serving.result()

    def _prepare_sandbox(self, options: SandboxOptions, text: str, approved: Approved) -> str:
        """Set up the sandbox, and return the command. It runs the approved text, whatever is on the disk by now.

        The copy has a name that cannot be imported, since a tool such as calendar.py would hide Python's own.
        """
        folder, arguments = options.new_folder(is_writable=False), self.model_dump(by_alias=True)
        program, given = folder / f"tool-{self.script.path[6:]}", folder / ".arguments"
        for path, node in approved.nodes().items():
            if path[:7].casefold() == "tools/_" and node.kind == "file":
                replace_file(folder / path[6:], approved.read(path), 0o755, durable=False)
        replace_file(program, text.encode(), durable=False)
        replace_file(given, json.dumps(arguments, ensure_ascii=False).encode(), durable=False)
        for name, value in arguments.items():
            spelled = _as_variable(value)
            if len(spelled.encode()) <= MAX_COMMAND_BYTES and "\0" not in spelled:
                options.variables[f"ARG_{name.upper()}"] = spelled
        start_command = shlex.join([*self.script.file.interpreter.split(), str(program)])
        return f'export NODE_PATH="$PWD/node_modules:$NODE_PATH"; exec {start_command} < {shlex.quote(str(given))}'


@lru_cache(maxsize=500)
def _tool_of(script: Script) -> type[Tool]:
    name, file = script.name, script.file
    fields: dict[str, Any] = {}
    for at, each in enumerate(file.arguments):
        kind = script_file.TYPES[each.choices[0]] if len(each.choices) == 1 else Literal[each.choices]
        default = ... if each.is_required else each.default
        about = Field(default, alias=each.name, description=each.description or None)
        fields[f"argument_{at}"] = (kind if default is not None else kind | None, about)
    tool = create_model(name, __base__=_ScriptTool, __doc__=file.description, **fields)
    tool.name, tool.script = name, script
    return tool


def _as_variable(value: object) -> str:
    return value if isinstance(value, str) else "" if value is None else json.dumps(value, ensure_ascii=False)
