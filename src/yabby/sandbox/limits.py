"""The limits on how much of the computer one command may take, together with all that it starts."""

from dataclasses import dataclass

MEGABYTE = 2**20


@dataclass(frozen=True)
class ResourceLimits:
    """The limits, named as the settings under [commands] are."""

    memory_megabytes: int | None = None
    """The memory limit. None stands for three quarters of the computer's memory."""
    processes: int = 4096
    disk_megabytes: int = 100_000


def over_limit(what: str, setting: str) -> str:
    return f"{what}, which is its limit. The owner can raise that with: yabby config set commands.{setting} NUMBER"


def megabytes(size: int) -> str:
    return f"{size // MEGABYTE:,} MB"
