"""What the last few days' model calls used, summed in any way."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta

from yabby.app.app import App
from yabby.app.past import between
from yabby.core.values import Usage
from yabby.runtime.pricing import was_assumed

WAYS = ("day", "agent", "job", "model")


@dataclass
class Sum:
    calls: int = 0
    usage: Usage = Usage()  # noqa: RUF009  # it is immutable
    has_unpriced: bool = False


class Ledger:
    def __init__(self, app: App, days: int, agent: str | None = None, only_unattended: bool = False) -> None:
        names = {each.job.id: each.job.name for each in app.store.jobs.all()}
        self.days = [app.library.today() - timedelta(back) for back in reversed(range(days))]
        self.records = [
            (dict(zip(WAYS, (str(day), x.agent, names.get(x.job, x.job.partition(":")[0]), x.model), strict=True)), x)
            for day in self.days
            for x in app.store.spending.between(*between(day, day, app.config.timezone))
            if agent in (None, x.agent) and (x.unattended or not only_unattended)
        ]
        self.assumed = sorted(x for x in {spent.model for _, spent in self.records} if _has_assumed_price(app, x))
        """The models among them whose cost is worked out from an assumed price."""

    def summed(self, ways: Sequence[str]) -> dict[tuple[str, ...], Sum]:
        sums: dict[tuple[str, ...], Sum] = {}
        for keys, spent in self.records:
            each = sums.setdefault(tuple(keys[way] for way in ways), Sum())
            each.calls, each.usage = each.calls + spent.calls, each.usage + spent.usage
            each.has_unpriced |= spent.usage.cost is None
        return dict(sorted(sums.items()))


def _has_assumed_price(app: App, model: str) -> bool:
    provider = app.config.providers.get(model.partition("/")[0])
    is_set = provider and None not in (provider.input_price, provider.output_price)
    return not is_set and was_assumed(app.store, model)
