"""`JobTitles`: how a list of sessions learns the names of jobs, without importing the jobs feature."""

from typing import Protocol


class JobTitles(Protocol):
    def title_of(self, key: str) -> str | None:
        """Return the name of the job whose session has this key."""
