"""`UsageReport`: sums what the last few days' model calls used, by day, agent, job or model."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, timedelta

from yabby.config.loader import Config
from yabby.config.source import ConfigSource
from yabby.core.language.times import span_of_days
from yabby.core.values import Usage
from yabby.features.jobs.model import Job
from yabby.features.jobs.store import JobStore
from yabby.runtime.price_notices import was_assumed
from yabby.store.store import Store

WAYS = ("day", "agent", "job", "model")


@dataclass
class UsageTotal:
    calls: int = 0
    usage: Usage = Usage()  # noqa: RUF009  # it is immutable
    has_unpriced: bool = False


class UsageReport:
    def __init__(
        self, days: int, agent: str | None, only_unattended: bool, config: ConfigSource, store: Store, jobs: JobStore
    ) -> None:
        names = _job_names([each.job for each in jobs.all()])
        self.days = [config.today() - timedelta(back) for back in reversed(range(days))]
        self.records = []
        for day in self.days:
            for spent in store.spending.between(*span_of_days(day, day, config.current.timezone)):
                if agent in (None, spent.agent) and (spent.unattended or not only_unattended):
                    job = names.get(spent.job, spent.job.partition(":")[0])
                    keys = {"day": str(day), "agent": spent.agent, "job": job, "model": spent.model}
                    self.records.append((keys, spent))
        models = {spent.model for _, spent in self.records}
        self.assumed = sorted(each for each in models if _has_assumed_price(config.current, store, each))
        """The models in the report whose cost is worked out from an assumed price."""

    def summed(self, groupings: Sequence[str], day: date | None = None) -> dict[tuple[str, ...], UsageTotal]:
        """Return the sums over all the report's days, or over one `day`."""
        sums: dict[tuple[str, ...], UsageTotal] = {}
        for keys, spent in [each for each in self.records if not day or each[0]["day"] == str(day)]:
            each = sums.setdefault(tuple(keys[grouping] for grouping in groupings), UsageTotal())
            each.calls, each.usage = each.calls + spent.calls, each.usage + spent.usage
            each.has_unpriced |= spent.usage.cost is None
        return dict(sorted(sums.items()))


def _job_names(jobs: Sequence[Job]) -> dict[str, str]:
    """Return each job's name by its id. Jobs of one name get their ids added, except each agent's built-in ones."""
    counts = Counter(each.name for each in jobs)
    return {x.id: x.name if x.built_in or counts[x.name] == 1 else f"{x.name} ({x.id})" for x in jobs}


def _has_assumed_price(config: Config, store: Store, model: str) -> bool:
    provider = config.providers.get(model.partition("/")[0])
    is_set = provider and None not in (provider.input_price, provider.output_price)
    return not is_set and was_assumed(store, model)
