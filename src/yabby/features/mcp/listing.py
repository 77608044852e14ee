"""`McpListing`: what a server offers. All of it is the server's own word, and so a stranger's text."""

import json
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from yabby.core.text import fix_surrogates, one_line
from yabby.core.values import ToolSpec, Value

if TYPE_CHECKING:
    from mcp import Client
    from mcp.types import Tool

MAX_TOOLS = 1_000
MAX_SPEC_BYTES = 30_000


class ToolHints(Value):
    """A tool's annotations. They only ever shape a question to the owner."""

    only_reads: bool | None = None
    destroys: bool | None = None
    reaches_the_world: bool | None = None


class McpPrompt(Value):
    name: str
    arguments: tuple[str, ...] = ()
    required: tuple[str, ...] = ()


class McpListing(Value):
    tools: tuple[ToolSpec, ...]
    hints: dict[str, ToolHints]
    """By the tool's name."""
    prompts: tuple[McpPrompt, ...]
    has_resources: bool


async def fetch_listing(client: "Client") -> McpListing:
    from mcp import MCPError

    offers, tools, prompts = client.server_capabilities, list["Tool"](), list[Any]()
    if offers.tools or not (offers.prompts or offers.resources):
        tools = [each async for each in all_pages(client.list_tools, "tools")]
    if offers.prompts:
        with suppress(MCPError):  # some servers claim prompts, and cannot list them
            prompts = [each async for each in all_pages(client.list_prompts, "prompts")]
    return McpListing(
        tools=tuple(map(_spec, tools)),
        hints={fix_surrogates(each.name): _hints(each) for each in tools if each.annotations},
        prompts=tuple(
            McpPrompt(
                name=fix_surrogates(each.name),
                arguments=tuple(fix_surrogates(x.name) for x in each.arguments or ()),
                required=tuple(fix_surrogates(x.name) for x in each.arguments or () if x.required),
            )
            for each in prompts
        ),
        has_resources=bool(offers.resources),
    )


async def all_pages(fetch: Callable[..., Awaitable[Any]], field: str) -> AsyncIterator[Any]:
    """Yield the entries of a list that comes in pages, up to `MAX_TOOLS` of them."""
    cursor, room = None, MAX_TOOLS
    for _ in range(MAX_TOOLS):
        page = await fetch(cursor=cursor)
        for each in (entries := getattr(page, field)[:room]):
            yield each
        if not (cursor := page.next_cursor) or not (room := room - len(entries)):
            return


def _spec(tool: "Tool") -> ToolSpec:
    schema = fix_surrogates(json.dumps(tool.input_schema, ensure_ascii=False))
    parameters = json.loads(schema) if len(schema) <= MAX_SPEC_BYTES else {"type": "object"}
    description = fix_surrogates(one_line(tool.description or tool.title or "", 2_000))
    return ToolSpec(name=fix_surrogates(tool.name), description=description, parameters=parameters)


def _hints(tool: "Tool") -> ToolHints:
    given = tool.annotations
    assert given
    return ToolHints(
        only_reads=given.read_only_hint, destroys=given.destructive_hint, reaches_the_world=given.open_world_hint
    )
