"""`yabby usage`."""

from collections.abc import Sequence

from yabby.app import App, allowance
from yabby.app.ledger import WAYS, Ledger, Sum
from yabby.cli.output import out, print_json, table
from yabby.core.text import one_line
from yabby.core.values import Usage

__all__ = ["WAYS", "show"]


def show(app: App, by: Sequence[str], days: int, agent: str | None, as_json: bool) -> None:
    agent = agent and app.agent_named(agent)
    ledger = Ledger(app, days, agent)
    if as_json:
        ways = list(dict.fromkeys(by or WAYS))
        print_json(
            [
                {
                    **{x: y or None for x, y in zip(ways, keys, strict=True)},
                    "calls": each.calls,
                    **each.usage.model_dump(),
                }
                for keys, each in ledger.summed(ways).items()
            ]
        )
        return
    for ways in ([list(dict.fromkeys(by))] if by else [[each] for each in WAYS]) if ledger.records else ():
        rows = [
            [*(one_line(x or "(no job)", 60) for x in keys), *_figures(each)]
            for keys, each in ledger.summed(ways).items()
        ]
        heading = [*ways, "calls", "tokens in", "cached", "tokens out", "cost"]
        table([heading, *rows], right=tuple(range(len(ways), len(heading))))
        out("")
    total = ledger.summed(()).get((), Sum())
    calls, tokens_in, _, tokens_out, cost = _figures(total)
    out(f"In {days:,} day{'s' * (days > 1)}: {calls} model calls, {tokens_in} tokens in, {tokens_out} out, {cost}.")
    if ledger.assumed:
        out(f"The cost of {', '.join(ledger.assumed)} is assumed, and probably too high.")
    if total.has_unpriced or ledger.assumed:
        out("Some models have no known price. Set input_price and output_price for their provider.")
    for name in [agent] if agent else app.config.agents:
        if line := _cap_line(app, name):
            out(line)


def _figures(each: Sum) -> list[str]:
    used = each.usage
    cost = (
        ("unknown cost" if each.calls else "$0") if used.cost is None else f"{'≥' * each.has_unpriced}${used.cost:,.4f}"
    )
    share = f"{used.cached_tokens / used.input_tokens:.0%}" if used.input_tokens else ""
    return [f"{each.calls:,}", f"{used.input_tokens:,}", share, f"{used.output_tokens:,}", cost]


def _cap_line(app: App, agent: str) -> str | None:
    limits, used, is_reached = (
        app.config.agents[agent],
        allowance.spent_today(app, agent),
        allowance.reached(app, agent),
    )
    if used == Usage() and not is_reached:
        return None
    tokens = f"{used.uncached_tokens:,} of {limits.daily_tokens:,} uncached tokens"
    cost = "" if used.cost is None else f", ${used.cost:.2f} of ${limits.daily_cost:.2f}"
    return f"Unattended work of {agent} today: {tokens}{cost}.{' It is paused.' * bool(is_reached)}"
