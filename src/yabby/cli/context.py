"""`yabby context`."""

from yabby.app import Session
from yabby.cli.display import Display
from yabby.cli.output import out, print_json, table, warn


async def show(session: Session, model: str | None, full: bool, as_json: bool) -> int:
    agent = session.agent(model)
    with Display(stderr=True, replies=False) as display:
        request, notices = await session.preview(model, display)
    window = agent.model.context_window
    sizes, texts = request.sizes(), {each.name: each.text for each in request.system}
    total = sum(sizes.values())
    for notice in notices:
        warn(notice)
    if as_json:
        parts = [
            {"name": name, "tokens": tokens, **({"text": texts[name]} if full and name in texts else {})}
            for name, tokens in sizes.items()
        ]
        facts = {"model": agent.models[0], "context_window": window, "label": request.label, "tokens": total}
        print_json({"session": session.journal.key, **facts, "parts": parts, "notices": notices})
        return 0
    if full:
        out(f"{request.system_text}\n")
    rows = [[name, f"{tokens:,}", "█" * round(30 * tokens / total)] for name, tokens in sizes.items()]
    table([["part", "tokens", ""], *rows, ["total", f"{total:,}", ""]], right=(1,))
    out(f"\nThat is {total / window:.1%} of the {window:,} tokens that {agent.models[0]} takes. Counts are estimates.")
    return 0
