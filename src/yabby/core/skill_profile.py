"""`SkillProfile`, the access that a skill's commands get, and `SkillAccess`, by which tools look up skills."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from yabby.core.notices import Notice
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
    """A digest that changes with the skill's content, and with any field below except the variables' values."""
    hosts: tuple[str, ...] = ()
    keys: Mapping[str, SkillKey] = field(default_factory=dict)
    variables: Mapping[str, str] = field(default_factory=dict, repr=False)
    folders: tuple[str, ...] = ()
    """Folders that the commands may read."""

    @property
    def is_empty(self) -> bool:
        return not (self.hosts or self.keys or self.variables or self.folders)

    @property
    def permit(self) -> Permit:
        return Permit(verb="use the skill", target=f"{self.skill}@{self.pin}")

    def lines(self) -> list[str]:
        """Return what the skill's commands can do, each as a phrase that follows "can"."""
        keys = [
            Notice("{key} (for {sites})", key=key, sites=", ".join(each.sites) or Notice("no host yet"))
            for key, each in self.keys.items()
        ]
        parts = [
            (self.hosts, Notice("reach {hosts}", hosts=Notice.joined(", ", self.hosts))),
            (keys, Notice("use, without seeing, {keys}", keys=Notice.joined(", ", keys))),
            (self.variables, Notice("see the value of {names}", names=Notice.joined(", ", self.variables))),
            (self.folders, Notice("read {folders}", folders=Notice.joined(", ", self.folders))),
        ]
        return [words for things, words in parts if things]


@dataclass(frozen=True)
class SkillCopy:
    """The folder from which one command runs a skill's scripts."""

    folder: str
    is_writable: bool
    mount_at: str = ""
    """The skill's own folder, if the command is to see the copy there."""


class SkillAccess(Protocol):
    """A service that answers tools' questions about the agent's skills."""

    def profile_for(self, command: str) -> SkillProfile | None:
        """Return the profile of the skill whose script, key, program or host the command names."""

    def with_real_paths(self, command: str) -> str:
        """Return the command with the real paths of the skills' files that it names as their authors did."""

    def copies_for(self, command: str, profile_of: str) -> tuple[str, Sequence[SkillCopy]]:
        """Update the copies of the skills that a command uses. Return the command as it must then run, and the copies.

        `profile_of` names the skill whose profile the command has, if any.
        """

    def locate(self, path: str) -> str:
        """Return the path at which to read what `path` names, which is another only for a skill's file."""

    def permits(self) -> Sequence[Permit]:
        """Return the permits of the profiles that need no approval."""

    def folders(self) -> Sequence[str]:
        """Return the folders that every command may read, so that it can run the skills' scripts."""

    def holds(self, real: str) -> bool:
        """Whether that path is in a skill which the agent may use."""

    def as_read(self, real: str, data: bytes) -> bytes | None:
        """Return what the model is shown of a skill's file, if it is as the owner approved it."""
