"""`yabby context`: prints the size of each part of the model's next request."""

from typing import Annotated

from yabby.core.notices import Notice
from yabby.sessions.agent_factory import AgentFactory, TurnOptions
from yabby.sessions.input_validation import absolute_model
from yabby.sessions.registry import Sessions
from yabby.sessions.requests import Preview
from yabby.ui.terminal.command import AgentId, Json, ModelRef, SessionKey, command, option
from yabby.ui.terminal.display import Display
from yabby.ui.terminal.output import out, print_json, table, warn


@command("context")
async def show_context(
    sessions: Sessions,
    key: SessionKey = "main",
    agent_id: AgentId = "main",
    model: ModelRef = None,
    full: Annotated[bool, option("--full", help="Print the system prompt too.")] = False,
    as_json: Json = False,
) -> None:
    session = sessions.get(key, agent_id)
    agent = session.services[AgentFactory].build(TurnOptions(model))
    with Display() as display:
        _, (request, notices) = await session.run(Preview(model=absolute_model(model)), display)
    for notice in notices:
        warn(notice)
    sizes, window = request.sizes(), agent.model.context_window
    total, texts = sum(sizes.values()), {each.name: {"text": each.text} for each in request.system if full}
    if as_json:
        parts = [{"name": name, "tokens": tokens, **texts.get(name, {})} for name, tokens in sizes.items()]
        summary = {"model": agent.models[0], "context_window": window, "label": request.label, "tokens": total}
        print_json({"session": key, **summary, "parts": parts, "notices": notices})
        return
    if full:
        out(Notice("{system_text}\n", system_text=request.system_text))
    rows = [
        [Notice.in_context("part", name), f"{tokens:,}", "█" * round(30 * tokens / total)]
        for name, tokens in sizes.items()
    ]
    out(
        table(
            [Notice.in_context("column", "part"), Notice.in_context("column", "tokens"), ""],
            [*rows, [Notice("total"), f"{total:,}", ""]],
            right=[1],
        )
    )
    share, model = total / window, agent.models[0]
    out(
        Notice(
            "\nThat is {share} of the {window} tokens that {model} takes. Counts are estimates.",
            share=f"{share:.1%}",
            window=f"{window:,}",
            model=model,
        )
    )
