"""`LearningRecords`: the days on which things were drafted, offered or first seen. They hold no text of anyone's."""

from dataclasses import dataclass
from datetime import date, timedelta
from typing import Literal

from yabby.config.source import ConfigSource
from yabby.core.changes import digest
from yabby.store.store import Store

Topic = Literal["drafted", "proposed", "sent", "seen", "offered"]


def key_of(text: str) -> str:
    """Return a key that stands for the text, so that forgetting need not look here."""
    return digest(text.encode(errors="surrogatepass"))[:16]


@dataclass
class LearningRecords:
    """Each record is a name in the table of things that are done once."""

    _store: Store
    _config: ConfigSource

    def days(self, agent: str, topic: Topic, within: timedelta | None = None) -> dict[str, date]:
        """Return the day of each key. Records from before `within` are deleted."""
        start = _start(agent, topic)
        pairs = (name.removeprefix(start).split() for name in self._store.done_starting_with(start))
        days = {key: date.fromisoformat(day) for key, day in pairs}
        for key in [key for key, day in days.items() if within and day + within <= self._config.today()]:
            self.remove(agent, topic, key)
            del days[key]
        return days

    def add(self, agent: str, topic: Topic, key: str) -> None:
        self._store.mark_done(f"{_start(agent, topic)}{key} {self._config.today()}")

    def remove(self, agent: str, topic: Topic, key: str) -> None:
        self._store.unmark_done_starting_with(f"{_start(agent, topic)}{key} ")


def _start(agent: str, topic: Topic) -> str:
    return f"learning {agent} {topic} "
