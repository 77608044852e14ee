"""`yabby usage`: prints what the model calls have used and cost."""

from collections.abc import Iterator, Sequence
from enum import StrEnum
from typing import Annotated

from yabby.config.schema import AgentTable
from yabby.config.source import ConfigSource
from yabby.core.text import one_line
from yabby.core.values import Usage
from yabby.features.jobs.store import JobStore
from yabby.features.usage.report import WAYS, UsageReport, UsageTotal
from yabby.shared.agents import Agents
from yabby.shared.daily_budget import DailyBudget
from yabby.store.store import Store
from yabby.ui.terminal.command import Json, OnlyAgent, command, option
from yabby.ui.terminal.output import out, print_json, table


class UsageKey(StrEnum):
    DAY = "day"
    AGENT = "agent"
    JOB = "job"
    MODEL = "model"


@command("usage")
def show(
    agents: Agents,
    budget: DailyBudget,
    config: ConfigSource,
    store: Store,
    jobs: JobStore,
    sum_by: Annotated[
        list[UsageKey] | None, option("--by", help="What to sum by. Give it twice to cross two.", case_sensitive=False)
    ] = None,
    days: Annotated[int, option("--days", "N", "How far back, today included.", min=1, max=3660)] = 30,
    agent: OnlyAgent = None,
    as_json: Json = False,
) -> None:
    by = [each.value for each in dict.fromkeys(sum_by or ())]
    agent = agent and agents.named(agent)
    report = UsageReport(days, agent, False, config, store, jobs)
    if as_json:
        print_json(list(_json_rows(report, by or WAYS)))
        return
    for columns in ([by] if by else [[each] for each in WAYS]) if report.records else ():
        sums = report.summed(columns).items()
        rows = [[*(one_line(key or "(no job)", 60) for key in keys), *_figures(total)] for keys, total in sums]
        heading = [*columns, "calls", "tokens in", "cached", "tokens out", "cost"]
        out(table(heading, rows, right=range(len(columns), len(heading))) + "\n")
    total = report.summed(()).get((), UsageTotal())
    calls, tokens_in, _, tokens_out, cost = _figures(total)
    period = "1 day" if days == 1 else f"{days:,} days"
    out(f"In {period}: {calls} model calls, {tokens_in} tokens in, {tokens_out} out, {cost}.")
    if report.assumed:
        out(f"The cost of {', '.join(report.assumed)} is assumed, and probably too high.")
    if total.has_unpriced or report.assumed:
        out("Some models have no known price. Set input_price and output_price for their provider.")
    for name in [agent] if agent else config.current.agents:
        _show_unattended(name, config.current.agents[name], budget)


def _json_rows(report: UsageReport, columns: Sequence[str]) -> Iterator[dict[str, object]]:
    for keys, total in report.summed(columns).items():
        names = {column: key or None for column, key in zip(columns, keys, strict=True)}
        yield {**names, "calls": total.calls, **total.usage.model_dump()}


def _figures(total: UsageTotal) -> list[str]:
    used, at_least = total.usage, "≥" if total.has_unpriced else ""
    cost = f"{at_least}${used.cost:,.4f}" if used.cost is not None else "unknown cost" if total.calls else "$0"
    share = f"{used.cached_tokens / used.input_tokens:.0%}" if used.input_tokens else ""
    return [f"{total.calls:,}", f"{used.input_tokens:,}", share, f"{used.output_tokens:,}", cost]


def _show_unattended(agent: str, limits: AgentTable, budget: DailyBudget) -> None:
    used, is_paused = budget.spent_today(agent), budget.reached(agent)
    if used != Usage() or is_paused:
        tokens = f"{used.uncached_tokens:,} of {limits.daily_tokens:,} uncached tokens"
        cost = "" if used.cost is None else f", ${used.cost:.2f} of ${limits.daily_cost:.2f}"
        out(f"Unattended work of {agent} today: {tokens}{cost}.{' It is paused.' if is_paused else ''}")
