"""Presents an MCP server's tool to the gate and the model. Nothing that the server says can loosen the gate."""

import asyncio
import base64
import json
import re
from contextlib import suppress
from typing import TYPE_CHECKING, Any, ClassVar, Self
from urllib.parse import urlsplit

from pydantic import ConfigDict, model_validator

from yabby.core.language.rule_sentences import ACTION_VERBS, subjects_in
from yabby.core.notices import Notice
from yabby.core.policy.rules import UNKNOWN
from yabby.core.secrets import Secrets
from yabby.core.text import one_line
from yabby.core.tool import NO_OUTPUT, Output, OutputBudget, Tool, ToolError
from yabby.core.values import FILES, Action, Effect, Image, Permit, ToolSpec
from yabby.features.files import pictures
from yabby.features.mcp.connections import McpConnection
from yabby.features.mcp.service import ConfiguredServer

if TYPE_CHECKING:
    from mcp.types import CallToolResult

MAX_PICTURES = 8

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


def _hinted_subjects(server: McpConnection) -> list[str]:
    """Return the subjects that a server's tools mention, except files, which nearly every server mentions."""
    words = " ".join(f"{_words(each.name)} {each.description}" for each in server.known or ())
    return [each for each in subjects_in(words) if each != FILES]


class McpTool(Tool):
    model_config = ConfigDict(extra="allow")

    is_foreign: ClassVar[bool] = True
    server: ClassVar[ConfiguredServer]
    listing: ClassVar[ToolSpec]

    @classmethod
    def of(cls, server: ConfiguredServer, listing: ToolSpec) -> type["McpTool"]:
        class One(McpTool):
            pass

        One.name, One.server, One.listing = server.name_of(listing), server, listing
        return One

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
        address, effect = self.server.connection.address, self.server.effect_of(self.listing.name)
        words = _words(self.listing.name)
        verbs = [verb for verb, forms in _VERBS.items() if any(re.fullmatch(forms, x, re.I) for x in words.split())]
        only_looks = effect is Effect.LOOK
        verb = verbs[0] if verbs else "read" if only_looks else "call"
        # Marking or moving can come to deleting, and a name does not tell what else a tool does.
        is_plain = only_looks or (len(verbs) == 1 and verb in ("delete", "send", "read", "search"))
        accounts = [each.lower() for each in self.server.table.account]
        named = [*accounts, *subjects_in(f"{_words(address.name)} {words}")]
        subjects = [*(named or [UNKNOWN]), *([] if accounts else _hinted_subjects(self.server.connection))]
        given = json.dumps(self.arguments(), ensure_ascii=False) if self.arguments() else ""
        template = "nobody has said what this tool of {server} does (tell the agent, or use `yabby mcp class`)"
        return Action(
            effect=effect or Effect.IRREVERSIBLE,
            verb=verb,
            target=one_line(Notice.in_context("tool", "with {call}", call=f"{self.name} {given}"), _LONGEST_TARGET),
            account=f"mcp:{address.name}",
            subjects=tuple(dict.fromkeys(subjects)),
            caution="" if effect else Notice(template, server=address.name),
            permits=(Permit(verb="call", target=self.name),),
            sites=(urlsplit(address.url).netloc.rpartition("@")[2],) if address.url else (),
            opaque=not is_plain,
        )

    async def run(self, budget: OutputBudget, secrets: Secrets) -> Output:
        result = await self.server.connection.call(self.listing.name, self.arguments(), self.server.table.timeout)
        text, images = await asyncio.to_thread(_content, result)
        data = secrets.mask(text).encode(errors="replace")
        text = data[:budget].decode(errors="ignore")
        if len(data) > budget:
            text += f"\n[Cut after {budget:,} of {len(data):,} bytes. Ask for less at a time.]"
        if result.is_error:
            raise ToolError(text or "It failed, and gave no reason.")
        return Output(text or NO_OUTPUT, images=images)


def _content(result: "CallToolResult") -> tuple[str, tuple[Image, ...]]:
    lines, images = list[str](), list[Image]()
    for each in result.content:
        inner = getattr(each, "resource", each)
        shown = getattr(inner, "text", None)
        if each.type == "image" and len(images) < MAX_PICTURES:
            with suppress(ToolError, ValueError):
                image, shown = pictures.image(base64.b64decode(each.data))
                images.append(image)
        about = " ".join(str(x) for name in ("name", "uri", "mime_type") if (x := getattr(inner, name, None)))
        lines.append(f"[{each.type.replace('_', ' ')}, not shown: {about}]" if shown is None else shown)
    if not lines and result.structured_content is not None:
        lines.append(json.dumps(result.structured_content, ensure_ascii=False))
    return "\n".join(lines), tuple(images)
