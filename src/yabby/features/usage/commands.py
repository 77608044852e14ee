"""`yabby usage`: prints what the model calls have used and cost."""

from collections.abc import Iterator, Sequence
from enum import StrEnum
from typing import Annotated

from yabby.config.schema import AgentTable
from yabby.config.source import ConfigSource
from yabby.core.notices import Notice
from yabby.core.text import one_line
from yabby.core.values import Usage
from yabby.features.jobs.store import JobStore
from yabby.features.usage.report import WAYS, UsageReport, UsageTotal
from yabby.shared.agents import Agents
from yabby.shared.daily_budget import DailyBudget
from yabby.store.store import Store
from yabby.ui.terminal.command import Json, OnlyAgent, command, option
from yabby.ui.terminal.output import out, print_json, table

_FIGURES = (
    Notice("calls"),
    Notice("tokens in"),
    Notice.in_context("column", "cached"),
    Notice("tokens out"),
    Notice("cost"),
)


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
        rows = [[*(one_line(key or Notice("(no job)"), 60) for key in keys), *_figures(total)] for keys, total in sums]
        heading: list[str] = [*(Notice.in_context("column", each) for each in columns), *_FIGURES]
        out(table(heading, rows, right=range(len(columns), len(heading))) + "\n")
    total = report.summed(()).get((), UsageTotal())
    _, tokens_in, _, tokens_out, cost = _figures(total)
    period = Notice.plural("{n} day", "{n} days", days)
    out(
        Notice(
            "In {period}: {calls}, {tokens_in} tokens in, {tokens_out} out, {cost}.",
            period=period,
            calls=Notice.plural("{n} model call", "{n} model calls", total.calls),
            tokens_in=tokens_in,
            tokens_out=tokens_out,
            cost=cost,
        )
    )
    if report.assumed:
        out(Notice("The cost of {names} is assumed, and probably too high.", names=Notice.joined(", ", report.assumed)))
    if total.has_unpriced or report.assumed:
        out(Notice("Some models have no known price. Set input_price and output_price for their provider."))
    for name in [agent] if agent else config.current.agents:
        _show_unattended(name, config.current.agents[name], budget)


def _json_rows(report: UsageReport, columns: Sequence[str]) -> Iterator[dict[str, object]]:
    for keys, total in report.summed(columns).items():
        names = {column: key or None for column, key in zip(columns, keys, strict=True)}
        yield {**names, "calls": total.calls, **total.usage.model_dump()}


def _figures(total: UsageTotal) -> list[str]:
    used, at_least = total.usage, "≥" if total.has_unpriced else ""
    cost = f"{at_least}${used.cost:,.4f}" if used.cost is not None else Notice("unknown cost") if total.calls else "$0"
    share = f"{used.cached_tokens / used.input_tokens:.0%}" if used.input_tokens else ""
    return [f"{total.calls:,}", f"{used.input_tokens:,}", share, f"{used.output_tokens:,}", cost]


def _show_unattended(agent: str, limits: AgentTable, budget: DailyBudget) -> None:
    used, is_paused = budget.spent_today(agent), budget.reached(agent)
    if used != Usage() or is_paused:
        spent = Notice(
            "{used} of {limit} uncached tokens", used=f"{used.uncached_tokens:,}", limit=f"{limits.daily_tokens:,}"
        )
        if used.cost is not None:
            spent = Notice(
                "{tokens}, ${cost} of ${limit}", tokens=spent, cost=f"{used.cost:.2f}", limit=f"{limits.daily_cost:.2f}"
            )
        out(
            Notice.sentences(
                Notice("Unattended work of {agent} today: {spent}.", agent=agent, spent=spent),
                is_paused and Notice("It is paused."),
            )
        )
