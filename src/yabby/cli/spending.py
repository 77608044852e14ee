"""`yabby usage`."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta

from yabby.app import App, allowance
from yabby.app.past import between
from yabby.cli.output import out, print_json, table
from yabby.core.text import one_line
from yabby.core.values import Usage

WAYS = ("day", "agent", "job", "model")


@dataclass
class _Sum:
    calls: int = 0
    usage: Usage = Usage()  # noqa: RUF009  # it is immutable
    has_unpriced: bool = False


def show(app: App, by: Sequence[str], days: int, agent: str | None, as_json: bool) -> None:
    today, agent = app.library.today(), agent and app.agent_named(agent)
    names = {each.job.id: each.job.name for each in app.store.jobs.all()}
    records = [
        (
            {
                "day": str(day),
                "agent": x.agent,
                "job": x.job and names.get(x.job, x.job.partition(":")[0]),
                "model": x.model,
            },
            x,
        )
        for day in (today - timedelta(back) for back in reversed(range(days)))
        for x in app.store.spending.between(*between(day, day, app.config.timezone))
        if agent in (None, x.agent)
    ]

    def summed(ways: Sequence[str]) -> dict[tuple[str, ...], _Sum]:
        sums: dict[tuple[str, ...], _Sum] = {}
        for keys, spent in records:
            each = sums.setdefault(tuple(keys[way] for way in ways), _Sum())
            each.calls, each.usage = each.calls + spent.calls, each.usage + spent.usage
            each.has_unpriced |= spent.usage.cost is None
        return dict(sorted(sums.items()))

    if as_json:
        ways = list(dict.fromkeys(by or WAYS))
        print_json(
            [
                {
                    **{x: y or None for x, y in zip(ways, keys, strict=True)},
                    "calls": each.calls,
                    **each.usage.model_dump(),
                }
                for keys, each in summed(ways).items()
            ]
        )
        return
    for ways in ([list(dict.fromkeys(by))] if by else [[each] for each in WAYS]) if records else ():
        rows = [
            [*(one_line(x or "(no job)", 60) for x in keys), *_figures(each)] for keys, each in summed(ways).items()
        ]
        heading = [*ways, "calls", "tokens in", "cached", "tokens out", "cost"]
        table([heading, *rows], right=tuple(range(len(ways), len(heading))))
        out("")
    total = summed(()).get((), _Sum())
    calls, tokens_in, _, tokens_out, cost = _figures(total)
    out(f"In {days:,} day{'s' * (days > 1)}: {calls} model calls, {tokens_in} tokens in, {tokens_out} out, {cost}.")
    if total.has_unpriced:
        out("Some models have no known price. Set input_price and output_price for their provider.")
    for name in [agent] if agent else app.config.agents:
        if line := _cap_line(app, name):
            out(line)


def _figures(each: _Sum) -> list[str]:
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
