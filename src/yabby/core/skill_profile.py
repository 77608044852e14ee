"""What a skill's commands get on top of the sandbox, and what tools may ask about the skills."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from yabby.core.values import Permit


@dataclass(frozen=True)
class SkillKey:
    value: str = field(repr=False)
    sites: tuple[str, ...]
    place: str = ""
    """The header or parameter that the owner has named for it."""


@dataclass(frozen=True)
class SkillProfile:
    """What a skill's commands get on top of the sandbox."""

    skill: str
    pin: str
    """It changes with the skill's content, and with anything below but the variables' values."""
    hosts: tuple[str, ...] = ()
    keys: Mapping[str, SkillKey] = field(default_factory=dict)
    variables: Mapping[str, str] = field(default_factory=dict, repr=False)
    programs: Mapping[str, str] = field(default_factory=dict)
    """Those that the sandbox would not see, with their paths."""
    folders: tuple[str, ...] = ()
    """Read-only."""

    @property
    def is_empty(self) -> bool:
        return not (self.hosts or self.keys or self.variables or self.programs or self.folders)

    @property
    def permit(self) -> Permit:
        return Permit(verb="use the skill", target=f"{self.skill}@{self.pin}")

    def lines(self) -> list[str]:
        parts = {
            "reach": self.hosts,
            "use, without seeing,": [f"{x} (for {', '.join(y.sites) or 'no host yet'})" for x, y in self.keys.items()],
            "see the value of": self.variables,
            "run": self.programs.values(),
            "read": self.folders,
        }
        return [f"{verb} {', '.join(things)}" for verb, things in parts.items() if things]


class SkillAccess(Protocol):
    """A service."""

    def profile_for(self, command: str) -> SkillProfile | None:
        """Of the skill whose script, key, program or host the command names."""

    def permits(self) -> Sequence[Permit]:
        """Return the permits of the profiles that need no approval."""

    def folders(self) -> Sequence[str]:
        """What every command may read, so that it can run the skills' scripts."""

    def holds(self, real: str) -> bool:
        """Whether that path is in a skill which the agent may use."""

    def as_read(self, real: str, data: bytes) -> bytes | None:
        """What the model is shown of such a file, if it is as the owner has approved it."""
