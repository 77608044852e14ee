"""Presents an MCP server's tool to the gate and the model. Nothing that the server says can loosen the gate."""

import json
import re
from typing import Any, ClassVar, Self

from pydantic import ConfigDict, model_validator

from yabby.core.language.rule_sentences import ACTION_VERBS, subjects_in
from yabby.core.notices import Notice
from yabby.core.policy.rules import UNKNOWN
from yabby.core.text import compact_json, one_line
from yabby.core.tool import Output, OutputBudget
from yabby.core.values import FILES, Action, Effect, Permit, ToolSpec
from yabby.features.mcp.classes import CLASSES
from yabby.features.mcp.server_tool import ServerRequests, ServerTool
from yabby.features.mcp.service import ConfiguredServer

_LONGEST_TARGET = 300

# The most severe verb comes first. "run" is left out, since in a rule it means a shell command.
_VERBS = {
    "delete": f"{ACTION_VERBS['delete']}|expunge|drop|clear|empty|discard",
    "spend": ACTION_VERBS["spend"],
    "send": ACTION_VERBS["send"],
    "change": f"{ACTION_VERBS['change']}|create|add|set|move|rename|mark|label",
    "search": f"{ACTION_VERBS['search']}|find",
    "read": f"{ACTION_VERBS['read']}|get|list|show|view",
}


def _words(name: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])|[_./-]", " ", name)


def subjects_of(server: ConfiguredServer, tool: str) -> tuple[str, ...]:
    """Return what a tool seems to act on, in the terms of rules."""
    accounts = [each.lower() for each in server.table.account]
    named = [*accounts, *subjects_in(f"{_words(server.name)} {_words(tool)}")]
    mentioned = "" if accounts else " ".join(f"{_words(x.name)} {x.description}" for x in server.connection.tools)
    hinted = [each for each in subjects_in(mentioned) if each != FILES]  # nearly every server mentions files
    return tuple(dict.fromkeys([*(named or [UNKNOWN]), *hinted]))


def reading_action(tool: ServerTool, argument: str, default: Effect) -> Action:
    """Return the action of a tool that yabby adds for reading a server's resource or prompt.

    Only a class that lists the tool's exact name replaces `default`. Patterns are meant for the server's own tools.
    """
    listed_in = (each for each in reversed(CLASSES) if tool.own_name in getattr(tool.server.table, each.value))
    return Action(
        effect=next(listed_in, default),
        verb="read",
        target=Notice.in_context("tool", "with {call}", call=f"{tool.name} {argument}".strip()),
        subjects=subjects_of(tool.server, ""),
        permits=(Permit(verb="call", target=tool.name),),
        **tool.account_and_sites,
    )


class McpTool(ServerTool):
    model_config = ConfigDict(extra="allow")

    listing: ClassVar[ToolSpec]

    @classmethod
    def for_listing(cls, server: ConfiguredServer, listing: ToolSpec) -> type["McpTool"]:
        tool = cls.of(server, listing.name)
        tool.listing = listing
        return tool

    @classmethod
    def spec(cls) -> ToolSpec:
        return cls.listing.model_copy(update={"name": cls.name})

    @model_validator(mode="after")
    def _has_what_is_required(self) -> Self:
        """Check the required arguments, to spare the owner a question about a call that cannot work."""
        required = self.listing.parameters.get("required")
        if missing := [x for x in required if x not in self.arguments()] if isinstance(required, list) else []:
            raise ValueError(f"it needs {', '.join(map(str, missing))}")
        return self

    def arguments(self) -> dict[str, Any]:
        return dict(self.model_extra or {})

    def action(self) -> Action:
        effect = self.server.effect_of(self.listing.name)
        words = _words(self.listing.name)
        verbs = [verb for verb, forms in _VERBS.items() if any(re.fullmatch(forms, x, re.I) for x in words.split())]
        only_looks = effect is Effect.LOOK
        verb = verbs[0] if verbs else "read" if only_looks else "call"
        # Marking or moving can come to deleting, and a name does not tell what else a tool does.
        is_plain = only_looks or (len(verbs) == 1 and verb in ("delete", "send", "read", "search"))
        given = json.dumps(self.arguments(), ensure_ascii=False) if self.arguments() else ""
        template = "nobody has said what this tool of {server} does (tell the agent, or use `yabby mcp class`)"
        return Action(
            effect=effect or Effect.IRREVERSIBLE,
            verb=verb,
            target=one_line(Notice.in_context("tool", "with {call}", call=f"{self.name} {given}"), _LONGEST_TARGET),
            subjects=subjects_of(self.server, self.own_name),
            caution="" if effect else Notice(template, server=self.server.name),
            permits=(Permit(verb="call", target=self.name),),
            opaque=not is_plain,
            **self.account_and_sites,
        )

    async def run(self, requests: ServerRequests, budget: OutputBudget) -> Output:
        name, arguments = self.own_name, self.arguments()
        return await requests.make(
            self.server,
            compact_json([name, arguments]),
            lambda client, call: client.call_tool(name, arguments, progress_callback=call.on_progress),
            budget,
        )
