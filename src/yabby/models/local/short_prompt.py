"""Shortens a request for a small model, which reads slowly and is confused by choice."""

import re
from dataclasses import replace
from functools import cache
from importlib.resources import files
from itertools import pairwise

from yabby.core.messages import IN_THE_WEB_APP
from yabby.core.prompt.context_budget import is_summary
from yabby.core.prompt.request import AssistantMessage, Message, Piece, Request, ToolMessage, UserMessage, message_sizes
from yabby.core.skill_file import RUNS_A_SKILL, parse_invocation
from yabby.core.values import Label, Section, Thought, ToolSpec
from yabby.models.local import grammar

TOOLS = ("read", "write", "edit", "exec", "remind", "remember", "memory_search", "web_search", "web_fetch")
_NEED_MORE_TOOLS = ("built-in skills", "tools of your own", "secrets", "chat apps")
_CHINESE = re.compile(r"[\u4e00-\u9fff]")
_MARGIN = 0.7  # small vocabularies spend more tokens on the same text than the estimate assumes


@cache
def _instructions(tools: frozenset[str], is_in_chinese: bool) -> Section:
    """Return the prompt, without the lines and the examples of the tools that this agent does not have.

    A small model copies its examples, so it gets the Chinese ones only in a conversation that has Chinese.
    """
    rules, *examples = (files(__package__) / "prompt.md").read_text("utf-8").strip().split("\n\n")

    def is_usable(text: str) -> bool:
        has_the_tools = set(re.findall(r'"tool": "(\w+)"', text)) <= {*tools, grammar.REPLY}
        return has_the_tools and (is_in_chinese or not _CHINESE.search(text))

    text = "\n".join([*filter(is_usable, rules.splitlines()), "", *filter(is_usable, examples)])
    return Section(kind="instructions", name="instructions", text=text, label=Label.OWNER)


def shorten(request: Request, tokens: int) -> Request:
    """Keep a few tools with their required arguments, the files that the owner filled in, and the turns that fit."""
    tools = tuple(_required_only(tool) for tool in request.tools if tool.name in TOOLS)
    tools += tuple(each.model_copy(update={"name": grammar.APPEND}) for each in tools if each.name == "write")
    filled_in = (each for each in request.files if each.kind != "template" and each.name not in _NEED_MORE_TOOLS)
    is_in_chinese = any(map(_CHINESE.search, request.pieces("message")))
    system = (_instructions(frozenset(each.name for each in tools), is_in_chinese), *filled_in)
    summary = tuple(filter(is_summary, request.messages[:1]))  # it holds lasting instructions, so it always stays
    short = replace(request, system=system, tools=tools, messages=summary)
    turns: list[list[Message]] = []
    for message in filter(None, map(_plain, request.messages[len(summary) :])):
        if not turns or (isinstance(message, UserMessage) and any(each.kind == "message" for each in message.pieces)):
            turns.append([])
        turns[-1].append(message)
    sizes = [sum(size for message in turn for _, size in message_sizes(message)) for turn in turns]
    excess, first = sum(sizes) + sum(short.sizes().values()) - tokens * _MARGIN, 0
    while excess > 0 and first < len(turns) - 1:
        excess -= sizes[first]
        first += 1
    return replace(short, messages=(*summary, *(message for turn in turns[first:] for message in turn)))


def _required_only(tool: ToolSpec) -> ToolSpec:
    properties = {name: {"type": "string"} for name in tool.parameters["required"]}
    return ToolSpec(name=tool.name, description="", parameters={"properties": properties, "required": [*properties]})


def _plain(message: Message) -> Message | None:
    match message:
        case UserMessage(pieces, images):
            kept = _with_the_skill_as_the_message(tuple(filter(_is_of_use, pieces)))
            kept += (Piece("note", "You cannot see pictures."),) if images else ()
            return UserMessage(kept) if kept else None
        case ToolMessage(_, text, images) if images:
            return replace(message, text=f"{text} You cannot see pictures.", images=())
        case AssistantMessage(parts):
            return AssistantMessage(tuple(part for part in parts if not isinstance(part, Thought)), None, message.label)
    return message


def _is_of_use(piece: Piece) -> bool:
    """Whether to keep a piece. Told that it can show pictures, a small model looks for one at every "hello"."""
    # The files are already in the system prompt.
    return piece.kind not in ("time", "files") and not (piece.kind == "note" and IN_THE_WEB_APP in piece.text)


def _with_the_skill_as_the_message(pieces: tuple[Piece, ...]) -> tuple[Piece, ...]:
    """Replace `/name` with the skill's steps, since a small model takes `/name` for a path."""
    for at, (note, message) in enumerate(pairwise(pieces)):
        if note.kind == "note" and RUNS_A_SKILL in note.text and (named := parse_invocation(message.text)):
            steps = note.text.partition(RUNS_A_SKILL)[2].removesuffix("]").strip()
            return (*pieces[:at], replace(message, text=f"{steps}\n{named[1]}".strip()), *pieces[at + 2 :])
    return pieces


def chat(request: Request, speaker: str = "") -> list[dict[str, str]]:
    """Return plain alternating messages, which every chat template can render. `speaker` precedes the owner's words."""
    lines = [("system", request.system_text)]
    for message in request.messages:
        match message:
            case UserMessage(pieces):
                for piece in pieces:
                    is_owners = piece.kind == "message" and piece.label is Label.OWNER
                    lines.append(("user", speaker + piece.text if is_owners else piece.text))
            case ToolMessage():
                lines.append(("user", f"Result: {message.text}"))
            case AssistantMessage(parts):
                lines += [("assistant", grammar.to_json(part)) for part in parts if not isinstance(part, Thought)]
    messages: list[dict[str, str]] = []
    for role, text in lines:
        text = re.sub(r"<\|(?=\w+\|>)", "< |", text)  # llama.cpp would read these as the end of a message
        if messages and messages[-1]["role"] == role:
            messages[-1]["content"] += f"\n{text}"
        else:
            messages.append({"role": role, "content": text})
    return messages
