"""The Usage page: tokens and cost per day, and how near the daily cap is."""

import math
from dataclasses import dataclass
from datetime import date

from starlette.responses import Response

from yabby.features.usage.report import UsageReport, UsageTotal
from yabby.shared.daily_budget import DailyBudget
from yabby.ui.web.view import View, get

MAX_SERIES = 6


@dataclass(frozen=True)
class BarSegment:
    """A part of a day's column. `top` and `height` are shares of the chart's height."""

    series: int
    value: float
    top: float
    height: float


class Chart:
    def __init__(
        self, days: list[date], values: dict[tuple[str, str], float], series_names: list[str], cap: float | None
    ) -> None:
        """`values` are by day and series. The series beyond the first few become one, with no name."""
        self.series = series_names if len(series_names) <= MAX_SERIES else [*series_names[: MAX_SERIES - 1], ""]
        places = {name: min(at, MAX_SERIES - 1) for at, name in enumerate(series_names)}
        sums = {str(day): [0.0] * len(self.series) for day in days}
        for (day, name), value in values.items():
            sums[day][places[name]] += value
        highest = max(map(sum, sums.values()))
        self.cap = cap if cap and cap <= 10 * highest else None  # far above, it would flatten every column
        self.top = _rounded_up(max(highest, self.cap or 0))
        self.columns = [(day, self._stacked(sums[str(day)])) for day in days]

    def _stacked(self, values: list[float]) -> list[BarSegment]:
        return [
            BarSegment(at, x, 1 - sum(values[: at + 1]) / self.top, x / self.top) for at, x in enumerate(values) if x
        ]


def _rounded_up(value: float) -> float:
    """Round up to a figure whose quarters are round too."""
    unit = 10.0 ** math.floor(math.log10(value)) if value else 4
    return next(each * unit for each in (1, 1.2, 1.6, 2, 4, 6, 8, 10) if each * unit >= value)


def _named(view: View, grouping: str, key: str) -> str:
    return ((view.titles.job_title(key) or key) or view.language("Chats")) if grouping == "job" else key


def _amount(each: UsageTotal, measure: str) -> float:
    return each.usage.cost or 0 if measure == "cost" else each.usage.input_tokens + each.usage.output_tokens


def _ranked(view: View, report: UsageReport, grouping: str, measure: str) -> list[tuple[str, UsageTotal]]:
    rows = [(_named(view, grouping, key), each) for (key,), each in report.summed([grouping]).items()]
    return sorted(rows, key=lambda row: -_amount(row[1], measure))


def _chart(view: View, report: UsageReport, measure: str, by: str, cap: float | None) -> Chart:
    _, values = view.language, dict[tuple[str, str], float]()
    if by == "cache":
        series_names = [_("Input, not cached"), _("Output"), _("Input, cached")]
        for (day,), each in report.summed(["day"]).items():
            used = each.usage
            amounts = (used.input_tokens - used.cached_tokens, used.output_tokens, used.cached_tokens)
            values |= {(day, name): amount for name, amount in zip(series_names, amounts, strict=True)}
        return Chart(report.days, values, series_names, cap)
    for (day, key), each in report.summed(["day", by]).items():
        name = day, _named(view, by, key)
        values[name] = values.get(name, 0) + _amount(each, measure)
    return Chart(report.days, values, list(dict(_ranked(view, report, by, measure))), cap)


def _by_job_and_model(view: View, report: UsageReport, day: date, measure: str) -> list[tuple[str, str, UsageTotal]]:
    rows = [(_named(view, "job", job), model, x) for (job, model), x in report.summed(["job", "model"], day).items()]
    return sorted(rows, key=lambda row: -_amount(row[2], measure))


async def _usage(view: View, budget: DailyBudget) -> Response:
    measure = view.choice("measure", "tokens", "cost")
    by = view.choice("by", *(["cache"] if measure == "tokens" else []), "job", "agent", "model")
    chosen = {"days": view.choice("days", "14", "30", "90"), "measure": measure, "by": by}
    chosen["scope"] = view.choice("scope", "all", "unattended")
    report = view.services.call(UsageReport, int(chosen["days"]), None, chosen["scope"] == "unattended")
    chosen["day"] = view.choice("day", *map(str, reversed(report.days)))
    day = date.fromisoformat(chosen["day"])
    agents, cap = view.config.agents, None
    if chosen["scope"] == "unattended" and (measure == "cost" or by == "cache"):  # the cap counts no cached token
        cap = sum(each.daily_cost if measure == "cost" else each.daily_tokens for each in agents.values())
    return view.page(
        "usage",
        chosen=chosen,
        day=day,
        day_rows=_by_job_and_model(view, report, day, measure),
        day_total=report.summed((), day).get((), UsageTotal()),
        assumed=report.assumed,
        chart=_chart(view, report, measure, by, cap),
        total=report.summed(()).get((), UsageTotal()),
        tables={grouping: _ranked(view, report, grouping, measure) for grouping in ("agent", "job", "model")},
        days=[(view.day(date.fromisoformat(x)), each) for (x,), each in reversed(report.summed(["day"]).items())],
        caps=[(name, table, budget.spent_today(name), budget.reached(name)) for name, table in agents.items()],
    )


ROUTES = [get("/usage", _usage)]
