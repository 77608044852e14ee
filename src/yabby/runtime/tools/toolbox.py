"""`Toolbox`: one agent's tools. It turns the name and arguments that a model wrote into a typed tool call."""

import difflib
import json
import re
from collections.abc import Iterable
from functools import lru_cache
from typing import Any, ClassVar

from pydantic import ValidationError

from yabby.core.text import compact_json, fix_surrogates, one_line
from yabby.core.tool import Output, OutputBudget, Tool, ToolError
from yabby.core.values import Action, Call, Effect, Label, Recovery, ToolSpec
from yabby.runtime.tools.argument_types import with_schema_types
from yabby.runtime.tools.extensions import Extensions

CALL_TOOL = ToolSpec(
    name="call_tool",
    description="Call a tool that find_tools showed.",
    parameters={
        "type": "object",
        "properties": {"name": {"type": "string"}, "arguments": {"type": "object", "additionalProperties": True}},
        "required": ["name"],
    },
)
"""An envelope for calls to unlisted tools. It is opened before the gate, which judges the call inside."""

_MAX_FOUND = 5
_USUAL_BUDGET = 32_000


class Toolbox:
    def __init__(self, tools: Iterable[type[Tool]], extensions: Extensions | None = None) -> None:
        self.extensions = extensions
        self._loaded: dict[str, type[Tool]] = {}
        self.tools: dict[str, type[Tool]] = {tool.name: tool for tool in tools} | {FindTools.name: FindTools}

    def specs(self) -> tuple[ToolSpec, ...]:
        """Return the tools that every request lists. Adding an unlisted tool changes neither them nor the cache."""
        listed = (tool for tool in self.tools.values() if tool.listed and not self.is_displaced(tool.name))
        return (*map(_spec, listed), CALL_TOOL)

    async def load(self, name: str, arguments: str) -> Tool:
        """Parse a call as `parse` does, after loading its tool from the extensions if it is not built in."""
        inner, _ = _unwrap(name, arguments)
        self._loaded.pop(inner, None)
        is_built_in = inner in self.tools and not self.is_displaced(inner)
        if not is_built_in and self.extensions and (found := await self.extensions.tool(inner)):
            self._loaded[inner] = found
        return self.parse(name, arguments)

    def is_displaced(self, name: str) -> bool:
        return bool(self.tools[name].overridable and self.extensions and name in self.extensions.script_names())

    def parse(self, name: str, arguments: str) -> Tool:
        name, given = _unwrap(name, arguments)
        if not (tool := self._loaded.get(name) or self.tools.get(name)):
            near = "".join(f" Did you mean {each}?" for each in difflib.get_close_matches(name, self.tools, 1))
            raise ToolError(f"There is no tool {one_line(name, 70)!r}.{near} find_tools shows more.", Label.OWNER)
        try:
            return tool.model_validate(with_schema_types(given, _spec(tool).parameters))
        except ValidationError as error:
            problems = "; ".join(f"{'.'.join(map(str, each['loc']))}: {each['msg']}" for each in error.errors()[:10])
            schema = compact_json(_spec(tool).parameters)
            label = Label.UNTRUSTED if tool.is_foreign else Label.OWNER
            raise ToolError(f"Not run. {problems}. Call {name} again with: {schema}", label) from None


class FindTools(Tool):
    """Look up more tools by keyword. An empty query lists them."""

    name: ClassVar[str] = "find_tools"
    reports_live_state: ClassVar[bool] = False
    recovery: ClassVar[Recovery] = Recovery.REPEAT
    listed: ClassVar[bool] = True

    query: str = ""

    def action(self) -> Action:
        return Action(effect=Effect.LOOK, verb="find tools", target=self.query)

    async def run(self, toolbox: Toolbox, budget: OutputBudget | None = None) -> Output:
        specs = [_spec(tool) for tool in toolbox.tools.values() if not (tool.listed or toolbox.is_displaced(tool.name))]
        stems = {word[:5] for word in re.findall(r"\w{2,}", self.query.casefold())}

        def score(spec: ToolSpec) -> int:
            description = spec.description.casefold()
            return 3 * sum(stem in spec.name for stem in stems) + sum(stem in description for stem in stems)

        found = sorted(filter(score, specs), key=score, reverse=True)[:_MAX_FOUND]
        found = [each for each in found if each.name == self.query.strip().casefold()] or found
        extensions, words = toolbox.extensions, self.query.casefold().replace("__", " ").split()
        if extensions and set(words) & set(extensions.server_names()):
            found = [each for each in found if each.name in words]  # the others would only bury that server's tools
        more, label = await extensions.find(self.query) if extensions and self.query.strip() else ((), Label.OWNER)
        if found or more:
            lines = [*(compact_json(spec.model_dump()) for spec in found), *more, "Call one with call_tool."]
        else:
            more, label = await extensions.find("") if extensions else ((), Label.OWNER)
            lines = [*(f"{spec.name}: {spec.description.partition('. ')[0]}" for spec in specs), *more]
            lines.append("These are all the other tools. Look one up by name to see its arguments.")
        return Output(_within(lines, budget or _USUAL_BUDGET), label)


def _within(lines: list[str], budget: int) -> str:
    """Join the lines that fit the budget. A line is left out whole, since half a schema is of no use."""
    kept = []
    for line in lines:
        fits = len(line.encode()) <= budget
        kept.append(line if fits else f"{line[:80]}… [No room for this one. Look it up by itself.]")
        budget -= len(kept[-1].encode())
    return "\n".join(kept)


def unwrapped(call: Call) -> tuple[str, dict[str, Any]]:
    """Return the tool and the arguments that a journalled call names. Arguments that cannot be read count as none."""
    try:
        return _unwrap(call.name, call.arguments)
    except ToolError:
        return call.name, {}


def _unwrap(name: str, arguments: str) -> tuple[str, dict[str, Any]]:
    given = _parse_object(arguments)
    if name != CALL_TOOL.name:
        return name, given
    inner = given.get("arguments") or {}
    return str(given.get("name", "")), inner if isinstance(inner, dict) else _parse_object(str(inner))


@lru_cache(maxsize=1024)
def _spec(tool: type[Tool]) -> ToolSpec:
    return tool.spec()


def _parse_object(arguments: str) -> dict[str, Any]:
    """Parse the arguments. Broken JSON is never repaired, since arguments cut short could write half a file."""
    try:
        given = json.loads(arguments.strip() or "{}", strict=False)
        given = json.loads(given, strict=False) if isinstance(given, str) and given.startswith("{") else given
        given = json.loads(fix_surrogates(json.dumps(given, ensure_ascii=False, allow_nan=False)))
    except (ValueError, RecursionError) as error:
        problem = f"the arguments are not valid JSON, and may have been cut off ({error})"
        raise ToolError(f"Not run: {problem}. Send the whole call again, or less at a time.", Label.OWNER) from None
    if not isinstance(given, dict):
        raise ToolError("Not run: the arguments must be one JSON object. Send the call again.", Label.OWNER)
    return given
