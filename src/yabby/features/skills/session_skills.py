"""`SessionSkills`: gives a turn's tools the text, the folders and the approved access of the agent's skills."""

import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from yabby.config.source import ConfigSource
from yabby.core.changes import digest
from yabby.core.skill_file import normalize_name
from yabby.core.skill_profile import SkillAccess, SkillProfile
from yabby.core.values import Permit
from yabby.features.skills.catalog import BUILT_IN, SkillCatalog, SkillStatus
from yabby.features.skills.folders import digests
from yabby.features.skills.profiles import BY_HOST, SkillProfiles, match_score
from yabby.runtime.changes.tracker import ChangeTracker
from yabby.store.store import Store


class SessionSkills(SkillCatalog, SkillAccess):
    def __init__(self, tracker: ChangeTracker, config: ConfigSource, profiles: SkillProfiles, store: Store) -> None:
        super().__init__(tracker.agent, tracker.workspace, tracker.approved, config, profiles)
        self._store = store
        self._harmless: frozenset[Permit] = frozenset()
        """The profiles of built-in skills that only show a program, such as an ffmpeg in the owner's home folder."""

    def permits(self) -> list[Permit]:
        """Return permits for the harmless profiles, and for those that the owner has approved in a terminal."""
        pinned = [(each, each.record.pin) for each in self._statuses or () if each.record and each.record.pin]
        return [*(SkillProfile(normalize_name(each.name), pin).permit for each, pin in pinned), *self._harmless]

    def profile_for(self, command: str) -> SkillProfile | None:
        claims = [(match_score(x.skill, self._workspace.show(x.skill.folder), command), x) for x in self.usable()]
        claims = sorted((each for each in claims if each[0]), key=lambda each: -each[0])
        if not claims:
            return None
        granted = {*self.permits(), *(each.permit for each in self._store.grants.all(self._agent))}
        found: list[SkillProfile] = []
        for score, each in [x for x in claims if x[0] == claims[0][0]][:10]:
            with suppress(OSError, ValueError):
                profile = self.profile(each.skill)
                if each.place == BUILT_IN and not (profile.hosts or profile.keys or profile.variables):
                    self._harmless |= {profile.permit}
                is_worth_asking = score > BY_HOST or profile.permit in granted
                if is_worth_asking and not profile.is_empty and not self._unapproved(each):
                    found.append(profile)
        return min(found, key=lambda each: each.permit not in granted, default=None)

    def folders(self) -> Sequence[str]:
        roots = [Path(os.path.realpath(root)) for place, root in self._roots() if place != "workspace"]
        roots = [each for each in roots if not self._config.home.root.is_relative_to(each)]
        outside = [x.skill.folder for x in self.usable() if not self._workspace.holds(x.skill.folder)]
        own = [each for each in outside if not self._config.home.root.is_relative_to(each)]
        if len(own) > 50:  # each folder is a mount
            own = [*roots, *(each for each in own if not any(map(each.is_relative_to, roots)))]
        return [str(each) for each in own if not self._workspace.holds(each)]

    def _holder(self, real: Path) -> SkillStatus | None:
        if self._workspace.is_private(real) and not real.is_relative_to(self._config.home.skills):
            return None
        return next((each for each in self.usable() if real.is_relative_to(each.skill.folder)), None)

    def holds(self, real: str) -> bool:
        return bool(self._holder(Path(real)))

    def as_read(self, real: str, data: bytes) -> bytes | None:
        if not (status := self._holder(path := Path(real))):
            return None
        if path == status.skill.folder / status.skill.path.name:
            return self.instructions(status).encode() if digest(data) == status.skill.digest else None
        if self._is_own(status.skill) or self._unapproved(status):  # `Approved` labels the workspace's own skills
            return None
        # The digest catches a file that was changed for the read, and then changed back.
        with suppress(OSError, ValueError):
            approved = digests(status.skill.folder).get(str(path.relative_to(status.skill.folder)))
            return data if approved == digest(data) else None
        return None

    def instructions(self, status: SkillStatus, with_head: bool = True) -> str:
        """Return the skill's SKILL.md, and what the model needs to know to follow it."""
        skill, facts = status.skill, []
        folder = self._workspace.show(skill.folder)
        with suppress(OSError, ValueError):
            if others := [name for name in digests(skill.folder) if name != skill.path.name]:
                facts.append(f"This skill's other files are in {folder}/. Read or run them when you need them.")
            profile = self.profile(skill)
            if profile.keys or profile.programs or profile.variables or (profile.hosts and others):
                facts.append(
                    "Run its commands with plain exec, and skip any steps that set up a key. A command that names its "
                    f"script, program or variable can {'; '.join(profile.lines())}."
                )
        text = (skill.file.text if with_head or not skill.file.body else skill.file.body).rstrip()
        text = text.replace("{baseDir}", str(skill.folder))
        return f"{text}\n\n[yabby: {' '.join(facts)}]" if facts else text
